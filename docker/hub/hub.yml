hub:
  edges: [ap, eu, us]
  url: nats://nats:4222
storage:
  retention: 6h
defaults:
  accuracy_sla: 5%
  window: 1h
queries:
  - sum by (region) (go_goroutines)
  - sum by (handler) (rate(prometheus_http_requests_total[1m]))
  - quantile_over_time(0.9, scrape_duration_seconds[1h])
