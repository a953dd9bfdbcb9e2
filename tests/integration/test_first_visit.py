"""With no settings but the upstream, queries that were never planned or asked before are local over days of history."""

from history import RATE, BesideHistory, shop
from testbed import remote_write
from testbed.client import Instant, Range
from testbed.process import reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down
from testbed.servers import Sketchcar

PANELS = [
    RATE,
    'sum(increase(orders_total{code=~"5.."}[30m15s])) / sum(increase(orders_total[30m15s]))',
    'max_over_time(queue_length{pod!="a"}[6h])',
    "quantile_over_time(0.9, queue_length[1h])",
    "queue_length * on (pod) group_left up",
    "resets(orders_total[1d])",
]


def grafana_range(end: int, length: int, step: int) -> Range:
    return Range(round_down(end - length, step), round_down(end, step), step)


class FirstVisit(BesideHistory):
    def setUp(self) -> None:
        self.start_prometheus(60 * HOUR)
        self.start_sketchcar()

    def test_panels_at_every_zoom_and_from_before_the_oldest_sample(self) -> None:
        for hours, step in ((1, 15 * SECOND), (24, 2 * MINUTE), (48, 5 * MINUTE), (7 * 24, 20 * MINUTE)):
            for expr in PANELS:
                with self.subTest(expr, hours=hours):
                    self.assert_local(expr, grafana_range(self.past.end, hours * HOUR, step))
        before = self.sketchcar.client.query(RATE, Instant(self.start - 24 * HOUR))
        self.assertEqual((before.source, before.json()["data"]["result"]), ("local", []))

    def test_range_vectors_and_subqueries_as_results(self) -> None:
        earlier = (self.start + 30 * HOUR + 5 * MINUTE) // SECOND  # Its windows hold the stale markers of "early".
        for vector in ("queue_length[10m]", 'orders_total{code="200"}[1h]', f"({RATE})[1h:7m]", "up[10m:]"):
            for shift in ("", " offset 1d", " offset -2m", f" @ {earlier}", f" @ {earlier} offset 3m", " @ end()"):
                with self.subTest(vector + shift):
                    self.assert_local(vector + shift, Instant(self.past.end))

    def test_selectors_with_no_metric_name(self) -> None:
        for expr in ('{pod="a"}', 'count by (__name__) ({job="shop"})', '{__name__=~"up|queue.*", pod=~"e.*|l.*"}'):
            with self.subTest(expr):
                self.assert_local(expr, grafana_range(self.past.end, 48 * HOUR, 10 * MINUTE))
        self.assert_local('{pod="b"}[5m]', Instant(self.past.end))


class WithAStream(BesideHistory):
    def test_the_past_is_local_and_the_present_is_mixed(self) -> None:
        receiver = reserve_address()
        entry = {"url": f"{receiver.url}/api/v1/write", "queue_config": {"batch_send_deadline": "100ms"}}
        self.start_prometheus(30 * HOUR, {"remote_write": [entry]})
        self.sketchcar = self.enterContext(Sketchcar({"upstream": {"url": self.prometheus.address.url}}, receiver))

        flowing_by = now() + 2 * SECOND  # Each metric needs a sample that is surely later than the queue's start.
        live = [series.labels for series in shop(self.start, self.end) if series.is_live()]

        def scrape() -> object:
            remote_write.load(self.prometheus.client, [Series.of("", labels, [now()], 1) for labels in live])
            return SECOND * (self.sketchcar.status()["stream_time"] or 0) > flowing_by

        self.sketchcar.wait_until(scrape, "remote write to flow")
        self.sketchcar.wait_until_settled()
        for expr in PANELS:
            with self.subTest(expr):
                self.assert_local(expr, grafana_range(self.past.end, 24 * HOUR, 2 * MINUTE))
                present = Range((moment := now()) - 24 * HOUR, moment, 2 * MINUTE)
                self.assert_same_from("mixed", self.prometheus, self.sketchcar, expr, present)


class Retention(BesideHistory):
    def test_a_day_of_it_covers_grafanas_last_24_hours_and_not_the_day_before(self) -> None:
        self.start_prometheus(60 * HOUR)
        self.start_sketchcar(storage={"retention": "24h"})
        for step in (MINUTE, 2 * MINUTE, 5 * MINUTE, 20 * MINUTE):
            start = grafana_range(now(), 24 * HOUR, step).start
            for expr in PANELS[:2]:
                with self.subTest(expr, step=step):
                    self.assert_local(expr, Range(start, self.past.end, step))
        self.assert_same_from("upstream", self.prometheus, self.sketchcar, RATE, Instant(self.end - 40 * HOUR))
        self.wait_until_local(PANELS[-1], Range(round_down(now(), HOUR) - 24 * HOUR, self.past.end, HOUR))
