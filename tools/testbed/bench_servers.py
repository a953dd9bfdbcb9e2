"""The servers that the benchmark compares, holding the same fleet, and what they consume."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from testbed import remote_write
from testbed.bench_panels import planned_queries
from testbed.bench_write_timer import SAMPLES_PER_WRITE, write_timer
from testbed.client import Instant, Response
from testbed.fleet import Fleet, Probes, Simulation
from testbed.process import Address, Server, find_program, reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now
from testbed.servers import Prometheus, Sketchcar

_SEED = 1
_SERIES_PER_LOAD = 128
_LONGEST_LOAD = 6 * HOUR  # Prometheus takes nothing that is a day older than its newest sample.
_LONGEST_SCRAPE = 17 * SECOND
_LONGEST_ADVANCE = 10 * SECOND
_RETENTION = "10y"
_QUEUE_PATIENCE_SECONDS = 480
_BEGAN = time.monotonic()

LOAD_PATIENCE_SECONDS = 3600


def note(line: str) -> None:
    print(f"{time.monotonic() - _BEGAN:4.0f}s  {line}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Workload:
    pods: int
    history: int
    span: int  # Of each range query.
    views: int  # Of each panel: the first, then refreshes.
    ingested: int  # How much of the fleet's time the ingest measurement replays.
    awaits_queue: bool = True  # Before requests that end now are timed; see `Stack.await_queue`.
    is_planned: bool = True  # Otherwise Sketchcar has its default settings.
    people: int = 20
    browsing_seconds: float = 8  # At each server.
    array_values: int = 1 << 25  # For the speed of memory, so far more than the processor's cache holds.


class VictoriaMetrics(Server):
    """`$VICTORIA_METRICS`, or the one on PATH."""

    def __init__(self) -> None:
        super().__init__("VictoriaMetrics", None)

    @staticmethod
    def is_wanted() -> bool:
        return bool(os.environ.get("VICTORIA_METRICS") or shutil.which("victoria-metrics"))

    def command(self) -> Sequence[str]:
        program = find_program("VICTORIA_METRICS", "victoria-metrics", "put it on PATH")
        return [program, f"-httpListenAddr={self.address}", "-storageDataPath=data", f"-retentionPeriod={_RETENTION}"]

    def flush(self) -> None:
        self.client.get("/internal/force_flush").successful()


def cpu_seconds(server: Server) -> float:
    """Read from the clock that clock_getcpuclockid(3) would name, which is finer than /proc's ticks."""
    return time.clock_gettime(~server.pid << 3 | 2)


def sketchcar_settings(workload: Workload) -> dict[str, object]:
    """With planned queries learning is off, or it would plan the variants while they are being timed."""
    if not workload.is_planned:
        return {}
    storage = {"retention": f"{workload.history // HOUR}h", "memory_limit": f"{1 + workload.pods // 1000}GiB"}
    return {"storage": storage, "learn": {"enabled": False}, "queries": planned_queries()}


def _batches(series: Iterable[Series], size: int) -> Iterator[list[Series]]:
    remaining = iter(series)
    while batch := list(islice(remaining, size)):
        yield batch


class Stack:
    """Prometheus and VictoriaMetrics are written to. Sketchcar is fed by Prometheus alone."""

    def __init__(
        self,
        workload: Workload,
        prometheus: Prometheus,
        victoria: VictoriaMetrics | None,
        at_sketchcar: Address,
        writes: Sequence[Response],
    ) -> None:
        self.prometheus = prometheus
        self.victoria = victoria
        self.writes = writes  # Sketchcar's replies to Prometheus so far.
        settings = sketchcar_settings(workload) | {"upstream": {"url": prometheus.address.url}}
        self.sketchcar = Sketchcar(settings, at_sketchcar)
        self._created = now()
        self.start = self._loaded_until = self._created - workload.history
        # Sketchcar is sure of what is this much older than Prometheus's queue, and VictoriaMetrics caches it.
        self.past = self._created - 10 * MINUTE
        self._awaits_queue = workload.awaits_queue
        self._simulations: list[Simulation] = [Fleet(workload.pods, self.start, _SEED), Probes(self.start, _SEED)]

    def servers(self) -> list[Server]:
        return [server for server in (self.sketchcar, self.prometheus, self.victoria) if server]

    def names(self) -> list[str]:
        return [server.name for server in self.servers()]

    def load(self, until: int) -> None:
        self._loaded_until = until
        for batch in _batches(chain(*(each.advance(until) for each in self._simulations)), _SERIES_PER_LOAD):
            request = b"".join(map(remote_write.encode, batch))
            for server in filter(None, (self.prometheus, self.victoria)):
                remote_write.post(server.client, request).successful()
        if self.victoria:
            self.victoria.flush()

    def advance(self) -> int:
        """Brings the fleet to the present, and returns that time once Sketchcar has received it all."""
        until = now()
        # After a pause, one load would look like samples that are dated back, which Sketchcar remembers for hours.
        while self._loaded_until < until:
            self.load(min(self._loaded_until + _LONGEST_ADVANCE, until))
        # Remote write has one shard, so this arrives last.
        remote_write.load(self.prometheus.client, [Series.of("benchmark_marker", {}, [until + 1], 1)])

        def has_arrived() -> bool:
            return round(1000 * float(self.sketchcar.status()["stream_time"] or 0)) > until

        self.sketchcar.wait_until(has_arrived, "remote write to catch up", _QUEUE_PATIENCE_SECONDS)
        return until

    def advance_until(self, moment: int) -> None:
        while now() < moment:
            time.sleep(1)
            self.advance()

    def start_stream(self) -> None:
        """Until a metric has a sample since the queue's start, all of its last hour may still be on the way."""
        self.advance()
        self.advance_until(self._created + _LONGEST_SCRAPE)
        self.sketchcar.wait_until_settled()

    def await_queue(self) -> None:
        """For some minutes after Prometheus starts, Sketchcar fetches more of the newest samples than it does later.

        That is over once it answers by itself for a moment just before the delivery delay. See docs/accuracy.md.
        """

        def is_over() -> bool:
            time.sleep(1)
            return self.sketchcar.client.query("count(pod_info)", Instant(self.advance() - MINUTE)).source == "local"

        if self._awaits_queue:
            note("Waiting until Sketchcar trusts Prometheus's new queue")
            self.sketchcar.wait_until(is_over, "the first minutes of the queue to pass", _QUEUE_PATIENCE_SECONDS)
            self.sketchcar.wait_until_settled()
            self._awaits_queue = False


def _is_compaction_due(prometheus: Prometheus) -> bool:
    """It cuts its head once that spans one and a half blocks, of the two days that the testbed gives them."""
    first, last = (prometheus.client.own_metric(f"prometheus_tsdb_head_{end}_time") for end in ("min", "max"))
    return last - first > 72 * HOUR


def _await_mapped_chunks(stack: Stack) -> None:
    """Prometheus maps its head's full chunks after each minute's reload. Until then, days of them are slow to read."""

    def reloads() -> float:
        time.sleep(1)
        stack.load(now())
        return stack.prometheus.client.own_metric("prometheus_tsdb_reloads_total")

    before = reloads()
    stack.prometheus.wait_until(lambda: reloads() > before, "Prometheus to map its chunks", LOAD_PATIENCE_SECONDS)


@contextmanager
def loaded_stack(workload: Workload) -> Iterator[Stack]:
    """The history is in. Sketchcar has yet to be started."""
    at_sketchcar, at_timer = reserve_address(), reserve_address()
    queue = {
        "batch_send_deadline": "100ms",
        "max_backoff": "100ms",
        "max_shards": 1,
        "max_samples_per_send": SAMPLES_PER_WRITE,
    }
    config = {"remote_write": [{"url": f"{at_timer.url}/api/v1/write", "queue_config": queue}]}
    with ExitStack() as running:
        writes = running.enter_context(write_timer(at_timer, at_sketchcar))
        prometheus = running.enter_context(Prometheus(config, flags=[f"--storage.tsdb.retention.time={_RETENTION}"]))
        victoria = running.enter_context(VictoriaMetrics()) if VictoriaMetrics.is_wanted() else None
        stack = Stack(workload, prometheus, victoria, at_sketchcar, writes)
        running.push(stack.sketchcar)
        for until in range(stack.start + _LONGEST_LOAD, now(), _LONGEST_LOAD):
            stack.load(until)
        stack.load(now())
        prometheus.wait_until(
            lambda: not _is_compaction_due(prometheus), "Prometheus to write its blocks", LOAD_PATIENCE_SECONDS
        )
        stack.load(now())  # For the time that the rest took.
        if workload.history > _LONGEST_LOAD:
            _await_mapped_chunks(stack)
        yield stack
