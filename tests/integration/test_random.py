"""A short run of random queries against a real Prometheus. `python3 -m testbed.random_trial` makes long ones."""

import unittest

from testbed.random_trial import run_trial

WAYS_OF_ANSWERING = (
    "alone: local",
    "alone, few samples: local",
    "alone, few samples: approximate",
    "beside: local",
    "beside, few samples: approximate",
    "beside, few samples: mixed",
    "beside, few samples: upstream",
    "hub: local",
)


class RandomQueries(unittest.TestCase):
    def test_every_way_of_answering_keeps_the_promise(self) -> None:
        findings = run_trial(seed=1, shapes=120)
        if findings.faults:
            self.fail("\n".join(findings.faults[:10]))
        for way in WAYS_OF_ANSWERING:
            self.assertGreater(findings.tally[way], 0, f"nothing was compared for '{way}'")
