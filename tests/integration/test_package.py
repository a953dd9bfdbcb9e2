"""What `cpack -G DEB` and `cmake --install` give, unpacked into a scratch folder."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from support import EndToEndTest
from testbed import remote_write
from testbed.client import Range
from testbed.demo_stack import localise
from testbed.fleet import Fleet
from testbed.series import HOUR, MINUTE, now, round_down
from testbed.servers import Prometheus, Sketchcar, sketchcar_program

BUILD = Path(sketchcar_program()).parent
UNIT = "lib/systemd/system/sketchcar.service"


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=BUILD, text=True)


class Package(EndToEndTest):
    package: Path
    root: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        output_of("cpack", "-G", "DEB", "-B", folder)
        (cls.package,) = folder.glob("sketchcar_*.deb")
        cls.root = folder / "root"
        output_of("dpkg-deb", "--extract", cls.package, cls.root)

    def test_states_its_version_its_libraries_and_its_settings_file(self) -> None:
        version = output_of("dpkg-deb", "--field", self.package, "Version")
        self.assertEqual(output_of(self.root / "usr/bin/sketchcar", "--version"), f"sketchcar {version}")
        self.assertIn("libre2", output_of("dpkg-deb", "--field", self.package, "Depends"))
        (settings,) = output_of("dpkg-deb", "--info", self.package, "conffiles").split()
        self.assertIn(f"--config {settings}\n", (self.root / UNIT).read_text())

    def test_its_program_answers_the_sample_query_and_serves_the_page(self) -> None:
        program, _, _, settings = re.findall(r"^ExecStart=(.*)", (self.root / UNIT).read_text(), re.M)[0].split()
        end = round_down(now(), MINUTE) - MINUTE
        prometheus = self.enterContext(Prometheus())
        remote_write.load(prometheus.client, list(Fleet(pods=3, start=end - HOUR, seed=1).advance(end)))
        text = localise((self.root / settings[1:]).read_text(), {"127.0.0.1:9090": prometheus.address})
        text = re.sub(r"^# (queries:|  - )", r"\1", text.replace("/var/lib/sketchcar", "data"), flags=re.M)
        with mock.patch.dict("os.environ", SKETCHCAR=str(self.root / program[1:])):
            sketchcar = self.enterContext(Sketchcar(text))
        sketchcar.wait_until_settled()
        (expr,) = re.findall(r"^  - (.*)", text, re.M)
        self.assert_same_from("local", prometheus, sketchcar, expr, Range(end - HOUR, end, MINUTE))
        (script,) = re.findall(r'<script [^>]*src="([^"]+)"', sketchcar.client.get("/sketchcar/").successful().text)
        self.assertIn("import", sketchcar.client.get(f"/sketchcar/{script}").successful().text)

    def test_systemd_accepts_its_unit(self) -> None:
        if not shutil.which("systemd-analyze"):
            self.skipTest("there is no systemd-analyze")
        unit = self.root.with_name("sketchcar.service")
        unit.write_text((self.root / UNIT).read_text().replace("ExecStart=", f"ExecStart={self.root}"))
        run = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False)
        # A misspelt key gets only a warning.
        self.assertEqual([line for line in run.stderr.splitlines() if "sketchcar" in line], [])
        self.assertEqual(run.returncode, 0, run.stderr)

    def test_cmake_installs_the_program_and_its_manual_under_the_prefix(self) -> None:
        stage = self.root.with_name("stage")
        output_of("env", f"DESTDIR={stage}", "cmake", "--install", ".", "--prefix", "/opt/here")
        self.assertEqual([path.name for path in stage.iterdir()], ["opt"])
        manual = stage / "opt/here/share/doc/sketchcar"
        self.assertTrue((manual / "docs/configuration.md").is_file())
        output_of(stage / "opt/here/bin/sketchcar", "check", manual / "sketchcar.yml")
