"""Each kind of summary, on as few series as make it pay. Nothing names a family."""

import zlib
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from support import EndToEndTest
from test_hub import GATE
from testbed.client import Range, Response
from testbed.comparison import Guarantee, compare
from testbed.regions import REGIONS, Regions
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Sketchcar

END = round_down(now(), MINUTE) - 5 * MINUTE
TIMES = ticks(END - 7 * MINUTE, END + 2 * MINUTE, MINUTE, SECOND)
STEPS = Range(END - MINUTE, END, MINUTE)
TARGET = Guarantee(relative=0.25, delta=0.05)
DEFAULTS = {"step": "1m", "accuracy_sla": TARGET.relative, "delta": TARGET.delta}


def name_of(user: int) -> str:
    """Names that count up would be compressed to next to nothing."""
    return f"{zlib.crc32(str(user).encode()):08x}"


def tenants(region: str) -> list[Series]:
    """A few are heavy, and each region has its own noise on top."""
    weights = 1e6 / np.arange(1, 2001) * np.random.default_rng(REGIONS.index(region)).lognormal(0, 0.3, 2000)
    return [
        Series.of("load", {"region": region, "tenant": f"t{number}"}, TIMES, weight)
        for number, weight in enumerate(weights)
    ]


def visitors(region: str) -> list[Series]:
    """Each region has half of the next one's, and every other one buys."""
    first = 1500 * REGIONS.index(region)
    return [
        Series.of(name, {"region": region, "user": name_of(user)}, TIMES, 1)
        for name, every in (("visits", 1), ("orders", 2))
        for user in range(first, first + 3000, every)
    ]


def readers(region: str) -> list[Series]:
    """Two pages have most of them, and hundreds have one."""
    if region != "eu":
        return [Series.of("reads", {"region": region, "page": "p0", "user": region}, TIMES, 1)]
    pages = [page for page, count in enumerate((8000, 1000, *[1] * 500)) for _ in range(count)]
    return [
        Series.of("reads", {"region": region, "page": f"p{page}", "user": name_of(user)}, TIMES, 1)
        for user, page in enumerate(pages)
    ]


class Sketches(EndToEndTest):
    def start(self, series_of: Callable[[str], list[Series]], *planned: str) -> None:
        series = {region: series_of(region) for region in REGIONS}
        self.regions = Regions(self.enterContext(ExitStack()), END - 7 * MINUTE, END, series=series)
        self.hub = self.regions.start_hub({"defaults": DEFAULTS, "queries": list(planned), "learn": {"enabled": False}})
        self.regions.start_edges(self.hub.address.url, {}, **GATE)
        self.regions.settle(self.hub)
        self.regions.feed(int(TIMES[-1]))
        self.regions.settle(self.hub)

    def ask(self, expr: str, answer: str | None = None) -> tuple[Response, int]:
        """Also gives how many bytes the edges sent for it."""
        before = answer_bytes(self.hub)
        response = self.hub.client.get(*STEPS.request(expr), {"X-Sketchcar-Answer": answer} if answer else {})
        return response, answer_bytes(self.hub) - before

    def assert_within_bound(self, expr: str, actual: Response) -> Guarantee:
        verdict = compare(self.regions.prometheus.client.query(expr, STEPS), actual, TARGET)
        self.assertEqual(verdict.faults, [], expr)
        self.assertGreater(verdict.points, 0, expr)
        self.assertNotIn("warnings", actual.json(), expr)
        return verdict.guarantee

    def assert_pays(self, expr: str, family: str, rows: str) -> Guarantee:
        """`rows` is what the sites would send in place of the summary."""
        explained = self.hub.client.get("/sketchcar/v1/explain", {"query": expr, "format": "json"})
        self.assertEqual(explained.json()["queries"][0]["family"], family, expr)
        actual, cost = self.ask(expr)
        self.assertLess(4 * cost, self.ask(rows, "exact")[1], expr)
        self.assertTrue(self.assert_within_bound(expr, self.ask(expr, "exact")[0]).is_exact, expr)
        return self.assert_within_bound(expr, actual)

    def test_heavy_keys_and_quantiles(self) -> None:
        self.start(tenants)
        totals = "sum by (tenant) (load)"
        for expr in (f"topk(5, {totals})", f"{totals} > 400000"):
            self.assert_pays(expr, "cms", totals)
        for expr in ("quantile(0.99, load)", "quantile by (region) (0.5, load)"):
            self.assertGreater(self.assert_pays(expr, "ddsketch", "load").relative, 0)
        self.assertTrue(self.assert_pays("stddev(load)", "exact", "load").is_exact)

    def test_distinct_counts_alone_and_under_set_operators(self) -> None:
        self.start(visitors)
        visiting, buying = "count by (user) (visits)", "count by (user) (orders)"
        self.assertGreater(self.assert_pays(f"count({visiting})", "hll", visiting).delta, 0)
        for operator in ("and", "or", "unless"):
            guarantee = self.assert_pays(f"count({visiting} {operator} {buying})", "theta", visiting)
            self.assertGreater(guarantee.delta, 0)

    def test_the_groups_with_most_distinct_keys(self) -> None:
        self.start(readers)
        pairs = "count by (page, user) (reads)"
        self.assertGreater(self.assert_pays(f"topk(1, count by (page) ({pairs}))", "hydra", pairs).delta, 0)

    def test_planned_ones_outlast_their_edges(self) -> None:
        planned = ("topk(3, sum by (tenant) (load))", "quantile(0.9, load)", "count(count by (tenant) (load))")
        self.start(tenants, *planned)
        for edge in self.regions.edges.values():
            edge.kill()
        self.hub.restart()
        for expr in planned:
            self.assert_within_bound(expr, self.ask(expr)[0])


def answer_bytes(hub: Sketchcar) -> int:
    return sum(edge["answer_bytes"] for edge in hub.status()["edges"])
