"""What happens past each limit, and that ingest goes on under pressure."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from pathlib import Path

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant
from testbed.remote_write import field
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

END = round_down(now(), MINUTE) - MINUTE
TIMES = ticks(END - 10 * MINUTE, END, 15 * SECOND)
QUERIES = [f"sum(sum_over_time({name}[1m]))" for name in ("level", "wide", "long", "many")]
LEVEL = Series.of("level", {"pod": "a"}, TIMES, 1)


def exclusions(server: Sketchcar) -> str:
    return str(server.status()["metrics"])


class Limits(EndToEndTest):
    def test_a_query_past_a_limit_is_declined_with_its_name(self) -> None:
        limits = {"max_query_bytes": 100, "max_query_depth": 3, "max_regex_bytes": 10}
        client = self.enterContext(Sketchcar({"queries": QUERIES, "limits": limits})).client
        remote_write.stream(client, [LEVEL])
        cases = [
            ("max_query_bytes", "level".ljust(100), "level".ljust(101)),
            ("max_query_depth", "abs(abs(abs(level)))", "abs(abs(abs(abs(level))))"),
            ("max_regex_bytes", 'level{pod=~"a|bcdefghi"}', 'rate(level{pod!~"a|bcdefghij"}[1m])'),
        ]
        for name, within, past in cases:
            self.assertEqual(values_of(client.query(within, Instant(END))), [1], name)
            for refusal in (client.query(past, Instant(END)), client.post("/sketchcar/v1/explain", {"query": past})):
                self.assertEqual(refusal.status, 422, name)
                self.assertIn(f"limits.{name}", refusal.text)

    def test_a_refused_series_takes_its_metric_out_of_local_answers(self) -> None:
        prometheus = self.enterContext(Prometheus())
        plain = [LEVEL, *(Series.of(name, {"pod": "a"}, TIMES, 2) for name in ("wide", "long", "many"))]
        remote_write.load(prometheus.client, plain)
        limits = {"max_labels_per_series": 3, "max_label_bytes": 100, "max_series": 10}
        config = {"upstream": {"url": prometheus.address.url}, "queries": QUERIES, "limits": limits}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        for expr in QUERIES:
            self.assert_same_from("local", prometheus, server, expr, Instant(END))

        cases = [
            ("max_labels_per_series", 400, [Series.of("wide", dict.fromkeys("abc", "x"), [END], 3)]),
            ("max_label_bytes", 400, [Series.of("long", {"pod": "x" * 100}, [END], 3)]),
            ("max_series", 204, [Series.of("many", {"pod": str(pod)}, [END], 3) for pod in range(20)]),
        ]
        for expr, (name, status, batch) in zip(QUERIES[1:], cases):
            remote_write.load(prometheus.client, batch)
            self.assertEqual(remote_write.write(server.client, batch).status, status)
            server.wait_until(lambda: f"limits.{name}" in exclusions(server), name)
            self.assert_same_from("upstream", prometheus, server, expr, Instant(END))
        self.assertNotIn("limits.", str([one for one in server.status()["metrics"] if one["name"] == "level"]))

    def test_resident_memory_stays_near_the_limit_when_series_explode(self) -> None:
        limit = 256 << 20
        server = self.enterContext(Sketchcar({"queries": QUERIES, "storage": {"memory_limit": limit}}))
        remote_write.stream(server.client, [LEVEL])
        samples = remote_write.encode_samples(Series.of("many", {}, [END], 1))
        labels = remote_write.encode_labels([("__name__", "many"), ("pad", "x" * 60), ("user", "#" * 8)])
        before, _, after = field(1, labels + samples).partition(b"#" * 8)
        for first in range(0, 1_500_000, 5000):
            request = b"".join(b"%b%08d%b" % (before, user, after) for user in range(first, first + 5000))
            remote_write.post(server.client, request).successful()
        self.assertIn("storage.memory_limit", exclusions(server))
        self.assertEqual(values_of(server.client.query(QUERIES[0], Instant(END))), [4])
        if b"__asan_init" not in Path(f"/proc/{server.pid}/exe").read_bytes():  # It adds memory of its own.
            self.assertLessEqual(server.memory_bytes("VmHWM"), 1.25 * limit)

    def test_ingest_goes_on_through_a_hung_upstream_slow_clients_and_a_flood(self) -> None:
        prometheus = self.enterContext(Prometheus())
        limits = {"max_concurrent_queries": 8, "max_connections": 64}
        config = {"upstream": {"url": prometheus.address.url}, "queries": QUERIES, "limits": limits}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        pool = self.enterContext(ThreadPoolExecutor(40))
        os.kill(prometheus.pid, signal.SIGSTOP)
        self.addCleanup(os.kill, prometheus.pid, signal.SIGCONT)

        flood = [pool.submit(server.client.query, "unplanned", Instant(END)) for _ in range(40)]
        for refused in islice(as_completed(flood), 36):
            self.assertEqual(refused.result().status, 503)
            self.assertIn("limits.max_concurrent_queries", refused.result().text)
        stalls = [b"", b"GET /api/v1/qu", b"POST /api/v1/write HTTP/1.1\r\nContent-Length: 99\r\n\r\nx"]
        for stall in stalls * 50:
            self.enterContext(socket.create_connection((server.address.host, server.address.port))).sendall(stall)

        remote_write.stream(server.client, [Series.of("level", {}, ticks(END, now(), SECOND), 1)])
        self.assertEqual(server.status()["series"], 1)
        self.assertEqual(server.client.query("vector(1)", Instant(END)).source, "local")
        self.assertEqual(sum(not query.done() for query in flood), 4)
        os.kill(prometheus.pid, signal.SIGCONT)
        self.assertEqual(sum(query.result().status == 200 for query in flood), 4)
