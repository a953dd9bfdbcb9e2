# Values that put Sketchcar into kube-prometheus-stack's Prometheus pod, from its 87.3.0 and Kubernetes 1.29:
#
#   helm upgrade RELEASE prometheus-community/kube-prometheus-stack -f YOUR_VALUES \
#     -f helm/kube-prometheus-stack.yaml -f docker/alerts.yml --set sketchcar.image=IMAGE
#
# Helm replaces a list and does not merge it. If your values have one of the lists below, put both in one file.

# Only this file's own templates read these.
sketchcar:
  # Build it with docker/Dockerfile, push it to your registry, and give its name and tag here.
  image: ""
  # The settings file. After a change, send Sketchcar SIGHUP or restart the pod.
  settings:
    upstream:
      url: http://127.0.0.1:9090  # With Prometheus's routePrefix, if it has one.
    storage:
      path: /var/lib/sketchcar
      memory_limit: 1GiB
      # disk_limit: 5GiB  # By default, a quarter of what Prometheus leaves free of the volume that they share.

prometheus:
  prometheusSpec:
    additionalArgs:
      - {name: storage.remote.flush-deadline, value: 5s}
    additionalRemoteWrite:
      - {name: sketchcar, url: "http://127.0.0.1:9095/api/v1/write"}
    # A sidecar container stops last, so Prometheus can flush its remote write. Prometheus would wait for a
    # startupProbe, and a failed readinessProbe would take it out of its Service, so there is neither.
    initContainers:
      - name: sketchcar
        image: '{{ required "set sketchcar.image" .Values.sketchcar.image }}'
        restartPolicy: Always
        args: [serve, --config, /etc/sketchcar/sketchcar.yml, --listen, "0.0.0.0:9095"]
        ports:
          - {name: sketchcar, containerPort: 9095}
        livenessProbe:
          httpGet: {path: /-/healthy, port: sketchcar}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests: {cpu: 250m, memory: 1280Mi}  # 1.25 times storage.memory_limit.
          limits: {memory: 2560Mi}  # As much again for cached blocks.
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
          - {name: sketchcar-settings, mountPath: /etc/sketchcar}
          # Prometheus's volume, under the name that the operator gives it. It outlasts the pod only with a storageSpec.
          - name: >-
              {{ ((.Values.prometheus.prometheusSpec.storageSpec.volumeClaimTemplate).metadata).name
              | default (printf "prometheus-%s-db" (include "kube-prometheus-stack.prometheus.crname" .)) }}
            mountPath: /var/lib/sketchcar
            subPath: sketchcar
    volumes:
      - name: sketchcar-settings
        configMap: {name: sketchcar-settings}
  service:
    additionalPorts:
      - {name: sketchcar, port: 9095, targetPort: 9095}
  serviceMonitor:
    additionalEndpoints:
      - port: sketchcar
        path: /metrics
        # Under Prometheus's job, the stack's own alerts would take it for a Prometheus.
        relabelings:
          - {action: replace, targetLabel: job, replacement: sketchcar}

# Sketchcar becomes the default data source. "Prometheus" stays, and leads straight there.
grafana:
  sidecar:
    datasources:
      isDefaultDatasource: false
  additionalDataSources:
    - name: Sketchcar
      uid: sketchcar
      type: prometheus
      access: proxy
      isDefault: true
      url: >-
        http://{{ include "kube-prometheus-stack.fullname" . }}-prometheus.{{
        include "kube-prometheus-stack.namespace" . }}:9095
      jsonData:
        timeInterval: '{{ .Values.prometheus.prometheusSpec.scrapeInterval | default "30s" }}'

extraManifests:
  - |
    {{- if semverCompare "<87.3.0" .Chart.Version }}
    {{- fail "these values need kube-prometheus-stack 87.3.0 or later, which expands templates in initContainers" }}
    {{- end }}
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: sketchcar-settings
      namespace: {{ include "kube-prometheus-stack.namespace" . }}
    data:
      sketchcar.yml: {{ toYaml .Values.sketchcar.settings | quote }}
  # Given as a file of values, docker/alerts.yml sets `groups`.
  - |
    {{- with .Values.groups }}
    apiVersion: monitoring.coreos.com/v1
    kind: PrometheusRule
    metadata:
      name: sketchcar
      namespace: {{ include "kube-prometheus-stack.namespace" $ }}
      labels: {release: {{ quote $.Release.Name }}}
    spec:
      groups: {{ toJson . }}
    {{- end }}
