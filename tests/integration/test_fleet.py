"""The load generator's data is what the demo says that it is."""

import unittest
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from testbed import remote_write
from testbed.fleet import Fleet
from testbed.series import HOUR, MINUTE, Series

START = 1_700_000_000_000


def simulate(seed: int) -> list[Series]:
    """Six hours of twelve pods, in several calls, with the pieces of each series joined."""
    fleet = Fleet(12, START, seed)
    pieces = defaultdict(list)
    for until in range(START + 40 * MINUTE, START + 6 * HOUR + 1, 40 * MINUTE):
        for series in fleet.advance(until):
            pieces[tuple(series.labels.items())].append(series)
    return [
        Series(
            dict(labels), np.concatenate([each.times for each in run]), np.concatenate([each.values for each in run])
        )
        for labels, run in pieces.items()
    ]


def having(batch: Iterable[Series], **labels: str) -> list[Series]:
    return [series for series in batch if labels.items() <= series.labels.items()]


class GeneratedFleet(unittest.TestCase):
    batch = simulate(seed=1)

    def test_the_seed_decides_the_data(self) -> None:
        first, again, other = (list(map(remote_write.encode, each)) for each in (self.batch, simulate(1), simulate(2)))
        self.assertTrue(first == again)
        self.assertFalse(first == other)

    def test_pods_are_replaced_and_end_in_stale_markers(self) -> None:
        pods = having(self.batch, __name__="pod_info")
        self.assertGreater(len(pods), 12)
        self.assertEqual(sum(series.is_live() for series in pods), 12)
        for series in pods:
            self.assertTrue(np.all(np.diff(series.times) == 15_000))

    def test_counters_fall_only_now_and_then(self) -> None:
        counters = having(self.batch, __name__="process_cpu_seconds_total")
        falls = sum(int(np.sum(np.diff(series.values[:-1]) < 0)) for series in counters)
        self.assertTrue(0 < falls < 30, falls)

    def test_buckets_are_cumulative_and_end_in_the_count(self) -> None:
        counts = having(self.batch, __name__="http_request_duration_seconds_count", route="/get")
        self.assertGreater(len(counts), 12)
        for count in counts:
            name = "http_request_duration_seconds_bucket"
            buckets = [each.values[:-1] for each in having(self.batch, **{**count.labels, "__name__": name})]
            self.assertTrue(np.all(np.diff(buckets, axis=0) >= 0))
            self.assertTrue(np.array_equal(buckets[-1], count.values[:-1]))
