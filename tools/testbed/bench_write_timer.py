"""Times Prometheus's remote writes on their way to Sketchcar, which would refuse to trust a second writer."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from testbed import TestbedError
from testbed.client import Response
from testbed.process import Address
from testbed.wire import Wire, encode_post

SAMPLES_PER_WRITE = 500


@contextmanager
def write_timer(address: Address, sketchcar: Address) -> Iterator[list[Response]]:
    """Passes on what is posted to `address`, on a kept connection. Gives a list that gains each of the replies."""
    replies: list[Response] = []

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            try:
                with Wire(sketchcar) as self.wire:
                    super().handle()
            except (OSError, TestbedError):
                pass  # The connection closes, so Prometheus tries again.

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {name: value for name, value in self.headers.items() if name not in ("Host", "Content-Length")}
            reply = self.wire.ask(encode_post(self.path, body, headers))
            replies.append(reply)
            self.send_response_only(reply.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    with ThreadingHTTPServer((address.host, address.port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield replies
        finally:
            server.shutdown()
