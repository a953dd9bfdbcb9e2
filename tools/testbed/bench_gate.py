"""The bytes that one edge sends for a dashboard as time passes, beside recording rules over remote write."""

import re
import socket
import struct
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import yaml

from testbed.bench_servers import note
from testbed.bench_sites import Sites, checked, share_text
from testbed.bench_table import Table
from testbed.client import Response
from testbed.fleet import SCRAPE_INTERVAL, Fleet
from testbed.hub_demo import WARM_UP, ClusterFeed, cluster_panels
from testbed.process import Address
from testbed.relay import Relay
from testbed.series import MINUTE, SECOND, Values, now, round_down
from testbed.servers import Prometheus

_CLUSTER = "eu"
_SPAN = 15 * MINUTE
_REFRESH = 30 * SECOND
_TCP_INFO = struct.Struct("120xQQ")  # tcpi_bytes_acked and tcpi_bytes_received.
_AGGREGATION = re.compile(r"\b(?:sum|avg|max|count)(?: by \([^)]*\) )?(?=\()")


class CountingRelay(Relay):
    def __init__(self, target: Address) -> None:
        super().__init__(target)
        self._counted: list[socket.socket] = []

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        for connection in self._counted:
            connection.close()

    def _carry(self, near: socket.socket, far: socket.socket) -> None:
        self._counted.append(near.dup())  # Linux keeps the counts for as long as a copy is open.
        super()._carry(near, far)

    def counts(self) -> Values:
        """The bytes of TCP's payload that its clients have sent, and those that they have received."""
        totals = np.zeros(2)
        for connection in self._counted:
            info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
            acknowledged, received = _TCP_INFO.unpack(info)
            totals += (received, acknowledged)
        return totals


@dataclass(frozen=True)
class _Edge:
    title: str
    sites: Sites
    relay: CountingRelay
    is_watched: bool

    def view(self, end: int) -> list[Response]:
        panels = cluster_panels([_CLUSTER], end, _SPAN).values()
        return [self.sites.hub.client.query(expr, times).successful() for expr, times in panels]

    def errors(self, end: int, prometheus: Prometheus) -> list[str]:
        """The widest bound stated, and the worst error. Raises on a wrong answer."""
        verdicts = [
            checked(expr, prometheus.client.query(expr, times), answer)
            for (expr, times), answer in zip(cluster_panels([_CLUSTER], end, _SPAN).values(), self.view(end))
        ]
        return [
            share_text(max(each.guarantee.relative for each in verdicts)),
            share_text(max(each.error for each in verdicts)),
        ]


def _start_edge(stack: ExitStack, title: str, version: str, is_watched: bool = False, **transmit: object) -> _Edge:
    sites = Sites(stack, [_CLUSTER], {"defaults": {"prometheus_version": version}})
    relay = stack.enter_context(CountingRelay(sites.hub.address))
    sites.start_edges({}, url=relay.address.url, **transmit)
    return _Edge(title, sites, relay, is_watched)


def aggregations_in(expr: str) -> Iterator[str]:
    """What a site must record, for a server above it to compute `expr` across sites. None may be nested."""
    for match in _AGGREGATION.finditer(expr):
        depths = list(accumulate((letter == "(") - (letter == ")") for letter in expr[match.end() :]))
        found = expr[match.start() : match.end() + depths.index(0) + 1]
        yield from (found.replace("avg", op, 1) for op in ("sum", "count")) if found.startswith("avg") else [found]


def _start_rules(stack: ExitStack, exprs: Mapping[str, Iterable[str]]) -> tuple[Prometheus, list[CountingRelay]]:
    """Each set of rules is one group, with a queue of its own that has the default settings."""
    receiver = stack.enter_context(Prometheus())
    relays = [stack.enter_context(CountingRelay(receiver.address)) for _ in exprs]
    queues = [
        {
            "url": f"{relay.address.url}/api/v1/write",
            "write_relabel_configs": [{"source_labels": ["__name__"], "regex": f"{name}:.*", "action": "keep"}],
            "metadata_config": {"send": False},
        }
        for name, relay in zip(exprs, relays)
    ]
    groups = [
        {"name": name, "rules": [{"record": f"{name}:rule{i}", "expr": expr} for i, expr in enumerate(some)]}
        for name, some in exprs.items()
    ]
    shared = {"evaluation_interval": f"{SCRAPE_INTERVAL}ms", "external_labels": {"cluster": _CLUSTER}}
    # Results of rules are written at the present, and must not shut out the history.
    late = {"tsdb": {"out_of_order_time_window": "1h"}}
    prometheus = Prometheus({"global": shared, "rule_files": ["rules.yml"], "remote_write": queues, "storage": late})
    (prometheus.folder / "rules.yml").write_text(yaml.safe_dump({"groups": groups}))
    return stack.enter_context(prometheus), relays


def _live(feed: ClusterFeed, edges: Sequence[_Edge], until: int) -> None:
    viewed = now()
    while (moment := now()) < until:
        feed.advance(moment)
        if round_down(moment, _REFRESH) > viewed:
            viewed = moment
            for edge in edges:
                if edge.is_watched:
                    edge.view(moment)
        time.sleep(0.5)


def run_gate(pods: int, duration: int) -> None:
    """It takes `duration` in real time, and more to warm up if that is minutes. Raises on a wrong answer."""
    panels = [expr for expr, _ in cluster_panels([_CLUSTER], now()).values()]
    parts = sorted({part for expr in panels for part in aggregations_in(expr)})
    with ExitStack() as stack:
        prometheus, rule_relays = _start_rules(stack, {"parts": parts, "panels": panels})
        version = prometheus.version()
        edges = [
            _start_edge(stack, "An edge, at the default target", version),
            _start_edge(stack, "An edge, with an epsilon of 0", version, sub_window_epsilon=0),
            _start_edge(stack, f"An edge, viewed every {_REFRESH // SECOND} s", version, is_watched=True),
        ]
        clients = [edge.sites.edges[_CLUSTER].client for edge in edges]
        feed = ClusterFeed(_CLUSTER, Fleet(pods, now() - _SPAN - WARM_UP, seed=1), clients, prometheus.client)
        feed.advance(end := now())
        for edge in edges:
            edge.sites.teach(lambda: edge.view(end))
        # Edges push at the start of each minute, so the count runs from the middle of one.
        start = round_down(now(), MINUTE) + 3 * MINUTE // 2 if duration >= MINUTE else now()
        note(f"Counting bytes for {duration // SECOND} s, from {(start - now()) // SECOND} s on")
        _live(feed, edges, start)
        relays = [*rule_relays, *(edge.relay for edge in edges)]
        before = np.array([relay.counts() for relay in relays])
        _live(feed, edges, start + duration)
        rates = (np.array([relay.counts() for relay in relays]) - before) / (duration / SECOND)
        feed.advance(end := now())
        errors = [["", ""], ["", ""], *(edge.errors(end, prometheus) for edge in edges)]
    titles = [
        "Rules for the panels' aggregations",
        "Rules for the panels, of this site alone",
        *(e.title for e in edges),
    ]
    rows = [["Gate", "Sent, B/s", "Received, B/s", "Over the first row", "Stated bound", "Measured error"]]
    for title, (sent, received), cells in zip(titles, rates, errors, strict=True):
        rows.append(
            [title, f"{sent:,.1f}", f"{received:,.1f}", f"{sent / rates[0][0]:.2f}" if rates[0][0] else "", *cells]
        )
    about = (
        f"{len(panels)} learned panels over {pods} pods, at a scrape and step of {SCRAPE_INTERVAL // SECOND} s, "
        f"for {duration // SECOND} s. Bytes are TCP's payload, with HTTP's headers and the heartbeats."
    )
    print(Table(rows, about, text_columns=1), end="\n\n")
