"""Both halves of a high-availability pair of real Prometheus servers write to one Sketchcar."""

import os
import signal
import unittest
from collections.abc import Mapping

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.browser import browser_tab, find_browser
from testbed.client import Instant, Range
from testbed.exporter import Exporter
from testbed.process import reserve_address
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

IGNORED = "another sender is being ignored"
QUERIES = ["sum(seats)", "count_over_time(seats[2s])", "seats"]
PAGE = 'seats{room="1"} 3\nseats{room="2"} 4\nlag{replica="x"} 1\nlag{replica="y"} 2\n'


class Pair(EndToEndTest):
    def setUp(self) -> None:
        self.address = reserve_address()
        self.exporter = self.enterContext(Exporter(reserve_address(), {"/metrics": lambda: PAGE}))

    def config(self, labels: Mapping[str, str]) -> dict[str, object]:
        queue = {"batch_send_deadline": "100ms", "max_backoff": "200ms"}
        return {
            "global": {"scrape_interval": "500ms", "external_labels": {"site": "lab", **labels}},
            "scrape_configs": [{"job_name": "hall", "static_configs": [{"targets": [str(self.exporter.address)]}]}],
            "remote_write": [
                {"url": f"{self.address.url}/api/v1/write", "remote_timeout": "1s", "queue_config": queue}
            ],
        }

    def wait_for_stream(self, sketchcar: Sketchcar, moment: int) -> None:
        sketchcar.wait_until(lambda: (sketchcar.status()["stream_time"] or 0) * SECOND > moment, "the stream")


class WithAnUpstream(Pair):
    def assert_right(self, prometheus: Prometheus, sketchcar: Sketchcar, start: int) -> None:
        end = round_down(now(), SECOND) + SECOND
        self.wait_for_stream(sketchcar, end + 2 * SECOND)
        for expr in [*QUERIES, "lag"]:
            when = Range(start, end, SECOND)
            sketchcar.wait_until(lambda: sketchcar.client.query(expr, when).source == "local", "a local answer")
            self.assert_same_from("local", prometheus, sketchcar, expr, when)

    def test_only_its_stream_is_taken_through_a_restart_and_a_swap_of_labels(self) -> None:
        upstream, twin = (self.enterContext(Prometheus(self.config({"copy": copy}))) for copy in "ab")
        start = round_down(now(), SECOND)
        settings = {
            "upstream": {"url": upstream.address.url},
            "queries": [*QUERIES, "lag"],
            "ingest": {"allowed_lateness": "1s"},
        }
        sketchcar = self.enterContext(Sketchcar(settings, self.address))
        sketchcar.wait_for_log(f'{IGNORED}: its series match {{copy="b"}}')
        self.assert_right(upstream, sketchcar, start)
        self.assertEqual(sketchcar.log().count(IGNORED), 1)
        self.assertGreater(sketchcar.client.own_metric("sketchcar_samples_ignored_total"), 0)
        self.assertEqual(twin.client.own_metric("prometheus_remote_storage_samples_failed_total"), 0)

        sketchcar.restart(signal.SIGKILL)
        self.assert_right(upstream, sketchcar, start)

        for server, copy in ((twin, "c"), (upstream, "b")):
            server.configure(self.config({"copy": copy}))
            os.kill(server.pid, signal.SIGHUP)
        sketchcar.wait_for_log("upstream's external labels or write relabelling changed")
        self.assert_right(upstream, sketchcar, start)
        sketchcar.wait_until(lambda: self.ignored(sketchcar) == ['{copy="c"}'], "the twin's new label to be listed")

    def ignored(self, sketchcar: Sketchcar) -> list[str]:
        return [sender["selector"] for sender in sketchcar.status()["ignored_senders"]]

    def test_saved_history_that_a_twin_doubled_is_fetched_again(self) -> None:
        # While upstream shows no external labels, nothing tells the twin's series from its own.
        upstream = self.enterContext(Prometheus())
        end = round_down(now(), SECOND)
        times, past = ticks(end - 90 * MINUTE, end, MINUTE), Range(end - 80 * MINUTE, end - 70 * MINUTE, MINUTE)
        remote_write.load(upstream.client, [Series.of("seats", {}, times, 3)])
        settings = {"upstream": {"url": upstream.address.url}, "queries": QUERIES}
        sketchcar = self.enterContext(Sketchcar(settings, self.address))
        sketchcar.wait_until_settled()
        remote_write.stream(sketchcar.client, [Series.of("seats", {"replica": "b"}, times, 3)])
        sketchcar.wait_until_settled()
        self.assertEqual(sketchcar.status()["series"], 2)
        sketchcar.stop()

        upstream.configure({"remote_write": self.config({})["remote_write"]})
        upstream.restart()
        sketchcar.start()
        sketchcar.wait_until(lambda: values_of(sketchcar.client.query("sum(seats)", Instant(past.end))) == [3], "3")
        sketchcar.wait_until(lambda: sketchcar.client.query("sum(seats)", past).source == "local", "the repair")
        self.assert_same_from("local", upstream, sketchcar, "sum(seats)", past)

    @unittest.skipUnless(find_browser(), "needs chromium on PATH, or $CHROMIUM")
    def test_the_page_names_the_other_sender_in_plain_text(self) -> None:
        upstream = self.enterContext(Prometheus({"global": {"external_labels": {"copy": "a"}}}))
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": upstream.address.url}, "queries": QUERIES}))

        def is_listed() -> object:
            remote_write.write(sketchcar.client, [Series.of("seats", {"copy": "<img src=x>"}, [now()], 1)])
            return self.ignored(sketchcar)

        sketchcar.wait_until(is_listed, "the sender to be listed")
        tab = self.enterContext(browser_tab())
        tab.open(f"{sketchcar.address.url}/sketchcar/")
        tab.wait_for_text("#problems", 'ignored: its series match {copy="<img src=x>"}')


class WithNoUpstream(Pair):
    def test_the_standby_continues_the_leaders_series_through_a_kill(self) -> None:
        sketchcar = self.enterContext(Sketchcar({"queries": QUERIES}, self.address))
        servers = {name: self.enterContext(Prometheus(self.config({"prometheus_replica": name}))) for name in "ab"}
        sketchcar.wait_for_log(IGNORED)
        standby = sketchcar.status()["ignored_senders"][0]["selector"].split('"')[1]
        (leader,) = servers.keys() - {standby}
        start = round_down(now(), SECOND) + 3 * SECOND
        self.wait_for_stream(sketchcar, start)

        servers[leader].kill()
        sketchcar.wait_for_log("takes over its series")
        servers[leader].start()
        sketchcar.restart(signal.SIGKILL)
        sketchcar.wait_for_log(f'{IGNORED}: its series match {{prometheus_replica="{leader}"}}')
        when = Range(start, round_down(now(), SECOND), SECOND)
        self.wait_for_stream(sketchcar, when.end)

        rows = sketchcar.client.query("count_over_time(seats[2s])", when).successful().json()["data"]["result"]
        self.assertEqual([row["metric"]["prometheus_replica"] for row in rows], [leader, leader])
        for row in rows:
            self.assertEqual(len(row["values"]), (when.end - when.start) // SECOND + 1, "a gap")
            self.assertLessEqual(max(int(count) for _, count in row["values"]), 5)
