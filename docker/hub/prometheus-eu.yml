global:
  scrape_interval: 1s
  external_labels: {region: eu}
scrape_configs:
  - job_name: prometheus
    static_configs: [{targets: ["prometheus-eu:9090"]}]
remote_write:
  - url: http://edge-eu:9095/api/v1/write
