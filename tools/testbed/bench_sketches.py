"""For each family of sketches, a workload where it wins: the bytes that edges send a hub, with it and without."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from testbed import TestbedError, remote_write
from testbed.bench_servers import note
from testbed.bench_sites import Sites, checked, share_text
from testbed.bench_table import Table
from testbed.client import Instant, Range, Response, When
from testbed.comparison import Guarantee
from testbed.series import MINUTE, SECOND, Series, Times, now, round_down, ticks

_CLUSTERS = ("ap", "eu", "us")
_ROOMY: Mapping[str, object] = {"storage": {"memory_limit": "4GiB"}}
_WINDOW = 5 * MINUTE


@dataclass(frozen=True)
class Trial:
    title: str
    expr: str
    options: Mapping[str, object] = field(default_factory=dict)
    is_pushed: bool = False


@dataclass(frozen=True)
class Case:
    subject: str
    size: int  # At each site.
    steps: int  # Of a minute. With one, the query is an instant query.
    series: Callable[[np.random.Generator, int, Times], Iterator[Series]]
    trials: Sequence[Trial]


def _names(numbers: Times) -> list[str]:
    """Of 16 hexadecimal digits, as opaque as real identifiers are."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return [f"{name:016x}" for name in ((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)).tolist()]


def _tenants(rng: np.random.Generator, size: int, times: Times) -> Iterator[Series]:
    """Every site serves every tenant, but ranks them in its own way. So a site does not name the others' largest."""
    for rank, tenant in enumerate(rng.permutation(size), 1):
        sent = rng.poisson(1e9 / rank**1.5 * rng.lognormal(rng.normal(0, 0.3), 0.03, len(times)))
        yield Series.of("sent_bytes_total", {"tenant": f"t{tenant}"}, times, np.cumsum(sent))


def _devices(rng: np.random.Generator, size: int, times: Times) -> Iterator[Series]:
    for device in range(size):
        latencies = rng.lognormal(-3, 0.7) * rng.lognormal(0, 0.2, len(times))
        yield Series.of("latency_seconds", {"device": f"d{device}"}, times, latencies.round(6))


def _users(rng: np.random.Generator, size: int, times: Times) -> Iterator[Series]:
    """A site sees half of all those who use each product, and the products share half of their users."""
    for metric, first in (("web_sessions", 0), ("app_sessions", size)):
        for user in _names(first + rng.choice(2 * size, size, replace=False)):
            yield Series.of(metric, {"user": user}, times[-1:], 1)


def _visitors(rng: np.random.Generator, size: int, times: Times) -> Iterator[Series]:
    """A few pages have most of the users, and nearly all have one."""
    shares = np.arange(1, size // 30 + 1) ** -2.0
    for page, visitors in enumerate(np.ceil(size * shares / shares.sum()).astype(int).tolist()):
        for user in _names(rng.choice(2 * visitors, visitors, replace=False) + page * size):
            yield Series.of("visits", {"page": f"p{page}", "user": user}, times[-1:], 1)


_TOP_TEN = "topk(10, sum by (tenant) (rate(sent_bytes_total[5m])))"
_P99 = "quantile(0.99, latency_seconds)"
_WEB, _APP = "group by (user) (web_sessions)", "group by (user) (app_sessions)"
CASES = (
    Case(
        "tenants",
        30_000,
        30,
        _tenants,
        (
            Trial("Heavy keys, on demand", _TOP_TEN),
            Trial("Count-Min, pushed", _TOP_TEN, is_pushed=True),
            Trial("Count-Sketch, pushed", _TOP_TEN, {"family": "count_sketch"}, is_pushed=True),
        ),
    ),
    Case(
        "devices",
        10_000,
        30,
        _devices,
        (
            Trial("DDSketch", _P99),
            Trial("KLL", "quantile(0.5, latency_seconds)", {"accuracy_sla": 0, "rank_sla": 0.01}),
        ),
    ),
    Case(
        "users of each of two products",
        100_000,
        1,
        _users,
        (
            Trial("HyperLogLog", f"count({_WEB})"),
            *(
                Trial(f"Theta, {op}", f"count({_WEB} {op} {_APP})", {"accuracy_sla": 0.05})
                for op in ("and", "or", "unless")
            ),
        ),
    ),
    Case(
        "pairs of a page and a user",
        300_000,
        1,
        _visitors,
        (Trial("Hydra", "topk(3, count by (page) (count by (page, user) (visits)))", {"accuracy_sla": 0.15}),),
    ),
)


def _ask(sites: Sites, trial: Trial, options: Mapping[str, object], when: When) -> tuple[Response, float]:
    """The answer, and all that the edges sent for it."""
    planned = [trial.expr] if trial.is_pushed else []
    sites.replace_hub(dict(_ROOMY, defaults=dict(options, step="1m"), queries=planned))
    answer = sites.hub.client.query(trial.expr, when).successful()
    return answer, sites.pushed_bytes() + sites.answer_bytes()


def _rank_error(sites: Sites, expr: str, answer: Response) -> float:
    """The worst, of `quantile(phi, selector)`."""
    phi, selector = expr.removeprefix("quantile(").removesuffix(")").split(", ")
    errors = []
    for seconds, value in answer.json()["data"]["result"][0]["values"]:
        shares = sites.hub.client.query(f"avg({selector} <= bool {value})", Instant(seconds * SECOND))
        errors.append(abs(float(shares.successful().json()["data"]["result"][0]["value"][1]) - float(phi)))
    return max(errors)


def _cells(sites: Sites, trial: Trial, when: When) -> list[str]:
    exact, exact_bytes = _ask(sites, trial, {"family": "exact", "accuracy_sla": "exact"}, when)
    answer, sketch_bytes = _ask(sites, trial, trial.options, when)
    stated = Guarantee.stated_by(answer) or Guarantee()
    if stated.rank:
        if (error := _rank_error(sites, trial.expr, answer)) > stated.rank:
            raise TestbedError(f"{trial.expr} is off by a rank of {error}, and states {stated.rank}")
        errors = [f"{share_text(each)} of rank" for each in (stated.rank, error)]
    else:
        verdict = checked(trial.expr, exact, answer, Guarantee(relative=1, delta=0.01))
        if not verdict.points:
            raise TestbedError(f"{trial.expr} has no value to compare")
        errors = [share_text(stated.relative), share_text(verdict.error)]
    return [f"{exact_bytes:,.0f}", f"{sketch_bytes:,.0f}", f"{sketch_bytes / exact_bytes:.3f}", *errors]


def _rows(case: Case, size: int) -> Iterator[list[str]]:
    note(f"Loading {size:,} {case.subject} into each of {len(_CLUSTERS)} edges")
    end = round_down(now(), MINUTE) - 20 * MINUTE
    start = end - (case.steps - 1) * MINUTE
    times = ticks(start - _WINDOW, end, MINUTE, phase=MINUTE - SECOND)
    # An edge answers only for the times that its stream surrounds.
    clock = Series.of("up", {}, ticks(start - 2 * _WINDOW, end + 2 * MINUTE, MINUTE), 1)
    with ExitStack() as stack:
        sites = Sites(stack, _CLUSTERS, {})
        sites.start_edges(_ROOMY)
        for seed, edge in enumerate(sites.edges.values()):
            remote_write.stream(edge.client, [clock, *case.series(np.random.default_rng(seed), size, times)], MINUTE)
        for trial in case.trials:
            settings = ", ".join(f"{key}: {value}" for key, value in trial.options.items())
            workload = f"{size:,} {case.subject}" + (f", {case.steps} steps" if case.steps > 1 else "")
            when: When = Range(start, end, MINUTE) if case.steps > 1 else Instant(end)
            yield [trial.title, workload, settings or "none", *_cells(sites, trial, when)]


def run_sketches(scale: float) -> None:
    """Raises on a wrong answer."""
    rows = [["Sketches", "At each site", "Settings", "Exact bytes", "Bytes", "Ratio", "Stated bound", "Measured error"]]
    rows += [row for case in CASES for row in _rows(case, max(100, round(case.size * scale)))]
    about = f"Bytes are what {len(_CLUSTERS)} edges sent in all. Exact bytes, and the true answer, are with `family: exact`."
    print(Table(rows, about, text_columns=3), end="\n\n")
