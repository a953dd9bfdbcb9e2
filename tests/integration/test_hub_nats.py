"""Edges and hubs that meet in NATS, as it is deployed."""

import random
import signal
import tempfile
from pathlib import Path
from typing import Any

from test_hub import CONFIG, GATE, RATE, SILENCE_LIMIT, SUM, HubTest, alive_edges, at, scraped, since_start, sum_until
from testbed import remote_write
from testbed.client import Range, Response
from testbed.nats import Nats, Operator, nats_cluster
from testbed.process import reserve_address
from testbed.series import MINUTE, Series
from testbed.servers import Sketchcar

STREAM_INFO = "$JS.API.STREAM.INFO.SKETCHCAR"


class JetStream(HubTest):
    def test_replicas_and_shards_rebuild_from_the_stream(self) -> None:
        url = self.enterContext(Nats()).url
        self.start_edges(url)
        hub = self.regions.start_hub(CONFIG, url=url, silence_limit=SILENCE_LIMIT)
        self.regions.settle(hub)
        self.advance(14, hub)
        self.assert_whole(hub, 14)
        hub.kill()
        self.advance(19)
        self.regions.edges["eu"].restart(signal.SIGKILL)
        self.regions.feed(scraped(23))
        hub.start()
        self.settle_with_all(hub)
        self.assert_whole(hub, 23)

        self.regions.edges["us"].kill()
        hub.wait_until(lambda: "edge.us" not in alive_edges(hub), "the edge to be missed")
        replica = self.regions.start_hub(CONFIG, url=url, silence_limit=SILENCE_LIMIT)
        self.assertNotIn("edge.us", alive_edges(replica))
        self.assert_whole(replica, 23)

        unlearning = dict(CONFIG, learn={"enabled": False})
        even, odd = (self.regions.start_hub(unlearning, url=url, shard=shard, shards=2) for shard in (0, 1))
        steps = Range(at(0), at(20), MINUTE)
        self.assert_right(even, *since_start(SUM, 23))
        self.assert_right(odd, RATE, steps)

        def lacks_only_us(answer: Response) -> bool:
            return ['"edge.us" is missing' in warning for warning in answer.json().get("warnings", [])] == [True]

        even.wait_until(lambda: lacks_only_us(even.client.query(RATE, steps)), "it to free the other's stream")
        odd.wait_until(lambda: lacks_only_us(sum_until(odd, 23)), "it to free the other's stream")

    def test_a_cluster_loses_the_node_that_leads_the_stream(self) -> None:
        nodes = [self.enterContext(node) for node in nats_cluster(3)]
        for node in nodes:
            node.wait_for_log("metadata leader")
        probe = {"name": "PROBE", "num_replicas": 3}  # Until that can be placed, a hub would settle for two.
        nodes[0].wait_until(lambda: "error" not in nodes[0].request("$JS.API.STREAM.CREATE.PROBE", probe), "all three")
        url = ",".join(node.url for node in nodes)
        hub = self.regions.start_hub(CONFIG, url=url)
        self.start_edges(url)
        self.regions.settle(hub)
        self.advance(14, hub)

        def cluster() -> Any:
            return nodes[0].request(STREAM_INFO, {}).get("cluster", {})

        def followers() -> list[bool]:
            return [replica["current"] for replica in cluster().get("replicas", [])]

        hub.wait_until(lambda: followers() == [True, True], "two nodes to follow the leader")
        nodes[int(cluster()["leader"].removeprefix("n"))].kill()
        self.advance(27, hub)
        self.settle_with_all(hub)
        self.assert_whole(hub, 27)
        self.kill_edges()
        replica = self.regions.start_hub(CONFIG, url=url)
        replica.wait_until_settled()
        self.assert_whole(replica, 27)


class Deployments(HubTest):
    def assert_calls_and_frames_pass(self, hub: Sketchcar) -> None:
        self.regions.settle(hub)
        self.advance(14, hub)
        self.assert_right(hub, "max by (region) (requests_total)", Range(at(0), at(12), MINUTE))
        self.assertEqual(hub.client.get("/api/v1/label/region/values").json()["data"], ["ap", "eu", "us"])
        self.kill_edges()
        self.assert_whole(hub, 14)

    def test_an_answer_may_be_longer_than_a_message(self) -> None:
        url = self.enterContext(Nats()).url
        hub = self.regions.start_hub({"defaults": {}}, url=url)
        self.start_edges(url)
        self.settle_with_all(hub)
        names = [random.Random(number).randbytes(500).hex() for number in range(3000)]
        remote_write.load(
            self.regions.edges["eu"].client, [Series.of("long", {"id": one}, [at(0)], 1) for one in names]
        )
        given = hub.client.get("/api/v1/label/id/values", {"match[]": '{region="eu"}'}).successful().json()["data"]
        self.assertTrue(given == sorted(names))

    def test_users_have_creds_files(self) -> None:
        operator, folder = Operator(), Path(self.enterContext(tempfile.TemporaryDirectory(prefix="sketchcar-")))
        for name, issuer in (("hub", operator), ("edge", operator), ("stranger", Operator())):
            (folder / name).write_text(issuer.new_user())
        url = self.enterContext(Nats(config=operator.config)).url
        hub = self.regions.start_hub(CONFIG, url=url, creds_file=str(folder / "hub"))
        stranger = self.regions.start_edge("eu", url, {}, creds_file=str(folder / "stranger"))
        stranger.wait_until(lambda: "Auth" in str(stranger.status()["transmit"]["error"]), "the refusal")
        seed = (folder / "stranger").read_text().splitlines()[-3]
        self.assertNotIn(seed, stranger.log() + str(stranger.status()))
        stranger.kill()
        self.regions.start_edges(url, {}, creds_file=str(folder / "edge"), **GATE)
        self.assert_calls_and_frames_pass(hub)

    def test_a_leaf_node_reaches_the_stream_by_its_domain(self) -> None:
        port = reserve_address()
        centre = Nats(config={"jetstream": {"domain": "centre"}, "leafnodes": {"listen": str(port)}})
        leaf = Nats(config={"jetstream": {"domain": "rim"}, "leafnodes": {"remotes": [{"url": f"nats://{port}"}]}})
        for server in (centre, leaf):
            self.enterContext(server)
        leaf.wait_for_log("Leafnode connection created")
        hub = self.regions.start_hub(CONFIG, url=leaf.url, jetstream_domain="centre")
        self.regions.start_edges(leaf.url, {}, jetstream_domain="centre", **GATE)
        self.assert_calls_and_frames_pass(hub)
        self.assertGreater(centre.request(STREAM_INFO, {})["state"]["messages"], 0)
        self.assertIn("error", leaf.request(STREAM_INFO, {}))

    def test_a_cluster_of_two_nodes_has_the_stream_on_both(self) -> None:
        first, second = (self.enterContext(node) for node in nats_cluster(2))
        hub = self.regions.start_hub(CONFIG, url=first.url)
        self.start_edges(second.url)
        self.assert_calls_and_frames_pass(hub)
        self.assertEqual(first.request(STREAM_INFO, {})["config"]["num_replicas"], 2)
