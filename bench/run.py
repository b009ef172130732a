"""Measures feederd beside other loaders, in one run on generated data, and prints Markdown."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import feederd

HERE = Path(__file__).parent
WORK = HERE.parent / "build" / "bench"
CACHE = WORK / "cache"
BATCH_SIZES = (65536, 256)
MB = 1e6

Figures = dict[str, float]


# A child starts out with its parent's peak memory, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def run(*command: object) -> tuple[str, float, float]:
    """A program's output, its seconds, and the peak memory of its largest process in bytes."""
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *map(str, command)], text=True
    )
    output, _, last_line = printed.rstrip().rpartition("\n")
    seconds, peak = map(float, last_line.split())
    return output, seconds, peak


def prepare(shape: str) -> tuple[Path, Path]:
    ratings, config = WORK / f"{shape}.csv", WORK / f"{shape}.yaml"
    WORK.mkdir(parents=True, exist_ok=True)
    if not ratings.exists():
        run(sys.executable, HERE / "generate.py", shape, ratings)
    keys = {"kind": "interactions", "path": ratings.name, "min_user_items": 20}
    server = {"cache_dir": CACHE.name, "log_level": "warning"}
    config.write_text(json.dumps({"server": server, "datasets": {"ratings": keys}}))
    return ratings, config


def measure_peer(script: Path, ratings: Path, seconds: float) -> Figures:
    figures = {}
    for batch_size in BATCH_SIZES:
        output, _, peak = run(sys.executable, script, ratings, batch_size, seconds)
        result = json.loads(output)
        figures[f"rate {batch_size}"] = result["samples_per_s"]
        figures |= {"index": result["load_s"], "peak": peak, "pause": result["shuffle_s"]}
    return figures


def delivery_rate(endpoint: str, batch_size: int, seconds: float) -> float:
    """From opening the stream, so that nothing is made before the clock starts."""
    start, samples = time.perf_counter(), 0
    with feederd.Stream("ratings", batch_size=batch_size, endpoint=endpoint) as stream:
        while (elapsed := time.perf_counter() - start) < seconds:
            for batch in stream.steps(65536 // batch_size):
                _ = batch["user"], batch["item"], batch["label"]
                samples += batch.global_valid
    return samples / elapsed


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
    shutil.rmtree(CACHE, ignore_errors=True)
    _, index, peak = run(os.environ["FEEDERD_BIN"], "-c", config, "--index")
    start = time.perf_counter()
    with feederd.serve(config) as daemon:
        figures = {"index": index, "peak": peak, "restart": time.perf_counter() - start}
        figures["stream"] = stream_cost(daemon)
        for batch_size in BATCH_SIZES:
            figures[f"rate {batch_size}"] = delivery_rate(daemon.endpoint, batch_size, seconds)
        return figures | waits(daemon.endpoint)


# figure, label, unit, whether more is better
ROWS = [
    *((f"rate {size}", f"M samples/s at batch {size:,}", 1e6, True) for size in BATCH_SIZES),
    ("index", "Read and index, s", 1, False),
    ("peak", "Peak memory, MB", MB, False),
    ("restart", "Restart from the cache, s", 1, False),
    ("stream", "Each further stream, MB", MB, False),
    ("pause", "Wait for an epoch's first batch, ms", 1e-3, False),
    ("wait", "Wait for any other batch, ms", 1e-3, False),
]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(shape: str, results: dict[str, list[Figures]]) -> None:
    print(f"\n| {shape} shape | " + " | ".join(results) + " |\n|---" + "|---" * len(results) + "|")
    for key, label, unit, more_is_better in ROWS:
        ours = statistics.median(figures[key] for figures in results["feederd"]) / unit
        cells = []
        for name, rounds in results.items():
            values = [figures[key] / unit for figures in rounds if key in figures]
            cell = number(statistics.median(values)) if values else ""
            if len(values) > 1 and name == "feederd":
                cell += f" ({number(min(values))} to {number(max(values))})"
            elif values and name != "feederd":
                ratio = ours / statistics.median(values)
                cell += f" ({number(ratio if more_is_better else 1 / ratio)}x)"
            cells.append(cell)
        print(f"| {label} | " + " | ".join(cells) + " |", flush=True)


def interleave(entries: dict[str, Callable[[], Figures]], rounds: int) -> dict[str, list[Figures]]:
    results: dict[str, list[Figures]] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, measure in entries.items():
            results[name].append(measure())
    return results


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=["ml-1m", "ml-20m"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2, help="for each rate")
    parser.add_argument("--reference", type=Path, help="a loader that is run as baseline.py is")
    parser.add_argument("--alone", action="store_true", help="measure only feederd")
    options = parser.parse_args(arguments)
    peers = {"NumPy baseline": HERE / "baseline.py", "reference": options.reference}
    print(f"{len(os.sched_getaffinity(0))} CPUs; medians of {options.rounds} interleaved rounds.")
    print("In brackets: feederd's range, and how many times better it is than the other.")
    for shape in options.shapes:
        ratings, config = prepare(shape)
        entries: dict[str, Callable[[], Figures]] = {
            "feederd": partial(measure_feederd, config, options.seconds)
        }
        for name, script in peers.items():
            if script and not options.alone:
                entries[name] = partial(measure_peer, script, ratings, options.seconds)
        report(shape, interleave(entries, options.rounds))


if __name__ == "__main__":
    main()
