"""Programs that some tests need besides the servers. A test that asks for one that cannot be had is skipped."""

import fcntl
import shutil
import subprocess
import unittest
from pathlib import Path

from testbed import ROOT
from testbed.servers import prometheus_program


def _succeeds(command: list[str]) -> bool:
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True, check=False).returncode == 0


def find_compose() -> list[str]:
    folder = ROOT / "build/docker-compose"
    fetched = [str(folder / "bin/docker-compose")]
    folder.parent.mkdir(exist_ok=True)
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests that run side by side would fetch it over each other.
        for command in (["docker", "compose"], ["docker-compose"], fetched):
            # Debian 12's docker-compose is version 1, which has no --format and cannot read these files.
            if _succeeds([*command, "version", "--format", "json"]):
                return command
        channel = ["--override-channels", "--channel", "conda-forge"]
        if _succeeds(["micromamba", "create", "--yes", "--prefix", str(folder), *channel, "docker-compose"]):
            return fetched
    raise unittest.SkipTest("found neither Docker Compose 2 nor a micromamba that could fetch it")


def find_promtool() -> Path:
    promtool = Path(prometheus_program()).with_name("promtool")
    if not promtool.exists():
        raise unittest.SkipTest(f"there is no {promtool}")
    return promtool


def make_certificate(folder: Path) -> None:
    """Writes cert.pem, which is self-signed and names no address, and its key.pem."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sample"
    subprocess.run(f"{command} -out cert.pem -keyout key.pem".split(), cwd=folder, check=True, capture_output=True)
