"""Gaps in remote write, and loads that are too much for Prometheus, with Sketchcar beside a real one."""

import itertools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from support import FORWARDED, EndToEndTest, counters, values_of
from testbed import remote_write
from testbed.client import Instant, Range
from testbed.exporter import Exporter
from testbed.gateway import Gateway
from testbed.process import Address, reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Config, Prometheus, Sketchcar


class FieldOutages(EndToEndTest):
    def start_prometheus(self, config: Config = "", flags: Sequence[str] = ()) -> None:
        self.prometheus = self.enterContext(Prometheus(config, flags=flags))
        self.gateway = self.enterContext(Gateway(self.prometheus.client))

    def start_sketchcar(
        self, queries: Sequence[str], address: Address | None = None, **sections: Mapping[str, object]
    ) -> None:
        upstream: dict[str, object] = {"url": self.gateway.address.url}
        upstream.update(sections.pop("upstream", {}))
        planned = [{"expr": expr} for expr in queries]
        settings = {"upstream": upstream, "queries": planned, "storage": {"retention": "1h"}, **sections}
        self.sketchcar = self.enterContext(Sketchcar(settings, address))
        self.sketchcar.wait_until_settled()

    def test_a_gap_left_by_two_restarts_is_forwarded_and_then_repaired(self) -> None:
        scrapes, receiver = itertools.count(), reserve_address()
        target = self.enterContext(Exporter(reserve_address(), {"/metrics": lambda: f"jobs_total {next(scrapes)}\n"}))
        queue = {"batch_send_deadline": "100ms", "max_shards": 1}
        config = {
            "global": {"scrape_interval": "200ms"},
            "scrape_configs": [{"job_name": "worker", "static_configs": [{"targets": [str(target.address)]}]}],
            "remote_write": [{"url": f"{receiver.url}/api/v1/write", "queue_config": queue}],
        }
        expr = "sum(count_over_time(jobs_total[1m]))"
        self.start_prometheus(config, ["--storage.remote.flush-deadline=100ms"])
        self.start_sketchcar([expr], receiver, ingest={"allowed_lateness": "1s"})
        self.prometheus.wait_until_sent(now())

        def scraped() -> float:
            """Over a window, because a scrape that times out leaves the series stale."""
            return sum(values_of(self.prometheus.client.query("max_over_time(jobs_total[1h])", Instant(now()))))

        self.sketchcar.stop()
        last_sent = scraped()
        self.prometheus.wait_until(lambda: scraped() > last_sent + 5, "scrapes that cannot be sent")
        self.prometheus.restart()
        self.gateway.refuses = lambda target, body: target == "/api/v1/read"
        self.sketchcar.start()
        self.prometheus.wait_until_sent(now())
        across = Instant(now())
        self.prometheus.wait_until_sent(across.time + SECOND)

        self.assert_same_from("upstream", self.prometheus, self.sketchcar, expr, across)
        self.gateway.refuses = lambda target, body: False
        self.sketchcar.wait_until_settled()
        self.assert_same_from("mixed", self.prometheus, self.sketchcar, expr, across)

    def test_the_samples_of_a_write_that_is_too_large_are_fetched(self) -> None:
        self.start_prometheus()
        for limit in ("max_body_bytes", "max_decoded_bytes"):
            expr = f"sum(count_over_time({limit}[10m]))"
            self.start_sketchcar([expr], limits={limit: 2000}, backfill={"count_check_interval": "1h"})
            # The stream first runs past the stretch that is fetched at its start.
            start, client = now(), self.sketchcar.client
            lost_at = start + 3 * MINUTE
            remote_write.stream(client, [Series.of("other", {}, ticks(start, lost_at, 5 * SECOND), 1)])
            self.sketchcar.wait_until_settled()
            lost = [Series.of(limit, {"pod": str(pod)}, [lost_at], pod) for pod in range(500)]
            after = [Series.of(limit, {}, [lost_at + SECOND], 1)]
            remote_write.load(self.prometheus.client, lost + after)
            self.assertEqual([remote_write.write(client, batch).status for batch in (lost, after)], [413, 204])
            later = ticks(lost_at + SECOND, lost_at + 2 * MINUTE, 5 * SECOND)
            remote_write.stream(client, [Series.of("other", {}, later, 1)])
            self.sketchcar.wait_until_settled()
            self.assert_same_from("local", self.prometheus, self.sketchcar, expr, Instant(lost_at + SECOND))

    def test_a_series_dropped_from_the_stream_is_noticed_cheaply_and_repaired(self) -> None:
        # The samples run ahead of the clock, so that backfill has not seen them before the stream is due to.
        start = round_down(now(), SECOND)
        data = counters("leaky_total", 5, ticks(start - 10 * MINUTE, start + 5 * MINUTE, 5 * SECOND))
        expr, when = "sum(rate(leaky_total[1m]))", Range(start, start + 4 * MINUTE, 15 * SECOND)
        self.start_prometheus()
        remote_write.load(self.prometheus.client, data)
        others = [f"other_{number}" for number in range(299)]
        settings = {"ingest": {"allowed_lateness": "1s"}, "backfill": {"count_check_interval": "200ms"}}
        self.start_sketchcar([expr, *others], None, **settings)
        client, for_profiling = self.sketchcar.client, self.gateway.queries

        def checks(result: str) -> float:
            return client.own_metric("sketchcar_count_checks_total", result=result)

        remote_write.write(client, [series.between(start, start + 5 * SECOND) for series in data]).successful()
        self.sketchcar.wait_until(lambda: checks("equal") >= 300, "a check of every metric")
        self.assertLessEqual(self.gateway.queries - for_profiling, 10)
        self.assertEqual(checks("different"), 0)

        # A check amid the stream would split the loss in two, and a second shortfall has the metric forwarded.
        self.gateway.refuses = lambda target, body: target.endswith("query_range")
        rest = [series.between(start + 5 * SECOND, start + 5 * MINUTE) for series in data[1:]]
        remote_write.stream(client, rest, 5 * SECOND)
        # A metric that Prometheus cannot count does not keep the others of its batch from being checked.
        self.gateway.refuses = lambda target, body: target.endswith("query_range") and b"other_0" in body
        self.sketchcar.wait_until(lambda: checks("different"), "the check")
        self.sketchcar.wait_until(lambda: client.query(expr, when).source == "local", "the repair")
        self.assert_same_from("local", self.prometheus, self.sketchcar, expr, when)

    def test_a_months_increase_is_answered_though_prometheus_refuses_it(self) -> None:
        end = round_down(now(), MINUTE) - MINUTE
        expr, when = "sum(increase(monthly_total[30d]))", Instant(end - MINUTE + 123)
        keep_all = "--storage.tsdb.retention.time=1y"  # The default would delete the month's start during the test.
        self.start_prometheus(flags=[keep_all])
        data = counters("monthly_total", 200, ticks(end - 31 * 24 * HOUR, end, HOUR))
        remote_write.stream(self.prometheus.client, data, 12 * HOUR)
        truth = self.prometheus.client.query(expr, when).successful()
        self.prometheus.flags = [keep_all, "--query.max-samples=500"]
        self.prometheus.restart()
        self.assertEqual(self.prometheus.client.query(expr, when).status, 422)

        self.start_sketchcar([expr], defaults={"window": "1h"})
        answer = self.sketchcar.client.query(expr, when)
        self.assertIn(answer.source, ("local", "mixed"), answer.headers)
        self.assertEqual(self.assert_promise_kept(truth, answer, expr).points, 1)

    def test_a_scan_of_fifty_pod_lists_stays_within_bounds(self) -> None:
        end = round_down(now(), MINUTE) - MINUTE
        times = ticks(end - 3 * HOUR, end, 30 * SECOND)
        self.start_prometheus()
        remote_write.load(self.prometheus.client, counters("cpu_total", 500, times) + counters("memory", 500, times))
        held = 'quantile_over_time(0.95, max by (pod) (rate(cpu_total{pod=~"PODS"}[2m]))[2h:1m])'
        unheld = 'max by (pod) (max_over_time(memory{pod=~"PODS"}[9h] offset -5h))'
        self.start_sketchcar(
            [held.replace("PODS", ".+")], upstream={"max_concurrent_queries": 4}, learn={"enabled": False}
        )
        self.gateway.query_delay_seconds = 0.05

        lists = ["|".join(f"p{pod}" for pod in range(first, 500, 50)) for first in range(50)]
        kinds = {held: "local", unheld: "upstream"}
        scan = {expr.replace("PODS", pods): source for pods in lists for expr, source in kinds.items()}
        memory_before = self.sketchcar.memory_bytes("VmHWM")
        with ThreadPoolExecutor(50) as pool:
            answers = list(pool.map(lambda expr: self.sketchcar.client.query(expr, Instant(end)), scan))

        self.assertEqual(self.gateway.most_queries_at_once, 4)
        self.assertLess(self.sketchcar.memory_bytes("VmHWM") - memory_before, 64 << 20)
        for (expr, source), answer in zip(scan.items(), answers):
            verdict = self.assert_promise_kept(self.prometheus.client.query(expr, Instant(end)), answer, expr)
            self.assertEqual((answer.source, verdict.points), (source, 10), expr)

    def test_a_query_that_waits_too_long_for_its_turn_gets_503(self) -> None:
        self.start_prometheus()
        self.start_sketchcar(["held"], upstream={"max_concurrent_queries": 1, "timeout": "3s"})
        self.gateway.query_delay_seconds = 0.3  # The twenty take twice the timeout.
        with ThreadPoolExecutor(20) as pool:
            answers = list(pool.map(lambda _: self.sketchcar.client.query(FORWARDED, Instant(now())), range(20)))
        self.assertEqual({answer.status for answer in answers}, {200, 503})
        self.assertTrue(any("upstream.max_concurrent_queries" in answer.text for answer in answers))
        self.sketchcar.client.query(FORWARDED, Instant(now())).successful()
