"""Every sample of settings in the manual, docker/ and packaging/ loads, and every link to or in the manual holds."""

import re
import shutil
import subprocess
import tempfile
import textwrap
import unittest
from collections.abc import Iterator
from pathlib import Path

import yaml

from programs import find_promtool
from testbed import ROOT
from testbed.demo_stack import DASHBOARD, DOCKER
from testbed.servers import run_sketchcar

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", *DOCS]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
PROMETHEUS_KEYS = {"global", "scrape_configs", "remote_write"}


def samples() -> Iterator[tuple[str, str]]:
    """The place and the text of each."""
    for page in PAGES:
        for number, (language, text) in enumerate(BLOCK.findall(page.read_text()), 1):
            if language == "yaml":
                yield f"{page.name}, block {number}", textwrap.dedent(text)
    for path in (*DOCKER.glob("*.yml"), *DOCKER.glob("hub/*.yml"), *ROOT.glob("packaging/*.yml")):
        yield str(path), path.read_text()
    yield from next(yaml.safe_load_all((DOCKER / "kubernetes.yaml").read_text()))["data"].items()


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Samples(unittest.TestCase):
    def setUp(self) -> None:
        """Provides the files that the samples name, with /etc moved into a scratch folder."""
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, source in {
            "dashboards": DASHBOARD,
            "slo": DASHBOARD,
            "prometheus/rules": DOCKER / "alerts.yml",
        }.items():
            (self.folder / name).mkdir(parents=True)
            shutil.copy(source, self.folder / name)
        own = self.folder / "sketchcar"
        own.mkdir()
        for name in ("read-password", "write-token", "prometheus-password"):
            (own / name).write_text("hush\n")
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=sample"
        subprocess.run(f"{command} -out cert.pem -keyout key.pem".split(), cwd=own, check=True, capture_output=True)
        shutil.copy(own / "cert.pem", own / "ca.pem")

    def files(self, for_prometheus: bool) -> Iterator[tuple[str, Path]]:
        path = self.folder / "sample.yml"
        for place, text in samples():
            if PROMETHEUS_KEYS.isdisjoint(yaml.safe_load(text)) != for_prometheus:
                path.write_text(text.replace("/etc/", f"{self.folder}/"))
                yield place, path

    def test_sketchcar_takes_its_own_and_answers_all_their_queries(self) -> None:
        runs = {place: run_sketchcar("check", str(path)) for place, path in self.files(for_prometheus=False)}
        self.assertGreater(len(runs), 15)
        for place, run in runs.items():
            with self.subTest(place):
                self.assertEqual(run.returncode, 0, run.stderr)
                self.assertRegex(run.stdout, r"(?m)^(\d+) of \1 queries are local")

    def test_prometheus_takes_its_own(self) -> None:
        promtool = find_promtool()
        runs = {
            place: subprocess.run([promtool, "check", "config", path], capture_output=True, text=True, check=False)
            for place, path in self.files(for_prometheus=True)
        }
        self.assertGreater(len(runs), 5)
        self.assertEqual({place: run.stderr for place, run in runs.items() if run.returncode}, {})


class Links(unittest.TestCase):
    def test_each_leads_to_a_file_and_a_heading(self) -> None:
        for page in PAGES:
            for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", page.read_text())):
                name, _, anchor = link.partition("#")
                target = page.parent / name if name else page
                with self.subTest(f"{page.name}: {link}"):
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors_of(target))

    def test_each_page_that_the_sources_name_exists(self) -> None:
        folders = [folder for folder in ROOT.glob("[a-z]*/") if folder.name not in ("build", "data", "docs")]
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"]
        named = {name.decode() for file in files for name in re.findall(rb"\bdocs/[\w-]+\.md", file.read_bytes())}
        self.assertGreater(len(named), 3)
        self.assertEqual({name for name in named if not (ROOT / name).exists()}, set())

    def test_the_readme_leads_to_each_page(self) -> None:
        contents = README.read_text().partition("## Manual")[2]
        self.assertEqual([page.name for page in DOCS if f"(docs/{page.name})" not in contents], [])

    def test_the_readme_repeats_the_measured_table(self) -> None:
        table = re.search(r"^\| First visit.*?\n\n", README.read_text(), re.MULTILINE | re.DOTALL)
        assert table
        self.assertIn(table[0], (ROOT / "docs/performance.md").read_text())
