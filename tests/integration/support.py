"""What the end-to-end tests share."""

import unittest
from pathlib import Path

import numpy as np

from testbed.client import Response, When
from testbed.comparison import Verdict, compare
from testbed.series import Series, Times
from testbed.servers import Prometheus, Sketchcar


# Its window reaches too far past the present for Sketchcar to fetch the samples, whatever it holds.
FORWARDED = "count_over_time(unplanned[9h] offset -5h)"


def values_of(response: Response) -> list[float]:
    """The values of an instant vector, smallest first."""
    return sorted(float(row["value"][1]) for row in response.successful().json()["data"]["result"])


def counters(name: str, count: int, times: Times) -> list[Series]:
    totals = np.cumsum(np.random.default_rng(1).integers(0, 50, (count, len(times))), axis=1)
    return [Series.of(name, {"pod": f"p{pod}"}, times, totals[pod]) for pod in range(count)]


def flip_bit(path: Path, offset: int) -> None:
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


class EndToEndTest(unittest.TestCase):
    def assert_promise_kept(self, expected: Response, actual: Response, about: str, ordered: bool = False) -> Verdict:
        verdict = compare(expected, actual, is_ordered=ordered)
        if verdict.faults:
            self.fail("\n  ".join([f"{about}, from {actual.source}:", *verdict.faults[:3]]))
        return verdict

    def assert_same_from(
        self, source: str, prometheus: Prometheus, sketchcar: Sketchcar, expr: str, when: When
    ) -> Verdict:
        """Both give the same answer, which is not empty, and Sketchcar's comes from `source`."""
        actual = sketchcar.client.query(expr, when)
        verdict = self.assert_promise_kept(prometheus.client.query(expr, when), actual, f"{expr} at {when}")
        self.assertEqual(actual.source, source, f"{expr} at {when}: {actual.headers.get('x-sketchcar-reason')}")
        self.assertGreater(verdict.points, 0, f"{expr} at {when} is empty")
        return verdict
