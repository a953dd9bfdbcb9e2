"""Which troubles the soak has, and when."""

import enum
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# Sketchcar keeps running for the rest of the time, so that a leak would show.
SHARE_WITH_RESTARTS = 0.23


class Trouble(enum.Enum):
    KILLED = "Sketchcar killed"
    RESTARTED = "Sketchcar restarted"
    BOTH_RESTARTED = "Sketchcar killed, and Prometheus restarted meanwhile"
    UPSTREAM_CUT = "upstream cut"
    UPSTREAM_HUNG = "upstream hung"
    STREAM_CUT = "remote write cut"
    PROMETHEUS_RESTARTED = "Prometheus restarted"
    PROMETHEUS_KILLED = "Prometheus killed"


STOP_SKETCHCAR = (Trouble.KILLED, Trouble.RESTARTED, Trouble.BOTH_RESTARTED)
STOP_PROMETHEUS = (Trouble.PROMETHEUS_RESTARTED, Trouble.PROMETHEUS_KILLED)
HIDE_UPSTREAM = (Trouble.UPSTREAM_CUT, Trouble.UPSTREAM_HUNG, *STOP_PROMETHEUS)


@dataclass(frozen=True)
class Spell:
    trouble: Trouble | None
    seconds: float


def _spells(rng: random.Random, kinds: Sequence[Trouble], seconds: float, calm_seconds: float) -> Iterator[Spell]:
    """Each trouble is followed by a calm. No kind comes again until all have come."""
    waiting: list[Trouble] = []
    while seconds > 0:
        waiting = waiting or rng.sample(kinds, len(kinds))
        # On either side of the silence limit.
        trouble, calm = rng.uniform(0.5, 16), rng.uniform(0.3, 1.7) * calm_seconds
        if trouble + calm < seconds:
            yield Spell(waiting.pop(), trouble)
            seconds -= trouble
        yield Spell(None, min(calm, seconds))
        seconds -= calm


def schedule(seconds: float, seed: int) -> list[Spell]:
    rng = random.Random(seed)
    outages = [kind for kind in Trouble if kind not in STOP_SKETCHCAR]
    first = _spells(rng, [*Trouble, *STOP_SKETCHCAR], seconds * SHARE_WITH_RESTARTS, calm_seconds=8)
    return [*first, *_spells(rng, outages, seconds * (1 - SHARE_WITH_RESTARTS), calm_seconds=30)]
