"""A simulated fleet of web services, and latency probes of them. The same seed and calls give the same samples."""

import itertools
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from testbed.series import HOUR, MINUTE, SECOND, Series, Times, Values, running_totals, ticks

SCRAPE_INTERVAL = 15 * SECOND
PROBE_INTERVAL = SECOND

TEAM_OF_SERVICE = {
    "accounts": "identity",
    "cart": "shop",
    "catalog": "shop",
    "checkout": "payments",
    "ledger": "payments",
    "search": "discovery",
}
ZONES = ("eu-1a", "eu-1b", "eu-1c")

_ROUTES = ("/list", "/get", "/create", "/update")
_ROUTE_SHARES = np.array([[0.3], [0.5], [0.12], [0.08]])
_ROUTE_MEDIAN_SECONDS = np.array([[0.06], [0.015], [0.12], [0.09]])
_CODES = ("200", "404", "500")
# Spelled as Prometheus 3 normalises them, so that scrapes continue the series of the history.
_BOUNDS = ("0.005", "0.01", "0.025", "0.05", "0.1", "0.25", "0.5", "1.0", "2.5", "+Inf")
_MEAN_POD_LIFE = 8 * HOUR
_MEAN_TIME_TO_CRASH = 6 * HOUR


class Simulation(Protocol):
    def advance(self, until: int) -> Iterator[Series]:
        """The samples since the last call. A series that has ended ends in a stale marker."""


def _cycle(times: Times, service: str, period: int) -> Values:
    """Swings between -1 and 1, out of step with the other services."""
    phase = list(TEAM_OF_SERVICE).index(service) / len(TEAM_OF_SERVICE)
    wave: Values = np.sin(2 * np.pi * (times / period + phase))
    return wave


def _trouble(times: Times, service: str) -> Values:
    """Near 0, but for an incident of a few minutes in which it reaches 1."""
    return _cycle(times, service, 100 * MINUTE).clip(min=0) ** 80.0


class _Pod:
    def __init__(self, rng: np.random.Generator, service: str, serial: int, born: int) -> None:
        self.service = service
        self.dies = born + 5 * MINUTE + int(rng.exponential(_MEAN_POD_LIFE))
        self.phase = int(rng.integers(SCRAPE_INTERVAL))
        self._rng = rng
        self._usual_rate = rng.lognormal(3, 0.4)
        self._usual_memory = rng.lognormal(19.5, 0.35)
        self._totals: Values = np.zeros(1)
        self._labels = {
            "job": "fleet",
            "instance": f"10.{serial >> 16}.{serial >> 8 & 255}.{serial & 255}:8080",
            "service": service,
            "pod": f"{service}-{rng.integers(1 << 16):04x}-{serial}",
            "zone": ZONES[rng.integers(len(ZONES))],
        }

    def scrape(self, times: Times) -> Iterator[Series]:
        if len(times) == 0:
            return
        load = (1 + 0.35 * _cycle(times, self.service, 3 * HOUR)) * self._rng.lognormal(0, 0.08, len(times))
        names, labels, increments = zip(*self._increments(times, load))
        crashes = self._rng.random(len(times)) < SCRAPE_INTERVAL / _MEAN_TIME_TO_CRASH
        totals = running_totals(np.array(increments, dtype=np.float64), crashes, self._totals)
        self._totals = totals[:, -1]
        for name, own_labels, values in zip(names, labels, np.round(totals, 3)):
            yield Series.of(name, self._labels | own_labels, times, values)
        pages = np.round(self._usual_memory * (0.8 + 0.2 * load) / 4096)
        yield Series.of("process_resident_memory_bytes", self._labels, times, pages * 4096)
        yield Series.of("process_open_fds", self._labels, times, 12 + self._rng.poisson(20 * load))
        yield Series.of("pod_info", self._labels | {"team": TEAM_OF_SERVICE[self.service]}, times, 1)

    def _increments(self, times: Times, load: Values) -> Iterator[tuple[str, dict[str, str], Values]]:
        """What each counter gains between scrapes. Arrays run by route, then time, then code or bucket."""
        trouble = _trouble(times, self.service)
        requests = self._rng.poisson(self._usual_rate * SCRAPE_INTERVAL / SECOND * _ROUTE_SHARES * load)
        failing = 0.002 + 0.1 * trouble
        by_code = self._rng.multinomial(requests, np.stack([0.98 - failing, np.full(len(times), 0.02), failing], -1))
        # Durations are log-logistic around the median.
        median = _ROUTE_MEDIAN_SECONDS * (0.6 + 0.4 * load + 3 * trouble)
        share_below = 1 / (1 + (median[..., np.newaxis] / np.array([float(bound) for bound in _BOUNDS])) ** 2.5)
        below = np.cumsum(self._rng.multinomial(requests, np.diff(share_below, prepend=0)), axis=-1)
        for row, route in enumerate(_ROUTES):
            for code, counts in zip(_CODES, by_code[row].T):
                yield "http_requests_total", {"route": route, "code": code}, counts
            for bound, counts in zip(_BOUNDS, below[row].T):
                yield "http_request_duration_seconds_bucket", {"route": route, "le": bound}, counts
            yield "http_request_duration_seconds_count", {"route": route}, requests[row]
            yield "http_request_duration_seconds_sum", {"route": route}, requests[row] * median[row] * 1.32
        yield "process_cpu_seconds_total", {}, 0.1 + 0.011 * requests.sum(axis=0)


class Fleet:
    """Pods of 64 series each. Now and then one crashes, which resets its counters, or is replaced by another."""

    def __init__(self, pods: int, start: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 0])
        self._serials = itertools.count(1)
        self._time = start
        services = itertools.islice(itertools.cycle(TEAM_OF_SERVICE), pods)
        self._pods = [_Pod(self._rng, service, next(self._serials), start) for service in services]

    def advance(self, until: int) -> Iterator[Series]:
        after, self._time = self._time, max(self._time, until)
        for slot, pod in enumerate(self._pods):
            times = ticks(after, until, SCRAPE_INTERVAL, pod.phase)
            while len(times) and times[-1] > pod.dies:
                lived = int(np.searchsorted(times, pod.dies, side="right"))
                last_scrape = pod.scrape(times[: lived + 1])
                death = int(times[lived])
                yield from (series.between(after, death - 1).gone_stale(death) for series in last_scrape)
                pod = self._pods[slot] = _Pod(self._rng, pod.service, next(self._serials), death)
                times = ticks(death, until, SCRAPE_INTERVAL, pod.phase)
            yield from pod.scrape(times)


class Probes:
    """The latency of each service from each zone, once a second, with a heavy tail."""

    def __init__(self, start: int, seed: int) -> None:
        self._rng = np.random.default_rng([seed, 1])
        self._time = start

    def advance(self, until: int) -> Iterator[Series]:
        times = ticks(self._time, until, PROBE_INTERVAL)
        self._time = max(self._time, until)
        for service, (distance, zone) in itertools.product(TEAM_OF_SERVICE if len(times) else (), enumerate(ZONES)):
            usual = (0.012 + 0.004 * distance) * (1 + 2 * _trouble(times, service))
            latency = usual * (self._rng.lognormal(0, 0.3, len(times)) + 0.2 * self._rng.pareto(2, len(times)))
            labels = {"job": "probe", "instance": f"prober-{zone}", "service": service, "zone": zone}
            yield Series.of("probe_latency_seconds", labels, times, np.round(latency, 6))
