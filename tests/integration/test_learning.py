"""With no queries configured, those that repeat are learned, and get tables where that pays."""

import signal
from typing import Any

import yaml

from support import EndToEndTest
from testbed import ROOT, remote_write
from testbed.client import Range
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

AWKWARD = "a: \"b\" # \\ 'c'\n\u2028é"
PANEL = 'sum by (pod) (max_over_time(load{zone!="a: \\"b\\" # \\\\ \'c\'\\n\u2028é"}[10m]))'
OTHER_VIEW = 'sum by (pod) (max_over_time(load{zone!="east"}[7m]))'
FAILING = "other + on () other"  # Many series match many.
UNNAMED = 'count({zone="east"})'


def exported(sketchcar: Sketchcar) -> Any:
    return yaml.safe_load(sketchcar.client.get("/sketchcar/v1/learned").successful().text)["queries"]


class Learning(EndToEndTest):
    def setUp(self) -> None:
        self.prometheus = self.enterContext(Prometheus())
        end = round_down(now(), 2 * MINUTE)
        times = ticks(end - HOUR, end, 15 * SECOND)
        series = [
            Series.of(name, {"zone": zone, "pod": f"p{pod}"}, times, times % 977 + pod)
            for name in ("load", "other")
            for zone in ("east", "west", AWKWARD)
            for pod in range(3)
        ]
        remote_write.write(self.prometheus.client, series).successful()
        self.range = Range(end - 30 * MINUTE, end - 2 * MINUTE, 2 * MINUTE)

    def config(self, **learn: object) -> dict[str, object]:
        learn.setdefault("min_upstream_time", "0s")
        return {"upstream": {"url": self.prometheus.address.url}, "learn": learn}

    def refresh_until_learned(self, sketchcar: Sketchcar, *others: str) -> None:
        def refresh() -> bool:
            for expr in (*others, PANEL):
                sketchcar.client.query(expr, self.range)
            return bool(exported(sketchcar))

        sketchcar.wait_until_settled()
        sketchcar.wait_until(refresh, "the panel to be learned")
        sketchcar.wait_until_settled()

    def test_a_panel_is_learned_and_can_be_exported(self) -> None:
        sketchcar = self.enterContext(Sketchcar(self.config()))
        self.assertEqual(self.prometheus.client.query(FAILING, self.range).status, 422)
        self.refresh_until_learned(sketchcar, FAILING, UNNAMED)
        for expr in (PANEL, OTHER_VIEW):
            self.assert_same_from("local", self.prometheus, sketchcar, expr, self.range)

        (query,) = exported(sketchcar)
        self.assertEqual(query["step"], "2m")
        answers = [self.prometheus.client.query(expr, self.range).json() for expr in (PANEL, query["expr"])]
        self.assertEqual(*answers)
        file = sketchcar.folder / "exported.yml"
        file.write_bytes(sketchcar.client.get("/sketchcar/v1/learned").body)
        checked = run_sketchcar("check", str(file))
        self.assertEqual(checked.returncode, 0, checked.stderr)

    def test_a_dashboard_of_quick_panels_is_learned_and_only_the_heavy_one_gets_a_table(self) -> None:
        times = ticks(now() - 10 * MINUTE, now(), 15 * SECOND)
        wide = [Series.of("wide", {"pod": str(pod)}, times, pod) for pod in range(1000)]
        remote_write.write(self.prometheus.client, wide).successful()
        sketchcar = self.enterContext(Sketchcar(self.config(min_upstream_time="20ms")))
        panels = ["sum(wide)", *(f"{op}(load)" for op in ("sum", "min", "max", "avg", "count"))]

        def refresh() -> bool:
            for expr in panels * 40:
                sketchcar.client.query(expr, self.range).successful()
            return len(exported(sketchcar)) == len(panels)

        sketchcar.wait_until(refresh, "the dashboard to be learned")
        tables = sketchcar.client.get("/sketchcar/v1/explain", {"format": "json"}).json()["tables"]
        self.assertEqual([table["expr"] for table in tables], ["sum(wide)"])

    def test_a_restart_keeps_the_queries_and_their_state(self) -> None:
        sketchcar = self.enterContext(Sketchcar(self.config()))
        self.refresh_until_learned(sketchcar)
        before, backfilled = exported(sketchcar), sketchcar.status()["backfill"]["samples"]
        sketchcar.restart()
        sketchcar.wait_until_settled()
        self.assertLess(sketchcar.status()["backfill"]["samples"], backfilled / 2)
        self.assert_same_from("local", self.prometheus, sketchcar, PANEL, self.range)
        sketchcar.restart(signal.SIGKILL)
        sketchcar.wait_until_settled()
        self.assertEqual(exported(sketchcar), before)

    def test_an_unused_query_is_retired(self) -> None:
        sketchcar = self.enterContext(Sketchcar(self.config()))
        self.refresh_until_learned(sketchcar)
        sketchcar.configure(self.config(retire_after="1s"))
        sketchcar.restart()
        sketchcar.wait_until(lambda: sketchcar.status()["settled"] and not exported(sketchcar), "retirement")
        self.assertEqual(sketchcar.status()["queries"], [])

    def test_the_saved_example_loads_and_a_damaged_file_is_set_aside(self) -> None:
        example = (ROOT / "tests/integration/examples/learned-1").read_text()
        sketchcar = self.enterContext(Sketchcar(self.config()))
        for text, expected in ((example, ["sum(load)"]), (example[:-20], [])):
            sketchcar.stop()
            (sketchcar.folder / "data/learned").write_text(text)
            sketchcar.start()
            sketchcar.wait_until_settled()
            self.assertEqual([query["expr"] for query in exported(sketchcar)], expected)
        self.assertEqual(len(list(sketchcar.folder.glob("data/learned.unused-*"))), 1)

    def test_it_can_be_turned_off(self) -> None:
        off = self.enterContext(Sketchcar(self.config(enabled=False)))
        on = self.enterContext(Sketchcar(self.config()))

        def refresh() -> bool:
            for server in (off, on):
                server.client.query(PANEL, self.range).successful()
            return bool(exported(on))

        on.wait_until(refresh, "the control to learn")
        self.assertEqual(exported(off), [])
