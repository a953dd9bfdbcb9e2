"""Shapes of data that have tripped similar systems. Sketchcar has no upstream here, so nothing can mend a fault."""

import unittest
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from support import EndToEndTest, counters, values_of
from testbed import remote_write
from testbed.client import Instant, Range, When
from testbed.comparison import compare
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

END = round_down(now(), HOUR)
ZERO = END - HOUR
SCRAPES = ticks(ZERO - 30 * MINUTE, END, 15 * SECOND)
HEARTBEAT = Series.of("heartbeat", {}, SCRAPES, 1)

prometheus = Prometheus()


def setUpModule() -> None:
    unittest.enterModuleContext(prometheus)


def each_minute(name: str, first_minute: int, values: Sequence[float]) -> Series:
    return Series.of(name, {}, ZERO + MINUTE * (first_minute + np.arange(len(values))), values)


class FieldFaults(EndToEndTest):
    def start(self, data: Sequence[Series], query: Mapping[str, str], **sections: object) -> None:
        """Gives `data` to Prometheus only."""
        remote_write.load(prometheus.client, data)
        sections |= {"defaults": {"prometheus_version": prometheus.version()}, "queries": [dict(query)]}
        self.sketchcar = self.enterContext(Sketchcar(sections))
        self.client = self.sketchcar.client

    def assert_right(self, expr: str, when: When) -> None:
        self.assert_same_from("local", prometheus, self.sketchcar, expr, when)

    def wait_until_samples_are_freed(self, moment: int) -> None:
        def are_freed() -> bool:
            held = self.sketchcar.status()["metrics"][0]["samples"]
            return not any(first <= moment / SECOND <= last for first, last in held)

        self.sketchcar.wait_until(are_freed, "old samples to be freed")
        self.sketchcar.wait_until_settled()

    def assert_increase_from_panes(self, series: Series, minute: int, expected: float, sends: int = 1) -> None:
        expr, when = f"increase({series.labels['__name__']}[10m])", Instant(ZERO + minute * MINUTE)
        self.start([series], {"expr": expr, "window": "2m", "step": "2m"}, storage={"sample_retention": "5m"})
        for request in remote_write.in_time_order([HEARTBEAT, series], MINUTE):
            for _ in range(sends):
                remote_write.post(self.client, request).successful()
        self.wait_until_samples_are_freed(when.time)
        self.assert_right(expr, when)
        self.assertAlmostEqual(values_of(self.client.query(expr, when))[0], expected)

    def test_a_reset_on_a_pane_boundary_counts(self) -> None:
        values = [0, 10, 20, 30, 100, 5, 150, 160, 170, 180, 190]
        self.assert_increase_from_panes(each_minute("restarted_total", 0, values), 10, 290)

    def test_a_new_series_is_no_jump(self) -> None:
        self.assert_increase_from_panes(each_minute("new_total", 5, range(1000, 1006)), 10, 5.5)

    def test_a_new_series_sent_twice_is_no_jump(self) -> None:
        self.assert_increase_from_panes(each_minute("twice_total", 5, range(1000, 1006)), 10, 5.5, sends=2)

    def test_a_series_back_after_a_gap_is_no_jump(self) -> None:
        minutes = np.array([0, 1, *range(35, 41)])
        series = Series.of("back_total", {}, ZERO + MINUTE * minutes, [1, 2, *range(1000, 1006)])
        self.assert_increase_from_panes(series, 40, 5.5)

    def test_buckets_that_arrive_apart_leave_no_spike(self) -> None:
        count = np.arange(len(SCRAPES))
        prompt = Series.of("wait_bucket", {"le": "0.1"}, SCRAPES, 9 * count)
        late = Series.of("wait_bucket", {"le": "+Inf"}, SCRAPES, 10 * count)
        expr = "histogram_quantile(0.5, sum by (le) (rate(wait_bucket[1m])))"
        self.start([prompt, late], {"expr": expr}, storage={"sample_retention": "5m"})
        for at in range(int(SCRAPES[0]), END + MINUTE, 5 * SECOND):
            beat = Series.of("heartbeat", {}, [at], 1)
            pieces = [beat, prompt.between(at - 1, at), late.between(at - 20 * SECOND - 1, at - 20 * SECOND)]
            remote_write.write(self.client, pieces).successful()
        self.wait_until_samples_are_freed(END - 30 * MINUTE)
        self.assert_right(expr, Range(ZERO, END, 15 * SECOND))

    def test_a_series_held_back_is_in_the_next_answer(self) -> None:
        data, held_from = counters("held_total", 3, SCRAPES), END - 2 * MINUTE
        expr, when = "sum(rate(held_total[1m]))", Range(ZERO, END, 15 * SECOND)
        self.start(data, {"expr": expr})
        remote_write.stream(self.client, [data[0].between(0, held_from), *data[1:]])
        self.sketchcar.wait_until_settled()
        self.assertTrue(compare(prometheus.client.query(expr, when), self.client.query(expr, when).successful()).faults)
        remote_write.write(self.client, [data[0].between(held_from, END)]).successful()
        self.assert_right(expr, when)
        self.sketchcar.wait_until_settled()
        self.assert_right(expr, when)

    def test_one_grid_does_not_serve_another(self) -> None:
        data, expr = counters("grid_total", 3, SCRAPES), "sum(rate(grid_total[2m]))"
        self.start(data, {"expr": expr, "step": "1m"})
        remote_write.stream(self.client, data)
        self.sketchcar.wait_until_settled()
        for start in (ZERO, ZERO + 7 * SECOND, ZERO):
            self.assert_right(expr, Range(start, END, MINUTE))

    def test_a_bulk_load_drops_nothing(self) -> None:
        data = counters("bulk_total", 20, ticks(END - 8 * HOUR, END, 15 * SECOND))
        expr = "sum(increase(bulk_total[10m]))"
        self.start(data, {"expr": expr, "step": "1m"}, storage={"sample_retention": "15m"})
        remote_write.stream(self.client, data, 5 * MINUTE)
        self.wait_until_samples_are_freed(END - HOUR)
        self.assertEqual(self.client.own_metric("sketchcar_samples_dropped_total"), 0)
        self.assert_right(expr, Range(END - 7 * HOUR, END, MINUTE))

    def test_fifty_senders_with_a_backlog_and_a_bad_sample_each_lose_nothing(self) -> None:
        data, expr = counters("backlog_total", 500, SCRAPES), "sum(rate(backlog_total[2m]))"
        when = Range(ZERO, END, MINUTE)
        self.start(data, {"expr": expr}, limits={"max_concurrent_writes": 2})

        def replay(own: Sequence[Series]) -> list[int]:
            requests = list(remote_write.in_time_order(own, 5 * MINUTE))
            requests[3] += remote_write.encode(Series(own[0].labels, np.array([now() + HOUR]), np.zeros(1)))
            statuses = []
            for request in requests:
                while (status := remote_write.post(self.client, request).status) == 503:
                    pass
                statuses.append(status)
            return statuses

        with ThreadPoolExecutor(50) as pool:
            senders = [pool.submit(replay, data[sender::50]) for sender in range(50)]
            while not all(sender.done() for sender in senders):
                self.assertIn(self.client.query(expr, when).status, (200, 422))
        for sender in senders:
            self.assertEqual([status for status in sender.result() if status != 204], [400])
        accepted = self.client.own_metric("sketchcar_samples_accepted_total")
        self.assertEqual(accepted, sum(len(series.times) for series in data))
        self.assert_right(expr, when)
