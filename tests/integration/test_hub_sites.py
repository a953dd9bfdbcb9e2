"""Sites that come, go, die, stall, or have two replicas."""

import os
import signal

from test_hub import CONFIG, GATE, RATE, HubTest, alive_edges, at, scraped
from testbed import remote_write
from testbed.client import Instant, Range
from testbed.regions import with_labels
from testbed.series import HOUR, MINUTE, Series, now
from testbed.servers import Sketchcar

UNPLANNED = "max by (region, service) (max_over_time(latency_seconds[2m]))"
OTHERS = 'sum by (region) (latency_seconds{region!="us"})'
STEPS = Range(at(0), at(20), MINUTE)


class Sites(HubTest):
    def setUp(self) -> None:
        super().setUp()
        self.hub = self.regions.start_hub(CONFIG)
        self.start_edges(self.hub.address.url)
        self.regions.settle(self.hub)
        self.advance(24, self.hub)

    def list_edges(self, *regions: str) -> None:
        self.hub.configure(self.regions.hub_config(CONFIG, edges=[f"edge.{region}" for region in regions]))
        self.hub.reload()

    def assert_only_us_is_missing(self) -> None:
        partial = self.hub.client.query(UNPLANNED, STEPS)
        expected = self.regions.prometheus.client.query(UNPLANNED.replace("[", '{region!="us"}['), STEPS)
        self.assert_promise_kept(expected, partial, "the other sites")
        regions = self.hub.client.get("/api/v1/label/region/values")
        self.assertLessEqual({"ap", "eu"}, set(regions.successful().json()["data"]))
        for answer in (partial, regions):
            (warning,) = answer.json()["warnings"]
            self.assertIn('at {region="us"}, edge "edge.us" is missing', warning)
        declined = self.hub.client.query('latency_seconds{region="us"}', STEPS)
        self.assertEqual(declined.status, 422)
        self.assertIn('"edge.us" is missing', declined.json()["error"])
        self.assert_right(self.hub, OTHERS, STEPS)
        self.assert_right(self.hub, RATE, STEPS)  # That was pushed.

    def test_a_dead_site_is_named_where_it_is_selected(self) -> None:
        edge = self.regions.edges["us"]
        edge.kill()
        self.assert_only_us_is_missing()
        edge.start()
        self.regions.settle(self.hub)
        self.assert_right(self.hub, UNPLANNED, STEPS)

    def test_a_stopped_site_is_given_up_and_taken_back(self) -> None:
        self.hub.configure(self.regions.hub_config(CONFIG, site_timeout="1h"))  # Only its silence ends the wait.
        self.hub.restart()
        self.settle_with_all(self.hub)
        edge = self.regions.edges["us"]
        os.kill(edge.pid, signal.SIGSTOP)
        self.assert_right(self.hub, OTHERS, STEPS)
        self.assertIn("edge.us", alive_edges(self.hub), "a query of other sites has waited for it")
        self.assert_only_us_is_missing()
        os.kill(edge.pid, signal.SIGCONT)
        self.hub.wait_until(lambda: "edge.us" in alive_edges(self.hub), "the edge to be taken back")
        self.assert_right(self.hub, UNPLANNED, STEPS)

    def test_a_removed_site_leaves_its_history_and_may_return(self) -> None:
        self.list_edges("ap", "eu")
        edge = self.regions.edges["us"]
        edge.wait_until(lambda: "hub.edges" in str(edge.status()["transmit"]["error"]), "the refusal")
        self.assertEqual([one["removed"] for one in self.hub.status()["edges"]], [False, False, True])
        self.assert_right(self.hub, RATE, STEPS)
        self.hub.restart(signal.SIGKILL)
        self.assert_right(self.hub, RATE, STEPS)
        self.assertNotIn("warnings", self.hub.client.query("vector(1) or absent(up)", Instant(now() + HOUR)).json())

        self.regions.feed(scraped(30))
        self.list_edges("ap", "eu", "us")
        self.settle_with_all(self.hub)
        self.assert_right(self.hub, UNPLANNED, STEPS)
        self.assert_whole(self.hub, 30)


class Newcomer(HubTest):
    def test_a_site_that_is_added_brings_its_history(self) -> None:
        hub = self.regions.start_hub(CONFIG, edges=["edge.ap", "edge.eu"])
        self.start_edges(hub.address.url)
        self.regions.feed(scraped(24))
        self.regions.settle(hub, regions=["ap", "eu"])
        self.assertEqual(hub.client.get("/api/v1/label/region/values").json()["data"], ["ap", "eu"])
        hub.configure(self.regions.hub_config(CONFIG))
        hub.reload()
        self.regions.settle(hub)
        self.assert_right(hub, UNPLANNED, STEPS)
        self.regions.edges["us"].kill()
        self.assert_right(hub, RATE, STEPS)


class Replicas(HubTest):
    """Region "us" has two."""

    def start(self, first: list[Series], second: list[Series], label: str = "replica", **hub: object) -> Sketchcar:
        server = self.regions.start_hub(CONFIG, None, edges=["edge.ap", "edge.eu", "edge.us0", "edge.us1"], **hub)
        for name, series in {**self.regions.series, "us0": first, "us1": second}.items():
            if name == "us":
                continue
            labels = {"region": name[:2], label: name}
            edge = self.regions.start_edge(name, server.address.url, {"ingest": {"external_labels": labels}}, **GATE)
            edge.wait_until_settled()
            remote_write.stream(edge.client, [with_labels(one, labels) for one in series])
        self.regions.settle(server, regions=list(self.regions.edges))
        return server

    def assert_one_site(self, hub: Sketchcar) -> None:
        for expr in (RATE, UNPLANNED, "count(latency_seconds)", 'rate(requests_total{pod="p0"}[1m])'):
            self.assert_right(hub, expr, STEPS)
        self.assert_right(hub, 'latency_seconds{region="us"}[1m]', Instant(at(20)))
        self.assertEqual(hub.client.get("/api/v1/labels").json()["data"], ["__name__", "pod", "region", "service"])

    def test_either_may_die(self) -> None:
        whole = self.regions.series["us"]
        hub = self.start(whole, whole, "half", replica_labels=["half"])
        self.assertEqual([edge["replicas"] for edge in hub.status()["edges"]], [1, 1, 2, 2])
        self.assert_one_site(hub)
        for edge in (self.regions.edges["us0"], self.regions.edges["us1"]):
            edge.kill()
            self.assert_one_site(hub)
            edge.start()
            edge.wait_until_settled()

    def test_an_outage_of_each_is_filled_from_the_other(self) -> None:
        whole = self.regions.series["us"]
        first, second = ([lacking(one, minute, minute + 3) for one in whole] for minute in (2, 13))
        self.assert_one_site(self.start(first, second))

    def test_so_are_the_scrapes_that_each_has_missed_of_one_target(self) -> None:
        def missing_scrapes(first: int) -> list[Series]:
            own = self.regions.series["us"]
            return [lacking(one, first, first + 3) if one.labels["pod"] == "p0" else one for one in own]

        self.assert_one_site(self.start(missing_scrapes(2), missing_scrapes(13)))


def lacking(series: Series, first_minute: int, last_minute: int) -> Series:
    is_kept = (series.times < at(first_minute)) | (series.times > at(last_minute))
    return Series(series.labels, series.times[is_kept], series.values[is_kept])
