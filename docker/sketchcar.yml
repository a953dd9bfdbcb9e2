# Used by compose.yaml and, with other addresses, by scripts/demo. Both give the listening address as a flag.
upstream:
  url: http://prometheus:9090

storage:
  retention: 2h5m  # The dashboard's two hours. With the longest window, that is all the history that the demo loads.

learn:
  enabled: false  # So that the panel which is not planned goes on being answered from samples.

queries:
  - expr: sum by (service) (rate(http_requests_total[5m]))
  - expr: >-
      sum by (service) (rate(http_requests_total{code=~"5.."}[5m]))
      / sum by (service) (rate(http_requests_total[5m]))
  - expr: histogram_quantile(0.99, sum by (service, le) (rate(http_request_duration_seconds_bucket[5m])))
  - expr: sum by (route) (increase(http_requests_total[1h]))
  - expr: sum by (team) (rate(process_cpu_seconds_total[5m]) * on (pod) group_left (team) pod_info)
  - expr: quantile by (zone) (0.95, process_resident_memory_bytes)
  # An hour of a one-second probe is read from one-minute panes, each with a sketch, to within 1%.
  - expr: quantile_over_time(0.99, probe_latency_seconds[1h])
    step: 1m
    window: 1m
    accuracy_sla: 1%
