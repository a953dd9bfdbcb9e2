"""`sketchcar doctor` beside a real Prometheus."""

import base64
import re
import tempfile
import unittest
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess

import yaml

from support import counters
from testbed import histograms, remote_write
from testbed.client import Client, Response
from testbed.gateway import Gateway
from testbed.histograms import Histogram, Scrape
from testbed.process import reserve_address
from testbed.responder import Request
from testbed.series import HOUR, MINUTE, SECOND, Series, now, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
SHORT_FLUSH = "--storage.remote.flush-deadline=5s"
SECRET = "open-sesame"


def doctor(url: str, settings: Mapping[str, object] | None = None) -> CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sketchcar.yml")
        path.write_text(yaml.safe_dump(dict(settings or {})))
        return run_sketchcar("doctor", "--upstream", url, *(["--config", str(path)] if settings else []))


def first_disk_bytes(report: CompletedProcess[str]) -> float:
    number, unit = re.findall(r"Disk +([\d.]+) (\w+)", report.stdout)[0]
    return float(number) * UNITS[unit]


class Front(Gateway):
    """Notes each request. It demands `authorization` if that is set, and answers the paths in `pages` itself."""

    def __init__(self, target: Client, pages: Mapping[str, str] | None = None, authorization: str = "") -> None:
        super().__init__(target)
        self.requests: list[Request] = []
        self._pages = pages or {}
        self._authorization = authorization

    def answer(self, request: Request) -> Response:
        self.requests.append(request)
        if request.headers.get("authorization", "") != self._authorization:
            return Response(401, {}, b"Unauthorized\n")
        if request.target in self._pages:
            return Response(200, {}, self._pages[request.target].encode())
        return super().answer(request)


class Agent(Prometheus):
    def command(self) -> Sequence[str]:
        return [flag for flag in super().command() if not flag.startswith("--storage.tsdb.")]


class DoctorTest(unittest.TestCase):
    def assert_says(self, report: CompletedProcess[str], status: int, *texts: str) -> None:
        output = report.stdout + report.stderr
        self.assertEqual(report.returncode, status, output)
        for text in texts:
            self.assertIn(text, output)
        self.assertNotIn(SECRET, output)


class PlainPrometheus(DoctorTest):
    """Two large metrics and sixty small ones, so that only some series of some metrics are read."""

    prometheus: Prometheus
    url: str

    @classmethod
    def setUpClass(cls) -> None:
        cls.prometheus = cls.enterClassContext(Prometheus())
        cls.url = cls.prometheus.address.url
        end = now() // MINUTE * MINUTE
        times = ticks(end - 6 * HOUR - SECOND, end, 30 * SECOND)
        sizes = {"large": 700, "medium": 400} | {f"small_{index}": 5 for index in range(60)}
        for name, count in sizes.items():
            remote_write.load(cls.prometheus.client, counters(name, count, times))

    def test_it_says_what_would_be_held_and_which_block_to_add(self) -> None:
        report = doctor(self.url)
        held = ["Metrics  62\n", "Series   1400 ", "History  6h, growing to 15.0 days", "the limit is 1.0 GiB"]
        self.assert_says(report, 0, f"is Prometheus {self.prometheus.version().rpartition('.')[0]}", *held)
        block = yaml.safe_load(report.stdout.partition("prometheus.yml:\n")[2])
        self.assertEqual(block, {"remote_write": [{"url": "http://127.0.0.1:9095/api/v1/write"}]})

    def test_the_disk_estimate_is_near_what_a_server_takes(self) -> None:
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": self.url}}))
        sketchcar.wait_until_settled()
        sketchcar.stop()
        taken = sum(path.stat().st_size for path in (sketchcar.folder / "data/blocks").iterdir())
        self.assertAlmostEqual(first_disk_bytes(doctor(self.url)) / taken, 1, delta=0.4)

    def test_retention_shortens_the_history(self) -> None:
        short = doctor(self.url, {"storage": {"retention": "1h"}})
        self.assert_says(short, 0, "History  1h\n")
        self.assertLess(first_disk_bytes(short), first_disk_bytes(doctor(self.url)) / 3)

    def test_limits_that_are_too_low_are_named(self) -> None:
        settings = {"storage": {"memory_limit": "1MiB", "disk_limit": "1MiB"}, "limits": {"max_series": 1000}}
        remedies = ["Set storage.memory_limit to", "Set storage.disk_limit to", "Set limits.max_series to 1400"]
        self.assert_says(doctor(self.url, settings), 0, *remedies)

    def test_it_reads_little_and_leaves_nothing(self) -> None:
        front = self.enterContext(Front(self.prometheus.client))
        data = Path(self.enterContext(tempfile.TemporaryDirectory()), "data")
        # Prometheus has that port, so binding it would fail.
        settings = {"listen": str(self.prometheus.address), "storage": {"path": str(data)}}
        self.assert_says(doctor(front.address.url, settings), 0)
        self.assertFalse(data.exists())
        self.assertEqual(front.queries, 0)
        posts = [request.target for request in front.requests if request.method == "POST"]
        self.assertEqual(set(posts), {"/api/v1/read", "/api/v1/query", "/api/v1/query_range"})
        self.assertLessEqual(posts.count("/api/v1/read"), 40)

    def test_each_closed_route_is_named(self) -> None:
        gateway = self.enterContext(Gateway(self.prometheus.client))
        for route, status, text in [
            ("/api/v1/read", 1, "Let POST /api/v1/read through"),
            ("/metrics", 0, "Let GET /metrics through"),
            ("/api/v1/query_range", 1, "A guard in front of Prometheus"),
            ("/api/v1/status/tsdb", 0, "Sizes are not known"),
        ]:
            with self.subTest(route):
                gateway.refuses = lambda target, _: target == route
                self.assert_says(doctor(gateway.address.url), status, text)

    def test_another_product_or_version_is_named(self) -> None:
        for version, status, text in [
            ("4.0.0", 1, "only 2.x and 3.x are known"),
            ("3.99.0", 0, "forwarded until an audit agrees"),
            ("2.24.0", 1, "is VictoriaMetrics"),
        ]:
            pages = {"/api/v1/status/buildinfo": f'{{"data": {{"version": "{version}"}}}}'}
            with self.subTest(version), Front(self.prometheus.client, pages) as front:
                self.assert_says(doctor(front.address.url), status, text)

    def test_credentials_pass_a_guard_and_are_never_printed(self) -> None:
        authorization = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
        front = self.enterContext(Front(self.prometheus.client, authorization=authorization))
        url = front.address.url
        self.assert_says(doctor(url), 1, "status 401", "upstream.auth")
        self.assert_says(doctor(f"http://me:{SECRET}@{front.address}"), 1, "Series   1400", "set security.read")
        password = self.prometheus.folder / "password"
        password.write_text(SECRET)
        account = {"username": "me", "password_file": str(password)}
        settings = {"upstream": {"url": url, "auth": account}, "security": {"read": account, "write": account}}
        self.assert_says(doctor(url, settings), 0, "Series   1400", "basic_auth")

    def test_a_wrong_url_is_a_clear_error(self) -> None:
        down = reserve_address()
        page = self.enterContext(Front(self.prometheus.client, {"/api/v1/status/flags": "<html>"}))
        for url, text in [
            (f"http://me:{SECRET}@{down}", f"http://{down}"),
            (str(down), "must start with http://"),
            (f"{self.url}/api/v1", "base URL"),
            (f"{self.url}/elsewhere", "has no /api/v1/query"),
            (page.address.url, "as Prometheus does"),
        ]:
            with self.subTest(url):
                report = doctor(url)
                self.assert_says(report, 1, text)
                self.assertEqual(report.stdout, "")
        self.assert_says(run_sketchcar("doctor"), 2, "needs --upstream")


class ConfiguredPrometheus(DoctorTest):
    def setUp(self) -> None:
        self.listen = reserve_address()
        self.entry = {"url": f"{self.listen.url}/api/v1/write"}

    def filled(self, config: Mapping[str, object], *flags: str) -> Prometheus:
        prometheus = self.enterContext(Prometheus(config, flags=flags))
        times = ticks(now() - HOUR, now() - MINUTE, MINUTE)
        series = [Series.of(name, {"site": name}, times, 1) for name in ("plain", "debug", "east")]
        remote_write.load(prometheus.client, series)
        return prometheus

    def examine(self, prometheus: Prometheus) -> CompletedProcess[str]:
        return doctor(prometheus.address.url, {"listen": str(self.listen)})

    def test_nothing_is_in_the_way_of_a_sound_one(self) -> None:
        other = {"url": f"{reserve_address().url}/push", "write_relabel_configs": [{"action": "labeldrop"}]}
        prometheus = self.filled({"remote_write": [self.entry, other]}, SHORT_FLUSH)
        self.assert_says(self.examine(prometheus), 0, "Metrics  3\n", "Nothing was found")

    def test_an_empty_one_has_no_sizes(self) -> None:
        self.assert_says(self.examine(self.enterContext(Prometheus())), 0, "Metrics  0\n", "Sizes are not known")

    def test_faults_of_the_stream_are_named(self) -> None:
        entry = self.entry | {
            "basic_auth": {"username": "me", "password": SECRET},
            "queue_config": {"batch_send_deadline": "2m"},
            "write_relabel_configs": [{"action": "drop", "source_labels": ["__name__"], "regex": "debug"}],
        }
        prometheus = self.filled({"global": {"external_labels": {"site": "east"}}, "remote_write": [entry]})
        metrics = ["Metrics  1\n", "Series   1 ", "For debug, a rule of write_relabel", "For east, some of its series"]
        self.assert_says(self.examine(prometheus), 0, *metrics, "set its batch_send_deadline", SHORT_FLUSH)

    def test_each_cause_of_forwarding_everything_is_a_blocker(self) -> None:
        config = {"remote_read": [{"url": f"{reserve_address().url}/read", "read_recent": True}]}
        report = self.examine(self.filled(config, "--enable-feature=use-start-timestamps"))
        self.assert_says(report, 1, "Take use-start-timestamps out of", "Blocker: A store of Prometheus's remote_read")

    def test_native_histograms_must_be_sent(self) -> None:
        prometheus = self.filled({"remote_write": [self.entry]}, "--enable-feature=native-histograms")
        histogram, time = Histogram(), now()
        histogram.observe(0.5, 1)
        histograms.stream(prometheus.client, [Scrape.of({"__name__": "latency"}, time, histogram.encode(time))])
        (advice,) = re.findall(r'Add "(.*)" to the remote_write entry', self.examine(prometheus).stdout)
        prometheus.configure({"remote_write": [self.entry | yaml.safe_load(advice)]})
        prometheus.restart()
        report = self.examine(prometheus)
        self.assert_says(report, 0, "Series   4 ")
        self.assertNotIn("native histograms", report.stdout)

    def test_an_agent_is_a_blocker(self) -> None:
        with Prometheus() as server:
            flag = "--enable-feature=agent" if server.version().startswith("2") else "--agent"
        agent = self.enterContext(Agent({"remote_write": [self.entry]}, flags=[flag]))
        self.assert_says(self.examine(agent), 1, "agent mode")
