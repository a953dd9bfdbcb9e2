"""An HTTP path to Prometheus that a test can watch, slow down and partly close."""

import threading
import time
from collections.abc import Callable

from testbed.client import Client, Response
from testbed.process import reserve_address
from testbed.responder import Request, Responder


class Gateway(Responder):
    """Passes requests from its own address to `target`.

    With a `prefix`, it serves only the paths under that, as a reverse proxy would.
    """

    def __init__(self, target: Client, prefix: str = "") -> None:
        super().__init__(reserve_address())
        self.refuses: Callable[[str, bytes], bool] = lambda target, body: False
        self.query_delay_seconds = 0.0
        self.queries = 0
        self.most_queries_at_once = 0
        self._target = target
        self._prefix = prefix
        self._running = 0
        self._lock = threading.Lock()

    def answer(self, request: Request) -> Response:
        if not request.target.startswith(self._prefix):
            return Response(404, {}, b"this is outside the gateway's prefix")
        target = request.target.removeprefix(self._prefix)
        if self.refuses(target, request.body):
            return Response(422, {}, b"the gateway refuses this")
        is_query = target.startswith("/api/v1/query") and b"sketchcar_access_probe" not in request.body
        with self._lock:
            self.queries += is_query
            self._running += is_query
            self.most_queries_at_once = max(self.most_queries_at_once, self._running)
        try:
            time.sleep(self.query_delay_seconds * is_query)
            return self._target.send(request.method, target, request.body, request.headers)
        except OSError as error:
            return Response(502, {}, str(error).encode())
        finally:
            with self._lock:
                self._running -= is_query
