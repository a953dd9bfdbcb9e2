"""A hub with nothing planned, above edges whose Prometheus servers have more history than they do."""

from contextlib import ExitStack
from itertools import product

from support import EndToEndTest
from test_hub import GATE
from testbed import histograms, remote_write
from testbed.client import Instant, Parameters, Range, When, seconds_text
from testbed.comparison import notes_of
from testbed.fleet import Fleet, Probes
from testbed.histogram_trial import FLAGS
from testbed.regions import REGIONS, Regions, with_labels
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar
from testbed.service_dashboard import ServiceDashboard

END = round_down(now(), MINUTE) - MINUTE
START = END - 3 * HOUR
STEPS = Range(END - 2 * HOUR, END, 2 * MINUTE)
WHENS: tuple[When, ...] = (STEPS, Instant(END - 7 * SECOND))
SHORT_MEMORY = {"storage": {"retention": "30m"}}
REQUESTS = "rate(http_requests_total[5m])"


def series_of(region: str) -> list[Series]:
    """Only "ap" probes, and only "us" knows the limits of all regions' services."""
    seed, times = REGIONS.index(region), ticks(START, END, MINUTE)
    made = list(Fleet(6, START, seed).advance(END))
    if region == "ap":
        made += Probes(END - 70 * MINUTE, seed).advance(END)
    if region == "us":
        made += [Series.of("limit", {"service": name}, times, len(name)) for name in ("cart", "search")]
    return [with_labels(one, {"region": region}) for one in made]


class Unplanned(EndToEndTest):
    prometheus: Prometheus
    hub: Sketchcar

    @classmethod
    def setUpClass(cls) -> None:
        stack = cls.enterClassContext(ExitStack())
        regions = Regions(stack, START, END, series={region: series_of(region) for region in REGIONS})
        cls.prometheus, cls.hub = regions.prometheus, regions.start_hub({"defaults": {}})
        for region in REGIONS:
            upstream = {"url": regions.start_own_prometheus(region, END).address.url}
            edge = regions.start_edge(region, cls.hub.address.url, {"upstream": upstream, **SHORT_MEMORY}, **GATE)
            remote_write.stream(edge.client, [one.between(END - 5 * MINUTE, END) for one in regions.series[region]])
        regions.settle(cls.hub)

    def assert_right(self, expr: str, when: When, is_empty: bool = False) -> None:
        with self.subTest(f"{expr} at {when}"):
            actual = self.hub.client.query(expr, when)
            verdict = self.assert_promise_kept(self.prometheus.client.query(expr, when), actual, expr)
            self.assertNotIn("warnings", actual.json())
            self.assertEqual(verdict.points == 0, is_empty)

    def assert_all_right(self, *exprs: str) -> None:
        for expr, when in product(exprs, WHENS):
            self.assert_right(expr, when)

    def test_every_panel_of_a_dashboard_for_any_choice_of_regions(self) -> None:
        for zoom, choice in (("1h", ""), ("1h", 'region=~"ap|us", '), ("24h", 'region="ap", ')):
            for expr, when in ServiceDashboard.at("cart", zoom, END).panels().values():
                self.assert_right(expr.replace("{service", f"{{{choice}service"), when)

    def test_look_ups_see_the_external_labels(self) -> None:
        span = {"start": seconds_text(START), "end": seconds_text(END)}
        paths = ("labels", "series", *(f"label/{name}/values" for name in ("region", "pod", "__name__", "unknown")))
        choices: list[list[str]] = [
            [],
            ["pod_info"],
            ["limit"],
            ['pod_info{region="eu"}'],
            ['{region=~"ap|us", service="cart"}'],
            ['{region="eu"}'],
            ['pod_info{region!="eu"}', 'pod_info{service="cart"}'],
            ['pod_info{region="nowhere"}'],
            ['pod_info{region=""}'],
        ]
        for path, selectors in product(paths, choices):
            parameters: Parameters = {**span, "match[]": selectors}
            with self.subTest(path=path, selectors=selectors):
                expected, actual = (
                    one.client.get(f"/api/v1/{path}", parameters) for one in (self.prometheus, self.hub)
                )
                self.assertEqual(actual.status, expected.status, actual.text)
                self.assertNotIn("warnings", actual.json())
                wanted, given = (one.json().get("data") or [] for one in (expected, actual))
                if path == "series":
                    wanted, given = (sorted(sorted(labels.items()) for labels in one) for one in (wanted, given))
                self.assertEqual(given, wanted)

    def test_history_that_only_prometheus_has_is_marked_as_from_there(self) -> None:
        when = Instant(START + 20 * MINUTE)
        self.assert_right(f"sum by (region) ({REQUESTS})", when)
        self.assertEqual(self.hub.client.query(f"sum by (code) ({REQUESTS})", when).source, "mixed")

    def test_joins_inside_a_site(self) -> None:
        self.assert_all_right(
            "sum by (team) (process_open_fds * on (pod) group_left (team) pod_info)",
            "process_open_fds / on (region, pod) process_resident_memory_bytes",
            f"sum by (region, code) ({REQUESTS}) / ignoring (code) group_left sum by (region) ({REQUESTS})",
            "count(pod_info unless on (pod) process_open_fds > 35)",
        )

    def test_joins_across_sites(self) -> None:
        self.assert_all_right(
            "process_open_fds / on (service) group_left limit",
            "sum by (region) (process_open_fds and on (service) limit)",
            "count by (region) (pod_info unless on (service) limit)",
            "limit or on (service) pod_info",
            f"sum by (region) ({REQUESTS}) / on () group_left sum({REQUESTS})",
            f'sum({REQUESTS}) - scalar(sum(process_open_fds{{region="eu"}}))',
            'sum by (service) (process_open_fds{region="eu"}) / sum by (service) (process_open_fds{region="us"})',
            'sum by (region) (label_replace(process_open_fds, "region", "west", "region", "eu|us"))',
        )

    def test_a_join_that_is_ambiguous_only_across_sites_fails(self) -> None:
        expr, when = "limit * on (service) pod_info", Instant(END)
        self.assertEqual([one.client.query(expr, when).status for one in (self.prometheus, self.hub)], [422, 422])

    def test_a_series_is_absent_only_if_no_site_has_it(self) -> None:
        self.assert_all_right(
            'absent(unknown{job="x"})',
            'absent(limit{region="eu"})',
            'absent(limit{region="nowhere"})',
            'absent_over_time(limit{region="ap", service="cart"}[10m])',
            'absent(rate(unknown{job="x"}[5m]))',
            "absent(limit > 100)",
        )
        for expr in ("absent(limit)", "absent_over_time(limit[5m])", "absent(sum(limit))"):
            self.assert_right(expr, STEPS, is_empty=True)

    def test_subqueries_and_ranges(self) -> None:
        self.assert_all_right(
            f"max_over_time(sum({REQUESTS})[30m:1m])",
            f"sum by (region) (max_over_time({REQUESTS}[20m:2m] offset 7m))",
            "avg_over_time(quantile(0.5, process_open_fds)[10m:])",
            "min_over_time(max_over_time(sum by (service) (process_open_fds)[5m:30s])[20m:5m])",
            "sum(process_open_fds @ start()) / sum(process_open_fds)",
            "quantile_over_time(scalar(count(limit)) / 4, process_open_fds[5m])",
        )
        for expr in ('process_open_fds{service="cart"}[2m]', "sum(process_open_fds)[5m:1m]"):
            self.assert_right(expr, Instant(END))


class Present(EndToEndTest):
    def test_an_instant_query_sees_what_remote_write_has_yet_to_bring(self) -> None:
        sent_until, newest = now() - MINUTE, now()
        regions = Regions(self.enterContext(ExitStack()), newest - 10 * MINUTE, newest, step=SECOND)
        hub = regions.start_hub({"defaults": {}, "queries": ["sum by (region) (latency_seconds)"]})
        for region in REGIONS:
            upstream = {"url": regions.start_own_prometheus(region, newest).address.url}
            edge = regions.start_edge(region, hub.address.url, {"upstream": upstream}, **GATE)
            remote_write.stream(edge.client, [one.between(0, sent_until) for one in regions.series[region]])
        regions.settle(hub)
        for expr in ("sum by (region) (latency_seconds)", "max(requests_total)", "sum(rate(requests_total[5m]))"):
            actual = hub.client.post("/api/v1/query", {"query": expr})
            self.assertNotIn("warnings", actual.successful().json())
            when = Instant(round(actual.json()["data"]["result"][0]["value"][0] * SECOND))
            self.assert_promise_kept(regions.prometheus.client.query(expr, when), actual, expr)


class NativeHistograms(EndToEndTest):
    def test_they_are_merged_across_sites(self) -> None:
        scrapes, zones = histograms.rough_histograms(END - HOUR, END, seed=1), ["z0", "z1"]
        judge = self.enterContext(Prometheus(flags=FLAGS))
        histograms.stream(judge.client, scrapes)
        planned = "histogram_quantile(0.9, sum(rate(latency[5m])))"
        defaults = {"prometheus_version": judge.version(), "step": "1m"}
        hub = self.enterContext(Sketchcar({"defaults": defaults, "queries": [planned], "hub": {"edges": zones}}))
        for zone in zones:
            label = remote_write.encode_labels([("zone", zone)])
            prometheus = self.enterContext(Prometheus({"global": {"external_labels": {"site": zone}}}, flags=FLAGS))
            own = [scrape for scrape in scrapes if label in scrape.request]
            histograms.stream(prometheus.client, own)
            transmit = GATE | {"url": hub.address.url, "edge_id": zone}
            edge = Sketchcar({"upstream": {"url": prometheus.address.url}, "transmit": transmit})
            histograms.stream(self.enterContext(edge).client, [one for one in own if one.time > END - 5 * MINUTE])
            edge.wait_until_settled()
        exprs = (  # None keeps the sites' label, which the Prometheus that judges lacks.
            planned,
            'sum without (site) (latency{pod="p1"})',
            "sum(rate(latency[5m]))",
            "avg(aged)",
            "histogram_fraction(0, 0.2, sum by (zone) (increase(sized[10m])))",
            "histogram_count(sum(rate(latency[5m]))) / count(weight)",
            "sum(latency * on (pod) group_left () (weight > 0))",
            "sum(sized)",
            "sum(unruly)",
        )
        whens: tuple[When, ...] = (Range(END - 50 * MINUTE, END - 5 * MINUTE, MINUTE), Instant(END - 7 * MINUTE))
        for expr, when in product(exprs, whens):
            with self.subTest(f"{expr} at {when}"):
                expected, actual = judge.client.query(expr, when), hub.client.query(expr, when)
                self.assert_promise_kept(expected, actual, expr)
                self.assertEqual(bool(notes_of(actual)), bool(notes_of(expected)))
                self.assertNotIn("is missing", actual.text)
