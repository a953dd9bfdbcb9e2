"""Samples that Sketchcar holds and a real Prometheus does not: from a second sender, deleted, or lost with its disk."""

import shutil
from collections.abc import Callable, Sequence

from support import EndToEndTest, counters
from testbed import remote_write
from testbed.client import Range
from testbed.gateway import Gateway
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

QUERY = "sum by (pod) (count_over_time(jobs_total[1m]))"
SCRAPE = 2 * SECOND


class HeldHistory(EndToEndTest):
    hides_own_metrics = False

    def setUp(self) -> None:
        # The stream runs ahead of the clock, so that backfill has not seen its samples first.
        self.start = self.front = round_down(now(), SECOND)
        self.past = Range(round_down(self.start, MINUTE) - 25 * MINUTE, self.start - MINUTE, 15 * SECOND)
        self.prometheus = self.enterContext(Prometheus(flags=["--web.enable-admin-api"]))
        history = counters("jobs_total", 3, ticks(self.start - 30 * MINUTE, self.start, SCRAPE))
        remote_write.load(self.prometheus.client, history)
        gateway = self.enterContext(Gateway(self.prometheus.client))
        gateway.refuses = lambda target, _: self.hides_own_metrics and target == "/metrics"
        settings = {
            "upstream": {"url": gateway.address.url},
            "queries": [QUERY],
            # Or the status would be withheld while Prometheus shows less than is held.
            "security": {"allow_unauthenticated_reads": True},
            "storage": {"retention": "30m"},
            "ingest": {"allowed_lateness": "1s"},
            "backfill": {"count_check_interval": "100ms" if self.hides_own_metrics else "1h"},
        }
        self.sketchcar = self.enterContext(Sketchcar(settings))
        self.sketchcar.wait_until_settled()
        lead = [Series.of("jobs_total", {"pod": "p0"}, ticks(self.front, self.front + 2 * MINUTE, SCRAPE), 1)]
        for server in (self.prometheus, self.sketchcar):
            remote_write.stream(server.client, lead, SCRAPE)
        self.front = int(lead[0].times[-1])
        self.assert_local_and_right(self.past)

    def checks(self) -> float:
        name = "sketchcar_count_checks_total"
        return sum(self.sketchcar.client.own_metric(name, result=result) for result in ("equal", "different"))

    def scrape_until(self, is_done: Callable[[], object], strays: Sequence[str] = ()) -> None:
        """Writes one pod to both servers, and `strays` to Sketchcar alone, one scrape for each count check."""

        def scrape() -> object:
            self.front += SCRAPE
            batch = [Series.of("jobs_total", {"pod": pod}, [self.front], 1) for pod in ("p0", *strays)]
            checks = self.checks()
            remote_write.write(self.prometheus.client, batch[:1]).successful()
            remote_write.write(self.sketchcar.client, batch).successful()
            self.sketchcar.wait_until_settled()
            self.sketchcar.wait_until(lambda: self.checks() > checks, "a count check")
            return is_done()

        self.sketchcar.wait_until(scrape, "the count checks to come to their verdict")

    def doubt(self) -> str:
        return str(self.sketchcar.status()["metrics"][0]["why_forwarded"] or "")

    def assert_local_and_right(self, when: Range) -> None:
        self.sketchcar.wait_until_settled()
        actual = self.sketchcar.client.query(QUERY, when)
        self.assert_promise_kept(self.prometheus.client.query(QUERY, when), actual, QUERY)
        self.assertEqual(actual.source, "local")

    def delete_past(self) -> None:
        deletion = {"match[]": 'jobs_total{pod="p1"}', "end": str((self.start - 5 * MINUTE) // SECOND)}
        self.prometheus.client.post("/api/v1/admin/tsdb/delete_series", deletion).successful()

    def lose_disk(self) -> None:
        self.prometheus.stop()
        shutil.rmtree(self.prometheus.folder / "data")
        self.prometheus.start()
        self.sketchcar.wait_for_log("upstream may have restarted")


class ShownByOwnMetrics(HeldHistory):
    def assert_change_is_followed(self) -> None:
        self.sketchcar.wait_for_log("upstream's past may have changed")
        self.sketchcar.wait_until(
            lambda: self.sketchcar.client.query(QUERY, self.past).json()["data"]
            == self.prometheus.client.query(QUERY, self.past).json()["data"],
            "the change to be followed",
        )
        self.sketchcar.wait_until(lambda: self.sketchcar.client.query(QUERY, self.past).source == "local", "the repair")
        self.assert_local_and_right(self.past)

    def test_a_deletion_is_followed_even_if_sketchcar_was_not_running(self) -> None:
        self.sketchcar.stop()
        self.delete_past()
        self.sketchcar.start()
        self.assert_change_is_followed()

    def test_the_loss_of_the_disk_is_followed(self) -> None:
        self.lose_disk()
        self.assert_change_is_followed()


class FoundByCounting(HeldHistory):
    hides_own_metrics = True

    def assert_change_is_followed(self) -> None:
        self.scrape_until(self.doubt)
        self.assertEqual(self.sketchcar.client.query(QUERY, self.past).source, "upstream")
        self.scrape_until(lambda: not self.doubt())
        self.assert_local_and_right(self.past)

    def test_a_metric_is_forwarded_for_as_long_as_a_second_server_writes_it(self) -> None:
        self.scrape_until(self.doubt, ["replica"])
        self.sketchcar.wait_for_log("jobs_total is not answered locally: Prometheus lacks samples")
        for _ in range(12):
            self.scrape_until(lambda: True, ["replica"])
            answer = self.sketchcar.client.query(QUERY, self.past)
            self.assertEqual(answer.source, "upstream")
            self.assertIn("a second server", answer.headers["x-sketchcar-reason"])
        self.scrape_until(lambda: not self.doubt())
        self.assert_local_and_right(Range(self.past.start, self.front - MINUTE, self.past.step))

    def test_a_series_that_is_deleted_in_the_past_alone_goes_here_too(self) -> None:
        self.delete_past()
        self.assert_change_is_followed()

    def test_history_that_prometheus_has_lost_goes_here_too(self) -> None:
        self.lose_disk()
        self.sketchcar.wait_for_log("so it may be another server")
        self.assert_local_and_right(self.past)
