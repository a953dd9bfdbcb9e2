"""The cases in which Sketchcar has no settings and nothing planned. They share one load of the servers."""

import os
import sys
from collections.abc import Callable, Collection

from testbed import TestbedError
from testbed.bench_crowd import crowd
from testbed.bench_footprint import backfill, footprint
from testbed.bench_growth import growth
from testbed.bench_limits import limits
from testbed.bench_servers import Stack, Workload, loaded_stack, note
from testbed.bench_small import small_panels
from testbed.bench_table import Table
from testbed.bench_visit import Visit, past_visits, present_visits, visit_table
from testbed.series import HOUR

# In the order in which they run. All but the last fill the time that the last must wait.
CASES = ("first-visit", "refresh", "small-panels", "limits", "growth", "crowd", "ending-now")


def _measure(stack: Stack, workload: Workload, cases: Collection[str]) -> tuple[list[Table], list[str]]:
    """Also returns the cases that failed, which leave no figures and do not stop the others."""
    firsts: list[Visit] = []
    refreshes: list[Visit] = []
    tables: list[Table] = []

    def ending_now() -> None:
        stack.await_queue()
        visits, refresh = present_visits(stack)
        firsts.extend(visits)
        refreshes.append(refresh)

    steps: dict[str, Callable[[], None]] = {
        "first-visit": lambda: firsts.extend(past_visits(stack, is_refresh=False)),
        "refresh": lambda: refreshes.extend(past_visits(stack, is_refresh=True)),
        "small-panels": lambda: tables.append(small_panels(stack)),
        "limits": lambda: tables.append(limits(stack, workload)),
        "growth": lambda: tables.append(growth(stack, workload)),
        "crowd": lambda: tables.append(crowd(stack, workload.people, workload.browsing_seconds)),
        "ending-now": ending_now,
    }
    failed = []
    for case in CASES:
        if case in cases or (case == "first-visit" and "refresh" in cases):
            stack.advance()
            status = stack.sketchcar.status()
            note(f"{case}, with {len(status['queries'])} queries learned and {status['tables']} tables")
            try:
                steps[case]()
            except TestbedError as error:
                print(f"error: {case}: {error}", file=sys.stderr)
                failed.append(case)
    visits = {"First visit": firsts, "Refresh": refreshes}
    return [*(visit_table(name, stack, made) for name, made in visits.items() if made), *tables], failed


def run_unplanned(workload: Workload, cases: Collection[str]) -> bool:
    note(f"Loading {workload.history // HOUR}h of {workload.pods} pods")
    with loaded_stack(workload) as stack:
        note("Starting Sketchcar with no settings but the upstream")
        backfilled = backfill(stack)
        stack.start_stream()
        tables, failed = _measure(stack, workload, cases)
        samples = stack.prometheus.client.own_metric("prometheus_tsdb_head_samples_appended_total")
        print(
            f"\nPrometheus {stack.prometheus.version()}, {workload.history // HOUR}h of {workload.pods} pods, "
            f"{samples / 1e6:,.1f} million samples; {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}",
            *tables,
            footprint(stack),
            backfilled,
            f"FAILED: {', '.join(failed)}" if failed else "All the answers checked agree with Prometheus's.",
            sep="\n\n",
        )
    note("Done")
    return not failed
