"""The Helm chart, and the values for kube-prometheus-stack, as Helm renders them. No cluster runs."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from programs import make_certificate
from testbed import ROOT
from testbed.demo_stack import DASHBOARD, DOCKER, FLUSH_FLAG, localise
from testbed.process import reserve_address
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

CHART = ROOT / "helm/sketchcar"
STACK_VALUES = ROOT / "helm/kube-prometheus-stack.yaml"
ALERTS = DOCKER / "alerts.yml"
HELM = os.environ.get("HELM") or shutil.which("helm") or shutil.which(f"{ROOT}/build/helm/bin/helm") or ""

UPSTREAM = {"url": "http://prometheus:9090"}
SECRET = "/etc/sketchcar/secrets/keys"
EVERYTHING: Mapping[str, object] = {
    "settings": {
        "upstream": UPSTREAM,
        "limits": {"max_series": 30_000_000},
        "storage": {"disk_limit": 5_000_000_000},
        "security": {
            "tls": {"cert_file": f"{SECRET}/cert.pem", "key_file": f"{SECRET}/key.pem"},
            "write": {"bearer_token_file": f"{SECRET}/token"},
        },
    },
    "secrets": ["keys"],
    "dashboardConfigMaps": ["boards"],
    "serviceMonitor": {"enabled": True, "labels": {"release": "stack"}, "endpoint": {"interval": "15s"}},
    "prometheusRule": {"enabled": True, "labels": {"release": "stack"}},
    "podLabels": {"team": "metrics"},
    "tolerations": [{"key": "monitoring", "operator": "Exists"}],
}
ROLES: Mapping[str, Mapping[str, object]] = {
    "alone": {"persistence": {"enabled": False}},
    "beside": {"settings": {"upstream": UPSTREAM}, "persistence": {"size": "1.5Ti"}},
    "edge": {"settings": {"upstream": UPSTREAM, "transmit": {"url": "http://hub:9095", "edge_id": "eu"}}},
    "hub": {"settings": {"hub": {"edges": ["eu"]}}, "persistence": {"existingClaim": "mine"}},
    "everything": EVERYTHING,
}

# kube-prometheus-stack cannot be fetched in a test. This expands templates in the values where its 88.5 does.
STAND_IN = """
{{- define "kube-prometheus-stack.fullname" }}stack{{ end }}
{{- define "kube-prometheus-stack.namespace" }}watch{{ end }}
{{- define "kube-prometheus-stack.prometheus.crname" }}stack-prometheus{{ end }}
kind: Expanded
initContainers: {{ tpl (toYaml .Values.prometheus.prometheusSpec.initContainers) . | nindent 2 }}
dataSources: {{ tpl (toYaml .Values.grafana.additionalDataSources) . | nindent 2 }}
{{- range .Values.extraManifests }}
---
{{ tpl . $ }}
{{- end }}
"""


@unittest.skipUnless(HELM, "there is no helm; scripts/test fetches one if there is a micromamba")
class HelmTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def helm(self, values: Mapping[str, object], *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [HELM, *arguments, "--values", "-"]
        return subprocess.run(command, input=yaml.safe_dump(values), capture_output=True, text=True, check=False)

    def objects(self, values: Mapping[str, object], *arguments: str | Path) -> dict[str, Any]:
        """By kind."""
        run = self.helm(values, "template", "demo", *arguments)
        self.assertEqual(run.returncode, 0, run.stderr)
        return {each["kind"]: each for each in yaml.safe_load_all(run.stdout) if each}


class Chart(HelmTest):
    def render(self, values: Mapping[str, object]) -> dict[str, Any]:
        return self.objects({"image": "sketchcar:test", **values}, CHART)

    def check_in_pod(self, objects: Mapping[str, Any]) -> str:
        """Lays out the container's volumes under a scratch root, and gives what `check` says of its settings."""
        root = Path(tempfile.mkdtemp(dir=self.folder))
        pod = objects["Deployment"]["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            volume, folder = volumes[mount["name"]], root / mount["mountPath"][1:]
            folder.mkdir(parents=True)
            source = volume.get("configMap", {}).get("name") or volume.get("secret", {}).get("secretName")
            if source == objects["ConfigMap"]["metadata"]["name"]:
                for name, text in objects["ConfigMap"]["data"].items():
                    (folder / name).write_text(text.replace("/etc/", f"{root}/etc/"))
            elif source == "boards":
                shutil.copy(DASHBOARD, folder)
            elif source == "keys":
                make_certificate(folder)
                (folder / "token").write_text("hush\n")
        run = run_sketchcar("check", f"{root}{container['args'][container['args'].index('--config') + 1]}")
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def test_each_role_passes_lint_and_gives_settings_that_load(self) -> None:
        for role, values in ROLES.items():
            with self.subTest(role):
                lint = self.helm({"image": "sketchcar:test", **values}, "lint", "--strict", CHART)
                self.assertEqual(lint.returncode, 0, lint.stdout + lint.stderr)
                planned = re.findall(r"(?m)^(\d+) of \1 queries are local", self.check_in_pod(self.render(values)))
                self.assertEqual(planned != ["0"], "dashboardConfigMaps" in values, planned)

    def test_asks_for_an_image(self) -> None:
        self.assertIn("set image", self.helm({}, "template", CHART).stderr)

    def test_by_default_keeps_its_data_has_no_privilege_and_needs_no_operator(self) -> None:
        objects = self.render({})
        self.assertCountEqual(objects, ["ConfigMap", "Deployment", "PersistentVolumeClaim", "Service"])
        pod = objects["Deployment"]["spec"]["template"]["spec"]
        (container,) = pod["containers"]
        path = yaml.safe_load(objects["ConfigMap"]["data"]["sketchcar.yml"])["storage"]["path"]
        (name,) = (mount["name"] for mount in container["volumeMounts"] if mount["mountPath"] == path)
        claim = {"claimName": objects["PersistentVolumeClaim"]["metadata"]["name"]}
        self.assertIn({"name": name, "persistentVolumeClaim": claim}, pod["volumes"])
        self.assertTrue(pod["securityContext"]["runAsNonRoot"])
        self.assertTrue(container["securityContext"]["readOnlyRootFilesystem"])
        self.assertEqual(objects["Service"]["spec"]["type"], "ClusterIP")

    def test_the_disk_limit_follows_the_volume_only_where_eviction_loses_nothing(self) -> None:
        cases: list[tuple[Mapping[str, object], object]] = [
            ({"settings": {"upstream": UPSTREAM}}, "16Gi"),
            ({"settings": {"upstream": UPSTREAM, "storage": {"disk_limit": "1GiB"}}}, "1GiB"),
            ({"settings": {"upstream": UPSTREAM}, "persistence": {"existingClaim": "mine"}}, None),
            ({}, None),
        ]
        for values, limit in cases:
            settings = yaml.safe_load(self.render(values)["ConfigMap"]["data"]["sketchcar.yml"])
            self.assertEqual(settings["storage"].get("disk_limit"), limit, values)

    def test_probes_and_scrapes_follow_tls(self) -> None:
        plain: Mapping[str, object] = {"serviceMonitor": {"enabled": True}}
        for values, scheme in ((plain, "http"), (EVERYTHING, "https")):
            objects = self.render(values)
            (container,) = objects["Deployment"]["spec"]["template"]["spec"]["containers"]
            for probe in ("readinessProbe", "livenessProbe"):
                self.assertEqual(container[probe]["httpGet"]["scheme"], scheme.upper())
            self.assertEqual(objects["ServiceMonitor"]["spec"]["endpoints"][0]["scheme"], scheme)

    def test_other_settings_restart_the_pod(self) -> None:
        before, after = (self.render({"settings": {"log_level": level}}) for level in ("info", "debug"))
        self.assertNotEqual(before["Deployment"]["spec"]["template"], after["Deployment"]["spec"]["template"])

    def test_the_operator_gets_the_alerts_and_the_job_that_they_name(self) -> None:
        objects = self.render(EVERYTHING)
        self.assertEqual(objects["PrometheusRule"]["spec"], yaml.safe_load(ALERTS.read_text()))
        monitor, service = objects["ServiceMonitor"]["spec"], objects["Service"]
        self.assertLessEqual(monitor["selector"]["matchLabels"].items(), service["metadata"]["labels"].items())
        self.assertEqual(service["metadata"]["labels"][monitor["jobLabel"]], "sketchcar")
        self.assertEqual(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"])
        pod_labels = objects["Deployment"]["spec"]["template"]["metadata"]["labels"]
        self.assertLessEqual(service["spec"]["selector"].items(), pod_labels.items())
        for kind in ("ServiceMonitor", "PrometheusRule"):
            self.assertEqual(objects[kind]["metadata"]["labels"]["release"], "stack")


class StackValues(HelmTest):
    prometheus = yaml.safe_load(STACK_VALUES.read_text())["prometheus"]
    version = "88.5.3"

    def render(self, *files: Path, storage: Mapping[str, object] | None = None) -> dict[str, Any]:
        (self.folder / "templates").mkdir(exist_ok=True)
        (self.folder / "templates/all.yaml").write_text(STAND_IN)
        (self.folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: stand-in, version: {self.version}}}")
        spec = {"storageSpec": storage or {}}
        values = {"sketchcar": {"image": "sketchcar:test"}, "prometheus": {"prometheusSpec": spec}}
        return self.objects(values, self.folder, *(f"--values={path}" for path in (STACK_VALUES, *files)))

    def test_its_prometheus_feeds_its_sketchcar(self) -> None:
        spec = self.prometheus["prometheusSpec"]
        flags = [f"--{flag['name']}={flag['value']}" for flag in spec["additionalArgs"]]
        self.assertIn(FLUSH_FLAG, flags)
        addresses = {"127.0.0.1:9090": reserve_address(), "127.0.0.1:9095": reserve_address()}
        scrape = {"job_name": "own", "scrape_interval": "1s", "static_configs": [{"targets": ["127.0.0.1:9090"]}]}
        config = yaml.safe_dump({"scrape_configs": [scrape], "remote_write": spec["additionalRemoteWrite"]})
        self.enterContext(Prometheus(localise(config, addresses), addresses["127.0.0.1:9090"], flags))
        settings = self.render()["ConfigMap"]["data"]["sketchcar.yml"].replace("/var/lib/sketchcar", "data")
        sketchcar = self.enterContext(Sketchcar(localise(settings, addresses), addresses["127.0.0.1:9095"]))
        self.assertEqual(run_sketchcar("check", str(sketchcar.config_file)).returncode, 0)
        sketchcar.wait_until(lambda: sketchcar.client.own_metric("sketchcar_samples_accepted_total") > 0, "a sample")

    def test_a_chart_that_would_not_expand_them_is_refused(self) -> None:
        self.version = "87.2.1"
        self.assertRaisesRegex(AssertionError, "87.3.0 or later", self.render)

    def test_grafana_and_the_scrape_reach_its_port(self) -> None:
        expanded = self.render()["Expanded"]
        (port,) = self.prometheus["service"]["additionalPorts"]
        self.assertEqual(port["targetPort"], expanded["initContainers"][0]["ports"][0]["containerPort"])
        self.assertEqual(port["name"], self.prometheus["serviceMonitor"]["additionalEndpoints"][0]["port"])
        self.assertEqual(expanded["dataSources"][0]["url"], f"http://stack-prometheus.watch:{port['port']}")

    def test_it_mounts_its_settings_and_the_volume_of_prometheus(self) -> None:
        named = {"volumeClaimTemplate": {"metadata": {"name": "mine"}}}
        for storage, data in ((None, "prometheus-stack-prometheus-db"), (named, "mine")):
            objects = self.render(storage=storage)
            (settings,) = self.prometheus["prometheusSpec"]["volumes"]
            self.assertEqual(settings["configMap"]["name"], objects["ConfigMap"]["metadata"]["name"])
            mounts = objects["Expanded"]["initContainers"][0]["volumeMounts"]
            self.assertEqual([mount["name"] for mount in mounts], [settings["name"], data])

    def test_the_alerts_come_with_their_own_file(self) -> None:
        self.assertNotIn("PrometheusRule", self.render())
        self.assertEqual(self.render(ALERTS)["PrometheusRule"]["spec"], yaml.safe_load(ALERTS.read_text()))
