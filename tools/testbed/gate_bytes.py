"""Measures an edge's bytes and its hub's error for several epsilons, over an hour with a check every five seconds."""

from contextlib import ExitStack
from dataclasses import dataclass, field

import snappy

from testbed import remote_write
from testbed.client import Instant
from testbed.regions import regional_series
from testbed.series import HOUR, SECOND, now, round_down
from testbed.servers import Sketchcar

_PODS = 100
_INTERVAL = 5 * SECOND
_SUM = "sum by (pod) (sum_over_time(latency_seconds[1h]))"
_CONFIG = {
    "defaults": {"window": "1h", "step": "1h", "accuracy_sla": 0.15},
    "queries": [_SUM, "quantile_over_time(0.9, latency_seconds[1h])"],
}


@dataclass
class Pair:
    epsilon: float
    edge: Sketchcar
    hub: Sketchcar
    errors: list[float] = field(default_factory=list)

    @staticmethod
    def start(stack: ExitStack, epsilon: float) -> "Pair":
        hub = stack.enter_context(Sketchcar({**_CONFIG, "hub": {"edges": ["eu"]}}))
        transmit = {"url": hub.address.url, "edge_id": "eu", "sub_window_epsilon": epsilon}
        edge = stack.enter_context(Sketchcar({"transmit": transmit}))
        edge.wait_until_settled()
        return Pair(epsilon, edge, hub)

    def judge(self, moment: int, sums: dict[str, float]) -> None:
        self.edge.wait_until_settled()
        path, parameters = Instant(moment).request(_SUM)
        answer = self.hub.client.post(path, {**parameters, "sketchcar_range_start": "boundary"}).successful()
        values = {row["metric"]["pod"]: float(row["value"][1]) for row in answer.json()["data"]["result"]}
        self.errors += [abs(values[pod] / truth - 1) for pod, truth in sums.items()]

    def row(self, raw_bytes: int) -> str:
        sent, mean = self.edge.status()["transmit"], sum(self.errors) / len(self.errors)
        figures = f"{sent['frames']} | {sent['bytes']:,} | {sent['bytes'] / raw_bytes:.1%}"
        return f"| {self.epsilon} | {figures} | {mean:.2%} | {max(self.errors):.2%} |"


def main() -> None:
    start, raw_bytes = round_down(now(), HOUR) - HOUR, 0
    series = regional_series("eu", start - _INTERVAL, start + HOUR, _PODS, SECOND)
    gauges = [one for one in series if one.labels["__name__"] == "latency_seconds"]
    with ExitStack() as stack:
        pairs = [Pair.start(stack, epsilon) for epsilon in (0, 0.01, 0.05, 0.1)]
        for moment in range(start, start + HOUR + 1, _INTERVAL):
            request = b"".join(remote_write.encode(one.between(moment - _INTERVAL, moment)) for one in gauges)
            raw_bytes += len(snappy.compress(request))
            for pair in pairs:
                remote_write.post(pair.edge.client, request).successful()
            if moment == start:
                continue
            sums = {one.labels["pod"]: float(one.between(start, moment).values.sum()) for one in gauges}
            for pair in pairs:
                pair.judge(moment, sums)
        print(f"Remote write: {raw_bytes:,} bytes")
        print("| ε | Frames | Bytes | Of remote write | Mean error | Largest error |")
        print(*(pair.row(raw_bytes) for pair in pairs), sep="\n")
        print(f"The hub holds {pairs[-1].hub.status()['edges'][0]['memory_bytes']:,} bytes")


if __name__ == "__main__":
    main()
