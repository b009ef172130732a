"""Indexing and delivering interactions, beside other loaders."""

import json
import statistics
import sys
import time
from functools import partial
from pathlib import Path

import feederd
from harness import (
    HERE,
    MB,
    Figures,
    Settings,
    delivery_rate,
    generated,
    index_afresh,
    interleave,
    report,
    run,
    write_config,
)

BATCH_SIZES = (65536, 256)


def prepare(shape: str) -> tuple[Path, Path]:
    ratings = generated(f"{shape}.csv", "ratings", shape)
    keys: dict[str, object] = {"kind": "interactions", "path": ratings.name, "min_user_items": 20}
    return ratings, write_config("ratings", keys)


def measure_peer(script: Path, ratings: Path, seconds: float) -> Figures:
    figures = {}
    for batch_size in BATCH_SIZES:
        output, _, peak = run(sys.executable, script, ratings, batch_size, seconds)
        result = json.loads(output)
        figures[f"rate {batch_size}"] = result["samples_per_s"]
        figures |= {"index": result["load_s"], "peak": peak, "pause": result["shuffle_s"]}
    return figures


def waits(endpoint: str) -> Figures:
    """The mean wait for an epoch's first batch and for any other, with no work between them."""
    first: list[float] = []
    other: list[float] = []
    with feederd.Stream("ratings", batch_size=65536, endpoint=endpoint) as stream:
        next(stream.steps(1))
        while len(first) < min(50, 10_000 // len(stream)):
            start = time.perf_counter()
            batch = next(stream.steps(1))
            (other if batch.step else first).append(time.perf_counter() - start)
    return {"pause": statistics.mean(first), "wait": statistics.mean(other)}


def private_memory(pid: int) -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon"))


def stream_cost(daemon: feederd.Daemon, count: int = 32) -> float:
    """The daemon's private memory for each further stream, with every ring full."""
    streams, before = [], 0.0
    for added in (1, count):
        before = private_memory(daemon.pid)
        for _ in range(added):
            streams.append(feederd.Stream("ratings", batch_size=65536, endpoint=daemon.endpoint))
            next(streams[-1].steps(1))
        time.sleep(0.5)
    cost = (private_memory(daemon.pid) - before) / count
    for stream in streams:
        stream.close()
    return cost


def measure_feederd(config: Path, seconds: float) -> Figures:
    index, peak = index_afresh(config)
    start = time.perf_counter()
    with feederd.serve(config) as daemon:
        figures = {"index": index, "peak": peak, "restart": time.perf_counter() - start}
        figures["stream"] = stream_cost(daemon)
        for batch_size in BATCH_SIZES:
            figures[f"rate {batch_size}"] = delivery_rate(
                daemon, "ratings", seconds, {"batch_size": batch_size}
            )
        return figures | waits(daemon.endpoint)


ROWS = [
    *((f"rate {size}", f"M samples/s at batch {size:,}", 1e6, True) for size in BATCH_SIZES),
    ("index", "Read and index, s", 1, False),
    ("peak", "Peak memory, MB", MB, False),
    ("restart", "Restart from the cache, s", 1, False),
    ("stream", "Each further stream, MB", MB, False),
    ("pause", "Wait for an epoch's first batch, ms", 1e-3, False),
    ("wait", "Wait for any other batch, ms", 1e-3, False),
]


def compare(shape: str, settings: Settings) -> None:
    ratings, config = prepare(shape)
    entries = {"feederd": partial(measure_feederd, config, settings.seconds)}
    peers = {"NumPy baseline": HERE / "baseline.py", "reference": settings.reference}
    for name, script in peers.items():
        if script and not settings.alone:
            entries[name] = partial(measure_peer, script, ratings, settings.seconds)
    report(f"{shape} shape", ROWS, interleave(entries, settings.rounds))
