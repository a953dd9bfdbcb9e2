"""TLS, authentication and tenants, on the listener and toward upstream, a hub and NATS."""

import base64
import ssl
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import snappy

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Client, Response
from testbed.nats import Nats
from testbed.process import Address, reserve_address
from testbed.responder import Request, Responder
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Sketchcar, run_sketchcar

END = round_down(now(), MINUTE) - MINUTE
LEVEL = Series.of("level", {"pod": "a"}, ticks(END - 10 * MINUTE, END, 15 * SECOND), 7)
PLANNED = "sum(sum_over_time(level[1m]))"
LOCAL_QUERY = "/api/v1/query?query=vector(1)"
OWN_ROUTES = ["/", "/sketchcar/", "/metrics"] + [
    f"/sketchcar/v1/{name}" for name in ("status", "queries", "explain", "published", "learned")
]
NOBODY: dict[str, str] = {}
READER = {"Authorization": "Basic " + base64.b64encode(b"grafana:hush-read").decode()}
WRITER = {"Authorization": "Bearer hush-write"}

_scratch = tempfile.TemporaryDirectory(prefix="sketchcar-")
FILES = Path(_scratch.name)


def setUpModule() -> None:
    for name in ("read", "write", "frames", "upstream"):
        (FILES / name).write_text(f"hush-{name}\n")
    for name, names in (("ours", "DNS:localhost,IP:127.0.0.1"), ("other", "DNS:other.invalid")):
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        about = f"-subj /CN={name} -addext subjectAltName={names} -out {name}.pem -keyout {name}.key"
        subprocess.run(f"{command} {about}".split(), cwd=FILES, check=True, capture_output=True)


def tearDownModule() -> None:
    _scratch.cleanup()


def token(name: str) -> dict[str, str]:
    return {"bearer_token_file": str(FILES / name)}


def certificate(name: str) -> dict[str, str]:
    return {"cert_file": str(FILES / f"{name}.pem"), "key_file": str(FILES / f"{name}.key")}


def trusting(name: str) -> dict[str, str]:
    return {"ca_file": str(FILES / f"{name}.pem")}


READ = {"username": "grafana", "password_file": str(FILES / "read")}


def with_tls(config: Mapping[str, object], **security: object) -> Sketchcar:
    security["tls"] = certificate("ours")
    server = Sketchcar({**config, "security": security})
    server.client = Client(f"https://{server.address}", ssl.create_default_context(cafile=FILES / "ours.pem"))
    return server


class Upstream(Responder):
    """Notes each request, and has no route but for queries and labels. With `tls`, it wants a client certificate."""

    def __init__(self, tls: str | None = None) -> None:
        context = None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=FILES / "ours.pem")
            context.load_cert_chain(FILES / f"{tls}.pem", FILES / f"{tls}.key")
            context.verify_mode = ssl.CERT_REQUIRED
        super().__init__(reserve_address(), context)
        self.url = f"http{'s' if tls else ''}://{self.address}"
        self.requests: list[tuple[str, str | None, str | None]] = []

    def answer(self, request: Request) -> Response:
        credentials = request.headers.get("authorization")
        self.requests.append((request.target, credentials, request.headers.get("x-scope-orgid")))
        status = 200 if request.target.startswith(("/api/v1/query?", "/api/v1/labels")) else 404
        return Response(status, {}, b'{"data": []}')

    def marked(self) -> list[tuple[str, str | None, str | None]]:
        return [request for request in self.requests if "mark" in request[0]]


# What Upstream does not show, and no answer is local without.
FACTS = {"defaults": {"prometheus_version": "3.5"}, "ingest": {"external_labels": {}}}


class SecurityTest(EndToEndTest):
    def assert_keeps_secrets(self, server: Sketchcar, headers: Mapping[str, str]) -> None:
        """Stops the server, so that it saves its state."""
        shown = {route: server.client.send("GET", route, None, headers).body for route in [*OWN_ROUTES, "/-/ready"]}
        server.stop()
        saved = {str(path): path.read_bytes() for path in server.folder.rglob("*") if path.is_file()}
        del saved[str(server.config_file)]
        self.assertEqual([where for where, content in (shown | saved).items() if b"hush" in content], [])


class Listener(SecurityTest):
    def test_reading_and_writing_have_their_own_credentials(self) -> None:
        config = {"queries": [PLANNED], "log_level": "debug"}
        server = self.enterContext(with_tls(config, read=READ, write=token("write")))
        body = snappy.compress(remote_write.encode(LEVEL))
        for wrong in (NOBODY, {"Authorization": "Bearer hush-writ"}, {"Authorization": "Bearer"}, READER):
            for path in ("/api/v1/write", "//api/v1/%77rite/", "/-/healthy/../../api/v1/write"):
                self.assertEqual(server.client.send("POST", path, body, {**remote_write.HEADERS, **wrong}).status, 401)
        for wrong in (NOBODY, WRITER):
            for route in [*OWN_ROUTES, LOCAL_QUERY, "/api/v1/labels", "/-/ready/../../metrics"]:
                response = server.client.send("GET", route, None, wrong)
                self.assertEqual((response.status, response.headers["www-authenticate"][:5]), (401, "Basic"), route)
        self.assertEqual(server.client.get("/-/healthy").status, 200)

        remote_write.post(server.client, remote_write.encode(LEVEL), WRITER).successful()
        answer = server.client.send("GET", f"/api/v1/query?query={PLANNED}&time={END // 1000}", None, READER)
        self.assertEqual(values_of(answer), [28])
        self.assert_keeps_secrets(server, READER)

    def test_it_warns_of_what_is_open_beyond_loopback(self) -> None:
        """The port is taken, so the second process ends after its warnings and never listens."""
        server = self.enterContext(Sketchcar({"security": {"write": token("write")}}))
        self.assertNotIn("listening on 127.0.0.1 with", server.log())
        log = run_sketchcar("serve", "--config", str(server.config_file), "--listen", f":{server.address.port}").stderr
        self.assertIn("set security.read", log)
        self.assertIn("set security.tls", log)
        self.assertNotIn("set security.write", log)

    def test_an_unsafe_or_broken_configuration_is_refused(self) -> None:
        url = "https://127.0.0.1:1"
        mismatched = certificate("ours") | {"key_file": str(FILES / "other.key")}
        cases: list[tuple[dict[str, object], str]] = [
            ({"upstream": {"url": url, "auth": token("upstream")}}, "set security.read"),
            ({"upstream": {"url": url, "tls": certificate("ours")}}, "set security.read"),
            ({"upstream": {"url": "http://me:hush@127.0.0.1:1"}}, "set security.read"),
            ({"upstream": {"url": url}, "security": {"tenant": "a"}}, "set security.read"),
            ({"upstream": {"url": "http://127.0.0.1:1/hush@127.0.0.1"}}, "%2F"),
            ({"upstream": {"url": "http://127.0.0.1:1", "tls": trusting("ours")}}, "https://"),
            ({"security": {"read": {"bearer_token_file": "hush"}}}, "No such file"),
            ({"security": {"read": {"bearer_token_file": None}}}, "is missing"),
            ({"security": {"read": {"username": "me", "password": "hush"}}}, "password_file"),
            ({"security": {"tls": mismatched}}, "other.key is not"),
        ]
        for config, cause in cases:
            server = Sketchcar(config)
            self.addCleanup(server.__exit__)
            for command in (["check"], ["serve", "--listen", str(server.address), "--config"]):
                with self.subTest(config=config, command=command[0]):
                    outcome = run_sketchcar(*command, str(server.config_file))
                    self.assertNotEqual(outcome.returncode, 0)
                    self.assertIn(cause, outcome.stderr)
                    self.assertNotIn("hush", outcome.stdout + outcome.stderr)


class TowardUpstream(SecurityTest):
    def test_upstream_sees_its_own_credentials_and_other_tenants_stay_apart(self) -> None:
        upstream = self.enterContext(Upstream("ours"))
        link = {"url": upstream.url, "auth": token("upstream"), "tls": trusting("ours") | certificate("ours")}
        server = self.enterContext(Sketchcar({"upstream": link, "security": {"read": READ, "tenant": "a"}, **FACTS}))
        own, other = ({**READER, "X-Scope-OrgID": tenant} for tenant in "ab")
        for headers, source in ((READER, "local"), (own, "local"), (other, "upstream")):
            self.assertEqual(server.client.send("GET", LOCAL_QUERY, None, headers).source, source)
        server.client.send("GET", "/api/v1/labels?mark", None, READER).successful()
        server.client.send("GET", "/api/v1/query?query=mark", None, other).successful()
        self.assertEqual([seen[2] for seen in upstream.marked()], ["a", "b"])
        self.assertEqual({seen[1] for seen in upstream.requests}, {"Bearer hush-upstream"})

        self.assertNotIn("mark", server.client.send("GET", "/sketchcar/v1/queries", None, own).successful().text)
        for route in OWN_ROUTES:
            self.assertEqual(server.client.send("GET", route, None, other).status, 403, route)
        self.assertEqual(remote_write.post(server.client, remote_write.encode(LEVEL), other).status, 403)
        self.assert_keeps_secrets(server, READER)

    def test_a_certificate_of_another_authority_or_name_is_not_trusted(self) -> None:
        for shown, trusted in (("ours", "other"), ("other", "other")):
            upstream = self.enterContext(Upstream(shown))
            link = {"url": upstream.url.replace("//", "//me:hush@"), "tls": trusting(trusted) | certificate("ours")}
            server = Sketchcar({"upstream": link, "security": {"allow_unauthenticated_reads": True}})
            server.client = _AnyHealth(server.client.url)
            with server:
                self.assertIn("cannot be verified", server.client.get("/api/v1/labels").text)
                self.assert_keeps_secrets(server, {})
            self.assertEqual(upstream.requests, [])

    def test_only_read_routes_reach_upstream_however_they_are_spelled(self) -> None:
        upstream = self.enterContext(Upstream())
        server = self.enterContext(
            Sketchcar({"upstream": {"url": upstream.url}, "security": {"write": token("write")}})
        )
        shut = ["/-/quit", "/debug/pprof", "/API/V1/labels", "/api/v1/admin/tsdb/snapshot", "/api/v1/labels;/x"]
        shut += [f"/api/v1/status/{up * 3}-/reload" for up in ("../", "..%2F", "%2e%2e/", "%252e%252e/", "..;/")]
        shut += [f"{start}{upstream.address}/api/v1/labels" for start in ("http://", "//", "@")]
        for tenant in (NOBODY, {"X-Scope-OrgID": "b"}):
            for method in ("GET", "POST", "DELETE"):
                for path in shut:
                    response = server.client.send(method, f"{path}?mark", None, tenant)
                    self.assertIn(response.status, (400, 403, 404, 405), f"{method} {path}")
        server.client.send("GET", "//api/x/../v1/%6Cabels/?mark", None, WRITER).successful()
        self.assertEqual(upstream.marked(), [("/api/v1/labels?mark", None, None)])


class _AnyHealth(Client):
    def is_ready(self) -> bool:
        try:
            return self.get("/-/healthy").status == 200
        except OSError:
            return False


class TowardHubs(SecurityTest):
    HUB = {"defaults": {"window": "10m"}, "queries": [PLANNED], "hub": {"edges": ["eu"]}}

    def edge(self, url: str, **link: object) -> Sketchcar:
        link.update(url=url, edge_id="eu", sub_window_interval="100ms")
        return self.enterContext(Sketchcar({"transmit": link}))

    def assert_turned_away(self, edge: Sketchcar, cause: str) -> None:
        edge.wait_until(lambda: cause in str(edge.status()["transmit"]), cause)
        self.assert_keeps_secrets(edge, {})

    def assert_heard(self, hub: Sketchcar, edge: Sketchcar) -> None:
        hub.wait_until(lambda: hub.status()["edges"][0]["alive"], "the edge to be heard")
        for server in (edge, hub):
            self.assert_keeps_secrets(server, {})

    def test_a_hub_takes_frames_only_with_their_credentials(self) -> None:
        hub = self.enterContext(with_tls(self.HUB, frames=token("frames")))
        self.assert_turned_away(self.edge(hub.client.url, tls=trusting("ours"), auth=token("write")), "transmit.auth")
        self.assertFalse(hub.status()["edges"][0]["alive"])
        self.assert_heard(hub, self.edge(hub.client.url, tls=trusting("ours"), auth=token("frames")))

    def nats(self, shown: str) -> str:
        files = [f"--tlscert={FILES}/{shown}.pem", f"--tlskey={FILES}/{shown}.key", f"--tlscacert={FILES}/ours.pem"]
        server = self.enterContext(Nats(["--tlsverify", *files, "--auth=hush-frames"]))
        return f"nats://{Address('localhost', server.address.port)}"

    def test_nats_is_reached_with_tls_and_a_token(self) -> None:
        url, tls = self.nats("ours"), trusting("ours") | certificate("ours")
        link = {"edges": ["eu"], "url": url, "tls": tls, "auth": token("frames")}
        hub = self.enterContext(Sketchcar({**self.HUB, "hub": link}))
        self.assert_turned_away(self.edge(url, tls=tls, auth=token("write")), "Authentication")
        distrusting = tls | trusting("other")
        for place in (url, self.nats("other")):
            self.assert_turned_away(self.edge(place, tls=distrusting, auth=token("frames")), "SSL")
        self.assert_heard(hub, self.edge(url, tls=tls, auth=token("frames")))
