"""Three edges and a hub: the hour so far, over regions whose samples the hub never sees."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from testbed.client import Instant
from testbed.comparison import Guarantee, compare
from testbed.process import reserve_address
from testbed.regions import PHASE, Regions
from testbed.series import HOUR, MINUTE, SECOND, now, round_down
from testbed.servers import Sketchcar

_QUERY = "sum(sum_over_time(latency_seconds[{}]))"
_TARGET = Guarantee(relative=0.05, delta=0.01)
_CONFIG = {
    "defaults": {"window": "1h", "step": "1h", "accuracy_sla": _TARGET.relative, "prometheus_version": "3.5"},
    "queries": [_QUERY.format("1h")],
}
_ROW = "{:>14}  {:>12}  {:>12}  {:>12}  {:>14}  {:>17}"


@dataclass(frozen=True)
class HubDemo:
    regions: Regions
    hub: Sketchcar
    start: int  # A window boundary.

    def show(self, minutes: int) -> bool:
        """Prints a row for the window up to that minute, and returns whether the answer kept its bound."""
        when = Instant(self.start + minutes * MINUTE + PHASE)
        self.regions.feed(when.time)
        self.regions.settle(self.hub)
        ours = self.hub.client.query(_QUERY.format("1h"), when, sketchcar_range_start="boundary").successful()
        theirs = self.regions.prometheus.client.query(_QUERY.format(f"{minutes}m{PHASE}ms"), when).successful()
        verdict = compare(theirs, ours, _TARGET)
        values = (f"{float(each.json()['data']['result'][0]['value'][1]):,.1f}" for each in (theirs, ours))
        sent = self.hub.client.own_metric("sketchcar_edge_bytes_total")
        error = "WRONG" if verdict.faults else f"{verdict.error:.2%}"
        print(
            _ROW.format(f"{minutes}m", *values, f"{verdict.guarantee.relative:.2%}", error, f"{sent:,.0f}"), flush=True
        )
        return not verdict.faults

    def report(self) -> bool:
        print(f"{_QUERY.format('1h')} with sketchcar_range_start=boundary, as the last full hour is replayed\n")
        print(_ROW.format("Into the hour", "Prometheus", "Hub", "Stated bound", "Measured error", "Frame bytes sent"))
        verdicts = [self.show(minutes) for minutes in (5, 15, 30, 31, 45, 46, 59)]
        return all(verdicts)


@contextmanager
def hub_demo() -> Iterator[HubDemo]:
    start, address = round_down(now(), HOUR) - HOUR, reserve_address()
    with ExitStack() as stack:
        regions = Regions(stack, start - MINUTE, start + HOUR, pods=20, step=2 * SECOND)
        hub = regions.start_hub(_CONFIG, address)
        regions.start_edges(address.url, _CONFIG, sub_window_interval="500ms", sub_window_epsilon=0.05)
        regions.settle(hub)
        yield HubDemo(regions, hub, start)
