"""Loads a generated fleet's history into Prometheus, then serves the same series for Prometheus to scrape.

Nothing listens until the history is in. Then /metrics has the fleet, /probe the probes, and /-/ready answers.
"""

import argparse
import signal
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from testbed import ROOT, TestbedError, remote_write
from testbed.client import Client, Instant
from testbed.exporter import Exporter, exposition
from testbed.fleet import Fleet, Probes, Simulation
from testbed.process import Address, Server, wait_until
from testbed.series import HOUR, SECOND, Series, now


@dataclass(frozen=True)
class Size:
    pods: int
    hours: int


SIZES = {"tiny": Size(pods=6, hours=1), "normal": Size(pods=240, hours=3), "large": Size(pods=600, hours=6)}


class _Target:
    """A simulation, and the newest sample of each of its live series."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._newest: dict[tuple[str, ...], Series] = {}

    def advance(self, until: int) -> Iterable[Series]:
        for series in self._simulation.advance(until):
            key = tuple(series.labels.values())
            if series.is_live():
                self._newest[key] = Series(series.labels, series.times[-1:].copy(), series.values[-1:].copy())
            else:
                self._newest.pop(key, None)
            yield series

    def page(self) -> str:
        for _ in self.advance(now()):
            pass
        return exposition(self._newest.values())


def _load_history(prometheus: Client, targets: Sequence[_Target]) -> None:
    """Goes round again for the time that loading took, so that scrapes follow on without a gap."""
    for _ in range(3):
        until = now()
        for target in targets:
            remote_write.load(prometheus, target.advance(until))
        if now() - until < SECOND:
            return


def _holds_fleet(prometheus: Client) -> bool:
    answer = prometheus.query('count(last_over_time(pod_info{job="fleet"}[1d]))', Instant(now()))
    return bool(answer.successful().json()["data"]["result"])


def serve(prometheus: Client, address: Address, size: Size, seed: int) -> None:
    wait_until(prometheus.is_ready, f"Prometheus at {prometheus.url}")
    start = now() - size.hours * HOUR
    fleet, probes = _Target(Fleet(size.pods, start, seed)), _Target(Probes(start, seed))
    if _holds_fleet(prometheus):
        print("Prometheus has a history of the fleet already; adding none", flush=True)
    else:
        _load_history(prometheus, [fleet, probes])
    with Exporter(address, {"/metrics": fleet.page, "/probe": probes.page, "/-/ready": lambda: "ready\n"}):
        print(f"Serving {size.pods} pods at {address.url}/metrics", flush=True)
        signal.pause()


def add_fleet_arguments(parser: argparse.ArgumentParser) -> None:
    sizes = "; ".join(f"{name}: {size.pods} pods for {size.hours}h" for name, size in SIZES.items())
    parser.add_argument("--size", choices=SIZES, default="normal", help=f"{sizes} (default: normal)")
    parser.add_argument("--seed", type=_seed, default=1, help="of the generated fleet (default: 1)")


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of zero or more")
    return int(text)


def _address(text: str) -> Address:
    host, _, port = text.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError(f"'{text}' is not HOST:PORT")
    return Address(host, int(port))


class LoadGenerator(Server):
    """This program as a child process. It is ready once the history is in."""

    def __init__(self, prometheus: Address, address: Address, size: str, seed: int) -> None:
        super().__init__("the load generator", address)
        self._arguments = [f"--prometheus={prometheus.url}", f"--listen={address}", f"--size={size}", f"--seed={seed}"]

    def command(self) -> Sequence[str]:
        return ["env", f"PYTHONPATH={ROOT / 'tools'}", sys.executable, "-m", "testbed.loadgen", *self._arguments]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m testbed.loadgen", description=__doc__)
    parser.add_argument("--prometheus", required=True, metavar="URL", help="needs --web.enable-remote-write-receiver")
    parser.add_argument("--listen", type=_address, default="127.0.0.1:9096", metavar="HOST:PORT")
    add_fleet_arguments(parser)
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        serve(Client(arguments.prometheus), arguments.listen, SIZES[arguments.size], arguments.seed)
    except (TestbedError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
