"""A short run of random queries against a real Prometheus. `python3 -m testbed.random_trial` makes long ones."""

import unittest

from testbed.random_trial import Findings, run_hub_trial, run_trial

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
WAYS_OF_A_HUB = ("sites, planned: local", "sites, planned: approximate", "sites, unplanned: local")


class RandomQueries(unittest.TestCase):
    def assert_sound(self, findings: Findings, ways: tuple[str, ...]) -> None:
        if findings.faults:
            self.fail("\n".join(findings.faults[:10]))
        for way in ways:
            self.assertGreater(findings.tally[way], 0, f"nothing was compared for '{way}'")

    def test_every_way_of_answering_keeps_the_promise(self) -> None:
        self.assert_sound(run_trial(seed=1, shapes=120), WAYS_OF_ANSWERING)

    def test_a_hub_answers_any_query_as_one_prometheus_would(self) -> None:
        for seed in (1, 2):  # Only with the first do the queries name the sites' label.
            with self.subTest(seed=seed):
                self.assert_sound(run_hub_trial(seed, shapes=60), WAYS_OF_A_HUB)
