"""The timings of the planned panels as a Markdown table and an SVG chart."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from statistics import geometric_mean

from testbed.bench_panels import Group, Timing
from testbed.bench_table import markdown, ratio_text
from testbed.comparison import Guarantee

_HEADINGS = ("Panel", "Answer", "Prometheus", "Sketchcar", "Speed-up", "Over VM, first", "Over VM, refresh")

_LABEL_WIDTH, _PLOT_WIDTH, _MARGIN, _ROW_HEIGHT = 230, 480, 60, 20
_INK, _GRID, _FASTER, _SLOWER = "#24292f", "#d0d7de", "#2f6fbd", "#c8622b"


def _by_group(timings: Sequence[Timing]) -> Iterator[tuple[Group, list[Timing]]]:
    for group in Group:
        yield group, [timing for timing in timings if timing.panel.group is group]


def _cells(timing: Timing) -> list[str]:
    bound = max((Guarantee.stated_by(view.ours) or Guarantee()).relative for view in timing.views)
    return [
        timing.panel.title,
        f"{timing.source}, ±{bound:.2%}" if bound else timing.source,
        *(f"{seconds * 1000:,.1f} ms" for seconds in (timing.prometheus_seconds, timing.seconds)),
        *map(ratio_text, (timing.speed_up, *timing.victoria_speed_ups)),
    ]


def table(timings: Sequence[Timing]) -> str:
    """Each group's row holds the geometric means of its ratios."""
    rows = [list(_HEADINGS[: len(_cells(timings[0]))])]
    for group, members in _by_group(timings):
        columns = zip(*((timing.speed_up, *timing.victoria_speed_ups) for timing in members))
        rows.append([f"**{group.value}**", "", "", "", *(f"**{ratio_text(geometric_mean(c))}**" for c in columns)])
        rows += map(_cells, members)
    return markdown(rows)


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{_INK}" {style}>{escape(words)}</text>'


def chart(timings: Sequence[Timing], title: str) -> str:
    """Bars grow from 1× on a logarithmic axis, so one that points left is a slowdown."""
    powers = [0, *(math.log10(timing.speed_up) for timing in timings)]
    low, high = math.floor(min(powers)), math.floor(max(powers)) + 1

    def x_of(power: float) -> float:
        return _LABEL_WIDTH + _PLOT_WIDTH * (power - low) / (high - low)

    marks, y = [_text(12, 24, title, 'font-size="14" font-weight="bold"')], 30
    for group, members in _by_group(timings):
        y += _ROW_HEIGHT + 6
        marks.append(_text(12, y, group.value, 'font-weight="bold"'))
        for timing in members:
            y += _ROW_HEIGHT
            left, right = sorted((x_of(0), x_of(math.log10(timing.speed_up))))
            colour = _FASTER if timing.speed_up >= 1 else _SLOWER
            marks += [
                _text(24, y, timing.panel.title),
                f'<rect x="{left:.1f}" y="{y - 11}" width="{right - left:.1f}" height="14" fill="{colour}"/>',
                _text(right + 5, y, ratio_text(timing.speed_up)),
            ]
    axis = [
        f'<path d="M{x_of(power):.0f} 60V{y + 10}" stroke="{_GRID}"/>'
        + _text(x_of(power), y + 26, f"{10.0**power:,g}×", 'text-anchor="middle"')
        for power in range(low, high + 1)
    ]
    size = f'width="{_LABEL_WIDTH + _PLOT_WIDTH + _MARGIN}" height="{y + 40}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *axis, *marks, "</svg>\n"])
