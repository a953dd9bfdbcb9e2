"""An edge whose series carry an external label themselves."""

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

START = round_down(now(), HOUR) - HOUR
WHEN = Instant(START + 10 * MINUTE)


class OwnExternalLabel(EndToEndTest):
    def test_its_own_label_comes_first_and_two_series_never_become_one(self) -> None:
        prometheus = self.enterContext(Prometheus({"global": {"external_labels": {"site": "eu.1"}}}))
        times = ticks(START, START + 20 * MINUTE, 15 * SECOND)
        series = [
            Series.of("level", {"pod": "a"}, times, 1),
            Series.of("level", {"pod": "b", "site": "eu.1"}, times, 2),
            Series.of("level", {"pod": "a", "site": "eu-1"}, times, 4),
            Series.of("twins", {"pod": "a"}, times, 1),
            Series.of("twins", {"pod": "a", "site": "eu.1"}, times, 2),
        ]
        remote_write.load(prometheus.client, series)
        queries = ["sum by (site) (level)", "sum(twins)"]
        plan = {"defaults": {"step": "1m"}, "queries": queries, "storage": {"retention": "3h"}}
        hub = self.enterContext(Sketchcar({**plan, "hub": {"edges": ["a"]}}))
        transmit = {"url": hub.address.url, "edge_id": "a", "sub_window_interval": "200ms"}
        edge = self.enterContext(Sketchcar({**plan, "upstream": {"url": prometheus.address.url}, "transmit": transmit}))

        edge.wait_until_settled()
        self.assertEqual(values_of(hub.client.query(queries[0], WHEN)), [3, 4])
        self.assertEqual(values_of(hub.client.query('level{site="eu.1"}', WHEN)), [1, 2])
        self.assertEqual(hub.client.get("/api/v1/label/site/values").json()["data"], ["eu-1", "eu.1"])
        self.assertEqual(values_of(hub.client.query(queries[1], WHEN)), [3])
        self.assertIn("rename that label", hub.client.query("twins", WHEN).json()["error"])
        for expr in (*queries, 'level{site="eu.1"}'):
            self.assert_same_from("upstream", prometheus, edge, expr, WHEN)
