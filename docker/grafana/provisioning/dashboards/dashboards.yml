apiVersion: 1

providers:
  - name: sketchcar-demo
    type: file
    options:
      path: /etc/grafana/dashboards
