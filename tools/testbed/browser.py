"""Headless Chromium, driven over a pipe by the DevTools protocol."""

import base64
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from testbed import TestbedError
from testbed.process import PATIENCE_SECONDS, wait_until

_PROGRAMS = ["chromium-headless-shell", "chromium", "google-chrome"]
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)
# Chromium reads commands from descriptor 3, and answers on 4. It exits when they close.
_PLUMBING = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
_ROWS = """table => {
    const [headings = [], ...rows] = [...table.querySelectorAll("tr")].map(row => [...row.cells]);
    return rows.map(row => Object.fromEntries(row.map((cell, i) => [headings[i].textContent, cell.textContent])));
}"""


def find_browser() -> str | None:
    """`$CHROMIUM`, or one on PATH."""
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _PROGRAMS
    return next(filter(None, map(shutil.which, names)), None)


class Tab:
    """One tab. Elements are named by CSS selectors."""

    def __init__(self, commands: int, replies: int) -> None:
        self.errors: list[str] = []  # Uncaught exceptions and breaches of the Content-Security-Policy.
        self._commands, self._replies = commands, replies
        self._unread, self._calls = b"", 0
        self._session: dict[str, str] = {}
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        self._call("Runtime.enable")
        self._call("Log.enable")
        self._call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 1000)

    def open(self, url: str) -> None:
        """Loads it afresh, even if only its fragment is new."""
        for address in ("about:blank", url):
            self._call("Page.navigate", url=address)
            is_blank = json.dumps(address == "about:blank")
            self.wait_for(f'document.readyState == "complete" && (location.href == "about:blank") == {is_blank}')

    def resize(self, width: int, height: int) -> None:
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def evaluate(self, script: str) -> Any:
        reply = self._call("Runtime.evaluate", expression=script, returnByValue=True)
        if "exceptionDetails" in reply:
            raise TestbedError(f"{script} failed: {reply['result'].get('description')}")
        return reply["result"].get("value")

    def each(self, selector: str, function: str) -> Any:
        """What a JavaScript function makes of each matching element."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map({function})")

    def text(self, selector: str) -> str:
        """As it is laid out, but on one line."""
        return " ".join(" ".join(self.each(selector, "element => element.innerText")).split())

    def rows(self, selector: str) -> list[dict[str, str]]:
        """The cells of the table inside, by heading."""
        return list(self.each(selector, _ROWS)[0])

    def wait_for(self, script: str) -> None:
        wait_until(lambda: self.evaluate(script), script)

    def wait_for_text(self, selector: str, text: str) -> None:
        try:
            wait_until(lambda: text in self.text(selector), f"{selector} to say {text!r}")
        except TestbedError as error:
            raise TestbedError(f"{error}. It says {self.text(selector)[:2000]!r}; errors: {self.errors}") from None

    def click(self, selector: str) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")

    def type(self, selector: str, text: str) -> None:
        """Replaces what a field holds, and leaves the focus there."""
        self.each(selector, "field => { field.focus(); field.select(); }")
        self._call("Input.insertText", text=text)

    def press_tab(self) -> None:
        for motion in ("keyDown", "keyUp"):
            self._call("Input.dispatchKeyEvent", type=motion, key="Tab", windowsVirtualKeyCode=9)

    def screenshot(self) -> bytes:
        """A PNG of the window."""
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])

    def _call(self, method: str, **parameters: object) -> Any:
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": parameters} | self._session
        os.write(self._commands, json.dumps(command).encode() + b"\0")
        while (message := self._read()).get("id") != self._calls:
            is_breach = message.get("params", {}).get("entry", {}).get("source") == "security"
            if is_breach or message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(json.dumps(message["params"]))
        if "error" in message:
            raise TestbedError(f"the browser refuses {method}: {message['error']}")
        return message["result"]

    def _read(self) -> Any:
        while b"\0" not in self._unread:
            is_ready = select.select([self._replies], [], [], PATIENCE_SECONDS)[0]
            if not is_ready or not (more := os.read(self._replies, 1 << 20)):
                raise TestbedError("the browser has stopped answering")
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)


@contextmanager
def browser_tab() -> Iterator[Tab]:
    """A tab in a browser of its own. Requires that find_browser() finds one."""
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # It will not start otherwise.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", _PLUMBING, "sh", str(find_browser()), *_FLAGS, *as_root, f"--user-data-dir={profile}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as browser:
            assert browser.stdin and browser.stdout
            try:
                yield Tab(browser.stdin.fileno(), browser.stdout.fileno())
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
