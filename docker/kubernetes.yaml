# Sketchcar as a sidecar in Prometheus's pod. Point Grafana at http://prometheus:9095.
# Build the image with docker/Dockerfile, push it, and put its name below.
apiVersion: v1
kind: ConfigMap
metadata:
  name: prometheus
data:
  prometheus.yml: |
    global:
      scrape_interval: 15s
    scrape_configs:
      - job_name: sketchcar
        static_configs:
          - targets: ["127.0.0.1:9095"]
    remote_write:
      - url: http://127.0.0.1:9095/api/v1/write
  sketchcar.yml: |
    upstream:
      url: http://127.0.0.1:9090
    storage:
      memory_limit: 1GiB
      # disk_limit: 5GiB  # By default, a quarter of what Prometheus leaves free of the volume that they share.
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: prometheus
spec:
  serviceName: prometheus
  selector:
    matchLabels: {app: prometheus}
  template:
    metadata:
      labels: {app: prometheus}
    spec:
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, runAsUser: 65534, fsGroup: 65534}
      # A sidecar container (Kubernetes 1.29) stops last, so Prometheus can flush its remote write. Prometheus
      # would wait for a startupProbe, and a failed readinessProbe would take it out of the Service.
      initContainers:
        - name: sketchcar
          image: sketchcar
          restartPolicy: Always
          args: [serve, --config, /etc/config/sketchcar.yml, --listen, "0.0.0.0:9095"]
          ports:
            - {name: sketchcar, containerPort: 9095}
          livenessProbe:
            httpGet: {path: /-/healthy, port: sketchcar}
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2560Mi}  # 1.25 times storage.memory_limit, and as much again for cached blocks.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/config}
            - {name: data, mountPath: /var/lib/sketchcar, subPath: sketchcar}
      containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          args:
            - --config.file=/etc/config/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.remote.flush-deadline=5s
          ports:
            - {name: prometheus, containerPort: 9090}
          readinessProbe:
            httpGet: {path: /-/ready, port: prometheus}
          volumeMounts:
            - {name: config, mountPath: /etc/config}
            - {name: data, mountPath: /prometheus, subPath: prometheus}
      volumes:
        - name: config
          configMap: {name: prometheus}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: prometheus
spec:
  selector: {app: prometheus}
  ports:
    - {name: prometheus, port: 9090}
    - {name: sketchcar, port: 9095}
