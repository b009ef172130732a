"""Running, timing and reporting, for every benchmark."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import feederd

HERE = Path(__file__).parent
WORK = HERE.parent / "build" / "bench"
CACHE = WORK / "cache"
PEER_PYTHON = HERE.parent / "build" / "peers" / "bin" / "python"
MB = 1e6

Figures = dict[str, float]
Row = tuple[str, str, float, bool]
"""A figure, its label, its unit, and whether more is better."""


@dataclass
class Settings:
    rounds: int
    seconds: float
    alone: bool
    reference: Path | None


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


def run_peer(name: str, *arguments: object) -> tuple[float, float]:
    """The number that peer_<name>.py prints last, and its peak memory."""
    output, _, peak = run(PEER_PYTHON, HERE / f"peer_{name}.py", *arguments)
    return float(output.split()[-1]), peak


def generated(name: str, generator: str, *arguments: object) -> Path:
    """A file that generate_<generator>.py writes, unless it is there already."""
    if not (WORK / name).exists():
        run(sys.executable, HERE / f"generate_{generator}.py", *arguments, WORK / name)
    return WORK / name


def delivery_rate(
    daemon: feederd.Daemon, dataset: str, seconds: float, options: dict[str, Any]
) -> float:
    """Rows a second, from opening the stream, so that nothing is made before the clock starts."""
    start, rows = time.perf_counter(), 0
    with feederd.Stream(dataset, endpoint=daemon.endpoint, **options) as stream:
        while (elapsed := time.perf_counter() - start) < seconds:
            for batch in stream.steps(max(65536 // stream.batch_size, 1)):
                _ = [*batch.values()]
                rows += batch.global_valid
    return rows / elapsed


def write_config(name: str, keys: dict[str, object], threads: int | None = None) -> Path:
    server = {"cache_dir": CACHE.name, "log_level": "warning", "threads": threads}
    config = WORK / f"{name}.yaml"
    config.write_text(json.dumps({"server": server, "datasets": {name: keys}}))
    return config


def index_afresh(config: Path) -> tuple[float, float]:
    """The seconds and the peak memory of `feederd --index`, without a cache."""
    shutil.rmtree(CACHE, ignore_errors=True)
    return run(os.environ["FEEDERD_BIN"], "-c", config, "--index")[1:]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(title: str, rows: Sequence[Row], results: dict[str, list[Figures]]) -> None:
    print(f"\n| {title} | " + " | ".join(results) + " |\n|---" + "|---" * len(results) + "|")
    for key, label, unit, more_is_better in rows:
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


def interleave(
    entries: Mapping[str, Callable[[], Figures]], rounds: int
) -> dict[str, list[Figures]]:
    results: dict[str, list[Figures]] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, measure in entries.items():
            results[name].append(measure())
    return results
