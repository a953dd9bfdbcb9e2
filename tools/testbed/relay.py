"""A network path that a test can cut or hang."""

import socket
import threading
from contextlib import suppress
from typing import Self

from testbed.process import Address, reserve_address


class Relay:
    """Passes TCP connections from its own address to `target`, for as long as a `with` block lasts."""

    def __init__(self, target: Address) -> None:
        self.address = reserve_address()
        self._target = target
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._listening: tuple[socket.socket, threading.Thread] | None = None
        self._flowing = threading.Event()

    def __enter__(self) -> Self:
        self.restore()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()

    def cut(self) -> None:
        """Breaks every connection, and refuses new ones until restore()."""
        if self._listening is None:
            return
        (listener, acceptor), self._listening = self._listening, None
        _hang_up(listener)
        acceptor.join()
        listener.close()
        with self._lock:
            for connection in self._open:
                _hang_up(connection)
        self._flowing.set()

    def hang(self) -> None:
        """Keeps and accepts connections, but holds back what is sent on them until restore()."""
        self._flowing.clear()

    def restore(self) -> None:
        self._flowing.set()
        if self._listening is None:
            listener = socket.create_server((self.address.host, self.address.port))
            acceptor = threading.Thread(target=self._accept, args=(listener,), daemon=True)
            acceptor.start()
            self._listening = listener, acceptor

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                near, _ = listener.accept()
                try:
                    far = socket.create_connection((self._target.host, self._target.port))
                except OSError:
                    near.close()
                    continue
                with self._lock:
                    self._open |= {near, far}
                threading.Thread(target=self._carry, args=(near, far), daemon=True).start()

    def _carry(self, near: socket.socket, far: socket.socket) -> None:
        replies = threading.Thread(target=_copy, args=(far, near, self._flowing), daemon=True)
        replies.start()
        _copy(near, far, self._flowing)
        replies.join()
        with self._lock, near, far:
            self._open -= {near, far}


def _copy(source: socket.socket, sink: socket.socket, flowing: threading.Event) -> None:
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            flowing.wait()
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _hang_up(source)
        _hang_up(sink)


def _hang_up(connection: socket.socket) -> None:
    """Unlike closing, this wakes the threads that are blocked on the socket."""
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
