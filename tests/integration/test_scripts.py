"""The query scripts' expectations are Prometheus's own. tests/promql/scripts/README.md has the notation."""

import json
import math
import re
import unittest
from dataclasses import dataclass, field

from testbed import ROOT, remote_write
from testbed.client import Instant, Range, Response, When
from testbed.series import HOUR, MINUTE, SECOND, STALE, Series
from testbed.servers import Prometheus

Version = tuple[int, ...]

UNITS = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": 24 * HOUR}
EVAL = re.compile(
    r"(?:(?P<condition>since|before) (?P<version>[\d.]+): )?(?P<verb>eval|eval_ordered|eval_fail) "
    r"(?:instant at (?P<at>\S+)|range from (?P<start>\S+) to (?P<end>\S+) step (?P<step>\S+)) (?P<expr>.+)"
)
ROW = re.compile(r" +(?:(?P<name>[\w:]*)(?:\{(?P<labels>.*)\})? )?(?P<values>.+)")


@dataclass
class Row:
    labels: list[tuple[str, str]]  # Sorted.
    points: dict[int, float]


@dataclass
class Case:
    command: re.Match[str]
    when: When
    rows: list[Row] = field(default_factory=list)

    def applies_to(self, version: Version) -> bool:
        condition = self.command["condition"]
        return not condition or (version >= parse_version(self.command["version"])) == (condition == "since")


@dataclass
class Script:
    series: list[Series] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)


def parse_version(text: str) -> Version:
    return tuple(map(int, text.split(".")[:2]))


def parse_duration(text: str) -> int:
    return sum(int(count) * UNITS[unit] for count, unit in re.findall(r"(\d+)([a-z]+)", text))


def expand(word: str) -> list[float | None]:
    head, _, repeats = word.partition("x")
    if head == "_":
        return [None] * int(repeats or 1)
    if not repeats:
        return [STALE if word == "stale" else float(word)]
    first, _, increment = head.partition("+")
    return [float(first) + index * float(increment or 0) for index in range(int(repeats) + 1)]


def parse_row(line: str, start: int, step: int) -> Row:
    row = ROW.fullmatch(line)
    assert row, line
    labels = [(name, json.loads(value)) for name, value in re.findall(r'(\w+)=("(?:\\.|[^"])*")', row["labels"] or "")]
    if row["name"]:
        labels.append(("__name__", row["name"]))
    values = [value for word in row["values"].split() for value in expand(word)]
    return Row(sorted(labels), {start + index * step: value for index, value in enumerate(values) if value is not None})


def parse_case(line: str) -> Case:
    command = EVAL.fullmatch(line)
    assert command, f"not a command: {line}"
    if command["at"]:
        return Case(command, Instant(parse_duration(command["at"])))
    return Case(command, Range(*map(parse_duration, command.group("start", "end", "step"))))


def parse_script(text: str) -> Script:
    script = Script()
    load_step = None
    for line in text.splitlines():
        if not line or line.startswith("#"):
            continue
        if line.startswith("load "):
            load_step = parse_duration(line)
        elif not line.startswith(" "):
            load_step = None
            script.cases.append(parse_case(line))
        elif load_step:
            row = parse_row(line, 0, load_step)
            script.series.append(Series.of("", dict(row.labels), list(row.points), list(row.points.values())))
        else:
            when = script.cases[-1].when
            start, step = (when.time, 1) if isinstance(when, Instant) else (when.start, when.step)
            script.cases[-1].rows.append(parse_row(line, start, step))
    return script


def rows_of(response: Response) -> list[Row]:
    data = response.successful().json()["data"]
    result = [{"metric": {}, "value": data["result"]}] if data["resultType"] == "scalar" else data["result"]
    return [
        Row(
            sorted(series["metric"].items()),
            {round(time * SECOND): float(value) for time, value in series.get("values") or [series["value"]]},
        )
        for series in result
    ]


def same_value(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-9, abs_tol=1e-12) or (math.isnan(a) and math.isnan(b))


class Scripts(unittest.TestCase):
    def check(self, case: Case, response: Response) -> None:
        if case.command["verb"] == "eval_fail":
            self.assertEqual(response.status, 422, response.text)
            return
        expected, actual = case.rows, rows_of(response)
        if case.command["verb"] != "eval_ordered":
            expected, actual = (sorted(rows, key=lambda row: row.labels) for rows in (expected, actual))
        self.assertEqual([row.labels for row in expected], [row.labels for row in actual])
        for wanted, got in zip(expected, actual):
            self.assertEqual(list(wanted.points), list(got.points), got)
            self.assertTrue(all(map(same_value, wanted.points.values(), got.points.values())), got)

    def test_prometheus_gives_what_each_script_expects(self) -> None:
        paths = sorted((ROOT / "tests/promql/scripts").glob("*.test"))
        self.assertTrue(paths)
        for path in paths:
            script = parse_script(path.read_text())
            with Prometheus(flags=["--enable-feature=promql-experimental-functions"]) as prometheus:
                remote_write.load(prometheus.client, script.series)
                version = parse_version(prometheus.version())
                for case in script.cases:
                    if case.applies_to(version):
                        with self.subTest(f"{path.name}: {case.command.string}"):
                            self.check(case, prometheus.client.query(case.command["expr"], case.when))
