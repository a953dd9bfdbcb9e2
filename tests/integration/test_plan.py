"""Profiling, `sketchcar plan`, the explain route, reloading and drift, beside a real Prometheus."""

import json
import math
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

import yaml

from support import EndToEndTest, values_of
from testbed import ROOT, remote_write
from testbed.client import Instant, Range
from testbed.process import reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Config, Prometheus, Sketchcar, run_sketchcar

BY = "sum by (user) (max_over_time(bytes_sent[10m]))"
WITHOUT = "sum without (pod) (max_over_time(bytes_sent[10m]))"
ABSENT = "sum by (user) (sum_over_time(not_scraped[10m]))"
HINTS = {"groups": 7, "l1": 1000, "smallest": 100}
SUMS = [3 * level for level in (10, 20, 30, 40, 50)]  # Three pods for each user.


def levels(name: str, users: range, start: int, end: int, step: int = 15 * SECOND) -> list[Series]:
    times = ticks(start, end, step)
    return [
        Series.of(name, {"user": f"u{user}", "pod": f"p{pod}"}, times, 10 * (user + 1))
        for user in users
        for pod in range(3)
    ]


def run_plan(config: Mapping[str, object], *flags: str) -> CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sketchcar.yml")
        path.write_text(yaml.safe_dump(dict(config)))
        return run_sketchcar("plan", "--config", str(path), *flags)


def explained(sketchcar: Sketchcar, query: str) -> Any:
    response = sketchcar.client.get("/sketchcar/v1/explain", {"query": query, "format": "json"})
    return response.successful().json()["queries"][0]


def reload(sketchcar: Sketchcar, config: Config) -> None:
    sketchcar.configure(config)
    sketchcar.reload()
    sketchcar.wait_until_settled()


class BesidePrometheus(EndToEndTest):
    def setUp(self) -> None:
        self.query_log = Path(self.enterContext(tempfile.TemporaryDirectory()), "queries")
        self.prometheus = self.enterContext(Prometheus({"global": {"query_log_file": str(self.query_log)}}))
        self.end = now()
        self.fill(levels("bytes_sent", range(5), self.end - HOUR, self.end))

    def fill(self, series: Sequence[Series]) -> None:
        remote_write.write(self.prometheus.client, series).successful()

    def config(self, *queries: object, **sections: object) -> dict[str, object]:
        upstream = {"url": self.prometheus.address.url}
        return {"upstream": upstream, "storage": {"retention": "30m"}, "queries": list(queries), **sections}

    def asked(self) -> list[str]:
        """What Prometheus has evaluated."""
        return [json.loads(line)["params"]["query"] for line in self.query_log.read_text().splitlines()]

    def entries(self, config: Mapping[str, object]) -> Any:
        result = run_plan(config, "--format", "json")
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)["queries"]

    def assert_count_min_is_legal(self, entry: Any) -> None:
        self.assertEqual(entry["family"], "cms")
        profile = entry["profile"]
        self.assertLessEqual(math.e / entry["params"]["width"] * profile["l1"] / profile["smallest"], 0.01)


class Plan(BesidePrometheus):
    def test_the_profile_is_what_prometheus_holds(self) -> None:
        for entry in self.entries(self.config(*({"expr": expr, "family": "cms"} for expr in (BY, WITHOUT)))):
            with self.subTest(entry["expr"]):
                found = [entry["profile"][name] for name in ("groups", "l1", "smallest")]
                self.assertEqual(found, [len(SUMS), sum(SUMS), min(SUMS)])
                self.assert_count_min_is_legal(entry)

    def test_many_groups_are_summed_up_by_prometheus(self) -> None:
        users = range(10_001)
        self.fill([Series.of("wide", {"user": str(user)}, [self.end], user + 1) for user in users])
        wide = "sum by (user) (wide)"
        profile = self.entries(self.config({"expr": wide, "family": "cms"}))[0]["profile"]
        self.assertEqual([profile["groups"], profile["l1"], profile["smallest"]], [10_001, sum(users) + 10_001, 1])
        self.assertNotIn(wide, self.asked())

    def test_hints_count_only_where_profiling_finds_nothing(self) -> None:
        queries = [{"expr": expr, "family": "cms", "hints": HINTS} for expr in (ABSENT, BY)]
        absent, present = self.entries(self.config(*queries))
        self.assertEqual({name: absent["profile"][name] for name in HINTS}, HINTS)
        self.assert_count_min_is_legal(absent)
        self.assertEqual(present["profile"]["l1"], sum(SUMS))

    def test_an_unknown_statistic_is_not_zero(self) -> None:
        (entry,) = self.entries(self.config({"expr": ABSENT, "family": "cms"}))
        self.assertEqual((entry["family"], entry["profile"]["l1"]), ("exact", None))

    def test_with_no_target_no_values_are_asked_for(self) -> None:
        result = run_plan(self.config({"expr": BY, "family": "cms", "accuracy_sla": 0}))
        self.assertIn("accuracy_sla", result.stderr)
        self.assertTrue(any("count(sum by (user)" in query for query in self.asked()))
        self.assertEqual([query for query in self.asked() if "[10m]" in query], [])
        self.entries(self.config({"expr": BY, "family": "cms"}))
        self.assertIn(BY, self.asked())

    def test_a_long_window_is_not_read(self) -> None:
        month = {"expr": "sum by (user) (sum_over_time(bytes_sent[28d]))", "family": "cms"}
        (entry,) = self.entries(self.config(month, profiling={"max_samples": 1_000_000}))
        self.assertEqual((entry["profile"]["groups"], entry["profile"]["l1"]), (5, None))
        self.assertEqual([query for query in self.asked() if "[28d]" in query or "[4w]" in query], [])

    def test_questions_share_queries_and_a_failing_one_spoils_no_other(self) -> None:
        for i in range(100):
            self.fill(levels(f"m{i}", range(1 + i % 4), self.end - 10 * MINUTE, self.end))
        many_to_many = "sum(bytes_sent * on (pod) m3)"
        entries = self.entries(self.config(many_to_many, *(f"sum by (user) (m{i})" for i in range(100))))
        self.assertEqual([entry["profile"]["groups"] for entry in entries[1:]], [1, 2, 3, 4] * 25)
        self.assertLess(len(self.asked()), 80)  # For 400 questions, and for finding the two that fail.

    def test_a_metric_with_no_series_counts_for_nothing(self) -> None:
        report = json.loads(run_plan(self.config(ABSENT), "--format", "json").stdout)
        self.assertEqual((report["metrics"][0]["series"], report["tables"]), (0, []))
        self.assertIsNone(report["queries"][0]["forwarded"])
        memory = report["memory"]
        self.assertEqual((memory["predicted_bytes"], memory["assumed_bytes"]), (15 * 250, 0))

    def test_the_three_formats(self) -> None:
        config = self.config(BY)
        self.assertIn(BY, run_plan(config).stdout)
        self.assertEqual(self.entries(config)[0]["expr"], BY)
        self.assertRegex(run_plan(config, "--format", "dot").stdout, r"(?s)^digraph .*->.*}\n$")
        refused = run_plan(config, "--format", "xml")
        self.assertEqual((refused.returncode, refused.stdout), (1, ""))
        self.assertIn("text, json or dot", refused.stderr)

    def test_an_unreachable_upstream_leaves_the_hints(self) -> None:
        nowhere = reserve_address().url
        config = self.config({"expr": BY, "family": "cms", "hints": HINTS})
        result = run_plan(config, "--format", "json", "--upstream", nowhere)
        self.assertIn(nowhere, result.stderr)
        self.assertEqual(json.loads(result.stdout)["queries"][0]["profile"]["l1"], HINTS["l1"])


class Serve(BesidePrometheus):
    def start(self, config: Mapping[str, object]) -> Sketchcar:
        sketchcar = self.enterContext(Sketchcar(config))
        sketchcar.wait_until_settled()
        return sketchcar

    def assert_local(self, sketchcar: Sketchcar, expr: str) -> None:
        end = round_down(self.end, MINUTE) - 2 * MINUTE
        self.assert_same_from("local", self.prometheus, sketchcar, expr, Range(end - 10 * MINUTE, end, MINUTE))

    def test_explain(self) -> None:
        sketchcar = self.start(self.config({"expr": BY, "family": "cms"}))
        client, route = sketchcar.client, "/sketchcar/v1/explain"
        self.assert_count_min_is_legal(explained(sketchcar, BY))
        self.assertEqual(explained(sketchcar, "sum by (pod) (bytes_sent)")["profile"]["groups"], 3)
        whole = client.get(route, {"format": "json"}).json()
        self.assertEqual([entry["expr"] for entry in whole["queries"]], [BY])
        unplanned = client.post(route, {"query": "sum by (pod) (bytes_sent)", "step": "420", "format": "json"})
        self.assertEqual(unplanned.json()["queries"][0]["step"], "7m")
        self.assertTrue(client.get(route, {"format": "dot"}).text.startswith("digraph"))
        for bad in ({"query": "sum("}, {"query": "up", "step": "0"}, {"format": "xml"}):
            self.assertEqual(client.get(route, bad).status, 400, bad)

    def test_predicted_memory_is_shown(self) -> None:
        sketchcar = self.start(self.config(BY))
        sketchcar.wait_until(lambda: sketchcar.status()["memory_bytes"]["predicted"] > 0, "the series to be counted")
        self.assertGreater(sketchcar.client.own_metric("sketchcar_memory_predicted_bytes"), 0)

    def test_the_server_has_the_tables_that_plan_prints(self) -> None:
        self.fill(levels("busy", range(300), self.end - 10 * MINUTE, self.end))
        config = self.config("sum(busy)", 'sum(busy{user="u1"})', 'max(busy{user="nobody"})', BY, ABSENT)
        printed = json.loads(run_plan(config, "--format", "json").stdout)["tables"]
        self.assertEqual([table["expr"] for table in printed], ["sum(busy)"])
        running = self.start(config).client.get("/sketchcar/v1/explain", {"format": "json"}).json()
        self.assertEqual(running["tables"], printed)

    def test_a_reload_changes_the_queries_and_a_bad_file_changes_nothing(self) -> None:
        self.fill(levels("other", range(2), self.end - HOUR, self.end))
        unconstrained = {"expr": BY, "accuracy_sla": 0}
        sketchcar = self.start(self.config(unconstrained))
        reload(sketchcar, self.config(unconstrained, "sum(other)", trust={"audit_share": 0.5}))
        self.assertIn("need a restart: trust\n", sketchcar.log())
        self.assertEqual(sketchcar.log().count("accuracy_sla"), 1)
        self.assert_local(sketchcar, "sum(other)")

        reload(sketchcar, "querys: []")
        self.assertIn("did you mean queries?", sketchcar.log())
        self.assert_local(sketchcar, "sum(other)")

        reload(sketchcar, self.config(BY))
        self.assertEqual([query["expr"] for query in sketchcar.status()["queries"]], [BY])
        self.assert_local(sketchcar, BY)

    def test_a_sketch_gives_way_when_the_data_no_longer_allows_it(self) -> None:
        sketchcar = self.start(self.config({"expr": BY, "family": "cms"}, profiling={"interval": "1s"}))
        self.assert_count_min_is_legal(explained(sketchcar, BY))
        # It goes to both, as it would by remote write.
        tiny = [Series.of("bytes_sent", {"user": "tiny"}, ticks(self.end - 5 * MINUTE, self.end, 15 * SECOND), 1e-9)]
        self.fill(tiny)
        remote_write.write(sketchcar.client, tiny).successful()
        sketchcar.wait_until(lambda: explained(sketchcar, BY)["family"] == "exact", "a new plan")
        sketchcar.wait_until_settled()
        self.assert_local(sketchcar, BY)

    def test_a_restart_keeps_the_state_of_a_profiled_plan(self) -> None:
        sketchcar = self.start(self.config({"expr": BY, "family": "cms"}))
        before = explained(sketchcar, BY)["params"]
        sketchcar.restart()
        sketchcar.wait_until_settled()
        self.assertEqual(explained(sketchcar, BY)["params"], before)
        self.assert_local(sketchcar, BY)

    def test_a_saved_example_still_loads(self) -> None:
        # It holds a Count-Min table for BY, with the statistics of SUMS.
        sketchcar = self.enterContext(Sketchcar({"queries": [{"expr": BY, "family": "cms"}]}))
        sketchcar.stop()
        shutil.copy(ROOT / "tests/integration/examples/plan-1", sketchcar.folder / "data/plan")
        sketchcar.start()
        sketchcar.wait_until_settled()
        entry = explained(sketchcar, BY)
        self.assertEqual(entry["profile"]["l1"], sum(SUMS))
        self.assert_count_min_is_legal(entry)

    def test_series_that_collide_at_different_times_fare_as_in_prometheus(self) -> None:
        """Some versions reject them. They come one at a time, so that no one build of a table would meet both."""
        expr = 'sum(label_replace(shifts, "worker", "", "", ""))'
        start = round_down(self.end, MINUTE) - 25 * MINUTE
        sketchcar = self.start(self.config(expr))
        for began in (start, start + 10 * MINUTE):
            shift = [Series.of("shifts", {"worker": str(began)}, ticks(began, began + MINUTE, 15 * SECOND), 1)]
            self.fill(shift)
            present = Series.of("unplanned", {}, [now()], 1)  # Or the stream would seem to start afresh.
            remote_write.write(sketchcar.client, [present]).successful()
            sketchcar.wait_until_settled()
            remote_write.write(sketchcar.client, [*shift, present]).successful()
            sketchcar.wait_until_settled()
        when = Range(start, start + 20 * MINUTE, MINUTE)
        expected = self.prometheus.client.query(expr, when)
        self.assertEqual(sketchcar.client.query(expr, when).status, expected.status)
        # Its samples came long after their dates, so more like them may be on their way.
        self.assert_same_from("mixed", self.prometheus, sketchcar, expr, Range(start, start + 5 * MINUTE, MINUTE))

    def test_a_damaged_plan_is_set_aside(self) -> None:
        sketchcar = self.start(self.config(BY))
        sketchcar.stop()
        saved = sketchcar.folder / "data/plan"
        saved.write_bytes(saved.read_bytes()[:-9])
        sketchcar.start()
        sketchcar.wait_until_settled()
        self.assertIn("plan.unused", sketchcar.log())
        self.assert_local(sketchcar, BY)


class Relabelled(EndToEndTest):
    def test_plan_and_the_server_agree_on_what_is_forwarded(self) -> None:
        rule = {"source_labels": ["__name__"], "regex": "dropped", "action": "drop"}
        entry = {"url": f"{reserve_address().url}/api/v1/write", "write_relabel_configs": [rule]}
        site = {"external_labels": {"site": "a"}}
        prometheus = self.enterContext(Prometheus({"global": site, "remote_write": [entry]}))
        end = now()
        for name in ("dropped", "kept"):
            remote_write.write(prometheus.client, levels(name, range(300), end - 10 * MINUTE, end)).successful()
        own = Series.of("labelled", {"site": "a"}, ticks(end - MINUTE, end, 15 * SECOND), 1)
        remote_write.write(prometheus.client, [own]).successful()
        queries = ["sum(dropped)", "sum(labelled)", "sum(kept)"]
        config = {"upstream": {"url": prometheus.address.url}, "queries": queries}
        sketchcar = self.enterContext(Sketchcar(config))
        sketchcar.wait_until_settled()
        running = sketchcar.client.get("/sketchcar/v1/explain", {"format": "json"}).json()
        for report in (json.loads(run_plan(config, "--format", "json").stdout), running):
            dropped, labelled, kept = (query["forwarded"] for query in report["queries"])
            self.assertIn("write_relabel_configs", dropped)
            self.assertIn("external label", labelled)
            self.assertIsNone(kept)
            self.assertEqual([table["expr"] for table in report["tables"]], ["sum(kept)"])


class Alone(EndToEndTest):
    def test_check_says_what_capped_samples_leave_out(self) -> None:
        queries = ["sum(x)", {"expr": "quantile_over_time(0.5, x[1h])", "accuracy_sla": "exact"}]
        config = {"storage": {"sample_retention": "20m"}, "queries": queries}
        file = Path(self.enterContext(tempfile.TemporaryDirectory())) / "sketchcar.yml"
        file.write_text(yaml.safe_dump(config))
        text = run_sketchcar("check", str(file)).stdout
        self.assertRegex(text, r"partly: quantile_over_time.*\n.*storage.sample_retention")
        self.assertIn("1 of 2 queries are local", text)

    def test_the_profile_follows_the_stream(self) -> None:
        end = round_down(now(), MINUTE) - MINUTE
        sketchcar = self.enterContext(Sketchcar({"queries": [BY]}))
        remote_write.stream(sketchcar.client, levels("bytes_sent", range(5), end - HOUR, end - 30 * MINUTE))
        sketchcar.wait_until(lambda: explained(sketchcar, BY)["profile"]["groups"] == 5, "the first profile")
        remote_write.stream(sketchcar.client, levels("bytes_sent", range(20), end - 30 * MINUTE, end))
        sketchcar.wait_until(lambda: explained(sketchcar, BY)["profile"]["groups"] == 20, "the drift")
        self.assertEqual(values_of(sketchcar.client.query(BY, Instant(end - 40 * MINUTE))), SUMS)

    def test_drift_never_costs_history(self) -> None:
        end = round_down(now(), MINUTE) - MINUTE
        # An exact table stands in while the values are unknown, and only it will hold the early answers.
        query = {"expr": BY, "family": "cms"}
        sketchcar = self.enterContext(Sketchcar({"storage": {"sample_retention": "20m"}, "queries": [query]}))
        remote_write.stream(sketchcar.client, levels("bytes_sent", range(5), end - 3 * HOUR, end))
        sketchcar.wait_until(lambda: explained(sketchcar, BY)["family"] == "cms", "the sketch to be planned")
        for _ in range(2):
            self.assertEqual(values_of(sketchcar.client.query(BY, Instant(end - 2 * HOUR))), SUMS)
            sketchcar.restart()

    def test_a_table_comes_with_its_metric(self) -> None:
        end = round_down(now(), MINUTE) - MINUTE
        sketchcar = self.enterContext(Sketchcar({"queries": ["sum(busy)"]}))
        sketchcar.wait_until_settled()

        def form() -> str:
            return str(explained(sketchcar, "sum(busy)")["nodes"][-1]["form"])

        self.assertEqual(form(), "computed")
        remote_write.stream(sketchcar.client, levels("busy", range(300), end - 10 * MINUTE, end))
        sketchcar.wait_until(lambda: form() == "table", "the table")
