"""Reads the queries of a Grafana dashboard."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from testbed.client import Range
from testbed.series import HOUR, MINUTE, SECOND, round_down

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR}


@dataclass(frozen=True)
class Panel:
    title: str
    data_source: str
    expr: str
    step: int
    span: int

    def range_ending(self, moment: int) -> Range:
        """Aligned to the step, as Grafana does it."""
        return Range(round_down(moment - self.span, self.step), round_down(moment, self.step), self.step)


def read_panels(path: Path) -> list[Panel]:
    """One for each query. Panels must set their own `interval`, and use no variables."""
    dashboard = json.loads(path.read_text())
    span = _duration(dashboard["time"]["from"].removeprefix("now-"))
    return [
        Panel(panel["title"], panel["datasource"]["uid"], target["expr"], _duration(panel["interval"]), span)
        for panel in dashboard["panels"]
        for target in panel.get("targets", [])
    ]


def _duration(text: str) -> int:
    if (match := re.fullmatch(r"(\d+)([smh])", text)) is None:
        raise ValueError(f"'{text}' is not a duration such as 15s, 5m or 2h")
    return int(match[1]) * _UNITS[match[2]]
