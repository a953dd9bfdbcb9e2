"""An HTTP client for Prometheus's API, which Sketchcar also serves."""

import http.client
import json
import ssl
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from testbed import TestbedError

Parameters = Mapping[str, str | Sequence[str]]

_TIMEOUT_SECONDS = 150


def seconds_text(millis: int) -> str:
    return f"{millis / 1000:.3f}"


@dataclass(frozen=True)
class Instant:
    time: int

    def request(self, expr: str) -> tuple[str, Parameters]:
        return "/api/v1/query", {"query": expr, "time": seconds_text(self.time)}


@dataclass(frozen=True)
class Range:
    start: int
    end: int
    step: int

    def request(self, expr: str) -> tuple[str, Parameters]:
        times = {"start": self.start, "end": self.end, "step": self.step}
        return "/api/v1/query_range", {"query": expr} | {name: seconds_text(value) for name, value in times.items()}


When = Instant | Range


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]  # Names are in lower case.
    body: bytes
    seconds: float = 0  # From connecting to the last byte.

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def source(self) -> str | None:
        return self.headers.get("x-sketchcar-source")

    def json(self) -> Any:
        return json.loads(self.body)

    def successful(self) -> "Response":
        if self.status // 100 != 2:
            raise TestbedError(f"the server answered {self.status}: {self.text[:500]}")
        return self


@dataclass(frozen=True)
class Client:
    """Each request has a connection of its own, so a client outlasts restarts and suits any thread."""

    url: str
    tls: ssl.SSLContext | None = None

    def send(
        self, method: str, target: str, body: bytes | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        """Sends `target` exactly as it is spelled."""
        began = time.perf_counter()
        with closing(self._connection()) as connection:
            connection.request(method, urlsplit(self.url).path + target, body, dict(headers or {}))
            reply = connection.getresponse()
            content = reply.read()
        received = {name.lower(): value for name, value in reply.getheaders()}
        return Response(reply.status, received, content, time.perf_counter() - began)

    def _connection(self) -> http.client.HTTPConnection:
        place = urlsplit(self.url).netloc
        if self.tls:
            return http.client.HTTPSConnection(place, timeout=_TIMEOUT_SECONDS, context=self.tls)
        return http.client.HTTPConnection(place, timeout=_TIMEOUT_SECONDS)

    def get(
        self, path: str, parameters: Parameters | None = None, headers: Mapping[str, str] | None = None
    ) -> Response:
        target = f"{path}?{urlencode(parameters, doseq=True)}" if parameters else path
        return self.send("GET", target, None, headers)

    def post(self, path: str, parameters: Parameters | None = None) -> Response:
        form = urlencode(parameters or {}, doseq=True).encode()
        return self.send("POST", path, form, {"Content-Type": "application/x-www-form-urlencoded"})

    def query(self, expr: str, when: When, **extra: str) -> Response:
        path, parameters = when.request(expr)
        return self.post(path, {**parameters, **extra})

    def is_ready(self) -> bool:
        try:
            return self.get("/-/ready").status == 200
        except OSError:
            return False

    def own_metric(self, name: str, **labels: str) -> float:
        """The sum of the series of `name` in /metrics that have these labels; zero if there are none."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        lines = self.get("/metrics").successful().text.splitlines()
        named = (line for line in lines if line.startswith((name + " ", name + "{")))
        return sum(float(line.rpartition(" ")[2]) for line in named if all(pair in line for pair in wanted))
