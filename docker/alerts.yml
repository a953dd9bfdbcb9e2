# Alert rules for a Prometheus that scrapes Sketchcar's /metrics as the job "sketchcar". They suit edges and hubs too.
groups:
  - name: sketchcar-process
    rules:
      - alert: SketchcarDown
        expr: up{job="sketchcar"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Dashboards that use {{ $labels.instance }} get no answers. Start it, or point them at Prometheus.
      - alert: SketchcarNotScraped
        expr: absent(up{job="sketchcar"})
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: No other Sketchcar alert can be relied on. See that it runs, and is scraped as the job "sketchcar".
      - alert: SketchcarKeepsRestarting
        expr: changes(process_start_time_seconds{job="sketchcar"}[30m]) > 2
        labels: {severity: warning}
        annotations:
          summary: Read the end of its log. If it was killed for memory, allow it 2.5 times storage.memory_limit.
      - alert: SketchcarReloadFailed
        expr: sketchcar_config_last_reload_successful == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: It runs on its old settings, and may not start again. Fix what the log names, and send SIGHUP.
      - alert: SketchcarFilesSkipped
        expr: sketchcar_skipped_files > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Some dashboards or rule files are not planned. Fix or remove those that `sketchcar check` names.

  - name: sketchcar-answers
    rules:
      - alert: SketchcarAnswerViolatedItsBound
        expr: increase(sketchcar_audits_total{result="violated"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: An audit found a wrong answer, which is now forwarded and rebuilt. Report the query in the log.
      - alert: SketchcarMostQueriesForwarded
        # The least count keeps a few stray queries from deciding, and the wait lets a first backfill get ahead.
        expr: >-
          sum without (source) (increase(sketchcar_queries_total{source="upstream"}[30m])) > 30
          > 0.5 * sum without (source) (increase(sketchcar_queries_total[30m]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Most queries go on to Prometheus, and are no faster. Open /sketchcar/ for the reason of each.
      - alert: SketchcarQueriesFailing
        expr: >-
          sum without (source) (rate(sketchcar_queries_total{source="none"}[10m]))
          > 0.1 * sum without (source) (rate(sketchcar_queries_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of queries get an error. Open /sketchcar/ for the reason of each.
      - alert: SketchcarMetricsNotAnswered
        # Write relabelling is the user's own choice, and a limit has an alert of its own.
        expr: sketchcar_unanswered_metrics{cause!~"unfaithful_stream|limit"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Queries on the metrics in sketchcar_unanswered_metric_info are forwarded.
            {{ if eq $labels.cause "second_writer" }}Stop the second sender, or give it external labels of its own.
            {{- else if eq $labels.cause "refused_series" }}Raise the limit on labels that the log names.
            {{- else if eq $labels.cause "nameless_series" }}Fix the relabelling that removes __name__.
            {{- else }}See the log for the cause, and Prometheus's for remote write that fails.{{ end }}
      - alert: SketchcarUpstreamUnreachable
        expr: sketchcar_upstream_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Queries that need Prometheus fail. Check that it runs, and upstream.url; the log gives the error.

  - name: sketchcar-samples
    rules:
      - alert: SketchcarStreamBehind
        expr: sketchcar_ingest_lag_seconds > 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Remote write is late or has stopped. Check Prometheus's log and its remote_write entry.
      - alert: SketchcarStreamNeverBegan
        # The lag is absent until the first sample. A hub takes no writes.
        expr: >-
          sketchcar_samples_accepted_total unless sketchcar_ingest_lag_seconds
          unless ignoring (edge) sketchcar_edge_alive
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No sample has come. Give Prometheus the remote_write entry that Sketchcar's log prints.
      - alert: SketchcarWritesRefused
        expr: >-
          sum without (code) (rate(sketchcar_write_requests_total{code!~"2.."}[10m]))
          > 0.1 * sum without (code) (rate(sketchcar_write_requests_total[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of remote writes are refused. See the sender's log for the reason.
      - alert: SketchcarCountsKeepDiffering
        expr: increase(sketchcar_count_checks_total{result="different"}[15m]) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Remote write keeps dropping or delaying samples. Check its queue_config; the log names the metrics.
      - alert: SketchcarBackfillFailing
        expr: increase(sketchcar_backfill_failures_total[10m]) > 0 and sketchcar_backfill_missing_seconds > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Holes stay open. See that Prometheus's /api/v1/read can be reached; the status gives the error.
      - alert: SketchcarEdgeSilent
        expr: sketchcar_edge_alive == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The hub's answers lack edge {{ $labels.edge }}. Check its log, or remove it from hub.edges.
      - alert: SketchcarHubUnreachable
        expr: sketchcar_transmit_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: This edge is missing from the hub's answers. Check transmit.url; the log gives the error.

  - name: sketchcar-limits
    rules:
      - alert: SketchcarMetricPaused
        expr: increase(sketchcar_samples_dropped_total{reason="memory_limit"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A metric's new samples are dropped. Raise storage.memory_limit or limits.max_series, as the log says.
      - alert: SketchcarMemoryAtLimit
        # Requests may borrow a quarter more, and are turned away past that.
        expr: sketchcar_process_memory_bytes > sketchcar_memory_limit_bytes
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Little memory is left for queries. Raise storage.memory_limit, and the container's limit with it.
      - alert: SketchcarDiskTooSmall
        # Beside Prometheus a full disk is normal until what is asked for is missing. Backfill holds back from 60%.
        expr: >-
          sum without (reason) (increase(sketchcar_query_fallbacks_total{reason="not_covered"}[30m])) > 30
          > 0.1 * sum without (source) (increase(sketchcar_queries_total[30m]))
          and sketchcar_disk_bytes > 0.6 * sketchcar_disk_limit_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Queries are forwarded for want of data, and the disk is full. Raise storage.disk_limit.
      - alert: SketchcarDiskFilling
        expr: sketchcar_disk_bytes > 0.7 * (sketchcar_disk_limit_bytes > 0) unless sketchcar_upstream_up
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            With no upstream, the only copy will be evicted or writes refused. Raise storage.disk_limit, or shorten
            storage.retention.
      - alert: SketchcarCannotSave
        expr: increase(sketchcar_storage_failures_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Blocks or the log cannot be written, or a block is damaged. Check the disk and its free space.
      - alert: SketchcarRunningOutOfFiles
        expr: process_open_fds{job="sketchcar"} > 0.8 * process_max_fds{job="sketchcar"}
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Connections and saves will fail. Raise its limit on open files, or lower limits.max_connections.
