"""A lean HTTP client for timing: requests are encoded beforehand, and the connection is kept, as Grafana's is."""

import socket
import time
from collections.abc import Iterable, Mapping
from typing import BinaryIO, Self, cast
from urllib.parse import urlencode

from testbed import TestbedError
from testbed.client import Parameters, Response, When
from testbed.process import Address

_TIMEOUT_SECONDS = 600


def encode_post(path: str, body: bytes, headers: Mapping[str, str]) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{lines}Content-Length: {len(body)}\r\n\r\n".encode() + body


def encode_get(path: str, parameters: Parameters) -> bytes:
    return f"GET {path}?{urlencode(parameters, doseq=True)} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode()


def encode_query(expr: str, when: When, **extra: str) -> bytes:
    path, parameters = when.request(expr)
    form = urlencode({**parameters, **extra}).encode()
    return encode_post(path, form, {"Content-Type": "application/x-www-form-urlencoded"})


class Wire:
    """One connection."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._connect()

    def _connect(self) -> None:
        self._socket = socket.create_connection((self._address.host, self._address.port), _TIMEOUT_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = cast(BinaryIO, self._socket.makefile("rb", 1 << 16))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()
        self._socket.close()

    def ask(self, request: bytes) -> Response:
        """Timed from the first byte sent to the last received. Raises unless the reply is a success."""
        began = time.perf_counter()
        self._socket.sendall(request)
        status = int(self._line().split()[1])
        headers = {}
        while line := self._line():
            name, _, value = line.decode().partition(":")
            headers[name.lower()] = value.strip()
        pieces = []
        if headers.get("transfer-encoding") == "chunked":
            while size := int(self._line(), 16):
                pieces.append(self._bytes(size))
                self._line()
            self._line()
        else:
            pieces.append(self._bytes(int(headers.get("content-length", 0))))
        seconds = time.perf_counter() - began
        if headers.get("connection") == "close":
            self.__exit__()
            self._connect()
        return Response(status, headers, b"".join(pieces), seconds).successful()

    def _line(self) -> bytes:
        if not (line := self._reader.readline()):
            raise TestbedError(f"{self._address} closed the connection")
        return line.rstrip()

    def _bytes(self, size: int) -> bytes:
        if len(content := self._reader.read(size)) < size:
            raise TestbedError(f"{self._address} cut its reply short")
        return content


def ask_in_turn(address: Address, requests: Iterable[bytes]) -> list[Response]:
    with Wire(address) as wire:
        return [wire.ask(request) for request in requests]
