"""Label names, label values and series, beside a real Prometheus and with no upstream."""

from collections.abc import Callable

from history import RATE, BesideHistory, shop
from testbed import remote_write
from testbed.client import Client, Parameters, Response, seconds_text
from testbed.gateway import Gateway
from testbed.series import HOUR, MINUTE, Series, now
from testbed.servers import Sketchcar

LABELS, PODS, NAMES, SERIES = (
    f"/api/v1/{end}" for end in ("labels", "label/pod/values", "label/__name__/values", "series")
)
MATCHES = [
    ["orders_total"],
    ['{pod="a"}'],
    ['up{pod=~"e.*|l.*"}', 'orders_total{code!="200", pod="b"}'],
    ['{__name__=~"q.*", code=""}'],
    ["no_such_metric"],
]

Send = Callable[[Client, str, Parameters], Response]


def between(start: int, end: int) -> dict[str, str]:
    return {"start": seconds_text(start), "end": seconds_text(end)}


def items_of(response: Response) -> list[object]:
    """Series come in no fixed order."""
    data = response.successful().json()["data"]
    return [*sorted(sorted(item.items()) for item in data)] if data and isinstance(data[0], dict) else [*data]


class LookUps(BesideHistory):
    def setUp(self) -> None:
        self.start_prometheus(4 * HOUR)
        self.whole = between(self.start + MINUTE, self.past.end)
        self.version = tuple(int(part) for part in self.prometheus.version().split(".")[:2])

    def assert_same(self, source: str, path: str, parameters: Parameters, send: Send = Client.get) -> list[object]:
        expected, actual = (send(server.client, path, parameters) for server in (self.prometheus, self.sketchcar))
        self.assertEqual(items_of(actual), items_of(expected), f"{path} {parameters}")
        self.assertEqual(actual.json().get("warnings"), expected.json().get("warnings"))
        self.assertEqual(actual.source, source, f"{path} {parameters}: {actual.headers.get('x-sketchcar-reason')}")
        return items_of(actual)

    def assert_all_local(self) -> None:
        for path in (LABELS, PODS, NAMES):
            self.assertTrue(self.assert_same("local", path, self.whole))
        self.assertEqual(self.assert_same("local", "/api/v1/label/unheard_of/values", self.whole), [])
        for matches in MATCHES:
            for path in (LABELS, PODS, NAMES, SERIES):
                self.assert_same("local", path, {**self.whole, "match[]": matches})
            for path in (LABELS, SERIES):
                self.assert_same("local", path, {**self.whole, "match[]": matches}, Client.post)
        # Prometheus may add what has no sample in the range.
        first, last = between(self.start + MINUTE, self.start + HOUR), between(self.past.end - HOUR, self.past.end)
        for times, pods in ((first, ["a", "b", "early"]), (last, ["a", "b", "late"])):
            ours = self.sketchcar.client.get(PODS, times)
            self.assertEqual((ours.source, items_of(ours)), ("local", pods))
            self.assertLessEqual(set(pods), set(items_of(self.prometheus.client.get(PODS, times))))

    def assert_bad_parameters_are_refused(self) -> None:
        cases: list[tuple[str, Parameters]] = [
            (SERIES, self.whole),
            (SERIES, {"match[]": "sum(up)"}),
            (SERIES, {"match[]": "up offset 1m"}),
            (SERIES, {"match[]": '{pod=""}'}),
            (LABELS, {"match[]": "up{"}),
            (LABELS, {"start": "yesterday"}),
            (PODS, {"end": "1e"}),
            ("/api/v1/label/%ff/values", {}),
        ]
        if self.version >= (2, 51):
            cases += [(LABELS, {"limit": "-1"}), (PODS, {"limit": "few"})]
        for path, parameters in cases:
            with self.subTest(path, parameters=parameters):
                expected, actual = (each.client.get(path, parameters) for each in (self.prometheus, self.sketchcar))
                self.assertEqual(expected.status, 400)
                self.assert_promise_kept(expected, actual, path)

    def test_beside_prometheus(self) -> None:
        self.start_sketchcar()
        self.assert_all_local()
        self.assert_bad_parameters_are_refused()
        self.assert_same("local", PODS, {"end": self.whole["end"]})
        self.assertEqual(self.assert_same("local", PODS, between(self.start - 9 * HOUR, self.start - 8 * HOUR)), [])

    def test_with_no_upstream(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({"defaults": {"prometheus_version": self.prometheus.version()}}))
        remote_write.stream(self.sketchcar.client, shop(self.start, self.end), MINUTE)
        earlier = self.sketchcar.client.get(PODS, between(self.start - HOUR, self.start + HOUR))
        self.assertEqual(items_of(earlier), ["a", "b", "early"])
        self.assertIn("may lack some values", earlier.json()["warnings"][0])
        self.assert_all_local()
        self.assert_bad_parameters_are_refused()

    def test_a_limit_cuts_where_prometheus_knows_of_limits(self) -> None:
        self.start_sketchcar()
        for path in (LABELS, PODS, SERIES):
            whole = self.assert_same("local", path, {**self.whole, "match[]": "orders_total", "limit": "0"})
            parameters = {**self.whole, "match[]": "orders_total", "limit": "2"}
            expected, actual = (each.client.get(path, parameters) for each in (self.prometheus, self.sketchcar))
            self.assertEqual(actual.source, "local")
            self.assertEqual(len(items_of(actual)), len(items_of(expected)))
            self.assertEqual(actual.json().get("warnings"), expected.json().get("warnings"))
            self.assertEqual([item for item in items_of(actual) if item not in whole], [])

    def test_names_and_values_beyond_ascii(self) -> None:
        labels = {"city": "Zürich 東京"} | ({"k8s.pod_näme": "x"} if self.version >= (3, 0) else {})
        remote_write.load(self.prometheus.client, [Series.of("visits", labels, [self.end - HOUR], 1)])
        self.start_sketchcar()
        self.assertEqual(self.assert_same("local", "/api/v1/label/city/values", self.whole), [labels["city"]])
        self.assertLessEqual(set(labels), set(self.assert_same("local", LABELS, self.whole)))
        self.assertTrue(self.assert_same("local", SERIES, {**self.whole, "match[]": '{city=~"Z.rich.*"}'}))
        escaped = self.assert_same("local", "/api/v1/label/U__k8s_2e_pod__n_e4_me/values", self.whole)
        self.assertEqual(escaped, ["x"] if self.version >= (3, 0) else [])
        if self.version >= (3, 0):
            self.assertEqual(self.assert_same("local", "/api/v1/label/k8s.pod_n%C3%A4me/values", self.whole), ["x"])

    def test_one_that_ends_now_has_a_series_that_only_prometheus_has_yet(self) -> None:
        self.start_sketchcar()
        newborn = Series.of("newborn", {"pod": "new", "fresh": "yes"}, [now()], 1)
        remote_write.load(self.prometheus.client, [newborn])
        ranges: list[Parameters] = [between(self.start, now()), {}]
        for times in ranges:
            self.assertIn("new", self.assert_same("mixed", PODS, times))
            self.assertIn("newborn", self.assert_same("mixed", NAMES, times))
            self.assertIn("fresh", self.assert_same("mixed", LABELS, times, Client.post))
            found = self.assert_same("mixed", SERIES, {**times, "match[]": '{pod=~"new|early"}'})
            self.assertIn(sorted(newborn.labels.items()), found)

    def test_a_proxy_that_refuses_only_look_ups_is_obeyed(self) -> None:
        gateway = self.enterContext(Gateway(self.prometheus.client))
        self.start_sketchcar(gateway.address.url)
        self.assert_same("local", PODS, self.whole)
        gateway.refuses = lambda target, _: target.startswith(("/api/v1/series", "/api/v1/label/"))
        self.sketchcar.wait_until(lambda: self.sketchcar.client.get(PODS, self.whole).status != 200, "the new rule")
        for path in (PODS, SERIES):
            refused = self.sketchcar.client.get(path, {**self.whole, "match[]": "up"})
            self.assertEqual((refused.status, refused.text), (422, "the gateway refuses this"))
        self.assert_local(RATE, self.past)
