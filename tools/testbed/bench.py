"""Measures Sketchcar beside Prometheus, and VictoriaMetrics where installed, and checks its answers."""

import argparse
import math
import sys
from dataclasses import replace
from pathlib import Path

from testbed import ROOT
from testbed.bench_fleet import run_fleet
from testbed.bench_gate import run_gate
from testbed.bench_histograms import run_histograms
from testbed.bench_planned import run_planned
from testbed.bench_servers import Workload
from testbed.bench_sketches import run_sketches
from testbed.bench_unplanned import CASES, run_unplanned
from testbed.command import exit_status_of
from testbed.series import HOUR, MINUTE, SECOND

FULL = Workload(pods=240, history=5 * HOUR, span=3 * HOUR, views=3, ingested=HOUR)
QUICK = Workload(pods=6, history=HOUR, span=15 * MINUTE, views=2, ingested=10 * MINUTE, awaits_queue=False)
FULL_UNPLANNED = replace(FULL, pods=24, history=170 * HOUR, is_planned=False)
QUICK_UNPLANNED = replace(
    QUICK, history=2 * HOUR, is_planned=False, people=3, browsing_seconds=0.3, array_values=1 << 20
)
# These have servers of their own, and run only when asked for.
SEPARATE_CASES = ("panels", "native-histograms", "sketches", "gate", "fleet")


def _positive(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale < math.inf:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number above zero")
    return scale


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above zero")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--scale", type=_positive, default=1, help="multiplies the number of pods (default: 1)")
    parser.add_argument("--days", type=_positive, help="of history, for the default cases (default: 7)")
    parser.add_argument(
        "--only",
        nargs="+",
        action="extend",
        choices=(*CASES, *SEPARATE_CASES),
        help=f"the cases (default: all but {', '.join(SEPARATE_CASES)})",
    )
    parser.add_argument("--edges", type=_count, nargs="+", help="for the case fleet (default: 3 10 30 100)")
    parser.add_argument("--quick", action="store_true", help="a few seconds on a tiny fleet, whose times mean little")
    parser.add_argument("--chart", type=Path, default=ROOT / "build/benchmark.svg", help="default: build/benchmark.svg")
    arguments = parser.parse_args()

    def scaled(workload: Workload) -> Workload:
        return replace(workload, pods=max(QUICK.pods, round(workload.pods * arguments.scale)))

    def passes() -> bool:
        cases = set(arguments.only or CASES)
        if "panels" in cases:
            run_planned(scaled(QUICK if arguments.quick else FULL), arguments.chart)  # A wrong answer raises.
        if "native-histograms" in cases:
            run_histograms(scaled(QUICK if arguments.quick else FULL))
        if "sketches" in cases:
            run_sketches(arguments.scale * (0.01 if arguments.quick else 1))
        if "gate" in cases:
            run_gate(scaled(QUICK if arguments.quick else FULL).pods, SECOND if arguments.quick else 3 * MINUTE)
        if "fleet" in cases:
            edges, span = ((2, 3), QUICK.span) if arguments.quick else ((3, 10, 30, 100), HOUR)
            run_fleet(arguments.edges or edges, span)
        workload = scaled(QUICK_UNPLANNED if arguments.quick else FULL_UNPLANNED)
        if arguments.days:
            workload = replace(workload, history=(2 + round(24 * arguments.days)) * HOUR)
        return cases.isdisjoint(CASES) or run_unplanned(workload, cases)

    return exit_status_of(passes)


if __name__ == "__main__":
    sys.exit(main())
