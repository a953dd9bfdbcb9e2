"""The settings of the examples in docker/ under native processes."""

import re
import subprocess
import unittest
from contextlib import ExitStack
from pathlib import Path

import yaml

from programs import find_compose, find_promtool
from support import values_of
from testbed.client import Instant
from testbed.dashboard import read_panels
from testbed.demo_stack import DOCKER, demo_stack, localise
from testbed.nats import Nats
from testbed.process import reserve_address
from testbed.regions import REGIONS
from testbed.series import SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar

ALERTS = DOCKER / "alerts.yml"
METRIC = r"\b(?:sketchcar|process)_\w+"
ALERT_METRICS = set(re.findall(METRIC, ALERTS.read_text()))
HUB_METRICS = {name for name in ALERT_METRICS if name.startswith("sketchcar_edge_")}
EDGE_METRICS = {name for name in ALERT_METRICS if name.startswith("sketchcar_transmit_")}


def metric_names(server: Sketchcar) -> set[str]:
    return set(re.findall(f"^{METRIC}", server.client.get("/metrics").successful().text, re.MULTILINE))


class Examples(unittest.TestCase):
    def test_promtool_accepts_the_alert_rules(self) -> None:
        self.assertIn("SUCCESS", subprocess.check_output([find_promtool(), "check", "rules", ALERTS], text=True))

    def test_the_alerts_and_the_dashboard_read_metrics_that_exist(self) -> None:
        stack = self.enterContext(demo_stack("tiny", 1))
        stack.catch_up()
        stack.sketchcar.client.query("unplanned", Instant(now())).successful()
        absent = ALERT_METRICS - metric_names(stack.sketchcar) - {"sketchcar_unanswered_metric_info"}
        self.assertEqual(absent, HUB_METRICS | EDGE_METRICS)
        for panel in read_panels(DOCKER / "grafana/dashboards/sketchcar.json"):
            stack.prometheus.wait_until(
                lambda: values_of(stack.prometheus.client.query(panel.expr, Instant(now()))), panel.expr
            )

    def test_the_kubernetes_settings_feed_sketchcar(self) -> None:
        files = next(yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text()))["data"]
        addresses = {"127.0.0.1:9090": reserve_address(), "127.0.0.1:9095": reserve_address()}
        self.enterContext(Prometheus(localise(files["prometheus.yml"], addresses), addresses["127.0.0.1:9090"]))
        sketchcar = self.enterContext(
            Sketchcar(localise(files["sketchcar.yml"], addresses), addresses["127.0.0.1:9095"])
        )
        taken = "sketchcar_write_requests_total"
        sketchcar.wait_until(lambda: sketchcar.client.own_metric(taken, code="204") > 0, "a remote write")

    def test_the_kubernetes_service_has_the_port_of_each_container(self) -> None:
        _, stateful_set, service = yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text())
        pod = stateful_set["spec"]["template"]["spec"]
        ports = [each["ports"][0]["containerPort"] for each in pod["initContainers"] + pod["containers"]]
        self.assertCountEqual([port["port"] for port in service["spec"]["ports"]], ports)

    def test_compose_reads_the_hub_example(self) -> None:
        command = [*find_compose(), "--file", str(DOCKER / "hub/compose.yaml"), "config"]
        services = yaml.safe_load(subprocess.check_output(command))["services"]
        mounts = [(name, mount) for name, service in services.items() for mount in service["volumes"]]
        files = {Path(mount["source"]) for _, mount in mounts if mount["type"] == "bind"}
        self.assertEqual(files, set((DOCKER / "hub").glob("*.yml")))
        volumes = {name: mount["source"] for name, mount in mounts if mount["type"] == "volume"}
        self.assertEqual(volumes, {name: name for name in services})

    def test_the_hub_example_answers_for_every_region(self) -> None:
        stack = self.enterContext(ExitStack())
        addresses = {"nats:4222": stack.enter_context(Nats()).address}
        for region in REGIONS:
            addresses |= {f"prometheus-{region}:9090": reserve_address(), f"edge-{region}:9095": reserve_address()}

        def settings(name: str) -> str:
            return localise((DOCKER / f"hub/{name}.yml").read_text(), addresses)

        hub = stack.enter_context(Sketchcar(settings("hub")))
        for region in REGIONS:
            stack.enter_context(Prometheus(settings(f"prometheus-{region}"), addresses[f"prometheus-{region}:9090"]))
            edge = stack.enter_context(Sketchcar(settings(f"edge-{region}"), addresses[f"edge-{region}:9095"]))

        def regions_answered() -> list[str]:
            answer = hub.client.query("sum by (region) (go_goroutines)", Instant(round_down(now(), 15 * SECOND)))
            return sorted(row["metric"]["region"] for row in answer.json().get("data", {}).get("result", []))

        hub.wait_until(lambda: regions_answered() == sorted(REGIONS), "an answer for every region")
        self.assertEqual(HUB_METRICS - metric_names(hub), set())
        self.assertEqual(EDGE_METRICS - metric_names(edge), set())
