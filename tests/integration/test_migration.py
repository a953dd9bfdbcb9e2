"""A snapshot of the released format becomes blocks, and a kill on the way loses nothing."""

import shutil
import time
from pathlib import Path

from support import EndToEndTest
from testbed import ROOT
from testbed.client import Instant, Range
from testbed.process import PATIENCE_SECONDS
from testbed.series import HOUR, MINUTE, SECOND
from testbed.servers import Sketchcar

# Each example has two hours of samples from this time on, of which it keeps the last minutes, and panes of the rest.
START = 20_000 * 24 * HOUR
END = START + 2 * HOUR
MANIFESTS = ["manifest", "manifest.copy"]  # In the order in which they are written.


class Interruptible(Sketchcar):
    """With a `mark`, start() returns the moment that this file is in the data folder, or the snapshot is not."""

    mark: str | None = None

    def is_ready(self) -> bool:
        if self.mark is None:
            return super().is_ready()
        data, deadline = self.folder / "data", time.monotonic() + PATIENCE_SECONDS
        while not (data / self.mark).exists() and (data / "snapshot").exists() and time.monotonic() < deadline:
            self.check_running()
        return True


class Migration(EndToEndTest):
    def setUp(self) -> None:
        self.sketchcar = self.enterContext(Interruptible({}))
        self.data = self.sketchcar.folder / "data"

    def start_over(self, example: Path) -> None:
        self.sketchcar.kill()
        shutil.rmtree(self.data)
        self.data.mkdir()
        shutil.copy(example, self.data / "snapshot")

    def assert_opens_whole(self) -> None:
        self.sketchcar.start()
        self.sketchcar.wait_until_settled()
        self.assertFalse((self.data / "snapshot").exists())

        def written(after: int, until: int) -> list[tuple[float, float]]:
            indexes = range((after - START) // (15 * SECOND) + 1, (until - START) // (15 * SECOND) + 1)
            return [(START / SECOND + 15 * index, 1 + 0.25 * (2 * index % 170)) for index in indexes]

        def points(expr: str, when: Instant | Range) -> list[tuple[float, float]]:
            (row,) = self.sketchcar.client.query(expr, when).successful().json()["data"]["result"]
            return [(at, float(value)) for at, value in row["values"]]

        recent = END - 2 * MINUTE  # The examples come without their logs, which leaves a hole at the end.
        self.assertEqual(points('drift{pod="2"}[5m]', Instant(recent)), written(recent - 5 * MINUTE, recent))
        old = Range(START + 30 * MINUTE, START + HOUR, 10 * MINUTE)
        windows = (written(end - 10 * MINUTE, end) for end in range(old.start, old.end + 1, old.step))
        sums = [(window[-1][0], sum(value for _, value in window)) for window in windows]
        self.assertEqual(points('sum_over_time(requests{pod="2"}[10m])', old), sums)

    def examples(self) -> list[Path]:
        return [ROOT / f"tests/precompute/examples/snapshot-{version}" for version in (1, 2)]

    def test_a_kill_as_each_file_appears(self) -> None:
        interrupted = 0
        for example in self.examples():
            for mark in ("blocks", "blocks/00000001", "blocks/manifest.tmp", "blocks/manifest", "blocks/manifest.copy"):
                with self.subTest(example.name, mark=mark):
                    self.start_over(example)
                    self.sketchcar.mark = mark
                    self.sketchcar.start()
                    self.sketchcar.kill()
                    self.sketchcar.mark = None
                    interrupted += (self.data / "snapshot").exists()
                    self.assert_opens_whole()
                    self.sketchcar.kill()
                    self.assert_opens_whole()
        if interrupted == 0:
            self.skipTest("every migration ended before its kill")

    def test_each_state_that_a_kill_can_leave(self) -> None:
        for example in self.examples():
            for unwritten in (MANIFESTS[2:], MANIFESTS[1:], MANIFESTS):
                with self.subTest(example.name, unwritten=unwritten):
                    self.start_over(example)
                    self.sketchcar.start()
                    self.sketchcar.kill()
                    shutil.copy(example, self.data / "snapshot")
                    for name in unwritten:
                        (self.data / "blocks" / name).unlink()
                    self.assert_opens_whole()
