# Used by compose.yaml and, with other addresses, by scripts/demo.
global:
  scrape_interval: 15s
  external_labels:
    cluster: demo

# The load generator stands in for many targets, so its own job and instance labels are kept.
scrape_configs:
  - job_name: fleet
    honor_labels: true
    static_configs:
      - targets: ["loadgen:9096"]
  - job_name: probe
    honor_labels: true
    metrics_path: /probe
    scrape_interval: 1s
    static_configs:
      - targets: ["loadgen:9096"]
  - job_name: sketchcar
    scrape_interval: 5s
    static_configs:
      - targets: ["sketchcar:9095"]

remote_write:
  - url: http://sketchcar:9095/api/v1/write
    queue_config:
      batch_send_deadline: 1s
      max_backoff: 1s
      max_shards: 1  # So that the newest timestamp sent tells the demo what has arrived.
