"""Visits to a dashboard that Sketchcar was never told about: its look-ups, and then its panels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from testbed import TestbedError
from testbed.bench_asking import ask_each, check_all, total_cells, total_headings
from testbed.bench_panels import View
from testbed.bench_servers import Stack
from testbed.bench_table import Table
from testbed.client import Client, Instant, Range, seconds_text
from testbed.fleet import TEAM_OF_SERVICE
from testbed.series import SECOND, round_down
from testbed.service_dashboard import GRAPHS, STATS, ZOOMS, ServiceDashboard
from testbed.wire import encode_get, encode_query


@dataclass(frozen=True)
class Visit:
    title: str
    views: Sequence[View]
    tables: int  # Those that Sketchcar had by then, for queries that it had learned.


def _items(data: Sequence[Any]) -> set[object]:
    return {item if isinstance(item, str) else tuple(sorted(item.items())) for item in data}


def check_look_up(label: str, selector: str, times: Range, view: View, prometheus: Client) -> None:
    """Raises unless Sketchcar gave all that has a sample in the range, and nothing that Prometheus left out."""
    sampled = prometheus.query(
        f"last_over_time({selector}[{(times.end - times.start) // SECOND}s])", Instant(times.end)
    )
    series = [row["metric"] for row in sampled.successful().json()["data"]["result"]]
    least = _items([labels[label] for labels in series] if label else series)
    ours, most = (_items(answer.json()["data"]) for answer in (view.ours, view.theirs))
    if not least or not least <= ours <= most:
        raise TestbedError(f"{label or 'series'} of {selector} at {times}: lacks {least - ours}, adds {ours - most}")


def requests_of(dashboard: ServiceDashboard) -> list[bytes]:
    times = {"start": seconds_text(dashboard.times.start), "end": seconds_text(dashboard.times.end)}
    look_ups = [
        encode_get(f"/api/v1/label/{label}/values" if label else "/api/v1/series", {"match[]": selector, **times})
        for label, selector in dashboard.look_ups()
    ]
    return [*look_ups, *(encode_query(*query) for query in dashboard.panels().values())]


def check_visit(dashboard: ServiceDashboard, views: Sequence[View], prometheus: Client) -> None:
    look_ups = dashboard.look_ups()
    for (label, selector), view in zip(look_ups, views):
        check_look_up(label, selector, dashboard.times, view, prometheus)
    check_all(list(dashboard.panels().values()), views[len(look_ups) :])


def _visit(stack: Stack, title: str, dashboard: ServiceDashboard) -> Visit:
    tables = stack.sketchcar.status()["tables"]
    views = ask_each(stack, requests_of(dashboard))
    check_visit(dashboard, views, stack.prometheus.client)
    return Visit(title, views, tables)


def past_visits(stack: Stack, is_refresh: bool) -> list[Visit]:
    """One at each zoom, each for another service. A refresh ends a step later than the first visit."""
    visits = []
    for (zoom, (_, step)), service in zip(ZOOMS.items(), TEAM_OF_SERVICE):
        stack.advance()
        end = stack.past if is_refresh else stack.past - step
        visits.append(_visit(stack, zoom, ServiceDashboard.at(service, zoom, end)))
    return visits


def present_visits(stack: Stack) -> tuple[list[Visit], Visit]:
    """First visits that end now, and a refresh of the one whose step is short enough to wait for."""
    services = dict(zip(ZOOMS, reversed(TEAM_OF_SERVICE)))
    ends = {}

    def visit(zoom: str) -> Visit:
        ends[zoom] = stack.advance()
        return _visit(stack, f"{zoom}, ending now", ServiceDashboard.at(services[zoom], zoom, ends[zoom]))

    firsts = [visit(zoom) for zoom in ZOOMS]
    zoom, (_, step) = next(iter(ZOOMS.items()))
    stack.advance_until(round_down(ends[zoom], step) + step)
    return firsts, visit(zoom)


def visit_table(name: str, stack: Stack, visits: Sequence[Visit]) -> Table:
    tables = ", ".join(str(visit.tables) for visit in visits)
    panels = len(GRAPHS) + len(STATS)
    return Table(
        [total_headings(name, stack), *(total_cells(visit.title, visit.views) for visit in visits)],
        f"Each time is for {len(visits[0].views) - panels} look-ups and {panels} panels, one after another. "
        f"Tables that Sketchcar had learned before each row: {tables}.",
    )
