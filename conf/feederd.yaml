# A daemon for a whole machine. Every key is described in docs/configuration.md.
server:
  listen:
    - ipc:///run/feederd/feederd.sock # clients find this one by themselves
    - tcp://127.0.0.1:7470
  socket_mode: 0660 # whoever can open the socket can read every dataset
  threads: 4
  cache_dir: /var/cache/feederd
  ring_memory: 1G

datasets:
  purchases:
    kind: interactions
    path: purchases/*.csv.gz # relative to this file
    user: customer
    item: product
    time: bought_at
    holdout: time
    valid_from: 2025-11-01
    test_from: 2025-12-01
    bad_rows: skip
