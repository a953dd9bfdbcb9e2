"""The benchmark's figures as Markdown."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from testbed.client import Response


def ratio_text(ratio: float) -> str:
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×" if ratio >= 1 else f"{ratio:.2f}×"


def time_text(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds >= 0.01 else 2}f} ms"


def sources_text(answers: Iterable[Response]) -> str:
    counts = Counter(answer.source or "none" for answer in answers)
    return ", ".join(f"{count} {source}" for source, count in sorted(counts.items()))


def markdown(rows: Sequence[Sequence[str]], text_columns: int = 2) -> str:
    """The first row holds the headings. Figures follow the columns of text."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(rows[0]))]
    ruled = [rows[0], rule, *rows[1:]]
    widths = [max(map(len, column)) for column in zip(*ruled, strict=True)]
    aligned = ([(c.ljust if i < text_columns else c.rjust)(widths[i]) for i, c in enumerate(row)] for row in ruled)
    return "\n".join(f"| {' | '.join(row)} |" for row in aligned)


@dataclass(frozen=True)
class Table:
    """The first heading is its name."""

    rows: Sequence[Sequence[str]]
    note: str
    text_columns: int = 2

    def __str__(self) -> str:
        return f"{markdown(self.rows, self.text_columns)}\n\n{self.note}"
