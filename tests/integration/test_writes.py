"""Remote write requests that are odd or wrong."""

import snappy

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant, Response
from testbed.remote_write import field
from testbed.series import HOUR, MINUTE, SECOND, STALE, Series, now, round_down, ticks
from testbed.servers import Sketchcar

END = round_down(now(), MINUTE) - MINUTE
NEXT = END + 15 * SECOND


def sample(pod: str, time: int, value: float) -> Series:
    return Series.of("level", {"pod": pod}, [time], [value])


class Writes(EndToEndTest):
    def setUp(self) -> None:
        self.client = self.enterContext(Sketchcar({"queries": [{"expr": "sum_over_time(level[5m])"}]})).client
        history = Series.of("level", {"pod": "a"}, ticks(END - 10 * MINUTE, END, 15 * SECOND), 1)
        remote_write.stream(self.client, [history])

    def levels(self, expr: str = "level") -> list[float]:
        return values_of(self.client.query(expr, Instant(NEXT)))

    def post_raw(self, body: bytes) -> Response:
        return self.client.send("POST", "/api/v1/write", body, remote_write.HEADERS)

    def test_a_bad_request_is_refused_with_its_cause_and_changes_nothing(self) -> None:
        good = remote_write.encode(sample("a", NEXT, 5))
        cases = [
            (self.post_raw(b"\x20 not snappy at all"), 400, "snappy"),
            (self.post_raw(snappy.compress(good)[:-3]), 400, "snappy"),
            (remote_write.post(self.client, good[:-3]), 400, "cut short"),
            (remote_write.post(self.client, field(15, bytes(33 << 20))), 413, "bytes"),
            (self.post_raw(bytes(33 << 20)), 413, "bytes"),
            (remote_write.post(self.client, good, {"Content-Encoding": "lzma"}), 415, "lzma"),
            (remote_write.post(self.client, good, {"Content-Type": "application/json"}), 415, "application/json"),
        ]
        for number, (response, status, cause) in enumerate(cases):
            with self.subTest(number, cause=cause):
                self.assertEqual(response.status, status, response.text)
                self.assertIn(cause, response.text.lower())
        self.assertEqual(self.levels(), [1])

    def test_a_bad_sample_does_not_cost_the_good_ones(self) -> None:
        batch = [sample("a", NEXT, 2), sample("future", now() + HOUR, 3), sample("b", NEXT, 4)]
        self.assertEqual(remote_write.write(self.client, batch).status, 400)
        self.assertEqual(self.levels(), [2, 4])

    def test_a_retry_counts_once(self) -> None:
        for _ in range(3):
            self.assertEqual(remote_write.write(self.client, [sample("b", NEXT, 7)]).status, 204)
        self.assertEqual(self.levels('sum_over_time(level{pod="b"}[5m])'), [7])

    def test_a_late_sample_is_applied(self) -> None:
        for late in (sample("b", NEXT, 1), sample("b", NEXT - 20 * SECOND, 10)):
            self.assertEqual(remote_write.write(self.client, [late]).status, 204)
        self.assertEqual(self.levels('sum_over_time(level{pod="b"}[5m])'), [11])

    def test_unsorted_labels_name_the_same_series(self) -> None:
        labels = remote_write.encode_labels([("pod", "a"), ("__name__", "level")])
        request = field(1, labels + remote_write.encode_samples(sample("a", NEXT, 9)))
        self.assertEqual(remote_write.post(self.client, request).status, 204)
        self.assertEqual(self.levels(), [9])

    def test_a_stale_marker_ends_a_series_and_a_plain_nan_does_not(self) -> None:
        remote_write.write(self.client, [sample("a", NEXT, STALE), sample("b", NEXT, float("nan"))]).successful()
        self.assertEqual(self.levels('count(level{pod="a"})'), [])
        self.assertEqual(self.levels('count(level{pod="b"})'), [1])

    def test_requests_without_samples_are_accepted(self) -> None:
        metadata = field(3, field(2, b"level") + field(4, b"How full it is."))
        for request in (b"", metadata):
            self.assertEqual(remote_write.post(self.client, request).status, 204)
        self.assertEqual(self.levels(), [1])
