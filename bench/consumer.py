"""Takes a stream's batches as fast as it can: consumer.py CONFIG SECONDS OPTIONS_AS_JSON.

The option "dataset" may hold a mixture's weights.
It prints one JSON object with the rate, and with what the whole machine did meanwhile. It also runs
with the package and the daemon of a release, so it uses only the API that every release has.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import feederd

ROWS_BETWEEN_CLOCK_READS = 1 << 18
TOKENS_BETWEEN_CLOCK_READS = 1 << 24


class MachineCounters(NamedTuple):
    """The first three are in clock ticks, over all CPUs."""

    total: int
    idle: int
    stolen: int
    """By the hypervisor, for other virtual machines."""
    context_switches: int


def read_counters() -> MachineCounters:
    lines = dict(line.split(maxsplit=1) for line in Path("/proc/stat").read_text().splitlines())
    ticks = [int(count) for count in lines["cpu"].split()[:8]]
    _user, _nice, _system, idle, io_wait, _irq, _soft_irq, stolen = ticks
    return MachineCounters(sum(ticks), idle + io_wait, stolen, int(lines["ctxt"]))


def measure(endpoint: str, seconds: float, options: dict[str, Any]) -> dict[str, float]:
    """The clock starts before the stream is opened, so that no batch is filled off the clock."""
    dataset = options.pop("dataset", "data")
    rows = ROWS_BETWEEN_CLOCK_READS
    if "sequence_length" in options:
        rows = TOKENS_BETWEEN_CLOCK_READS // options["sequence_length"]
    before = read_counters()
    start = time.perf_counter()
    with feederd.Stream(dataset, endpoint=endpoint, **options) as stream:
        steps = max(rows // stream.batch_size, 1)
        batches = 0
        while (elapsed := time.perf_counter() - start) < seconds:
            for batch in stream.steps(steps):
                _ = [*batch.values()]  # a trainer would ask for every column
            batches += steps
        after = read_counters()
        real_rows_per_batch = stream.num_samples / len(stream)  # padding does not count
    ticks = after.total - before.total
    return {
        "rate": batches * real_rows_per_batch / elapsed,
        "samples": stream.num_samples,
        "idle": (after.idle - before.idle) / ticks,
        "stolen": (after.stolen - before.stolen) / ticks,
        "switches": (after.context_switches - before.context_switches) / batches,
    }


if __name__ == "__main__":
    with feederd.serve(sys.argv[1]) as daemon:
        print(json.dumps(measure(daemon.endpoint, float(sys.argv[2]), json.loads(sys.argv[3]))))
