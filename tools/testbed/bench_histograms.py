"""A first visit to panels over native histograms. It has servers of its own, since VictoriaMetrics takes none."""

import random
from collections.abc import Iterator

from testbed import histograms
from testbed.bench_panels import View
from testbed.bench_servers import LOAD_PATIENCE_SECONDS, Workload, note
from testbed.bench_table import Table, ratio_text, sources_text, time_text
from testbed.client import Range
from testbed.histogram_trial import FLAGS
from testbed.histograms import Histogram, Scrape
from testbed.series import MINUTE, SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar
from testbed.wire import ask_in_turn, encode_query

PANELS = {
    "99th percentile": "histogram_quantile(0.99, sum(rate(latency_seconds[5m])))",
    "Median by route": "histogram_quantile(0.5, sum by (route) (rate(latency_seconds[2m])))",
    "Share within 250 ms": "histogram_fraction(0, 0.25, sum(rate(latency_seconds[5m])))",
    "Mean by route": "histogram_avg(sum by (route) (rate(latency_seconds[5m])))",
    "Requests": "sum(histogram_count(rate(latency_seconds[5m])))",
    "Heat map": "sum(increase(latency_seconds[2m]))",
    "One pod's percentile": 'histogram_quantile(0.9, rate(latency_seconds{pod="p0"}[5m]))',
}
_SCRAPE = 15 * SECOND
_ROUTES = 4


def _scrapes(pods: int, start: int, end: int) -> Iterator[Scrape]:
    """Schema 3, as client libraries have by default, which gives about 60 buckets here."""
    rng = random.Random(1)
    for number in range(pods):
        labels = {"__name__": "latency_seconds", "pod": f"p{number // _ROUTES}", "route": f"r{number % _ROUTES}"}
        histogram = Histogram()
        for time in range(start + number // _ROUTES, end, _SCRAPE):
            if rng.random() < 0.001:
                histogram = histogram.emptied()
            for _ in range(12):
                histogram.observe(rng.lognormvariate(-2.5, 0.7), rng.randrange(1, 20))
            yield Scrape.of(labels, time, histogram.encode(time))


def run_histograms(workload: Workload) -> None:
    """Raises on a wrong answer."""
    note(f"Loading {workload.pods} series of native histograms")
    end = round_down(now(), MINUTE)
    times = Range(end - 10 * MINUTE - workload.span, end - 10 * MINUTE, _SCRAPE)
    with Prometheus(flags=FLAGS) as prometheus:
        histograms.stream(prometheus.client, list(_scrapes(workload.pods, times.start - 10 * MINUTE, end)))
        with Sketchcar({"upstream": {"url": prometheus.address.url}}) as sketchcar:
            sketchcar.wait_until(lambda: sketchcar.status()["settled"], "the backfill", LOAD_PATIENCE_SECONDS)
            requests = [encode_query(expr, times) for expr in PANELS.values()]
            ours, theirs = (ask_in_turn(server.address, requests) for server in (sketchcar, prometheus))
    rows = [["Native histograms", "Answer", "Sketchcar", "Prometheus", "Over Prometheus"]]
    for (title, expr), our, their in zip(PANELS.items(), ours, theirs, strict=True):
        View(our, their, None).check(expr, times)
        seconds = map(time_text, (our.seconds, their.seconds))
        rows.append([title, sources_text([our]), *seconds, ratio_text(their.seconds / our.seconds)])
    print(Table(rows, f"{workload.pods} series over {workload.span // MINUTE} minutes, on a first visit."))
