"""Changes to Prometheus's past, of which remote write says nothing, are followed within five seconds."""

import shutil
import subprocess
import time

from history import BesideHistory
from programs import find_promtool
from testbed import remote_write
from testbed.client import Range
from testbed.series import HOUR, MINUTE, SECOND, Series, ticks

COUNT = "sum by (pod) (count_over_time(queue_length[5m]))"
PROMISED_SECONDS = 5


class ChangedPast(BesideHistory):
    def setUp(self) -> None:
        config = {"storage": {"tsdb": {"out_of_order_time_window": "1d"}}}
        self.start_prometheus(3 * HOUR, config, ["--web.enable-admin-api"])
        # Or no caller would be admitted while Prometheus shows less than is held, which hides what the store does.
        self.start_sketchcar(security={"allow_unauthenticated_reads": True})
        self.past = Range(self.past.start - 6 * HOUR, self.past.end, MINUTE)
        self.assert_local(COUNT, self.past)
        self.before = self.prometheus.client.query(COUNT, self.past).json()["data"]

    def assert_followed(self) -> None:
        deadline = time.monotonic() + PROMISED_SECONDS
        after = self.prometheus.client.query(COUNT, self.past).json()["data"]
        self.assertNotEqual(after, self.before)

        def is_followed() -> bool:
            is_due = time.monotonic() > deadline
            is_equal = bool(self.sketchcar.client.query(COUNT, self.past).json().get("data") == after)
            self.assertTrue(is_equal or not is_due, f"the answer is still the old one after {PROMISED_SECONDS}s")
            return is_equal

        self.sketchcar.wait_until(is_followed, "the change to be followed")
        time.sleep(max(deadline - time.monotonic(), 0))
        self.wait_until_local(COUNT, self.past)

    def test_a_deletion(self) -> None:
        deletion = {"match[]": 'queue_length{pod="a"}', "end": str((self.end - HOUR) // SECOND)}
        self.prometheus.client.post("/api/v1/admin/tsdb/delete_series", deletion).successful()
        self.assert_followed()

    def test_samples_out_of_order(self) -> None:
        times = ticks(self.start + HOUR, self.start + HOUR + 10 * MINUTE, MINUTE, 777)
        remote_write.load(self.prometheus.client, [Series.of("queue_length", {"job": "shop", "pod": "a"}, times, 1)])
        self.assert_followed()

    def test_an_import_by_promtool(self) -> None:
        times = ticks(self.start - 4 * HOUR, self.start - 3 * HOUR, MINUTE)
        text = self.prometheus.folder / "import.txt"
        text.write_text("".join(f'queue_length{{pod="imported"}} 1 {at // SECOND}\n' for at in times) + "# EOF\n")
        command = [str(find_promtool()), "tsdb", "create-blocks-from", "openmetrics", text.name, "data"]
        subprocess.run(command, cwd=self.prometheus.folder, check=True, capture_output=True)
        self.prometheus.restart()  # Or it would take a minute to load the blocks.
        self.assert_followed()

    def test_a_wiped_data_folder(self) -> None:
        self.prometheus.stop()
        shutil.rmtree(self.prometheus.folder / "data")
        self.prometheus.start()
        self.assert_followed()
