"""A refusal is counted, and says its cause."""

import socket
import ssl
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import yaml

from testbed import remote_write
from testbed.process import Address, reserve_address
from testbed.series import SECOND, Series, now, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

WRITES = "sketchcar_write_requests_total"
WRITER = {"Authorization": "Bearer hush"}

_scratch = tempfile.TemporaryDirectory(prefix="sketchcar-")
FILES = Path(_scratch.name)
GUARDED = {"write": {"bearer_token_file": str(FILES / "token")}}


def setUpModule() -> None:
    (FILES / "token").write_text("hush\n")
    commands = []
    for name, names in (("ours", "IP:127.0.0.1"), ("other", "DNS:other.invalid")):
        key = f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key"
        commands.append(f"req -x509 {key} -days 2 -subj /CN={name} -addext subjectAltName={names} -out {name}.pem")
    commands.append("x509 -in ours.pem -key ours.key -days 0 -out expired.pem")
    for command in commands:
        subprocess.run(["openssl", *command.split()], cwd=FILES, check=True, capture_output=True)
    (FILES / "expired.key").write_bytes((FILES / "ours.key").read_bytes())


def tearDownModule() -> None:
    _scratch.cleanup()


def save(name: str, content: Mapping[str, object]) -> str:
    (FILES / name).write_text(yaml.safe_dump(dict(content)))
    return str(FILES / name)


class Writes(unittest.TestCase):
    def test_those_refused_at_the_door_are_counted(self) -> None:
        server = self.enterContext(Sketchcar({"security": GUARDED, "limits": {"max_body_bytes": 100}}))
        client = server.client
        self.assertIn(f'{WRITES}{{code="401"}} 0', client.get("/metrics").text)
        causes: dict[int, Mapping[str, str]] = {401: {}, 403: WRITER | {"X-Scope-OrgID": "b"}, 413: WRITER}
        for status, headers in causes.items():
            for route in ("/api/v1/write", "/api/v1/query"):
                client.send("POST", route, bytes(101), headers)
            self.assertEqual(client.own_metric(WRITES, code=str(status)), 1, status)
        head = b"POST /api/v1/write HTTP/1.1\r\nAuthorization: Bearer hush\r\nTransfer-Encoding: chunked\r\n\r\n"
        for status, chunks in ((413, b"65\r\n" + bytes(101) + b"\r\n0\r\n\r\n"), (400, b"no size\r\n")):
            before = client.own_metric(WRITES, code=str(status))
            with socket.create_connection((server.address.host, server.address.port), timeout=10) as connection:
                connection.sendall(head + chunks)
                self.assertIn(b" %d " % status, connection.recv(100))
            self.assertEqual(client.own_metric(WRITES, code=str(status)), before + 1, status)
        self.assertEqual(client.own_metric(WRITES), 5)

    def test_the_warning_of_silence_names_them(self) -> None:
        own, address = reserve_address(), reserve_address()
        config = {
            "global": {"scrape_interval": "200ms"},
            "scrape_configs": [{"job_name": "self", "static_configs": [{"targets": [str(own)]}]}],
            "remote_write": [{"url": f"{address.url}/api/v1/write", "queue_config": {"batch_send_deadline": "100ms"}}],
        }
        self.enterContext(Prometheus(config, own))
        server = self.enterContext(Sketchcar({"upstream": {"url": own.url}, "security": GUARDED}, address))
        server.wait_for_log("no samples have arrived")
        self.assertRegex(server.log(), r"arrived: writes were refused, \d+ with 401 \(.*security.write\)\. Until")

    def test_the_lag_appears_with_the_first_sample_even_if_no_query_needs_it(self) -> None:
        server = self.enterContext(Sketchcar({}))
        self.assertNotIn("sketchcar_ingest_lag_seconds", server.client.get("/metrics").text)
        remote_write.load(server.client, [Series.of("level", {}, ticks(now() - 5 * SECOND, now(), SECOND), 7)])
        self.assertIn("sketchcar_ingest_lag_seconds", server.client.get("/metrics").text)


class _Unready(Sketchcar):
    def is_ready(self) -> bool:
        try:
            return self.client.get("/-/healthy").status == 200
        except OSError:
            return False


class TowardUpstream(unittest.TestCase):
    def demand_our_certificate(self, shown: str, version: ssl.TLSVersion) -> Address:
        """Starts a server that only shakes hands."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=FILES / "ours.pem")
        context.load_cert_chain(FILES / f"{shown}.pem", FILES / f"{shown}.key")
        context.verify_mode, context.maximum_version = ssl.CERT_REQUIRED, version
        listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.addCleanup(listener.shutdown, socket.SHUT_RDWR)

        def serve() -> None:
            with suppress(OSError):
                while True:
                    connection, _ = listener.accept()
                    with connection, suppress(OSError):
                        context.wrap_socket(connection, server_side=True).close()

        threading.Thread(target=serve, daemon=True).start()
        return Address(*listener.getsockname())

    def test_a_tls_failure_gives_its_cause(self) -> None:
        old, new = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3
        for shown, trusted, own, version, cause in [
            ("ours", "other", "ours", new, "tls.ca_file must hold the authority"),
            ("other", "other", "ours", new, "it is for another host"),
            ("expired", "expired", "ours", new, "certificate has expired"),
            ("ours", "ours", None, new, "want a client certificate, for which set tls.cert_file"),
            ("ours", "ours", None, old, "want a client certificate, for which set tls.cert_file"),
            ("ours", "ours", "other", new, "not accept the client certificate in tls.cert_file"),
        ]:
            tls = {"ca_file": f"{FILES}/{trusted}.pem"}
            if own:
                tls |= {"cert_file": f"{FILES}/{own}.pem", "key_file": f"{FILES}/{own}.key"}
            upstream = {"url": f"https://{self.demand_our_certificate(shown, version)}", "tls": tls}
            settings = {"upstream": upstream, "security": {"allow_unauthenticated_reads": True}}
            with self.subTest(cause, version=version), _Unready(settings) as server:
                self.assertIn(cause, server.client.get("/api/v1/labels").text)

    def test_a_query_of_another_tenant_says_why_it_was_forwarded(self) -> None:
        prometheus = self.enterContext(Prometheus())
        server = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}}))
        response = server.client.send("GET", "/api/v1/query?query=1", None, {"X-Scope-OrgID": "b"}).successful()
        self.assertRegex(response.headers.get("x-sketchcar-reason", ""), "^unsupported: .*security.tenant")


class Check(unittest.TestCase):
    def test_it_refuses_the_settings_that_serve_does(self) -> None:
        url = "http://me:hush%@127.0.0.1:1"
        cases: list[tuple[dict[str, object], str]] = [
            ({"trust": {"mode": "shadow"}}, "set upstream.url"),
            ({"upstream": {"url": url}, "security": {"allow_unauthenticated_reads": True}}, "upstream.url: a %"),
            ({"transmit": {"url": url, "edge_id": "eu"}}, "transmit.url: a %"),
            ({"security": {"read": None}}, "security.read: its value is missing"),
        ]
        for settings, cause in cases:
            path = save("settings.yml", settings | {"listen": "127.0.0.1:0", "storage": {"path": f"{FILES}/data"}})
            for command in (["check"], ["serve", "--config"]):
                with self.subTest(cause, command=command[0]):
                    outcome = run_sketchcar(*command, path)
                    self.assertEqual(outcome.returncode, 1)
                    self.assertIn(cause, outcome.stderr)
                    self.assertNotIn("hush", outcome.stderr)
