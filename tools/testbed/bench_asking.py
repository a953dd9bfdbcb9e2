"""Puts the same requests to one server after another. Answers are read only once all have been timed."""

import statistics
from collections.abc import Sequence

from testbed.bench_panels import View
from testbed.bench_servers import Stack
from testbed.bench_table import ratio_text, sources_text, time_text
from testbed.client import When
from testbed.wire import ask_in_turn, encode_query

Query = tuple[str, When]


def ask_each(stack: Stack, requests: Sequence[bytes], for_victoria: Sequence[bytes] | None = None) -> list[View]:
    ours = ask_in_turn(stack.sketchcar.address, requests)
    theirs = ask_in_turn(stack.prometheus.address, requests)
    victoria = ask_in_turn(stack.victoria.address, for_victoria or requests) if stack.victoria else None
    return [View(ours[i], theirs[i], victoria[i] if victoria else None) for i in range(len(requests))]


def check_all(queries: Sequence[Query], views: Sequence[View]) -> None:
    for query, view in zip(queries, views, strict=True):
        view.check(*query)


def ask_repeatedly(stack: Stack, queries: Sequence[Query], repeats: int) -> list[list[View]]:
    """The views of each query, checked. VictoriaMetrics is told to compute each, as the others do."""
    repeated = [query for query in queries for _ in range(repeats)]
    uncached = [encode_query(*query, nocache="1") for query in repeated]
    views = ask_each(stack, [encode_query(*query) for query in repeated], uncached)
    check_all(repeated, views)
    return [views[first : first + repeats] for first in range(0, len(views), repeats)]


def median_seconds(views: Sequence[View]) -> list[float]:
    """In the order of `Stack.servers`."""
    return [statistics.median(column) for column in zip(*(view.seconds for view in views))]


def total_headings(name: str, stack: Stack) -> list[str]:
    over = ["Over Prometheus", "Over VM"] if stack.victoria else ["Over Prometheus"]
    return [name, "Answers", *stack.names(), *over]


def total_cells(title: str, views: Sequence[View]) -> list[str]:
    """Each server's time for all the requests, and Sketchcar's speed-ups."""
    ours, *others = (sum(column) for column in zip(*(view.seconds for view in views)))
    ratios = (ratio_text(seconds / ours) for seconds in others)
    return [title, sources_text(view.ours for view in views), *map(time_text, (ours, *others)), *ratios]
