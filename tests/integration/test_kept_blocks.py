"""What becomes of blocks in a restart, beside another server, when they are damaged, and in a backup."""

import shutil
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from history import RATE, BesideHistory, blocks_of, load_days, shop
from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Instant
from testbed.series import HOUR, MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Sketchcar, run_sketchcar

EVERYTHING = '{job="shop"}'


def overwrite(path: Path) -> None:
    """Spoils the first half, and keeps the length."""
    content = path.read_bytes()
    path.write_bytes(bytes(byte ^ 0x55 for byte in content[: len(content) // 2]) + content[len(content) // 2 :])


def truncate(path: Path) -> None:
    path.write_bytes(path.read_bytes()[:100])


HARMS: list[Callable[[Path], None]] = [overwrite, truncate, Path.unlink]


class Beside(BesideHistory):
    def setUp(self) -> None:
        self.start_prometheus(20 * HOUR)
        self.start_sketchcar()
        self.history_samples = self.fetched_samples()

    def assert_only_the_end_was_fetched(self) -> None:
        self.sketchcar.wait_until_settled()
        self.assert_local(EVERYTHING, self.past)
        self.assertLess(self.fetched_samples(), self.history_samples / 50)

    def test_a_restart_rewrites_no_block_and_fetches_only_the_end(self) -> None:
        def stamps() -> dict[Path, tuple[int, int]]:
            return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in blocks_of(self.sketchcar)}

        self.sketchcar.stop()
        largest = max(blocks_of(self.sketchcar), key=lambda path: path.stat().st_size)
        before = stamps()[largest]
        self.sketchcar.start()
        self.assert_only_the_end_was_fetched()
        for stop in (signal.SIGKILL, signal.SIGTERM):
            self.sketchcar.restart(stop)
            self.assert_only_the_end_was_fetched()
        self.sketchcar.stop()
        self.assertEqual(stamps().get(largest), before)
        others = sum(path.stat().st_size for path in blocks_of(self.sketchcar) if path != largest)
        self.assertLess(others, largest.stat().st_size)

    def test_another_spelling_of_the_server_keeps_the_data(self) -> None:
        self.sketchcar.configure({"upstream": {"url": f"http://localhost:{self.prometheus.address.port}"}})
        self.sketchcar.restart()
        self.assert_only_the_end_was_fetched()

    def test_another_server_under_the_same_url_is_noticed(self) -> None:
        """It has the same series at the same times, so only their values tell."""
        self.sketchcar.stop()
        self.prometheus.stop()
        shutil.rmtree(self.prometheus.folder / "data")
        self.prometheus.start()
        load_days(self.prometheus.client, shop(self.start, self.end, seed=2))
        self.sketchcar.start()
        self.wait_until_local(RATE, self.past)
        self.sketchcar.wait_for_log("it may be another server")
        self.wait_until_local(EVERYTHING, self.past)

    def test_a_damaged_or_deleted_block_is_fetched_again(self) -> None:
        for harm in HARMS:
            with self.subTest(harm.__name__):
                self.sketchcar.stop()
                harm(max(blocks_of(self.sketchcar), key=lambda path: path.stat().st_size))
                self.sketchcar.start()
                self.wait_until_local(EVERYTHING, self.past)
                self.sketchcar.wait_until_settled()
                self.assertGreater(self.fetched_samples(), self.history_samples / 50)


class Alone(EndToEndTest):
    START = round_down(now(), HOUR) - 2000 * HOUR

    def setUp(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({}))

    def send(self, minute: int) -> None:
        times = ticks(self.START + minute * MINUTE, self.START + (minute + 1) * MINUTE, 15 * SECOND)
        batch = [Series.of("level", {"pod": str(pod)}, times, minute) for pod in range(20)]
        remote_write.write(self.sketchcar.client, batch).successful()

    def assert_whole(self, server: Sketchcar, first: int, end: int) -> None:
        """It has each sample that was sent for these minutes."""
        expr = f"sum(sum_over_time(level[{end - first}m]))"
        answer = server.client.query(expr, Instant(self.START + end * MINUTE))
        self.assertEqual(values_of(answer), [20 * 4 * sum(range(first, end))])

    def test_a_damaged_or_deleted_block_costs_only_its_stretch(self) -> None:
        blocks: list[Path] = []
        for first in (0, 30, 60):
            for minute in range(first, first + 30):
                self.send(minute)
            self.sketchcar.stop()
            (new,) = set(blocks_of(self.sketchcar)) - set(blocks)
            blocks.append(new)
            self.sketchcar.start()
        self.sketchcar.stop()
        data, sound = self.sketchcar.folder / "data", self.sketchcar.folder / "sound"
        shutil.copytree(data, sound)
        for harm in HARMS:
            with self.subTest(harm.__name__):
                self.sketchcar.kill()
                shutil.rmtree(data)
                shutil.copytree(sound, data)
                harm(blocks[1])
                self.sketchcar.start()
                for _ in range(2):
                    lost = self.sketchcar.client.query("sum(level)", Instant(self.START + 45 * MINUTE))
                    self.assertEqual(lost.status, 422, lost.text)
                    self.assert_whole(self.sketchcar, 1, 30)
                    self.assert_whole(self.sketchcar, 61, 90)
                    self.sketchcar.restart()

    def test_a_backup_under_writes_opens_whole(self) -> None:
        data = self.sketchcar.folder / "data"
        self.sketchcar.configure({"storage": {"path": str(data), "snapshot_interval": "100ms"}})
        self.sketchcar.restart()
        sent, is_done = 0, threading.Event()

        def write() -> None:
            nonlocal sent
            while not is_done.wait(0.002):
                self.send(sent)
                sent += 1

        def back_up(folder: Path) -> int:
            """Gives how many minutes had been acknowledged when it began."""
            earlier = sent
            self.sketchcar.wait_until(lambda: sent > earlier + 20, "more writes")
            acknowledged = sent
            run = run_sketchcar("backup", "--config", str(self.sketchcar.config_file), str(folder))
            self.assertEqual(run.returncode, 0, run.stderr)
            return acknowledged

        folders = [self.sketchcar.folder / f"backup-{number}" for number in range(8)]
        with ThreadPoolExecutor(1) as pool:
            writer = pool.submit(write)
            try:
                minutes = [back_up(folder) for folder in folders]
            finally:
                is_done.set()
            writer.result()
        self.assertTrue(list(folders[-1].glob("blocks/0*")))
        for folder, end in zip(folders, minutes):
            with Sketchcar({"storage": {"path": str(folder)}}) as restored:
                self.assert_whole(restored, 1, end)
        self.assertEqual(folders[0].stat().st_mode & 0o777, 0o700)
        again = run_sketchcar("backup", "--config", str(self.sketchcar.config_file), str(folders[0]))
        self.assertEqual(again.returncode, 1)
        self.assertIn("is not empty", again.stderr)
