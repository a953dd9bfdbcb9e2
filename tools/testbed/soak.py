"""Compares Sketchcar with `$PROMETHEUS` through churn, kills and outages.

Exits with 1 on a wrong answer, on too few local ones, or on memory that is not flat.
"""

import argparse
import math
import random
import re
import shutil
import sys
import time
from collections import Counter
from contextlib import ExitStack, nullcontext
from datetime import datetime
from pathlib import Path

from testbed.client import Range, Response, When
from testbed.command import exit_status_of
from testbed.soak_queries import Question, random_question
from testbed.soak_schedule import SHARE_WITH_RESTARTS, STOP_PROMETHEUS, STOP_SKETCHCAR, Spell, Trouble, schedule
from testbed.soak_stack import RETENTION, SoakStack
from testbed.soak_verdict import LEAST_SECONDS_FOR_GROWTH, Footprint, Record

_QUESTIONS_A_SECOND = 5
_LEAST_MINUTES_FOR_MEMORY = math.ceil(LEAST_SECONDS_FOR_GROWTH / (1 - SHARE_WITH_RESTARTS) / 60)


def _as_far_as(when: When, answer: Response) -> When:
    """While Prometheus is out of reach, a range stops where its warning says."""
    stop = re.search(r"out of reach, so this ends at (\S+),", answer.text)
    if stop is None or not isinstance(when, Range):
        return when
    return Range(when.start, round(datetime.fromisoformat(stop[1]).timestamp() * 1000) + 999, when.step)


class Soak:
    def __init__(self, stack: SoakStack, seed: int) -> None:
        self.record = Record()
        self._stack = stack
        self._rng = random.Random(seed)
        self._began = self._sketchcar_began = time.monotonic()
        # Answers wait here while Prometheus is down.
        self._unjudged: list[tuple[Question, Trouble | None, Response]] = []

    def wait_for_samples(self) -> None:
        def has_scraped() -> bool:
            self._stack.observe_scrapes()
            return self._stack.scraped_until > 0

        self._stack.sketchcar.wait_until(has_scraped, "the first scrapes")

    def go_through(self, spell: Spell) -> None:
        if spell.trouble:
            self._say(f"{spell.trouble.value}, for {spell.seconds:.1f}s")
        with self._stack.trouble(spell.trouble) if spell.trouble else nullcontext():
            deadline = time.monotonic() + spell.seconds
            if spell.trouble in STOP_SKETCHCAR:
                time.sleep(spell.seconds)
                self.record.footprints.clear()
                self._sketchcar_began = time.monotonic()
            while time.monotonic() < deadline:
                self._spend_a_second(spell.trouble, deadline)

    def _spend_a_second(self, trouble: Trouble | None, deadline: float) -> None:
        stack, has_oracle = self._stack, trouble not in STOP_PROMETHEUS
        stack.sketchcar.check_running()
        if has_oracle:
            stack.observe_scrapes()
        self.record.footprints.append(self._footprint())
        for _ in range(_QUESTIONS_A_SECOND):
            began = time.monotonic()
            if began > deadline:
                break
            question = random_question(self._rng, stack.scraped_until, RETENTION)
            self._unjudged.append((question, trouble, stack.sketchcar.client.query(question.expr, question.when)))
            if has_oracle:
                self._judge()
            time.sleep(max(0, began + 1 / _QUESTIONS_A_SECOND - time.monotonic()))

    def _judge(self) -> None:
        known = len(self.record.wrong)
        for question, trouble, actual in self._unjudged:
            expected = self._stack.prometheus.client.query(
                question.expr, _as_far_as(question.when, actual)
            ).successful()
            self.record.judge(question, trouble, expected, actual)
        self._unjudged.clear()
        for answer in self.record.wrong[known:]:
            self._say(f"WRONG: {answer}")

    def _footprint(self) -> Footprint:
        sketchcar = self._stack.sketchcar
        return Footprint(
            seconds=time.monotonic() - self._sketchcar_began,
            resident_bytes=sketchcar.memory_bytes("RssAnon"),
            state_bytes=sketchcar.status()["memory_bytes"]["total"],
            descriptors=len(list(Path(f"/proc/{sketchcar.pid}/fd").iterdir())),
        )

    def _say(self, line: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._began), 60)
        print(f"{minutes:3}:{seconds:02}  {line}", flush=True)


def run_soak(minutes: float, seed: int, log: Path | None) -> Record:
    with ExitStack() as running:
        stack = SoakStack(running, seed)
        if log:
            running.callback(shutil.copy, stack.sketchcar.folder / "log", log)
        soak = Soak(stack, seed)
        soak.wait_for_samples()
        for spell in schedule(minutes * 60, seed):
            soak.go_through(spell)
    return soak.record


def print_summary(record: Record) -> None:
    print(f"\n{len(record.wrong)} wrong; " + ", ".join(f"{count:,} {what}" for what, count in record.counts.items()))
    for kind, sources in record.sources.items():
        print(f"{kind.value}: " + ", ".join(f"{count:,} {source}" for source, count in Counter(sources).most_common()))
    too_short = f"Memory is judged only in a run of {_LEAST_MINUTES_FOR_MEMORY} minutes or more."
    print("\n".join(map(str, record.growths())) or too_short)


def passes(minutes: float, seed: int, log: Path | None) -> bool:
    record = run_soak(minutes, seed, log)
    print_summary(record)
    failures = record.failures(must_be_flat=minutes >= _LEAST_MINUTES_FOR_MEMORY)
    print(*(f"FAILED: {failure}" for failure in failures[:20]) if failures else ["Passed."], sep="\n")
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=1, help="of the pods, the troubles and the queries")
    parser.add_argument("--log", type=Path, metavar="FILE", help="keep Sketchcar's log")
    arguments = parser.parse_args()
    if not 2 <= arguments.minutes <= 24 * 60:
        parser.error("--minutes must be from 2 to 1440")
    return exit_status_of(lambda: passes(arguments.minutes, arguments.seed, arguments.log))


if __name__ == "__main__":
    sys.exit(main())
