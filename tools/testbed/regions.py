"""Regions that each have an edge, the hubs above them, and one Prometheus that is given every sample to judge by."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from testbed import remote_write
from testbed.process import Address
from testbed.series import SECOND, Series, running_totals, ticks
from testbed.servers import Prometheus, Sketchcar

REGIONS = ("ap", "eu", "us")
PHASE = SECOND  # Keeps samples off the windows' boundaries, as real scrapes nearly always are.


def regional_series(region: str, after: int, until: int, pods: int, step: int) -> list[Series]:
    """A gauge and a counter for each pod. Regions differ only in their values and their `region`."""
    generator, times, made = (np.random.default_rng(REGIONS.index(region)), ticks(after, until, step, PHASE), [])
    for pod in range(pods):
        labels = {"region": region, "service": ("api", "db")[pod % 2], "pod": f"p{pod}"}
        latencies = generator.lognormal(-2, 0.5, len(times)).round(4)
        requests = running_totals(generator.poisson(20, len(times)) * 1.0, generator.random(len(times)) < 0.002)
        made.append(Series.of("latency_seconds", labels, times, latencies))
        made.append(Series.of("requests_total", labels, times, requests))
    return made


def without_label(series: Series, label: str) -> Series:
    return replace(series, labels={name: value for name, value in series.labels.items() if name != label})


def with_labels(series: Series, labels: Mapping[str, str]) -> Series:
    return replace(series, labels={**series.labels, **labels})


class Regions:
    """Every server lasts as long as `stack`."""

    def __init__(
        self,
        stack: ExitStack,
        after: int,
        until: int,
        pods: int = 4,
        step: int = 5 * SECOND,
        series: Mapping[str, list[Series]] | None = None,
    ) -> None:
        """`series` replace the usual ones of each region, and must have its label."""
        self._stack = stack
        self.series = series or {region: regional_series(region, after, until, pods, step) for region in REGIONS}
        self.edges: dict[str, Sketchcar] = {}
        self._fed_until = dict.fromkeys(REGIONS, after)
        self.prometheus = stack.enter_context(Prometheus())
        remote_write.load(self.prometheus.client, [one for own in self.series.values() for one in own])

    def start_hub(self, config: Mapping[str, object], address: Address | None = None, **hub: object) -> Sketchcar:
        return self._stack.enter_context(Sketchcar(self.hub_config(config, **hub), address))

    def hub_config(self, config: Mapping[str, Any], **hub: object) -> dict[str, object]:
        """With the semantics of the Prometheus that judges, unless `config` names a version."""
        defaults = {"prometheus_version": self.prometheus.version(), **config["defaults"]}
        return hub_config({**config, "defaults": defaults}, **hub)

    def start_edges(self, url: str, config: Mapping[str, object], **transmit: object) -> None:
        for region in REGIONS:
            self.start_edge(region, url, {**config, "ingest": {"external_labels": {"region": region}}}, **transmit)

    def start_edge(self, name: str, url: str, config: Mapping[str, object], **transmit: object) -> Sketchcar:
        link: dict[str, object] = {"url": url, "edge_id": f"edge.{name}", **transmit}
        self.edges[name] = self._stack.enter_context(Sketchcar({**config, "transmit": link}))
        return self.edges[name]

    def start_own_prometheus(self, region: str, until: int, flags: Sequence[str] = ()) -> Prometheus:
        """It has the region's samples so far, and the region as an external label only."""
        prometheus = Prometheus({"global": {"external_labels": {"region": region}}}, flags=flags)
        history = [without_label(one, "region").between(0, until) for one in self.series[region]]
        remote_write.load(self._stack.enter_context(prometheus).client, history)
        self._fed_until[region] = until
        return prometheus

    def feed(self, until: int, regions: Sequence[str] = REGIONS) -> None:
        """Sends each of those edges its samples from where it left off."""
        for region in regions:
            batch = [one.between(self._fed_until[region], until) for one in self.series[region]]
            for request in remote_write.in_time_order(batch):
                remote_write.post(self.edges[region].client, request).successful()
            self._fed_until[region] = until

    def settle(self, *hubs: Sketchcar, regions: Sequence[str] = REGIONS) -> None:
        for server in (*(self.edges[region] for region in regions), *hubs):
            server.wait_until_settled()


def hub_config(config: Mapping[str, object], **hub: object) -> dict[str, object]:
    edges: dict[str, object] = {"edges": [f"edge.{region}" for region in REGIONS]}
    return {**config, "hub": edges | hub}
