"""Compares Sketchcar with `$PROMETHEUS` on random queries over native histograms. Exits with 1 if one is wrong."""

import argparse
import random
import sys
from contextlib import ExitStack

from testbed import histograms
from testbed.random_trial import Findings, report_trials, times_to_ask
from testbed.series import HOUR, MINUTE, now, round_down
from testbed.servers import Prometheus, Sketchcar

FLAGS = ("--enable-feature=native-histograms,promql-experimental-functions",)

_GIVING_HISTOGRAMS = ("rate", "rate", "increase", "delta", "irate", "idelta", "sum_over_time", "avg_over_time")
_GIVING_FLOATS = ("resets", "changes", "count_over_time", "max_over_time", "deriv", "mad_over_time")
_READOUTS = ("histogram_count", "histogram_sum", "histogram_avg", "histogram_stddev", "histogram_stdvar")


def _selector(rng: random.Random) -> str:
    metric = rng.choice(("latency", "latency", "latency", "sized", "aged", "unruly"))
    return metric + rng.choice(("", "", '{zone="z0"}', '{pod=~"p[013]"}', '{pod="p1"}'))


def _range(rng: random.Random, depth: int) -> str:
    if depth > 0 and rng.random() < 0.15:
        return f"({_histograms(rng, depth - 1)})[{rng.choice(('4m:1m', '10m:45s'))}]"
    return f"{_selector(rng)}[{rng.choice(('20s', '1m', '2m', '7m', '30m'))}]" + rng.choice(("", "", " offset 3m"))


def _histograms(rng: random.Random, depth: int) -> str:
    """An expression whose values are mostly histograms."""
    if depth == 0:
        return _selector(rng) if rng.random() < 0.3 else f"{rng.choice(_GIVING_HISTOGRAMS)}({_range(rng, 0)})"
    inner, other = _histograms(rng, depth - 1), _histograms(rng, depth - 1)
    return rng.choice(
        (
            f"sum({inner})",
            f"sum by (zone) ({inner})",
            f"avg without (pod) ({inner})",
            f"{rng.choice((*_GIVING_HISTOGRAMS, 'last_over_time'))}({_range(rng, depth)})",
            f"({inner}) {rng.choice('*/')} {rng.choice(('2', '0.1', '-3', '0'))}",
            f"-({inner})",
            f"({inner}) {rng.choice(('+', '+', '==', '!=', '*', 'or', 'and', 'unless'))} ({other})",
            f"({inner}) {rng.choice('*/+')} on (pod) group_left () weight",
            f'label_replace({inner}, "name", "$1", "pod", "p(.)")',
        )
    )


def random_histogram_query(rng: random.Random) -> str:
    inner = _histograms(rng, rng.randrange(3))
    return rng.choice(
        (
            inner,
            inner,
            f"histogram_quantile({rng.choice(('0', '0.1', '0.5', '0.9', '0.99', '1', '2'))}, {inner})",
            f"histogram_quantile(0.9, {inner})",
            f"histogram_fraction({rng.choice(('-Inf', '-0.5', '0', '0.05'))}, {rng.choice(('0.2', '+Inf'))}, {inner})",
            f"{rng.choice(_READOUTS)}({inner})",
            f"{rng.choice(_READOUTS)}({inner})",
            f"{rng.choice(_GIVING_FLOATS)}({_range(rng, 1)})",
            f"{rng.choice(('count', 'max', 'abs', 'timestamp', 'scalar', 'absent', 'sort'))}({inner})",
        )
    )


def run_trial(seed: int, queries: int) -> Findings:
    """One sidecar gets all by remote write, one most by remote read, and one has a third of the queries planned."""
    rng, findings = random.Random(seed), Findings(minds_notes=True)
    end = round_down(now(), 5 * MINUTE)
    scrapes = histograms.rough_histograms(end - 2 * HOUR, end, seed)
    exprs = [random_histogram_query(rng) for _ in range(queries)]
    common: dict[str, object] = {"learn": {"enabled": False}, "trust": {"audit_share": 0}}
    with ExitStack() as stack:
        prometheus = stack.enter_context(Prometheus(flags=FLAGS))
        histograms.stream(prometheus.client, scrapes)
        beside: dict[str, object] = {
            **common,
            "upstream": {"url": prometheus.address.url},
            "storage": {"retention": "3h"},
        }
        configs: dict[str, dict[str, object]] = {
            "beside": beside,
            "beside, streamed": beside,
            "beside, planned": {**beside, "queries": [{"expr": expr} for expr in dict.fromkeys(exprs[::3])]},
        }
        sidecars = {name: stack.enter_context(Sketchcar(config)) for name, config in configs.items()}
        for name, sidecar in sidecars.items():
            after = end - (2 * HOUR if name.endswith("streamed") else 10 * MINUTE)
            histograms.stream(sidecar.client, [scrape for scrape in scrapes if scrape.time >= after])
        for sidecar in sidecars.values():
            sidecar.wait_until_settled()
        # The first plan is made before the store has shown that these are histograms.
        planned = sidecars["beside, planned"]
        planned.wait_until(lambda: planned.status()["tables"], "a plan with tables")
        planned.wait_until_settled()
        for expr in exprs:
            findings.ask_all(prometheus, sidecars, expr, times_to_ask(rng, end), f"seed {seed}, data up to {end}")
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=100, help="the first trial's seed")
    parser.add_argument("--trials", type=int, default=10, help="each has its own data and servers")
    parser.add_argument("--queries", type=int, default=300, help="in a trial")
    arguments = parser.parse_args()
    return report_trials(lambda seed: run_trial(seed, arguments.queries), arguments.seed, arguments.trials)


if __name__ == "__main__":
    sys.exit(main())
