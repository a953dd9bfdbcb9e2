"""The page at /sketchcar/, over HTTP and in a browser."""

import re
import unittest
from contextlib import ExitStack
from urllib.parse import urlencode

from support import EndToEndTest
from testbed import remote_write
from testbed.browser import Page, find_browser, render
from testbed.client import Instant
from testbed.gateway import Gateway
from testbed.process import reserve_address
from testbed.regions import Regions
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

BROWSER = find_browser()
HOSTILE = "<img src=x onerror=alert(1)><script>document.title='taken'</script></td>&amp;"
MEDIAN = "quantile_over_time(0.5, latency[30m])"
UNPLANNED = f'count_over_time(unplanned{{path="{HOSTILE}"}}[9h] offset -5h)'


def address_of(query: str) -> str:
    return "/sketchcar/#" + urlencode({"query": query, "range": 900})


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


@unittest.skipUnless(BROWSER, "needs chromium on PATH, or $CHROMIUM")
class InABrowser(EndToEndTest):
    def open(self, url: str) -> Page:
        page = render(str(BROWSER), url)
        self.assertEqual(page.console, [])
        self.assertEqual(page["title"].text, "Sketchcar")
        self.assertEqual([page["main"].select(tag) for tag in ("img", "script")], [[], []])
        return page

    def start(self) -> Sketchcar:
        prometheus = self.enterContext(Prometheus())
        times = ticks(now() - HOUR, now(), 5 * SECOND)
        series = [Series.of("latency", {"path": path}, times, 1 + times % 977) for path in ("/", HOSTILE)]
        remote_write.write(prometheus.client, series).successful()
        queries = [{"expr": MEDIAN, "family": "ddsketch", "window": "1m"}]
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}, "queries": queries}))
        sketchcar.wait_until_settled()
        for expr in (MEDIAN, UNPLANNED):
            sketchcar.client.query(expr, Instant(now() - MINUTE)).successful()
        return sketchcar

    def test_it_shows_everything_under_a_prefix_and_labels_stay_text(self) -> None:
        gateway = self.enterContext(Gateway(self.start().client, prefix="/tools/metrics"))
        page = self.open(f"{gateway.address.url}/tools/metrics{address_of(MEDIAN)}")

        rows = {row["Source"]: row for row in page["#queries"].rows()}
        self.assertEqual((rows["local"]["Query"], rows["local"]["Plan"]), (MEDIAN, "configured"))
        self.assertIn(UNPLANNED, rows["upstream"]["Query"])
        self.assertIn("of 1 GiB", page["#overview"].text)
        self.assertEqual([(row["Metric"], row["Series"]) for row in page["#coverage"].rows()], [("latency", "2")])
        self.assertTrue(page[".track"].select(".samples"))

        comparison = page["#comparison"]
        self.assertRegex(page[".verdict"].text, r"^local.*Bound ±0\.\d+%.*Observed error 0\.\d+%")
        for part in (".ours", ".theirs", ".band"):
            self.assertEqual([bool(path.attributes["d"]) for path in comparison.select(part)], [True, True], part)
        self.assertEqual([name.text for name in comparison.select("code")], ['{path="/"}', f'{{path="{HOSTILE}"}}'])
        for row in comparison.rows():
            lower, upper = map(float, row["Band"].split(" to "))
            self.assertTrue(lower <= float(row["Prometheus"]) <= upper and lower < upper, row)
        self.assertIn("ddsketch", page["#plan"].text)

    def test_an_error_that_quotes_the_query_stays_text(self) -> None:
        page = self.open(self.start().address.url + address_of(f'label_replace(latency, "a", "", "b", "({HOSTILE}")'))
        self.assertIn(HOSTILE, page["#comparison"].select(".bad")[0].text)

    def test_a_hub_lists_its_edges(self) -> None:
        end, address = round_down(now(), MINUTE), reserve_address()
        regions = Regions(self.enterContext(ExitStack()), end - 20 * MINUTE, end)
        regions.start_edges(address.url, {}, sub_window_interval="200ms")
        hub = regions.start_hub({"defaults": {}, "queries": ["sum(latency_seconds)"]}, address)
        regions.settle(hub)
        regions.feed(end - 10 * MINUTE)
        regions.settle(hub)
        rows = self.open(f"{address.url}/sketchcar/")["#edges"].rows()
        self.assertEqual({row["Edge"] for row in rows}, {edge["id"] for edge in hub.status()["edges"]})
        self.assertEqual(len(rows), len(regions.edges))
        for row in rows:
            self.assertEqual(row["State"], "alive")
            self.assertRegex(row["Lag"], r"^1\d(\.\d)? min$")
