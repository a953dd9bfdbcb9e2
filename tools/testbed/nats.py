"""NATS servers as child processes."""

import json
import socket
from collections.abc import Mapping, Sequence
from typing import Any

from testbed.process import PATIENCE_SECONDS, Server, find_program, reserve_address


class Nats(Server):
    """`$NATS_SERVER`, or the one on PATH, with JetStream."""

    def __init__(self, flags: Sequence[str] = ()) -> None:
        super().__init__("NATS", None)
        self.flags = flags
        self.url = f"nats://{self.address}"

    def command(self) -> Sequence[str]:
        program = find_program("NATS_SERVER", "nats-server", "put it on PATH")
        places = ["--store_dir=data", f"--addr={self.address.host}", f"--port={self.address.port}"]
        return [program, "--jetstream", *places, *self.flags]

    def is_ready(self) -> bool:
        return "Server is ready" in self.log().rpartition("Starting nats-server")[2]

    def request(self, subject: str, body: Mapping[str, object]) -> Any:
        """One call of JetStream's API, which is JSON both ways."""
        text = json.dumps(body)
        with socket.create_connection((self.address.host, self.address.port), PATIENCE_SECONDS) as connection:
            connection.sendall(f"CONNECT {{}}\r\nSUB reply 1\r\nPUB {subject} reply {len(text)}\r\n{text}\r\n".encode())
            with connection.makefile("rb") as lines:
                return json.loads(next(line for line in lines if line.startswith(b"{")))


def nats_cluster(size: int) -> list[Nats]:
    routes = [f"nats://{reserve_address()}" for _ in range(size)]
    shared = ["--cluster_name=test", f"--routes={','.join(routes)}"]
    return [Nats([*shared, f"--name=n{number}", f"--cluster={route}"]) for number, route in enumerate(routes)]
