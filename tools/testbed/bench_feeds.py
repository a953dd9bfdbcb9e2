"""Measures the two ways in which samples reach Sketchcar: remote write and backfill."""

import http.client
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

import snappy

from testbed import TestbedError, remote_write
from testbed.bench_panels import PANELS, View, planned_queries
from testbed.bench_servers import Stack, VictoriaMetrics, Workload, cpu_seconds, sketchcar_settings
from testbed.fleet import SCRAPE_INTERVAL, Fleet
from testbed.process import PATIENCE_SECONDS, Server
from testbed.remote_write import field, varint
from testbed.series import MINUTE, Series, now
from testbed.servers import Prometheus, Sketchcar

_SAMPLES_PER_REQUEST = 2000  # The default in Prometheus 3.
_POLL_SECONDS = 0.01


def _post_all(server: Server, path: str, bodies: Sequence[bytes]) -> None:
    """On one connection, discarding the replies as they come."""
    buffer = bytearray(1 << 20)
    with closing(http.client.HTTPConnection(str(server.address), timeout=PATIENCE_SECONDS)) as connection:
        for body in bodies:
            connection.request("POST", path, body, remote_write.HEADERS)
            reply = connection.getresponse()
            if reply.status // 100 != 2:
                raise TestbedError(f"{server.name} answered {reply.status} to {path}: {reply.read(300)!r}")
            while reply.readinto(buffer):
                pass
            reply.close()


def ingest_nanoseconds(workload: Workload) -> dict[str, float]:
    """Each fresh server's CPU time for a sample, maintenance included. Every sample is of a planned metric."""
    end = now()
    planned = set(re.findall(r"\w+", " ".join(query["expr"] for query in planned_queries())))
    fleet = Fleet(workload.pods, end - workload.ingested, seed=2).advance(end)
    kept = [series for series in fleet if series.labels["__name__"] in planned and len(series.times)]
    samples = sum(len(series.times) for series in kept)
    bodies = _scrapes(kept)

    def cost(server: Server) -> float:
        before = cpu_seconds(server)
        _post_all(server, "/api/v1/write", bodies)
        if isinstance(server, Sketchcar):
            server.wait_until_settled()
        elif isinstance(server, VictoriaMetrics):
            server.flush()
        return (cpu_seconds(server) - before) / samples * 1e9

    with Prometheus() as prometheus:
        # With no upstream to ask, Sketchcar must be told whether a window includes its start.
        defaults = {"prometheus_version": prometheus.version()}
        with Sketchcar({**sketchcar_settings(workload), "defaults": defaults}) as sketchcar:
            costs = {server.name: cost(server) for server in (sketchcar, prometheus)}
            View.ask(PANELS[0].expr, PANELS[0].when(end, 2 * MINUTE), sketchcar.client, prometheus.client, None)
    if VictoriaMetrics.is_wanted():
        with VictoriaMetrics() as victoria:
            costs[victoria.name] = cost(victoria)
    return costs


def _scrapes(fleet: Sequence[Series]) -> list[bytes]:
    """Compressed requests as Prometheus sends them: scrape after scrape, with one sample for each series."""
    entries: defaultdict[int, list[bytes]] = defaultdict(list)
    for series in fleet:
        labels, samples = remote_write.encode_labels(sorted(series.labels.items())), remote_write.encode_samples(series)
        size = len(samples) // len(series.times)
        head = field(1, labels + samples[:size])[:-size]
        for index, scrape in enumerate((series.times // SCRAPE_INTERVAL).tolist()):
            entries[scrape].append(head + samples[index * size : (index + 1) * size])
    return [
        snappy.compress(b"".join(entries[scrape][first : first + _SAMPLES_PER_REQUEST]))
        for scrape in sorted(entries)
        for first in range(0, len(entries[scrape]), _SAMPLES_PER_REQUEST)
    ]


@dataclass(frozen=True)
class Backfill:
    samples: int
    seconds: float  # From the first remote read until nothing is missing.
    streaming_seconds: float  # For the same series and times, to a client that discards them.
    settled_seconds: float  # From Sketchcar's start until every table is built.


def _read_request(metric: str, start: int, end: int) -> bytes:
    """A ReadRequest that accepts only streamed chunks."""
    matcher = field(2, b"__name__") + field(3, metric.encode())
    query = bytes([1 << 3]) + varint(start) + bytes([2 << 3]) + varint(end) + field(3, matcher)
    return bytes(snappy.compress(field(1, query) + field(2, bytes([1]))))


def start_and_backfill(stack: Stack) -> Backfill:
    """Starts Sketchcar, whose retention covers the whole history."""
    started = time.perf_counter()
    stack.sketchcar.start()
    began = started
    while True:
        progress = stack.sketchcar.status()["backfill"]
        if progress is None or progress["requests"] == 0:
            began = time.perf_counter()
        elif progress["samples"] > 0 and not progress["running"]:
            break
        if time.perf_counter() - started > PATIENCE_SECONDS:
            raise TestbedError(f"backfill has not finished: {progress}")
        time.sleep(_POLL_SECONDS)
    seconds = time.perf_counter() - began
    stack.sketchcar.wait_until_settled()
    settled_seconds = time.perf_counter() - started

    reads = [_read_request(metric["name"], stack.start, now()) for metric in stack.sketchcar.status()["metrics"]]
    began = time.perf_counter()
    _post_all(stack.prometheus, "/api/v1/read", reads)
    return Backfill(progress["samples"], seconds, time.perf_counter() - began, settled_seconds)
