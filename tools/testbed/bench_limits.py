"""What heavy queries cost for each series and point, beside the limits that the machine sets."""

from testbed.bench_asking import ask_repeatedly, median_seconds
from testbed.bench_machine import loopback_seconds, memory_seconds_a_value
from testbed.bench_servers import Stack, Workload
from testbed.bench_table import Table, ratio_text, sources_text
from testbed.client import Range
from testbed.series import HOUR, MINUTE, SECOND
from testbed.service_dashboard import aligned

# A title, the rows that are computed, what is done with them, the span and the step.
_CASES = (
    (
        "`sum(rate())`, 1 sample a point",
        "rate(http_request_duration_seconds_bucket[1m])",
        "sum",
        24 * HOUR,
        15 * SECOND,
    ),
    (
        "`sum(rate())`, 20 samples a point",
        "rate(http_request_duration_seconds_bucket[5m])",
        "sum",
        96 * HOUR,
        5 * MINUTE,
    ),
    ("`rate()`, not aggregated", "rate(http_requests_total[1m])", "", 6 * HOUR, 15 * SECOND),
)


def _series_points(stack: Stack, rows: str, times: Range) -> int:
    """Counted by Prometheus, since pods come and go."""
    (counts,) = stack.prometheus.client.query(f"count({rows})", times).successful().json()["data"]["result"]
    return sum(int(count) for _, count in counts["values"])


def limits(stack: Stack, workload: Workload) -> Table:
    queries = [
        (f"{outer}({rows})", aligned(Range(max(stack.start, stack.past - span), stack.past, step)))
        for _, rows, outer, span, step in _CASES
    ]
    measured = ask_repeatedly(stack, queries, workload.views)
    stack.advance()
    memory = memory_seconds_a_value(workload.array_values)
    limit_headings = ["Memory limit", "Writing limit", "Sketchcar over the higher limit"]
    table = [["Nanoseconds a series-point", "Answers", "Series-points", *stack.names(), *limit_headings]]
    for (title, rows, *_), (_, times), views in zip(_CASES, queries, measured):
        points = _series_points(stack, rows, times)
        costs = [seconds / points for seconds in median_seconds(views)]
        writing = loopback_seconds(len(views[0].ours.body)) / points
        figures = (f"{seconds * 1e9:,.2f}" for seconds in (*costs, memory, writing))
        sources = sources_text(view.ours for view in views)
        table.append([title, sources, f"{points:,}", *figures, ratio_text(costs[0] / max(memory, writing))])
    return Table(table, f"One core passes over memory at {8 / memory / 1e9:.1f} GB/s.")
