"""Headless Chromium, and the documents that it renders."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

_VOID_TAGS = {"br", "hr", "img", "input", "link", "meta"}
_PROGRAMS = ["chromium-headless-shell", "chromium", "google-chrome"]
_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--enable-logging=stderr",
    "--window-size=1280,1000",
    # This clock stands still while a request is under way, so a slow machine sees the same page.
    "--virtual-time-budget=2000",
    "--dump-dom",
)


def find_browser() -> str | None:
    """`$CHROMIUM`, or one on PATH."""
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else _PROGRAMS
    return next(filter(None, map(shutil.which, names)), None)


@dataclass
class Element:
    tag: str
    attributes: dict[str, str | None]
    children: list["Element | str"] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(child if isinstance(child, str) else child.text for child in self.children)

    def descendants(self) -> Iterator["Element"]:
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.descendants()

    def select(self, name: str) -> list["Element"]:
        """Takes "tag", ".class" or "#id"."""
        return [element for element in self.descendants() if name in element._names()]

    def rows(self) -> list[dict[str, str]]:
        """The cells of the one table inside, by heading."""
        headings, *rows = [
            [cell.text for cell in row.children if isinstance(cell, Element)] for row in self.select("tr")
        ]
        return [dict(zip(headings, row, strict=True)) for row in rows]

    def _names(self) -> list[str]:
        classes = (self.attributes.get("class") or "").split()
        return [self.tag, f"#{self.attributes.get('id')}", *(f".{name}" for name in classes)]


class _TreeBuilder(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        element = Element(tag, dict(attrs))
        self.open[-1].children.append(element)
        if tag not in _VOID_TAGS:
            self.open.append(element)

    def handle_endtag(self, tag: str) -> None:
        if tag == self.open[-1].tag:
            self.open.pop()

    def handle_data(self, data: str) -> None:
        self.open[-1].children.append(data)


@dataclass(frozen=True)
class Page:
    document: Element
    console: list[str]  # Uncaught errors and breaches of the Content-Security-Policy appear here.

    def __getitem__(self, name: str) -> Element:
        (element,) = self.document.select(name)
        return element


def render(browser: str, url: str) -> Page:
    """The page at `url` once its scripts have run."""
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # It will not start otherwise.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = [browser, *_FLAGS, *as_root, f"--user-data-dir={profile}", url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
    builder = _TreeBuilder()
    builder.feed(done.stdout)
    return Page(builder.open[0], [line for line in done.stderr.splitlines() if ":CONSOLE" in line])
