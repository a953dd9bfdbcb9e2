"""What three edges push to their hub, against a Prometheus that has every sample."""

import json
import shutil
import signal
from contextlib import ExitStack

from support import EndToEndTest, flip_bit, values_of
from testbed import ROOT, remote_write
from testbed.client import Instant, Range, Response, When
from testbed.comparison import Guarantee, compare
from testbed.process import reserve_address
from testbed.regions import PHASE, Regions, hub_config
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

START = round_down(now(), HOUR) - 2 * HOUR
TARGET = Guarantee(relative=0.05, delta=0.01)
SUM = "sum by (service) (sum_over_time(latency_seconds[{}]))"
PEAKS = "max_over_time(latency_seconds[{}])"
RATE = "sum by (service) (rate(requests_total[1m]))"
DEFAULTS = {"window": "10m", "step": "1m", "accuracy_sla": TARGET.relative}
CONFIG = {"defaults": DEFAULTS, "queries": [SUM.format("10m"), RATE, PEAKS.format("10m")]}
GATE: dict[str, object] = {"sub_window_interval": "200ms", "sub_window_epsilon": 0.05}
SILENCE_LIMIT = "5s"  # Longer than a busy machine stalls an edge that is alive.


def at(minute: int) -> int:
    return START + minute * MINUTE


def scraped(minute: int) -> int:
    return at(minute) + PHASE


def since_start(expr: str, minute: int) -> tuple[str, Instant]:
    return expr.format(f"{minute}m{PHASE}ms"), Instant(scraped(minute))


def sum_until(hub: Sketchcar, minute: int) -> Response:
    return hub.client.query(*since_start(SUM, minute))


def alive_edges(hub: Sketchcar) -> list[str]:
    return [edge["id"] for edge in hub.status()["edges"] if edge["alive"]]


class HubTest(EndToEndTest):
    def setUp(self) -> None:
        self.regions = Regions(self.enterContext(ExitStack()), at(-12), at(30))

    def start_edges(self, url: str) -> None:
        self.regions.start_edges(url, {}, **GATE)

    def kill_edges(self) -> None:
        """Leaves a hub with only what was pushed."""
        for edge in self.regions.edges.values():
            edge.kill()

    def settle_with_all(self, hub: Sketchcar) -> None:
        """An edge that has yet to find a new hub is settled with the old one."""
        hub.wait_until(lambda: len(alive_edges(hub)) == len(self.regions.edges), "every edge to be heard")
        hub.wait_until_settled()
        self.regions.settle(hub)

    def advance(self, minute: int, *hubs: Sketchcar) -> None:
        self.regions.feed(scraped(minute))
        self.regions.settle(*hubs)

    def assert_right(self, hub: Sketchcar, expr: str, when: When) -> None:
        actual = hub.client.query(expr, when)
        self.assertNotIn("warnings", actual.json(), expr)
        verdict = compare(self.regions.prometheus.client.query(expr, when), actual, TARGET)
        self.assertEqual(verdict.faults, [], expr)
        self.assertGreater(verdict.points, 0, expr)

    def assert_whole(self, hub: Sketchcar, minute: int) -> None:
        """PEAKS shows that external labels keep the regions' series apart, and that no other label is added."""
        for expr in (SUM, PEAKS):
            self.assert_right(hub, *since_start(expr, minute))
        self.assert_right(hub, RATE, Range(at(0), at(minute - 3), MINUTE))


class Direct(HubTest):
    def start(self, **hub: object) -> Sketchcar:
        address = reserve_address()
        self.start_edges(address.url)
        server = self.regions.start_hub(CONFIG, address, **hub)
        self.regions.settle(server)
        return server

    def test_what_was_acknowledged_survives_kills_on_both_sides(self) -> None:
        hub = self.start()
        self.advance(14, hub)
        self.assert_whole(hub, 14)
        self.kill_edges()
        for _ in ("from frames", "from the checkpoint"):
            hub.restart(signal.SIGKILL)
            self.assert_whole(hub, 14)
        self.assertEqual(alive_edges(hub), [])

        hub.kill()
        for edge in self.regions.edges.values():
            edge.start()
        self.regions.feed(scraped(27))
        edge = self.regions.edges["eu"]
        edge.wait_until(lambda: edge.status()["transmit"]["error"], "the outage to show")
        self.assertFalse(edge.status()["settled"])
        hub.start()
        self.settle_with_all(hub)
        self.kill_edges()
        self.assert_whole(hub, 27)

    def test_edges_restore_a_hub_whose_log_is_damaged(self) -> None:
        hub = self.start()
        self.advance(24, hub)
        hub.kill()
        log = hub.folder / "data/hub-log"
        flip_bit(log, 100)
        content = log.read_bytes()
        hub.start()
        self.settle_with_all(hub)
        self.advance(26, hub)
        self.kill_edges()
        self.assert_whole(hub, 26)
        self.assertEqual((hub.folder / "data/hub-log.unused-1").read_bytes(), content)

    def test_a_dead_edge_is_named_or_the_answer_declined(self) -> None:
        hub = self.start(silence_limit=SILENCE_LIMIT)
        self.advance(12, hub)
        self.regions.edges["us"].kill()
        self.regions.feed(scraped(16), ["ap", "eu"])
        self.regions.settle(hub, regions=["ap", "eu"])
        hub.wait_until(lambda: alive_edges(hub) == ["edge.ap", "edge.eu"], "the edge to be missed")
        self.assertEqual(hub.client.own_metric("sketchcar_edge_alive"), 2)
        (warning,) = sum_until(hub, 16).successful().json()["warnings"]
        self.assertIn('"edge.us" is missing', warning)

        hub.configure(self.regions.hub_config(CONFIG, partial_answers="decline"))
        hub.restart()
        hub.wait_until(lambda: len(alive_edges(hub)) == 2, "the others to return")
        declined = sum_until(hub, 16)
        self.assertEqual(declined.status, 422)
        self.assertIn('"edge.us" is missing', declined.json()["error"])
        self.assert_right(hub, SUM.format("10m"), Instant(at(10)))

    def test_edges_adopt_another_plan(self) -> None:
        hub = self.start()
        self.advance(12, hub)
        added, first_plan = "min(latency_seconds)", hub.status()["plan"]
        hub.configure(self.regions.hub_config({**CONFIG, "queries": [*CONFIG["queries"], added]}))
        hub.reload()
        hub.wait_until(lambda: hub.status()["plan"] != first_plan, "the new plan")
        for edge in self.regions.edges.values():
            edge.wait_until(lambda: edge.status()["transmit"]["plan"] == hub.status()["plan"], "its adoption")
        self.advance(18, hub)
        self.kill_edges()
        self.assert_whole(hub, 18)
        self.assert_right(hub, added, Range(at(9), at(15), MINUTE))

    def test_a_query_is_pushed_from_its_third_view(self) -> None:
        hub = self.start()
        self.advance(24, hub)
        learned, seldom, steps = "avg by (pod) (latency_seconds)", "min(latency_seconds)", Range(at(0), at(20), MINUTE)
        for expr in (learned, seldom, learned, seldom, learned):
            self.assertEqual(Guarantee.stated_by(hub.client.query(expr, steps)), Guarantee())
        self.settle_with_all(hub)
        self.assertEqual([one["expr"] for one in hub.status()["queries"] if one["origin"] == "learned"], [learned])
        answered = hub.client.own_metric("sketchcar_edge_answer_bytes_total")
        self.assert_right(hub, learned, steps)
        self.assertEqual(hub.client.own_metric("sketchcar_edge_answer_bytes_total"), answered)
        self.advance(30, hub)
        self.kill_edges()
        self.assert_right(hub, learned, Range(at(5), at(27), MINUTE))
        self.assertEqual(hub.client.query(seldom, steps).status, 422)

    def test_only_a_window_that_is_set_is_pushed(self) -> None:
        queries = [PEAKS.format("1h"), {"expr": SUM.format("1h"), "window": "1h"}]
        streams = self.regions.start_hub({"defaults": {}, "queries": queries}).status()["streams"]
        self.assertEqual(sorted(stream["kind"] for stream in streams), ["group_windows", "points", "points"])

    def test_a_range_starts_at_the_boundary_on_request(self) -> None:
        hub = self.start()
        self.advance(14, hub)

        def ask(expr: str, when: When, start: str = "boundary") -> Response:
            return hub.client.query(expr, when, sketchcar_range_start=start)

        so_far = ask(SUM.format("10m"), Instant(scraped(14)))
        expected = self.regions.prometheus.client.query(SUM.format("4m1s"), Instant(scraped(14)))
        self.assertEqual(compare(expected, so_far, TARGET).faults, [])
        self.assertIn("covers 4m1s", " ".join(so_far.json()["infos"]))
        steps = Range(at(0), at(10), MINUTE)
        self.assertEqual(ask(RATE, steps).successful().body, hub.client.query(RATE, steps).body)
        self.assertEqual(ask(RATE, Instant(at(9)), "edge").status, 400)

    def test_a_request_chooses_a_band_or_an_exact_answer(self) -> None:
        hub = self.start()
        self.advance(18, hub)
        self.advance(19, hub)  # Too little for the gates to open.
        self.regions.feed(scraped(19) + 10 * SECOND)
        self.regions.settle(hub)
        so_far = SUM.format("9m11s"), Instant(scraped(19) + 10 * SECOND)

        def ask(expr: str, when: When, headers: dict[str, str]) -> Response:
            return hub.client.get(*when.request(expr), headers)

        def choose(answer: str) -> Response:
            return ask(*so_far, {"X-Sketchcar-Answer": answer})

        truths = values_of(self.regions.prometheus.client.query(*so_far))
        for low, truth, high in zip(values_of(choose("lower")), truths, values_of(choose("upper")), strict=True):
            self.assertTrue(low < truth < high, (low, truth, high))
        self.assertEqual([choose(word).status for word in ("upstream", "best")], [422, 400])
        for exact in (choose("exact"), ask(*so_far, {"FromAlert": "true"})):
            self.assertEqual(compare(self.regions.prometheus.client.query(*so_far), exact, Guarantee()).faults, [])
        closed = ask(SUM.format("10m"), Instant(at(10)), {"FromAlert": "true"}).successful()
        self.assertEqual(Guarantee.stated_by(closed), Guarantee())
        self.kill_edges()
        self.assertEqual(choose("exact").status, 422)

    def test_a_dashboards_variable_may_take_any_value(self) -> None:
        forms = [
            "sum by (service) (rate(requests_total{%s}[1m]))",
            "sum(sum_over_time(latency_seconds{%s}[10m]))",
            "avg(latency_seconds{%s})",
            "irate(requests_total{%s}[1m])",
            "latency_seconds{%s} * 2",
        ]
        hub = self.regions.start_hub({"defaults": DEFAULTS, "queries": [form % 'pod=~".*|$pod"' for form in forms]})
        self.start_edges(hub.address.url)
        self.regions.settle(hub)
        self.advance(24, hub)
        self.kill_edges()
        for form in forms:
            for chosen in ('pod="p1"', 'pod=~"p0|p3"', 'pod=~".*"'):
                with self.subTest(form % chosen):
                    self.assert_right(hub, form % chosen, Range(at(10), at(20), 10 * MINUTE))


class BesidePrometheus(EndToEndTest):
    def test_history_arrives_under_upstreams_external_labels_of_the_day(self) -> None:
        prometheus = self.enterContext(Prometheus({"global": {"external_labels": {"site": "old"}}}))
        remote_write.load(prometheus.client, [Series.of("latency_seconds", {}, ticks(at(0), at(20), 15 * SECOND), 7)])
        config = {"defaults": DEFAULTS, "queries": [PEAKS.format("10m")], "storage": {"retention": "4h"}}
        hub = self.enterContext(Sketchcar({**config, "hub": {"edges": ["a"]}}))
        transmit = GATE | {"url": hub.address.url, "edge_id": "a"}
        edge = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}, "transmit": transmit}))

        def series() -> list[tuple[object, str]]:
            rows = hub.client.query(PEAKS.format("10m"), Instant(at(10))).json().get("data", {}).get("result", [])
            return [(row["metric"], row["value"][1]) for row in rows]

        edge.wait_until_settled()
        self.assertEqual(series(), [({"site": "old"}, "7")])
        prometheus.configure({"global": {"external_labels": {"site": "new"}}})
        prometheus.restart()
        edge.wait_until(lambda: series() == [({"site": "new"}, "7")], "the hub to have the new label")


class Alone(EndToEndTest):
    def setUp(self) -> None:
        self.hub = self.enterContext(Sketchcar(hub_config(CONFIG)))

    def test_it_passes_grafanas_check_and_refuses_what_it_cannot_do(self) -> None:
        client = self.hub.client
        self.assertEqual(client.query("1+1", Instant(now())).json()["data"]["result"][1], "2")
        self.assertEqual(values_of(client.query("vector(3)", Instant(now()))), [3])
        client.get("/api/v1/status/buildinfo", {"sketchcar_range_start": "boundary"}).successful()
        self.assertIn("takes no remote write", remote_write.write(client, []).text)
        self.assertEqual(client.get("/api/v1/labels").status, 422)
        self.assertEqual(client.query("unplanned", Instant(now())).status, 422)
        self.assertEqual(client.send("POST", "/sketchcar/v1/frames", b"no frame").status, 400)

    def test_an_unlisted_edge_says_once_why_it_is_refused(self) -> None:
        edge = self.enterContext(Sketchcar({"transmit": GATE | {"url": self.hub.address.url, "edge_id": "stray"}}))
        edge.wait_until(lambda: "not in the hub's hub.edges" in str(edge.status()["transmit"]["error"]), "the refusal")
        self.assertEqual(edge.client.own_metric("sketchcar_transmit_up"), 0)
        self.assertEqual(edge.log().count("not in the hub's hub.edges"), 1)

    def test_plan_shows_the_running_streams(self) -> None:
        arguments = ("plan", "--config", str(self.hub.config_file))
        self.assertEqual(
            json.loads(run_sketchcar(*arguments, "--format=json").stdout)["streams"], self.hub.status()["streams"]
        )
        self.assertRegex(run_sketchcar(*arguments).stdout, r"group_windows of .* epsilon at most 0\.0\d+")

    def test_plan_names_each_querys_family_and_why_a_pinned_one_is_not_used(self) -> None:
        heaviest = "topk(3, sum by (pod) (latency_seconds))"
        cases: list[tuple[dict[str, object], str, list[str]]] = [
            ({"expr": RATE}, "exact", []),
            ({"expr": "quantile(0.9, latency_seconds)"}, "ddsketch", []),
            ({"expr": RATE, "family": "hll"}, "exact", ["unsupported_composition"]),
            ({"expr": heaviest, "family": "count_sketch", "accuracy_sla": "exact"}, "exact", ["target_not_satisfied"]),
            ({"expr": heaviest, "family": "count_sketch"}, "count_sketch", []),
        ]
        self.hub.configure(hub_config({"defaults": DEFAULTS, "queries": [query for query, _, _ in cases]}))
        report = json.loads(run_sketchcar("plan", "--config", str(self.hub.config_file), "--format=json").stdout)
        for (query, family, reasons), planned in zip(cases, report["queries"], strict=True):
            self.assertEqual(
                (planned["family"], [each["reason"] for each in planned["rejected"]]), (family, reasons), query
            )
        self.assertLessEqual({"width", "depth"}, planned["params"].keys())

    def test_bad_settings_are_named(self) -> None:
        edge = {"url": "http://127.0.0.1:1", "edge_id": "a"}
        cases: list[tuple[dict[str, object], str]] = [
            ({"transmit": {"url": edge["url"]}}, "edge_id"),
            ({"transmit": edge | {"url": "tcp://127.0.0.1:1"}}, "transmit.url: write"),
            ({"transmit": edge | {"url": "nats://127.0.0.1:1,"}}, "transmit.url: write nats://"),
            ({"transmit": edge | {"sub_window_epsilon": "1"}}, "below 1"),
            ({"transmit": edge | {"sub_window_epsilon": "-0.1"}}, "sub_window_epsilon"),
            ({"transmit": edge | {"sub_window_interval": "0"}}, "sub_window_interval"),
            ({"transmit": edge | {"sub_window_interval": "10m"}, **CONFIG}, "shorter than the window"),
            ({"hub": {"edges": ["a", "a"]}}, "listed twice"),
            ({"hub": {"edges": []}}, "list each edge"),
            (hub_config({}, url=edge["url"]), "hub.url: write nats://"),
            (hub_config({}, url="nats://127.0.0.1:1", shard=2, shards=2), "below shards"),
            (hub_config({}, jetstream_domain="centre"), "this is for NATS"),
            (hub_config({}, url="nats://127.0.0.1:1", jetstream_domain="a.b"), "no blank, dot"),
            ({"transmit": edge | {"url": "nats://127.0.0.1:1", "creds_file": "absent.creds"}}, "creds_file"),
            (hub_config({}, site_timeout="0"), "site_timeout"),
            (hub_config({}, shards=2), "only through NATS"),
            (hub_config({}, partial_answers="maybe"), "decline"),
            (hub_config({"transmit": edge}), "cannot be an edge"),
            (hub_config({"upstream": {"url": edge["url"]}}), "no upstream"),
        ]
        for config, complaint in cases:
            with self.subTest(complaint):
                self.hub.configure(config)
                run = run_sketchcar("check", str(self.hub.config_file))
                self.assertNotEqual(run.returncode, 0)
                self.assertIn(complaint, run.stderr)


class SavedExamples(EndToEndTest):
    """Files that each version wrote for this plan, after edge "a" had sent it a gauge that stood at 7."""

    PLAN: dict[str, object] = {
        "defaults": DEFAULTS,
        "queries": [PEAKS.format("10m"), {"expr": SUM.format("10m"), "family": "cms"}],
        "hub": {"edges": ["a"]},
    }
    MOMENT = 1_700_000_400 * SECOND

    def start_from(self, config: dict[str, object], *examples: str) -> Sketchcar:
        server = Sketchcar(config)
        (server.folder / "data").mkdir()
        for example in examples:
            shutil.copy(ROOT / "tests/integration/examples" / example, server.folder / "data" / example[:-2])
        return self.enterContext(server)

    def test_a_hubs_log_opens_whole_and_is_written_again(self) -> None:
        for examples in (("hub-log-1", "hub-sizing-1"), ("hub-log-2",)):
            hub = self.start_from(self.PLAN, *examples)
            for source in (examples[0], "its checkpoint"):
                with self.subTest(source):
                    answers = (hub.client.query(expr.format("10m"), Instant(self.MOMENT)) for expr in (PEAKS, SUM))
                    self.assertEqual(list(map(values_of, answers)), [[7], [280]])
                    self.assertNotRegex(hub.log(), "warning|error")
                hub.restart()

    def test_an_edge_passes_over_the_plan_that_it_once_saved(self) -> None:
        hub = self.start_from(self.PLAN)
        edge = self.start_from({"transmit": {"url": hub.address.url, "edge_id": "a"}}, "followed-plan-1")
        edge.wait_until(lambda: edge.status()["transmit"]["plan"] == hub.status()["plan"], "the hub's plan")
