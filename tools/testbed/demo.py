"""Runs Prometheus and Sketchcar on a generated fleet, and compares them on each panel of a dashboard."""

import argparse
import json
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from testbed import TestbedError
from testbed.client import Response
from testbed.command import exit_status_of
from testbed.comparison import EXACT_RELATIVE, Verdict, compare
from testbed.dashboard import Panel, read_panels
from testbed.demo_stack import DASHBOARD, DemoStack, demo_stack
from testbed.hub_demo import hub_demo
from testbed.loadgen import add_fleet_arguments
from testbed.series import MINUTE
from testbed.servers import Sketchcar, run_sketchcar

_ENDING_NOW = "Ending now, for which Prometheus supplies the newest samples"
_HEADINGS = ("Panel", "Prometheus", "Sketchcar", "Speed-up", "Source", "Stated bound", "Measured error")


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
        speed_up = self.theirs.seconds / self.ours.seconds
        bound, error = self.verdict.guarantee.relative, self.verdict.error
        return (
            self.title,
            f"{self.theirs.seconds * 1000:,.1f} ms",
            f"{self.ours.seconds * 1000:,.1f} ms",
            f"{speed_up:,.0f}x" if speed_up >= 10 else f"{speed_up:.1f}x",
            self.ours.source or "none",
            f"{bound:.2%}" if bound else "exact",
            "WRONG" if self.verdict.faults else f"{error:.2%}" if error > EXACT_RELATIVE else "0",
        )


def measure(stack: DemoStack, panel: Panel, end: int, cut_short: int) -> Measurement:
    """Asks each server once, so neither has seen the query before."""
    when = replace(panel, span=panel.span - cut_short).range_ending(end - cut_short)
    ours = stack.sketchcar.client.query(panel.expr, when)
    return Measurement.of(panel.title, stack.prometheus.client.query(panel.expr, when), ours)


def print_report(measurements: Sequence[Measurement]) -> bool:
    """Returns whether every answer kept its bound."""
    rows = [_HEADINGS, *(measurement.cells() for measurement in measurements)]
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


def wait_for_interrupt(check_running: Callable[[], None]) -> None:
    try:
        print("Serving until Ctrl-C.", flush=True)
        while True:
            check_running()
            time.sleep(1)
    except KeyboardInterrupt:
        print()


def run(size: str, seed: int, once: bool) -> bool:
    panels = [panel for panel in read_panels(DASHBOARD) if panel.data_source == "sketchcar"]
    with demo_stack(size, seed, lambda line: print(line, flush=True)) as stack:
        end = stack.catch_up()
        series = stack.prometheus.client.own_metric("prometheus_tsdb_head_series")
        samples = stack.prometheus.client.own_metric("prometheus_tsdb_head_samples_appended_total")
        print(f"Asking both for {len(panels)} panels over {series:,.0f} series and {samples:,.0f} samples")
        is_right = True
        for heading, cut_short in (("Ending ten minutes ago", 10 * MINUTE), (_ENDING_NOW, 0)):
            print(f"\n{heading}:\n", flush=True)
            is_right &= print_report([measure(stack, panel, end, cut_short) for panel in panels])
        print_memory(stack.sketchcar)
        if not once:
            serve_until_interrupted(stack)
    return is_right


def run_hub(once: bool) -> bool:
    with hub_demo() as demo:
        is_right = demo.report()
        if not once:
            print(f"\nHub  {demo.hub.address.url}  (it holds the hour just shown; see also /sketchcar/v1/status)")
            wait_for_interrupt(demo.hub.check_running)
    return is_right


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the table; with 1 if an answer is wrong")
    parser.add_argument("--hub", action="store_true", help="show three edges and a hub instead")
    add_fleet_arguments(parser)
    arguments = parser.parse_args()
    if arguments.hub:
        return exit_status_of(lambda: run_hub(arguments.once))
    return exit_status_of(lambda: run(arguments.size, arguments.seed, arguments.once))


if __name__ == "__main__":
    sys.exit(main())
