"""A real vmagent scrapes a target and writes the same samples to Prometheus and to Sketchcar."""

import itertools
import os
import shutil
import subprocess
from collections.abc import Sequence

import yaml

from support import EndToEndTest, values_of
from testbed.client import Instant, Range
from testbed.exporter import Exporter
from testbed.process import Address, Server, reserve_address
from testbed.series import SECOND, now
from testbed.servers import Prometheus, Sketchcar

PROGRAM = shutil.which(os.environ.get("VMAGENT") or "vmagent")
QUERIES = ["last_over_time(jobs_total[1s])", "sum by (area) (rate(jobs_total[2s]))"]


class Vmagent(Server):
    def __init__(self, target: Address, flags: Sequence[str]) -> None:
        super().__init__("vmagent", None)
        self.flags = flags
        job = {"job_name": "worker", "scrape_interval": "200ms", "static_configs": [{"targets": [str(target)]}]}
        (self.folder / "scrape.yml").write_text(yaml.safe_dump({"scrape_configs": [job]}))

    def command(self) -> Sequence[str]:
        pace = ["-remoteWrite.queues=1", "-remoteWrite.flushInterval=200ms"]
        return [str(PROGRAM), f"-httpListenAddr={self.address}", "-promscrape.config=scrape.yml", *pace, *self.flags]


class VmagentSender(EndToEndTest):
    def setUp(self) -> None:
        if PROGRAM is None:
            self.skipTest("there is no vmagent on PATH or in $VMAGENT")
        self.scrapes = itertools.count()
        usage = subprocess.run([PROGRAM, "-help"], capture_output=True, text=True, check=False)
        self.has_zstd = "forceVMProto" in usage.stdout + usage.stderr

    def page(self) -> str:
        count = next(self.scrapes) % 7
        return "".join(f'jobs_total{{zone="z",queue="q",area="{area}"}} {count}\n' for area in "ab")

    def test_its_own_encoding_and_unsorted_labels_give_what_prometheus_holds(self) -> None:
        target = self.enterContext(Exporter(reserve_address(), {"/metrics": self.page}))
        prometheus = self.enterContext(Prometheus())
        settings = {"defaults": {"prometheus_version": prometheus.version()}, "queries": QUERIES}
        sketchcar = self.enterContext(Sketchcar(settings))
        flags = [f"-remoteWrite.url={server.address.url}/api/v1/write" for server in (prometheus, sketchcar)]
        if self.has_zstd:  # Forced, so that it cannot fall back to snappy.
            flags += ["-remoteWrite.forcePromProto=true,false", "-remoteWrite.forceVMProto=false,true"]
        self.enterContext(Vmagent(target.address, flags))

        def newest() -> float:
            held = values_of(prometheus.client.query("timestamp(jobs_total)", Instant(now())))
            return min(held, default=0) * SECOND

        sketchcar.wait_until(lambda: sketchcar.status()["stream_time"], "the first samples")
        start = now() + 3 * SECOND  # With no upstream, no window may reach back before the stream.
        end = start + 2 * SECOND
        prometheus.wait_until(lambda: newest() > end, "later samples")
        sketchcar.wait_until(lambda: sketchcar.status()["stream_time"] * SECOND > end, "later samples")
        for expr in QUERIES:
            self.assert_same_from("local", prometheus, sketchcar, expr, Range(start, end, 100))
