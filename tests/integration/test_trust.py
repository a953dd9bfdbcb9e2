"""Audits, shadow mode, choices of answer and named queries, beside a real Prometheus."""

import itertools
import unittest
from collections.abc import Mapping, Sequence

import numpy as np

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant, Range, Response, When
from testbed.process import Address, reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

NOW = round_down(now(), MINUTE)
SCRAPES = ticks(NOW - HOUR, NOW, 15 * SECOND)
PAST = Range(NOW - 30 * MINUTE, NOW - 5 * MINUTE, MINUTE)
AUDIT_ALL = {"audit_share": 1, "audit_interval": "0", "audit_max_load": 1}
MEDIAN = {"expr": "quantile(0.5, latency)", "family": "ddsketch", "step": "1m"}

prometheus = Prometheus()


def gauges(name: str, values: Sequence[float]) -> list[Series]:
    return [Series.of(name, {"pod": f"p{pod}"}, SCRAPES, value) for pod, value in enumerate(values)]


def setUpModule() -> None:
    unittest.enterModuleContext(prometheus)
    latencies = list(np.random.default_rng(1).lognormal(0, 1, 1500))
    data = gauges("latency", latencies) + gauges("tied", [1] * 30) + gauges("balance", [1e16, 1, -1e16, 1] * 3)
    remote_write.load(prometheus.client, data)


class Trust(EndToEndTest):
    def start(self, queries: Sequence[Mapping[str, object]], address: Address | None = None, **trust: object) -> None:
        settings = {"upstream": {"url": prometheus.address.url}, "storage": {"retention": "1h"}, "trust": trust}
        # No probes of access, so that Prometheus's count of queries is the audits' alone.
        security = {"allow_unauthenticated_reads": True}
        self.sketchcar = self.enterContext(
            Sketchcar(settings | {"queries": list(queries), "security": security}, address)
        )
        self.client = self.sketchcar.client
        self.sketchcar.wait_until_settled()

    def audits(self, **labels: str) -> float:
        return self.client.own_metric("sketchcar_audits_total", **labels)

    def wait_for_audits(self, count: int) -> None:
        self.sketchcar.wait_until(lambda: self.audits() >= count, f"{count} audits")

    def ask_median(self, headers: Mapping[str, str] | None = None, **extra: str) -> Response:
        path, parameters = Instant(PAST.end).request(MEDIAN["expr"])
        return self.client.get(path, {**parameters, **extra}, headers)

    def test_other_values_than_prometheus_has_are_caught_and_repaired(self) -> None:
        expr, times = "sum(level)", ticks(now(), now() + 6 * MINUTE, 15 * SECOND)
        when = Instant(int(times[-8]))
        self.start([{"expr": expr}], None, **AUDIT_ALL)
        remote_write.load(prometheus.client, [Series.of("level", {}, times, 10)])
        remote_write.stream(self.client, [Series.of("level", {}, times, 11)])
        self.sketchcar.wait_until_settled()
        self.assertEqual(values_of(self.client.query(expr, when)), [11])

        self.wait_for_audits(1)
        self.assertEqual(self.audits(result="violated"), 1)
        self.assertAlmostEqual(self.client.own_metric("sketchcar_audit_observed_error"), 0.1)
        self.sketchcar.wait_until_settled()
        self.assert_same_from("upstream", prometheus, self.sketchcar, expr, when)
        self.assert_same_from("local", prometheus, self.sketchcar, "max(level)", when)

    def test_right_answers_raise_no_alarm(self) -> None:
        kll = {"expr": "quantile(0.9, latency)", "family": "kll", "rank_sla": 0.05, "step": "1m"}
        exact = ["topk(3, tied)", "sum by (pod) (bottomk(3, tied * 2))", "sum(balance * 1)", "1 / avg(balance + 0)"]
        exact += ["sum(tied @ end())", "scalar(sum(tied offset -1m))", "max_over_time(sum(balance * 1)[5m:1m])"]
        self.start([kll, *({"expr": expr} for expr in exact)], None, **AUDIT_ALL)
        times: list[When] = [PAST, Instant(PAST.end)]
        cases = itertools.product([str(kll["expr"]), *exact], times)
        for count, (expr, when) in enumerate(cases, 1):
            self.assertEqual(self.client.query(expr, when).source, "local", expr)
            self.wait_for_audits(count)
            self.assertEqual(self.audits(result="agreed") + self.audits(result="excused"), count, expr)
        self.assertGreater(self.audits(result="excused"), 0)
        entries = self.client.get("/sketchcar/v1/queries").json()["queries"]
        self.assertGreater(max(entry["stated"]["rank"] for entry in entries), 0)
        self.assertTrue(all(entry["speedup"] > 0 for entry in entries))

    def test_shadow_mode_compares_the_replies_that_it_serves(self) -> None:
        def replays() -> float:
            return prometheus.client.own_metric("prometheus_http_requests_total", handler="/api/v1/query_range")

        self.start([MEDIAN], mode="shadow")
        before = replays()
        self.assert_same_from("upstream", prometheus, self.sketchcar, MEDIAN["expr"], PAST)
        for encoding in ["identity", "gzip"]:
            self.assertEqual(self.ask_median({"Accept-Encoding": encoding}).source, "upstream")
        self.wait_for_audits(3)
        self.assertEqual(self.audits(result="agreed"), 3)
        self.assertEqual(replays() - before, 2, "the test's own request, and the forwarded one")
        observed = self.client.own_metric("sketchcar_audit_observed_error")
        self.assertTrue(0 < observed <= self.client.own_metric("sketchcar_audit_stated_error"), observed)

    def test_a_request_chooses_its_answer(self) -> None:
        self.start([MEDIAN])
        [truth] = values_of(prometheus.client.query(MEDIAN["expr"], Instant(PAST.end)))
        [lower], [usual], [upper] = (values_of(self.ask_median(sketchcar_answer=end)) for end in ["lower", "", "upper"])
        self.assertTrue(lower < truth < upper and lower < usual < upper and usual != truth, (lower, usual, upper))
        for headers in [{"X-Sketchcar-Answer": "Exact"}, {"FromAlert": "true"}]:
            self.assertAlmostEqual(values_of(self.ask_median(headers))[0], truth, 12)
        self.assertEqual(values_of(self.ask_median({"FromAlert": "true"}, sketchcar_answer="approximate")), [usual])
        self.assertEqual(self.ask_median(sketchcar_answer="upstream").source, "upstream")
        self.assertEqual(self.ask_median(sketchcar_answer="exakt").status, 400)
        self.assertIn("pod", self.client.get("/api/v1/labels", {"sketchcar_answer": "lower"}).json()["data"])

    def test_alerts_can_opt_in(self) -> None:
        self.start([MEDIAN], alerts="approximate")
        self.assertIn("infos", self.ask_median({"FromAlert": "true"}).json())

    def test_prometheus_scrapes_named_queries(self) -> None:
        address, odd = reserve_address(), 'a "quoted"\\\nline'
        ahead = ticks(now() - 5 * MINUTE, now() + 5 * MINUTE, 15 * SECOND)
        remote_write.load(prometheus.client, [Series.of("share", {"job": odd}, ahead, 0.1 + 0.2)])
        named = {
            "job:share": "max_over_time(share[1h] offset 1m)",
            "forwarded": "sum(count_over_time(share[9h] offset -5h))",
            "broken": "sum(tied offset 10m) / on () tied offset 10m",
            "nothing": "share < 0",
        }
        self.start([{"name": name, "expr": expr} for name, expr in named.items()], address)
        job = {"job_name": "named", "metrics_path": "/sketchcar/v1/published", "honor_labels": True}
        job |= {"scrape_interval": "1s", "static_configs": [{"targets": [str(address)]}]}
        scraper = self.enterContext(Prometheus({"scrape_configs": [job]}))

        # A later scrape may time out and leave everything stale, so the questions are about one that succeeded.
        def successes() -> list[float]:
            return values_of(scraper.client.query("max_over_time((timestamp(up) and up == 1)[5m:1s])", Instant(now())))

        scraper.wait_until(successes, "a scrape")
        when = Instant(round(successes()[0] * SECOND))
        [row] = scraper.client.query("job:share", when).json()["data"]["result"]
        self.assertEqual((row["metric"]["job"], float(row["value"][1])), (odd, 0.1 + 0.2))
        expected = {
            'sketchcar_published_source{name="job:share",source="local"}': [1],
            'sketchcar_published_bound{name="job:share"}': [0, 0, 0],
            'sketchcar_published_source{name="forwarded",source="upstream"}': [1],
            'sketchcar_published_series{name="nothing"}': [0],
            'sketchcar_published_success{name!="broken"}': [1, 1, 1],
            'sketchcar_published_success{name="broken"}': [0],
            "broken": [],
        }
        self.assertEqual({expr: values_of(scraper.client.query(expr, when)) for expr in expected}, expected)
        self.assertRegex(self.client.get("/sketchcar/v1/published").text, "# Failed: broken: .*duplicate series")

    def test_bad_settings_are_refused(self) -> None:
        cases = {
            "queries: [{name: 1st, expr: up}]": "not a metric name",
            "queries: [{name: sketchcar_up, expr: up}]": "reserved",
            "queries: [{name: a, expr: up}, {name: a, expr: down}]": "is taken by",
            "trust: {audit_share: 5}": "above 1",
            "trust: {audit_max_load: 0}": "audit_share: 0",
        }
        for text, complaint in cases.items():
            (file := prometheus.folder / "sketchcar.yml").write_text(text)
            run = run_sketchcar("check", str(file))
            self.assertEqual(run.returncode, 1, text)
            self.assertIn(complaint, run.stderr)
