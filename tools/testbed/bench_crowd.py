"""Many people browsing one server at once, and what that does to a small query and to a remote write."""

import itertools
import multiprocessing
import random
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import snappy

from testbed import remote_write
from testbed.bench_panels import View
from testbed.bench_servers import Stack, cpu_seconds
from testbed.bench_table import Table, ratio_text, sources_text, time_text
from testbed.bench_visit import check_visit, requests_of
from testbed.bench_write_timer import SAMPLES_PER_WRITE
from testbed.client import Instant, Response
from testbed.fleet import TEAM_OF_SERVICE
from testbed.process import Address, Server
from testbed.series import Series, now
from testbed.service_dashboard import ServiceDashboard
from testbed.wire import Wire, encode_post, encode_query

_SMALL_QUERY = 'probe_latency_seconds{service="cart", zone="eu-1a"}'
_ZOOMS = ("1h", "6h")
_DASHBOARDS_A_SECOND = 10  # Prepared for each person, who starts over if they run out.
_LEAD_SECONDS = 1  # For every process to be ready.
_PAUSE_SECONDS = 0.02


@dataclass(frozen=True)
class _Browsing:
    dashboards: int
    ended: float
    cpu_seconds: float
    first_answers: Sequence[Response]


@dataclass(frozen=True)
class _Outcome:
    people: Sequence[_Browsing]
    seconds: float
    server_cpu_seconds: float
    queries: Sequence[Response]
    writes: Sequence[Response]

    @property
    def rate(self) -> float:
        return sum(person.dashboards for person in self.people) / self.seconds


def _sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


def _browse(address: Address, dashboards: Sequence[Sequence[bytes]], start: float, stop: float) -> _Browsing:
    """Opens one dashboard after another with no pause, and finishes the last."""
    with Wire(address) as wire:
        _sleep_until(start)
        cpu_before = time.process_time()
        first_answers, count = [wire.ask(request) for request in dashboards[0]], 1
        while time.monotonic() < stop:
            for request in dashboards[count % len(dashboards)]:
                wire.ask(request)
            count += 1
        return _Browsing(count, time.monotonic(), time.process_time() - cpu_before, first_answers)


def _probe(address: Address, request: Callable[[], bytes], start: float, stop: float) -> list[Response]:
    replies: list[Response] = []
    with Wire(address) as wire:
        _sleep_until(start)
        while not replies or time.monotonic() < stop:
            time.sleep(_PAUSE_SECONDS)
            replies.append(wire.ask(request()))
    return replies


class _Writes:
    """Requests with a new sample, dated now, for each of the same series."""

    def __init__(self) -> None:
        self._labels = [
            remote_write.encode_labels([("__name__", "benchmark_written"), ("number", str(number))])
            for number in range(SAMPLES_PER_WRITE)
        ]

    def __call__(self) -> bytes:
        sample = remote_write.encode_samples(Series.of("", {}, [now()], 1))
        body = snappy.compress(b"".join(remote_write.field(1, labels + sample) for labels in self._labels))
        return encode_post("/api/v1/write", body, remote_write.HEADERS)


def _crowd_at(stack: Stack, server: Server, plans: Sequence[Sequence[Sequence[bytes]]], seconds: float) -> _Outcome:
    """Each person is a process, so that none waits for another's interpreter."""
    stack.advance()
    small = encode_query(_SMALL_QUERY, Instant(stack.past))
    is_ours, writes_before = server is stack.sketchcar, len(stack.writes)
    written_to = stack.prometheus if is_ours else server  # It passes each request on.
    with ProcessPoolExecutor(len(plans), multiprocessing.get_context("fork")) as processes:
        start = time.monotonic() + _LEAD_SECONDS
        stop = start + seconds
        browsing = [processes.submit(_browse, server.address, plan, start, stop) for plan in plans]
        with ThreadPoolExecutor() as threads:
            queries = threads.submit(_probe, server.address, lambda: small, start, stop)
            writes = threads.submit(_probe, written_to.address, _Writes(), start, stop)
            _sleep_until(start)
            cpu_before = cpu_seconds(server)
            people = [person.result() for person in browsing]
            cpu = cpu_seconds(server) - cpu_before
    written = writes.result()
    if is_ours:
        server.wait_until(lambda: len(stack.writes) > writes_before, "a remote write")
        written = list(stack.writes[writes_before:])
    return _Outcome(people, max(person.ended for person in people) - start, cpu, queries.result(), written)


def _table(stack: Stack, outcomes: Sequence[_Outcome]) -> Table:
    def row(title: str, cell: Callable[[_Outcome], str]) -> list[str]:
        return [title, *map(cell, outcomes)]

    def latency(replies: Sequence[Response]) -> str:
        median, p99 = np.quantile([reply.seconds for reply in replies], [0.5, 0.99])
        return f"{time_text(median)}, {time_text(p99)} (of {len(replies)})"

    ours = outcomes[0]
    rows = [
        ["Browsing at once", *stack.names()],
        row("Dashboards a second", lambda each: f"{each.rate:,.1f}"),
        row("Sketchcar's speed-up", lambda each: "" if each is ours else ratio_text(ours.rate / each.rate)),
        row("A small query: median, p99", lambda each: latency(each.queries)),
        row(f"A write of {SAMPLES_PER_WRITE} samples: median, p99", lambda each: latency(each.writes)),
        row("Cores that the server used", lambda each: f"{each.server_cpu_seconds / each.seconds:.2f}"),
        row("Cores that the people used", lambda each: f"{sum(p.cpu_seconds for p in each.people) / each.seconds:.2f}"),
    ]
    sources = sources_text(answer for person in ours.people for answer in person.first_answers)
    return Table(rows, f"{len(ours.people)} people. The answers of their first dashboards: {sources}.", 1)


def crowd(stack: Stack, people: int, seconds: float) -> Table:
    """Everyone has their own services, zooms and times, which are the same for each server."""
    rng = random.Random(1)

    def dashboard() -> ServiceDashboard:
        end = stack.past - rng.randrange((stack.past - stack.start) // 2)
        return ServiceDashboard.at(rng.choice(list(TEAM_OF_SERVICE)), rng.choice(_ZOOMS), end)

    dashboards = [[dashboard() for _ in range(1 + int(seconds * _DASHBOARDS_A_SECOND))] for _ in range(people)]
    plans = [list(map(requests_of, own)) for own in dashboards]
    outcomes = [_crowd_at(stack, server, plans, seconds) for server in stack.servers()]

    def views(answers: Sequence[Sequence[Response]]) -> list[View]:
        ours, theirs, *victoria = answers
        return list(map(View, ours, theirs, victoria[0] if victoria else itertools.repeat(None)))

    for index, own in enumerate(dashboards):
        stack.advance()
        check_visit(own[0], views([each.people[index].first_answers for each in outcomes]), stack.prometheus.client)
    for answer in outcomes[0].queries:
        View(answer, outcomes[1].queries[0], None).check(_SMALL_QUERY, Instant(stack.past))
    return _table(stack, outcomes)
