apiVersion: 1

datasources:
  - name: Sketchcar
    uid: sketchcar
    type: prometheus
    access: proxy
    url: http://sketchcar:9095
    isDefault: true
    jsonData:
      timeInterval: 15s
  - name: Prometheus
    uid: prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 15s
