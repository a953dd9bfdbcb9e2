"""NATS servers as child processes."""

from collections.abc import Sequence

from testbed.process import Server, find_program, reserve_address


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


def nats_cluster(size: int) -> list[Nats]:
    routes = [f"nats://{reserve_address()}" for _ in range(size)]
    shared = ["--cluster_name=test", f"--routes={','.join(routes)}"]
    return [Nats([*shared, f"--name=n{number}", f"--cluster={route}"]) for number, route in enumerate(routes)]
