"""Questions about this very moment, while real Prometheus servers scrape and their samples are on their way."""

import itertools
import shutil
import signal
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from support import EndToEndTest, values_of
from testbed.client import Instant, Range, When
from testbed.exporter import Exporter
from testbed.process import reserve_address
from testbed.relay import Relay
from testbed.series import MINUTE, SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar

ALERTS = ["ready != wanted", 'ready{pod=~"p1.*"} != wanted{pod!="p0"}', "up == 0", "absent(ready)"]
PANELS = ["count(ready)", "sum(rate(wanted[2s]))", "sum(increase(ready[7d]))"]
BACKDATED = ["sum(count_over_time(late[1h]))", "max(late)"]


class Scraped(EndToEndTest):
    """A batch waits for a second, so the newest scrapes are always unsent, or sent in part."""

    def setUp(self) -> None:
        self.scrapes = itertools.count()
        self.target = self.enterContext(Exporter(reserve_address(), {"/metrics": self.page}))
        self.receiver = reserve_address()
        self.prometheus = self.enterContext(Prometheus(self.sender()))
        self.upstream = self.enterContext(Relay(self.prometheus.address))
        settings = {
            "upstream": {"url": self.upstream.address.url},
            "queries": ALERTS + PANELS + BACKDATED,
            "storage": {"retention": "1h"},
            "trust": {"audit_share": 1, "audit_interval": "1ms", "audit_max_load": 0.5},
        }
        self.sketchcar = self.enterContext(Sketchcar(settings, self.receiver))
        self.prometheus.wait_until_sent(now())
        self.sketchcar.wait_until_settled()

    def sender(self) -> Mapping[str, object]:
        queue = {"batch_send_deadline": "1s", "min_shards": 4, "max_samples_per_send": 170}
        return {
            "global": {"scrape_interval": "300ms"},
            "scrape_configs": [{"job_name": "state", "static_configs": [{"targets": [str(self.target.address)]}]}],
            "remote_write": [{"url": f"{self.receiver.url}/api/v1/write", "queue_config": queue}],
        }

    def page(self) -> str:
        count = next(self.scrapes)
        lines = [f'{name}{{pod="p{pod}"}} {count}' for name in ("ready", "wanted") for pod in range(250)]
        return "\n".join([*lines, f"late {count} {now() - 3 * MINUTE}", f"early {count} {now() + 75 * SECOND}", ""])

    def sources_of_right_answers(self, exprs: Sequence[str], rounds: int) -> Counter[str | None]:
        """An answer counts where Prometheus said the same before and after it."""
        sources: Counter[str | None] = Counter()
        whens: list[Callable[[int], When]] = [Instant, lambda end: Range(end - 5 * SECOND, end, 500)]
        for _, expr, when_at in itertools.product(range(rounds), exprs, whens):
            when = when_at(now())
            before, actual = self.prometheus.client.query(expr, when), self.sketchcar.client.query(expr, when)
            if before.json()["data"] == self.prometheus.client.query(expr, when).json()["data"]:
                self.assert_promise_kept(before, actual, f"{expr} at {when}")
                sources[actual.source] += 1
        return sources


class ThePresent(Scraped):
    def test_answers_equal_those_of_prometheus_and_are_audited(self) -> None:
        sources = self.sources_of_right_answers(ALERTS + PANELS + BACKDATED, rounds=12)
        self.assertGreater(sources["mixed"], 0.9 * sources.total(), sources)
        audits = self.sketchcar.client.own_metric
        self.sketchcar.wait_until(lambda: audits("sketchcar_audits_total", result="agreed"), "an audit")
        for result in ("violated", "incomplete"):
            self.assertEqual(audits("sketchcar_audits_total", result=result), 0, result)

    def test_backdated_samples_outlast_a_restart_of_either_server(self) -> None:
        for server, stop in ((self.prometheus, signal.SIGTERM), (self.sketchcar, signal.SIGKILL)):
            server.restart(stop)
            self.prometheus.wait_until_sent(now())
            self.sketchcar.wait_until_settled()
            for expr in BACKDATED:
                when = Instant(now() - 3 * MINUTE - SECOND)
                self.assert_same_from("mixed", self.prometheus, self.sketchcar, expr, when)

    def test_while_prometheus_is_away_a_range_stops_with_a_warning_and_an_instant_fails(self) -> None:
        self.upstream.cut()
        self.assert_only_the_past_is_served()

    def test_likewise_while_it_hangs(self) -> None:
        self.upstream.hang()
        self.assert_only_the_past_is_served()

    def assert_only_the_past_is_served(self) -> None:
        self.sketchcar.wait_until(lambda: self.sketchcar.status()["upstream"]["error"], "the outage to be seen")
        end = round_down(now(), SECOND)
        answer = self.sketchcar.client.query("absent(ready)", Range(end - 30 * MINUTE, end, MINUTE))
        self.assertEqual(answer.source, "local")
        self.assertIn("out of reach", answer.json()["warnings"][0])
        self.assertLess(answer.json()["data"]["result"][0]["values"][-1][0] * SECOND, end - 10 * SECOND)
        instant = self.sketchcar.client.query("count(ready)", Instant(end))
        self.assertEqual((instant.status, instant.source), (503, None))


class TwinsWithTheSameLabels(Scraped):
    def test_all_is_forwarded_before_anything_is_doubled_also_after_a_restart(self) -> None:
        self.enterContext(Prometheus(self.sender()))
        self.sketchcar.wait_until(lambda: self.sources_of_right_answers(PANELS, 1)["upstream"], "forwarding")
        self.sketchcar.restart(signal.SIGKILL)
        self.sketchcar.wait_until(lambda: self.sketchcar.status()["semantics"], "Sketchcar to start")
        answer = self.sketchcar.client.query("count(ready)", Instant(now()))
        self.assertEqual(values_of(answer), [250])
        self.assertIn("do not tell the writers apart", answer.headers["x-sketchcar-reason"])


class AQuietPrometheusWithANewQueue(EndToEndTest):
    def start(self, targets: Mapping[str, Callable[[], str]]) -> tuple[Prometheus, Sketchcar]:
        """`targets` are by their paths."""
        exporter = self.enterContext(Exporter(reserve_address(), targets))
        receiver = reserve_address()
        sender = {
            "url": f"{receiver.url}/api/v1/write",
            "remote_timeout": "2s",
            "queue_config": {"batch_send_deadline": "1s"},
        }
        job: dict[str, object] = {"scrape_interval": "1s", "static_configs": [{"targets": [str(exporter.address)]}]}
        scrapes = [job | {"job_name": path, "metrics_path": path} for path in targets]
        prometheus = self.enterContext(Prometheus({"scrape_configs": scrapes, "remote_write": [sender]}))
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}}, receiver))
        prometheus.wait_until_sent(now())
        return prometheus, sketchcar

    def test_the_time_before_the_queue_is_local_until_a_series_is_created_in_it(self) -> None:
        lines, before = ['ready{pod="old"} 1\n'], Instant(now() - MINUTE)
        prometheus, sketchcar = self.start({"/metrics": lambda: "".join(lines)})
        sketchcar.wait_until(
            lambda: sketchcar.client.query("ready", before).source == "local", "the metric to be let off"
        )

        lines.append(f'ready{{pod="new"}} 7 {now() - 4 * MINUTE}\n')
        prometheus.wait_until(lambda: values_of(prometheus.client.query("ready", before)), "the sample")
        sketchcar.wait_until(
            lambda: values_of(sketchcar.client.query("ready", before)) == [7], "the sample", seconds=30
        )
        self.assert_same_from("mixed", prometheus, sketchcar, "ready", before)

    def test_a_series_that_a_failed_scrape_created_keeps_it_from_being_local(self) -> None:
        faults, started = ["broken{ 1\n"], now()
        before = Instant(started - MINUTE)
        prometheus, sketchcar = self.start(
            {
                # Without an older sample, the late one would show as a change of Prometheus's past.
                "/sound": lambda: f'ready{{pod="old"}} 1\noldest 1 {started - 20 * MINUTE}\n',
                "/faulty": lambda: f'ready{{pod="late"}} 7 {now() - 3 * MINUTE}\n' + "".join(faults),
            }
        )
        prometheus.wait_until_sent(started + 35 * SECOND)  # Well past when it would be let off.
        faults.clear()
        prometheus.wait_until(lambda: values_of(prometheus.client.query("ready", before)), "the sample")
        sketchcar.wait_until(
            lambda: values_of(sketchcar.client.query("ready", before)) == [7], "the sample", seconds=30
        )


class SavedFindings(EndToEndTest):
    def test_a_doubt_and_a_quarantine_of_version_1_hold_from_the_start(self) -> None:
        prometheus = self.enterContext(Prometheus())
        reasons = {"sum(jobs_total)": "its history in Prometheus has changed", "sum(other)": "an audit found"}
        sketchcar = Sketchcar({"upstream": {"url": prometheus.address.url}, "queries": list(reasons)})
        (sketchcar.folder / "data").mkdir()
        shutil.copy(Path(__file__).with_name("examples") / "findings-1", sketchcar.folder / "data/findings")
        self.enterContext(sketchcar)
        for _ in range(2):
            sketchcar.wait_until_settled()
            for expr, reason in reasons.items():
                answer = sketchcar.client.query(expr, Instant(now() - 10 * MINUTE))
                self.assertIn(reason, answer.headers["x-sketchcar-reason"])
            sketchcar.restart(signal.SIGKILL)
