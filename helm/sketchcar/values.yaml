# One Sketchcar in a pod of its own: beside one Prometheus, as an edge, or as a hub.

# Build it with docker/Dockerfile, push it to your registry, and give its name and tag here.
image: ""
imagePullSecrets: []

# Sketchcar's settings file, less `listen` and `storage.path`. A change restarts the pod.
settings:
  # upstream: {url: "http://prometheus:9090"}  # One server, and not a Service over a pair.
  # transmit: {url: "http://hub:9095", edge_id: eu-1}  # Makes it an edge too.
  # hub: {edges: [eu-1, us-1]}  # In place of both.
  storage:
    memory_limit: 1GiB  # Change `resources` with it.

# The names of ConfigMaps that hold dashboards or rule files, whose queries are then planned.
dashboardConfigMaps: []

# The names of Secrets. The settings find each key at /etc/sketchcar/secrets/NAME/KEY.
secrets: []

persistence:
  # Without it, the data lasts only as long as the pod.
  enabled: true
  # With an upstream, settings.storage.disk_limit defaults to four fifths of this.
  size: 20Gi
  storageClass: ""
  # Takes the place of the two above. Set settings.storage.disk_limit with it.
  existingClaim: ""

resources:
  requests: {cpu: 250m, memory: 1280Mi}  # 1.25 times settings.storage.memory_limit.
  limits: {memory: 2560Mi}  # As much again for cached blocks.

# Whoever reaches it may read and write, unless settings.security has credentials.
service:
  type: ClusterIP
  port: 9095
  annotations: {}

# These two need the Prometheus Operator. kube-prometheus-stack selects them by the label `release: ITS_RELEASE`.
serviceMonitor:
  enabled: false
  labels: {}
  # More keys for its endpoint, such as interval, basicAuth and tlsConfig.
  endpoint: {}
# The alerts cover every Sketchcar that a Prometheus scrapes, so one release of this chart is enough to hold them.
prometheusRule:
  enabled: false
  labels: {}

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65534
  runAsGroup: 65534
  fsGroup: 65534
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
affinity: {}
tolerations: []
priorityClassName: ""
