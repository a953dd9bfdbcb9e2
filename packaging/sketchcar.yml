# Every setting is described in /usr/share/doc/sketchcar/docs/configuration.md.
listen: 127.0.0.1:9095

upstream:
  url: http://127.0.0.1:9090

storage:
  path: /var/lib/sketchcar
  memory_limit: 1GiB
  # By default it keeps all that Prometheus has, in up to a quarter of the free disk.
  # retention: 7d
  # disk_limit: 10GiB

# Slow queries are learned. List some here, or the dashboards that hold them, to have their tables from the start.
# queries:
#   - sum by (job) (rate(http_requests_total[5m]))
