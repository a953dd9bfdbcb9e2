"""The page at /sketchcar/, over HTTP and in a browser."""

import re
import unittest
from contextlib import ExitStack
from typing import Any
from urllib.parse import parse_qsl, urlencode

from support import EndToEndTest
from testbed import remote_write
from testbed.browser import browser_tab, find_browser
from testbed.client import Client, Instant, Range, When
from testbed.gateway import Gateway
from testbed.process import reserve_address
from testbed.regions import Regions
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

HOSTILE = "<img src=x onerror=alert(1)><script>document.title='taken'</script></td>&amp;"
MEDIAN = "quantile_over_time(0.5, latency[30m])"
AHEAD = f'count_over_time(unplanned{{path="{HOSTILE}"}}[9h] offset -5h)'
NOW = round_down(now(), MINUTE)
PAST = Range(NOW - 25 * MINUTE, NOW - 10 * MINUTE, MINUTE)


def latencies(start: int, end: int) -> list[Series]:
    times = ticks(start, end, 5 * SECOND)
    return [Series.of("latency", {"path": path}, times, 1 + times % 977) for path in ("/", HOSTILE)]


def address_of(query: str, **more: int) -> str:
    return "/sketchcar/#" + urlencode({"query": query, "range": 900} | more)


class Files(EndToEndTest):
    def setUp(self) -> None:
        self.client = self.enterContext(Sketchcar({})).client

    def test_all_that_the_page_names_is_served_under_the_policy(self) -> None:
        types = {"": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
        paths = [""]
        for path in paths:
            response = self.client.get(f"/sketchcar/{path}").successful()
            self.assertEqual(response.headers["content-type"].partition(";")[0], types[path.partition(".")[2]])
            self.assertIn("default-src 'none'", response.headers["content-security-policy"])
            self.assertNotIn("unsafe", response.headers["content-security-policy"])
            named = {f"assets/{name}" for name in re.findall(r'"(?:assets|\.)/([\w.]+)"', response.text)}
            paths += named - set(paths)
        self.assertIn("assets/chart.js", paths)

    def test_redirects_are_relative_and_other_files_are_absent(self) -> None:
        for path in ("/", "/sketchcar"):
            response = self.client.get(path)
            self.assertEqual((response.status, response.headers["location"]), (302, "sketchcar/"))
        for path in ("assets/absent.js", "assets/..%2Fpage.cc", "assets/"):
            self.assertEqual(self.client.get(f"/sketchcar/{path}").status, 404, path)


@unittest.skipUnless(find_browser(), "needs chromium on PATH, or $CHROMIUM")
class InABrowser(EndToEndTest):
    def setUp(self) -> None:
        self.tab = self.enterContext(browser_tab())

    def tearDown(self) -> None:
        self.assertEqual(self.tab.errors, [])
        self.assertEqual(self.tab.evaluate("document.title"), "Sketchcar")
        self.assertEqual(self.tab.each("main img, main script", "String"), [], "text became markup")

    def start(self, **settings: object) -> None:
        self.prometheus = self.enterContext(Prometheus())
        remote_write.write(self.prometheus.client, latencies(NOW - 3 * HOUR, NOW)).successful()
        self.sketchcar = self.enterContext(Sketchcar({"upstream": {"url": self.prometheus.address.url}} | settings))
        self.client = self.sketchcar.client
        self.sketchcar.wait_until_settled()

    def open(self, path: str = "/sketchcar/") -> None:
        self.tab.open(self.sketchcar.address.url + path)
        self.tab.wait_for_text("#overview", "Answered by Sketchcar")

    def row_of(self, query: str) -> dict[str, str]:
        (row,) = (row for row in self.tab.rows("#queries") if row["Query"].startswith(query))
        return row

    def ledger(self) -> Any:
        return self.client.get("/sketchcar/v1/queries").json()

    def test_the_speed_up_comes_from_timing_prometheus(self) -> None:
        self.start(trust={"audit_interval": "1ms", "audit_max_load": 1})
        self.open()
        self.assertIn("Speed-up Not measured yet Sketchcar has answered no query yet", self.tab.text("#overview"))
        for query in (MEDIAN, "sum(latency)"):
            self.assertEqual(self.client.query(query, PAST).source, "local")
        self.tab.wait_for_text("#overview", "For the 2 of 2 answers")
        self.assertRegex(
            self.tab.text("#overview"), r"^Speed-up over Prometheus [\d.,]+×.* Time (saved|lost) [\d.]+ m?s"
        )
        self.assertRegex(self.row_of(MEDIAN)["Speed-up"], r"^[\d.,]+×$")

    def test_a_comparison_under_a_prefix_changes_no_figure(self) -> None:
        self.start(queries=[{"expr": MEDIAN, "family": "ddsketch", "window": "1m"}], trust={"audit_share": 0})
        self.client.query(MEDIAN, PAST).successful()
        before = self.ledger()
        gateway = self.enterContext(Gateway(self.client, prefix="/tools/metrics"))
        self.tab.open(f"{gateway.address.url}/tools/metrics{address_of(MEDIAN, end=PAST.end // SECOND)}")
        self.tab.wait_for('document.querySelector("#plan").textContent.includes("ddsketch")')

        self.assertEqual(self.ledger(), before)
        self.assertEqual([self.row_of(MEDIAN)[column] for column in ("Source", "Plan")], ["local", "configured"])
        self.assertIn("Audits are off", self.tab.text("#overview"))
        self.assertRegex(self.tab.text(".verdict"), r"^local.*Bound ±0\.\d+%.*Observed error 0\.\d+%")
        for part in (".ours", ".theirs", ".band"):
            self.assertEqual(self.tab.each(part, "path => path.getTotalLength() > 0"), [True, True], part)
        self.assertEqual(self.tab.text("#comparison code"), f'{{path="/"}} {{path="{HOSTILE}"}}')
        for row in self.tab.rows("#comparison"):
            lower, upper = map(float, row["Band"].split(" to "))
            self.assertTrue(lower <= float(row["Prometheus"]) <= upper and lower < upper, row)

    def test_a_query_is_found_among_others_of_its_shape(self) -> None:
        self.start()
        for path in ("slow", "other", "another"):
            self.client.query(f'sum(latency{{path="{path}"}})', PAST).successful()
        self.open()
        self.tab.type("#filter", 'sum( latency{path = "slow"} )')
        self.assertEqual(self.tab.text("#queries .expr"), 'sum(latency{path="slow"})')

    def test_forwarded_and_mixed_answers_have_a_cause_and_a_next_step(self) -> None:
        self.start(storage={"retention": "1h"})
        old, long = Range(NOW - 3 * HOUR, NOW - 2 * HOUR, MINUTE), Range(NOW - 2 * HOUR, PAST.end, MINUTE)
        cases: list[tuple[str, When, str, str, str]] = [
            ("min(latency)", old, "upstream", "past storage.retention", "To do: Raise storage.retention"),
            ("max(latency)", long, "mixed", "past storage.retention", "To do: Raise storage.retention"),
            ("sum(latency)", Range(now() - 10 * MINUTE, now(), SECOND), "mixed", "newest samples", "That is normal"),
        ]
        for query, when, source, cause, _ in cases:
            answer = self.client.query(query, when)
            self.assertEqual(answer.source, source, query)
            self.assertRegex(answer.headers["x-sketchcar-reason"], f"^not_covered: .*{cause}")
        self.assertNotIn("x-sketchcar-reason", self.client.query("avg(latency)", PAST).headers)
        self.open()
        for query, _, _, cause, step in cases:
            self.assertRegex(self.row_of(query)["Query"], f"{cause}.*{step}")

    def test_a_missing_stream_and_a_stopped_prometheus_are_warned_of_and_503_is_a_failure(self) -> None:
        self.start(security={"allow_unauthenticated_reads": True})
        self.open()
        self.assertIn(f"remote_write to {self.client.url}/api/v1/write", self.tab.text("#problems"))
        self.assertEqual(self.tab.text("#state"), "Needs attention")

        self.prometheus.kill()
        self.assertEqual(self.client.query(AHEAD, Instant(now())).status, 503)
        self.tab.wait_for_text("#problems", "Prometheus does not answer")
        self.tab.wait_for_text("#overview", "0 forwarded 1 failed")
        self.assertEqual(self.row_of(AHEAD)["Source"], "failed")
        self.assertIn("status 503", self.row_of(AHEAD)["Query"])

    def test_a_visitor_who_comes_while_prometheus_is_stopped_is_told_so(self) -> None:
        self.start()
        self.prometheus.kill()
        self.tab.open(f"{self.client.url}/sketchcar/")
        self.tab.wait_for_text("#problems", "Prometheus does not answer")

    def test_a_stream_that_has_stopped_is_warned_of_until_it_resumes(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({}))
        remote_write.write(self.sketchcar.client, latencies(NOW - 20 * MINUTE, NOW - 10 * MINUTE)).successful()
        self.open()
        self.assertIn("Remote write has stopped", self.tab.text("#problems"))

        def is_up_to_date() -> bool:
            remote_write.write(self.sketchcar.client, latencies(now() - 10 * SECOND, now()))
            return self.tab.text("#state") == "Up to date"

        self.sketchcar.wait_until(is_up_to_date, "the warning to go")

    def test_what_is_held_is_told_in_plain_words(self) -> None:
        self.start(queries=[{"expr": "quantile(0.5, latency)", "family": "ddsketch"}, "sum(latnecy)"])
        self.open()
        self.assertRegex(self.tab.text("#held-summary"), r"^1 metric with 2 series, going back 3(\.\d+)? h\.$")
        self.assertIn("latnecyNo samples were found", self.tab.rows("#metrics")[0]["Metric"])
        self.assertEqual(self.tab.each("#metrics .track", 'bar => !!bar.querySelector(".samples")'), [False, True])
        self.assertIn("ddsketch sketches", self.tab.text("#tables"))
        self.assertNotIn("pane", self.tab.text("main").replace("panel", ""))

    def test_an_address_gives_the_same_plot_again(self) -> None:
        self.start()
        query = f'sum(latency{{path!="{"x" * 5000}"}})'
        self.client.query(query, Range(NOW - 2 * HOUR, NOW, MINUTE)).successful()
        self.open()
        self.tab.click("#queries .expr")
        self.tab.wait_for_text(".verdict", "Took")
        shared = dict(parse_qsl(self.tab.evaluate("location.hash.slice(1)")))
        self.assertEqual((shared["query"], shared["range"]), (query, "7200"))
        self.assertAlmostEqual(int(shared["end"]), NOW // SECOND, delta=HOUR // SECOND)

        end = PAST.end // SECOND
        self.open(address_of(query, range=7200, end=end))
        self.tab.wait_for_text("#comparison th", self.tab.evaluate(f"new Date({end}000).toLocaleString()").split()[1])
        self.assertEqual(self.tab.each("#range", "select => select.value"), ["7200"])
        self.assertEqual(self.tab.each(".ours", 'path => path.getAttribute("d").split(" ").length'), [121])

    def test_the_table_keeps_updating_under_the_focus_and_fits_a_phone(self) -> None:
        self.start(learn={"enabled": False})
        self.client.query(MEDIAN, PAST).successful()
        self.tab.resize(375, 700)
        self.open()
        self.tab.type("#filter", "latency")
        self.tab.press_tab()
        self.client.query("sum(latency)", PAST).successful()
        self.tab.wait_for_text("#queries", "sum(latency)")
        self.assertEqual(self.tab.text(":focus"), MEDIAN)
        is_in_sight = "cell => cell.offsetWidth > 0 && cell.getBoundingClientRect().right <= innerWidth"
        self.assertEqual(set(self.tab.each("#queries td, #metrics td, .card", is_in_sight)), {True})

    def test_the_address_for_grafana_serves_the_api_and_leads_back_to_the_page(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({}))
        self.open("/")
        (address,) = self.tab.each("#queries a", "link => link.href")
        self.assertIn(f"Point Grafana at {address}", self.tab.text("#queries"))
        Client(address.rstrip("/")).query("1", PAST).successful()
        self.tab.open(address)
        self.tab.wait_for_text("#overview", "1 local")

    def test_totals_outlast_the_list_and_the_connection(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({}))
        remote_write.write(self.sketchcar.client, latencies(NOW - HOUR, NOW)).successful()
        for number in range(1100):
            self.sketchcar.client.query(f"metric_{number}", Instant(PAST.end)).successful()
        self.open()
        self.assertIn("of 1,100 queries 1,100 local", self.tab.text("#overview"))
        self.sketchcar.kill()
        self.tab.wait_for_text("#problems", "Sketchcar does not answer. Is it running? What is shown is from")
        self.assertIn("1,100 local", self.tab.text("#overview"))

    def test_an_error_that_quotes_the_query_stays_text(self) -> None:
        self.start()
        query = f'label_replace(latency, "a", "", "b", "({HOSTILE}")'
        self.client.query(query, PAST)
        self.open(address_of(query))
        self.tab.wait_for_text("#comparison .bad", HOSTILE)
        self.assertEqual(self.row_of(query)["Source"], "failed")

    def test_a_hub_shows_its_edges_and_its_answers(self) -> None:
        address = reserve_address()
        regions = Regions(self.enterContext(ExitStack()), NOW - 20 * MINUTE, NOW)
        regions.start_edges(address.url, {}, sub_window_interval="200ms")
        self.sketchcar = regions.start_hub({"defaults": {}, "queries": ["sum(latency_seconds)"]}, address)
        regions.settle(self.sketchcar)
        regions.feed(NOW - 10 * MINUTE)
        regions.settle(self.sketchcar)
        self.sketchcar.client.query("sum(latency_seconds)", Instant(NOW - 12 * MINUTE)).successful()
        self.open()
        edges = len(regions.edges)
        self.tab.wait_for_text("#edges-box", "alive")
        self.assertEqual(
            {row["Edge"] for row in self.tab.rows("#edges")}, {edge["id"] for edge in self.sketchcar.status()["edges"]}
        )
        self.assertRegex(self.tab.text("#overview"), rf"^An answer takes .* 1 local .* Edges alive {edges} ?of {edges}")
        self.assertNotIn("Speed-up", self.row_of("sum(latency_seconds)"))
        self.assertNotIn("Remote write", self.tab.text("main"))
