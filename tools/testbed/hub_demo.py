"""Clusters that each have an edge, a hub over them with nothing planned, and a dashboard with a cluster variable."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from urllib.parse import quote, urlencode

from testbed import remote_write
from testbed.bench_sites import Sites
from testbed.client import Client, Range, seconds_text
from testbed.dashboard import read_panels
from testbed.demo_stack import DOCKER
from testbed.fleet import Fleet
from testbed.loadgen import SIZES
from testbed.series import HOUR, MINUTE, SECOND, now
from testbed.servers import Prometheus

HUB_DASHBOARD = DOCKER / "hub/demo-dashboard.json"
PAGE_QUERY = "sum by (cluster) (rate(http_requests_total[1m]))"
WARM_UP = 10 * MINUTE  # Of samples before the first step, for its windows.

_CLUSTERS = ("ap", "eu", "us")


def cluster_panels(clusters: Sequence[str], end: int, span: int = HOUR) -> dict[str, tuple[str, Range]]:
    """By title, with those clusters chosen in the variable."""
    return {
        panel.title: (panel.expr.replace("$cluster", "|".join(clusters)), replace(panel, span=span).range_ending(end))
        for panel in read_panels(HUB_DASHBOARD)
    }


def cluster_choices(server: Client, end: int) -> list[str]:
    """What the variable offers."""
    parameters = {"match[]": "pod_info", "start": seconds_text(end - HOUR), "end": seconds_text(end)}
    return list(server.get("/api/v1/label/cluster/values", parameters).successful().json()["data"])


class ClusterFeed:
    """A generated fleet for one cluster. Its samples go to its edges, and to a Prometheus to judge by."""

    def __init__(self, cluster: str, fleet: Fleet, edges: Sequence[Client], prometheus: Client) -> None:
        self._cluster = cluster
        self._fleet = fleet
        self._edges = edges
        self._prometheus = prometheus

    def advance(self, until: int) -> None:
        batch = [replace(one, labels={**one.labels, "cluster": self._cluster}) for one in self._fleet.advance(until)]
        remote_write.load(self._prometheus, batch)
        for request in remote_write.in_time_order(batch, 45 * SECOND) if batch else ():
            for edge in self._edges:
                remote_write.post(edge, request).successful()


@dataclass(frozen=True)
class HubDemo:
    sites: Sites
    prometheus: Prometheus
    feeds: Sequence[ClusterFeed]

    def advance(self) -> int:
        """Sends the samples up to the present, which it returns."""
        moment = now()
        for feed in self.feeds:
            feed.advance(moment)
        return moment

    def keep_live(self) -> None:
        self.sites.hub.check_running()
        self.advance()

    def page_url(self) -> str:
        return f"{self.sites.hub.address.url}/sketchcar/#{urlencode({'query': PAGE_QUERY}, quote_via=quote)}"


@contextmanager
def hub_demo(size: str, seed: int, report: Callable[[str], None]) -> Iterator[HubDemo]:
    pods, hours = SIZES[size].pods // len(_CLUSTERS), SIZES[size].hours
    start = now() - hours * HOUR - WARM_UP
    with ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus())
        report(f"Loading {hours}h of {pods} pods into each of {len(_CLUSTERS)} edges, and all into one Prometheus")
        sites = Sites(stack, _CLUSTERS, {"defaults": {"prometheus_version": prometheus.version()}})
        sites.start_edges({})
        feeds = [
            ClusterFeed(cluster, Fleet(pods, start, seed + number), [edge.client], prometheus.client)
            for number, (cluster, edge) in enumerate(sites.edges.items())
        ]
        demo = HubDemo(sites, prometheus, feeds)
        demo.advance()
        yield demo
