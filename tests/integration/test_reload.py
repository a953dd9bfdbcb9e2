"""What a running server takes up: by itself when a file changes, and on SIGHUP."""

import json
import os
import ssl
import subprocess
import tempfile
from pathlib import Path

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Client, Instant, Response
from testbed.process import reserve_address
from testbed.responder import Request, Responder
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

END = round_down(now(), MINUTE) - 2 * MINUTE
LEVEL = Series.of("level", {"pod": "a"}, ticks(END - 5 * HOUR, END, 15 * SECOND), 7)
SUCCESSFUL = "sketchcar_config_last_reload_successful"


def dashboard(expr: str) -> str:
    return json.dumps({"title": "d", "panels": [{"title": "p", "targets": [{"expr": expr}]}]})


class Echo(Responder):
    def answer(self, request: Request) -> Response:
        return Response(200, {}, request.headers.get("authorization", "").encode())


class ReloadTest(EndToEndTest):
    def setUp(self) -> None:
        self.files = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="sketchcar-")))

    def mount(self, **contents: str) -> None:
        """Replaces the files at once, as Kubernetes does those of a ConfigMap. Each name gets `.json`."""
        version = Path(tempfile.mkdtemp(prefix="..", dir=self.files))
        for name, text in contents.items():
            (version / f"{name}.json").write_text(text)
        (self.files / "..next").symlink_to(version.name)
        os.replace(self.files / "..next", self.files / "..data")
        for name in contents:
            if not (link := self.files / f"{name}.json").is_symlink():
                link.symlink_to(f"..data/{name}.json")


class ByItself(ReloadTest):
    def test_dashboards_follow_a_config_map_but_the_settings_wait_for_a_signal(self) -> None:
        def planned() -> list[str]:
            return sorted(query["expr"] for query in server.status()["queries"])

        self.mount(a=dashboard("sum(a)"))
        server = self.enterContext(Sketchcar({"dashboards": [str(self.files)]}))
        server.configure({"queries": ["sum(unsaved)"]})
        self.mount(a=dashboard("max(a)"), b=dashboard("sum(b)"), c='{"panels": [')
        server.wait_until(lambda: planned() == ["max(a)", "sum(b)"], "the new dashboards")
        server.wait_until(lambda: server.client.own_metric("sketchcar_skipped_files") == 1, "the broken one to count")
        self.mount(a=dashboard("min(a)"), b="{", c="{")
        server.wait_until(lambda: planned() == ["min(a)", "sum(b)"], "a broken file's queries to stay")
        server.reload()
        server.wait_until(lambda: planned() == ["sum(unsaved)"], "the new settings")

    def test_a_start_with_a_broken_file_leaves_the_only_copy_alone(self) -> None:
        expr, early = "max_over_time(level[10m])", Instant(END - 4 * HOUR)
        self.mount(a=dashboard(expr))
        storage = {"sample_retention": "20m", "path": str(self.files / ".data")}
        server = self.enterContext(Sketchcar({"dashboards": [str(self.files)], "storage": storage}))
        remote_write.load(server.client, [LEVEL])
        server.wait_until_settled()
        server.stop()
        self.mount(a="{")
        run = run_sketchcar("serve", "--config", str(server.config_file), "--listen", str(server.address))
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, "a.json:.*mend or remove")
        self.mount(a=dashboard(expr))
        server.start()
        self.assertEqual(values_of(server.client.query(expr, early)), [7])

    def test_the_folder_of_a_provisioning_file_is_watched(self) -> None:
        (self.files / "boards").mkdir()
        (self.files / "all.yml").write_text("apiVersion: 1\nproviders: [{name: all, options: {path: boards}}]")
        server = self.enterContext(Sketchcar({"dashboards": [str(self.files / "all.yml")]}))
        (self.files / "boards/a.json").write_text(dashboard("sum(a)"))
        server.wait_until(lambda: server.status()["queries"], "the new dashboard")

    def test_secrets_are_read_again_and_one_that_is_empty_changes_nothing(self) -> None:
        def statuses() -> list[int]:
            headers = ({"Authorization": f"Bearer {token}"} for token in ("old", "new"))
            return [server.client.send("GET", "/metrics", None, one).status for one in headers]

        def get(path: str) -> str:
            return server.client.send("GET", path, None, {"Authorization": "Bearer new"}).text

        echo = self.enterContext(Echo(reserve_address()))
        self.mount(read="old", upstream="first")
        config = {
            "security": {"read": {"bearer_token_file": str(self.files / "read.json")}},
            "upstream": {"url": echo.address.url, "auth": {"bearer_token_file": str(self.files / "upstream.json")}},
        }
        server = self.enterContext(Sketchcar(config))
        self.assertEqual(statuses(), [200, 401])
        (self.files / "other").write_text("other")
        refused = {"url": echo.address.url, "tls": {"ca_file": str(self.files / "other")}}
        server.configure({"upstream": refused})
        server.reload()
        self.mount(read="new", upstream="second")
        server.wait_until(lambda: statuses() == [401, 200], "the new token")
        server.wait_until(lambda: get("/api/v1/metadata") == "Bearer second", "upstream's new token")
        server.configure(config)
        server.reload()
        self.assertIn(f"{SUCCESSFUL} 1", get("/metrics"))
        self.mount(read="", upstream="third")
        server.wait_until(lambda: f"{SUCCESSFUL} 0" in get("/metrics"), "the failure to show")
        self.assertEqual((statuses(), get("/api/v1/metadata")), ([401, 200], "Bearer second"))

    def test_a_rotated_certificate_serves_new_connections(self) -> None:
        def rotate() -> Client:
            command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=s"
            about = "-addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
            subprocess.run(f"{command} {about}".split(), cwd=self.files, check=True, capture_output=True)
            return Client(f"https://{address}", ssl.create_default_context(cafile=self.files / "cert.pem"))

        address = reserve_address()
        tls = {"cert_file": str(self.files / "cert.pem"), "key_file": str(self.files / "key.pem")}
        server = Sketchcar({"security": {"tls": tls}}, address)
        server.client = rotate()
        self.enterContext(server)
        server.wait_until(rotate().is_ready, "the new certificate")


class OnSignal(ReloadTest):
    def test_limits_change_and_a_bad_file_shows_until_it_is_mended(self) -> None:
        server = self.enterContext(Sketchcar({}))
        server.configure(
            {"limits": {"max_query_bytes": 5, "max_body_bytes": 200}, "storage": {"memory_limit": "64MiB"}}
        )
        server.reload()
        self.assertNotIn("need a restart", server.log())
        self.assertIn("limits.max_query_bytes is 5", server.client.query("vector(1)", Instant(END)).text)
        self.assertEqual(remote_write.post(server.client, remote_write.encode(LEVEL)).status, 413)
        self.assertEqual(server.client.own_metric("sketchcar_memory_limit_bytes"), 64 << 20)
        for config, is_taken in (("limits: [", 0), ("", 1)):
            server.configure(config)
            server.reload()
            self.assertEqual(server.client.own_metric(SUCCESSFUL), is_taken)
            self.assertEqual(server.client.query("vector(1)", Instant(END)).status == 200, is_taken)

    def test_retention_grows_and_shrinks(self) -> None:
        def holds_early_samples() -> bool:
            held = [times for one in server.status()["metrics"] if one["name"] == "level" for times in one["samples"]]
            return any(first <= early.time / SECOND <= last for first, last in held)

        prometheus = self.enterContext(Prometheus())
        remote_write.load(prometheus.client, [LEVEL])
        upstream, early = {"url": prometheus.address.url}, Instant(END - 4 * HOUR)
        server = self.enterContext(Sketchcar({"upstream": upstream, "storage": {"retention": "1h"}}))
        server.wait_until_settled()
        self.assertFalse(holds_early_samples())
        for retention, is_held in (("6h", True), ("1h", False)):
            server.configure({"upstream": upstream, "storage": {"retention": retention}})
            server.reload()
            server.wait_until(lambda: holds_early_samples() == is_held, f"a retention of {retention}")
        self.assertEqual(values_of(server.client.query("level", early)), [7])


class OwnMetrics(EndToEndTest):
    def test_the_process_and_the_metrics_that_are_not_answered_show(self) -> None:
        began, address = now(), reserve_address()
        dropping = {"source_labels": ["__name__"], "regex": "level", "action": "drop"}
        queue = {"url": f"{address.url}/api/v1/write", "write_relabel_configs": [dropping]}
        prometheus = self.enterContext(Prometheus({"remote_write": [queue]}))
        remote_write.load(prometheus.client, [LEVEL])
        server = self.enterContext(
            Sketchcar({"upstream": {"url": prometheus.address.url}, "queries": ["level"]}, address)
        )
        metric = server.client.own_metric
        server.wait_until(lambda: metric("sketchcar_unanswered_metrics", cause="unfaithful_stream"), "the exclusion")
        self.assertEqual(metric("sketchcar_unanswered_metric_info", metric="level"), 1)
        self.assertTrue(began <= metric("process_start_time_seconds") * SECOND <= now())
        self.assertTrue(0 < metric("process_open_fds") < metric("process_max_fds"))
        self.assertTrue(0 < metric("sketchcar_process_memory_bytes") < metric("process_resident_memory_bytes"))
        self.assertGreater(metric("process_cpu_seconds_total"), 0)
