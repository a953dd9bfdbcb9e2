"""Three edges and their hubs, over HTTP and NATS, against a Prometheus that has every sample."""

import json
import shutil
import signal
from contextlib import ExitStack

from support import EndToEndTest, flip_bit, values_of
from testbed import ROOT, remote_write
from testbed.client import Instant, Range, Response, When
from testbed.comparison import Guarantee, compare
from testbed.nats import Nats, nats_cluster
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

    def start_edges(self, url: str, *own_queries: str) -> None:
        """With no queries of their own, they keep only what the hub has yet to get."""
        self.regions.start_edges(url, {"queries": list(own_queries)}, **GATE)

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
    def start(self, *edges_queries: str, **hub: object) -> Sketchcar:
        address = reserve_address()
        self.start_edges(address.url, *edges_queries)
        server = self.regions.start_hub(CONFIG, address, **hub)
        self.regions.settle(server)
        return server

    def test_what_was_acknowledged_survives_kills_on_both_sides(self) -> None:
        hub = self.start()
        self.advance(14, hub)
        self.assert_whole(hub, 14)
        for edge in self.regions.edges.values():
            edge.kill()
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
        self.regions.settle(hub)
        self.assert_whole(hub, 27)

    def test_edges_restore_a_hub_whose_log_is_damaged(self) -> None:
        hub = self.start("latency_seconds", "requests_total")
        self.advance(24, hub)
        hub.kill()
        log = hub.folder / "data/hub-log"
        flip_bit(log, 100)
        content = log.read_bytes()
        hub.start()
        self.advance(26, hub)
        self.assert_whole(hub, 26)
        self.assertEqual(len(values_of(self.regions.edges["eu"].client.query("requests_total", Instant(at(9))))), 4)
        self.assertEqual((hub.folder / "data/hub-log.unused-1").read_bytes(), content)
        self.assertGreater(hub.client.own_metric("sketchcar_edge_resyncs_total"), 0)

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
        declined = sum_until(hub, 16)
        self.assertEqual(declined.status, 422)
        self.assertIn('"edge.us" is missing', declined.json()["error"])
        self.assert_right(hub, SUM.format("10m"), Instant(at(10)))

    def test_edges_adopt_another_plan(self) -> None:
        hub = self.start()
        self.advance(12, hub)
        added, first_plan = "min(latency_seconds)", hub.status()["plan"]
        self.assertEqual(hub.client.query(added, Instant(at(9))).status, 422)
        hub.configure(self.regions.hub_config({**CONFIG, "queries": [*CONFIG["queries"], added]}))
        hub.reload()
        hub.wait_until(lambda: hub.status()["plan"] != first_plan, "the new plan")
        for edge in self.regions.edges.values():
            edge.wait_until(lambda: edge.status()["transmit"]["plan"] == hub.status()["plan"], "its adoption")
            self.assertIn(f"the frame follows plan {first_plan}", edge.log())
        self.advance(18, hub)
        self.assert_whole(hub, 18)
        self.assert_right(hub, added, Range(at(9), at(15), MINUTE))

    def test_a_sketch_is_sized_from_the_edges_profiles_and_keeps_its_size(self) -> None:
        hub = self.regions.start_hub({"defaults": DEFAULTS, "queries": [{"expr": SUM.format("10m"), "family": "cms"}]})
        self.start_edges(hub.address.url, "latency_seconds")
        self.regions.settle(hub)
        self.advance(14, hub)
        hub.wait_until(lambda: "cms" in [stream["family"] for stream in hub.status()["streams"]], "a sketch")
        self.advance(18, hub)
        plan = hub.status()["plan"]
        for edge in self.regions.edges.values():
            edge.kill()
        hub.restart(signal.SIGKILL)
        self.assertEqual(hub.status()["plan"], plan)
        self.assert_right(hub, *since_start(SUM, 18))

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
        self.assertEqual([choose(word).status for word in ("exact", "upstream", "best")], [422, 422, 400])
        self.assertEqual(ask(*so_far, {"FromAlert": "true"}).status, 422)
        closed = ask(SUM.format("10m"), Instant(at(10)), {"FromAlert": "true"}).successful()
        self.assertEqual(Guarantee.stated_by(closed), Guarantee())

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
        self.assertEqual(client.send("POST", "/sketchcar/v1/frames", b"no frame").status, 503)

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
        total = SUM.format("10m")
        cases: list[tuple[dict[str, object], str, list[str]]] = [
            ({"expr": RATE}, "exact", []),
            ({"expr": "quantile(0.9, latency_seconds)"}, "ddsketch", []),
            ({"expr": RATE, "family": "hll"}, "exact", ["unsupported_composition"]),
            ({"expr": total, "family": "cms"}, "exact", ["missing_input_guarantee"]),
            ({"expr": total, "family": "cms", "hints": {"l1": 1e9, "smallest": 1}}, "exact", ["target_not_satisfied"]),
            ({"expr": total, "family": "cms", "hints": {"groups": 2, "l1": 10, "smallest": 4}}, "cms", []),
        ]
        self.hub.configure(hub_config({"defaults": DEFAULTS, "queries": [query for query, _, _ in cases]}))
        report = json.loads(run_sketchcar("plan", "--config", str(self.hub.config_file), "--format=json").stdout)
        for (query, family, reasons), planned in zip(cases, report["queries"], strict=True):
            self.assertEqual(
                (planned["family"], [each["reason"] for each in planned["rejected"]]), (family, reasons), query
            )
        self.assertEqual(planned["params"].keys(), {"width", "depth"})
        self.assertEqual(planned["profile"], {"groups": 2, "l1": 10, "smallest": 4})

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
    """Files that version 1 wrote for this plan, after edge "a" had sent it a gauge that stood at 7."""

    PLAN: dict[str, object] = {
        "defaults": DEFAULTS,
        "queries": [PEAKS.format("10m"), {"expr": SUM.format("10m"), "family": "cms"}],
        "hub": {"edges": ["a"]},
    }
    MOMENT = 1_700_000_400 * SECOND

    def start_from(self, config: dict[str, object], *names: str) -> Sketchcar:
        server = Sketchcar(config)
        (server.folder / "data").mkdir()
        for name in names:
            shutil.copy(ROOT / f"tests/integration/examples/{name}-1", server.folder / "data" / name)
        return self.enterContext(server)

    def test_a_hubs_log_and_sizing_and_an_edges_plan_still_load(self) -> None:
        hub = self.start_from(self.PLAN, "hub-log", "hub-sizing")
        self.assertEqual(values_of(hub.client.query(PEAKS.format("10m"), Instant(self.MOMENT))), [7])
        self.assertEqual(hub.status()["queries"][1]["family"], "cms")
        edge = self.start_from({"transmit": {"url": reserve_address().url, "edge_id": "a"}}, "followed-plan")
        edge.wait_until(lambda: edge.status()["transmit"]["plan"], "the saved plan")
        self.assertEqual([metric["name"] for metric in edge.status()["metrics"]], ["latency_seconds"])


class JetStream(HubTest):
    def test_replicas_and_shards_rebuild_from_the_stream(self) -> None:
        url = self.enterContext(Nats()).url
        self.start_edges(url)
        hub = self.regions.start_hub(CONFIG, url=url, silence_limit=SILENCE_LIMIT)
        self.regions.settle(hub)
        self.advance(14, hub)
        self.assert_whole(hub, 14)
        hub.kill()
        self.regions.edges["eu"].restart(signal.SIGKILL)
        self.advance(23)
        hub.start()
        self.regions.settle(hub)
        self.assert_whole(hub, 23)

        self.regions.edges["us"].kill()
        hub.wait_until(lambda: "edge.us" not in alive_edges(hub), "the edge to be missed")
        replica = self.regions.start_hub(CONFIG, url=url, silence_limit=SILENCE_LIMIT)
        self.assertNotIn("edge.us", alive_edges(replica))
        self.assert_whole(replica, 23)

        even, odd = (self.regions.start_hub(CONFIG, url=url, shard=shard, shards=2) for shard in (0, 1))
        steps = Range(at(0), at(20), MINUTE)
        self.assert_right(even, *since_start(SUM, 23))
        self.assert_right(odd, RATE, steps)
        self.assertEqual((even.client.query(RATE, steps).status, sum_until(odd, 23).status), (422, 422))

    def test_a_cluster_loses_the_node_that_leads_the_stream(self) -> None:
        nodes = [self.enterContext(node) for node in nats_cluster(3)]
        url = ",".join(node.url for node in nodes)
        hub = self.regions.start_hub(CONFIG, url=url)
        self.start_edges(url)
        self.regions.settle(hub)
        self.advance(14, hub)
        next(node for node in nodes if "new stream leader" in node.log()).kill()
        self.advance(27, hub)
        self.assert_whole(hub, 27)
        self.assert_whole(self.regions.start_hub(CONFIG, url=url), 27)
