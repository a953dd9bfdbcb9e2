"""Scrape targets whose pods are replaced within a minute or so. The same seed gives the same sequence of pages."""

import itertools
import random

SERVICES = ("cart", "catalog", "checkout", "search")

_BOUNDS = ("0.05", "0.25", "1.0", "+Inf")
_CODES = ("200", "404", "500")
_CHANCE_OF_CRASH = 0.005


class _Pod:
    def __init__(self, rng: random.Random, name: str, scrapes_left: int) -> None:
        self.scrapes_left = scrapes_left
        self._rng = rng
        self._labels = f'pod="{name}",service="{rng.choice(SERVICES)}"'
        self._team = rng.choice(("red", "blue"))
        self._requests = dict.fromkeys(_CODES, 0)
        self._durations = dict.fromkeys(_BOUNDS, 0)

    def scrape(self) -> str:
        rng, labels = self._rng, self._labels
        self.scrapes_left -= 1
        if rng.random() < _CHANCE_OF_CRASH:
            self._requests, self._durations = dict.fromkeys(_CODES, 0), dict.fromkeys(_BOUNDS, 0)
        for code, most in zip(_CODES, (200, 10, 3)):
            self._requests[code] += rng.randrange(most)
        for bound, below in zip(_BOUNDS, itertools.accumulate(rng.randrange(most) for most in (100, 60, 20, 2))):
            self._durations[bound] += below
        lines = [f'requests_total{{{labels},code="{code}"}} {count}' for code, count in self._requests.items()]
        lines += [f'duration_seconds_bucket{{{labels},le="{le}"}} {count}' for le, count in self._durations.items()]
        lines += [
            f"latency_seconds{{{labels}}} {rng.lognormvariate(-3, 1):.6f}",
            f"memory_bytes{{{labels}}} {rng.randrange(1 << 27, 1 << 29)}",
            f"queue_length{{{labels}}} {rng.randrange(50)}",
            f"open_files{{{labels}}} {rng.randrange(10, 100)}",
            f'pod_info{{{labels},team="{self._team}"}} 1',
        ]
        return "".join(f"{line}\n" for line in lines)


class ChurningNode:
    """A steady number of pods of 12 series each. Now and then one crashes, which resets its counters."""

    def __init__(self, name: str, pods: int, mean_life_scrapes: int, seed: int) -> None:
        self._rng = random.Random(f"{seed} {name}")
        self._names = (f"{name}-{serial}" for serial in itertools.count())
        self._mean_life_scrapes = mean_life_scrapes
        self._pods = [self._new_pod() for _ in range(pods)]

    def _new_pod(self) -> _Pod:
        return _Pod(self._rng, next(self._names), self._rng.randrange(1, 2 * self._mean_life_scrapes))

    def page(self) -> str:
        """The next scrape, in Prometheus's text format."""
        self._pods = [pod if pod.scrapes_left else self._new_pod() for pod in self._pods]
        return "".join(pod.scrape() for pod in self._pods)
