"""Made-up answers, for testing what judges the real ones."""

import json
from collections.abc import Mapping, Sequence

from testbed.client import Response

EXACT = "relative=0; rank=0; delta=0"
ONE_PERCENT = "relative=0.01; rank=0; delta=0"

Row = tuple[Mapping[str, str], Sequence[tuple[float, object]]]


def answer(*rows: Row, bound: str = EXACT, source: str = "local", infos: Sequence[str] = ("1%",)) -> Response:
    data = {"resultType": "matrix", "result": [{"metric": labels, "values": points} for labels, points in rows]}
    body = json.dumps({"status": "success", "data": data, "infos": infos}).encode()
    return Response(200, {"x-sketchcar-source": source, "x-sketchcar-guarantee": bound}, body, seconds=1)


def single(value: object, bound: str = EXACT) -> Response:
    return answer(({}, [(1, value)]), bound=bound)


def other(result_type: str, result: object) -> Response:
    body = {"status": "success", "data": {"resultType": result_type, "result": result}}
    return Response(200, answer().headers, json.dumps(body).encode())


def failure(status: int, kind: str) -> Response:
    return Response(status, {}, json.dumps({"status": "error", "errorType": kind}).encode())
