"""The services of docker/compose.yaml but Grafana, as native processes with the same configuration files."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from testbed import ROOT
from testbed.client import Instant
from testbed.loadgen import SIZES, LoadGenerator
from testbed.process import Address, reserve_address
from testbed.series import SECOND, now
from testbed.servers import Config, Prometheus, Sketchcar

DOCKER = ROOT / "docker"
DASHBOARD = DOCKER / "grafana/dashboards/side-by-side.json"
FLUSH_FLAG = "--storage.remote.flush-deadline=5s"

# The longest that a scrape is expected to take, from its timestamp to Prometheus's log.
_SCRAPE_MARGIN = 3 * SECOND


@dataclass(frozen=True)
class DemoStack:
    prometheus: Prometheus
    generator: LoadGenerator
    sketchcar: Sketchcar

    def addresses(self) -> Mapping[str, Address]:
        return _by_compose_name(self.prometheus.address, self.generator.address, self.sketchcar.address)

    def check_running(self) -> None:
        for server in (self.prometheus, self.generator, self.sketchcar):
            server.check_running()

    def wait_for_scrape(self, job: str) -> None:
        def has_succeeded() -> object:
            return self.prometheus.client.query(f'up{{job="{job}"}} == 1', Instant(now())).json()["data"]["result"]

        self.generator.wait_until(has_succeeded, f"Prometheus to scrape the job '{job}'")

    def catch_up(self) -> int:
        """Returns a recent time up to which Prometheus and Sketchcar hold the same samples."""
        self.wait_for_scrape("fleet")
        moment = now()
        self.prometheus.wait_until_sent(moment + _SCRAPE_MARGIN)
        self.sketchcar.wait_until_settled()
        return moment


def _by_compose_name(prometheus: Address, generator: Address, sketchcar: Address) -> Mapping[str, Address]:
    return {"prometheus:9090": prometheus, "loadgen:9096": generator, "sketchcar:9095": sketchcar}


def localise(text: str, addresses: Mapping[str, Address]) -> str:
    """Replaces the addresses of Compose's network, and nothing else."""
    return re.sub("|".join(map(re.escape, addresses)), lambda match: str(addresses[match[0]]), text)


@contextmanager
def demo_stack(
    size: str, seed: int, report: Callable[[str], None] = lambda _: None, is_planned: bool = True
) -> Iterator[DemoStack]:
    """Gives the stack once live samples flow. Sketchcar starts last, so that its backfill finds all the history.

    Unless `is_planned`, its only setting is the upstream.
    """
    at_prometheus, at_generator, at_sketchcar = reserve_address(), reserve_address(), reserve_address()
    addresses = _by_compose_name(at_prometheus, at_generator, at_sketchcar)

    def config(name: str) -> str:
        return localise((DOCKER / name).read_text(), addresses)

    with ExitStack() as running:
        prometheus = running.enter_context(Prometheus(config("prometheus.yml"), at_prometheus, [FLUSH_FLAG]))
        report(f"Loading {SIZES[size].hours}h of {SIZES[size].pods} pods into Prometheus {prometheus.version()}")
        generator = running.enter_context(LoadGenerator(at_prometheus, at_generator, size, seed))
        report("Starting Sketchcar, which backfills that history and takes the live samples by remote write")
        settings: Config = config("sketchcar.yml") if is_planned else {"upstream": {"url": at_prometheus.url}}
        stack = DemoStack(prometheus, generator, running.enter_context(Sketchcar(settings, at_sketchcar)))
        stack.wait_for_scrape("probe")
        yield stack
