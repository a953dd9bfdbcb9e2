"""A scrape target."""

import threading
from collections.abc import Callable, Iterable, Mapping

from testbed.client import Response
from testbed.process import Address
from testbed.responder import Request, Responder
from testbed.series import Series

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(batch: Iterable[Series]) -> str:
    """The newest value of each live series, in Prometheus's text format."""
    lines = []
    for series in filter(Series.is_live, batch):
        pairs = (f'{name}="{value.translate(_ESCAPES)}"' for name, value in series.labels.items() if name != "__name__")
        lines.append(f"{series.labels['__name__']}{{{','.join(pairs)}}} {float(series.values[-1])}\n")
    return "".join(lines)


class Exporter(Responder):
    """Serves each path's text, calling one page's function at a time."""

    def __init__(self, address: Address, pages: Mapping[str, Callable[[], str]]) -> None:
        super().__init__(address)
        self._pages = pages
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Response:
        if request.target not in self._pages:
            return Response(404, {}, b"there is no such page")
        with self._lock:
            text = self._pages[request.target]()
        return Response(200, {"content-type": "text/plain; version=0.0.4; charset=utf-8"}, text.encode())
