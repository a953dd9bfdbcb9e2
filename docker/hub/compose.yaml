# Three regions, each a Prometheus with an edge, and one hub over them all, through NATS JetStream.
# `docker compose -f docker/hub/compose.yaml up --build`, then ask the hub at http://127.0.0.1:9095.
name: sketchcar-hub

x-sketchcar: &sketchcar
  build: {context: ../.., dockerfile: docker/Dockerfile, target: sketchcar}
  depends_on: [nats]
  stop_grace_period: 2m  # For requests under way, and the last snapshot.

# Each depends on its edge, so that it stops first and can flush its remote write.
x-prometheus: &prometheus
  image: prom/prometheus:v3.5.0
  command:
    - --config.file=/etc/prometheus/prometheus.yml
    - --storage.tsdb.path=/prometheus
    - --storage.remote.flush-deadline=5s

services:
  nats:
    image: nats:2.10
    command: [--jetstream, --store_dir=/data]
    volumes: ["nats:/data"]

  hub:
    <<: *sketchcar
    volumes: ["./hub.yml:/etc/sketchcar/sketchcar.yml:ro", "hub:/var/lib/sketchcar"]
    ports: ["127.0.0.1:9095:9095"]

  prometheus-ap:
    <<: *prometheus
    volumes: ["./prometheus-ap.yml:/etc/prometheus/prometheus.yml:ro", "prometheus-ap:/prometheus"]
    depends_on: [edge-ap]
  edge-ap:
    <<: *sketchcar
    volumes: ["./edge-ap.yml:/etc/sketchcar/sketchcar.yml:ro", "edge-ap:/var/lib/sketchcar"]

  prometheus-eu:
    <<: *prometheus
    volumes: ["./prometheus-eu.yml:/etc/prometheus/prometheus.yml:ro", "prometheus-eu:/prometheus"]
    depends_on: [edge-eu]
  edge-eu:
    <<: *sketchcar
    volumes: ["./edge-eu.yml:/etc/sketchcar/sketchcar.yml:ro", "edge-eu:/var/lib/sketchcar"]

  prometheus-us:
    <<: *prometheus
    volumes: ["./prometheus-us.yml:/etc/prometheus/prometheus.yml:ro", "prometheus-us:/prometheus"]
    depends_on: [edge-us]
  edge-us:
    <<: *sketchcar
    volumes: ["./edge-us.yml:/etc/sketchcar/sketchcar.yml:ro", "edge-us:/var/lib/sketchcar"]

volumes:
  nats:
  hub:
  prometheus-ap:
  edge-ap:
  prometheus-eu:
  edge-eu:
  prometheus-us:
  edge-us:
