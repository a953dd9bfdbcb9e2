"""The case in which Sketchcar's settings list the panels, with the cost of ingest."""

import os
from collections.abc import Mapping
from pathlib import Path

from testbed.bench_feeds import Backfill, ingest_nanoseconds, start_and_backfill
from testbed.bench_panels import PANELS, STEP, Group, Panel, Timing, View
from testbed.bench_report import chart, table
from testbed.bench_servers import Stack, Workload, loaded_stack, note
from testbed.bench_table import ratio_text
from testbed.series import HOUR


def _time_panel(stack: Stack, panel: Panel, workload: Workload) -> Timing:
    """Each refresh ends later than the last. The stream advances between requests, so that answers can be compared."""
    victoria = stack.victoria.client if stack.victoria else None
    views = []
    stack.advance()
    for index in range(workload.views):
        end = stack.advance() if panel.group is Group.LIVE else stack.past + index * max(panel.step, STEP)
        when = panel.when(end, workload.span)
        views.append(View.ask(panel.expr, when, stack.sketchcar.client, stack.prometheus.client, victoria))
    return Timing(panel, views)


def _time_panels(stack: Stack, workload: Workload) -> list[Timing]:
    stack.start_stream()
    timings = []
    for panel in PANELS:
        if panel.group is Group.LIVE:
            stack.await_queue()
        timings.append(_time_panel(stack, panel, workload))
    return timings


def _print_costs(title: str, unit: str, costs: Mapping[str, float]) -> None:
    ours = costs["Sketchcar"]
    others = (f"{name} {cost:,.0f} ({ratio_text(cost / ours)})" for name, cost in costs.items() if name != "Sketchcar")
    print(f"{title}, {unit}: Sketchcar {ours:,.0f}, {', '.join(others)}", flush=True)


def _print_backfill(backfill: Backfill) -> None:
    print(
        f"Backfill: {backfill.samples:,} samples in {backfill.seconds:.2f} s; Prometheus streams them in "
        f"{backfill.streaming_seconds:.2f} s ({ratio_text(backfill.streaming_seconds / backfill.seconds)} its rate); "
        f"settled {backfill.settled_seconds:.1f} s after the start"
    )


def run_planned(workload: Workload, chart_path: Path) -> None:
    chart_path.parent.mkdir(parents=True, exist_ok=True)
    note(f"Loading {workload.history // HOUR}h of {workload.pods} pods")
    with loaded_stack(workload) as stack:
        note("Starting Sketchcar, which backfills them")
        backfill = start_and_backfill(stack)
        note(f"Asking for {len(PANELS)} panels, {workload.views} times each")
        timings = _time_panels(stack, workload)
        megabytes = {server.name: server.memory_bytes("VmRSS") / 1e6 for server in stack.servers()}
        series = stack.prometheus.client.own_metric("prometheus_tsdb_head_series")
        samples = stack.prometheus.client.own_metric("prometheus_tsdb_head_samples_appended_total")
        subject = f"Prometheus {stack.prometheus.version()}, {series:,.0f} series, {samples / 1e6:,.1f} million samples"
    print(f"\n{subject}; {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n\n{table(timings)}\n")
    chart_path.write_text(chart(timings, f"Speed-up over {subject}"), encoding="utf-8")
    _print_backfill(backfill)
    _print_costs("Resident memory", "MB", megabytes)
    _print_costs("Ingest", "CPU ns a sample", ingest_nanoseconds(workload))
    answers = sum(len(timing.views) for timing in timings)
    print(f"All {answers} answers equal Prometheus's or lie within the stated bound. The chart is {chart_path}")
