# The config of the system service. feederd.yaml(5) describes every key. After you change this file, or
# when new data has arrived, run `feederctl reload`, as root.
server:
  cache_dir: /var/cache/feederd
  listen:
    - ipc:///run/feederd/feederd.sock # clients use this socket by default
    # - tcp://*:7470 # for other hosts; needs secret_key_file and authorized_keys
  # secret_key_file: /etc/feederd/server.key
  # authorized_keys: /etc/feederd/authorized_keys
  # metrics: 127.0.0.1:9470

datasets:
  purchases: # an example: replace it with your own datasets
    kind: interactions
    path: /srv/purchases/*.csv.gz
    user: customer
    item: product
    time: bought_at
    holdout: time
    valid_from: 2025-11-01
    test_from: 2025-12-01
