global:
  scrape_interval: 1s
  external_labels: {region: ap}
scrape_configs:
  - job_name: prometheus
    static_configs: [{targets: ["prometheus-ap:9090"]}]
remote_write:
  - url: http://edge-ap:9095/api/v1/write
