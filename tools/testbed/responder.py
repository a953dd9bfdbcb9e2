"""An HTTP server inside this process."""

import ssl
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from testbed.client import Response
from testbed.process import Address

_OWN_HEADERS = {"connection", "content-length", "date", "keep-alive", "server", "transfer-encoding"}
_SHUTDOWN_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: Mapping[str, str]  # Names are in lower case.
    body: bytes


class Responder:
    """Serves GET and POST for as long as a `with` block lasts. Each request calls answer() on its own thread."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None = None) -> None:
        self.address = address
        self._server = _Server((address.host, address.port), _Handler)
        self._server.responder = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def answer(self, request: Request) -> Response:
        raise NotImplementedError

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128
    responder: Responder


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def handle(self) -> None:
        with suppress(ConnectionError, ssl.SSLError):  # A client may give up, or be killed, in the middle.
            super().handle()

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        reply = self.server.responder.answer(Request(self.command, self.path, headers, body))
        self.send_response(reply.status)
        for name in reply.headers.keys() - _OWN_HEADERS:
            self.send_header(name, reply.headers[name])
        self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.write(reply.body)

    do_POST = do_GET

    def log_message(self, format: str, *_: object) -> None:
        """A line for every request would drown the log."""
