"""An HTTP path to Prometheus that a test can watch, slow down and partly close."""

import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from testbed.client import Client, Response
from testbed.process import reserve_address

_OWN_HEADERS = {"connection", "content-length", "date", "keep-alive", "server", "transfer-encoding"}


class Gateway:
    """Passes requests from its own address to `target`, for as long as a `with` block lasts.

    With a `prefix`, it serves only the paths under that, as a reverse proxy would.
    """

    def __init__(self, target: Client, prefix: str = "") -> None:
        self.address = reserve_address()
        self.refuses: Callable[[str, bytes], bool] = lambda target, body: False
        self.query_delay_seconds = 0.0
        self.queries = 0
        self.most_queries_at_once = 0
        self._target = target
        self._prefix = prefix
        self._running = 0
        self._lock = threading.Lock()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                reply = answer(self.command, self.path, body, dict(self.headers.items()))
                self.send_response(reply.status)
                for name in reply.headers.keys() - _OWN_HEADERS:
                    self.send_header(name, reply.headers[name])
                self.send_header("Content-Length", str(len(reply.body)))
                self.end_headers()
                self.wfile.write(reply.body)

            do_POST = do_GET

            def log_message(self, format: str, *_: object) -> None:
                """A line for every request would drown the log."""

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._server = Server((self.address.host, self.address.port), Handler)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, method: str, target: str, body: bytes, headers: dict[str, str]) -> Response:
        if not target.startswith(self._prefix):
            return Response(404, {}, b"this is outside the gateway's prefix")
        target = target.removeprefix(self._prefix)
        if self.refuses(target, body):
            return Response(422, {}, b"the gateway refuses this")
        is_query = target.startswith("/api/v1/query")
        with self._lock:
            self.queries += is_query
            self._running += is_query
            self.most_queries_at_once = max(self.most_queries_at_once, self._running)
        try:
            time.sleep(self.query_delay_seconds * is_query)
            return self._target.send(method, target, body, headers)
        except OSError as error:
            return Response(502, {}, str(error).encode())
        finally:
            with self._lock:
                self._running -= is_query
