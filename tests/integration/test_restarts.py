"""Stops, kills, damaged files and a full disk: what was acknowledged is answered, or else nothing is."""

import resource
import shutil
import signal
import struct
import subprocess
from collections.abc import Callable
from pathlib import Path

from support import EndToEndTest, flip_bit, values_of
from testbed import ROOT, remote_write
from testbed.client import Instant, Response
from testbed.process import reserve_address
from testbed.series import HOUR, MINUTE, SECOND, Series, now, ticks
from testbed.servers import Prometheus, Sketchcar, run_sketchcar

START = 1_728_000_000_000  # That of the saved log.
COUNT = "count_over_time(level[5m])"
QUERIES = [{"expr": COUNT}]
FRAME = struct.Struct("<QII")


def level(after: int, until: int) -> Series:
    """Samples between two numbers of minutes past START."""
    return Series.of("level", {"pod": "a"}, ticks(START + after * MINUTE, START + until * MINUTE, 15 * SECOND), 1)


def records_of(path: Path) -> list[bytes]:
    content, records = path.read_bytes(), []
    while content:
        end = FRAME.size + FRAME.unpack_from(content)[1]
        records.append(content[FRAME.size : end])
        content = content[end:]
    return records


def offset_of_record(path: Path, index: int) -> int:
    return sum(FRAME.size + len(record) for record in records_of(path)[:index])


class Alone(EndToEndTest):
    def setUp(self) -> None:
        self.sketchcar = self.enterContext(Sketchcar({"queries": QUERIES}))
        self.data = self.sketchcar.folder / "data"

    def send(self, after: int, until: int) -> None:
        """One request a minute."""
        for minute in range(after, until):
            remote_write.write(self.sketchcar.client, [level(minute, minute + 1)]).successful()

    def count_at(self, minute: int) -> Response:
        return self.sketchcar.client.query(COUNT, Instant(START + minute * MINUTE))

    def assert_held(self, *minutes: int) -> None:
        for minute in minutes:
            self.assertEqual(values_of(self.count_at(minute)), [20], f"minute {minute}")

    def assert_hole(self, *minutes: int) -> None:
        for minute in minutes:
            self.assertEqual(self.count_at(minute).status, 422, f"minute {minute}")

    def segments(self) -> list[Path]:
        return sorted(self.data.glob("log-????????"))

    def kill_and(self, harm: Callable[[], object]) -> None:
        """Minutes 0 to 10 are then in a block and 10 to 30 in the log, and 30 to 40 come afterwards."""
        self.send(0, 10)
        self.sketchcar.restart()
        self.send(10, 30)
        self.sketchcar.kill()
        harm()
        self.sketchcar.start()
        self.send(30, 40)

    def test_nothing_acknowledged_is_lost(self) -> None:
        for number, stop in enumerate([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGTERM]):
            self.send(6 * number, 6 * number + 6)
            self.sketchcar.restart(stop)
            self.assert_held(*range(6, 6 * number + 7))
        self.assertNotIn("hole", self.sketchcar.log())

    def test_a_periodic_checkpoint_replaces_the_log(self) -> None:
        self.sketchcar.configure({"queries": QUERIES, "storage": {"snapshot_interval": "100ms"}})
        self.sketchcar.restart()
        self.send(0, 20)
        self.sketchcar.wait_until(lambda: self.sketchcar.status()["storage"]["log_bytes"] < 150, "the log to go")
        self.assertGreater(self.sketchcar.client.own_metric("sketchcar_snapshot_bytes"), 0)
        self.sketchcar.restart(signal.SIGKILL)
        self.assert_held(6, 20)

    def test_a_torn_record_was_never_acknowledged(self) -> None:
        def tear() -> None:
            segment = self.segments()[-1]
            segment.write_bytes(segment.read_bytes()[:-5])
            self.sketchcar.start()
            self.send(29, 30)
            self.sketchcar.kill()

        self.kill_and(tear)
        self.assert_held(*range(6, 41))

    def test_a_damaged_record_is_a_hole_at_every_start(self) -> None:
        self.kill_and(lambda: flip_bit(self.segments()[-1], offset_of_record(self.segments()[-1], 12) + 30))
        self.assertTrue(list(self.data.glob("log-*.unused-1")))
        for stop in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL):
            self.assert_hole(21, 25)
            self.assert_held(18, 30, 40)
            self.sketchcar.restart(stop)

    def test_a_damaged_length_is_not_taken_for_a_torn_end(self) -> None:
        self.kill_and(lambda: flip_bit(self.segments()[-1], offset_of_record(self.segments()[-1], -1) + 10))
        self.assert_hole(30, 34)
        self.assert_held(27, 40)

    def test_a_missing_segment_is_a_hole(self) -> None:
        self.kill_and(lambda: self.segments()[-1].unlink())
        self.assert_hole(11, 30, 34)
        self.assert_held(8, 40)

    def test_a_damaged_manifest_is_replaced_by_its_copy(self) -> None:
        self.kill_and(lambda: flip_bit(self.data / "blocks/manifest", -20))
        self.assert_held(*range(6, 41))

    def test_blocks_with_no_sound_manifest_are_set_aside(self) -> None:
        def damage_both() -> None:
            for path in self.data.glob("blocks/manifest*"):
                flip_bit(path, -20)

        self.kill_and(damage_both)
        self.assert_hole(8, 12)
        self.assert_held(20, 40)
        self.assertTrue((self.data / "blocks.unused-1/manifest").exists())
        self.assertIn("fails its checksum", self.sketchcar.log())

    def test_a_log_left_open_by_another_boot_may_have_lost_its_end(self) -> None:
        # This example holds minutes 0 to 10. It has no seal, and a made-up boot ID.
        self.sketchcar.kill()
        shutil.copy(ROOT / "tests/integration/examples/log-1", self.data / "log-00000001")
        self.sketchcar.start()
        self.send(10, 20)
        self.assert_hole(10, 14)
        self.assert_held(8, 20)

    def test_a_full_disk_refuses_writes_and_loses_nothing(self) -> None:
        self.send(0, 10)
        self.sketchcar.restart()
        self.send(10, 20)
        saved = (self.data / "blocks/manifest").read_bytes()
        room = self.segments()[-1].stat().st_size + 40
        resource.prlimit(self.sketchcar.pid, resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        refused = remote_write.write(self.sketchcar.client, [level(20, 21)])
        self.assertEqual(refused.status, 503)
        self.assertIn("File too large", refused.text)
        self.assert_held(20)

        resource.prlimit(self.sketchcar.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.send(20, 30)
        resource.prlimit(self.sketchcar.pid, resource.RLIMIT_FSIZE, (150, resource.RLIM_INFINITY))
        self.sketchcar.stop()
        self.assertEqual((self.data / "blocks/manifest").read_bytes(), saved)
        self.assertEqual(list(self.data.rglob("*.tmp")), [])
        self.sketchcar.start()
        self.assert_held(*range(6, 31))

    def test_state_under_other_labels_is_not_loaded(self) -> None:
        self.send(0, 10)
        self.sketchcar.configure({"queries": QUERIES, "ingest": {"external_labels": {"pod": "a"}}})
        self.sketchcar.restart()
        self.assert_hole(8)
        self.assertIn('external label pod="a"', self.sketchcar.log())

    def test_a_folder_serves_one_process_and_check_needs_no_lock(self) -> None:
        config = self.sketchcar.folder / "second.yml"
        config.write_text(f"storage: {{path: {self.data}}}\nqueries: [{{expr: level}}]\n")
        second = run_sketchcar("serve", "--config", str(config), "--listen", str(reserve_address()))
        self.assertEqual(second.returncode, 1)
        self.assertIn("another Sketchcar is using the data folder", second.stderr)
        self.assertEqual(run_sketchcar("check", str(config)).returncode, 0)


class Beside(EndToEndTest):
    def test_blocks_are_used_and_backfill_adds_the_rest(self) -> None:
        prometheus = self.enterContext(Prometheus())
        began = now()
        history = Series.of("level", {"pod": "a"}, ticks(began - HOUR, began - MINUTE, 15 * SECOND), 1)
        remote_write.load(prometheus.client, [history])
        config = {"upstream": {"url": prometheus.address.url}, "storage": {"retention": "2h"}, "queries": QUERIES}
        sketchcar = self.enterContext(Sketchcar(config))
        sketchcar.wait_until_settled()
        self.assertGreaterEqual(sketchcar.status()["backfill"]["samples"], 59 * 4)
        sketchcar.stop()
        missed = Series.of("level", {"pod": "b"}, [now() - 20 * SECOND], 1)
        remote_write.load(prometheus.client, [missed])
        sketchcar.start()
        sketchcar.wait_until_settled()
        for moment in (began - 30 * MINUTE, int(missed.times[0])):
            self.assert_same_from("local", prometheus, sketchcar, COUNT, Instant(moment))
        self.assertLess(sketchcar.status()["backfill"]["samples"], 30)
        self.assertEqual(
            {path.name for path in (sketchcar.folder / "data").iterdir()},
            {"blocks", "callers", "findings", "plan", "upstream"},
        )


class Layout(EndToEndTest):
    def decode(self, schema: str, message: str, record: bytes) -> str:
        command = ["protoc", f"--decode={message}", schema]
        text = subprocess.run(command, cwd=ROOT, input=record, capture_output=True, check=True).stdout.decode()
        self.assertNotRegex(text, r"(?m)^\s*\d+[: ]", "a field is not in the schema")
        return text

    def test_files_follow_their_schemas(self) -> None:
        with Sketchcar({"queries": QUERIES}) as sketchcar:
            remote_write.write(sketchcar.client, [level(0, 1)]).successful()
            log = records_of(sketchcar.folder / "data/log-00000001")
            sketchcar.stop()
            plan = records_of(sketchcar.folder / "data/plan")
            manifest = records_of(sketchcar.folder / "data/blocks/manifest")
        preamble = self.decode("precompute/files/preamble.proto", "sketchcar.files.Preamble", manifest[0])
        self.assertIn("version: 1", preamble)
        schema = "precompute/manifest/manifest.proto"
        text = "".join(self.decode(schema, "sketchcar.manifest.Record", one) for one in manifest[1:])
        for expected in ('origin: "no upstream"', f"front: {START + MINUTE}", 'name: "level"', "index_checksum:"):
            self.assertIn(expected, text)
        saved_plan = self.decode("sidecar/planning/saved_plan.proto", "sketchcar.saved_plan.SavedPlan", plan[1])
        self.assertIn('name: "level"', saved_plan)
        request = self.decode("sidecar/storage/write_log.proto", "sketchcar.log.Record", log[2])
        self.assertIn('content_encoding: "snappy"', request)
