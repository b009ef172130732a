"""Runs and times programs, for every part of the benchmark.

A contender is feederd, a peer (another loader that does the same job) or a bare limit, such as
filling alone. Each is measured once in every round.
"""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

BENCH_DIR = Path(__file__).parent
WORK_DIR = BENCH_DIR.parent / "build" / "bench"
"""Holds the generated data, the caches and the chart."""
PEER_PYTHON = BENCH_DIR.parent / "build" / "peers" / "bin" / "python"
"""The interpreter of the venv that has the peers' packages."""
BUILD_DIR = Path(os.environ["FEEDERD_BIN"]).parent.parent
CPUS = len(os.sched_getaffinity(0))
MB = 1e6

Figures = dict[str, float]
"""What one contender measured in one round, such as {"rate": 2e6}."""
Contenders = Mapping[str, Callable[[], Figures]]
"""From each contender's name to the function that measures it once."""
Results = dict[str, list[Figures] | str]
"""From each contender's name to its figures in every round, or to the reason that it has none."""


@dataclass
class Settings:
    rounds: int
    seconds: float
    """How long each rate is measured for."""
    quick: bool
    """Whether to use small data sets."""
    alone: bool
    """Whether to leave out the peers."""
    reference: Path | None
    """The script of one more peer, which is run as peer_numpy.py is."""
    releases: list[Path]
    """The folders of built releases to measure too."""
    gpu_python: Path
    """An interpreter whose PyTorch has CUDA."""
    gpu_device: str


class Finished(NamedTuple):
    """What is known of a program that has ended."""

    output: str
    seconds: float
    peak_bytes: float
    """The peak resident memory of its largest process."""


class PeerUnavailable(Exception):
    """A peer is not installed, or cannot do the job."""


# Runs a command, then prints its seconds and its peak memory in bytes. A child inherits its
# parent's peak memory, so the parent has to be this small script and not the benchmark itself.
MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status != 0)
"""


def run(*command: object, stderr: int | None = None) -> Finished:
    """Runs a program to its end. Raises CalledProcessError if it fails."""
    printed = subprocess.check_output(
        [sys.executable, "-c", MEASURING_SCRIPT, *map(str, command)], text=True, stderr=stderr
    )
    output, _, last_line = printed.rstrip().rpartition("\n")
    seconds, peak_bytes = map(float, last_line.split())
    return Finished(output, seconds, peak_bytes)


def run_peer(script: str | Path, *arguments: object, python: Path = PEER_PYTHON) -> Figures:
    """Runs a script in the peers' venv, and returns the JSON object on its last line of output.

    The script's peak memory is added as "peak", unless it reports that itself.
    """
    try:
        finished = run(python, BENCH_DIR / script, *arguments, stderr=subprocess.PIPE)
    except subprocess.CalledProcessError as failure:
        print(failure.stderr, file=sys.stderr)
        missing = "ModuleNotFoundError" in failure.stderr
        raise PeerUnavailable("not installed" if missing else "failed") from failure
    figures: Figures = json.loads(finished.output.splitlines()[-1])
    return {"peak": finished.peak_bytes} | figures


def proportional_memory_bytes(pid: int) -> float:
    """A process's resident memory, with each shared page divided among those that map it."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def drop_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def interleave(settings: Settings, ours: Contenders, peers: Contenders | None = None) -> Results:
    """Measures the contenders in turn, round after round, so that noise affects them all alike."""
    contenders = dict(ours)
    if peers and not settings.alone:
        contenders.update(peers)
    results: Results = {name: [] for name in contenders}
    for _ in range(settings.rounds):
        for name, measure in contenders.items():
            rounds = results[name]
            if isinstance(rounds, str):
                continue  # it was unavailable in an earlier round
            try:
                rounds.append(measure())
            except PeerUnavailable as cause:
                results[name] = str(cause)
    return results
