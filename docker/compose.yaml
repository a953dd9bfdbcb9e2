# The demo with Grafana: `docker compose -f docker/compose.yaml up --build`, then open http://127.0.0.1:3000.
name: sketchcar-demo

services:
  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.remote.flush-deadline=5s
      # Only the load generator needs these three, to write hours of history.
      - --web.enable-remote-write-receiver
      - --storage.tsdb.min-block-duration=2d
      - --storage.tsdb.max-block-duration=2d
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
    ports:
      - 127.0.0.1:9090:9090
    # So that it stops first, and can flush its remote write.
    depends_on: [sketchcar]

  loadgen:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: loadgen
    command: [--prometheus=http://prometheus:9090, --listen=0.0.0.0:9096, --size=normal]
    depends_on: [prometheus]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:9096/-/ready"]
      interval: 2s
      start_period: 5m

  sketchcar:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: sketchcar
    stop_grace_period: 2m  # For requests under way, and the last checkpoint.
    volumes:
      - ./sketchcar.yml:/etc/sketchcar/sketchcar.yml:ro
      - sketchcar-data:/var/lib/sketchcar
    ports:
      - 127.0.0.1:9095:9095
    # Only the demo needs these: its history reaches Sketchcar by backfill, so it must be in Prometheus first.
    init: true
    entrypoint:
      - sh
      - -c
      - >-
        until curl -fs http://loadgen:9096/-/ready; do sleep 2; done;
        exec sketchcar serve --config /etc/sketchcar/sketchcar.yml --listen 0.0.0.0:9095
    healthcheck:
      start_period: 5m

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/side-by-side.json
    volumes:
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports:
      - 127.0.0.1:3000:3000
    depends_on:
      sketchcar:
        condition: service_healthy

volumes:
  sketchcar-data:
