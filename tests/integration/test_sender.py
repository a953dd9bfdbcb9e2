"""A real Prometheus scrapes a target and remote-writes to Sketchcar, adding external labels as it does."""

import itertools

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant, Range
from testbed.exporter import Exporter
from testbed.process import reserve_address
from testbed.series import MINUTE, SECOND, Series, now, ticks
from testbed.servers import Prometheus, Sketchcar

QUERIES = ["jobs_total", "sum by (queue) (rate(jobs_total[2s]))", "count(jobs_total)"]


class RealSender(EndToEndTest):
    protocol: dict[str, str] = {}

    def setUp(self) -> None:
        self.scrapes = itertools.count()
        self.queues = ['queue="mail"', 'queue="print"', 'queue="fax",cluster="its-own"']
        target, receiver = self.enterContext(Exporter(reserve_address(), {"/metrics": self.page})), reserve_address()
        config = {
            "global": {"scrape_interval": "200ms", "external_labels": {"cluster": "eu", "replica": "a"}},
            "scrape_configs": [{"job_name": "worker", "static_configs": [{"targets": [str(target.address)]}]}],
            "remote_write": [
                {
                    "url": f"{receiver.url}/api/v1/write",
                    "queue_config": {"batch_send_deadline": "100ms", "max_shards": 1},
                    "metadata_config": {"send_interval": "1s"},
                    **self.protocol,
                }
            ],
        }
        with Prometheus() as prometheus:
            version = prometheus.version()
        # With no upstream, nothing can have come by remote read.
        settings = {
            "ingest": {"external_labels": {"cluster": "eu", "replica": "a"}},
            "defaults": {"prometheus_version": version},
            "queries": [{"expr": expr} for expr in QUERIES],
        }
        self.sketchcar = self.enterContext(Sketchcar(settings, receiver))
        lookback = Series.of("earlier", {}, ticks(now() - 6 * MINUTE, now(), 15 * SECOND), 1)
        remote_write.stream(self.sketchcar.client, [lookback])
        self.prometheus = self.enterContext(Prometheus(config))

    def page(self) -> str:
        count = next(self.scrapes) % 7
        return "# TYPE jobs_total counter\n" + "".join(f"jobs_total{{{queue}}} {count}\n" for queue in self.queues)

    def let_pass(self, millis: int) -> int:
        moment = now() + millis
        self.prometheus.wait_until_sent(moment)
        return moment

    def wait_for_scrape_of(self, queue: str) -> None:
        expr = f'last_over_time(jobs_total{{queue="{queue}"}}[1h])'
        self.prometheus.wait_until(lambda: values_of(self.prometheus.client.query(expr, Instant(now()))), expr)

    def test_the_stream_alone_gives_what_prometheus_holds(self) -> None:
        self.wait_for_scrape_of("print")
        start = self.let_pass(SECOND)
        self.sketchcar.wait_until_settled()
        self.let_pass(SECOND // 2)
        self.queues[1] = 'queue="scan"'
        self.wait_for_scrape_of("scan")
        end = self.let_pass(SECOND)

        for expr in QUERIES:
            self.assert_same_from("local", self.prometheus, self.sketchcar, expr, Range(start, end, 100))
        # At any one time, a scrape that timed out may have left every series stale.
        rows = self.sketchcar.client.query("last_over_time(jobs_total[1m])", Instant(end)).json()["data"]["result"]
        clusters = {row["metric"]["queue"]: row["metric"].get("cluster") for row in rows}
        self.assertEqual(clusters, {"mail": None, "print": None, "scan": None, "fax": "its-own"})

        sent = self.prometheus.client.own_metric
        if not self.protocol:  # In 2.0, metadata has no requests of its own.
            self.prometheus.wait_until(lambda: sent("prometheus_remote_storage_metadata_total"), "metadata to be sent")
        self.assertEqual(sent("prometheus_remote_storage_metadata_failed_total"), 0)
        self.assertEqual(sent("prometheus_remote_storage_samples_failed_total"), 0)


class RealSenderOfVersion2(RealSender):
    """Prometheus counts a sample as failed unless the reply's headers say that it was written."""

    protocol = {"protobuf_message": "io.prometheus.write.v2.Request"}

    def setUp(self) -> None:
        with Prometheus() as prometheus:
            if prometheus.version().startswith("2."):
                self.skipTest("remote write 2.0 needs Prometheus 3; name one in $PROMETHEUS")
        super().setUp()
