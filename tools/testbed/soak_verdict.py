"""What the soak saw, and whether that is good enough."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from testbed.client import Response
from testbed.comparison import compare
from testbed.soak_queries import Kind, Question
from testbed.soak_schedule import HIDE_UPSTREAM, Trouble

MEBIBYTE = 1 << 20
# Old state is freed every five minutes. The first peak after a start is lower than the rest, because loaded series
# are packed more tightly than live ones. So it takes three peaks to see growth.
LEAST_SECONDS_FOR_GROWTH = 3 * 300

_LEAST_LOCAL_SHARE = {Kind.PLANNED: 0.5, Kind.LEARNED: 0.3, Kind.UNPLANNED: 0.3}
_LEAST_LOCAL_SHARE_AT_THE_END = 0.7
_MOST_UNANSWERED_SHARE = 0.05  # A busy machine can make Prometheus miss the upstream timeout.


@dataclass(frozen=True)
class Footprint:
    seconds: float  # Since Sketchcar last started.
    resident_bytes: int  # Anonymous memory only: the pages of files come and go with the kernel's needs.
    state_bytes: int
    descriptors: int


@dataclass(frozen=True)
class Growth:
    """The peak of one measure in the first two thirds of Sketchcar's last run, and in the last third."""

    name: str
    before: float
    after: float
    allowed: float

    def __str__(self) -> str:
        return f"{self.name}: peak {self.before:.4g}, then {self.after:.4g} (at most {self.allowed:.4g})"


@dataclass
class Record:
    wrong: list[str] = field(default_factory=list)
    # The source of each answer that had values, by kind and in order.
    sources: dict[Kind, list[str]] = field(default_factory=lambda: {kind: [] for kind in Kind})
    counts: Counter[str] = field(default_factory=Counter)
    footprints: list[Footprint] = field(default_factory=list)  # Of Sketchcar's last run.

    def judge(self, question: Question, trouble: Trouble | None, expected: Response, actual: Response) -> None:
        self.counts["asked"] += 1
        if actual.status == 503:
            self.counts["refused in an outage" if trouble in HIDE_UPSTREAM else "refused otherwise"] += 1
            return
        verdict = compare(expected, actual)
        if verdict.faults:
            self.wrong.append(f"{question.expr} at {question.when}, from {actual.source}: {verdict.faults[0]}")
        elif verdict.points:
            self.sources[question.kind].append(str(actual.source))
            self.counts["values compared"] += verdict.points
            self.counts["approximate"] += not verdict.guarantee.is_exact
            self.counts["local in an outage"] += trouble in HIDE_UPSTREAM and actual.source == "local"

    def growths(self) -> list[Growth]:
        """Empty if the last run was too short to tell."""
        if not self.footprints or self.footprints[-1].seconds < LEAST_SECONDS_FOR_GROWTH:
            return []
        split = self.footprints[-1].seconds * 2 / 3
        first = _peaks([each for each in self.footprints if each.seconds <= split])
        second = _peaks([each for each in self.footprints if each.seconds > split])
        names = ("resident memory in MiB", "state in MiB", "open descriptors")
        allowed = (first[0] * 1.1, first[1] * 1.1, first[2] + 8)
        return [Growth(*each) for each in zip(names, first, second, allowed)]

    def failures(self, must_be_flat: bool) -> list[str]:
        found = [f"wrong: {answer}" for answer in self.wrong]
        for kind, least in _LEAST_LOCAL_SHARE.items():
            sources = self.sources[kind]
            for which, chosen, bar in (
                ("all", sources, least),
                ("the last tenth of", sources[len(sources) * 9 // 10 :], _LEAST_LOCAL_SHARE_AT_THE_END),
            ):
                if (share := (chosen.count("local") + chosen.count("mixed")) / max(len(chosen), 1)) < bar:
                    found.append(f"{share:.0%} of {which} {kind.value} queries were local or mixed, and not {bar:.0%}")
            if set(sources[len(sources) * 9 // 10 :]) == {"mixed"}:
                found.append(f"none of the last tenth of {kind.value} queries was answered without Prometheus")
        if self.counts["refused otherwise"] > _MOST_UNANSWERED_SHARE * self.counts["asked"]:
            found.append(f"{self.counts['refused otherwise']} queries were refused outside any outage")
        growths = self.growths()
        if must_be_flat and not growths:
            found.append("Sketchcar's last run was too short to judge its memory")
        return found + [f"not flat: {growth}" for growth in growths if growth.after > growth.allowed]


def _peaks(footprints: Sequence[Footprint]) -> tuple[float, float, float]:
    return (
        max(each.resident_bytes for each in footprints) / MEBIBYTE,
        max(each.state_bytes for each in footprints) / MEBIBYTE,
        max(each.descriptors for each in footprints),
    )
