"""A real Prometheus that holds a small shop's past, and a Sketchcar beside it that is told of no query."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from support import EndToEndTest
from testbed import remote_write
from testbed.client import Client, Range, When
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

RATE = "sum by (pod) (rate(orders_total[5m]))"


def shop(after: int, until: int, seed: int = 1) -> list[Series]:
    """Three pods that are scraped twice a minute. The pod "early" ends halfway, and "late" takes its place."""
    rng, middle, batch = np.random.default_rng(seed), (after + until) // 2, []
    lives = {"a": (after, until), "b": (after, until), "early": (after, middle), "late": (middle, until)}
    for index, (pod, life) in enumerate(lives.items()):
        times, target = ticks(*life, 30 * SECOND, 1000 + 1700 * index), {"job": "shop", "pod": pod}
        own = [Series.of("up", target, times, 1), Series.of("queue_length", target, times, rng.poisson(9, len(times)))]
        for code in ("200", "500"):
            totals = np.cumsum(rng.integers(0, 50, len(times))) % 20_000
            own.append(Series.of("orders_total", target | {"code": code}, times, totals))
        batch += [series.gone_stale(int(times[-1]) + 30 * SECOND) for series in own] if pod == "early" else own
    return batch


def load_days(client: Client, batch: Sequence[Series]) -> None:
    """Half a day at a time, since Prometheus takes nothing that is a day older than its newest sample."""
    first = min(int(series.times[0]) for series in batch)
    for after in range(first - 1, max(int(series.times[-1]) for series in batch), 12 * HOUR):
        pieces = (series.between(after, after + 12 * HOUR) for series in batch)
        remote_write.load(client, (piece for piece in pieces if len(piece.times)))


def blocks_of(sketchcar: Sketchcar) -> list[Path]:
    return sorted((sketchcar.folder / "data/blocks").glob("[0-9]" * 8))


class BesideHistory(EndToEndTest):
    def start_prometheus(self, length: int, config: Mapping[str, object] = {}, flags: Sequence[str] = ()) -> None:
        """Its history has this `length`, and ends now. `past` spans it, but for the last ten minutes."""
        self.end = now()
        self.start = self.end - length
        self.past = Range(round_down(self.start, MINUTE), round_down(self.end, MINUTE) - 10 * MINUTE, MINUTE)
        self.prometheus = self.enterContext(Prometheus(config, flags=flags))
        load_days(self.prometheus.client, shop(self.start, self.end))

    def start_sketchcar(self, url: str | None = None, **sections: object) -> None:
        upstream = {"url": url or self.prometheus.address.url}
        self.sketchcar = self.enterContext(Sketchcar({"upstream": upstream, **sections}))
        self.sketchcar.wait_until_settled()

    def assert_local(self, expr: str, when: When) -> None:
        self.assert_same_from("local", self.prometheus, self.sketchcar, expr, when)

    def wait_until_local(self, expr: str, when: When) -> None:
        """Every answer on the way must be right too."""

        def is_local() -> bool:
            actual = self.sketchcar.client.query(expr, when)
            self.assert_promise_kept(self.prometheus.client.query(expr, when), actual, expr)
            return actual.source == "local"

        self.sketchcar.wait_until(is_local, f"{expr} to be local")

    def fetched_samples(self) -> int:
        return int(self.sketchcar.status()["backfill"]["samples"])
