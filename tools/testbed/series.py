"""Time series as arrays. Every time and duration in this package is in milliseconds unless its name says seconds."""

import struct
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE

Times = NDArray[np.int64]
Values = NDArray[np.float64]

_STALE_BITS = 0x7FF0000000000002
# A signalling NaN: copying keeps its bits, and arithmetic does not.
STALE: float = struct.unpack("<d", struct.pack("<Q", _STALE_BITS))[0]


def now() -> int:
    return time.time_ns() // 1_000_000


def round_down(moment: int, step: int) -> int:
    return moment - moment % step


def ticks(after: int, until: int, step: int, phase: int = 0) -> Times:
    """The times in (after, until] that lie `phase` past a multiple of `step`."""
    return np.arange(round_down(after - phase, step) + phase + step, until + 1, step, dtype=np.int64)


@dataclass(frozen=True)
class Series:
    labels: Mapping[str, str]
    times: Times
    values: Values

    @staticmethod
    def of(name: str, labels: Mapping[str, str], times: ArrayLike, values: ArrayLike) -> "Series":
        """A single value stands for all the times."""
        moments = np.asarray(times, dtype=np.int64)
        numbers = np.broadcast_to(np.asarray(values, dtype=np.float64), moments.shape)
        return Series({"__name__": name, **labels}, moments, numbers)

    def between(self, after: int, until: int) -> "Series":
        """The samples in (after, until]."""
        first, last = np.searchsorted(self.times, [after, until], side="right")
        return Series(self.labels, self.times[first:last], self.values[first:last])

    def gone_stale(self, moment: int) -> "Series":
        """With a stale marker after the last sample."""
        return Series(self.labels, np.append(self.times, moment), np.append(self.values, STALE))

    def is_live(self) -> bool:
        return len(self.values) > 0 and int(self.values[-1:].view(np.uint64)[0]) != _STALE_BITS


def running_totals(increments: Values, restarts: NDArray[np.bool_], carried: ArrayLike = 0) -> Values:
    """Counters that start from `carried`, and from zero again at each restart. Time is the last axis."""
    totals: Values = np.cumsum(increments, axis=-1) + np.asarray(carried, dtype=np.float64)[..., np.newaxis]
    forgotten: Values = np.maximum.accumulate(np.where(restarts, totals - increments, 0), axis=-1)
    return totals - forgotten
