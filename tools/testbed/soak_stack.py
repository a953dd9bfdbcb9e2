"""The servers of the soak, the paths between them, and the troubles that they are put through."""

import math
import signal
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager

from testbed import TestbedError
from testbed.churn import ChurningNode
from testbed.client import Instant
from testbed.exporter import Exporter
from testbed.process import reserve_address
from testbed.relay import Relay
from testbed.series import MINUTE, SECOND, now
from testbed.servers import Prometheus, Sketchcar
from testbed.soak_queries import LONGEST_LEARNED_WINDOW, PLAN
from testbed.soak_schedule import Trouble

RETENTION = 2 * MINUTE

_NODES = ("a", "b", "c")


class SoakStack:
    """Prometheus scrapes the nodes and writes to Sketchcar. Both directions between the two go through relays."""

    def __init__(self, running: ExitStack, seed: int) -> None:
        nodes = {f"/{name}": ChurningNode(name, pods=30, mean_life_scrapes=45, seed=seed).page for name in _NODES}
        exporter = running.enter_context(Exporter(reserve_address(), nodes))
        at_prometheus, at_sketchcar = reserve_address(), reserve_address()
        self._upstream = running.enter_context(Relay(at_prometheus))
        self._stream = running.enter_context(Relay(at_sketchcar))
        targets = [
            {"targets": [str(exporter.address)], "labels": {"__metrics_path__": f"/{name}", "instance": name}}
            for name in _NODES
        ]
        queue = {"batch_send_deadline": "200ms", "max_backoff": "500ms", "max_shards": 1}
        config = {
            "global": {"scrape_interval": "1s", "external_labels": {"cluster": "soak"}},
            "scrape_configs": [{"job_name": "nodes", "static_configs": targets}],
            "remote_write": [
                {"url": f"{self._stream.address.url}/api/v1/write", "remote_timeout": "2s", "queue_config": queue}
            ],
        }
        flags = ["--query.lookback-delta=20s", "--storage.remote.flush-deadline=100ms"]
        self.prometheus = running.enter_context(Prometheus(config, at_prometheus, flags))
        self.sketchcar = running.enter_context(Sketchcar(self._settings(), at_sketchcar))
        self.scraped_until = 0  # Prometheus's own answers about later times may still change.

    def _settings(self) -> Mapping[str, object]:
        """Minutes become seconds, so that a short run sees many of everything that is periodic."""
        return {
            "upstream": {"url": self._upstream.address.url, "timeout": "3s"},
            "storage": {"retention": f"{RETENTION}ms", "snapshot_interval": "20s"},
            "ingest": {"allowed_lateness": "2s", "silence_limit": "10s"},
            "backfill": {"count_check_interval": "15s"},
            "profiling": {"interval": "1m", "max_wait": "5s"},
            "learn": {"min_upstream_time": "0s", "max_lookback": f"{LONGEST_LEARNED_WINDOW}ms"},
            "trust": {"audit_share": 0.05},
            "queries": PLAN,
        }

    def observe_scrapes(self) -> None:
        """Brings `scraped_until` up to date."""
        rows = self.prometheus.client.query("timestamp(up)", Instant(now())).successful().json()["data"]["result"]
        if len(rows) == len(_NODES):
            self.scraped_until = min(math.floor(float(row["value"][1]) * SECOND) for row in rows)

    @contextmanager
    def _restarted(self, signal_number: int) -> Iterator[None]:
        self.sketchcar.check_running()
        status = self.sketchcar.stop(signal_number)
        if status != (-signal.SIGKILL if signal_number == signal.SIGKILL else 0):
            raise TestbedError(f"Sketchcar stopped with status {status}:\n{self.sketchcar.log()[-2000:]}")
        yield
        self.sketchcar.start()

    @contextmanager
    def _prometheus_restarted(self, signal_number: int) -> Iterator[None]:
        self.prometheus.stop(signal_number)
        yield
        self.prometheus.start()

    @contextmanager
    def _both_restarted(self) -> Iterator[None]:
        """What Prometheus scrapes meanwhile is never sent."""
        with self._restarted(signal.SIGKILL):
            yield
            self.prometheus.restart()

    @contextmanager
    def _upstream_broken(self, harm: Callable[[], None]) -> Iterator[None]:
        harm()
        yield
        self._upstream.restore()

    @contextmanager
    def _stream_cut(self) -> Iterator[None]:
        self._stream.cut()
        yield
        self._stream.restore()

    def trouble(self, kind: Trouble) -> AbstractContextManager[None]:
        """It lasts as long as the `with` block."""
        match kind:
            case Trouble.KILLED:
                return self._restarted(signal.SIGKILL)
            case Trouble.RESTARTED:
                return self._restarted(signal.SIGTERM)
            case Trouble.BOTH_RESTARTED:
                return self._both_restarted()
            case Trouble.UPSTREAM_CUT:
                return self._upstream_broken(self._upstream.cut)
            case Trouble.UPSTREAM_HUNG:
                return self._upstream_broken(self._upstream.hang)
            case Trouble.STREAM_CUT:
                return self._stream_cut()
            case Trouble.PROMETHEUS_RESTARTED:
                return self._prometheus_restarted(signal.SIGTERM)
            case Trouble.PROMETHEUS_KILLED:
                return self._prometheus_restarted(signal.SIGKILL)
