"""What Sketchcar passes on to Prometheus, what it refuses to, and what it does when Prometheus is away."""

import gzip

from support import FORWARDED, EndToEndTest
from testbed import remote_write
from testbed.client import Client, Instant, Parameters, Range, Response
from testbed.gateway import Gateway
from testbed.relay import Relay
from testbed.responder import Request
from testbed.rough import rough_data
from testbed.series import HOUR, MINUTE, now, round_down
from testbed.servers import Prometheus, Sketchcar

PLANNED = "sum by (zone) (rate(requests_total[5m]))"
END = round_down(now(), MINUTE) - MINUTE  # With no stream, backfill stays a little behind the clock.
LAST_HALF_HOUR = Range(END - 30 * MINUTE, END, MINUTE)


class HidingGateway(Gateway):
    def answer(self, request: Request) -> Response:
        return Response(404, {}, b"hidden") if "runtimeinfo" in request.target else super().answer(request)


class Proxy(EndToEndTest):
    prometheus: Prometheus
    upstream: Relay
    sketchcar: Sketchcar

    @classmethod
    def setUpClass(cls) -> None:
        cls.prometheus = cls.enterClassContext(Prometheus(flags=["--web.enable-admin-api", "--web.enable-lifecycle"]))
        remote_write.load(cls.prometheus.client, rough_data(END - HOUR, END, seed=1))
        cls.upstream = cls.enterClassContext(Relay(cls.prometheus.address))
        settings = {"upstream": {"url": cls.upstream.address.url}, "queries": [{"expr": PLANNED}]}
        cls.sketchcar = cls.enterClassContext(Sketchcar(settings))
        cls.sketchcar.wait_until_settled()

    def assert_same_bytes(self, method: str, path: str, parameters: Parameters) -> None:
        with self.subTest(f"{method} {path} {str(parameters)[:80]}"):
            expected, actual = (
                server.client.get(path, parameters) if method == "GET" else server.client.post(path, parameters)
                for server in (self.prometheus, self.sketchcar)
            )
            self.assertEqual((actual.status, actual.text), (expected.status, expected.text))
            self.assertEqual(actual.headers["content-type"], expected.headers["content-type"])

    def test_lookups_are_those_of_prometheus(self) -> None:
        span = {"start": str((END - HOUR) // 1000), "end": str(END // 1000)}
        for method in ("GET", "POST"):
            # Prometheus sorts the series only if there are several selectors.
            for matches in (["odd"] * 2, ["pod_info"] * 2, ['odd{path="a.b|c+"}', 'special{zone="a"}'], ["{"]):
                self.assert_same_bytes(method, "/api/v1/series", {**span, "match[]": matches})
                self.assert_same_bytes(method, "/api/v1/labels", {**span, "match[]": matches})
        for path in ("label/__name__/values", "label/path/values", "metadata", "rules", "status/buildinfo"):
            self.assert_same_bytes("GET", f"/api/v1/{path}", {})
        self.assert_same_bytes("GET", "/api/v1/label/pod/values", {**span, "match[]": 'pod_info{zone="b"}'})
        self.assert_same_bytes("GET", "/api/v1/query_exemplars", {**span, "query": "test"})

    def test_odd_queries_get_the_bytes_of_prometheus(self) -> None:
        for method in ("GET", "POST"):
            for expr in ('odd{path="a.b|c+"} + 1', 'odd{path=~"/søk/.*|<b>&amp;.*"}', "sum(odd"):
                self.assert_same_bytes(method, *LAST_HALF_HOUR.request(expr))
        many_pods = "|".join(f"pod-{number}" for number in range(3000))
        self.assert_same_bytes("POST", *LAST_HALF_HOUR.request(f'unplanned{{pod=~"{many_pods}"}}'))
        self.assert_same_from("upstream", self.prometheus, self.sketchcar, FORWARDED, Instant(END))

    def test_a_compressed_answer_is_compressed_once(self) -> None:
        path = "/api/v1/status/config"
        response = self.sketchcar.client.send("GET", path, headers={"Accept-Encoding": "gzip"})
        self.assertEqual(response.headers.get("content-encoding"), "gzip")
        self.assertEqual(gzip.decompress(response.body), self.prometheus.client.get(path).body)

    def test_bad_parameters_get_the_errors_of_prometheus(self) -> None:
        path, good = LAST_HALF_HOUR.request(PLANNED)
        for bad in ({"step": "0"}, {"step": "0.1"}, {"step": "soon"}, {"end": "1"}, {"start": ""}, {"query": ""}):
            with self.subTest(bad):
                expected, actual = (
                    each.client.get(path, {**good, **bad}) for each in (self.prometheus, self.sketchcar)
                )
                self.assertEqual(expected.status, 400)
                self.assert_promise_kept(expected, actual, path)

    def test_grafanas_health_check_passes(self) -> None:
        response = self.sketchcar.client.post("/api/v1/query", {"query": "1+1", "time": "4"})
        self.assertEqual(response.successful().json()["data"], {"resultType": "scalar", "result": [4, "2"]})

    def test_admin_and_lifecycle_routes_are_refused(self) -> None:
        delete = "admin/tsdb/delete_series?match[]=unplanned"
        targets = ["/-/quit", "/-/reload", "/api/v1/admin/tsdb/snapshot", f"/api/v1/{delete}", f"/api/v1/x/../{delete}"]
        for method in ("GET", "POST", "PUT"):
            for target in targets:
                with self.subTest(f"{method} {target}"):
                    response = self.sketchcar.client.send(method, target, b"")
                    self.assertIn(response.status, (403, 404, 405))
                    self.assertNotEqual(response.source, "upstream")
        self.assert_same_from("upstream", self.prometheus, self.sketchcar, FORWARDED, Instant(END))

    def test_local_answers_go_on_while_upstream_is_down(self) -> None:
        self.upstream.cut()
        self.addCleanup(self.upstream.restore)
        client = self.sketchcar.client
        for response in (client.query(FORWARDED, Instant(END)), client.get("/api/v1/metadata")):
            self.assertEqual(response.status, 503)
            self.assertIn(str(self.upstream.address), response.json()["error"])
        self.assert_same_from("local", self.prometheus, self.sketchcar, PLANNED, LAST_HALF_HOUR)
        self.assertEqual(client.get("/-/healthy").status, 200)

    def test_an_outage_is_over_for_the_very_next_request(self) -> None:
        self.addCleanup(self.upstream.restore)
        for _ in range(3):
            self.upstream.cut()
            self.sketchcar.wait_until(lambda: self.sketchcar.status()["upstream"]["error"], "the outage to be noticed")
            self.upstream.restore()
            self.assert_same_from("upstream", self.prometheus, self.sketchcar, FORWARDED, Instant(END))
            self.assert_same_bytes("GET", "/api/v1/label/path/values", {})

    def test_the_past_is_served_behind_a_gateway_that_answers_a_route_itself(self) -> None:
        path = self.enterContext(Relay(self.prometheus.address))
        gateway = self.enterContext(HidingGateway(Client(path.address.url)))
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": gateway.address.url}}))
        sketchcar.wait_until_settled()
        to_now = Range(now() - 30 * MINUTE, now(), MINUTE)
        sketchcar.wait_until(lambda: sketchcar.client.query(PLANNED, LAST_HALF_HOUR).source == "local", "access")

        def cut_within_a_probe(target: str, _: bytes) -> bool:
            if target.startswith("/api/v1/series") and "sketchcar_access_probe" in target:
                path.cut()
            return False

        gateway.refuses = cut_within_a_probe
        sketchcar.wait_until(lambda: sketchcar.status()["upstream"]["error"], "the outage to be noticed")
        for response in (sketchcar.client.query(PLANNED, to_now), sketchcar.client.get("/api/v1/label/zone/values")):
            self.assertIn("out of reach", response.successful().json()["warnings"][0])
