"""Judges one of Sketchcar's answers against Prometheus's, under the guarantee that the answer states."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from testbed.client import Response

# What "equal" allows for: Prometheus itself adds floats in no fixed order.
EXACT_RELATIVE = 1e-9
EXACT_ABSOLUTE = 1e-12

_GUARANTEE = re.compile(r"relative=([0-9.e+-]+); rank=([0-9.e+-]+); delta=([0-9.e+-]+)")

_Labels = tuple[tuple[str, str], ...]
_Points = list[tuple[float, str]]


@dataclass(frozen=True)
class Guarantee:
    relative: float = 0
    rank: float = 0
    delta: float = 0

    @staticmethod
    def stated_by(response: Response) -> "Guarantee | None":
        match = _GUARANTEE.fullmatch(response.headers.get("x-sketchcar-guarantee", ""))
        return Guarantee(*map(float, match.groups())) if match else None

    @property
    def is_exact(self) -> bool:
        return self == Guarantee()

    def meets(self, target: "Guarantee") -> bool:
        return self.relative <= target.relative and self.rank <= target.rank and self.delta <= target.delta


DEFAULT_TARGET = Guarantee(relative=0.01, delta=0.01)


@dataclass
class Verdict:
    """The answer keeps the promise if there are no faults."""

    guarantee: Guarantee
    faults: list[str] = field(default_factory=list)
    points: int = 0  # How many values were compared.
    error: float = 0  # The largest relative error among them.


def is_declined(expected: Response, actual: Response) -> bool:
    """Whether Sketchcar refused a valid query, as it may when it has no upstream."""
    return expected.status == 200 and actual.status == 422


def compare(
    expected: Response, actual: Response, target: Guarantee = DEFAULT_TARGET, is_ordered: bool = False
) -> Verdict:
    """A stated rank error or chance of missing earns no slack: every value must be within `relative`."""
    verdict = Verdict(Guarantee.stated_by(actual) or Guarantee())
    if actual.status != expected.status:
        verdict.faults.append(f"status {actual.status} ({actual.text[:300]}), not {expected.status}")
    elif expected.status != 200:
        if (kind := actual.json().get("errorType")) != (wanted := expected.json()["errorType"]):
            verdict.faults.append(f"an error of type {kind}, not {wanted}")
    else:
        body = actual.json()
        verdict.faults += _faults_of_statement(actual, body, target)
        _compare_data(expected.json()["data"], body["data"], is_ordered, verdict)
    return verdict


def _faults_of_statement(actual: Response, body: Any, target: Guarantee) -> list[str]:
    stated = Guarantee.stated_by(actual)
    if body.get("status") != "success":
        return [f"the body's status is {body.get('status')}"]
    if actual.source == "upstream":
        return [] if stated is None or stated.is_exact else [f"Prometheus's own answer states {stated}"]
    if actual.source not in ("local", "mixed"):
        return [f"the source is {actual.source}"]
    if stated is None:
        return ["no guarantee is stated"]
    if not stated.meets(target):
        return [f"{stated} misses the target, {target}"]
    if not stated.is_exact and not body.get("infos"):
        return ["the bound is not stated in infos"]
    return []


def notes_of(response: Response) -> set[str]:
    """Its warnings and infos. Only Prometheus's say where in the query they arose, and only ours state a bound."""
    body = response.json()
    notes = [*body.get("warnings", []), *body.get("infos", [])]
    return {re.sub(r" \(\d+:\d+\)$", "", note) for note in notes if note.startswith("PromQL")}


def _points(row: Any, key: str) -> list[Any]:
    return list(row.get(f"{key}s") or ([row[key]] if key in row else []))


def _rows(data: Any) -> list[tuple[_Labels, _Points]]:
    """Each number of a series of histograms makes a row."""
    if data["resultType"] in ("scalar", "string"):
        return [((), [data["result"]])]
    rows = []
    for row in data["result"]:
        labels = tuple(sorted(row["metric"].items()))
        parts: dict[str, _Points] = {}
        for time, histogram in _points(row, "histogram"):
            buckets = {" ".join(map(str, bucket[:3])): bucket[3] for bucket in histogram.get("buckets", [])}
            for part, value in {"count": histogram["count"], "sum": histogram["sum"], **buckets}.items():
                parts.setdefault(part, []).append((time, value))
        rows.append((labels, _points(row, "value")))
        rows += [((*labels, ("", part)), points) for part, points in parts.items()]
    return rows


def _compare_data(expected: Any, actual: Any, is_ordered: bool, verdict: Verdict) -> None:
    if actual["resultType"] != expected["resultType"]:
        verdict.faults.append(f"a {actual['resultType']}, not a {expected['resultType']}")
        return
    if expected["resultType"] == "string":
        verdict.faults += [] if actual == expected else [f"{actual['result']}, not {expected['result']}"]
        return
    rows = _rows(actual)
    wanted, given = dict(_rows(expected)), dict(rows)
    if len(given) != len(rows):
        verdict.faults.append("a series appears twice")
    verdict.faults += [f"{dict(labels)} is missing" for labels in wanted if labels not in given]
    verdict.faults += [f"{dict(labels)} should not be there" for labels in given if labels not in wanted]
    if is_ordered and given.keys() == wanted.keys() and list(given) != list(wanted):
        verdict.faults.append("the series are in another order")
    for labels, points in wanted.items():
        if labels in given and (fault := _compare_points(points, given[labels], verdict)):
            verdict.faults.append(f"{dict(labels)} {fault}")


def _compare_points(expected: _Points, actual: _Points, verdict: Verdict) -> str | None:
    """Describes the first point that is wrong."""
    verdict.points += len(expected)
    if actual == expected:
        return None
    wanted_times, given_times = [time for time, _ in expected], [time for time, _ in actual]
    if given_times != wanted_times:
        missing, extra = sorted({*wanted_times} - {*given_times}), sorted({*given_times} - {*wanted_times})
        return f"has other times: it lacks {missing[:3]} and adds {extra[:3]}"
    fault = None
    for (time, wanted), (_, given) in zip(expected, actual):
        error = _relative_error(wanted, given)
        verdict.error = max(verdict.error, error)
        if error > verdict.guarantee.relative + EXACT_RELATIVE and fault is None:
            fault = f"is {given!r} at {time}, not {wanted!r} (stated bound {verdict.guarantee.relative})"
    return fault


def _relative_error(wanted: str, given: object) -> float:
    if given == wanted:
        return 0
    if not isinstance(given, str):
        return math.inf
    truth, value = float(wanted), float(given)
    if not math.isfinite(truth) or not math.isfinite(value):
        return math.inf
    if abs(value - truth) <= EXACT_ABSOLUTE:
        return 0
    return abs(value - truth) / abs(truth) if truth else math.inf
