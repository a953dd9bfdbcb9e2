"""docker/compose.yaml as Compose reads it. No image is built and no container runs."""

import json
import subprocess
import unittest
from pathlib import Path
from typing import Any

import yaml

from programs import find_compose
from testbed.demo_stack import DASHBOARD, DOCKER, FLUSH_FLAG
from testbed.servers import HISTORY_FLAGS


class Compose(unittest.TestCase):
    services: Any

    @classmethod
    def setUpClass(cls) -> None:
        command = [*find_compose(), "--file", str(DOCKER / "compose.yaml"), "config", "--format", "json"]
        cls.services = json.loads(subprocess.check_output(command))["services"]

    def on_host(self, service: str, path: str) -> Path:
        """The file that a container sees at `path`."""
        (mount,) = (each for each in self.services[service]["volumes"] if Path(path).is_relative_to(each["target"]))
        return Path(mount["source"]) / Path(path).relative_to(mount["target"])

    def test_publishes_ports_on_loopback_only(self) -> None:
        published = [
            (port["host_ip"], port["target"]) for each in self.services.values() for port in each.get("ports", [])
        ]
        self.assertCountEqual(published, [("127.0.0.1", port) for port in (3000, 9090, 9095)])

    def test_prometheus_has_the_configuration_and_flags_of_the_native_demo(self) -> None:
        command = self.services["prometheus"]["command"]
        self.assertLessEqual({*HISTORY_FLAGS, FLUSH_FLAG}, set(command))
        self.assertEqual(
            self.on_host("prometheus", command[0].removeprefix("--config.file=")), DOCKER / "prometheus.yml"
        )

    def test_sketchcar_has_the_configuration_of_the_native_demo(self) -> None:
        command = json.loads((DOCKER / "Dockerfile").read_text().rpartition("\nCMD ")[2])
        self.assertIn(" ".join(["exec sketchcar", *command]), self.services["sketchcar"]["entrypoint"][-1])
        self.assertEqual(self.on_host("sketchcar", command[command.index("--config") + 1]), DOCKER / "sketchcar.yml")

    def test_sketchcar_keeps_its_data_in_a_named_volume(self) -> None:
        self.assertEqual(self.on_host("sketchcar", "/var/lib/sketchcar"), Path("sketchcar-data"))

    def test_grafana_finds_its_data_sources_and_the_dashboard(self) -> None:
        self.assertTrue(self.on_host("grafana", "/etc/grafana/provisioning/datasources/datasources.yml").is_file())
        provisioning = self.on_host("grafana", "/etc/grafana/provisioning/dashboards/dashboards.yml")
        (provider,) = yaml.safe_load(provisioning.read_text())["providers"]
        self.assertEqual(self.on_host("grafana", provider["options"]["path"]), DASHBOARD.parent)
        home = self.services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
        self.assertEqual(self.on_host("grafana", home), DASHBOARD)

    def test_each_image_is_a_stage_that_does_not_run_as_root(self) -> None:
        for name in ("loadgen", "sketchcar"):
            build = self.services[name]["build"]
            stages = Path(build["context"], build["dockerfile"]).read_text().split("\nFROM ")
            (stage,) = (text for text in stages if f" AS {build['target']}\n" in text)
            self.assertRegex(stage, r"\nUSER [1-9]")
