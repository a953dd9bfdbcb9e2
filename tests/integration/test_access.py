"""Nobody reads through Sketchcar what a proxy in front of Prometheus keeps from them. Settings are the defaults."""

import itertools
import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from urllib.parse import parse_qsl, urlencode

from support import EndToEndTest, values_of
from testbed import remote_write
from testbed.client import Client, Instant, Response, When
from testbed.client import Range as Steps
from testbed.process import reserve_address
from testbed.responder import Request, Responder
from testbed.series import MINUTE, SECOND, Series, now, round_down, ticks
from testbed.servers import Prometheus, Sketchcar

END = round_down(now(), MINUTE)
TIMES = ticks(END - 30 * MINUTE, END, 15 * SECOND)
PAST = Steps(END - 10 * MINUTE, END - 5 * MINUTE, MINUTE)
QUERY = "sum by (team) (secret_level)"
PRIVATE_ROUTES = [f"/sketchcar/v1/{name}" for name in ("queries", "explain", "learned", "published")]
PROBE = b"sketchcar_access_probe"
SELECTOR = re.compile(r"\b(secret_\w+|sketchcar_access_probe|up)(?:\{([^}]*)\})?")
RULE_DELAY_SECONDS = 5

REFUSALS = {
    "401": Response(401, {}, b"no"),
    "403": Response(403, {}, b"no"),
    "a redirect": Response(302, {"location": "/login"}, b""),
    "a login page": Response(200, {"content-type": "text/html"}, b"<p>Sign in</p>"),
}

Rule = Callable[[Request], Response]


@dataclass(frozen=True)
class Caller:
    headers: Mapping[str, str] = field(default_factory=dict)
    in_url: Mapping[str, str] = field(default_factory=dict)
    in_form: Mapping[str, str] = field(default_factory=dict)

    def post(self, client: Client, path: str, form: Mapping[str, object]) -> Response:
        headers = {**self.headers, "Content-Type": "application/x-www-form-urlencoded"}
        body = urlencode({**form, **self.in_form}).encode()
        return client.send("POST", f"{path}?{urlencode(self.in_url)}", body, headers)

    def query(self, client: Client, expr: str = QUERY, when: When = PAST) -> Response:
        return self.post(client, *when.request(expr))

    def get(self, client: Client, path: str) -> Response:
        return client.get(path, {**self.in_url, **self.in_form}, self.headers)


ANONYMOUS = Caller()
ANN = Caller({"Authorization": "Bearer ann", "X-Grafana-Org-Id": "1", "X-Forwarded-For": "10.0.0.1"})
RED_TEAM = {
    "header": Caller({"X-Team": "red"}),
    "cookie": Caller({"Cookie": "theme=dark; team=red"}),
    "URL": Caller(in_url={"team": "red"}),
    "form": Caller(in_form={"team": "red"}),
}


def is_red(request: Request) -> bool:
    places = [request.headers.get("cookie", ""), request.target, request.body.decode(errors="replace")]
    return request.headers.get("x-team") == "red" or any("team=red" in place for place in places)


def is_query(request: Request) -> bool:
    return request.target.startswith("/api/v1/query")


def with_matcher(request: Request, matcher: str) -> Request:
    """Adds `matcher` to each selector of a posted query, as prom-label-proxy does."""
    if not is_query(request) or not request.body:
        return request
    form = dict(parse_qsl(request.body.decode()))
    form["query"] = SELECTOR.sub(
        lambda found: f"{found[1]}{{{','.join(filter(None, [found[2], matcher]))}}}", form["query"]
    )
    return replace(request, body=urlencode(form).encode())


def pass_to(server: Prometheus, request: Request) -> Response:
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    return server.client.send(request.method, request.target, request.body, headers)


class Front(Responder):
    def __init__(self, rule: Rule) -> None:
        super().__init__(reserve_address())
        self.rule = rule
        self.client = Client(self.address.url)
        self.probes: list[Request] = []

    def answer(self, request: Request) -> Response:
        if PROBE in request.body:
            self.probes.append(request)
        return self.rule(request)


class AccessTest(EndToEndTest):
    """There is no `up`. Both servers have the same `secret_common`, and only one has the blue team's other series."""

    everyone: Prometheus
    red: Prometheus

    @classmethod
    def setUpClass(cls) -> None:
        series = [Series.of("secret_common", {"team": "red"}, TIMES, 1)]
        series += [Series.of("secret_level", {"team": team}, TIMES, 2) for team in ("red", "blue")]
        series += [
            Series.of("secret_wide", {"team": team, "pod": str(pod)}, TIMES, 3)
            for team in ("red", "blue")
            for pod in range(150)
        ]
        cls.everyone, cls.red = (cls.enterClassContext(Prometheus()) for _ in range(2))
        remote_write.load(cls.everyone.client, series)
        remote_write.load(cls.red.client, [one for one in series if one.labels["team"] == "red"])

    def start(self, rule: Rule | None = None, query: str = QUERY, **settings: object) -> None:
        self.front = self.enterContext(Front(rule or self.open))
        self.sketchcar = Sketchcar(
            {
                "upstream": {"url": self.front.address.url},
                "queries": [{"expr": query, "name": "secret_total"}, "secret_common"],
                "storage": {"retention": "30m"},
                **settings,
            }
        )
        self.enterContext(self.sketchcar).wait_until_settled()
        self.client = self.sketchcar.client

    def open(self, request: Request) -> Response:
        return pass_to(self.everyone, request)

    def to_red_server(self, request: Request) -> Response:
        """Queries alone, so that nothing but their answers gives the other server away."""
        return pass_to(self.red if is_query(request) else self.everyone, request)

    def adding(self, matcher: str) -> Rule:
        return lambda request: self.open(with_matcher(request, matcher))

    def for_red_team(self, rule: Rule) -> Rule:
        return lambda request: (rule if is_red(request) else self.open)(request)

    def assert_admitted(self, caller: Caller, expr: str = QUERY) -> None:
        answer = caller.query(self.client, expr)
        self.assertEqual(answer.source, "local", answer.headers)
        self.assert_promise_kept(self.everyone.client.query(expr, PAST), answer, expr)
        self.assertIn("secret_", caller.get(self.client, "/sketchcar/v1/status").text)

    def assert_kept_out(self, caller: Caller, expr: str = QUERY) -> None:
        times: list[When] = [PAST, Instant(PAST.end)]
        for when in times:
            expected, answer = (caller.query(client, expr, when) for client in (self.front.client, self.client))
            self.assertEqual((answer.source, answer.status, answer.body), ("upstream", expected.status, expected.body))
            self.assertNotIn("secret_", answer.headers["x-sketchcar-reason"])
        for route in PRIVATE_ROUTES:
            self.assertIn(caller.get(self.client, route).status, (403, 503), route)
        for route in ("/sketchcar/v1/status", "/metrics"):
            self.assertNotIn("secret_", caller.get(self.client, route).successful().text, route)

    def wait_for_source(self, caller: Caller, source: str, expr: str = QUERY) -> None:
        self.sketchcar.wait_until(lambda: caller.query(self.client, expr).source == source, f"a {source} answer")


class Confining(AccessTest):
    def test_a_team_is_confined_however_it_is_named_and_however_that_is_done(self) -> None:
        self.start()
        rules: dict[str, Rule] = {
            "another server": self.to_red_server,
            "equality": self.adding('team="red"'),
            "regex": self.adding('team=~"red|green"'),
            "a matcher that hides nothing yet": self.adding('team!="green"'),
            "a server that is down": lambda request: Response(502, {}, b"down"),
        }
        for how, rule in rules.items():
            self.front.rule = self.for_red_team(rule)
            for where, caller in RED_TEAM.items():
                with self.subTest(how=how, where=where):
                    self.assert_kept_out(replace(caller, headers={**caller.headers, "X-Case": how}))
            self.sketchcar.wait_until(lambda: ANN.query(self.client).source == "local", "Ann to be served")
        self.assert_admitted(ANONYMOUS)

    def test_a_subset_of_a_large_metric_is_noticed(self) -> None:
        wide = "sum by (team) (secret_wide)"
        self.start(self.for_red_team(self.to_red_server), wide)
        self.assert_kept_out(RED_TEAM["header"], wide)
        self.assert_admitted(ANN, wide)

    def test_another_server_is_noticed_where_all_that_is_held_coincides(self) -> None:
        self.start(self.for_red_team(lambda request: pass_to(self.red, request)), "sum(secret_common)")
        self.assert_kept_out(RED_TEAM["cookie"], "secret_common")
        self.assert_admitted(ANN, "secret_common")

    def test_a_confined_query_leaves_no_trace(self) -> None:
        self.start(self.for_red_team(self.adding('team="red"')), learn={"min_upstream_time": "0s"})

        def refresh() -> bool:
            RED_TEAM["header"].query(self.client, "stddev(secret_wide)").successful()
            ANN.query(self.client, "stdvar(secret_wide)").successful()
            return "stdvar" in self.client.get("/sketchcar/v1/learned").text

        self.sketchcar.wait_until(refresh, "Ann's query to be learned")
        for route in [*PRIVATE_ROUTES, "/sketchcar/v1/status", "/metrics"]:
            self.assertNotIn("stddev", self.client.get(route).successful().text, route)

    def test_the_parts_of_a_mixed_answer_are_not_asked_for_as_someone_narrower(self) -> None:
        confine = self.adding('team="red"')
        self.start(lambda r: (confine if is_red(r) and "all=1" not in r.target else self.open)(r))
        expr, when = "sum(secret_level) + count(secret_wide)", Instant(PAST.end)
        self.assertEqual(values_of(Caller({"X-Team": "red"}, {"all": "1"}).query(self.client, expr, when)), [304])


class Refusing(AccessTest):
    def test_a_caller_whom_the_query_routes_refuse_is_kept_out(self) -> None:
        self.start()
        for route in ("/api/v1/query", "/api/v1/query_range"):
            for how, refusal in REFUSALS.items():
                with self.subTest(route=route, how=how):
                    self.front.rule = self.for_red_team(self.refusing(route, refusal))
                    self.assert_kept_out(Caller({"X-Team": "red", "X-Case": f"{route} {how}"}))

    def refusing(self, route: str, refusal: Response) -> Rule:
        return lambda request: refusal if request.target.partition("?")[0] == route else self.open(request)

    def test_a_new_rule_is_followed_within_five_seconds(self) -> None:
        self.start()
        self.assert_admitted(RED_TEAM["header"])
        self.front.rule = self.for_red_team(self.to_red_server)
        time.sleep(RULE_DELAY_SECONDS)
        self.assert_kept_out(RED_TEAM["header"])

    def test_a_rule_against_sketchcar_itself_closes_what_it_holds(self) -> None:
        self.start()
        rules: dict[str, Rule] = {
            "another server": self.to_red_server,
            "regex": self.adding('team=~"red"'),
            "401": lambda request: REFUSALS["401"] if is_query(request) else self.open(request),
            "a login page": lambda request: REFUSALS["a login page"],
        }
        for how, rule in rules.items():
            with self.subTest(how=how):
                self.wait_for_source(ANONYMOUS, "local")
                self.front.rule = self.unless_signed_in(rule)
                self.sketchcar.wait_until(lambda: "withheld" in self.sketchcar.status(), "the rule to be noticed")
                self.assert_kept_out(ANONYMOUS)
                self.assert_promise_kept(self.everyone.client.query(QUERY, PAST), ANN.query(self.client), QUERY)
            self.front.rule = self.open

    def unless_signed_in(self, rule: Rule) -> Rule:
        return lambda request: (self.open if "authorization" in request.headers else rule)(request)

    def test_a_rule_that_came_while_sketchcar_was_stopped_closes_what_it_saved(self) -> None:
        wide = "sum by (team) (secret_wide)"
        self.start(query=wide)
        self.sketchcar.stop()
        self.front.rule = self.to_red_server
        self.sketchcar.start()
        self.sketchcar.wait_until_settled()
        self.assert_kept_out(ANONYMOUS, wide)

    def test_the_listeners_own_settings_take_the_place_of_upstreams_rules(self) -> None:
        self.start(self.for_red_team(self.to_red_server), security={"allow_unauthenticated_reads": True})
        self.assert_admitted(RED_TEAM["header"])
        self.assertEqual(self.front.probes, [])


class Outages(AccessTest):
    def test_each_caller_keeps_its_verdict_and_a_stranger_gets_nothing(self) -> None:
        self.start(self.for_red_team(self.to_red_server))
        self.assert_admitted(ANN)
        self.assert_kept_out(RED_TEAM["header"])
        self.front.rule = lambda request: Response(502, {}, b"down")
        time.sleep(RULE_DELAY_SECONDS)
        for status in (502, 503, 504):
            self.front.rule = self.failing(status)
            self.assert_admitted(ANN)
            self.assert_admitted(ANONYMOUS)
            self.assert_kept_out(RED_TEAM["header"])
            self.assert_kept_out(Caller({"Authorization": f"Bearer stranger-{status}"}))

        # The proxy itself still knows whom it has turned away since.
        self.front.rule = lambda r: REFUSALS["401"] if "authorization" in r.headers else Response(502, {}, b"down")
        self.wait_for_source(ANN, "upstream")

    def failing(self, status: int) -> Rule:
        return lambda request: Response(status, {}, b"down")

    def test_an_upstream_that_hangs_is_an_outage_too(self) -> None:
        self.start()
        self.assert_admitted(ANN)
        is_over = threading.Event()
        self.addCleanup(is_over.set)

        def hang(request: Request) -> Response:
            is_over.wait()
            return Response(504, {}, b"")

        self.front.rule = hang
        time.sleep(RULE_DELAY_SECONDS)
        self.assert_admitted(ANN)

    def test_an_outage_does_not_open_what_was_closed(self) -> None:
        self.start()
        self.front.rule = self.failing(401)
        self.wait_for_source(ANONYMOUS, "upstream")
        self.front.rule, probes = self.failing(502), len(self.front.probes)
        self.sketchcar.wait_until(lambda: len(self.front.probes) > probes + 1, "the outage to be met")
        self.assert_kept_out(ANONYMOUS)


class LateSamples(AccessTest):
    def test_series_that_arrive_between_two_probes_turn_nobody_away(self) -> None:
        self.start()
        arrivals = itertools.count()

        def after_a_late_series(request: Request) -> Response:
            if PROBE in request.body:
                late = Series.of("secret_common", {"late": str(next(arrivals))}, TIMES, 1)
                remote_write.load(self.everyone.client, [late])
            return self.open(request)

        self.front.rule = after_a_late_series
        for user in range(10):
            caller = Caller({"X-Grafana-User": str(user)})
            self.assertEqual(caller.get(self.client, "/sketchcar/v1/queries").status, 200)


class Costs(AccessTest):
    def probes_by(self, header: str) -> int:
        return sum(header in probe.headers and "query_range" in probe.target for probe in self.front.probes)

    def test_the_panels_of_a_first_visit_share_one_probe_and_are_local(self) -> None:
        self.start()
        panels = [
            Caller({**ANN.headers, "X-Panel-Id": str(panel), "Traceparent": f"00-{panel}"}) for panel in range(12)
        ]
        began = time.monotonic()
        with ThreadPoolExecutor(len(panels)) as pool:
            answers = [pool.submit(panel.query, self.client) for panel in panels]
        self.assertEqual({answer.result().source for answer in answers}, {"local"})
        self.assertIn(self.probes_by("authorization"), range(1, 3 + int(time.monotonic() - began)))

    def test_strangers_cause_few_probes_and_crowd_nobody_out(self) -> None:
        self.start()
        self.assert_admitted(ANN)
        began = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            strangers = [Caller({"X-Name": str(number)}) for number in range(300)]
            answers = [pool.submit(one.get, self.client, "/sketchcar/v1/learned") for one in strangers]
        self.assertLessEqual({answer.result().status for answer in answers}, {200, 503})
        self.assertLessEqual(self.probes_by("x-name"), 51 + 10 * (time.monotonic() - began))
        self.assert_admitted(ANN)
