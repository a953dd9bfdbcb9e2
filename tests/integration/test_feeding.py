"""What Sketchcar says at start about how it is fed."""

from collections.abc import Mapping

from support import EndToEndTest
from testbed.process import Address, reserve_address
from testbed.relay import Relay
from testbed.servers import Prometheus, Sketchcar

SILENCE = "no samples have arrived"
ARRIVAL = "samples are arriving"


class Feeding(EndToEndTest):
    def setUp(self) -> None:
        self.address = reserve_address()

    def start_prometheus(self, *entries: Mapping[str, object]) -> Prometheus:
        own = reserve_address()
        queue: dict[str, object] = {"queue_config": {"batch_send_deadline": "100ms"}}
        config = {
            "global": {"scrape_interval": "200ms"},
            "scrape_configs": [{"job_name": "self", "static_configs": [{"targets": [str(own)]}]}],
            "remote_write": [queue | dict(entry) for entry in entries],
        }
        return self.enterContext(Prometheus(config, own))

    def start(self, prometheus: Prometheus, address: Address | None = None) -> Sketchcar:
        settings = {"upstream": {"url": prometheus.address.url}, "queries": ["sum(up)"]}
        return self.enterContext(Sketchcar(settings, address or self.address))

    def test_with_no_entry_it_warns_and_prints_the_block_for_a_wildcard_address(self) -> None:
        sketchcar = self.start(self.start_prometheus(), Address("0.0.0.0", self.address.port))
        sketchcar.wait_for_log(f"\nremote_write:\n  - url: {self.address.url}/api/v1/write\n")
        sketchcar.wait_for_log("upstream has no remote_write entry")

    def test_silence_gets_its_cause_but_a_proxy_raises_no_alarm(self) -> None:
        proxy, mistyped = self.enterContext(Relay(self.address)), reserve_address()
        prometheus = self.start_prometheus(
            {"url": f"{proxy.address.url}/api/v1/write"}, {"url": f"{mistyped.url}/write"}
        )
        proxied = self.start(prometheus)
        proxied.wait_for_log(ARRIVAL)
        misrouted, forgotten = self.start(prometheus, mistyped), self.start(prometheus, reserve_address())
        misrouted.wait_for_log("but the route is /api/v1/write")
        forgotten.wait_for_log("no remote_write entry of upstream seems to point here")
        self.assertNotIn(SILENCE, proxied.log())

    def test_it_warns_of_an_entry_that_drops_or_delays_samples(self) -> None:
        queue = {"batch_send_deadline": "2m"}
        has_age_limit = not self.start_prometheus().version().startswith("2.")
        if has_age_limit:
            queue["sample_age_limit"] = "5m"
        drop = {"action": "drop", "source_labels": ["__name__"], "regex": "up"}
        entry = {"url": f"{self.address.url}/api/v1/write", "queue_config": queue, "write_relabel_configs": [drop]}
        sketchcar = self.start(self.start_prometheus(entry))
        sketchcar.wait_for_log("up is not answered locally: a rule of write_relabel_configs")
        sketchcar.wait_for_log("may hold samples for 2m")
        self.assertEqual("sample_age_limit of 5m" in sketchcar.log(), has_age_limit)
