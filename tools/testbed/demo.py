"""Runs Prometheus and Sketchcar on a generated fleet, and compares them on a first visit to a dashboard."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from testbed import TestbedError
from testbed.client import Range, Response, When
from testbed.command import exit_status_of
from testbed.comparison import EXACT_RELATIVE, Verdict, compare
from testbed.dashboard import read_panels
from testbed.demo_stack import DASHBOARD, DemoStack, demo_stack
from testbed.hub_demo import HUB_DASHBOARD, PAGE_QUERY, HubDemo, cluster_choices, cluster_panels, hub_demo
from testbed.loadgen import add_fleet_arguments
from testbed.series import HOUR, MINUTE, SECOND
from testbed.servers import Prometheus, Sketchcar, run_sketchcar
from testbed.service_dashboard import ServiceDashboard

_ENDING_NOW = "Ending now, for which Prometheus supplies the newest samples"
_HEADINGS = ("Panel", "Prometheus", "Sketchcar", "Speed-up", "Source", "Stated bound", "Measured error")


def _time_cells(theirs: float, ours: float) -> Sequence[str]:
    speed_up = theirs / ours
    return f"{theirs * 1000:,.1f} ms", f"{ours * 1000:,.1f} ms", f"{speed_up:,.{0 if speed_up >= 10 else 1}f}x"


@dataclass(frozen=True)
class Measurement:
    title: str
    theirs: Response
    ours: Response
    verdict: Verdict

    @staticmethod
    def of(title: str, theirs: Response, ours: Response) -> "Measurement":
        verdict = compare(theirs, ours)
        if verdict.points == 0 and not verdict.faults:
            verdict.faults.append("there was no value to compare")
        return Measurement(title, theirs, ours, verdict)

    def cells(self) -> Sequence[str]:
        bound, error = self.verdict.guarantee.relative, self.verdict.error
        return (
            self.title,
            *_time_cells(self.theirs.seconds, self.ours.seconds),
            self.ours.source or "none",
            f"{bound:.2%}" if bound else "exact",
            "WRONG" if self.verdict.faults else f"{error:.2%}" if error > EXACT_RELATIVE else "0",
        )


def measure(prometheus: Prometheus, sketchcar: Sketchcar, title: str, expr: str, when: When) -> Measurement:
    """Asks each server once, so neither has seen the query before."""
    ours = sketchcar.client.query(expr, when)
    return Measurement.of(title, prometheus.client.query(expr, when), ours)


def first_visit(end: int, cut_short: int) -> dict[str, tuple[str, When]]:
    """Each of the two visits is for another service."""
    times = Range(end - 2 * HOUR, end - cut_short, 15 * SECOND)
    return ServiceDashboard("cart" if cut_short else "search", times).panels()


def planned_visit(end: int, cut_short: int) -> dict[str, tuple[str, When]]:
    return {
        panel.title: (panel.expr, replace(panel, span=panel.span - cut_short).range_ending(end - cut_short))
        for panel in read_panels(DASHBOARD)
        if panel.data_source == "sketchcar"
    }


def print_report(measurements: Sequence[Measurement]) -> bool:
    """Returns whether every answer kept its bound."""
    theirs, ours = sum(each.theirs.seconds for each in measurements), sum(each.ours.seconds for each in measurements)
    total = ("The whole dashboard", *_time_cells(theirs, ours), "", "", "")
    rows = [_HEADINGS, *(measurement.cells() for measurement in measurements), total]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for title, *figures in rows:
        print(title.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(figures, widths[1:])), sep="  ")
    faults = [f"{each.title}: {fault}" for each in measurements for fault in each.verdict.faults[:3]]
    values = sum(measurement.verdict.points for measurement in measurements)
    print("", *faults or [f"All {values:,} values equal Prometheus's or lie within the stated bound."], sep="\n")
    return not faults


def print_memory(sketchcar: Sketchcar) -> None:
    """`plan` goes by Prometheus's statistics alone. The server has also seen how well these samples pack."""
    memory = sketchcar.status()["memory_bytes"]
    plan = run_sketchcar("plan", "--config", str(sketchcar.config_file), "--format=json")
    if plan.returncode != 0:
        raise TestbedError(f"sketchcar plan failed: {plan.stderr}")

    def beside_held(predicted: float) -> str:
        return f"{predicted / 1e6:.1f} MB ({predicted / memory['total'] - 1:+.0%})"

    print(
        f"State takes {memory['total'] / 1e6:.1f} MB. For a full history the server predicts",
        f"{beside_held(memory['predicted'])}, and `sketchcar plan`",
        f"{beside_held(json.loads(plan.stdout)['memory']['predicted_bytes'])}.",
    )


def serve_until_interrupted(stack: DemoStack) -> None:
    print(f"\nPrometheus  {stack.prometheus.address.url}")
    print(f"Sketchcar   {stack.sketchcar.address.url}  (a Prometheus data source; see also /sketchcar/v1/status)")
    wait_for_interrupt(stack.check_running)


def wait_for_interrupt(each_second: Callable[[], None]) -> None:
    try:
        print("Serving until Ctrl-C.", flush=True)
        while True:
            each_second()
            time.sleep(1)
    except KeyboardInterrupt:
        print()


def run(size: str, seed: int, once: bool, is_planned: bool) -> bool:
    with demo_stack(size, seed, lambda line: print(line, flush=True), is_planned) as stack:
        end = stack.catch_up()
        series = stack.prometheus.client.own_metric("prometheus_tsdb_head_series")
        samples = stack.prometheus.client.own_metric("prometheus_tsdb_head_samples_appended_total")
        subject = "the planned panels" if is_planned else "a dashboard that Sketchcar was never told about,"
        print(f"Asking both for {subject} over {series:,.0f} series and {samples:,.0f} samples")
        is_right = True
        for heading, cut_short in (("Ending ten minutes ago", 10 * MINUTE), (_ENDING_NOW, 0)):
            print(f"\n{heading}:\n", flush=True)
            panels = (planned_visit if is_planned else first_visit)(end, cut_short)
            servers = stack.prometheus, stack.sketchcar
            is_right &= print_report([measure(*servers, title, *query) for title, query in panels.items()])
        if is_planned:
            print_memory(stack.sketchcar)
        if not once:
            serve_until_interrupted(stack)
    return is_right


def visit_hub(demo: HubDemo, clusters: Sequence[str]) -> bool:
    print(f"\nThe last hour, with cluster = {', '.join(clusters)}:\n", flush=True)
    panels, before = cluster_panels(clusters, demo.advance()), demo.sites.answer_bytes()
    measurements = [measure(demo.prometheus, demo.sites.hub, title, *query) for title, query in panels.items()]
    is_right = print_report(measurements)
    print(f"The edges sent {demo.sites.answer_bytes() - before:,.0f} bytes for them.")
    return is_right


def run_hub(size: str, seed: int, once: bool) -> bool:
    with hub_demo(size, seed, lambda line: print(line, flush=True)) as demo:
        clusters = cluster_choices(demo.sites.hub.client, demo.advance())
        print("Asking that Prometheus and the hub for a dashboard that the hub was never told about")
        is_right = visit_hub(demo, clusters) & visit_hub(demo, clusters[:1])
        if not once:
            print(f"\nHub        {demo.sites.hub.address.url}  (a Prometheus data source, with live samples)")
            print(f"Dashboard  {HUB_DASHBOARD}  (to import into Grafana)")
            print(f"Try {PAGE_QUERY} on its page:\n  {demo.page_url()}")
            wait_for_interrupt(demo.keep_live)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the table; with 1 if an answer is wrong")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--planned", action="store_true", help="show panels that Sketchcar's settings list instead")
    mode.add_argument("--hub", action="store_true", help="show three edges and a hub instead")
    add_fleet_arguments(parser)
    arguments = parser.parse_args()
    if arguments.hub:
        return exit_status_of(lambda: run_hub(arguments.size, arguments.seed, arguments.once))
    return exit_status_of(lambda: run(arguments.size, arguments.seed, arguments.once, arguments.planned))


if __name__ == "__main__":
    sys.exit(main())
