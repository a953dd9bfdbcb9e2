"""Native histograms as remote write 1.0 sends them, and series of them with every roughness that matters."""

import bisect
import math
import random
import struct
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from testbed import remote_write
from testbed.client import Client
from testbed.series import SECOND

CUSTOM_SCHEMA = -53
_STALE = struct.pack("<Q", 0x7FF0000000000002)
_GAUGE_HINT = 3


def _number(tag: int, value: int) -> bytes:
    return remote_write.varint(tag << 3) + remote_write.varint(value)


def _double(tag: int, value: float) -> bytes:
    return remote_write.varint(tag << 3 | 1) + struct.pack("<d", value)


def _zigzag(value: int) -> int:
    return 2 * value if value >= 0 else -2 * value - 1


@dataclass
class Histogram:
    """With a `scale`, its counts are sent as floats, multiplied by that."""

    schema: int = 3
    zero_threshold: float = 2.0**-128
    bounds: Sequence[float] = ()
    is_gauge: bool = False
    scale: float | None = None
    count: int = 0
    total: float = 0
    zero_count: int = 0
    positive: Counter[int] = field(default_factory=Counter)
    negative: Counter[int] = field(default_factory=Counter)

    def emptied(self) -> "Histogram":
        return replace(self, count=0, total=0, zero_count=0, positive=Counter(), negative=Counter())

    def observe(self, value: float, times: int = 1) -> None:
        self.count += times
        self.total += value * times
        if math.isnan(value):
            return
        if self.schema == CUSTOM_SCHEMA:
            self.positive[bisect.bisect_left(self.bounds, value)] += times
        elif abs(value) <= self.zero_threshold:
            self.zero_count += times
        else:
            side = self.positive if value > 0 else self.negative
            side[math.ceil(math.log2(abs(value)) * 2.0**self.schema)] += times

    def halve_resolution(self) -> None:
        self.schema -= 1
        for side in (self.positive, self.negative):
            for index, count in sorted(side.copy().items()):
                side[index] -= count
                side[(index + 1) // 2] += count
        self.positive, self.negative = +self.positive, +self.negative

    def widen_zero_bucket(self, exponent: int) -> None:
        """To a power of two, which is a bound in every schema from 0 on."""
        self.zero_threshold = 2.0**exponent
        for side in (self.positive, self.negative):
            for index in [index for index in side if index <= exponent * 2**self.schema]:
                self.zero_count += side.pop(index)

    def _encode_side(self, side: Mapping[int, int], spans_tag: int) -> bytes:
        indices, spans = sorted(side), b""
        starts = [index for index in indices if index - 1 not in side]
        ends = [index + 1 for index in indices if index + 1 not in side]
        for start, end, previous_end in zip(starts, ends, [0, *ends]):
            spans += remote_write.field(spans_tag, _number(1, _zigzag(start - previous_end)) + _number(2, end - start))
        counts = [side[index] for index in indices]
        if self.scale is not None:
            floats = b"".join(struct.pack("<d", count * self.scale) for count in counts)
            return spans + remote_write.field(spans_tag + 2, floats)
        steps = (remote_write.varint(_zigzag(count - before)) for before, count in zip([0, *counts], counts))
        return spans + remote_write.field(spans_tag + 1, b"".join(steps))

    def encode(self, time: int) -> bytes:
        """The field of a TimeSeries."""
        if self.scale is None:
            message = _number(1, self.count) + _number(6, self.zero_count)
        else:
            message = _double(2, self.count * self.scale) + _double(7, self.zero_count * self.scale)
        message += _double(3, self.total * (self.scale or 1)) + _number(4, _zigzag(self.schema))
        message += _double(5, self.zero_threshold) + _number(14, _GAUGE_HINT * self.is_gauge) + _number(15, time)
        message += self._encode_side(self.negative, 8) + self._encode_side(self.positive, 11)
        return remote_write.field(4, message + b"".join(_double(16, bound) for bound in self.bounds))


def encode_float(time: int, value: float) -> bytes:
    return remote_write.field(2, _double(1, value) + _number(2, time))


def encode_stale_histogram(time: int) -> bytes:
    return remote_write.field(4, _number(1, 0) + remote_write.varint(3 << 3 | 1) + _STALE + _number(15, time))


@dataclass(frozen=True)
class Scrape:
    time: int
    request: bytes  # A WriteRequest with one sample.

    @staticmethod
    def of(labels: Mapping[str, str], time: int, sample: bytes) -> "Scrape":
        return Scrape(time, remote_write.field(1, remote_write.encode_labels(sorted(labels.items())) + sample))


def stream(client: Client, scrapes: Sequence[Scrape], stride: int = 15 * SECOND) -> None:
    """In time order. Prometheus 3.5 drops a histogram that shares a request with a later float of its series."""
    requests: dict[int, bytearray] = {}
    for scrape in sorted(scrapes, key=lambda scrape: scrape.time):
        requests.setdefault(scrape.time // stride, bytearray()).extend(scrape.request)
    for request in requests.values():
        remote_write.post(client, bytes(request)).successful()


def _custom(*bounds: float) -> Histogram:
    return Histogram(schema=CUSTOM_SCHEMA, zero_threshold=0, bounds=bounds)


def _samples(rng: random.Random, metric: str, pod: int, times: Sequence[int]) -> Iterator[tuple[int, bytes]]:
    histogram = {
        "sized": _custom(-1, 0.1, 0.25, 1 / 3, 1, 2.5) if pod % 2 else _custom(0.1, 0.25, 1, 2.5),
        "aged": Histogram(schema=pod - 2, is_gauge=True, scale=0.37),
        "unruly": _custom(0.5, 1) if pod == 1 else Histogram(schema=1),
    }.get(metric, Histogram(schema=rng.choice((2, 3, 3, 5)), scale=0.5 if pod == 4 else None))
    is_float, paused_for = metric == "unruly" and pod == 2, 0
    for time in times:
        event = rng.randrange(150)
        if event == 0 or histogram.is_gauge:
            histogram = histogram.emptied()
        elif event == 1 and histogram.schema > 0:
            histogram.halve_resolution()
        elif event == 2 and histogram.schema >= 0:
            histogram.widen_zero_bucket(max(rng.randrange(-8, -3), round(math.log2(histogram.zero_threshold))))
        elif event == 3 and metric == "latency":
            histogram = Histogram(schema=3, scale=histogram.scale)
        elif event in (4, 5) and metric == "unruly":
            is_float = not is_float
        elif event == 6 and metric == "unruly":
            histogram = rng.choice((_custom(0.5, 1), _custom(0.5, 2), Histogram(schema=1)))
        elif event == 7 and metric == "unruly" and histogram.schema != CUSTOM_SCHEMA:
            histogram.observe(math.nan)
        elif event == 8 and not paused_for:
            paused_for = rng.choice((1, 3, 25))
            yield time, encode_stale_histogram(time)
        if paused_for:
            paused_for -= 1
            continue
        for _ in range(rng.choice((0, 1, 1, 8)) if pod == 0 else 10):
            sign = -1 if pod == 3 and rng.random() < 0.3 else rng.random() > 0.05
            histogram.observe(sign * rng.lognormvariate(-2, 1.5), rng.randrange(1, 9))
        yield time, encode_float(time, histogram.count) if is_float else histogram.encode(time)


def rough_histograms(start: int, end: int, seed: int) -> list[Scrape]:
    """Counters with restarts, gaps and changes of layout, gauges, custom buckets, and series that turn to floats."""
    rng, scrapes = random.Random(seed), []
    for pod in range(5):
        labels = {"pod": f"p{pod}", "zone": f"z{pod % 2}"}
        times = range(start + rng.randrange(15 * SECOND), end, 15 * SECOND)
        scrapes += [Scrape.of({"__name__": "weight", **labels}, time, encode_float(time, pod - 1)) for time in times]
        for metric in ("latency", "sized", "aged", "unruly"):
            samples = _samples(rng, metric, pod, times)
            scrapes += [Scrape.of({"__name__": metric, **labels}, time, sample) for time, sample in samples]
    return scrapes
