"""A soak of under a minute with each kind of trouble once, and the verdict of a long one on made-up records."""

import unittest
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from answers import answer, failure, single
from testbed.client import Instant, Response
from testbed.soak import Soak
from testbed.soak_queries import Kind, Question
from testbed.soak_schedule import STOP_SKETCHCAR, Spell, Trouble, schedule
from testbed.soak_stack import SoakStack
from testbed.soak_verdict import LEAST_SECONDS_FOR_GROWTH, MEBIBYTE, Footprint, Record

LOCAL = single("1")
MIXED = replace(LOCAL, headers={**LOCAL.headers, "x-sketchcar-source": "mixed"})
FORWARDED = answer(({}, [(1, "1")]), source="upstream")


class ShortSoak(unittest.TestCase):
    def test_no_trouble_leads_to_a_wrong_answer_and_local_ones_return(self) -> None:
        soak = Soak(SoakStack(self.enterContext(ExitStack()), seed=1), seed=1)
        soak.wait_for_samples()
        for trouble in Trouble:
            soak.go_through(Spell(None, 2.5))
            soak.go_through(Spell(trouble, 1))
        # A busy machine takes longer to recover.
        for _ in range(30):
            soak.go_through(Spell(None, 5))
            if soak.record.wrong or not soak.record.failures(must_be_flat=False):
                break
        self.assertEqual(soak.record.failures(must_be_flat=False), [])


class Schedule(unittest.TestCase):
    def test_twenty_minutes_have_every_trouble_and_a_long_last_run(self) -> None:
        for seed in range(50):
            spells = schedule(1200, seed)
            self.assertEqual(spells, schedule(1200, seed))
            self.assertAlmostEqual(sum(spell.seconds for spell in spells), 1200)
            self.assertEqual({spell.trouble for spell in spells}, {None, *Trouble})
            last_stop = max(place for place, spell in enumerate(spells) if spell.trouble in STOP_SKETCHCAR)
            self.assertGreater(sum(spell.seconds for spell in spells[last_stop + 1 :]), LEAST_SECONDS_FOR_GROWTH)
            self.assertIsNone(spells[-1].trouble)


def note(record: Record, kind: Kind, actual: Response, times: int = 1, trouble: Trouble | None = None) -> Record:
    for _ in range(times):
        record.judge(Question(kind, "level", Instant(0)), trouble, LOCAL, actual)
    return record


def good_record(seconds: int = 930, resident: float = 0, state: float = 0, descriptors: float = 0) -> Record:
    """Memory rises for five minutes and is freed, on top of what leaks in a second."""
    record = Record()
    for kind in Kind:
        note(record, kind, LOCAL, times=100)
    for time in range(seconds):
        held = 3 * MEBIBYTE + time % 300 * 10_000
        sizes = (2 * held + resident * time, held + state * time, 10 + descriptors * time)
        record.footprints.append(Footprint(time, *map(int, sizes)))
    return record


class Verdict(unittest.TestCase):
    def test_passes_a_sawtooth_and_refusals_in_an_outage(self) -> None:
        record = note(good_record(), Kind.UNPLANNED, failure(503, "unavailable"), 50, Trouble.UPSTREAM_CUT)
        self.assertEqual(record.failures(must_be_flat=True), [])

    def test_names_what_fails(self) -> None:
        cases: dict[str, Callable[[], Record]] = {
            "is '2' at 1": lambda: note(good_record(), Kind.PLANNED, single("2"), 1, Trouble.UPSTREAM_HUNG),
            "status 422": lambda: note(good_record(), Kind.PLANNED, failure(422, "execution")),
            "of all planned": lambda: note(note(good_record(), Kind.PLANNED, FORWARDED, 400), Kind.PLANNED, LOCAL, 60),
            "last tenth of learned": lambda: note(good_record(), Kind.LEARNED, FORWARDED, 10),
            "without Prometheus": lambda: note(good_record(), Kind.PLANNED, MIXED, 20),
            "refused outside any outage": lambda: note(good_record(), Kind.PLANNED, failure(503, "timeout"), 20),
            "not flat: resident": lambda: good_record(resident=6000),
            "not flat: state": lambda: good_record(state=3000),
            "not flat: open descriptors": lambda: good_record(descriptors=0.05),
            "too short": lambda: good_record(seconds=700),
        }
        for fault, make in cases.items():
            with self.subTest(fault):
                (found,) = make().failures(must_be_flat=True)
                self.assertIn(fault, found)

    def test_empty_answers_prove_nothing(self) -> None:
        record = Record()
        for kind in Kind:
            record.judge(Question(kind, "level", Instant(0)), None, answer(), answer())
        self.assertEqual(len(record.failures(must_be_flat=False)), 6)
