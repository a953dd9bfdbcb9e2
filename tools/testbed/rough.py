"""Seeded data with everything that makes PromQL hard to get right, small enough to compare point by point."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from testbed.series import MINUTE, SECOND, STALE, Series, Times, Values, running_totals, ticks

INTERVAL = 15 * SECOND

# Each target's share of the period that it lives for. Several begin or end within the last few minutes.
_LIVES = ((0, 1), (0, 1), (0, 1), (0, 1), (0, 0.6), (0.55, 1), (0, 0.93), (0.7, 0.97), (0.95, 1))
_BOUNDS = ("-1", "0.1", "0.5", "1", "2.5", "+Inf")
_SPECIAL_VALUES = (np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-9, 1e15)
_ODD_LABELS: tuple[Mapping[str, str], ...] = (
    {},
    {"path": 'a "quoted" \\ path'},
    {"path": "two\nlines"},
    {"path": "<b>&amp;</b>\t\u2028"},
    {"path": "/søk/検索/🔎"},
    {"path": "a.b|c+", "Upper": "sorts before __name__"},
    {"path": "x" * 300, "_": "1"},
)


@dataclass(frozen=True)
class _Target:
    """When one target was scraped. A failed scrape, like the one after its death, leaves stale markers."""

    labels: Mapping[str, str]
    times: Times
    failed: NDArray[np.bool_]
    restarted: NDArray[np.bool_]

    def gauge(self, name: str, values: ArrayLike, **labels: str) -> Series:
        return Series.of(name, {**self.labels, **labels}, self.times, np.where(self.failed, STALE, values))

    def counter(self, name: str, increments: ArrayLike, **labels: str) -> Series:
        totals = running_totals(np.asarray(increments, dtype=np.float64), self.restarted, carried=1000)
        return self.gauge(name, totals, **labels)


def _target(rng: np.random.Generator, number: int, start: int, end: int) -> _Target:
    born, dies = (start + int(share * (end - start)) for share in _LIVES[number])
    if number % 3 == 0:  # Exactly on the edges of windows and panes.
        times = ticks(born - 1, dies, INTERVAL)
    else:
        times = ticks(born, dies - SECOND, INTERVAL, int(rng.integers(INTERVAL)))
        times += rng.integers(0, 40, len(times))
    is_kept = rng.random(len(times)) > 0.03
    if number == 1:  # Silent for longer than the lookback.
        is_kept &= (times < end - 27 * MINUTE) | (times > end - 19 * MINUTE)
    times = times[is_kept]
    failed = rng.random(len(times)) < 0.01
    failed[-1] = dies < end and number != 4  # One dies without a marker.
    labels = {"job": "rough", "pod": f"pod-{number}", "zone": "abc"[number % 3 if number < 4 else number % 2]}
    return _Target(labels, times, failed, restarted=rng.random(len(times)) < 0.008)


def _sprinkled(rng: np.random.Generator, values: Values, share: float) -> Values:
    return np.where(rng.random(len(values)) < share, rng.choice(_SPECIAL_VALUES, len(values)), values)


def _series_of(rng: np.random.Generator, target: _Target) -> Iterator[Series]:
    count = len(target.times)
    for route, code, mean in (("/a", "200", 300), ("/a", "500", 0.3), ("/b", "200", 40), ("/b", "404", 0)):
        yield target.counter("requests_total", rng.poisson(mean, count), route=route, code=code)
    yield target.counter("cpu_seconds_total", rng.gamma(2, 0.7, count))
    below = np.cumsum(rng.poisson((0.1, 30, 12, 5, 1, 0.2), (count, len(_BOUNDS))), axis=1)
    for bound, increments in zip(_BOUNDS, below.T):
        yield target.counter("duration_seconds_bucket", increments, le=bound)
    yield target.gauge("temperature", np.cumsum(rng.normal(0, 1, count)) + rng.normal(0, 10))
    yield target.gauge("latency_seconds", np.round(rng.lognormal(-3, 1, count), 6))
    yield target.gauge("queue_length", rng.poisson(1.5, count))
    yield target.gauge("special", _sprinkled(rng, np.round(rng.normal(5, 20, count), 2), share=0.02))
    yield target.gauge("pod_info", 1, team=f"team-{rng.integers(3)}")
    yield target.gauge("unplanned", rng.integers(100, size=count))


def rough_data(start: int, end: int, seed: int) -> list[Series]:
    """About 160 series over [start, end], whose ends should be whole minutes at least an hour apart."""
    rng = np.random.default_rng(seed)
    targets = [_target(rng, number, start, end) for number in range(len(_LIVES))]
    batch = [series for target in targets for series in _series_of(rng, target)]
    steady = ticks(start - 1, end, INTERVAL)
    batch += [Series.of("odd", labels, steady, rng.integers(-50, 50, len(steady))) for labels in _ODD_LABELS]
    for minutes in (4, 5, 7):  # Around the lookback.
        seldom = ticks(start, end, minutes * MINUTE)
        batch.append(Series.of("seldom_total", {"every": f"{minutes}m"}, seldom, np.arange(len(seldom)) * minutes))
    return batch
