"""One dashboard over ever more edges: its time and bytes before and after the hub learns it, and the hub's size."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from testbed.bench_servers import note
from testbed.bench_sites import Sites, checked
from testbed.bench_table import Table, time_text
from testbed.client import Range
from testbed.fleet import Fleet
from testbed.hub_demo import WARM_UP, ClusterFeed, cluster_panels
from testbed.process import Server
from testbed.series import MINUTE, now
from testbed.servers import Prometheus
from testbed.wire import ask_in_turn, encode_query

_PODS = 6
_PUSH_LAG = 3 * MINUTE  # Any step older than this has been pushed.


def _cpu_seconds(server: Server) -> float:
    user, system = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _view(sites: Sites, prometheus: Prometheus, panels: Sequence[tuple[str, Range]]) -> list[str]:
    requests = [encode_query(*panel) for panel in panels]
    cpu, answered = _cpu_seconds(sites.hub), sites.answer_bytes()
    ours = ask_in_turn(sites.hub.address, requests)
    cpu, answered = _cpu_seconds(sites.hub) - cpu, sites.answer_bytes() - answered
    theirs = ask_in_turn(prometheus.address, requests)
    for (expr, _), their, our in zip(panels, theirs, ours, strict=True):
        checked(expr, their, our)
    times = [time_text(sum(answer.seconds for answer in answers)) for answers in (ours, theirs)]
    return [*times, f"{cpu * 1000:,.0f} ms", f"{answered:,.0f}"]


def _measure(edges: int, span: int) -> tuple[list[list[str]], list[str]]:
    """Rows for the views, and one for the sizes."""
    note(f"Loading {edges} edges")
    clusters, end = [f"c{number}" for number in range(edges)], now()
    present, past = (list(cluster_panels(clusters, at, span).values()) for at in (end, end - _PUSH_LAG))
    with ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus())
        sites = Sites(stack, clusters, {"defaults": {"prometheus_version": prometheus.version()}})
        sites.start_edges({})
        for seed, (cluster, edge) in enumerate(sites.edges.items()):
            fleet = Fleet(_PODS, end - span - WARM_UP, seed)
            ClusterFeed(cluster, fleet, [edge.client], prometheus.client).advance(end)
        views = {"Unplanned": _view(sites, prometheus, present)}
        sites.teach(lambda: ask_in_turn(sites.hub.address, [encode_query(*panel) for panel in present]))
        views["Learned, up to the newest sample"] = _view(sites, prometheus, present)
        views["Learned, and all pushed"] = _view(sites, prometheus, past)
        hub = sites.hub
        state = sum(edge["memory_bytes"] for edge in hub.status()["edges"])
        memory = [state, hub.memory_bytes("VmRSS"), hub.memory_bytes("VmHWM")]
        sizes = [
            f"{sites.pushed_bytes():,.0f}",
            *(f"{each / 1e6:,.1f} MB" for each in memory),
            *(str(len(os.listdir(f"/proc/{hub.pid}/{folder}"))) for folder in ("task", "fd")),
        ]
    return [[str(edges), title, *cells] for title, cells in views.items()], [str(edges), *sizes]


def run_fleet(counts: Sequence[int], span: int) -> None:
    """Raises on a wrong answer."""
    views = [["Edges", "View", "Hub", "One Prometheus", "Hub's CPU", "Bytes answered"]]
    sizes = [["Edges of a hub", "Bytes pushed", "State", "Resident", "Peak", "Threads", "Open files"]]
    for edges in counts:
        view_rows, size_row = _measure(edges, span)
        views += view_rows
        sizes.append(size_row)
    about = (
        f"Each time is for every panel of the hub's demo over {span // MINUTE} minutes, one after another. "
        f"An edge has {_PODS} pods, and all of them share this machine's cores with the hub."
    )
    print(Table(views, about), end="\n\n")
    print(Table(sizes, f"Pushed: the learned panels over {(span + WARM_UP) // MINUTE} minutes.", 1), end="\n\n")
