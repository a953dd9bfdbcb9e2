"""The first visit to a dashboard that Sketchcar was never told about: its look-ups, and then its panels."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from testbed import TestbedError
from testbed.bench_panels import View
from testbed.bench_servers import Stack
from testbed.client import Client, Instant, Range, Response, seconds_text
from testbed.fleet import SCRAPE_INTERVAL, TEAM_OF_SERVICE
from testbed.series import HOUR, MINUTE, SECOND, round_down

# The steps that Grafana takes for a panel of about 700 pixels.
ZOOMS = {
    "1h": (HOUR, 15 * SECOND),
    "6h": (6 * HOUR, 30 * SECOND),
    "24h": (24 * HOUR, 2 * MINUTE),
    "7d": (168 * HOUR, 15 * MINUTE),
}

_DURATION = "http_request_duration_seconds"
PANELS = (
    "sum by (route) (rate(http_requests_total{$service}[$window]))",
    'sum(rate(http_requests_total{$service, code=~"5.."}[$window])) / sum(rate(http_requests_total{$service}[$window]))',
    f"histogram_quantile(0.95, sum by (le) (rate({_DURATION}_bucket{{$service}}[$window])))",
    f"sum(rate({_DURATION}_sum{{$service}}[$window])) / sum(rate({_DURATION}_count{{$service}}[$window]))",
    "rate(process_cpu_seconds_total{$service}[$window])",
    "max by (zone) (process_resident_memory_bytes{$service})",
    "sum by (team) (process_open_fds{$others} * on (pod) group_left (team) pod_info)",
    "sum by (service) (rate(http_requests_total{$others}[$window]))",
    "max by (zone) (max_over_time(probe_latency_seconds{$service}[$window]))",
)
STATS = ("sum by (code) (increase(http_requests_total{$service}[$range]))", "count(pod_info{$service})")
# A label, or none for the series themselves; and a selector.
LOOK_UPS = (("service", "pod_info{$others}"), ("zone", "pod_info{$service}"), ("", "process_open_fds{$service}"))


@dataclass(frozen=True)
class Visit:
    """Its requests are made one after another."""

    title: str
    look_ups: Sequence[View]
    panels: Sequence[View]

    @property
    def views(self) -> list[View]:
        return [*self.look_ups, *self.panels]

    @property
    def sources(self) -> Mapping[str, int]:
        return Counter(view.ours.source or "none" for view in self.views)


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


def _visit(stack: Stack, title: str, service: str, times: Range) -> Visit:
    window = max(4 * SCRAPE_INTERVAL, times.step + SCRAPE_INTERVAL)  # Grafana's $__rate_interval.
    variables = {
        "$service": f'service="{service}"',
        "$others": f'service!="{service}"',
        "$window": f"{window // SECOND}s",
        "$range": f"{(times.end - times.start) // SECOND}s",
    }

    def filled(text: str) -> str:
        for name, value in variables.items():
            text = text.replace(name, value)
        return text

    def look_up(client: Client, label: str, selector: str) -> Response:
        parameters = {"match[]": filled(selector), "start": seconds_text(times.start), "end": seconds_text(times.end)}
        return client.get(f"/api/v1/label/{label}/values" if label else "/api/v1/series", parameters).successful()

    ours, theirs = stack.sketchcar.client, stack.prometheus.client
    victoria = stack.victoria.client if stack.victoria else None
    look_ups = [
        View(look_up(ours, *asked), look_up(theirs, *asked), look_up(victoria, *asked) if victoria else None)
        for asked in LOOK_UPS
    ]
    aligned = Range(round_down(times.start, times.step), round_down(times.end, times.step), times.step)
    panels = [View.ask(filled(expr), aligned, ours, theirs, victoria) for expr in PANELS]
    panels += [View.ask(filled(expr), Instant(times.end), ours, theirs, victoria) for expr in STATS]
    for (label, selector), view in zip(LOOK_UPS, look_ups):
        check_look_up(label, filled(selector), times, view, theirs)
    return Visit(title, look_ups, panels)


def visits(stack: Stack, ago: int) -> Iterator[Visit]:
    """One at each zoom, ending so long ago. No server has met the same service and step before, so none has a cache."""
    services = list(TEAM_OF_SERVICE)
    for (name, (span, step)), service in zip(ZOOMS.items(), services if ago else reversed(services)):
        end = stack.advance() - ago
        title = f"{name}, ending {f'{ago // MINUTE}m ago' if ago else 'now'}"
        yield _visit(stack, title, service, Range(end - span, end, step))
