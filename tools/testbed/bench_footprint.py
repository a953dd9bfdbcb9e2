"""What the servers consume: time and CPU for Sketchcar's backfill, and memory and disk."""

import time
from contextlib import suppress

from testbed import TestbedError
from testbed.bench_servers import LOAD_PATIENCE_SECONDS, Stack, cpu_seconds
from testbed.bench_table import Table
from testbed.process import Server


def backfill(stack: Stack) -> Table:
    """Starts Sketchcar, and returns once it holds the history."""
    sketchcar = stack.sketchcar
    began, cpu_before = time.perf_counter(), cpu_seconds(stack.prometheus)
    sketchcar.start()
    sketchcar.wait_until(lambda: sketchcar.status()["settled"], "backfill", LOAD_PATIENCE_SECONDS)
    seconds = (time.perf_counter() - began, cpu_seconds(sketchcar), cpu_seconds(stack.prometheus) - cpu_before)
    if not (samples := sketchcar.status()["backfill"]["samples"]):
        raise TestbedError("Sketchcar settled without fetching a sample")
    rows = [
        ["Backfill", "Time", "Sketchcar's CPU", "Prometheus's CPU"],
        [f"{samples:,} samples", *(f"{each:,.1f} s" for each in seconds)],
        ["For a sample", *(f"{each / samples * 1e9:,.0f} ns" for each in seconds)],
    ]
    return Table(rows, "From Sketchcar's start until it has settled.", 1)


def _disk_bytes(server: Server) -> int:
    total = 0
    for path in server.folder.glob("*/**/*"):
        with suppress(FileNotFoundError):  # Merges go on meanwhile.
            total += 512 * path.stat().st_blocks
    return total


def footprint(stack: Stack) -> Table:
    servers = stack.servers()
    measures = {
        "Resident": [server.memory_bytes("VmRSS") for server in servers],
        "Resident, without mapped files": [server.memory_bytes("RssAnon") for server in servers],
        "Resident, at the peak": [server.memory_bytes("VmHWM") for server in servers],
        "Disk, with the log": [stack.sketchcar.status()["storage"]["disk_bytes"], *map(_disk_bytes, servers[1:])],
    }
    rows = [[title, *(f"{size / 1e6:,.0f} MB" for size in sizes)] for title, sizes in measures.items()]
    return Table([["Memory and disk", *stack.names()], *rows], "After all the queries. Peaks include loading.", 1)
