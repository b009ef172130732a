# Alert rules for feederd. List this file under rule_files in prometheus.yml, and scrape the daemons
# in a job named feederd.
groups:
  - name: feederd
    rules:
      - alert: FeederdDown
        expr: up{job="feederd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: feederd on {{ $labels.instance }} does not answer.

      - alert: FeederdRestarting
        expr: resets(feederd_uptime_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: feederd on {{ $labels.instance }} keeps restarting. See its log.

      - alert: FeederdDatasetNotServed
        expr: feederd_dataset_load_failed == 1 and feederd_dataset_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The dataset {{ $labels.dataset }} failed to load. feederctl status says why.

      - alert: FeederdDatasetStale
        expr: feederd_dataset_load_failed == 1 and feederd_dataset_ready == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The dataset {{ $labels.dataset }} failed to reload, so its previous version is served.

      - alert: FeederdConfigFailed
        expr: feederd_config_failed == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The last reload on {{ $labels.instance }} could not apply all of the config and the keys.

      # The comparison in the divisor leaves out the splits that have had no stream.
      - alert: FeederdTrainersWait
        expr: rate(feederd_trainer_wait_seconds_total[5m]) / (avg_over_time(feederd_streams[5m]) > 0) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Trainers wait for {{ $labels.dataset }} {{ $labels.split }}. feederctl top names the bottleneck.

      - alert: FeederdRingMemoryLow
        expr: feederd_ring_memory_reserved_bytes / feederd_ring_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Streams on {{ $labels.instance }} have reserved over 90% of ring_memory.

      - alert: FeederdStreamsRefused
        expr: increase(feederd_errors_total{code="busy"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: feederd on {{ $labels.instance }} has had no room for a stream. Its log names the limit.
