"""The commands of docker/Dockerfile's last stage, run as native processes."""

import json
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import make_certificate
from testbed import ROOT
from testbed.demo_stack import DOCKER, localise
from testbed.process import reserve_address
from testbed.servers import Sketchcar, run_sketchcar

STAGE = (DOCKER / "Dockerfile").read_text().rpartition("\nFROM ")[2].replace("\\\n", "")


class Listening(Sketchcar):
    """Counts as started once it listens, whether or not it is ready or speaks TLS."""

    def is_ready(self) -> bool:
        return "listening on" in self.log()

    def is_healthy(self) -> bool:
        (check,) = re.findall(r"^HEALTHCHECK .*?CMD (.*)", STAGE, re.MULTILINE)
        command = ["sh", "-c", localise(check, {"127.0.0.1:9095": self.address})]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0


class Image(unittest.TestCase):
    def test_holds_the_settings_that_its_command_names(self) -> None:
        command = json.loads(STAGE.rpartition("\nCMD ")[2])
        (source,) = re.findall(rf"^COPY (\S+) {command[command.index('--config') + 1]}$", STAGE, re.MULTILINE)
        run = run_sketchcar("check", str(ROOT / source))
        self.assertEqual(run.returncode, 0, run.stderr)
        (volume,) = re.findall(r"^VOLUME (.*)", STAGE, re.MULTILINE)
        self.assertIn(f"path: {volume}\n", (ROOT / source).read_text())

    def test_its_health_check_follows_readiness_with_and_without_tls(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        make_certificate(folder)
        tls = {"cert_file": str(folder / "cert.pem"), "key_file": str(folder / "key.pem")}
        for security in ({}, {"tls": tls}):
            with self.subTest(security):
                with Listening({"security": security}) as ready:
                    ready.wait_until(ready.is_healthy, "the health check to pass")
                with Listening({"security": security, "upstream": {"url": reserve_address().url}}) as waiting:
                    waiting.wait_until(lambda: not waiting.is_healthy(), "the health check to fail")
