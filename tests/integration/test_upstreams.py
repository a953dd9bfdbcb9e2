"""Upstreams other than a plain Prometheus of a known version."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from unittest.mock import patch

from programs import find_promtool
from support import EndToEndTest, counters, values_of
from testbed import remote_write
from testbed.bench_servers import VictoriaMetrics
from testbed.client import Client, Instant, Range, Response
from testbed.gateway import Gateway
from testbed.responder import Request
from testbed.series import HOUR, MINUTE, Series, now, ticks
from testbed.servers import Config, Prometheus, Sketchcar

QUERY = "sum(sum_over_time(jobs[5m]))"
TOLD = {"defaults": {"prometheus_version": "3.5"}, "ingest": {"external_labels": {}}}


class Disguise(Gateway):
    """Answers some paths itself: with the given `data`, or with 404 for None."""

    def __init__(self, target: Client, routes: Mapping[str, object]) -> None:
        super().__init__(target)
        self._routes = routes

    def answer(self, request: Request) -> Response:
        if request.target not in self._routes:
            return super().answer(request)
        if (data := self._routes[request.target]) is None:
            return Response(404, {}, b"404 page not found\n")
        return Response(200, {}, json.dumps({"status": "success", "data": data}).encode())


class WithUsualBlocks(Prometheus):
    def command(self) -> Sequence[str]:
        return [flag for flag in super().command() if "block-duration" not in flag]


class UpstreamTest(EndToEndTest):
    def setUp(self) -> None:
        self.end = now() // MINUTE * MINUTE
        self.past = Instant(self.end - 10 * MINUTE)
        self.jobs = counters("jobs", 3, ticks(self.end - HOUR, self.end, MINUTE))

    def filled(self, prometheus: Prometheus) -> Prometheus:
        remote_write.load(self.enterContext(prometheus).client, self.jobs)
        return prometheus

    def beside(self, url: str, settings: Mapping[str, object] | None = None) -> Sketchcar:
        usual = {"upstream": {"url": url}, "queries": [QUERY], "storage": {"retention": "30m"}}
        sketchcar = self.enterContext(Sketchcar(usual | dict(settings or {})))
        sketchcar.wait_until_settled()
        return sketchcar

    def assert_forwards_all(self, sketchcar: Sketchcar, reason: str) -> None:
        remote_write.load(sketchcar.client, self.jobs)
        for expr in (QUERY, "vector(1)"):
            response = sketchcar.client.query(expr, self.past).successful()
            self.assertEqual(response.source, "upstream", expr)
            self.assertIn(reason, response.headers["x-sketchcar-reason"])
        sketchcar.wait_until_settled()
        self.assertEqual(sketchcar.client.get("/-/ready").status, 200)
        self.assertEqual(sketchcar.log().count(reason), 1, sketchcar.log())


class Versions(UpstreamTest):
    def claiming(self, prometheus: Prometheus, version: str) -> str:
        routes = {"/api/v1/status/buildinfo": {"version": version, "revision": "abc"}}
        return self.enterContext(Disguise(prometheus.client, routes)).address.url

    def test_a_feature_flag_must_be_known_to_be_safe(self) -> None:
        prometheus = self.filled(Prometheus(flags=["--enable-feature=exemplar-storage"]))
        sketchcar = self.beside(prometheus.address.url)
        self.assert_same_from("local", prometheus, sketchcar, QUERY, self.past)
        prometheus.flags = [*prometheus.flags, "--enable-feature=use-start-timestamps"]
        prometheus.restart()
        sketchcar.wait_until(lambda: sketchcar.status()["metrics"][0]["why_forwarded"], "the flag to be seen")
        self.assert_forwards_all(sketchcar, "--enable-feature=use-start-timestamps")

    def test_an_unknown_major_version_gets_every_query(self) -> None:
        sketchcar = self.beside(self.claiming(self.filled(Prometheus()), "4.0.0"), TOLD)
        self.assert_forwards_all(sketchcar, "only 2.x and 3.x are known")

    def test_a_newer_minor_version_is_trusted_shape_by_shape(self) -> None:
        prometheus = self.filled(Prometheus())
        sketchcar = self.beside(self.claiming(prometheus, prometheus.version()[0] + ".99.0"))
        self.assert_same_from("upstream", prometheus, sketchcar, QUERY, self.past)
        sketchcar.wait_until(lambda: sketchcar.client.query(QUERY, self.past).source == "local", "the audit")
        self.assert_same_from("local", prometheus, sketchcar, QUERY.replace("5m", "7m"), self.past)
        self.assert_same_from("upstream", prometheus, sketchcar, "max(jobs)", self.past)

    def test_a_newer_minor_version_that_answers_otherwise_is_never_contradicted(self) -> None:
        prometheus = self.filled(Prometheus())
        # Versions 2 and 3 differ on the sample at a window's left edge.
        other_major = "3" if prometheus.version().startswith("2") else "2"
        sketchcar = self.beside(self.claiming(prometheus, f"{other_major}.99.0"))
        self.assert_same_from("upstream", prometheus, sketchcar, QUERY, self.past)
        sketchcar.wait_until(lambda: sketchcar.client.own_metric("sketchcar_audits_total"), "the audit")
        sketchcar.wait_until_settled()
        self.assert_same_from("upstream", prometheus, sketchcar, QUERY, self.past)


class OtherProducts(UpstreamTest):
    def test_victoria_metrics_gets_every_query_and_writes_are_taken(self) -> None:
        # Debian ships it in one package with vmagent.
        beside_vmagent = Path(os.environ.get("VMAGENT", "vmagent")).with_name("victoria-metrics")
        if beside_vmagent.exists() and not VictoriaMetrics.is_wanted():
            self.enterContext(patch.dict(os.environ, VICTORIA_METRICS=str(beside_vmagent)))
        if not VictoriaMetrics.is_wanted():
            self.skipTest("there is no victoria-metrics")
        upstream = self.enterContext(VictoriaMetrics())
        remote_write.load(upstream.client, self.jobs)
        upstream.flush()
        sketchcar = self.beside(upstream.address.url)
        self.assert_forwards_all(sketchcar, "upstream is VictoriaMetrics, which has no remote read")
        sketchcar.wait_until(lambda: values_of(upstream.client.query(QUERY, self.past)), "the samples to show")
        answers = [values_of(server.client.query(QUERY, self.past)) for server in (sketchcar, upstream)]
        self.assertEqual(*answers)

    def test_thanos_query_gets_every_query_whatever_the_settings(self) -> None:
        routes = {
            "/api/v1/status/buildinfo": {"version": "0.39.2", "revision": "abc", "goVersion": "go1.24.0"},
            "/api/v1/status/flags": {"query.lookback-delta": "0s", "query.replica-label": "", "enable-feature": ""},
            "/api/v1/status/runtimeinfo": {"startTime": "2025-01-01T00:00:00Z"},
            "/api/v1/status/config": None,
            "/api/v1/read": None,
        }
        thanos = self.enterContext(Disguise(self.filled(Prometheus()).client, routes))
        sketchcar = self.beside(thanos.address.url, TOLD)
        self.assert_forwards_all(sketchcar, "upstream is Thanos Query, which has no remote read")
        self.assertEqual(sketchcar.status()["backfill"]["requests"], 0)

    def test_mimirs_version_does_not_override_the_setting(self) -> None:
        prometheus = self.filled(Prometheus())
        routes: dict[str, object] = {f"/api/v1/status/{name}": None for name in ("flags", "config", "runtimeinfo")}
        routes["/api/v1/status/buildinfo"] = {"application": "Grafana Mimir", "version": "2.14.2", "features": {}}
        mimir = self.enterContext(Disguise(prometheus.client, routes))
        sketchcar = self.beside(mimir.address.url, TOLD | {"defaults": {"prometheus_version": prometheus.version()}})
        self.assertTrue(prometheus.version().startswith(sketchcar.status()["semantics"]["prometheus_version"] + "."))
        self.assert_same_from("local", prometheus, sketchcar, QUERY, self.past)


class RemoteStores(UpstreamTest):
    """Prometheus reads from a store that has a series of its own, and that is down while Sketchcar starts."""

    def reading_store(self, **entry: object) -> Config:
        self.store = self.enterContext(Prometheus())
        times = ticks(self.end - 20 * HOUR, self.end, MINUTE)
        remote_write.load(self.store.client, [Series.of("jobs", {"pod": "far"}, times, 1000)])
        self.store.stop()
        return {"remote_read": [{"url": f"{self.store.address.url}/api/v1/read"} | entry]}

    def test_with_no_block_yet_the_store_adds_to_every_time(self) -> None:
        prometheus = self.filled(Prometheus(self.reading_store()))
        sketchcar = self.beside(prometheus.address.url)
        self.assertIn("warnings", sketchcar.client.query(QUERY, self.past).json())
        self.store.start()
        self.assert_same_from("upstream", prometheus, sketchcar, QUERY, self.past)
        self.assert_forwards_all(sketchcar, "remote_read store may add to any time")

        prometheus.configure("")
        prometheus.restart()
        sketchcar.wait_until(lambda: sketchcar.client.query(QUERY, self.past).source == "local", "local answers")
        self.assert_same_from("local", prometheus, sketchcar, QUERY, self.past)

    def test_it_is_found_although_the_configuration_is_hidden(self) -> None:
        prometheus = self.filled(Prometheus(self.reading_store(read_recent=True)))
        hiding = self.enterContext(Disguise(prometheus.client, {"/api/v1/status/config": None}))
        self.assert_forwards_all(self.beside(hiding.address.url, TOLD), "remote_read store may add to any time")

    def test_with_required_matchers_it_adds_only_to_their_selectors(self) -> None:
        prometheus = self.filled(Prometheus(self.reading_store(read_recent=True, required_matchers={"pod": "far"})))
        sketchcar = self.beside(prometheus.address.url)
        self.store.start()
        self.assert_same_from("local", prometheus, sketchcar, QUERY, self.past)
        self.assert_same_from("upstream", prometheus, sketchcar, 'jobs{pod="far"}', self.past)

    def test_only_what_prometheus_holds_alone_is_fetched_and_answered(self) -> None:
        prometheus = WithUsualBlocks(self.reading_store())
        times = ticks(self.end - 10 * HOUR, self.end, MINUTE)
        oldest = int(times[0])
        shared_until = oldest + 4 * HOUR
        lines = [f'jobs{{pod="near"}} 1 {time // 1000}' for time in times]
        (prometheus.folder / "history").write_text("\n".join([*lines, "# EOF\n"]))
        command = [str(find_promtool()), "tsdb", "create-blocks-from", "openmetrics", "history", "data"]
        subprocess.run(command, cwd=prometheus.folder, check=True, capture_output=True)
        sketchcar = self.beside(self.enterContext(prometheus).address.url, {"storage": {"retention": "12h"}})
        self.store.start()

        held = sketchcar.status()["metrics"][0]
        self.assertGreater(min(first for first, _ in held["samples"] + held["panes"]) * 1000, shared_until)
        edge = shared_until + 5 * MINUTE
        self.assert_same_from("local", prometheus, sketchcar, QUERY, Range(edge + MINUTE, self.past.time, MINUTE))
        for start in (oldest - HOUR, edge - MINUTE, edge):
            self.assert_same_from("upstream", prometheus, sketchcar, QUERY, Range(start, self.past.time, MINUTE))
        self.assertGreater(values_of(sketchcar.client.query(QUERY, Instant(shared_until)))[0], 1000)
