"""Compares Sketchcar with `$PROMETHEUS` on random queries over rough data. Exits with 1 if an answer is wrong."""

import argparse
import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from testbed import remote_write
from testbed.client import Instant, Range, Response, When
from testbed.comparison import compare, is_declined, notes_of
from testbed.random_queries import METRICS, random_query
from testbed.regions import with_labels, without_label
from testbed.rough import rough_data
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

_SPAN = 2 * HOUR
_EDGES = ["a0", "a1", "b", "c"]
_RETENTION = {"b": "3h", "c": "30m"}
_ANCHORED = "timestamp() of a selector with both @ and offset"
_CLASH = re.compile("vector contains|incompatible|floats for aggregation")
_OPTIONS: tuple[Mapping[str, str], ...] = (
    {},
    {"step": "1m"},
    {"step": "1m", "window": "1m"},
    {"step": "1m", "window": "1m", "family": "ddsketch"},
    {"step": "5m", "window": "5m"},
)


def _notes(response: Response) -> set[str]:
    """Which clash of types Prometheus reports depends on the order of the series, so those count as one note."""
    return {"a clash" if _CLASH.search(note) else note for note in notes_of(response)}


@dataclass
class Findings:
    minds_notes: bool = False
    faults: list[str] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # Answers that had values, by sidecar and kind.

    def ask_all(
        self, prometheus: Prometheus, sidecars: Mapping[str, Sketchcar], expr: str, whens: Iterable[When], trial: str
    ) -> None:
        for when in whens:
            expected = prometheus.client.query(expr, when)
            for name, sidecar in sidecars.items():
                self.judge(name, expected, sidecar.client.query(expr, when), f"{trial}: {expr}\n  at {when}")

    def judge(self, sidecar: str, expected: Response, actual: Response, about: str) -> None:
        lacks_site = "is missing from the answer" in actual.text
        may_decline = _ANCHORED in actual.text if sidecar.startswith("sites") else not sidecar.startswith("beside")
        if may_decline and (lacks_site or is_declined(expected, actual)):
            self.tally[f"{sidecar}: declined"] += 1
            return
        verdict = compare(expected, actual)
        if self.minds_notes and (wanted := _notes(expected)) != (given := _notes(actual)):
            verdict.faults.append(f"the notes are {given}, not {wanted}")
        if lacks_site:
            verdict.faults.insert(0, f"a site is missing: {actual.json().get('warnings') or actual.text}")
        if expected.status == 400:
            verdict.faults.append(f"the query is not valid: {expected.text}")
        if verdict.faults:
            self.faults.append(f"{about}\n  {sidecar}, from {actual.source}: {verdict.faults[0]}")
        if verdict.points:
            self.tally[f"{sidecar}: {actual.source if verdict.guarantee.is_exact else 'approximate'}"] += 1


def times_to_ask(rng: random.Random, end: int) -> Iterator[When]:
    """A range and an instant, each either on the plans' grids or on none."""
    step = rng.choice((15 * SECOND, MINUTE, MINUTE, 2 * MINUTE, 5 * MINUTE, 37 * SECOND, 167 * SECOND + 1))
    last = end - rng.choice((0, 5, 20, 45)) * MINUTE - rng.choice((0, 0, 0, 15 * SECOND, 7_300))
    yield Range(last - min(rng.randrange(5, 40) * step, round_down(50 * MINUTE, step)), last, step)
    yield Instant(end - rng.randrange(60) * MINUTE - rng.choice((0, 0, 1, 45 * SECOND, rng.randrange(MINUTE))))


def _start_sidecars(stack: ExitStack, prometheus: Prometheus, plan: object) -> dict[str, Sketchcar]:
    common = {"queries": plan, "learn": {"enabled": False}, "trust": {"audit_share": 0}}
    alone = {"defaults": {"prometheus_version": prometheus.version()}}
    beside = {"upstream": {"url": prometheus.address.url}}
    configs = {
        "alone": alone | {"storage": {"sample_retention": "6h"}},
        "alone, few samples": alone | {"storage": {"sample_retention": "10m"}},
        "beside": beside | {"storage": {"retention": "3h"}},
        "beside, few samples": beside | {"storage": {"retention": "3h", "sample_retention": "20m"}},
    }
    return {name: stack.enter_context(Sketchcar({**common, **config})) for name, config in configs.items()}


def _start_hub(stack: ExitStack, prometheus: Prometheus, plan: object, data: Sequence[Series]) -> Sketchcar:
    """Above two edges that each have some of every aggregation's series. Their gates hold nothing back."""
    defaults = {"prometheus_version": prometheus.version()}
    hub = stack.enter_context(Sketchcar({"queries": plan, "defaults": defaults, "hub": {"edges": ["0", "1"]}}))
    for number in range(2):
        transmit = {"url": hub.address.url, "edge_id": str(number), "sub_window_epsilon": 0}
        edge = stack.enter_context(Sketchcar({"transmit": transmit | {"sub_window_interval": "200ms"}}))
        edge.wait_until_settled()
        own = [series for series in data if int(series.labels.get("pod", "0")[-1]) % 2 == number]
        remote_write.stream(edge.client, own)
        edge.wait_until_settled()
    return hub


def run_trial(seed: int, shapes: int) -> Findings:
    """Plans two thirds of `shapes` random queries, and asks each of them and a variant of it at random times."""
    rng, findings = random.Random(seed), Findings()
    end = round_down(now(), 5 * MINUTE)  # Backfill counts back from the clock.
    data = rough_data(end - _SPAN, end, seed)
    names = [f"{seed}.{number}" for number in range(shapes)]
    planned = [expr for expr in map(random_query, names[: shapes * 2 // 3]) if "unplanned" not in expr]
    plan = [{"expr": expr, **rng.choice(_OPTIONS)} for expr in dict.fromkeys(planned + METRICS)]
    with ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus())
        remote_write.load(prometheus.client, data)
        sidecars = _start_sidecars(stack, prometheus, plan)
        for name, sidecar in sidecars.items():
            after = end - _SPAN - 1 if name.startswith("alone") else end - 10 * MINUTE
            remote_write.stream(sidecar.client, [series.between(after, end) for series in data])
        sidecars["hub"] = _start_hub(stack, prometheus, plan, data)
        for sidecar in sidecars.values():
            sidecar.wait_until_settled()
        for expr in (random_query(name, variant) for name in names for variant in (0, 1)):
            findings.ask_all(prometheus, sidecars, expr, times_to_ask(rng, end), f"seed {seed}, data up to {end}")
    return findings


def _site_of(series: Series, label: str) -> str:
    """The queries name `zone`. They never name `cluster`, and each of their groups spans several."""
    return series.labels.get("zone", "a") if label == "zone" else "abc"[int(series.labels.get("pod", "0")[-1]) % 3]


def _start_sites(stack: ExitStack, hub: Sketchcar, label: str, data: Sequence[Series], end: int) -> None:
    """Site "a" is a pair with no Prometheus. Those of "b" and "c" have history that their edges lack."""
    edges = []
    for edge_id in _EDGES:
        site = edge_id[0]
        external = {label: site, "replica": edge_id}
        own = [without_label(series, label) for series in data if series.labels[label] == site]
        config: dict[str, object] = {
            "transmit": {"url": hub.address.url, "edge_id": edge_id, "sub_window_interval": "200ms"},
            "trust": {"audit_share": 0},
        }
        if site == "a":
            config |= {"ingest": {"external_labels": external}, "storage": {"sample_retention": "6h"}}
            # It vouches only for the time that its stream spans, and queries reach past both ends of the data.
            own.append(Series.of("pulse", {}, ticks(end - 2 * _SPAN, end + 5 * MINUTE, 30 * SECOND), 1))
        else:
            prometheus = stack.enter_context(Prometheus({"global": {"external_labels": external}}))
            remote_write.load(prometheus.client, own)
            config |= {"upstream": {"url": prometheus.address.url}, "storage": {"retention": _RETENTION[site]}}
            own = [series.between(end - 10 * MINUTE, end) for series in own]
        edges.append(edge := stack.enter_context(Sketchcar(config)))
        edge.wait_until_settled()
        remote_write.stream(edge.client, [with_labels(series, external) for series in own])
    for server in (*edges, hub):
        server.wait_until_settled()


def run_hub_trial(seed: int, shapes: int) -> Findings:
    """Asks a hub above labelled sites. A third of the queries are planned, and it may decline none."""
    rng, findings = random.Random(seed), Findings()
    end, label = round_down(now(), 5 * MINUTE) - 5 * MINUTE, ("cluster", "zone")[seed % 2]
    rough = rough_data(end - _SPAN, end, seed)
    data = [with_labels(series, {label: _site_of(series, label)}) for series in rough]
    names = [f"{seed}.{number}" for number in range(shapes)]
    plan = [{"expr": expr, **rng.choice(_OPTIONS)} for expr in dict.fromkeys(map(random_query, names[::3]))]
    with ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus())
        remote_write.load(prometheus.client, data)
        defaults = {"prometheus_version": prometheus.version()}
        hub = stack.enter_context(Sketchcar({"queries": plan, "defaults": defaults, "hub": {"edges": _EDGES}}))
        _start_sites(stack, hub, label, data, end)
        for number, name in enumerate(names):
            asked = {"sites, unplanned" if number % 3 else "sites, planned": hub}
            for expr in (random_query(name, variant) for variant in (0, 1)):
                findings.ask_all(prometheus, asked, expr, times_to_ask(rng, end), f"seed {seed}, data up to {end}")
    return findings


def report_trials(run: Callable[[int], Findings], first_seed: int, trials: int) -> int:
    """Prints each trial's faults and then the tally, and returns the exit status."""
    tally: Counter[str] = Counter()
    for seed in range(first_seed, first_seed + trials):
        findings = run(seed)
        print(*findings.faults, f"seed {seed}: {len(findings.faults)} wrong", sep="\n", flush=True)
        tally.update(findings.tally, wrong=len(findings.faults))
    print(*(f"{count:7,} {kind}" for kind, count in sorted(tally.items())), sep="\n")
    return 1 if tally["wrong"] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="the first trial's seed")
    parser.add_argument("--trials", type=int, default=10, help="each has its own data, plan and servers")
    parser.add_argument("--shapes", type=int, default=150, help="queries in a trial, not counting variants")
    parser.add_argument("--hub", action="store_true", help="ask a hub above labelled sites instead")
    arguments = parser.parse_args()
    run = run_hub_trial if arguments.hub else run_trial
    return report_trials(lambda seed: run(seed, arguments.shapes), arguments.seed, arguments.trials)


if __name__ == "__main__":
    sys.exit(main())
