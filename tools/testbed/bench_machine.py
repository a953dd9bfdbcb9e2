"""What the machine allows: the speed of its memory, and of its loopback to the benchmark's client."""

import socket
import statistics
import threading
import timeit

import numpy as np

from testbed.process import Address
from testbed.wire import ask_in_turn, encode_get

_REPEATS = 5


def memory_seconds_a_value(values: int) -> float:
    """For one core to pass over a float64 in a large array: the best of summing it and copying it."""
    source, target = np.ones(values), np.ones(values)
    passes = (lambda: source.sum(), lambda: np.copyto(target, source))
    return min(min(timeit.repeat(each, repeat=_REPEATS, number=1)) for each in passes) / values


def loopback_seconds(size: int) -> float:
    """For the client to get a ready reply of so many bytes."""
    request, reply = encode_get("/", {}), b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % size + b"0" * size
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve() -> None:
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while connection.recv(len(request), socket.MSG_WAITALL):
                    connection.sendall(reply)

        threading.Thread(target=serve, daemon=True).start()
        replies = ask_in_turn(Address(*listener.getsockname()), [request] * _REPEATS)
    return statistics.median(each.seconds for each in replies)
