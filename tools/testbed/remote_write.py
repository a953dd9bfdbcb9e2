"""A remote write 1.0 sender."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import snappy

from testbed.client import Client, Response
from testbed.series import SECOND, Series

HEADERS = {
    "Content-Encoding": "snappy",
    "Content-Type": "application/x-protobuf",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}

# Giving every timestamp a varint of six bytes, which lasts until 2109, lets numpy write all samples at once.
_TIME_BYTES = 6
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("time_tag", "u1"), ("time", "u1", _TIME_BYTES)])
_SAMPLE_HEAD = bytes([2 << 3 | 2, _SAMPLE.itemsize - 2, 1 << 3 | 1])
_LOAD_REQUEST_BYTES = 2 << 20


def varint(number: int) -> bytes:
    septets = bytearray()
    while number > 0x7F:
        septets.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*septets, number])


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited Protobuf field, for numbers below 16."""
    return bytes([number << 3 | 2]) + varint(len(payload)) + payload


def encode_labels(labels: Iterable[tuple[str, str]]) -> bytes:
    return b"".join(field(1, field(1, name.encode()) + field(2, value.encode())) for name, value in labels)


def encode_samples(series: Series) -> bytes:
    if np.any(series.times >> 7 * _TIME_BYTES):
        raise ValueError(f"{series.labels} has a time before 1970 or after 2109")
    septets = (series.times[:, np.newaxis] >> 7 * np.arange(_TIME_BYTES)) & 0x7F
    septets[:, :-1] |= 0x80
    rows = np.empty(len(series.times), _SAMPLE)
    rows["head"], rows["value"], rows["time_tag"], rows["time"] = _SAMPLE_HEAD, series.values, 2 << 3, septets
    return rows.tobytes()


def encode(series: Series) -> bytes:
    """A WriteRequest of one series. Several of them, joined, are a WriteRequest too."""
    return field(1, encode_labels(sorted(series.labels.items())) + encode_samples(series))


def post(client: Client, request: bytes, headers: Mapping[str, str] | None = None) -> Response:
    """Compresses and sends an encoded WriteRequest; `headers` override the usual ones."""
    return client.send("POST", "/api/v1/write", snappy.compress(request), {**HEADERS, **(headers or {})})


def write(client: Client, batch: Iterable[Series]) -> Response:
    """Sends one request, whatever comes of it."""
    return post(client, b"".join(map(encode, batch)))


def load(client: Client, batch: Iterable[Series]) -> None:
    """Sends one whole series after another: the fast way into Prometheus, but not a stream in time order."""
    request = bytearray()
    for series in batch:
        request += encode(series)
        if len(request) >= _LOAD_REQUEST_BYTES:
            post(client, bytes(request)).successful()
            request.clear()
    if request:
        post(client, bytes(request)).successful()


def in_time_order(batch: Sequence[Series], stride: int = 30 * SECOND) -> Iterator[bytes]:
    """Encoded requests that each hold the next `stride` of every series, as a live sender's would."""
    filled = [series for series in batch if len(series.times)]
    first = min(int(series.times[0]) for series in filled)
    last = max(int(series.times[-1]) for series in filled)
    edges = np.arange(first, last + stride + 1, stride)
    columns = [
        (
            encode_labels(sorted(series.labels.items())),
            encode_samples(series),
            (np.searchsorted(series.times, edges) * _SAMPLE.itemsize).tolist(),
        )
        for series in filled
    ]
    for index in range(len(edges) - 1):
        pieces = ((labels, samples[cuts[index] : cuts[index + 1]]) for labels, samples, cuts in columns)
        if request := b"".join(field(1, labels + samples) for labels, samples in pieces if samples):
            yield request


def stream(client: Client, batch: Sequence[Series], stride: int = 30 * SECOND) -> None:
    """Replays `batch` in time order, as fast as the receiver takes it."""
    for request in in_time_order(batch, stride):
        post(client, request).successful()
