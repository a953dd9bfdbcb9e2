"""NATS servers as child processes."""

import base64
import binascii
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testbed.process import PATIENCE_SECONDS, Server, find_program, reserve_address


class Nats(Server):
    """`$NATS_SERVER`, or the one on PATH, with JetStream."""

    def __init__(self, flags: Sequence[str] = (), config: Mapping[str, object] | None = None) -> None:
        super().__init__("NATS", None)
        self.flags = [*flags, "--config=nats.conf"] if config else flags
        (self.folder / "nats.conf").write_text(json.dumps(config, indent=1))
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


class _Nkey:
    """An Ed25519 key, which the openssl command signs with. `role` is O for an operator, A an account, U a user."""

    _PKCS8_HEAD = bytes.fromhex("302e020100300506032b657004220420")  # RFC 8410.

    def __init__(self, role: str) -> None:
        self._secret = os.urandom(32)
        kind, seed_kind = (ord(letter) - ord("A") for letter in (role, "S"))
        public = self._openssl("pkey -inform DER -in key -pubout -outform DER")[-32:]
        self.public = self._spelled(bytes([kind << 3]) + public)
        self.seed = self._spelled((seed_kind << 11 | kind << 6).to_bytes(2) + self._secret)

    @staticmethod
    def _spelled(key: bytes) -> str:
        return base64.b32encode(key + binascii.crc_hqx(key, 0).to_bytes(2, "little")).decode().rstrip("=")

    def _openssl(self, arguments: str, message: bytes = b"") -> bytes:
        with tempfile.TemporaryDirectory(prefix="sketchcar-") as folder:
            Path(folder, "key").write_bytes(self._PKCS8_HEAD + self._secret)
            Path(folder, "message").write_bytes(message)
            return subprocess.check_output(["openssl", *arguments.split()], cwd=folder)

    def issue(self, subject: "_Nkey", **claims: object) -> str:
        """A JWT about `subject`."""
        header = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "name": "test", "iat": 1, "nats": claims | {"version": 2}}
        signed = b".".join(_base64url(json.dumps(part).encode()) for part in (header, body))
        signature = self._openssl("pkeyutl -sign -rawin -keyform DER -inkey key -in message", signed)
        return b".".join((signed, _base64url(signature))).decode()


def _base64url(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class Operator:
    """Has one account with JetStream. A server with its `config` admits only the users of that."""

    def __init__(self) -> None:
        operator, system, self._account = _Nkey("O"), _Nkey("A"), _Nkey("A")
        limits = dict.fromkeys(("subs", "data", "payload", "conn", "imports", "exports", "leaf"), -1)
        jetstream = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)
        self.config: dict[str, object] = {
            "operator": operator.issue(operator, type="operator"),
            "system_account": system.public,
            "resolver": "MEMORY",
            "resolver_preload": {
                system.public: operator.issue(system, type="account", limits=limits),
                self._account.public: operator.issue(self._account, type="account", limits=limits | jetstream),
            },
        }

    def new_user(self) -> str:
        """The text of a .creds file."""
        user = _Nkey("U")
        jwt = self._account.issue(user, type="user", subs=-1, data=-1, payload=-1)
        blocks = {"NATS USER JWT": jwt, "USER NKEY SEED": user.seed}
        return "".join(f"-----BEGIN {name}-----\n{text}\n------END {name}------\n\n" for name, text in blocks.items())
