"""Running, timing and reporting, for every benchmark."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

HERE = Path(__file__).parent
WORK = HERE.parent / "build" / "bench"
CACHE = WORK / "cache"
MB = 1e6

Figures = dict[str, float]
Row = tuple[str, str, float, bool]
"""A figure, its label, its unit, and whether more is better."""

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


def interleave(entries: dict[str, Callable[[], Figures]], rounds: int) -> dict[str, list[Figures]]:
    results: dict[str, list[Figures]] = {name: [] for name in entries}
    for _ in range(rounds):
        for name, measure in entries.items():
            results[name].append(measure())
    return results
