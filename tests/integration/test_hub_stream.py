"""What a hub that starts does to the stream that it finds in NATS."""

from typing import Any

from support import EndToEndTest
from testbed.nats import Nats
from testbed.regions import hub_config
from testbed.servers import Sketchcar

NANOS_PER_HOUR = 3600 * 10**9

# The last three are newer than Debian 12's client library. Its server passes over them too, so only a later one tells.
SETTINGS: dict[str, object] = {
    "max_age": NANOS_PER_HOUR,
    "max_bytes": 1 << 30,
    "max_msgs_per_subject": 10**6,
    "discard": "new",
    "discard_new_per_subject": True,
    "compression": "s2",
    "metadata": {"owner": "ops"},
    "consumer_limits": {"max_ack_pending": 500, "inactive_threshold": NANOS_PER_HOUR},
}


class ExistingStream(EndToEndTest):
    def setUp(self) -> None:
        self.nats = self.enterContext(Nats())
        self.hub = Sketchcar(hub_config({"queries": ["sum(up)"]}, url=self.nats.url))

    def stream(self, verb: str, config: dict[str, object]) -> Any:
        return self.nats.request(f"$JS.API.STREAM.{verb}.SKETCHCAR", config)["config"]

    def test_an_operators_stream_is_left_as_it_is(self) -> None:
        self.stream("CREATE", SETTINGS | {"name": "SKETCHCAR", "subjects": ["sketchcar.frames"]})
        before = self.stream("INFO", {})
        self.enterContext(self.hub)
        self.assertEqual(self.stream("INFO", {}), before)
        self.assertIn("keeps frames for 1h", self.hub.log())

    def test_its_own_stream_is_lengthened_and_keeps_every_other_setting(self) -> None:
        self.enterContext(self.hub).kill()
        created = self.stream("INFO", {})
        self.stream("UPDATE", created | SETTINGS)
        before = self.stream("INFO", {})
        self.hub.start()
        self.assertGreater(created["max_age"], before["max_age"])
        self.assertEqual(self.stream("INFO", {}), before | {"max_age": created["max_age"]})

    def test_it_reads_a_backlog_that_needs_flow_control_under_consumer_limits(self) -> None:
        self.stream("CREATE", SETTINGS | {"name": "SKETCHCAR", "subjects": ["sketchcar.frames"]})
        for _ in range(160):
            self.nats.request("sketchcar.frames", {"no frame": "x" * 500_000})
        self.enterContext(self.hub).wait_until_settled()
        self.assertNotIn("not receiving frames", self.hub.log())
