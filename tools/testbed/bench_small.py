"""A dashboard of many small panels about one pod, like those for the node exporter."""

from collections.abc import Iterator

from testbed.bench_asking import ask_each, check_all, total_cells, total_headings
from testbed.bench_servers import Stack
from testbed.bench_table import Table
from testbed.client import Instant, Range
from testbed.service_dashboard import ZOOMS, aligned, rate_window
from testbed.wire import encode_query

_GAUGES = ("process_resident_memory_bytes", "process_open_fds")


def _labels_of(stack: Stack, expr: str) -> list[dict[str, str]]:
    answer = stack.prometheus.client.query(expr, Instant(stack.past)).successful()
    return [row["metric"] for row in answer.json()["data"]["result"]]


def _exprs(stack: Stack, pod: str, window: str) -> Iterator[str]:
    """Each reads one series, or up to three."""
    counters = _labels_of(stack, f'{{pod="{pod}", __name__=~".+_(total|bucket|sum|count)"}}')
    for labels in counters:
        matchers = ", ".join(f'{name}="{labels[name]}"' for name in ("pod", "route", "code", "le") if name in labels)
        for function in ("rate", "irate", "increase"):
            yield f"{function}({labels['__name__']}{{{matchers}}}[{window}])"
    for route in sorted({labels["route"] for labels in counters if "route" in labels}):
        selected = f'{{pod="{pod}", route="{route}"}}[{window}]'
        yield f"sum(rate(http_requests_total{selected}))"
        yield " / ".join(f"rate(http_request_duration_seconds_{part}{selected})" for part in ("sum", "count"))
    for gauge in _GAUGES:
        yield f'{gauge}{{pod="{pod}"}}'
        for function in ("avg_over_time", "max_over_time", "delta"):
            yield f'{function}({gauge}{{pod="{pod}"}}[{window}])'
    yield f'pod_info{{pod="{pod}"}}'


def small_panels(stack: Stack) -> Table:
    """Each zoom shows another of the oldest pods."""
    zooms = ("1h", "6h")
    pods = _labels_of(stack, f"sort_desc(topk({len(zooms)}, count_over_time(pod_info[6h]) and pod_info))")
    rows = [total_headings("Small panels", stack)]
    for zoom, labels in zip(zooms, reversed(pods), strict=True):
        span, step = ZOOMS[zoom]
        times = aligned(Range(stack.past - span, stack.past, step))
        queries = [(expr, times) for expr in _exprs(stack, labels["pod"], rate_window(step))]
        stack.advance()
        views = ask_each(stack, [encode_query(*query) for query in queries])
        check_all(queries, views)
        rows.append(total_cells(f"{len(queries)} panels, {zoom}", views))
    return Table(rows, "Each time is for all the panels, one after another, on a first visit.")
