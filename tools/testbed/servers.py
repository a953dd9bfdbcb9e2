"""Prometheus and Sketchcar as child processes. A configuration is YAML text, or a mapping to be written as such."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from testbed import ROOT
from testbed.process import Address, Server, find_program

Config = str | Mapping[str, object]

# History comes in by remote write. The head takes samples from the last half of a block's length only, and an
# unusually long block keeps it from compacting while it is being timed.
HISTORY_FLAGS = (
    "--web.enable-remote-write-receiver",
    "--storage.tsdb.min-block-duration=2d",
    "--storage.tsdb.max-block-duration=2d",
)


def prometheus_program() -> str:
    return find_program("PROMETHEUS", "prometheus", "put it on PATH")


def sketchcar_program() -> str:
    return find_program("SKETCHCAR", str(ROOT / "build/release/sketchcar"), "run scripts/build")


def run_sketchcar(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself."""
    return subprocess.run([sketchcar_program(), *arguments], capture_output=True, text=True, timeout=60, check=False)


class _Configured(Server):
    def __init__(self, name: str, config: Config, address: Address | None, flags: Sequence[str]) -> None:
        super().__init__(name, address)
        self.flags = flags
        self.config_file = self.folder / "config.yml"
        self.configure(config)

    def configure(self, config: Config) -> None:
        """Takes effect at the next start or reload."""
        self.config_file.write_text(config if isinstance(config, str) else yaml.safe_dump(dict(config)))


class Prometheus(_Configured):
    """`$PROMETHEUS`, or the one on PATH. It takes samples up to a day older than its newest, in any series order."""

    def __init__(self, config: Config = "", address: Address | None = None, flags: Sequence[str] = ()) -> None:
        super().__init__("Prometheus", config, address, flags)

    def command(self) -> Sequence[str]:
        places = [f"--config.file={self.config_file}", f"--web.listen-address={self.address}"]
        return [prometheus_program(), *places, "--storage.tsdb.path=data", *HISTORY_FLAGS, *self.flags]

    def version(self) -> str:
        """Such as "2.42.0", without a packager's suffix."""
        return str(self.client.get("/api/v1/status/buildinfo").json()["data"]["version"]).partition("+")[0]

    def wait_until_sent(self, moment: int) -> None:
        """Waits until remote write has sent a sample newer than `moment`. With one shard, older ones went first."""
        name = "prometheus_remote_storage_queue_highest_sent_timestamp_seconds"
        self.wait_until(lambda: self.client.own_metric(name) * 1000 > moment, "remote write to catch up")


class Sketchcar(_Configured):
    """`$SKETCHCAR`, or the one in build/release."""

    def __init__(self, config: Config, address: Address | None = None, flags: Sequence[str] = ()) -> None:
        super().__init__("Sketchcar", config, address, flags)

    def command(self) -> Sequence[str]:
        places = ["--config", str(self.config_file), "--listen", str(self.address)]
        return [sketchcar_program(), "serve", *places, *self.flags]

    def status(self) -> Any:
        return self.client.get("/sketchcar/v1/status").successful().json()

    def reload(self) -> None:
        """Returns once the settings have been read again, whether they were taken or refused."""

        def reloads() -> int:
            return len(re.findall(r"not reloaded, |reloaded .*, with \d+ queries", self.log()))

        before = reloads()
        os.kill(self.pid, signal.SIGHUP)
        self.wait_until(lambda: reloads() > before, "the reload")

    def wait_until_settled(self) -> None:
        self.wait_until(lambda: self.status()["settled"], "Sketchcar to settle")
