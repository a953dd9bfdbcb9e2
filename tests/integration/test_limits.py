"""What happens past each limit, and that ingest goes on under pressure."""

import os
import re
import signal
import socket
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import islice
from pathlib import Path

from support import FORWARDED, EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant, Range, seconds_text
from testbed.remote_write import field
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

END = round_down(now(), MINUTE) - MINUTE
TIMES = ticks(END - 10 * MINUTE, END, 15 * SECOND)
QUERIES = [f"sum(sum_over_time({name}[1m]))" for name in ("level", "wide", "long", "many")]
LEVEL = Series.of("level", {"pod": "a"}, TIMES, 1)


def is_sanitized(server: Sketchcar) -> bool:
    """Then it is slow, and has memory of its own."""
    return re.search(rb"__[at]san_init", Path(f"/proc/{server.pid}/exe").read_bytes()) is not None


def levels(count: int) -> list[Series]:
    times = ticks(END - 3 * HOUR, END, MINUTE)
    return [Series.of("level", {"pod": str(pod)}, times, pod / 7) for pod in range(count)]


def explode(server: Sketchcar, count: int, pad_bytes: int, senders: int) -> None:
    """Writes `count` new series of one metric, in requests of Prometheus's default size."""
    per_request = 2000
    samples = remote_write.encode_samples(Series.of("many", {}, [END], 1))
    labels = remote_write.encode_labels([("__name__", "many"), ("pad", "x" * pad_bytes), ("user", "#" * 8)])
    before, _, after = field(1, labels + samples).partition(b"#" * 8)

    def send(first: int) -> None:
        request = b"".join(b"%b%08d%b" % (before, user, after) for user in range(first, first + per_request))
        remote_write.post(server.client, request).successful()

    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(send, range(0, count, per_request)))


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

    def test_a_query_past_its_time_or_its_points_is_declined(self) -> None:
        cases = [
            ({"query_timeout": "50ms"}, "max_over_time(sum(level)[1h:10ms])", "timed out"),
            ({"query_timeout": "50ms"}, "sum(max_over_time(level[1h:10ms]))", "timed out"),
            ({"max_points": 1_000_000}, "max_over_time(abs(level)[1h:10ms])", "limits.max_points"),
        ]
        for limits, expr, cause in cases:
            with self.subTest(expr), Sketchcar({"queries": ["sum(level)"], "limits": limits}) as server:
                remote_write.stream(server.client, levels(2000), 30 * MINUTE)
                server.wait_until_settled()
                self.assertIn(cause, server.client.query(expr, Instant(END)).text[:200])

    def test_queries_share_a_budget_of_memory(self) -> None:
        server = self.enterContext(Sketchcar({"queries": ["sum(level)"], "storage": {"memory_limit": "64MiB"}}))
        remote_write.stream(server.client, levels(800), 30 * MINUTE)
        server.wait_until_settled()
        seconds = Range(END - 10_000 * SECOND, END, SECOND)
        refusal = server.client.query("level", seconds)
        self.assertEqual(refusal.status, 422)
        self.assertIn("storage.memory_limit", refusal.text)

        large, small = 'sum(abs(level{pod=~"..|1.."}))', "sum(level)"
        alone = server.client.query(large, seconds).successful().text
        with ThreadPoolExecutor(48) as pool:
            flood = [pool.submit(server.client.query, large, seconds) for _ in range(192)]
            for _ in range(20):
                self.assertEqual(server.client.query(small, Range(END - HOUR, END, MINUTE)).source, "local")
        for reply in (query.result() for query in flood):
            self.assertTrue(reply.text == alone or (reply.status == 503 and "storage.memory_limit" in reply.text))
        self.assertEqual(server.client.query(large, seconds).source, "local")
        if not is_sanitized(server):
            self.assertLessEqual(server.memory_bytes("VmHWM"), 128 << 20)

    def test_a_forwarded_query_names_the_cause(self) -> None:
        prometheus = self.enterContext(Prometheus())
        remote_write.load(prometheus.client, levels(1))
        config = {"upstream": {"url": prometheus.address.url}, "queries": QUERIES, "storage": {"retention": "1h"}}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        cases = [
            ('{pod="0"}', END - 3 * HOUR, "storage.retention"),
            (QUERIES[0], END - 3 * HOUR, "storage.retention"),
            ("count_over_time(level[3h])", END + 3 * HOUR, "are not held"),
        ]
        for expr, at, cause in cases:
            reason = server.client.query(expr, Instant(at)).headers["x-sketchcar-reason"]
            self.assertRegex(reason, f"^not_covered: .*{cause}")

    def test_a_quantile_that_sketches_cannot_give_is_forwarded_as_inexact(self) -> None:
        prometheus = self.enterContext(Prometheus())
        times = ticks(END - 3 * HOUR, END, 5 * SECOND)
        remote_write.load(prometheus.client, [Series.of("level", {}, times, 1 + (times - times[0]) / 7e6)])
        expr = "quantile_over_time(0.9, level[30m])"
        query = {"expr": expr, "family": "ddsketch", "window": "10m", "step": "10m"}
        storage = {"retention": "2h", "sample_retention": "10m"}
        config = {"upstream": {"url": prometheus.address.url}, "queries": [query], "storage": storage}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        time = seconds_text(round_down(END - 90 * MINUTE, 10 * MINUTE))
        self.assertEqual(server.client.post("/api/v1/query", {"query": expr, "time": time}).source, "local")
        for asked in ({"query": expr, "sketchcar_answer": "exact"}, {"query": f"stddev({expr})"}):
            reply = server.client.post("/api/v1/query", {**asked, "time": time})
            self.assertRegex(reply.headers["x-sketchcar-reason"], "^inexact: an exact quantile_over_time", asked)

    def test_explains_that_wait_for_a_hung_upstream_leave_room_for_queries(self) -> None:
        prometheus = self.enterContext(Prometheus())
        config = {"upstream": {"url": prometheus.address.url}, "limits": {"max_concurrent_queries": 8}}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        pool = self.enterContext(ThreadPoolExecutor(8))
        os.kill(prometheus.pid, signal.SIGSTOP)
        self.addCleanup(os.kill, prometheus.pid, signal.SIGCONT)

        flood = [pool.submit(server.client.post, "/sketchcar/v1/explain", {"query": f"sum(m{i})"}) for i in range(8)]
        for refused in islice(as_completed(flood, timeout=8), 6):
            self.assertEqual(refused.result().status, 503)
            self.assertIn("a quarter of limits.max_concurrent_queries", refused.result().text)
        self.assertEqual(server.client.query("vector(1)", Instant(END)).source, "local")
        os.kill(prometheus.pid, signal.SIGCONT)
        self.assertEqual(sum(explain.result().status == 200 for explain in flood), 2)
        self.assertEqual(server.client.post("/sketchcar/v1/explain", {"query": "sum(m)"}).status, 200)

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
        ]
        for expr, (name, status, batch) in zip(QUERIES[1:], cases):
            remote_write.load(prometheus.client, batch)
            self.assertEqual(remote_write.write(server.client, batch).status, status)
            server.wait_until(lambda: f"limits.{name}" in exclusions(server), name)
            self.assert_same_from("upstream", prometheus, server, expr, Instant(END))
            self.assertIn(f"limits.{name}", server.client.query(expr, Instant(END)).headers["x-sketchcar-reason"])
        # Past this limit a metric's past stays, and its new samples come from Prometheus.
        batch = [Series.of("many", {"pod": str(pod)}, [now()], 3) for pod in range(20)]
        for client in (prometheus.client, server.client):
            remote_write.load(client, batch)
        server.wait_until(lambda: "limits.max_series" in exclusions(server), "max_series")
        self.assert_same_from("local", prometheus, server, QUERIES[3], Instant(END - 5 * MINUTE))
        self.assert_same_from("mixed", prometheus, server, QUERIES[3], Instant(now()))
        self.assertNotIn("limits.", str([one for one in server.status()["metrics"] if one["name"] == "level"]))

    def test_resident_memory_stays_near_the_limit_when_series_explode(self) -> None:
        limit = 128 << 20
        for pad_bytes, count, senders in ((60, 800_000, 1), (2000, 160_000, 8)):
            config = {"queries": QUERIES, "storage": {"memory_limit": limit}}
            with self.subTest(pad_bytes), Sketchcar(config) as server:
                remote_write.stream(server.client, [LEVEL])
                explode(server, count, pad_bytes, senders)
                last = f'many{{user="{count - 1:08}"}}'
                self.assertEqual(values_of(server.client.query(last, Instant(END))), [1])
                self.assertEqual(values_of(server.client.query(QUERIES[0], Instant(END))), [4])
                if not is_sanitized(server):
                    self.assertLessEqual(server.peak_unmapped_bytes(), 1.25 * limit)

    def test_ingest_goes_on_through_a_hung_upstream_slow_clients_and_a_flood(self) -> None:
        prometheus = self.enterContext(Prometheus())
        limits = {"max_concurrent_queries": 8, "max_connections": 64}
        config = {"upstream": {"url": prometheus.address.url}, "queries": QUERIES, "limits": limits}
        server = self.enterContext(Sketchcar(config))
        server.wait_until_settled()
        pool = self.enterContext(ThreadPoolExecutor(40))
        os.kill(prometheus.pid, signal.SIGSTOP)
        self.addCleanup(os.kill, prometheus.pid, signal.SIGCONT)

        flood = [pool.submit(server.client.query, FORWARDED, Instant(END)) for _ in range(40)]
        for refused in islice(as_completed(flood), 36):
            self.assertEqual(refused.result().status, 503)
            self.assertIn("limits.max_concurrent_queries", refused.result().text)
        self.assertEqual(server.client.own_metric("sketchcar_queries_total", source="none"), 36)
        stalls = [b"", b"GET /api/v1/qu", b"POST /api/v1/write HTTP/1.1\r\nContent-Length: 99\r\n\r\nx"]
        for stall in stalls * 50:
            self.enterContext(socket.create_connection((server.address.host, server.address.port))).sendall(stall)

        remote_write.stream(server.client, [Series.of("level", {}, ticks(END, now(), SECOND), 1)])
        self.assertEqual(server.status()["series"], 1)
        self.assertEqual(server.client.query("vector(1)", Instant(END)).source, "local")
        self.assertEqual(sum(not query.done() for query in flood), 4)
        os.kill(prometheus.pid, signal.SIGCONT)
        self.assertEqual(sum(query.result().status == 200 for query in flood), 4)
