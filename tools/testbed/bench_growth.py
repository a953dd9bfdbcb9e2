"""How the cost of a query grows with ten times the series or the range, starting from a tenth of the data."""

import math

from testbed.bench_asking import Query, ask_repeatedly, median_seconds
from testbed.bench_servers import Stack, Workload
from testbed.bench_table import Table, ratio_text, sources_text, time_text
from testbed.client import Range
from testbed.fleet import SCRAPE_INTERVAL
from testbed.series import round_down
from testbed.service_dashboard import rate_window

_MOST_POINTS = 10_800  # Prometheus refuses more than 11,000.
_TENTH = '{le="0.1"}'  # One of the ten buckets.


def growth(stack: Stack, workload: Workload) -> Table:
    held = stack.past - stack.start
    step = SCRAPE_INTERVAL * math.ceil(held / _MOST_POINTS / SCRAPE_INTERVAL)
    end = round_down(stack.past, 10 * step)
    span = round_down((end - stack.start) // 10, step)

    def query(matchers: str, span: int, step: int) -> Query:
        rows = f"rate(http_request_duration_seconds_bucket{matchers}[{rate_window(step)}])"
        return f"sum by (route) ({rows})", Range(end - span, end, step)

    cases = {
        "A tenth of the series and range": query(_TENTH, span, step),
        "10× the series": query("", span, step),
        "10× the range, at the same points": query(_TENTH, 10 * span, 10 * step),
        "10× the range, at the same step": query(_TENTH, 10 * span, step),
    }
    measured = ask_repeatedly(stack, list(cases.values()), workload.views)
    rows, bases = [["Growth", "Answers", *stack.names()]], median_seconds(measured[0])
    for title, views in zip(cases, measured):
        cells = (f"{time_text(each)} ({ratio_text(each / base)})" for each, base in zip(median_seconds(views), bases))
        rows.append([title, sources_text(view.ours for view in views), *cells])
    return Table(rows, f"In brackets is the cost over the first row's, which has {span // step + 1:,} points.")
