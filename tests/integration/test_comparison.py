"""The comparison that every other test relies on must be able to fail."""

import contextlib
import io
import unittest

from answers import ONE_PERCENT, Row, answer, failure, other, single
from testbed.comparison import compare
from testbed.demo import Measurement, print_report

A: Row = ({"pod": "a"}, [(1, "1"), (2, "2")])
B: Row = ({"pod": "b"}, [(1, "3")])


class Comparison(unittest.TestCase):
    def test_accepts_what_the_promise_allows(self) -> None:
        cases = {
            "the same": (answer(A, B), answer(A, B)),
            "another order": (answer(A, B), answer(B, A)),
            "rounding": (single("1e20"), single("1.0000000005e20")),
            "rounding around zero": (single("0"), single("-1e-13")),
            "NaN": (single("NaN"), single("NaN")),
            "within the bound": (single("-100"), single("-100.99", ONE_PERCENT)),
            "forwarded, with no guarantee": (answer(A), answer(A, source="upstream", bound="")),
            "the same error": (failure(400, "bad_data"), failure(400, "bad_data")),
        }
        for why, (expected, actual) in cases.items():
            with self.subTest(why):
                self.assertEqual(compare(expected, actual).faults, [])

    def test_names_what_breaks_the_promise(self) -> None:
        cases = [
            (single("1"), single("1.00000001"), "not '1'"),
            (single("100"), single("101.01", ONE_PERCENT), "not '100'"),
            (single("0"), single("1e-9", ONE_PERCENT), "not '0'"),
            (single("NaN"), single("1", ONE_PERCENT), "not 'NaN'"),
            (single("1"), single("NaN", ONE_PERCENT), "is 'NaN'"),
            (single("+Inf"), single("-Inf"), "is '-Inf'"),
            (single("1"), single(1), "is 1 at"),
            (answer(A, B), answer(A), "is missing"),
            (answer(A), answer(A, B), "should not be there"),
            (answer(A), answer(A, A), "twice"),
            (answer(A), answer(({"pod": "a", "cluster": "eu"}, A[1])), "is missing"),
            (answer(A), answer((A[0], [(1, "1")])), "lacks [2]"),
            (answer(A), answer((A[0], [(1, "1"), (2.001, "2")])), "adds [2.001]"),
            (answer(A), answer(A, bound=""), "no guarantee"),
            (answer(A), answer(A, source="cache"), "the source is cache"),
            (answer(A), answer(A, bound="relative=0.5; rank=0; delta=0"), "misses the target"),
            (answer(A), answer(A, bound="relative=0; rank=0.1; delta=0"), "misses the target"),
            (answer(A), answer(A, bound=ONE_PERCENT, infos=()), "not stated in infos"),
            (answer(A), answer(A, bound=ONE_PERCENT, source="upstream"), "own answer states"),
            (answer(), other("vector", []), "a vector, not a matrix"),
            (other("scalar", [1, "2"]), other("scalar", [1, "3"]), "is '3'"),
            (other("string", [1, "a"]), other("string", [1, "b"]), "not [1, 'a']"),
            (answer(A), failure(422, "execution"), "status 422"),
            (failure(422, "execution"), answer(A), "status 200"),
            (failure(503, "timeout"), failure(503, "unavailable"), "type unavailable"),
        ]
        for expected, actual, fault in cases:
            with self.subTest(fault):
                self.assertIn(fault, "\n".join(compare(expected, actual).faults))

    def test_minds_the_order_when_asked(self) -> None:
        self.assertEqual(len(compare(answer(A, B), answer(B, A), is_ordered=True).faults), 1)

    def test_measures_the_largest_error(self) -> None:
        verdict = compare(answer(A), answer((A[0], [(1, "1.004"), (2, "2.002")]), bound=ONE_PERCENT))
        self.assertEqual(verdict.points, 2)
        self.assertAlmostEqual(verdict.error, 0.004)

    def test_the_demo_fails_on_a_wrong_or_an_empty_answer(self) -> None:
        for expected, actual in ((single("100"), single("102", ONE_PERCENT)), (answer(), answer())):
            with contextlib.redirect_stdout(io.StringIO()) as output:
                self.assertFalse(print_report([Measurement.of("Panel", expected, actual)]))
            self.assertIn("WRONG", output.getvalue())
