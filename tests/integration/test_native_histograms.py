"""Native histograms against a real Prometheus: what is answered, and how they reach Sketchcar."""

import functools
import io
import signal
import struct
import unittest
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout

from support import EndToEndTest
from testbed import histograms, remote_write
from testbed.bench import QUICK
from testbed.bench_histograms import PANELS as BENCHMARK_PANELS
from testbed.bench_histograms import run_histograms
from testbed.client import Instant, Range, When
from testbed.histogram_trial import FLAGS, run_trial
from testbed.histograms import Histogram, Scrape
from testbed.process import reserve_address
from testbed.series import HOUR, MINUTE, SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar

PANELS = (
    "histogram_quantile(0.9, sum by (pod) (rate(latency[2m])))",
    "sum(increase(latency[2m]))",
    "histogram_count(latency)",
)


def setUpModule() -> None:
    with Prometheus() as prometheus:
        if tuple(map(int, prometheus.version().split(".")[:2])) < (3, 5):
            raise unittest.SkipTest("native histograms are evaluated beside Prometheus 3.5 and later")


class RandomQueries(unittest.TestCase):
    def test_values_and_warnings_are_those_of_prometheus(self) -> None:
        findings = run_trial(seed=1, queries=150)
        if findings.faults:
            self.fail("\n".join(findings.faults[:10]))
        for name in ("beside", "beside, streamed", "beside, planned"):
            self.assertGreater(findings.tally[f"{name}: local"], 3 * findings.tally[f"{name}: upstream"], name)


class Benchmark(unittest.TestCase):
    def test_every_panel_is_checked_and_local(self) -> None:
        with redirect_stdout(io.StringIO()) as output:
            run_histograms(QUICK)
        self.assertEqual(output.getvalue().count("| 1 local "), len(BENCHMARK_PANELS), output.getvalue())


class StoredHistograms(EndToEndTest):
    def setUp(self) -> None:
        self.end = round_down(now(), MINUTE)
        self.past = Range(self.end - 40 * MINUTE, self.end - 2 * MINUTE, MINUTE)
        self.prometheus = self.enterContext(Prometheus(flags=FLAGS))
        scrapes = histograms.rough_histograms(self.end - HOUR, self.end, seed=2)
        settings = {"defaults": {"prometheus_version": self.prometheus.version()}, "queries": list(PANELS)}
        # With no upstream, nothing can be fetched again.
        self.sketchcar = self.enterContext(Sketchcar(settings))
        for server in (self.prometheus, self.sketchcar):
            histograms.stream(server.client, scrapes)
        self.sketchcar.wait_until_settled()

    def test_they_outlast_a_restart(self) -> None:
        self.sketchcar.restart(signal.SIGTERM)
        for expr in (*PANELS, "latency"):
            self.assert_same_from("local", self.prometheus, self.sketchcar, expr, self.past)

    def test_look_ups_show_each_series_once(self) -> None:
        asked = {"match[]": "latency", "start": str(self.past.start / 1000), "end": str(self.past.end / 1000)}
        for path in ("series", "labels", "label/pod/values"):
            expected, actual = (s.client.get(f"/api/v1/{path}", asked) for s in (self.prometheus, self.sketchcar))
            self.assertCountEqual(actual.json()["data"], expected.json()["data"], path)

    def test_a_malformed_one_is_named_and_the_rest_of_its_request_is_kept(self) -> None:
        sound = Histogram()
        sound.observe(1, times=7)
        requests = (
            Scrape.of({"__name__": "latency", "pod": pod}, self.end, histogram.encode(self.end)).request
            for pod, histogram in (("bad", Histogram(count=2)), ("good", sound))
        )
        response = remote_write.post(self.sketchcar.client, b"".join(requests))
        self.assertEqual(response.status, 400)
        self.assertRegex(response.text, "has the count 2, but 0 observations in its buckets")
        self.assertIn('pod="bad"', response.text)
        later = self.end + MINUTE
        histograms.stream(self.sketchcar.client, [Scrape.of({"__name__": "latency"}, later, sound.encode(later))])
        kept = self.sketchcar.client.query('histogram_count(latency{pod=~"bad|good"})', Instant(self.end))
        rows = kept.successful().json()["data"]["result"]
        self.assertEqual([(row["metric"], row["value"][1]) for row in rows], [({"pod": "good"}, "7")])

    def test_a_float_is_never_taken_for_one(self) -> None:
        odd = struct.unpack("<d", struct.pack("<Q", 0x7FFD_0000_0083_0002))[0]
        labels = {"__name__": "latency", "pod": "odd"}
        times = (self.end, self.end + MINUTE)
        scrapes = [Scrape.of(labels, time, histograms.encode_float(time, odd)) for time in times]
        for server in (self.prometheus, self.sketchcar):
            histograms.stream(server.client, scrapes)
        self.assert_same_from("local", self.prometheus, self.sketchcar, 'latency{pod="odd"}', Instant(self.end))


class NewBuckets(unittest.TestCase):
    def test_one_request_cannot_pass_the_memory_limit(self) -> None:
        wide = Histogram(schema=8, count=2000, positive=Counter(range(2000)))
        time = now()
        sample = wide.encode(time)
        request = b"".join(Scrape.of({"__name__": "h", "pod": str(pod)}, time, sample).request for pod in range(200))
        with Sketchcar({"storage": {"memory_limit": "128MiB"}}) as sketchcar:
            response = remote_write.post(sketchcar.client, request)
        self.assertEqual(response.status, 400)
        self.assertIn("more new buckets than fit in storage.memory_limit", response.text)


class Tables(EndToEndTest):
    def test_they_answer_once_the_samples_are_gone(self) -> None:
        end = round_down(now(), MINUTE)
        scrapes = histograms.rough_histograms(end - 2 * HOUR, end, seed=3)
        prometheus = self.enterContext(Prometheus(flags=FLAGS))
        held = ("sum by (zone) (rate(latency[2m]))", "sum by (pod) (increase(sized[5m]))", "sum(aged)")
        settings = {
            "defaults": {"prometheus_version": prometheus.version(), "step": "1m"},
            "storage": {"retention": "3h", "sample_retention": "15m"},
            "queries": list(held),
        }
        sketchcar = self.enterContext(Sketchcar(settings))
        for server in (prometheus, sketchcar):
            histograms.stream(server.client, scrapes)
        sketchcar.wait_until_settled()
        sketchcar.restart(signal.SIGTERM)
        past = Range(end - 100 * MINUTE, end - 60 * MINUTE, MINUTE)
        variants = (
            "sum(rate(latency[2m]))",
            'histogram_fraction(0, 0.3, sum(rate(latency{zone="z1"}[2m])))',
            "histogram_avg(sum by (pod) (increase(sized[5m])))",
        )
        for expr in (*held, *variants):
            self.assert_same_from("local", prometheus, sketchcar, expr, past)
        self.assertEqual(sketchcar.client.query("latency", past).status, 422)


class LongWindows(EndToEndTest):
    """They have thousands of samples, most of which are skipped by the summaries of their chunks."""

    def test_what_happens_in_between_still_counts(self) -> None:
        end = round_down(now(), MINUTE)
        changes: dict[str, Callable[[Histogram], object]] = {
            "steady": lambda histogram: None,
            "new bucket": lambda histogram: histogram.observe(1e6),
            "restart": lambda histogram: vars(histogram).update(vars(histogram.emptied())),
            "one bucket falls": lambda histogram: histogram.positive.update({0: -9, 8: 9}),
            "one bucket goes": lambda histogram: histogram.positive.update({8: histogram.positive.pop(80)}),
            "coarser": Histogram.halve_resolution,
            "wider zero": lambda histogram: histogram.widen_zero_bucket(0),
        }
        scrapes = []
        for name, change in changes.items():
            histogram = Histogram()
            histogram.observe(1024)
            for number, time in enumerate(range(end - 100 * MINUTE, end, SECOND)):
                if number == 3333:
                    change(histogram)
                histogram.observe(1 + number % 3)
                scrapes.append(Scrape.of({"__name__": "latency", "change": name}, time, histogram.encode(time)))
        prometheus = self.enterContext(Prometheus(flags=FLAGS))
        for series in range(len(changes)):
            histograms.stream(prometheus.client, scrapes[6000 * series : 6000 * (series + 1)], stride=HOUR)
        sketchcar = self.enterContext(Sketchcar({"upstream": {"url": prometheus.address.url}}))
        sketchcar.wait_until_settled()
        whens: list[When] = [Instant(end - 11 * MINUTE + 7), Range(end - 61 * MINUTE, end - 11 * MINUTE, 25 * MINUTE)]
        for expr in ("increase(latency[80m])", "histogram_count(sum(rate(latency[1h])))", "resets(latency[2h])"):
            for when in whens:
                self.assert_same_from("local", prometheus, sketchcar, expr, when)


class LeftOutOfRemoteWrite(EndToEndTest):
    """As by default. Prometheus is given samples as the clock passes, and sends on what it is set to."""

    sending: Mapping[str, object] = {}
    first = Histogram()

    def setUp(self) -> None:
        receiver = reserve_address()
        queue = {"batch_send_deadline": "100ms", "max_shards": 1}
        sender: dict[str, object] = {"url": f"{receiver.url}/api/v1/write", "queue_config": queue, **self.sending}
        self.prometheus = self.enterContext(Prometheus({"remote_write": [sender]}, flags=FLAGS))
        self.histogram = self.first.emptied()
        for time in range(now() - 20 * MINUTE, now() - SECOND, 15 * SECOND):
            self.scrape("latency", time)
        settings = {
            "upstream": {"url": self.prometheus.address.url},
            "queries": list(PANELS),
            "storage": {"retention": "1h"},
            "trust": {"audit_share": 1, "audit_interval": "1ms", "audit_max_load": 0.5},
        }
        self.sketchcar = self.enterContext(Sketchcar(settings, receiver))

    def scrape(self, metric: str, time: int) -> None:
        self.histogram.observe(1 + time % 97, times=1 + time % 7)
        scrapes = [
            Scrape.of({"__name__": metric, "pod": "a"}, time, self.histogram.encode(time)),
            Scrape.of({"__name__": "summary", "quantile": "0.5"}, time, histograms.encode_float(time, 1)),
        ]
        histograms.stream(self.prometheus.client, scrapes)

    def is_right_from_here(self, expr: str, when: When) -> bool:
        actual = self.sketchcar.client.query(expr, when)
        self.assert_promise_kept(self.prometheus.client.query(expr, when), actual, f"{expr} at {when}")
        return actual.source in ("local", "mixed")

    def test_the_newest_histograms_count(self) -> None:
        def is_answered_here() -> bool:
            self.scrape("latency", time := now())
            whens: list[When] = [Instant(time), Range(time - 10 * MINUTE, time, MINUTE)]
            return all([self.is_right_from_here(expr, when) for expr in PANELS for when in whens])

        for _ in range(5):
            self.sketchcar.wait_until(is_answered_here, "every panel to be answered locally")
        self.assertEqual(self.sketchcar.client.own_metric("sketchcar_audits_total", result="violated"), 0)
        self.assertEqual(self.prometheus.client.own_metric("prometheus_remote_storage_histograms_failed_total"), 0)

    def test_a_new_metric_is_found(self) -> None:
        def is_known() -> bool:
            self.scrape("latency", now())
            return any(metric["name"] == "fresh" for metric in self.sketchcar.status()["metrics"])

        self.sketchcar.wait_until_settled()
        self.scrape("fresh", first := now())
        self.sketchcar.wait_until(is_known, "the new metric to be listed")
        self.is_right_from_here("histogram_sum(fresh)", Instant(first))

    def test_a_metric_of_floats_gains_histograms(self) -> None:
        def is_answered_here(metric: str) -> bool:
            self.scrape(metric, time := now())
            return self.is_right_from_here("count(summary)", Instant(time))

        for metric in ("latency", "summary"):
            self.sketchcar.wait_until(functools.partial(is_answered_here, metric), "a local answer")


class SentByVersion1(LeftOutOfRemoteWrite):
    sending = {"send_native_histograms": True}


class SentByVersion2(LeftOutOfRemoteWrite):
    sending = {"protobuf_message": "io.prometheus.write.v2.Request"}


class CustomBucketsLeftOut(LeftOutOfRemoteWrite):
    """All is in the first bucket, so one that has lost its bounds still looks sound."""

    first = Histogram(schema=histograms.CUSTOM_SCHEMA, zero_threshold=0, bounds=(100, 1000))


class CustomBucketsSentByVersion1(CustomBucketsLeftOut):
    sending = SentByVersion1.sending


class CustomBucketsSentByVersion2(CustomBucketsLeftOut):
    sending = SentByVersion2.sending
