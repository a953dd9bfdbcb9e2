"""The benchmark's panels, and the timing and checking of their answers."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from testbed import TestbedError
from testbed.client import Client, Instant, Range, Response, When
from testbed.comparison import compare
from testbed.series import MINUTE, SECOND, round_down

STEP = 30 * SECOND


class Group(Enum):
    PLANNED = "Planned panels"
    LIVE = "Planned panels that end now"
    VARIANT = "Unplanned variants"
    UNHELPED = "Where Sketchcar helps little or not at all"


@dataclass(frozen=True)
class Panel:
    group: Group
    title: str
    expr: str
    step: int = STEP  # Zero for an instant query.

    def when(self, end: int, span: int) -> When:
        """A range is aligned to its step, as Grafana does it."""
        if self.step == 0:
            return Instant(end)
        return Range(round_down(end - span, self.step), round_down(end, self.step), self.step)


_RATE = "sum by (service) (rate(http_requests_total[5m]))"
_ERRORS = f'sum by (service) (rate(http_requests_total{{code=~"5.."}}[5m])) / {_RATE}'
_P99 = "histogram_quantile(0.99, sum by (service, le) (rate(http_request_duration_seconds_bucket[5m])))"
_JOIN = "sum by (team) (rate(process_cpu_seconds_total[5m]) * on (pod) group_left (team) pod_info)"
_PROBES = "quantile_over_time(0.99, probe_latency_seconds[30m])"

PANELS = (
    Panel(Group.PLANNED, "Requests a second", _RATE),
    Panel(Group.PLANNED, "Share of errors", _ERRORS),
    Panel(Group.PLANNED, "p99 from histograms", _P99),
    Panel(Group.PLANNED, "Requests in the last hour", "sum by (route) (increase(http_requests_total[1h]))"),
    Panel(Group.PLANNED, "CPU by team (a join)", _JOIN),
    Panel(Group.PLANNED, "p95 memory across pods", "quantile by (zone) (0.95, process_resident_memory_bytes)"),
    Panel(Group.PLANNED, "Half-hour p99 of 1s probes", _PROBES, MINUTE),
    Panel(Group.VARIANT, "Another filter", 'sum by (service) (rate(http_requests_total{zone="eu-1a"}[5m]))'),
    Panel(Group.VARIANT, "Another window", _RATE.replace("5m", "2m15s")),
    Panel(Group.VARIANT, "Another grouping", _RATE.replace("service", "zone, code")),
    Panel(Group.VARIANT, "Another quantile", _P99.replace("0.99", "0.5")),
    Panel(Group.VARIANT, "Another step", _P99, 20 * SECOND),
    Panel(Group.VARIANT, "An unplanned metric", "sum by (service) (process_open_fds)"),
    Panel(Group.UNHELPED, "One series, one time", 'probe_latency_seconds{service="cart", zone="eu-1a"}', 0),
    Panel(Group.UNHELPED, "A line for each pod", "process_resident_memory_bytes"),
    Panel(Group.LIVE, "Requests a second", _RATE),
    Panel(Group.LIVE, "p99 from histograms", _P99),
    Panel(Group.LIVE, "Half-hour p99 of 1s probes", _PROBES, MINUTE),
    Panel(Group.LIVE, "p99 from histograms, instant", _P99, 0),
)


def planned_queries() -> list[dict[str, str]]:
    """For Sketchcar's settings. Everything else about them is the optimizer's choice."""
    return [{"expr": each.expr, "step": f"{each.step // SECOND}s"} for each in PANELS if each.group is Group.PLANNED]


@dataclass(frozen=True)
class View:
    """One request, put to each server in turn."""

    ours: Response
    theirs: Response
    victoria: Response | None

    @staticmethod
    def ask(expr: str, when: When, sketchcar: Client, prometheus: Client, victoria: Client | None) -> "View":
        view = View(
            sketchcar.query(expr, when),
            prometheus.query(expr, when).successful(),
            victoria.query(expr, when).successful() if victoria else None,
        )
        view.check(expr, when)
        return view

    def check(self, expr: str, when: When) -> None:
        """Raises unless Sketchcar keeps its promise. VictoriaMetrics has other semantics, so any answer will do."""
        verdict = compare(self.theirs, self.ours)
        if verdict.faults or verdict.points == 0:
            raise TestbedError(f"{expr} at {when}: {'; '.join(verdict.faults[:3]) or 'the answer is empty'}")
        if self.victoria and not self.victoria.json()["data"]["result"]:
            raise TestbedError(f"{expr} at {when}: VictoriaMetrics's answer is empty")

    @property
    def seconds(self) -> list[float]:
        return [answer.seconds for answer in (self.ours, self.theirs, self.victoria) if answer]


@dataclass(frozen=True)
class Timing:
    """A panel's first view, then its refreshes."""

    panel: Panel
    views: Sequence[View]

    @property
    def seconds(self) -> float:
        return statistics.median(view.ours.seconds for view in self.views)

    @property
    def prometheus_seconds(self) -> float:
        return statistics.median(view.theirs.seconds for view in self.views)

    @property
    def speed_up(self) -> float:
        return self.prometheus_seconds / self.seconds

    @property
    def victoria_speed_ups(self) -> Sequence[float]:
        """On the first view, and on refreshes, for which it has a cache. Empty where it was not asked."""
        theirs = [view.victoria.seconds for view in self.views if view.victoria]
        return (theirs[0] / self.seconds, statistics.median(theirs[1:]) / self.seconds) if theirs else ()

    @property
    def source(self) -> str:
        return "/".join(sorted({view.ours.source or "none" for view in self.views}))
