"""Callers who leave, stall, crowd in or ask for too much; pages from other origins; and stopping."""

import os
import resource
import select
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from support import EndToEndTest, values_of
from test_limits import END, LEVEL, explode, is_sanitized, levels
from testbed import remote_write
from testbed.client import Instant, Parameters, Range
from testbed.process import wait_until
from testbed.remote_write import field
from testbed.series import MINUTE, SECOND, Series
from testbed.servers import Prometheus, Sketchcar

MIB = 1 << 20
LIMIT = 128 * MIB
WRITE = "POST /api/v1/write HTTP/1.1\r\nContent-Type: application/x-protobuf\r\nContent-Encoding: snappy\r\n"


def get(path: str, parameters: Parameters) -> bytes:
    return f"GET {path}?{urlencode(parameters, doseq=True)} HTTP/1.1\r\n\r\n".encode()


def is_listening(server: Sketchcar) -> bool:
    with suppress(ConnectionError), socket.create_connection((server.address.host, server.address.port)):
        return True
    return False


class NeverReady(Sketchcar):
    """Beside an upstream that is no Prometheus, it only forwards."""

    def is_ready(self) -> bool:
        return is_listening(self)


class CallersTest(EndToEndTest):
    def begin(self, server: Sketchcar, request: bytes) -> socket.socket:
        """Sends what the server will take of `request`, and reads nothing."""
        connection = self.enterContext(socket.create_connection((server.address.host, server.address.port), 60))
        with suppress(ConnectionError):
            connection.sendall(request)
        return connection

    def assert_within_limit(self, server: Sketchcar) -> None:
        if not is_sanitized(server):
            self.assertLessEqual(server.peak_unmapped_bytes(), 1.25 * LIMIT)


class BesideAnUpstream(CallersTest):
    """The upstream is a socket. A request for "held" waits there until the test lets it go."""

    def setUp(self) -> None:
        self.held: list[socket.socket] = []
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)
        threading.Thread(target=self.accept, daemon=True).start()
        upstream = {"url": f"http://127.0.0.1:{self.listener.getsockname()[1]}", "max_concurrent_queries": 2}
        self.server = self.enterContext(NeverReady({"upstream": upstream, "storage": {"memory_limit": LIMIT}}))

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                threading.Thread(target=self.answer, args=[self.listener.accept()[0]], daemon=True).start()

    def answer(self, connection: socket.socket) -> None:
        request = connection.recv(1 << 16)
        if b"held" in request:
            self.addCleanup(connection.close)
            self.held.append(connection)
            return
        mebibytes = 200 if b"/federate" in request else 0
        with suppress(OSError), connection:
            connection.sendall(
                b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (mebibytes * MIB)
            )
            for _ in range(mebibytes):
                connection.sendall(bytes(MIB))

    def hold(self, count: int) -> list[socket.socket]:
        callers = [self.begin(self.server, get("/api/v1/query", {"query": "held"})) for _ in range(count)]
        self.server.wait_until(lambda: len(self.held) == min(count, 2), "queries to reach upstream")
        return callers

    def test_callers_who_leave_free_upstream_and_the_queue(self) -> None:
        for caller in self.hold(20):
            caller.close()
        self.assertEqual(self.server.client.query("cheap", Instant(END)).status, 200)
        for connection in self.held:
            connection.settimeout(60)
            self.assertEqual(connection.recv(1), b"")

    def test_a_timeout_counts_the_wait_for_a_turn_and_for_upstream(self) -> None:
        def error() -> str:
            reply = self.server.client.get("/api/v1/query", {"query": "held", "timeout": "100ms"})
            self.assertEqual((reply.status, reply.json()["errorType"]), (503, "timeout"))
            return str(reply.json()["error"])

        self.assertIn("waiting for upstream", error())
        self.server.wait_until(lambda: self.held, "the first query")
        self.held.clear()
        self.hold(2)
        self.assertIn("query queue", error())

    def test_replies_larger_than_the_memory_limit_pass_through(self) -> None:
        for _ in range(3):
            self.begin(self.server, get("/federate", {}))
        self.assertEqual(len(self.server.client.get("/federate").body), 200 * MIB)
        self.assert_within_limit(self.server)

    def test_a_query_in_flight_outlasts_sigterm(self) -> None:
        [caller] = self.hold(1)
        os.kill(self.server.pid, signal.SIGTERM)
        self.server.wait_until(lambda: not is_listening(self.server), "the port to close")
        self.held[0].sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\ndone")
        with caller.makefile("rb") as reply:
            self.assertRegex(reply.read(), b"(?s)^HTTP/1.1 200 .*Connection: close.*done$")
        wait_until(lambda: "stopped" in self.server.log(), "the process to stop")


class Alone(CallersTest):
    def start(self, series: int = 0) -> Sketchcar:
        queries = ["sum(level)", "sum(sum_over_time(many[1m]))"]
        server = self.enterContext(Sketchcar({"queries": queries, "storage": {"memory_limit": LIMIT}}))
        remote_write.stream(server.client, levels(series) if series else [LEVEL], 30 * MINUTE)
        server.wait_until_settled()
        return server

    def assert_serves(self, server: Sketchcar) -> None:
        """As Prometheus does, it sends a write again on 503."""

        def is_written() -> bool:
            status = remote_write.write(server.client, [Series.of("level", {"pod": "new"}, [END], 1)]).status
            self.assertIn(status, (204, 503))
            return status != 503

        server.wait_until(is_written, "a write")
        self.assertEqual(values_of(server.client.query("vector(1)", Instant(END))), [1])

    def test_a_caller_who_leaves_ends_its_local_query(self) -> None:
        server = self.start(2000)
        caller = self.begin(server, get(*Instant(END).request("sum(max_over_time(level[1h:20ms]))")))
        caller.shutdown(socket.SHUT_WR)
        self.assertRegex(caller.recv(MIB), b"(?s)^HTTP/1.1 503 .*timeout")

    def test_stalled_uploads_make_way_after_a_flood_of_series(self) -> None:
        server = self.start()
        explode(server, 70_000, 1000, 1)
        sizes = [30 * MIB] * 4 + [4 * MIB] * 16 + [MIB // 2] * 100
        with ThreadPoolExecutor(len(sizes)) as pool:
            for size in sizes:
                pool.submit(self.begin, server, f"{WRITE}Content-Length: {size}\r\n\r\n".encode() + bytes(size - 1))
            self.assert_serves(server)
        with ThreadPoolExecutor(50) as pool:
            for _ in range(200):
                pool.submit(self.begin, server, b"GET /" + b"x" * 900_000)
        self.assert_serves(server)
        self.assert_within_limit(server)

    def test_slow_readers_make_way_and_a_long_answer_is_whole(self) -> None:
        server = self.start(100)
        seconds = Range(END - 5000 * SECOND, END, SECOND)
        readers = [self.begin(server, get(*seconds.request("level"))) for _ in range(30)]
        wait_until(lambda: len(select.select(readers, [], [], 0)[0]) == len(readers), "every answer to begin")
        self.assert_serves(server)
        self.assert_within_limit(server)
        server.wait_until(lambda: server.client.query("level", seconds).status == 200, "the readers to be cut off")
        result = server.client.query("level", seconds).json()["data"]["result"]
        self.assertEqual([len(series["values"]) for series in result[:100]], [5001] * 100)

    def test_small_requests_that_would_grow_huge_are_refused(self) -> None:
        server = self.start()
        labels = 'label_replace(vector(1), "a", "xxxxxxxx", "", "")'
        for _ in range(10):
            labels = f'label_replace({labels}, "a", "{"$1" * 8}", "a", "(.*)")'
        self.assertIn("storage.memory_limit", server.client.query(labels, Instant(END)).text)
        samples = remote_write.post(server.client, field(1, b"\x12\x00" * (15 * MIB)))
        self.assertEqual(samples.status, 503)
        self.assertIn("storage.memory_limit", samples.text)
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        fields = server.client.send("POST", "/api/v1/query", b"query=1&" + b"a&" * (15 * MIB), form)
        self.assertIn("parameters", fields.text)
        self.assert_within_limit(server)

    def test_out_of_descriptors_it_says_so_and_goes_on(self) -> None:
        server = self.start()
        in_use = len(list(Path(f"/proc/{server.pid}/fd").iterdir()))
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (in_use + 20, in_use + 20))
        for _ in range(60):
            self.begin(server, b"")
        server.wait_for_log("cannot accept a connection: Too many open files")
        self.assertEqual(values_of(server.client.query("sum(level)", Instant(END))), [1])


class OtherOrigins(EndToEndTest):
    def test_a_page_may_read_what_prometheus_would_let_it(self) -> None:
        prometheus = self.enterContext(Prometheus(flags=["--web.cors.origin=https://ours"]))
        server = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}}))
        server.wait_until_settled()
        self.assertEqual(server.client.query("1", Instant(END)).source, "local")
        asked = [("OPTIONS", "/api/v1/query"), ("GET", "/api/v1/query?query=1"), ("GET", "/api/v1/labels")]
        for origin in ("https://ours", "https://theirs"):
            for method, target in asked:
                expected, actual = (
                    (reply.status, {name: text for name, text in reply.headers.items() if name.startswith("access-")})
                    for each in (prometheus, server)
                    for reply in [each.client.send(method, target, None, {"Origin": origin})]
                )
                self.assertEqual(actual, expected, (origin, method, target))
                self.assertEqual("access-control-allow-origin" in actual[1], origin == "https://ours")

    def test_with_no_upstream_any_page_may_read_but_only_the_api(self) -> None:
        client = self.enterContext(Sketchcar({"queries": ["sum(level)"]})).client
        for target, allowed in (("/api/v1/query?query=1", "*"), ("/sketchcar/v1/status", None)):
            reply = client.get(target, None, {"Origin": "https://theirs"})
            self.assertEqual(reply.headers.get("access-control-allow-origin"), allowed)
