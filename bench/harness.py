"""Running and timing, for every part of the benchmark."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
WORK = HERE.parent / "build" / "bench"
PEER_PYTHON = HERE.parent / "build" / "peers" / "bin" / "python"
BUILD = Path(os.environ["FEEDERD_BIN"]).parent.parent
CPUS = len(os.sched_getaffinity(0))
MB = 1e6

Figures = dict[str, float]
Entries = Mapping[str, Callable[[], Figures]]
Results = dict[str, list[Figures] | str]
"""Each entry's figures in every round, or why it has none."""


@dataclass
class Settings:
    rounds: int
    seconds: float
    quick: bool
    alone: bool
    reference: Path | None


class Absent(Exception):
    """A peer is not installed, or cannot do the job."""


# A child starts out with its parent's peak memory, so a small parent does the measuring.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status != 0)
"""


def run(*command: object, errors: int | None = None) -> tuple[str, float, float]:
    """A program's output, its seconds, and the peak memory of its largest process in bytes."""
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURE, *map(str, command)], text=True, stderr=errors
    )
    output, _, last_line = printed.rstrip().rpartition("\n")
    seconds, peak = map(float, last_line.split())
    return output, seconds, peak


def run_peer(script: str | Path, *arguments: object) -> Figures:
    """The JSON object that a script prints last among the peers' packages, and its peak memory."""
    try:
        output, _, peak = run(PEER_PYTHON, HERE / script, *arguments, errors=subprocess.PIPE)
    except subprocess.CalledProcessError as failure:
        print(failure.stderr, file=sys.stderr)
        missing = "ModuleNotFoundError" in failure.stderr
        raise Absent("not installed" if missing else "failed") from failure
    figures: Figures = json.loads(output.splitlines()[-1])
    return {"peak": peak} | figures


def memory_of(pid: int) -> float:
    """The bytes that a process has in memory, with its share of those that others have too."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def interleave(settings: Settings, own: Entries, peers: Entries | None = None) -> Results:
    """Measures each in turn, round after round, so that all meet the same state of the machine."""
    entries = {**own, **({} if settings.alone else peers or {})}
    results: Results = {name: [] for name in entries}
    for _ in range(settings.rounds):
        for name, measure in entries.items():
            try:
                if isinstance(rounds := results[name], list):
                    rounds.append(measure())
            except Absent as cause:
                results[name] = str(cause)
    return results
