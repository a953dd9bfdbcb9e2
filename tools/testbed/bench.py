"""Measures Sketchcar beside Prometheus, and VictoriaMetrics where installed, and checks every answer that it times."""

import argparse
import math
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from testbed import ROOT
from testbed.bench_feeds import Backfill, ingest_nanoseconds, start_and_backfill
from testbed.bench_panels import PANELS, STEP, Group, Panel, Timing, View
from testbed.bench_report import chart, ratio_text, table, visit_table
from testbed.bench_servers import Stack, Workload, loaded_stack
from testbed.bench_visit import visits
from testbed.command import exit_status_of
from testbed.series import HOUR, MINUTE, SECOND, now

# For the first minutes of a queue, Sketchcar fetches more of the newest samples than it does later.
FULL = Workload(pods=240, history=5 * HOUR, span=3 * HOUR, views=3, ingested=HOUR, live_lead=6 * MINUTE)
QUICK = Workload(pods=6, history=HOUR, span=15 * MINUTE, views=2, ingested=10 * MINUTE, live_lead=0)
FULL_VISIT = replace(FULL, pods=24, history=170 * HOUR, is_planned=False)
QUICK_VISIT = replace(QUICK, history=2 * HOUR, is_planned=False)

# Ranges that end this long ago lie wholly in Sketchcar's tables, and VictoriaMetrics caches all of them.
_PAST = 10 * MINUTE
_LONGEST_SCRAPE = 17 * SECOND


def _note(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _time_panel(stack: Stack, panel: Panel, workload: Workload) -> Timing:
    """Each refresh ends later than the last. The stream advances between requests, so that answers can be compared."""
    victoria = stack.victoria.client if stack.victoria else None
    views, present = [], stack.advance()
    for index in range(workload.views):
        end = stack.advance() if panel.group is Group.LIVE else present - _PAST + index * max(panel.step, STEP)
        when = panel.when(end, workload.span)
        views.append(View.ask(panel.expr, when, stack.sketchcar.client, stack.prometheus.client, victoria))
    return Timing(panel, views)


def _advance_until(stack: Stack, moment: int) -> None:
    while now() < moment:
        time.sleep(1)
        stack.advance()


def _start_stream(stack: Stack, workload: Workload) -> int:
    """Returns the time from which requests that end now may be timed."""
    live_from = stack.advance() + workload.live_lead
    # Until a metric has a sample since the queue's start, all of its last hour may still be on the way.
    _advance_until(stack, now() + _LONGEST_SCRAPE)
    stack.sketchcar.wait_until_settled()
    return live_from


def _time_panels(stack: Stack, workload: Workload) -> list[Timing]:
    live_from = _start_stream(stack, workload)
    timings = []
    for panel in PANELS:
        if panel.group is Group.LIVE:
            _advance_until(stack, live_from)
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


def run(workload: Workload, chart_path: Path) -> None:
    chart_path.parent.mkdir(parents=True, exist_ok=True)
    _note(f"Loading {workload.history // HOUR}h of {workload.pods} pods")
    with loaded_stack(workload) as stack:
        _note("Starting Sketchcar, which backfills them")
        backfill = start_and_backfill(stack)
        _note(f"Asking for {len(PANELS)} panels, {workload.views} times each")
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


def run_first_visit(workload: Workload) -> None:
    _note(f"Loading {workload.history // HOUR}h of {workload.pods} pods for the first visit")
    with loaded_stack(workload) as stack:
        _note("Starting Sketchcar with no settings but the upstream")
        began = time.perf_counter()
        stack.sketchcar.start()
        stack.sketchcar.wait_until_settled()
        settled_seconds = time.perf_counter() - began
        live_from = _start_stream(stack, workload)
        made = list(visits(stack, _PAST))
        _advance_until(stack, live_from)
        made += visits(stack, 0)
        status = stack.sketchcar.status()
        samples = stack.prometheus.client.own_metric("prometheus_tsdb_head_samples_appended_total")
        subject = f"Prometheus {stack.prometheus.version()}, {workload.history // HOUR}h, {samples / 1e6:,.1f} million samples"
    print(f"\n{subject}; {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}\n\n{visit_table(made)}\n")
    print(
        f"Sketchcar settled {settled_seconds:.1f} s after its start. By the end it had learned "
        f"{len(status['queries'])} queries and built {status['tables']} tables"
    )
    print(f"All {sum(len(visit.views) for visit in made)} answers of the first visits agree with Prometheus's")


def _scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above zero")
    return scale


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--scale", type=_scale, default=1, help="multiplies the number of pods (default: 1)")
    parser.add_argument("--only", choices=("panels", "first-visit"), help="runs one of the two cases")
    parser.add_argument("--quick", action="store_true", help="a few seconds on a tiny fleet, whose times mean little")
    parser.add_argument("--chart", type=Path, default=ROOT / "build/benchmark.svg", help="default: build/benchmark.svg")
    arguments = parser.parse_args()

    def scaled(workload: Workload) -> Workload:
        return replace(workload, pods=max(QUICK.pods, round(workload.pods * arguments.scale)))

    def passes() -> bool:
        if arguments.only != "first-visit":
            run(scaled(QUICK if arguments.quick else FULL), arguments.chart)
        if arguments.only != "panels":
            run_first_visit(scaled(QUICK_VISIT if arguments.quick else FULL_VISIT))
        return True  # A wrong answer raises.

    return exit_status_of(passes)


if __name__ == "__main__":
    sys.exit(main())
