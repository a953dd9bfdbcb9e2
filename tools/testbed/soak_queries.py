"""What the soak asks. SERVICE stands for a filter that varies, as a dashboard's variable does."""

import enum
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from testbed.churn import SERVICES
from testbed.client import Instant, Range, When
from testbed.series import MINUTE, SECOND, round_down

LONGEST_LEARNED_WINDOW = MINUTE

_STEP = 5 * SECOND


class Kind(enum.Enum):
    PLANNED = "planned"
    LEARNED = "learned"
    UNPLANNED = "unplanned"


_RATE = 'sum by (service) (rate(requests_total{service=~"SERVICE"}[20s]))'
_PLANNED: Mapping[str, Mapping[str, str]] = {
    _RATE: {},
    'sum by (code) (increase(requests_total{service=~"SERVICE"}[1m]))': {"window": "10s"},
    "histogram_quantile(0.9, sum by (service, le) (rate(duration_seconds_bucket[20s])))": {},
    'quantile_over_time(0.9, latency_seconds{service=~"SERVICE"}[1m])': {"window": "10s", "family": "ddsketch"},
    'count_over_time(latency_seconds{service=~"SERVICE"}[30s])': {"window": "10s"},
    "quantile by (service) (0.5, memory_bytes)": {"family": "ddsketch"},
    "sum by (team) (memory_bytes * on (pod) group_left (team) pod_info)": {},
    "max_over_time(count by (service) (pod_info)[30s:5s])": {},
}
PLAN = [{"expr": expr.replace("SERVICE", ".+"), "step": f"{_STEP}ms", **more} for expr, more in _PLANNED.items()]

# A window longer than LONGEST_LEARNED_WINDOW keeps a query from being learned.
_UNLEARNED = 'sum by (service) (avg_over_time(open_files{service=~"SERVICE"}[90s]))'
_QUERIES: Mapping[Kind, Sequence[str]] = {
    Kind.PLANNED: list(_PLANNED),
    Kind.LEARNED: [
        'avg by (service) (avg_over_time(queue_length{service=~"SERVICE"}[30s]))',
        "sum by (instance) (queue_length)",
    ],
    Kind.UNPLANNED: [_UNLEARNED, f"{_RATE} / {_UNLEARNED}"],
}


@dataclass(frozen=True)
class Question:
    kind: Kind
    expr: str
    when: When


def random_question(rng: random.Random, latest: int, span: int) -> Question:
    """About times up to `span` before `latest`, on the plan's grid or off it."""
    (kind,) = rng.choices(list(Kind), weights=(6, 3, 1))
    expr = rng.choice(_QUERIES[kind]).replace("SERVICE", rng.choice((".+", *SERVICES, "|".join(SERVICES[:2]))))
    step = rng.choice((_STEP, _STEP, 2 * _STEP, 7_001))
    end = latest - rng.choice((0, 1, 1)) * rng.randrange(span // 2)
    if rng.random() < 0.4:
        return Question(kind, expr, Instant(end))
    end = round_down(end, step)
    return Question(kind, expr, Range(end - round_down(rng.randrange(span // 2), step), end, step))
