"""A history that is several times `storage.disk_limit`."""

import numpy as np

from history import BesideHistory
from testbed import remote_write
from testbed.client import Range
from testbed.series import HOUR, SECOND, Series, ticks
from testbed.servers import Sketchcar

LIMIT = 4 << 20
QUERIES = [f"sum(sum_over_time(noise_{index}[5m]))" for index in range(12)]


class DiskLimit(BesideHistory):
    def folder_bytes(self) -> int:
        total = 0
        for path in (self.sketchcar.folder / "data").rglob("*"):
            try:
                total += path.stat().st_size if path.is_file() else 0
            except FileNotFoundError:
                continue
        return total

    def test_it_holds_what_was_asked_for_stays_and_the_rest_is_forwarded(self) -> None:
        self.start_prometheus(20 * HOUR)
        rng, times = np.random.default_rng(1), ticks(self.start, self.end, 15 * SECOND)
        noise = (
            Series.of(f"noise_{index}", {"pod": str(pod)}, times, rng.random(len(times)))
            for index in range(len(QUERIES))
            for pod in range(24)
        )
        remote_write.load(self.prometheus.client, noise)
        settings = {"upstream": {"url": self.prometheus.address.url}, "storage": {"disk_limit": LIMIT}}
        self.sketchcar = self.enterContext(Sketchcar(settings))
        sizes = []

        def settle() -> None:
            def is_settled() -> object:
                sizes.append(self.folder_bytes())
                return self.sketchcar.status()["settled"]

            self.sketchcar.wait_until(is_settled, "Sketchcar to settle")

        settle()
        for expr in (QUERIES[7], QUERIES[2]):
            self.wait_until_local(expr, self.past)
            settle()
        self.sketchcar.restart()
        settle()
        for expr in (QUERIES[7], QUERIES[2]):
            self.assert_local(expr, self.past)
        self.assertTrue(LIMIT / 2 < max(sizes) <= LIMIT, max(sizes))
        self.assertEqual(self.sketchcar.status()["storage"]["disk_limit_bytes"], LIMIT)

        expr, oldest = 'count({__name__=~"noise_.*"})', Range(self.past.start, self.past.start + HOUR, self.past.step)
        forwarded = self.sketchcar.client.query(expr, oldest)
        self.assert_promise_kept(self.prometheus.client.query(expr, oldest), forwarded, expr)
        self.assertEqual(forwarded.source, "upstream")
        self.assertIn("storage.disk_limit", forwarded.headers["x-sketchcar-reason"])
