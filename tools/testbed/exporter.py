"""A scrape target."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from testbed.process import Address
from testbed.series import Series

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def exposition(batch: Iterable[Series]) -> str:
    """The newest value of each live series, in Prometheus's text format."""
    lines = []
    for series in filter(Series.is_live, batch):
        pairs = (f'{name}="{value.translate(_ESCAPES)}"' for name, value in series.labels.items() if name != "__name__")
        lines.append(f"{series.labels['__name__']}{{{','.join(pairs)}}} {float(series.values[-1])}\n")
    return "".join(lines)


class Exporter:
    """Serves each path's text for as long as a `with` block lasts, calling one page's function at a time."""

    def __init__(self, address: Address, pages: Mapping[str, Callable[[], str]]) -> None:
        lock = threading.Lock()

        class Handler(BaseHTTPRequestHandler):
            def handle(self) -> None:
                with suppress(ConnectionError):  # Prometheus may be killed in the middle of a scrape.
                    super().handle()

            def do_GET(self) -> None:
                if self.path not in pages:
                    self.send_error(404)
                    return
                with lock:
                    body = pages[self.path]().encode()
                self.send_response(200)
                self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *_: object) -> None:
                """A line for every scrape would drown the log."""

        self.address = address
        self._server = ThreadingHTTPServer((address.host, address.port), Handler)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
