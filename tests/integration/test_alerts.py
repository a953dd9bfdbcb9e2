"""When each rule of docker/alerts.yml fires, by `promtool test rules`."""

import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path

import yaml

from programs import find_promtool
from testbed.demo_stack import DOCKER

ALERTS = DOCKER / "alerts.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]

# Series in promtool's notation, with a value a minute for two hours. "_" takes one away.
State = Mapping[str, str]


def steady(value: float) -> str:
    return f"{value}+0x120"


def rising(a_minute: float) -> str:
    return f"0+{a_minute}x120"


def burst(count: int) -> str:
    return f"0+0x9 {count}+0x110"


def queries(source: str) -> str:
    return f'sketchcar_queries_total{{source="{source}"}}'


def unanswered(cause: str) -> str:
    return f'sketchcar_unanswered_metrics{{cause="{cause}"}}'


NOT_COVERED = 'sketchcar_query_fallbacks_total{reason="not_covered"}'
DIFFERENT = 'sketchcar_count_checks_total{result="different"}'
REFUSED = 'sketchcar_write_requests_total{code="503"}'
EDGE_ALIVE = 'sketchcar_edge_alive{edge="eu"}'
RELOADED = "sketchcar_config_last_reload_successful"

ALONE: State = {
    "up": steady(1),
    "process_start_time_seconds": steady(1),
    "process_open_fds": steady(100),
    "process_max_fds": steady(1024),
    RELOADED: steady(1),
    "sketchcar_skipped_files": steady(0),
    queries("local"): rising(10),
    queries("mixed"): rising(40),
    queries("upstream"): steady(0),
    queries("none"): rising(1),
    NOT_COVERED: rising(2),
    unanswered("second_writer"): steady(0),
    "sketchcar_samples_accepted_total": rising(1000),
    'sketchcar_samples_dropped_total{reason="duplicate"}': rising(10),
    'sketchcar_write_requests_total{code="204"}': rising(100),
    REFUSED: rising(1),
    "sketchcar_ingest_lag_seconds": steady(5),
    "sketchcar_process_memory_bytes": steady(800),
    "sketchcar_memory_limit_bytes": steady(1000),
    "sketchcar_disk_bytes": steady(300),
    "sketchcar_disk_limit_bytes": steady(1000),
    "sketchcar_storage_failures_total": steady(0),
}
BESIDE: State = {
    **ALONE,
    "sketchcar_upstream_up": steady(1),
    "sketchcar_transmit_up": steady(1),
    queries("upstream"): rising(20),
    'sketchcar_audits_total{result="agreed"}': rising(1),
    'sketchcar_count_checks_total{result="equal"}': rising(1),
    "sketchcar_backfill_failures_total": steady(0),
    "sketchcar_backfill_missing_seconds": steady(0),
}
HUB: State = {
    **ALONE,
    "sketchcar_samples_accepted_total": steady(0),
    "sketchcar_ingest_lag_seconds": "_",
    "sketchcar_disk_limit_bytes": steady(0),
    EDGE_ALIVE: steady(1),
}
IDLE: State = {**BESIDE, **{name: steady(0) for name in BESIDE if name.startswith("sketchcar_quer")}}
FULL: State = {**BESIDE, "sketchcar_disk_bytes": steady(850)}

# Why none fires, a state, and the changes to it.
QUIET: list[tuple[str, State, State]] = [
    ("beside Prometheus", BESIDE, {}),
    ("with no upstream", ALONE, {}),
    ("a hub", HUB, {}),
    ("no queries", IDLE, {}),
    ("a few queries, all forwarded", IDLE, {queries("upstream"): rising(0.5)}),
    ("one dashboard forwarded once", IDLE, {queries("upstream"): burst(500)}),
    ("one mistyped query", IDLE, {queries("none"): burst(1)}),
    ("one restart", BESIDE, {"up": "1 1 0 1+0x117", "process_start_time_seconds": burst(9), REFUSED: burst(500)}),
    ("a reload that is soon put right", BESIDE, {RELOADED: "1 0+0x5 1+0x113"}),
    ("a slow first sample", BESIDE, {"sketchcar_ingest_lag_seconds": "_x3 1+0x117"}),
    ("one repair", BESIDE, {DIFFERENT: burst(80), unanswered("counts_differ"): "0 80+0x10 0+0x108"}),
    ("relabelling that drops metrics", BESIDE, {unanswered("unfaithful_stream"): steady(40)}),
    ("eviction of what is not asked for", FULL, {}),
    ("missing data, with disk to spare", BESIDE, {NOT_COVERED: rising(15)}),
    ("a backfill under way", BESIDE, {"sketchcar_backfill_missing_seconds": steady(9000)}),
]

# The one alert that fires, less "Sketchcar".
FIRING: list[tuple[str, State, State]] = [
    ("Down", {}, {"up": steady(0)}),
    ("NotScraped", {}, {"up": "_"}),
    ("KeepsRestarting", BESIDE, {"process_start_time_seconds": rising(60)}),
    ("ReloadFailed", BESIDE, {RELOADED: steady(0)}),
    ("FilesSkipped", BESIDE, {"sketchcar_skipped_files": steady(1)}),
    ("AnswerViolatedItsBound", BESIDE, {'sketchcar_audits_total{result="violated"}': burst(1)}),
    ("MostQueriesForwarded", BESIDE, {queries("upstream"): rising(60), unanswered("unfaithful_stream"): steady(40)}),
    ("QueriesFailing", HUB, {queries("none"): rising(10)}),
    *(
        ("MetricsNotAnswered", BESIDE, {unanswered(cause): steady(1)})
        for cause in ("refused_series", "second_writer", "counts_differ", "nameless_series")
    ),
    ("UpstreamUnreachable", FULL, {"sketchcar_upstream_up": steady(0)}),
    ("StreamBehind", BESIDE, {"sketchcar_ingest_lag_seconds": rising(60)}),
    ("StreamNeverBegan", BESIDE, {"sketchcar_ingest_lag_seconds": "_"}),
    ("WritesRefused", BESIDE, {REFUSED: rising(20)}),
    ("CountsKeepDiffering", BESIDE, {DIFFERENT: rising(1)}),
    (
        "BackfillFailing",
        BESIDE,
        {"sketchcar_backfill_failures_total": rising(1), "sketchcar_backfill_missing_seconds": steady(9000)},
    ),
    ("EdgeSilent", HUB, {EDGE_ALIVE: steady(0)}),
    ("HubUnreachable", BESIDE, {"sketchcar_transmit_up": steady(0)}),
    (
        "MetricPaused",
        BESIDE,
        {'sketchcar_samples_dropped_total{reason="memory_limit"}': rising(9), unanswered("limit"): steady(1)},
    ),
    ("MemoryAtLimit", BESIDE, {"sketchcar_process_memory_bytes": steady(1100)}),
    ("DiskTooSmall", FULL, {NOT_COVERED: rising(15)}),
    ("DiskFilling", ALONE, {"sketchcar_disk_bytes": steady(750)}),
    ("CannotSave", BESIDE, {"sketchcar_storage_failures_total": burst(1)}),
    ("RunningOutOfFiles", BESIDE, {"process_open_fds": steady(900)}),
]


def scraped(state: State) -> list[dict[str, str]]:
    """Adds the target's labels."""
    return [
        {"series": f'{name}{{job="sketchcar", instance="one", {labels or "}"}', "values": values}
        for series, values in state.items()
        for name, _, labels in [series.partition("{")]
    ]


def firing_only(alerts: list[str], about: str, state: State) -> dict[str, object]:
    expr = 'group by (alertname) (count_over_time(ALERTS{alertstate="firing"}[2h]))'
    samples = [{"labels": f'{{alertname="Sketchcar{alert}"}}', "value": 1} for alert in alerts]
    check = {"expr": expr, "eval_time": "2h", "exp_samples": samples}
    return {"name": about, "input_series": scraped(state), "promql_expr_test": [check]}


class Alerts(unittest.TestCase):
    def assert_pass(self, tests: list[dict[str, object]]) -> None:
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "tests.yml")
        tests = [{"interval": "1m", **test} for test in tests]
        path.write_text(yaml.safe_dump({"rule_files": [str(ALERTS)], "evaluation_interval": "2m", "tests": tests}))
        run = subprocess.run([find_promtool(), "test", "rules", path], capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stdout + run.stderr)

    def test_none_fires_in_a_normal_state(self) -> None:
        self.assert_pass([firing_only([], why, {**state, **changes}) for why, state, changes in QUIET])

    def test_each_fires_for_its_own_fault_alone(self) -> None:
        self.assertEqual({f"Sketchcar{alert}" for alert, _, _ in FIRING}, {rule["alert"] for rule in RULES})
        self.assert_pass([firing_only([alert], alert, {**state, **changes}) for alert, state, changes in FIRING])

    def test_the_remedy_for_unanswered_metrics_follows_the_cause(self) -> None:
        remedies = {
            "second_writer": "Stop the second sender, or give it external labels of its own.",
            "refused_series": "Raise the limit on labels that the log names.",
            "nameless_series": "Fix the relabelling that removes __name__.",
            "counts_differ": "See the log for the cause, and Prometheus's for remote write that fails.",
        }
        lead = "Queries on the metrics in sketchcar_unanswered_metric_info are forwarded."
        labels = {"job": "sketchcar", "instance": "one", "severity": "warning"}
        alerts = [
            {"exp_labels": {**labels, "cause": cause}, "exp_annotations": {"summary": f"{lead} {remedy}"}}
            for cause, remedy in remedies.items()
        ]
        check = {"alertname": "SketchcarMetricsNotAnswered", "eval_time": "40m", "exp_alerts": alerts}
        series = scraped({unanswered(cause): steady(1) for cause in remedies})
        self.assert_pass([{"input_series": series, "alert_rule_test": [check]}])
