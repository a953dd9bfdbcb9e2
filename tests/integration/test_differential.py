"""Compares Sketchcar with a real Prometheus on every query of queries.txt. `$SEED` chooses other data."""

import functools
import os
import unittest
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from support import EndToEndTest
from testbed import remote_write
from testbed.client import Instant, Range, Response, When
from testbed.comparison import Verdict, is_declined
from testbed.rough import rough_data
from testbed.series import HOUR, MINUTE, SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar


def read_sections(path: Path) -> Mapping[str, list[str]]:
    sections: dict[str, list[str]] = {}
    for line in path.read_text().splitlines():
        if line.startswith("["):
            section = sections.setdefault(line.strip("[]"), [])
        elif line and not line.startswith("#"):
            section.append(line)
    return sections


QUERIES = read_sections(Path(__file__).with_name("queries.txt"))
PLAN = [{"expr": expr} for expr in QUERIES["tables"] + QUERIES["samples"]] + [
    {"expr": expr, "window": "1m", "step": "1m"} for expr in QUERIES["panes"]
]
ANSWERABLE = [expr for name in ("tables", "panes", "samples", "variants") for expr in QUERIES[name]]

# Backfill counts back from the clock, so the data has to be recent.
END = round_down(now(), 5 * MINUTE)
START = END - 3 * HOUR
EARLIEST = START + 75 * MINUTE
DATA = rough_data(START, END, int(os.environ.get("SEED", 1)))

ON_MINUTES: list[When] = [Range(EARLIEST, END, 2 * MINUTE), Instant(END - 61 * MINUTE), Instant(END)]
ON_GRID = ON_MINUTES + [Range(END - 30 * MINUTE, END - 15 * MINUTE, 15 * SECOND), Instant(END - HOUR + 45 * SECOND)]
OFF_GRID: list[When] = [
    Range(EARLIEST + 7_300, END, 167 * SECOND),
    Range(END - 9 * MINUTE - 7 * SECOND, END, MINUTE),
    Instant(END - 47 * MINUTE + 123),
    Instant(END - 1),
]
ANY_TIME = ON_GRID + OFF_GRID

prometheus = Prometheus()


def setUpModule() -> None:
    unittest.enterModuleContext(prometheus)
    remote_write.load(prometheus.client, DATA)


@functools.cache
def truth(expr: str, when: When) -> Response:
    return prometheus.client.query(expr, when)


class Differential(EndToEndTest):
    sketchcar: Sketchcar

    @classmethod
    def start_alone(cls, **storage: str) -> None:
        defaults = {"prometheus_version": prometheus.version()}
        cls.sketchcar = cls.enterClassContext(Sketchcar({"defaults": defaults, "storage": storage, "queries": PLAN}))
        remote_write.stream(cls.sketchcar.client, DATA)
        cls.sketchcar.wait_until_settled()

    @classmethod
    def start_beside(cls, **storage: str) -> None:
        """The stream overlaps with backfill, and neither may count a sample twice."""
        upstream = {"url": prometheus.address.url}
        cls.sketchcar = cls.enterClassContext(Sketchcar({"upstream": upstream, "storage": storage, "queries": PLAN}))
        remote_write.stream(cls.sketchcar.client, [series.between(END - 10 * MINUTE, END) for series in DATA])
        cls.sketchcar.wait_until_settled()

    def check(self, exprs: Iterable[str], whens: Sequence[When], *allowed: str) -> list[Verdict]:
        """Each answer is right and has an `allowed` source, which may be "declined"."""
        verdicts = []
        for expr in exprs:
            with self.subTest(expr):
                verdicts += [verdict for when in whens if (verdict := self.check_one(expr, when, allowed))]
        return verdicts

    def check_one(self, expr: str, when: When, allowed: Sequence[str]) -> Verdict | None:
        expected, actual = truth(expr, when), self.sketchcar.client.query(expr, when)
        about = f"at {when}, where the data ends at {END}"
        if is_declined(expected, actual):
            self.assertIn("declined", allowed, f"{about}: {actual.text}")
            return None
        is_ordered = isinstance(when, Range) or expr in QUERIES["sorted"]
        verdict = self.assert_promise_kept(expected, actual, about, is_ordered)
        if expected.status == 200:
            self.assertIn(actual.source, allowed, about)
        return verdict

    def check_sketches_answer(self) -> None:
        verdicts = self.check(["quantile_over_time(0.99, latency_seconds[1h])"], ON_MINUTES[:1], "local")
        self.assertTrue(all(0 < each.error <= each.guarantee.relative for each in verdicts), verdicts)


class TheQueries(EndToEndTest):
    """Agreeing on an empty answer or a syntax error would prove little."""

    def test_have_answers_unless_they_are_meant_to_fail(self) -> None:
        for section, exprs in QUERIES.items():
            for expr in exprs:
                with self.subTest(expr):
                    if section == "failing":
                        self.assertIn(truth(expr, ON_MINUTES[0]).status, (400, 422))
                    else:
                        self.assertTrue(any(truth(expr, at).successful().json()["data"]["result"] for at in ANY_TIME))


class Alone(Differential):
    @classmethod
    def setUpClass(cls) -> None:
        cls.start_alone(sample_retention="6h")

    def test_planned_queries_and_their_variants_are_local(self) -> None:
        self.check(ANSWERABLE + QUERIES["sorted"], ANY_TIME, "local")

    def test_fixed_times_are_local(self) -> None:
        pinned = [f"temperature @ {(END - HOUR) // SECOND}", "rate(requests_total[5m] @ end())"]
        self.check(pinned, ANY_TIME, "local")

    def test_a_range_vector_as_the_result(self) -> None:
        self.check(["special[3m]", "temperature[5m:1m]"], [Instant(END)], "local")

    def test_errors_are_those_of_prometheus(self) -> None:
        self.check(QUERIES["failing"], ON_MINUTES)

    def test_unplanned_metrics(self) -> None:
        self.check(QUERIES["unplanned"], ON_MINUTES, "local")

    def test_times_beyond_the_stream_are_declined(self) -> None:
        outside: list[When] = [Instant(START + MINUTE), Instant(END + 2 * MINUTE), Range(START - HOUR, END, MINUTE)]
        self.check(["sum(rate(requests_total[5m]))", "avg_over_time(temperature[1h])"], outside, "declined")


class AloneWithFewSamples(Differential):
    @classmethod
    def setUpClass(cls) -> None:
        cls.start_alone(sample_retention="10m")

    def test_old_samples_are_really_gone(self) -> None:
        self.check(["deriv(temperature[5m])"], [Instant(EARLIEST + 123)], "declined")

    def test_tables_answer_on_their_grid(self) -> None:
        self.check(QUERIES["tables"], ON_GRID, "local")

    def test_panes_answer_on_their_grid(self) -> None:
        self.check(QUERIES["panes"], ON_MINUTES, "local")
        self.check_sketches_answer()

    def test_anything_else_is_right_or_declined(self) -> None:
        self.check(ANSWERABLE, ANY_TIME, "local", "declined")


class Beside(Differential):
    @classmethod
    def setUpClass(cls) -> None:
        cls.start_beside()

    def test_planned_queries_and_their_variants_are_local(self) -> None:
        self.check(ANSWERABLE + QUERIES["sorted"], ANY_TIME, "local")

    def test_backfill_knows_that_nothing_came_before_the_data(self) -> None:
        self.check(QUERIES["tables"] + QUERIES["panes"], [Range(START - 10 * MINUTE, EARLIEST, 5 * MINUTE)], "local")

    def test_errors_are_those_of_prometheus(self) -> None:
        self.check(QUERIES["failing"], ON_MINUTES)

    def test_unplanned_metrics(self) -> None:
        self.check(QUERIES["unplanned"], ANY_TIME, "local", "mixed")


class BesideWithFewSamples(Differential):
    @classmethod
    def setUpClass(cls) -> None:
        cls.start_beside(sample_retention="20m")

    def test_tables_answer_on_their_grid(self) -> None:
        self.check(QUERIES["tables"], ON_GRID, "local")

    def test_panes_answer_on_their_grid(self) -> None:
        self.check(QUERIES["panes"], ON_MINUTES, "local")
        self.check_sketches_answer()

    def test_anything_else_is_right_wherever_it_comes_from(self) -> None:
        self.check(ANSWERABLE, ON_MINUTES[:1] + OFF_GRID, "local", "mixed", "upstream")
