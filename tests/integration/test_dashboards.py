"""Dashboards and rule files as input: to `plan` and `check`, and to a server that reloads them."""

import base64
import gzip
import json
import tempfile
from pathlib import Path
from typing import Any

import yaml

from support import EndToEndTest
from testbed import remote_write
from testbed.client import Range
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

TRAFFIC = 'sum by (code) (rate(requests_total{job="$job"}[$__rate_interval]))'
RULES = """groups:
- name: api
  interval: 30s
  rules:
  - {alert: Busy, expr: "sum(rate(requests_total[5m])) > 9"}
  - {record: "job:up", expr: "sum by (job) (up)"}
"""


def dashboard(*exprs: str, since: str = "now-1h") -> dict[str, object]:
    panels = [{"title": f"Panel {number}", "targets": [{"expr": expr}]} for number, expr in enumerate(exprs)]
    return {"title": "Café", "refresh": "10s", "time": {"from": since, "to": "now"}, "panels": panels}


def packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode())).decode()


class Dashboards(EndToEndTest):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, name: str, content: object) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent="\t", ensure_ascii=False)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    def plan(self, *arguments: str) -> Any:
        run = run_sketchcar("plan", "--format", "json", *arguments)
        self.assertEqual(run.returncode, 0, run.stderr)
        return json.loads(run.stdout)

    def planned(self, *arguments: str) -> list[tuple[str, str, float]]:
        return [(query["expr"], query["step"], query["runs_per_minute"]) for query in self.plan(*arguments)["queries"]]

    def test_wrappers_and_encodings_read_as_the_clean_file_does(self) -> None:
        board = dashboard(TRAFFIC)
        text = json.dumps(board, indent=2, ensure_ascii=False)
        config_map = {"kind": "ConfigMap", "data": {"a.json": text, "run.sh": "{{ not YAML"}}
        forms = {
            "clean": board,
            "Windows": "\ufeff" + text.replace("\n", "\r\n"),
            "UTF-16": text.encode("utf-16"),
            "API": {"meta": {}, "dashboard": board},
            "resource": {"kind": "Dashboard", "spec": board},
            "operator": {"kind": "GrafanaDashboard", "spec": {"json": text}},
            "operator, packed": {"kind": "GrafanaDashboard", "spec": {"gzipJson": packed(text)}},
            "binary entry": {"kind": "ConfigMap", "binaryData": {"a.json.gz": packed(text)}},
            "secret": {"kind": "Secret", "data": {"board": base64.b64encode(text.encode()).decode()}},
            "gzip": gzip.compress(text.encode()),
            "long key": board | {"k" * 2000: "v"},
            "repeated key": '{"panels": [],' + text[1:],
            "comments": "// Ours\n" + text,
            "escapes": yaml.safe_dump({"kind": "ConfigMap", "data": {"a.json": text.replace("é", "\xa0")}}),
            "list": yaml.safe_dump({"kind": "List", "items": [config_map]}),
            "documents": yaml.safe_dump_all([{"kind": "Service"}, config_map]),
        }
        expected = [('sum by (code) (rate(requests_total{job=~".*|$job"}[1m]))', "15s", 6)]
        for name, form in forms.items():
            self.assertEqual(self.planned(self.save(name, form)), expected, name)
        provider = {"providers": [{"options": {"path": "clean"}}]}
        self.assertEqual(self.planned(self.save("provider", provider)), expected)

    def test_rules_take_their_groups_interval_and_alerts_are_exact(self) -> None:
        resource = {"kind": "PrometheusRule", "spec": yaml.safe_load(RULES)}
        for content in (RULES, resource):
            queries = self.plan(self.save("rules.yml", content))["queries"]
            found = [(query["step"], query["runs_per_minute"], query["target"]["relative"]) for query in queries]
            self.assertEqual(found, [("30s", 2, 0), ("30s", 2, 0.01)])

    def test_folders_and_globs_are_relative_to_the_settings_and_leave_out_litter(self) -> None:
        self.save("boards/team/A.JSON", dashboard("sum($metric)"))
        for litter in ("a.json~", ".a.json.swp", "#a.json#", "a.json.bak", "..data/a.json", "README.md"):
            self.save(f"boards/{litter}", "{ broken")
        (self.folder / "boards/team/loop").symlink_to("..")
        (self.folder / "boards/itself").symlink_to("itself")
        (self.folder / "boards/twin.json").symlink_to("team/A.JSON")
        self.save("a.rules.yml", RULES)
        boards = {"path": "boards", "step": "1m", "variables": {"metric": "up"}}
        settings = self.save("sketchcar.yml", {"dashboards": [boards], "rules": ["*.rules.yml"]})
        planned = self.planned("--config", settings)
        self.assertEqual((planned[0], len(planned)), (("sum(up)", "1m", 6), 3))

    def test_the_report_gives_each_panel_a_verdict_a_reason_and_a_cost(self) -> None:
        board = self.save("a.json", dashboard(TRAFFIC, 'count({job="a"})', "sum($metric)", ""))
        week = self.save("b.json", dashboard("sum(up)", since="now-7d"))
        day = self.save("day.yml", {"storage": {"retention": "1d"}})
        panels = self.plan("--config", day, board, week)["panels"]
        verdicts = ["accelerated", "accelerated", "forwarded", "skipped", "partly"]
        self.assertEqual([panel["verdict"] for panel in panels], verdicts)
        self.assertEqual([panel["bytes"] > 0 for panel in panels], [True, False, False, False, True])
        for command in (["plan", "--config", day], ["check", day]):
            text = run_sketchcar(*command, board, week).stdout
            for phrase in ("$metric has no saved value", "storage.retention (1d)"):
                self.assertIn(phrase, text)
            self.assertIn("2 accelerated, 1 partly, 1 forwarded, 1 skipped", text)
        self.assertEqual(self.plan(week)["panels"][0]["verdict"], "accelerated")

    def test_a_bad_file_is_named_with_its_cause(self) -> None:
        cases: list[tuple[object, str]] = [
            ('{"panels": [\n{"title": "cut', "bad.yml:2"),
            ('{"panels": [\n{"title" "a"}]}', "bad.yml:2: not valid JSON"),
            (gzip.compress(RULES.encode())[:-9], "not valid gzip: it is cut short"),
            (gzip.compress(bytes(1 << 20)) * 65, "unpacks to more than 64 MiB"),
            ({"kind": "GrafanaDashboard", "spec": {"gzipJson": "?"}}, "gzipJson is not base64"),
            ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "a million values"),
            (RULES.replace("30s", "soon"), "bad.yml:3: interval"),
            (RULES.replace("expr", "query"), "bad.yml:5: this rule needs a query"),
            ("listen: :9095", "holds no dashboard"),
        ]
        for content, cause in cases:
            run = run_sketchcar("plan", self.save("bad.yml", content))
            self.assertEqual(run.returncode, 1, cause)
            self.assertIn(cause, run.stderr)
        self.assertIn("not valid PromQL", run_sketchcar("check", self.save("a.json", dashboard("sum("))).stderr)

    def test_what_prometheus_takes_as_rules_is_read(self) -> None:
        cases = {
            "": 0,
            "{}": 0,
            "# none yet": 0,
            "groups: []": 0,
            RULES + "  -\n-\n- name: later\n": 2,
            RULES + "  - {record: !own a, expr: !!binary dXA=, labels: {'<<': b}}\n": 3,
            RULES + "---\n[[": 2,
        }
        for content, count in cases.items():
            path = self.save("rules.yml", content)
            self.assertEqual(len(self.planned(path)), count, content)
            self.assertEqual(run_sketchcar("check", path).returncode, 0, content)

    def test_each_command_names_every_part_that_is_skipped(self) -> None:
        parts = [
            {"kind": "Service", "metadata": {"name": "web"}},
            {"kind": "GrafanaDashboard", "spec": {"grafanaCom": {"id": 1}}},
            {"kind": "ConfigMap", "data": {"a.json": json.dumps(dashboard("up")), "run.sh": "{{"}},
            {"groups": [{"name": "typo", "rule": []}]},
        ]
        paths = [self.save("empty.json", ""), self.save("all.yml", yaml.safe_dump_all(parts))]
        sketchcar = self.enterContext(Sketchcar({"dashboards": paths}))
        runs = [run_sketchcar(command, *paths) for command in ("check", "plan")]
        for name in ("empty.json is empty", 'Service "web"', "`grafanaCom`", '"run.sh"', 'group "typo"'):
            sketchcar.wait_for_log(name)
            for run in runs:
                self.assertEqual((run.returncode, name in run.stderr), (0, True), name)

    def test_no_bad_file_stops_a_server_but_check_reports_each(self) -> None:
        self.save("boards/good.json", dashboard("sum(up)"))
        self.save("boards/placeholder.yml", "groups:\n- name: none\n")
        self.save("boards/empty.json", "")
        settings = {"dashboards": [str(self.folder / "boards")], "rules": [str(self.folder / "*.rules")]}
        sketchcar = self.enterContext(Sketchcar(settings))
        sketchcar.wait_for_log("empty.json is empty")
        run = run_sketchcar("check", str(sketchcar.config_file))
        self.assertEqual((run.returncode, "empty.json is empty" in run.stderr), (0, True))

        self.save("boards/cut.json", '{"panels": [{"title": "cut')
        self.save("boards/binary.json", b"\x01\x02\x03")
        (self.folder / "boards/dangling.json").symlink_to("nowhere")
        self.save("half.rules", RULES + "  - {alert: NoQuery}\n")
        sketchcar.configure({**settings, "dashboards": [*settings["dashboards"], str(self.folder / "gone")]})
        sketchcar.reload()
        self.assertIn("with 1 queries", sketchcar.log())
        sketchcar.restart()
        sketchcar.wait_until(lambda: sketchcar.log().count("a file is skipped") == 10, "the warnings at start")
        self.assertEqual([query["expr"] for query in sketchcar.status()["queries"]], ["sum(up)"])
        run = run_sketchcar("check", str(sketchcar.config_file))
        self.assertEqual(run.returncode, 1)
        for name in ("cut.json", "binary.json", "dangling.json", "half.rules:7", "gone"):
            self.assertIn(name, run.stderr)
            self.assertEqual(sketchcar.log().count(f"{name}:"), 2, name)

    def test_every_value_is_served_and_a_reload_skips_a_bad_file(self) -> None:
        end = round_down(now() - 2 * MINUTE, MINUTE)
        times = ticks(end - HOUR, now(), 15 * SECOND)
        prometheus = self.enterContext(Prometheus())
        labels = [{"job": job, "code": code, "pod": str(pod)} for job in "abc" for code in "25" for pod in range(50)]
        counts = (times - times[0]) // SECOND
        remote_write.load(
            prometheus.client, [Series.of("requests_total", each, times, counts * n) for n, each in enumerate(labels)]
        )
        board = self.save("a.json", dashboard(TRAFFIC))
        tables = self.plan(board, "--upstream", prometheus.address.url)["tables"]
        self.assertEqual([table["expr"] for table in tables], ["sum by (code, job) (rate(requests_total[1m]))"])
        settings = {"upstream": {"url": prometheus.address.url}, "dashboards": [str(self.folder)]}
        sketchcar = self.enterContext(Sketchcar(settings))

        def assert_served() -> None:
            sketchcar.wait_until_settled()
            for matcher in ('job="a"', 'job="c"', 'job=~"(a|b)"'):
                expr = f"sum by (code) (rate(requests_total{{{matcher}}}[1m]))"
                self.assert_same_from("local", prometheus, sketchcar, expr, Range(end - 30 * MINUTE, end, 15 * SECOND))

        assert_served()
        self.save("b.yml", "groups: [")
        sketchcar.reload()
        self.assertRegex(sketchcar.log(), "a file is skipped: .*b.yml")
        assert_served()
        self.save("a.json", dashboard("sum(up)"))
        self.save("b.yml", RULES)
        sketchcar.reload()
        self.assertIn("with 3 queries", sketchcar.log())
        sketchcar.wait_for_log("planned 3 of 3 queries")
