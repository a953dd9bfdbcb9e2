# Alert rules for a Prometheus that scrapes Sketchcar's /metrics as the job "sketchcar".
groups:
  - name: sketchcar
    rules:
      - alert: SketchcarDown
        expr: up{job="sketchcar"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Dashboards that use {{ $labels.instance }} get no answers."}
      - alert: SketchcarAnswerViolatedItsBound
        expr: increase(sketchcar_audits_total{result="violated"}[15m]) > 0
        labels: {severity: critical}
        annotations: {summary: "An audit found a wrong answer. It is forwarded and rebuilt; the log names the query."}
      - alert: SketchcarUpstreamUnreachable
        expr: sketchcar_upstream_up == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Queries that are not answered locally fail, and holes are not repaired."}
      - alert: SketchcarStreamBehind
        expr: sketchcar_ingest_lag_seconds > 120
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Remote write is late, so the newest part of each answer comes from Prometheus."}
      - alert: SketchcarStreamNeverBegan
        # The lag is absent until the first sample. A hub, which takes no writes, has neither metric.
        expr: sketchcar_samples_accepted_total unless sketchcar_ingest_lag_seconds
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "No sample has come by remote write. See the log, and sketchcar_write_requests_total."}
      - alert: SketchcarCountsKeepDiffering
        expr: increase(sketchcar_count_checks_total{result="different"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Remote write keeps dropping or delaying samples. The log names the metrics."}
      - alert: SketchcarBackfillFailing
        expr: increase(sketchcar_backfill_failures_total[10m]) > 0 and sketchcar_backfill_missing_seconds > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Holes stay open, and queries over them are forwarded. The status gives the error."}
      - alert: SketchcarMetricPaused
        expr: increase(sketchcar_samples_dropped_total{reason="memory_limit"}[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A metric's series do not fit in memory or limits.max_series. Its new samples are dropped."}
      - alert: SketchcarCannotSave
        expr: increase(sketchcar_storage_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations: {summary: "Blocks or the log cannot be written, or a block is damaged. Check the disk."}
      - alert: SketchcarEdgeSilent
        expr: sketchcar_edge_alive == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The hub's answers lack edge {{ $labels.edge }}."}
