"""scripts/benchmark: its answers and its report, never its times."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from testbed import ROOT, TestbedError, remote_write
from testbed.bench_panels import PANELS, View
from testbed.client import Instant
from testbed.series import Series, now
from testbed.servers import Prometheus, Sketchcar, sketchcar_program


class Benchmark(unittest.TestCase):
    def test_a_quick_run_checks_and_reports_every_panel(self) -> None:
        chart = Path(self.enterContext(tempfile.TemporaryDirectory())) / "chart.svg"
        command = [str(ROOT / "scripts/benchmark"), "--quick", f"--chart={chart}"]
        environment = os.environ | {"SKETCHCAR": sketchcar_program()}
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stderr)
        self.assertIn(f"All {2 * len(PANELS)} answers equal Prometheus's", run.stdout)
        self.assertRegex(run.stdout, r"Share of errors +\| local ")
        self.assertRegex(run.stdout, r"Another window +\| local ")
        self.assertRegex(run.stdout, r"An unplanned metric +\| local ")
        self.assertRegex(run.stdout, r"All \d+ answers of the first visits agree")
        self.assertRegex(run.stdout, r"Backfill: [1-9][\d,]+ samples")
        self.assertLessEqual({panel.title for panel in PANELS}, set(ElementTree.parse(chart).getroot().itertext()))

    def test_a_wrong_answer_is_not_timed(self) -> None:
        moment = now()
        with Prometheus() as prometheus, Sketchcar({"queries": [{"expr": "sum(m)"}]}) as sketchcar:
            for server, value in ((prometheus, 1), (sketchcar, 2)):
                remote_write.stream(server.client, [Series.of("m", {}, range(moment - 600_000, moment, 15_000), value)])
            with self.assertRaisesRegex(TestbedError, "is '2' at .*, not '1'"):
                View.ask("sum(m)", Instant(moment), sketchcar.client, prometheus.client, None)
