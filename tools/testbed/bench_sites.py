"""A hub and its edges, which have no Prometheus and differ in the label `cluster`."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack

from testbed import TestbedError
from testbed.client import Response
from testbed.comparison import DEFAULT_TARGET, Guarantee, Verdict, compare
from testbed.process import Address
from testbed.servers import Sketchcar

_ASKS_TO_LEARN = 3


class Sites:
    """Every server lasts as long as `stack`."""

    def __init__(self, stack: ExitStack, clusters: Iterable[str], config: Mapping[str, object]) -> None:
        self._stack = stack
        self._clusters = list(clusters)
        self.hub = self._start_hub(config)
        self.edges: dict[str, Sketchcar] = {}

    def start_edges(self, config: Mapping[str, object], **transmit: object) -> None:
        for cluster in self._clusters:
            link: dict[str, object] = {"url": self.hub.address.url, "edge_id": cluster}
            own = {"transmit": link | transmit, "ingest": {"external_labels": {"cluster": cluster}}}
            self.edges[cluster] = self._stack.enter_context(Sketchcar({**config, **own}))
        self.settle()

    def replace_hub(self, config: Mapping[str, object]) -> None:
        """With one that holds nothing."""
        self.hub.kill()
        self.hub = self._start_hub(config, self.hub.address)
        self.settle()

    def _start_hub(self, config: Mapping[str, object], address: Address | None = None) -> Sketchcar:
        return self._stack.enter_context(Sketchcar({"hub": {"edges": self._clusters}, **config}, address))

    def settle(self) -> None:
        """Returns once the edges follow the hub's plan, and it has all that they push."""
        self.hub.wait_until(lambda: self.hub.client.own_metric("sketchcar_edge_alive") == len(self.edges), "the edges")
        for server in (self.hub, *self.edges.values(), self.hub):
            server.wait_until_settled()

    def teach(self, view: Callable[[], object]) -> None:
        """Returns once the hub has learned the queries that `view` asks, and the edges have pushed their past."""
        for _ in range(_ASKS_TO_LEARN):
            view()
        self.settle()

    def pushed_bytes(self) -> float:
        return self.hub.client.own_metric("sketchcar_edge_bytes_total")

    def answer_bytes(self) -> float:
        return self.hub.client.own_metric("sketchcar_edge_answer_bytes_total")


def checked(expr: str, expected: Response, actual: Response, target: Guarantee = DEFAULT_TARGET) -> Verdict:
    """Raises if the hub's answer is wrong, or lacks a site."""
    verdict = compare(expected.successful(), actual, target)
    if faults := verdict.faults or actual.json().get("warnings"):
        raise TestbedError(f"{expr}: {'; '.join(faults[:3])}")
    return verdict


def share_text(share: float) -> str:
    return f"{share:.2%}" if round(share, 6) else "0"
