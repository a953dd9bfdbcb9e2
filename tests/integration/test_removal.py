"""Neither stopping nor removing Sketchcar holds Prometheus up."""

import os
import signal
import unittest

import yaml

from testbed import ROOT
from testbed.demo_stack import DOCKER, FLUSH_FLAG
from testbed.process import reserve_address
from testbed.servers import Prometheus, Sketchcar

GAVE_UP = "Failed to flush all samples on shutdown"


class Examples(unittest.TestCase):
    def test_the_unit_stops_after_prometheus(self) -> None:
        unit = (ROOT / "packaging/sketchcar.service").read_text()
        self.assertRegex(unit, r"\nBefore=.*prometheus\.service")
        self.assertNotRegex(unit, r"\nAfter=.*prometheus")

    def test_in_compose_each_prometheus_has_the_flag_and_stops_before_its_sketchcar(self) -> None:
        pairs = {"compose.yaml": {"prometheus": "sketchcar"}}
        pairs["hub/compose.yaml"] = {f"prometheus-{region}": f"edge-{region}" for region in ("ap", "eu", "us")}
        for file, sidecars in pairs.items():
            services = yaml.safe_load((DOCKER / file).read_text())["services"]
            for prometheus, sidecar in sidecars.items():
                self.assertIn(FLUSH_FLAG, services[prometheus]["command"])
                self.assertIn(sidecar, services[prometheus]["depends_on"])

    def test_in_the_pod_it_is_a_sidecar_container_that_prometheus_does_not_wait_for(self) -> None:
        _, stateful_set, _ = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
        pod = stateful_set["spec"]["template"]["spec"]
        (sidecar,), (prometheus,) = pod["initContainers"], pod["containers"]
        self.assertEqual((sidecar["name"], sidecar["restartPolicy"]), ("sketchcar", "Always"))
        self.assertNotIn("startupProbe", sidecar)
        self.assertIn(FLUSH_FLAG, prometheus["args"])


class Removal(unittest.TestCase):
    """The steps of docs/deploying.md."""

    def start(self, *flags: str) -> None:
        own, sidecar = reserve_address(), reserve_address()
        self.without_entry = {
            "global": {"scrape_interval": "200ms"},
            "scrape_configs": [{"job_name": "self", "static_configs": [{"targets": [str(own)]}]}],
        }
        entry = {"url": f"{sidecar.url}/api/v1/write", "queue_config": {"batch_send_deadline": "100ms"}}
        self.prometheus = self.enterContext(Prometheus({**self.without_entry, "remote_write": [entry]}, own, flags))
        self.sketchcar = self.enterContext(Sketchcar({"upstream": {"url": own.url}}, sidecar))
        self.prometheus.wait_until_sent(0)

    def lose_sketchcar(self) -> None:
        self.sketchcar.kill()
        self.prometheus.wait_for_log("connection refused")

    def remove_entry(self) -> None:
        self.prometheus.configure(self.without_entry)
        os.kill(self.prometheus.pid, signal.SIGHUP)
        self.prometheus.wait_until(lambda: self.prometheus.log().count("Completed loading of conf") == 2, "the reload")

    def test_the_queue_is_flushed_to_a_running_sketchcar(self) -> None:
        self.start()
        self.remove_entry()
        self.assertNotIn(GAVE_UP, self.prometheus.log())

    def test_a_sketchcar_without_settings_stands_in_for_a_dead_one(self) -> None:
        self.start()
        self.lose_sketchcar()
        self.enterContext(Sketchcar({}, self.sketchcar.address))
        self.remove_entry()
        self.assertNotIn(GAVE_UP, self.prometheus.log())

    def test_with_the_advised_flag_prometheus_gives_up_on_a_dead_one(self) -> None:
        self.start(FLUSH_FLAG)
        self.assertIn(f"# Start Prometheus with {FLUSH_FLAG}", self.sketchcar.log())
        self.lose_sketchcar()
        self.remove_entry()
