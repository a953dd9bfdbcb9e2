global:
  scrape_interval: 1s
  external_labels: {region: us}
scrape_configs:
  - job_name: prometheus
    static_configs: [{targets: ["prometheus-us:9090"]}]
remote_write:
  - url: http://edge-us:9095/api/v1/write
