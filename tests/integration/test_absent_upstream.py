"""While Prometheus is down, the past is served to the callers who had access, also after a restart."""

import signal

from history import RATE, BesideHistory
from testbed.client import Instant, Range, Response, When, seconds_text
from testbed.gateway import Gateway
from testbed.relay import Relay
from testbed.responder import Request
from testbed.series import HOUR, MINUTE, now, round_down


class Guard(Gateway):
    def answer(self, request: Request) -> Response:
        if request.headers.get("x-user") == "banned":
            return Response(403, {}, b"this user is banned")
        return super().answer(request)


class Outage(BesideHistory):
    def setUp(self) -> None:
        self.start_prometheus(6 * HOUR)
        self.path = self.enterContext(Relay(self.enterContext(Guard(self.prometheus.client)).address))
        self.start_sketchcar(self.path.address.url)
        for user in ("", "known"):
            self.assertEqual(self.ask(user, self.past).source, "local")
        self.assertEqual(self.ask("banned", self.past).status, 403)
        self.path.cut()
        self.sketchcar.wait_until(lambda: self.sketchcar.status()["upstream"]["error"], "the outage to be noticed")

    def ask(self, user: str, when: When) -> Response:
        return self.sketchcar.client.get(*when.request(RATE), {"X-User": user} if user else {})

    def look_up(self, user: str) -> Response:
        times = {"start": seconds_text(self.start), "end": seconds_text(now())}
        return self.sketchcar.client.get("/api/v1/label/pod/values", times, {"X-User": user} if user else {})

    def assert_past_is_served(self) -> None:
        until_now = Range(self.past.start, round_down(now(), MINUTE) + MINUTE, MINUTE)
        for user in ("", "known"):
            self.assert_promise_kept(self.prometheus.client.query(RATE, self.past), self.ask(user, self.past), RATE)
            cut_short = self.ask(user, until_now).successful()
            self.assertIn("Prometheus is out of reach", cut_short.json()["warnings"][0])
            last = round(1000 * max(row["values"][-1][0] for row in cut_short.json()["data"]["result"]))
            self.assertTrue(self.past.end <= last < until_now.end, last)
            expected = self.prometheus.client.query(RATE, Range(until_now.start, last, MINUTE))
            self.assert_promise_kept(expected, cut_short, RATE)
            self.assertEqual(self.ask(user, Instant(now())).status, 503)
            pods = self.look_up(user).successful().json()
            self.assertEqual(pods["data"], ["a", "b", "early", "late"])
            self.assertIn("Prometheus is out of reach", pods["warnings"][0])
        for user in ("banned", "stranger"):
            self.assertEqual([self.ask(user, self.past).status, self.look_up(user).status], [503, 503], user)

    def test_also_after_a_stop_and_a_kill_and_until_prometheus_is_back(self) -> None:
        self.assert_past_is_served()
        for stop in (signal.SIGTERM, signal.SIGKILL):
            self.sketchcar.restart(stop)
            self.assert_past_is_served()
        self.assertNotIn("known", (self.sketchcar.folder / "data/callers").read_text())
        self.path.restore()
        self.sketchcar.wait_until(lambda: self.ask("stranger", self.past).source == "local", "a new caller's access")
        self.assertNotIn("warnings", self.ask("known", Range(self.past.start, now(), MINUTE)).successful().json())
        self.assertEqual(self.ask("banned", self.past).status, 403)
