"""A dashboard for one service of the fleet, which the benchmark and the demo open without telling Sketchcar of it."""

from dataclasses import dataclass

from testbed.client import Instant, Range, When
from testbed.fleet import SCRAPE_INTERVAL
from testbed.series import HOUR, MINUTE, SECOND, round_down

# Spans, and the steps that Grafana takes for a panel of about 700 pixels.
ZOOMS = {
    "1h": (HOUR, 15 * SECOND),
    "6h": (6 * HOUR, 30 * SECOND),
    "24h": (24 * HOUR, 2 * MINUTE),
    "7d": (168 * HOUR, 15 * MINUTE),
}

_REQUESTS = "rate(http_requests_total{$service}[$window])"
_ERRORS = 'rate(http_requests_total{$service, code=~"5.."}[$window])'
_BUCKETS = "rate(http_request_duration_seconds_bucket{$service}[$window])"
_SECONDS = "rate(http_request_duration_seconds_sum{$service}[$window])"
_COUNT = "rate(http_request_duration_seconds_count{$service}[$window])"
_MEMORY = "process_resident_memory_bytes{$service}"

GRAPHS = {
    "Requests by route": f"sum by (route) ({_REQUESTS})",
    "Change in half an hour": f"sum({_REQUESTS}) / sum(rate(http_requests_total{{$service}}[$window] offset 30m))",
    "Recent peak of requests": f"max_over_time(sum({_REQUESTS})[$trend:$step])",
    "Busiest pod of each zone": f"max by (zone) (sum by (zone, pod) ({_REQUESTS}))",
    "Share of errors": f"(sum({_ERRORS}) or vector(0)) / sum({_REQUESTS})",
    "p95 latency": f"histogram_quantile(0.95, sum by (le) ({_BUCKETS}))",
    "Mean latency": f"sum({_SECONDS}) / sum({_COUNT})",
    "Slowest pods": f"topk(3, sum by (pod) ({_SECONDS}) / sum by (pod) ({_COUNT}))",
    "Slowest probe": "max by (zone) (max_over_time(probe_latency_seconds{$service}[$window]))",
    "CPU of each pod": "rate(process_cpu_seconds_total{$service}[$window])",
    "p90 memory across pods": f"quantile(0.9, {_MEMORY})",
    "Fastest growth of memory": f"max(deriv({_MEMORY}[$trend]))",
    "Memory in an hour": f"max by (zone) (predict_linear({_MEMORY}[$trend], 3600))",
    "Restarts": "sum(resets(process_cpu_seconds_total{$service}[$trend]))",
    "Changes in open files": "avg(changes(process_open_fds{$service}[$window]))",
    "Pods that serve": f"count(pod_info{{$service}} and on (pod) ({_COUNT} > 0))",
    "Pods with files to spare": "count(pod_info{$service} unless on (pod) (process_open_fds{$service} > 50))",
    "Open files of other teams": "sum by (team) (process_open_fds{$others} * on (pod) group_left (team) pod_info)",
    "Requests of other services": "sum by (service) (rate(http_requests_total{$others}[$window]))",
}
STATS = {
    "Requests by code, in all": "sum by (code) (increase(http_requests_total{$service}[$range]))",
    "Pods": "count(pod_info{$service})",
}
# A label, or none for the series themselves; and a selector.
_LOOK_UPS = (("service", "pod_info{$others}"), ("zone", "pod_info{$service}"), ("", "process_open_fds{$service}"))


def rate_window(step: int) -> str:
    """Grafana's $__rate_interval."""
    return f"{max(4 * SCRAPE_INTERVAL, step + SCRAPE_INTERVAL) // SECOND}s"


def aligned(times: Range) -> Range:
    """To the step, as Grafana does it."""
    return Range(round_down(times.start, times.step), round_down(times.end, times.step), times.step)


@dataclass(frozen=True)
class ServiceDashboard:
    service: str
    times: Range

    @staticmethod
    def at(service: str, zoom: str, end: int) -> "ServiceDashboard":
        span, step = ZOOMS[zoom]
        return ServiceDashboard(service, Range(end - span, end, step))

    def look_ups(self) -> list[tuple[str, str]]:
        return [(label, self._filled(selector)) for label, selector in _LOOK_UPS]

    def panels(self) -> dict[str, tuple[str, When]]:
        """By title."""
        kinds: list[tuple[dict[str, str], When]] = [(GRAPHS, aligned(self.times)), (STATS, Instant(self.times.end))]
        return {title: (self._filled(expr), when) for exprs, when in kinds for title, expr in exprs.items()}

    def _filled(self, text: str) -> str:
        variables = {
            "$service": f'service="{self.service}"',
            "$others": f'service!="{self.service}"',
            "$window": rate_window(self.times.step),
            "$step": f"{self.times.step // SECOND}s",
            "$trend": f"{max(10 * MINUTE, 4 * self.times.step) // SECOND}s",
            "$range": f"{(self.times.end - self.times.start) // SECOND}s",
        }
        for name, value in variables.items():
            text = text.replace(name, value)
        return text
