"""Measures what forwarding adds: the same requests, in turn to Prometheus and through Sketchcar."""

import http.client
import statistics
import time
from contextlib import closing
from urllib.parse import urlencode

from testbed import TestbedError, remote_write
from testbed.client import Range
from testbed.rough import rough_data
from testbed.series import HOUR, MINUTE, SECOND, now, round_down
from testbed.servers import Prometheus, Sketchcar

_PAIRS = 300


def _fetch(connection: http.client.HTTPConnection, target: str) -> tuple[float, int]:
    """Milliseconds and bytes."""
    began = time.perf_counter()
    connection.request("GET", target)
    reply = connection.getresponse()
    size = len(reply.read())
    if reply.status != 200:
        raise TestbedError(f"{target} gave status {reply.status}")
    return (time.perf_counter() - began) * 1000, size


def _report(title: str, target: str, direct: http.client.HTTPConnection, proxied: http.client.HTTPConnection) -> None:
    pairs = [(_fetch(direct, target)[0], _fetch(proxied, target)[0]) for _ in range(_PAIRS)]
    alone = statistics.median(theirs for theirs, _ in pairs)
    added = statistics.median(ours - theirs for theirs, ours in pairs)
    print(f"{title:12} {_fetch(direct, target)[1]:8,} bytes  Prometheus {alone:5.2f} ms  added {added:5.2f} ms")


def main() -> None:
    end = round_down(now(), MINUTE)
    path, parameters = Range(end - HOUR, end, 15 * SECOND).request("requests_total")
    targets = {
        "Label names": "/api/v1/labels",
        "Instant": "/api/v1/query?query=requests_total",
        "Range": f"{path}?{urlencode(parameters)}",
    }
    with Prometheus() as prometheus, Sketchcar({"upstream": {"url": prometheus.address.url}}) as sketchcar:
        remote_write.load(prometheus.client, rough_data(end - HOUR, end, seed=1))
        direct, proxied = (http.client.HTTPConnection(str(each.address)) for each in (prometheus, sketchcar))
        with closing(direct), closing(proxied):
            for title, target in targets.items():
                _report(title, target, direct, proxied)


if __name__ == "__main__":
    main()
