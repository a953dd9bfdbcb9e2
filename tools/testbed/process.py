"""Child processes that serve on loopback."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from testbed import TestbedError
from testbed.client import Client

PATIENCE_SECONDS = 120

_reservations: list[socket.socket] = []


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self}"


def reserve_address() -> Address:
    """A loopback port that stays ours while its server is down.

    The kernel hands a bound port to nobody else, yet lets a server with SO_REUSEADDR listen on it.
    """
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reservations.append(holder)
    return Address(*holder.getsockname())


def wait_until(condition: Callable[[], object], what: str, seconds: int = PATIENCE_SECONDS) -> None:
    deadline, pause = time.monotonic() + seconds, 0.01
    while not condition():
        if time.monotonic() > deadline:
            raise TestbedError(f"gave up after {seconds}s of waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)


class Server:
    """A process with a scratch folder as its working directory. Both last as long as a `with` block.

    It may be stopped, killed and started again in between, and keeps its address and its files. Start it from
    the main thread: it is killed when the thread that started it ends, however that comes about.
    """

    def __init__(self, name: str, address: Address | None) -> None:
        self.name = name
        self.address = address or reserve_address()
        self.client = Client(self.address.url)
        self._scratch = tempfile.TemporaryDirectory(prefix="sketchcar-")
        self.folder = Path(self._scratch.name)
        self._process: subprocess.Popen[bytes] | None = None

    def command(self) -> Sequence[str]:
        raise NotImplementedError

    def is_ready(self) -> bool:
        return self.client.is_ready()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._scratch.cleanup()

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def memory_bytes(self, measure: Literal["VmRSS", "VmHWM", "RssAnon"]) -> int:
        """Resident now, at its peak, or now without the pages of files."""
        return 1024 * int(re.findall(rf"{measure}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])

    def peak_unmapped_bytes(self) -> int:
        """The most that was resident, less the files that are mapped now."""
        return self.memory_bytes("VmHWM") - (self.memory_bytes("VmRSS") - self.memory_bytes("RssAnon"))

    def start(self) -> None:
        """Returns once the server is ready."""
        assert self._process is None, f"{self.name} is running already"
        command = ["setpriv", "--pdeathsig", "KILL", *self.command()]
        with open(self.folder / "log", "ab") as log:
            # In a session of its own it does not hear the terminal's Ctrl-C, which is ours to handle.
            self._process = subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self.wait_until(self.is_ready, f"{self.name} to be ready")

    def stop(self, signal_number: int = signal.SIGTERM) -> int | None:
        """Returns the exit status, or None if it was not started."""
        if self._process is None:
            return None
        self._process.send_signal(signal_number)
        status = self._process.wait(PATIENCE_SECONDS)
        self._process = None
        return status

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, signal_number: int = signal.SIGTERM) -> None:
        self.stop(signal_number)
        self.start()

    def check_running(self) -> None:
        if self._process is None:
            raise TestbedError(f"{self.name} is stopped")
        if self._process.poll() is not None:
            raise TestbedError(f"{self.name} exited with status {self._process.returncode}")

    def wait_until(self, condition: Callable[[], object], what: str, seconds: int = PATIENCE_SECONDS) -> None:
        """Gives up at once if the server dies, and shows the end of its log."""

        def holds() -> object:
            self.check_running()
            return condition()

        try:
            wait_until(holds, what, seconds)
        except (TestbedError, OSError) as error:
            raise TestbedError(f"{error}. The log of {self.name} ends:\n{self.log()[-2000:]}") from None

    def wait_for_log(self, text: str) -> None:
        self.wait_until(lambda: text in self.log(), f"the log to say {text!r}")


def find_program(variable: str, default: str, remedy: str) -> str:
    """The program that an environment variable names, or else `default`, as an absolute path."""
    name = os.environ.get(variable) or default
    if (path := shutil.which(name)) is None:
        raise TestbedError(f"cannot find {name}: {remedy}, or set ${variable}")
    return os.path.abspath(path)
