"""Seeded, well-typed PromQL over the data of rough.py, whose answers Prometheus itself gives repeatably.

Prometheus adds floats in no fixed order and breaks ties by chance. So each expression carries what is known of its
values, and whatever would magnify their last bit (a rounding, an equality, a difference) is kept away from it.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Vector:
    text: str
    labels: frozenset[str] = frozenset()  # Those that tell its series apart.
    is_noisy: bool = False  # The last bits depend on the order of additions, or on the maths library.
    is_signed: bool = False
    is_whole: bool = False  # Small integers, whose sums are exact in any order.
    is_distinct: bool = False  # No two values tie, and no sum of them cancels.

    def mapped(self, text: str, *, adds_noise: bool = False, is_signed: bool | None = None) -> "Vector":
        signed = self.is_signed if is_signed is None else is_signed
        return Vector(text, self.labels, self.is_noisy or adds_noise, signed)

    @property
    def can_be_added(self) -> bool:
        return not self.is_signed or self.is_whole or self.is_distinct


_POD = frozenset({"pod", "zone"})
_REQUESTS = Vector("requests_total", _POD | {"route", "code"}, is_whole=True)
_BUCKETS = Vector("duration_seconds_bucket", _POD | {"le"}, is_whole=True)
_COUNTERS = (
    _REQUESTS,
    _REQUESTS,
    Vector("cpu_seconds_total", _POD, is_distinct=True),
    Vector("seldom_total", frozenset({"every"}), is_whole=True),
)
_GAUGES = (
    Vector("temperature", _POD, is_signed=True, is_distinct=True),
    Vector("latency_seconds", _POD),
    Vector("queue_length", _POD, is_whole=True),
    Vector("special", _POD, is_signed=True),
    Vector("pod_info", _POD | {"team"}, is_whole=True),
    Vector("odd", frozenset({"path"}), is_signed=True, is_whole=True),
    Vector("unplanned", _POD, is_whole=True),
)
METRICS = sorted({metric.text for metric in (*_COUNTERS, *_GAUGES, _BUCKETS)} - {"unplanned"})

_FILTERS = {
    "pod": ('="pod-1"', '=~"pod-[0-4]"', '!~"pod-(0|3|7)"', '!="pod-2"', '=~"pod-[4-8]"'),
    "zone": ('="a"', '!="b"', '=~"a|c"', '=~".*"', '=""'),
    "route": ('="/a"', '!="/a"', '=~"/.+"'),
    "code": ('=~"5.."', '="200"', '!~"2.*"'),
    "team": ('="team-1"', '!="team-0"'),
    "path": ('=""', '=~".+"', '!~"two.*"'),
    "every": ('="5m"', '!="4m"'),
    "le": ('!="0.5"', '!="-1"', '=~".+"'),
}
_WINDOWS = ("15s", "31s", "1m", "1m15s", "2m", "3m", "4m7s", "5m", "10m", "10m15s", "17m1ms", "20m", "30m", "30m15s")
_OFFSETS = ("7s", "15s", "1m", "1m30s", "5m", "11m", "-1m", "-20s")
# Each step divides five minutes, so that data which ends on such a time is read alike on any day.
_SUBQUERIES = ("2m:15s", "5m:1m", "7m:", "10m:30s", "3m10s:20s", "15m:1m15s", "10m:5m", "1m:12s")
_QUANTILES = ("0", "0.1", "0.5", "0.75", "0.9", "0.99", "1")
_THRESHOLDS = ("0.0537193", "0.917331", "2.371937", "19.37191")  # No sum or rate lands on one.
_ORDERINGS = (">", "<", ">=", "<=")
_TRIGONOMETRY = ("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
_DATES = ("minute", "hour", "day_of_week", "day_of_month", "day_of_year", "days_in_month", "month", "year")


def random_query(seed: str, variant: int = 0) -> str:
    """The variants of one seed differ as a dashboard's do: in filters, windows and numbers."""
    return _Writer(seed, variant).query()


class _Writer:
    def __init__(self, seed: str, variant: int) -> None:
        self._shape = random.Random(seed)
        self._usual = random.Random(f"{seed} details")
        self._varied = random.Random(f"{seed} variant {variant}") if variant else None

    def query(self) -> str:
        vector = self._vector(self._shape.choice((0, 1, 1, 2, 2, 3, 4)))
        return self._shape.choice(("{}",) * 12 + ("sort({})", "sort_desc({})", "scalar({})")).format(vector.text)

    def _detail(self, choices: Sequence[str]) -> str:
        usual = self._usual.choice(choices)
        return self._varied.choice(choices) if self._varied and self._varied.random() < 0.4 else usual

    def _chance(self, share: float) -> bool:
        return self._shape.random() < share

    def _some(self, labels: frozenset[str]) -> frozenset[str]:
        return frozenset(label for label in sorted(labels) if self._chance(0.4))

    def _vector(self, depth: int) -> Vector:
        if depth == 0:
            leaves = (self._selector, self._range_function, self._long_quantile, self._histogram)
            return self._shape.choices(leaves, (4, 9, 3, 1))[0]()
        rules: dict[Callable[[Vector], Vector], int] = {
            self._aggregation: 9,
            self._ranking: 2,
            self._function: 3,
            self._with_number: 3,
            self._join: 4,
            self._set_operation: 2,
            self._subquery: 3,
            self._relabelling: 1,
        }
        return self._shape.choices(list(rules), list(rules.values()))[0](self._vector(depth - 1))

    def _select(self, metric: Vector, windows: Sequence[str] = ()) -> str:
        filtered = [label for label in sorted(metric.labels) if self._chance(0.2)]
        filters = ", ".join(label + self._detail(_FILTERS[label]) for label in filtered)
        window = f"[{self._detail(windows)}]" if windows else ""
        return metric.text + (f"{{{filters}}}" if filters else "") + window + self._shift()

    def _shift(self) -> str:
        offset = f" offset {self._detail(_OFFSETS)}" if self._chance(0.2) else ""
        return offset + (self._shape.choice((" @ start()", " @ end()")) if self._chance(0.02) else "")

    def _selector(self) -> Vector:
        metric = self._shape.choice(_GAUGES + _COUNTERS[1:])
        text = self._select(metric)
        if self._chance(0.06):
            return Vector(f"(time() - timestamp({text}))", metric.labels, is_signed=True)
        if self._chance(0.04):
            return Vector(f"{self._shape.choice(_DATES)}(timestamp({text}))", metric.labels, is_whole=True)
        return replace(metric, text=text)

    def _range_function(self) -> Vector:
        if self._chance(0.4):
            metric = self._shape.choice(_COUNTERS)
            name = self._shape.choice(("rate", "rate", "increase", "irate"))
            return metric.mapped(f"{name}({self._select(metric, _WINDOWS)})", adds_noise=True)
        metric = self._shape.choice(_GAUGES + _COUNTERS[1:])
        return self._over_time(metric, self._select(metric, _WINDOWS))

    def _long_quantile(self) -> Vector:
        """What sketches serve, so that the operations above it work on intervals."""
        metric = self._shape.choice(_GAUGES[:4])
        window = self._select(metric, _WINDOWS[-5:] + ("15m", "25m"))
        return metric.mapped(f"quantile_over_time({self._detail(_QUANTILES)}, {window})")

    def _subquery(self, inner: Vector) -> Vector:
        return self._over_time(inner, f"({inner.text})[{self._detail(_SUBQUERIES)}]{self._shift()}")

    def _over_time(self, of: Vector, window: str) -> Vector:
        names = ["min", "max", "last", "count", "present", "absent", "quantile", "quantile"]
        names += ["sum", "sum", "avg", "avg"] if of.can_be_added else []
        names += [] if of.is_noisy else ["stddev", "stdvar", "changes", "resets", "delta", "idelta"]
        names += ["deriv", "predict_linear"] if of.is_distinct and not of.is_noisy else []
        names += ["rate", "increase", "irate"] if of.is_whole or of in _GAUGES[:2] else []
        match name := self._shape.choice(names):
            case "min" | "max" | "last":
                return replace(of, text=f"{name}_over_time({window})")
            case "count" | "present":
                return Vector(f"{name}_over_time({window})", of.labels, is_whole=True)
            case "absent":
                return Vector(f"absent_over_time({window})", is_whole=True)
            case "changes" | "resets":
                return Vector(f"{name}({window})", of.labels, is_whole=True)
            case "quantile":
                return of.mapped(f"quantile_over_time({self._detail(_QUANTILES)}, {window})")
            case "sum" | "avg":
                is_whole = of.is_whole and name == "sum"
                return replace(of, text=f"{name}_over_time({window})", is_noisy=not is_whole, is_whole=is_whole)
            case "stddev" | "stdvar":
                return of.mapped(f"{name}_over_time({window})", adds_noise=True, is_signed=False)
            case "predict_linear":
                return of.mapped(f"predict_linear({window}, 600)", adds_noise=True, is_signed=True)
        return of.mapped(f"{name}({window})", adds_noise=True, is_signed=True)

    def _histogram(self) -> Vector:
        buckets, labels = f"rate({self._select(_BUCKETS, _WINDOWS)})", _POD
        if self._chance(0.7):
            labels = self._some(_POD)
            buckets = f"sum by ({_listed(labels | {'le'})}) ({buckets})"
        # A rank on the very edge of an empty bucket would jump across it.
        rank = self._detail(("0.371937", "0.917331", "0.993719"))
        return Vector(f"histogram_quantile({rank}, {buckets})", labels, is_noisy=True, is_signed=True)

    def _aggregation(self, of: Vector) -> Vector:
        kept = self._some(of.labels)
        grouping = f"without ({_listed(of.labels - kept)})" if self._chance(0.25) else f"by ({_listed(kept)})"
        names = ["min", "max", "count", "group", "quantile"]
        names += ["sum"] * 5 + ["avg"] * 2 if of.can_be_added else []
        names += [] if of.is_noisy else ["stddev", "stdvar"]
        names += ["count_values"] if of.is_whole and not of.is_signed and "value" not in of.labels else []
        name = self._shape.choice(names)
        grouped = replace(of, text=f"{name} {grouping} ({of.text})", labels=kept)
        match name:
            case "count" | "group":
                return Vector(grouped.text, kept, is_whole=True)
            case "count_values":
                return Vector(f'count_values {grouping} ("value", {of.text} % 5)', kept | {"value"}, is_whole=True)
            case "quantile":
                return grouped.mapped(f"quantile {grouping} ({self._detail(_QUANTILES)}, {of.text})")
            case "stddev" | "stdvar":
                return grouped.mapped(grouped.text, adds_noise=True, is_signed=False)
            case "sum" | "avg" if name == "avg" or not of.is_whole:
                return replace(grouped, is_noisy=True, is_whole=False)
        return grouped

    def _ranking(self, of: Vector) -> Vector:
        name, kept = self._shape.choice(("topk", "bottomk")), self._some(of.labels)
        text = f"{name} by ({_listed(kept)}) ({self._detail(('1', '2', '3', '5'))}, {of.text})"
        if of.is_distinct:
            return replace(of, text=text)
        # The last value to be chosen is the same whichever series had it.
        return replace(of, text=f"{'min' if name == 'topk' else 'max'} by ({_listed(kept)}) ({text})", labels=kept)

    def _function(self, of: Vector) -> Vector:
        if self._chance(0.1):
            return Vector(f"absent({of.text})", is_whole=True)
        if of.is_noisy or self._chance(0.4):
            form = self._shape.choice(
                ("abs({})", "clamp({}, 0.05, 7)", "clamp_min({}, 1)", "clamp_max({}, 2)", "sqrt(abs({}))", "(-{})")
                if of.can_be_added
                else ("abs({})", "clamp({}, 0.05, 7)", "clamp_min({}, 1)", "(-{})")
            )
            return of.mapped(form.format(of.text), is_signed=of.is_signed or form == "(-{})")
        if self._chance(0.5):
            form = self._shape.choice(("ceil({})", "floor({})", "round({})", "round({}, 0.5)", "sgn({})"))
            return of.mapped(form.format(of.text))
        name = self._shape.choice(("exp", "ln", "log2", "log10", "sqrt", "deg", "rad", *_TRIGONOMETRY))
        # Libraries differ in where they overflow and in how they reduce a huge angle.
        return of.mapped(f"{name}(clamp({of.text}, -50, 50))", adds_noise=True, is_signed=True)

    def _with_number(self, of: Vector) -> Vector:
        if self._chance(0.5):
            is_repeatable = not of.is_noisy
            operator = self._shape.choice(_ORDERINGS + (("==", "!=") if is_repeatable else ()))
            number = self._detail(("0", "1", "2", "0.05") if is_repeatable else _THRESHOLDS)
            left, right = (number, of.text) if self._chance(0.2) else (of.text, number)
            if self._chance(0.3):
                return Vector(f"({left} {operator} bool {right})", of.labels, is_whole=True)
            return replace(of, text=f"({left} {operator} {right})")
        forms = ["({} * 8)", "({} / 60)", "(pi() * {})", "({} + 0.917331)", "(19.37191 - {})"]
        forms += [] if of.is_noisy else ["({} % 7)", "({} * scalar(count(pod_info)))", "({} - time() % 60)"]
        forms += [] if of.is_signed else ["(1 / {})", "({} ^ 2)", "({} atan2 3)"]
        form = self._shape.choice(forms)
        is_inexact = "^" in form or "atan2" in form
        return of.mapped(form.format(of.text), adds_noise=is_inexact, is_signed=of.is_signed or " - " in form)

    def _join(self, many: Vector) -> Vector:
        one = self._vector(self._shape.choice((0, 0, 1)))
        shared = many.labels & one.labels
        if shared != one.labels:
            one = replace(one, text=f"max by ({_listed(shared)}) ({one.text})", labels=shared)
        is_noisy, is_signed = many.is_noisy or one.is_noisy, many.is_signed or one.is_signed
        operators = ["*"] if many.can_be_added and one.can_be_added or not is_noisy else []
        operators += [] if is_signed else ["/", "/", "+"]
        operators += [] if is_noisy else ["-", "+", "==", "!=", "> bool", *_ORDERINGS]
        if not operators:
            return many
        operator, on = self._shape.choice(operators), f"on ({_listed(shared)})"
        if shared == many.labels:
            matching = self._shape.choice((on, on, "", "ignoring (job)"))
            text = f"({many.text} {operator} {matching} {one.text})"
        elif self._chance(0.7):
            text = f"({many.text} {operator} {on} group_left () {one.text})"
        else:
            text = f"({one.text} {operator} {on} group_right () {many.text})"
        return Vector(text, many.labels, is_noisy, is_signed or operator == "-")

    def _set_operation(self, left: Vector) -> Vector:
        right, operator = self._vector(self._shape.choice((0, 1))), self._shape.choice(("and", "unless", "or"))
        if operator == "or" and self._chance(0.3):
            right = Vector("vector(0)", is_whole=True)
        matching = f"on ({_listed(self._some(left.labels & right.labels))})" if self._chance(0.7) else ""
        text = f"({left.text} {operator} {matching} {right.text})"
        if operator != "or":
            return replace(left, text=text)
        return Vector(
            text, left.labels | right.labels, left.is_noisy or right.is_noisy, left.is_signed or right.is_signed
        )

    def _relabelling(self, of: Vector) -> Vector:
        if "made" in of.labels:
            return of
        forms = (
            'label_replace({}, "made", "n$1", "pod", "pod-([0-5])")',
            'label_join({}, "made", "-", "zone", "code")',
        )
        return replace(of, text=self._shape.choice(forms).format(of.text), labels=of.labels | {"made"})


def _listed(labels: frozenset[str]) -> str:
    return ", ".join(sorted(labels))
