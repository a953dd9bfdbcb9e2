"""What a query's reply holds besides its values, and the parameters that are rarely set."""

import tempfile

import yaml

from support import EndToEndTest, counters
from testbed import remote_write
from testbed.client import Instant, Range, When
from testbed.comparison import notes_of
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

WITH_NOTES = ("sum(quantile_over_time(95, depth[5m]))", "sum(rate(depth[5m]))", "histogram_quantile(0.9, depth)")


class Replies(EndToEndTest):
    end = round_down(now(), 5 * MINUTE)
    past = Range(end - 30 * MINUTE, end - 5 * MINUTE, MINUTE)
    prometheus: Prometheus
    sketchcar: Sketchcar

    @classmethod
    def setUpClass(cls) -> None:
        times = ticks(cls.end - HOUR, cls.end, 15 * SECOND)
        typed = Series.of("typed_total", {"__type__": "counter", "__unit__": "bytes"}, times, 1)
        data = [*counters("depth", 3, times), typed]
        cls.prometheus = cls.enterClassContext(Prometheus())
        remote_write.load(cls.prometheus.client, data)
        planned = [{"expr": expr, "step": "1m"} for expr in (*WITH_NOTES, "typed_total * 2")]
        settings = {"upstream": {"url": cls.prometheus.address.url}, "storage": {"retention": "1h"}, "queries": planned}
        cls.sketchcar = cls.enterClassContext(Sketchcar(settings))
        remote_write.stream(cls.sketchcar.client, data)
        cls.sketchcar.wait_until_settled()

    def test_notes_are_the_same_from_tables_and_from_samples(self) -> None:
        whens: list[When] = [self.past, Range(self.past.start + 7, self.past.end, MINUTE), Instant(self.past.end)]
        for expr in WITH_NOTES:
            for when in whens:
                expected, actual = (server.client.query(expr, when) for server in (self.prometheus, self.sketchcar))
                self.assertEqual((actual.source, notes_of(actual)), ("local", notes_of(expected)), f"{expr} at {when}")
                self.assertTrue(notes_of(expected) or self.prometheus.version().startswith("2."), expr)

    def test_stats_are_given_without_asking_prometheus(self) -> None:
        expected, actual = (
            s.client.query("sum(depth)", self.past, stats="all") for s in (self.prometheus, self.sketchcar)
        )
        self.assertEqual(actual.source, "local")
        self.assert_promise_kept(expected, actual, "with stats")
        timings = actual.json()["data"]["stats"]["timings"]
        self.assertEqual(timings.keys(), expected.json()["data"]["stats"]["timings"].keys())
        self.assertGreater(timings["execTotalTime"], 0)
        self.assertNotIn("stats", self.sketchcar.client.query("sum(depth)", self.past).json()["data"])

    def test_a_lookback_under_a_millisecond(self) -> None:
        for time in (self.past.end, self.past.end + SECOND):
            servers = (self.prometheus, self.sketchcar)
            expected, actual = (s.client.query("sum(depth)", Instant(time), lookback_delta="0.0004") for s in servers)
            self.assert_promise_kept(expected, actual, f"at {time}")

    def test_the_labels_of_type_and_unit_go_as_the_version_has_it(self) -> None:
        for expr in ("typed_total * 2", "rate(typed_total[5m])", "typed_total"):
            expected, actual = (server.client.query(expr, self.past) for server in (self.prometheus, self.sketchcar))
            self.assertGreater(self.assert_promise_kept(expected, actual, expr).points, 0)


class NewerSyntax(EndToEndTest):
    def check(self, version: str, expr: str) -> tuple[int, str]:
        with tempfile.NamedTemporaryFile("w", suffix=".yml") as settings:
            yaml.safe_dump({"defaults": {"prometheus_version": version}, "queries": [expr]}, settings)
            settings.flush()
            run = run_sketchcar("check", settings.name)
        return run.returncode, run.stdout + run.stderr

    def test_what_is_valid_but_not_evaluated_is_forwarded_and_no_error(self) -> None:
        for expr in ("increase(a[5m] anchored)", "a + fill(0) b", "rate(a[step()])", "limit_ratio(0.1, a)"):
            status, output = self.check("3.14", expr)
            self.assertEqual(status, 0, output)
            self.assertIn("forwarded", output)

    def test_it_is_an_error_before_the_version_that_brought_it(self) -> None:
        self.assertEqual(self.check("3.5", "a + fill(0) b")[0], 1)
