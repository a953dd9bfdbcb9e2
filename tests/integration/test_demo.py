"""scripts/demo, and the files under docker/ as far as native processes can vouch for them."""

import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import unquote

import yaml

from support import EndToEndTest, values_of
from testbed import ROOT
from testbed.client import Client, Instant, Range, When
from testbed.dashboard import read_panels
from testbed.demo_stack import DASHBOARD, DOCKER, demo_stack, localise
from testbed.hub_demo import HUB_DASHBOARD
from testbed.process import wait_until
from testbed.series import HOUR, SECOND, now, round_down
from testbed.servers import sketchcar_program
from testbed.service_dashboard import GRAPHS, STATS

PANELS = read_panels(DASHBOARD)


class Script(unittest.TestCase):
    def start(self, *arguments: str, sketchcar: str | None = None) -> subprocess.Popen[str]:
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        environment = os.environ | {"SKETCHCAR": sketchcar or sketchcar_program(), "TMPDIR": str(self.scratch)}
        command = [str(ROOT / "scripts/demo"), "--size=tiny", *arguments]
        demo = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.enterContext(demo)
        self.addCleanup(demo.terminate)
        return demo

    def output_until_serving(self, demo: subprocess.Popen[str]) -> str:
        assert demo.stdout is not None
        output = ""
        while "Ctrl-C" not in output and (line := demo.stdout.readline()):
            output += line
        return output

    def test_the_hub_shows_a_dashboard_for_all_clusters_and_for_one(self) -> None:
        demo = self.start("--hub", "--once")
        output, _ = demo.communicate()
        self.assertEqual(demo.returncode, 0, output)
        self.assertEqual(re.findall(r"cluster = (.*):", output), ["ap, eu, us", "ap"])
        for panel in read_panels(HUB_DASHBOARD):
            self.assertEqual(len(re.findall(rf"(?m)^{panel.title} +[\d.,]+ ms .* local ", output)), 2, panel.title)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_the_hub_has_live_samples_for_the_query_that_it_prints(self) -> None:
        demo = self.start("--hub")
        output = self.output_until_serving(demo)
        ((url, query),) = re.findall(r"(http://\S+)/sketchcar/#query=(\S+)", output)
        hub, began = Client(url), now()

        def has_newer_samples() -> bool:
            newest = hub.query("max(timestamp(pod_info))", Instant(now()))
            return newest.status == 200 and any(seconds * SECOND > began for seconds in values_of(newest))

        wait_until(has_newer_samples, "a live sample")
        end = round_down(began, 15 * SECOND)
        answer = hub.query(unquote(query), Range(end - HOUR, end, 15 * SECOND)).successful().json()
        self.assertEqual([len(row["values"]) for row in answer["data"]["result"]], [241] * 3)
        self.assertNotIn("warnings", answer)
        demo.send_signal(signal.SIGINT)
        self.assertEqual(demo.wait(), 0)

    def test_once_shows_a_first_visit_and_exits(self) -> None:
        demo = self.start("--once")
        output, _ = demo.communicate()
        self.assertEqual(demo.returncode, 0, output)
        past, _, present = output.partition("Ending now")
        for title in (*GRAPHS, *STATS):
            self.assertRegex(past, rf"(?m)^{title} +[\d.,]+ ms .* local +exact +0$")
            self.assertRegex(present, rf"(?m)^{title} +[\d.,]+ ms .* exact +0$")
        self.assertEqual(output.count("The whole dashboard"), 2)
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_planned_shows_the_listed_panels_and_their_memory(self) -> None:
        demo = self.start("--planned", "--once")
        output, _ = demo.communicate()
        self.assertEqual(demo.returncode, 0, output)
        for panel in PANELS:
            self.assertIn(panel.title, output)
        self.assertRegex(output, r"probes .* mixed ")
        # Which of the two it is varies with the moment at which the demo asks.
        self.assertRegex(output, r"probes .* local +([01]\.\d\d% +0\.\d\d%|exact +0)\n")
        self.assertRegex(output, r"State takes [\d.]+ MB.* predicts [\d.]+ MB")
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_serves_until_interrupted_then_cleans_up(self) -> None:
        demo = self.start()
        output = self.output_until_serving(demo)
        servers = [Client(url) for url in re.findall(r"http://127\.0\.0\.1:\d+", output)]
        self.assertEqual([server.is_ready() for server in servers], [True, True], output)
        demo.send_signal(signal.SIGINT)
        self.assertEqual(demo.wait(), 0)
        self.assertEqual([server.is_ready() for server in servers], [False, False])
        self.assertEqual(list(self.scratch.iterdir()), [])

    def test_a_failure_is_explained_and_cleaned_up(self) -> None:
        demo = self.start(sketchcar="false")
        output, _ = demo.communicate()
        self.assertEqual(demo.returncode, 1)
        self.assertIn("Sketchcar exited with status 1", output)
        self.assertEqual(list(self.scratch.iterdir()), [])


class Dashboard(EndToEndTest):
    def test_shows_each_query_from_both_sources(self) -> None:
        self.assertEqual([panel.data_source for panel in PANELS], ["prometheus", "sketchcar"] * (len(PANELS) // 2))
        left, right = ([(each.title, each.expr, each.step) for each in PANELS[side::2]] for side in (0, 1))
        self.assertEqual(left, right)

    def test_every_panel_is_right_once_scrapes_continue_the_history(self) -> None:
        stack = self.enterContext(demo_stack("tiny", seed=2))
        end = stack.catch_up()

        provisioned = localise(
            (DOCKER / "grafana/provisioning/datasources/datasources.yml").read_text(), stack.addresses()
        )
        urls = {source["uid"]: source["url"] for source in yaml.safe_load(provisioned)["datasources"]}
        self.assertEqual(urls, {"prometheus": stack.prometheus.address.url, "sketchcar": stack.sketchcar.address.url})

        for panel in PANELS[1::2]:
            whens: list[When] = [panel.range_ending(end), Instant(end)]
            for when in whens:
                with self.subTest(panel.title, when=when):
                    self.assert_same_from("mixed", stack.prometheus, stack.sketchcar, panel.expr, when)

        # A label that differed between the history and the scrapes would leave twice the series in the window.
        for metric, count in (("http_request_duration_seconds_bucket", 6 * 40), ("probe_latency_seconds", 18)):
            (found,) = values_of(stack.prometheus.client.query(f"count(last_over_time({metric}[5m]))", Instant(now())))
            self.assertTrue(count <= found < count * 1.5, f"{found} series of {metric}")
