"""scripts/benchmark: its answers and its report, never its times."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from testbed import ROOT, TestbedError, remote_write
from testbed.bench_gate import CountingRelay, aggregations_in
from testbed.bench_panels import PANELS, View
from testbed.bench_sketches import CASES
from testbed.client import Instant
from testbed.series import Series, now
from testbed.servers import Prometheus, Sketchcar, sketchcar_program
from testbed.service_dashboard import ZOOMS
from testbed.wire import ask_in_turn, encode_get


def tables_of(output: str) -> dict[str, dict[str, str]]:
    """By each table's name, the second cell of each row, by the first."""
    tables = {}
    for block in output.split("\n\n"):
        if block.startswith("|"):
            headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:]] for line in block.splitlines())
            tables[headings[0]] = {row[0]: row[1] for row in rows}
    return tables


class Benchmark(unittest.TestCase):
    def run_quickly(self, *arguments: str) -> str:
        command = [str(ROOT / "scripts/benchmark"), "--quick", *arguments]
        environment = os.environ | {"SKETCHCAR": sketchcar_program()}
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def test_the_default_run_checks_and_reports_every_unplanned_case(self) -> None:
        output = self.run_quickly()
        tables = tables_of(output)
        names = ["First visit", "Refresh", "Small panels", "Nanoseconds a series-point", "Growth", "Browsing at once"]
        self.assertEqual(list(tables), [*names, "Memory and disk", "Backfill"])
        self.assertEqual(list(tables["First visit"]), [*ZOOMS, *(f"{zoom}, ending now" for zoom in ZOOMS)])
        self.assertEqual(list(tables["Refresh"]), [*ZOOMS, "1h, ending now"])
        for zoom in ZOOMS:
            self.assertRegex(tables["First visit"][zoom], r"^\d+ local$")
        self.assertEqual(list(tables["Small panels"].values()), ["200 local"] * 2)
        self.assertEqual(list(tables["Nanoseconds a series-point"].values()), ["2 local"] * 3)
        self.assertEqual(list(tables["Growth"].values()), ["2 local"] * 4)
        self.assertIn("All the answers checked agree", output)

    def test_cases_and_days_can_be_chosen(self) -> None:
        output = self.run_quickly("--only", "growth", "--days", "0.05")
        self.assertEqual(list(tables_of(output)), ["Growth", "Memory and disk", "Backfill"])
        self.assertIn("3h of 6 pods", output)

    def test_the_planned_case_checks_and_reports_every_panel(self) -> None:
        chart = Path(self.enterContext(tempfile.TemporaryDirectory())) / "chart.svg"
        output = self.run_quickly("--only=panels", f"--chart={chart}")
        self.assertIn(f"All {2 * len(PANELS)} answers equal Prometheus's", output)
        self.assertRegex(output, r"Share of errors +\| local ")
        self.assertRegex(output, r"Another window +\| local ")
        self.assertRegex(output, r"An unplanned metric +\| local ")
        self.assertRegex(output, r"Backfill: [1-9][\d,]+ samples")
        self.assertLessEqual({panel.title for panel in PANELS}, set(ElementTree.parse(chart).getroot().itertext()))

    def test_the_sketches_case_reports_every_family(self) -> None:
        output = self.run_quickly("--only=sketches")
        self.assertEqual(list(tables_of(output)["Sketches"]), [trial.title for case in CASES for trial in case.trials])
        self.assertRegex(output, r"DDSketch .* 0\.\d{3} \| +0\.\d\d% \|")

    def test_the_gate_case_checks_the_pushed_answers(self) -> None:
        output = self.run_quickly("--only=gate")
        self.assertEqual(len(tables_of(output)["Gate"]), 5)
        self.assertRegex(output, r"epsilon of 0 .*\| +0 \| +0 \|\n")

    def test_the_fleet_case_reports_each_number_of_edges(self) -> None:
        tables = tables_of(self.run_quickly("--only=fleet", "--edges", "1", "3"))
        self.assertEqual([list(rows) for rows in tables.values()], [["1", "3"]] * 2)

    def test_the_baseline_records_what_merges_across_sites(self) -> None:
        cases = {
            "sum by (a) (rate(m[1m])) / sum(n)": ["sum by (a) (rate(m[1m]))", "sum(n)"],
            "histogram_quantile(0.5, sum by (le) (m))": ["sum by (le) (m)"],
            "avg(m)": ["sum(m)", "count(m)"],
        }
        for expr, rules in cases.items():
            self.assertEqual(list(aggregations_in(expr)), rules)

    def test_a_relay_counts_the_bytes_of_closed_connections(self) -> None:
        with Prometheus() as server, CountingRelay(server.address) as relay:
            request = encode_get("/-/ready", {})
            replies = [reply for _ in range(2) for reply in ask_in_turn(relay.address, [request])]
            sent, received = relay.counts()
        self.assertAlmostEqual(sent, 2 * len(request), delta=2)  # Linux counts the end of a stream as a byte.
        self.assertGreater(received, sum(len(reply.body) for reply in replies))

    def test_a_wrong_answer_is_not_timed(self) -> None:
        moment = now()
        with Prometheus() as prometheus, Sketchcar({"queries": [{"expr": "sum(m)"}]}) as sketchcar:
            for server, value in ((prometheus, 1), (sketchcar, 2)):
                remote_write.stream(server.client, [Series.of("m", {}, range(moment - 600_000, moment, 15_000), value)])
            with self.assertRaisesRegex(TestbedError, "is '2' at .*, not '1'"):
                View.ask("sum(m)", Instant(moment), sketchcar.client, prometheus.client, None)
