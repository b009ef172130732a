# A daemon for a whole machine. Every key is described in feederd.yaml(5). After a change, or when new
# data has arrived, run `systemctl reload feederd`.
server:
  cache_dir: /var/cache/feederd
  listen:
    - ipc:///run/feederd/feederd.sock # clients find this one by themselves
    # - tcp://*:7470 # for other hosts, with the next two keys
  # secret_key_file: /etc/feederd/server.key
  # authorized_keys: /etc/feederd/authorized_keys
  # metrics: 127.0.0.1:9470

datasets:
  purchases: # an example: put yours in its place
    kind: interactions
    path: /srv/purchases/*.csv.gz
    user: customer
    item: product
    time: bought_at
    holdout: time
    valid_from: 2025-11-01
    test_from: 2025-12-01
