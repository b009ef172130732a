"""One feeder for many: memory, fairness among 512 streams, and what each transport carries."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import feederd
import inputs
from harness import BUILD, HERE, MB, Figures, Settings, interleave, memory_of, run_peer
from inputs import NAME
from report import OURS, Line

JOBS, STREAMS, PAUSED, SECONDS = 8, 512, 64, 6
TRANSPORTS = {"ipc": "ipc", "tcp": "loopback TCP", "curve": "loopback TCP with keys"}
WIDE_ROWS = ["shape=pairwise", "negatives=0", "history=250", "batch_size=512"]


def crowd(endpoint: str, streams: int, paused: int, seconds: int) -> list[list[float]]:
    command = [BUILD / "bench-tools/crowd", streams, paused, seconds, NAME]
    command += ["batch_size=1024", "negatives=400", f"endpoint={endpoint}"]
    printed = subprocess.check_output(list(map(str, command)), text=True)
    return [list(map(float, line.split())) for line in printed.splitlines()]


def byte_rate(endpoint: str, seconds: float, *flags: str) -> float:
    command = [str(BUILD / "bin/feederctl"), "--json", "-e", endpoint, *flags, "bench", NAME]
    printed = subprocess.check_output([*command, *WIDE_ROWS, f"seconds={seconds}"])
    return float(json.loads(printed)["bytes_per_second"])


def loopback() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def measure_transports(config: Path, seconds: float) -> Figures:
    with feederd.serve(config, listen=loopback()) as daemon:
        figures = {"tcp": byte_rate(daemon.endpoint, seconds)}
    with tempfile.TemporaryDirectory() as folder:
        key = f"{folder}/key"
        subprocess.check_output([BUILD / "bin/feederctl", "keygen", key])
        os.mkdir(f"{folder}/authorized")
        shutil.copy(f"{key}.pub", f"{folder}/authorized")
        with feederd.serve(
            config,
            listen=loopback(),
            secret_key_file=f"{key}.key",
            authorized_keys=f"{folder}/authorized",
        ) as daemon:
            flags = f"--server-key={key}.pub", f"--secret-key-file={key}.key"
            return figures | {"curve": byte_rate(daemon.endpoint, seconds, *flags)}


def measure(config: Path, seconds: float) -> Figures:
    with feederd.serve(config) as daemon:
        figures = {
            str(n): sum(crowd(daemon.endpoint, n, 0, max(int(seconds), 1))[0]) for n in (2, 64)
        }
        before, after = crowd(daemon.endpoint, STREAMS, PAUSED, SECONDS)
        figures["ipc"] = byte_rate(daemon.endpoint, seconds)
    figures |= {"512": sum(before), "slowest": min(before) / statistics.mean(before)}
    figures["kept"] = sum(after[PAUSED:]) / sum(before[PAUSED:])
    return figures | measure_transports(config, seconds)


def ranks(settings: Settings) -> Iterator[Line]:
    config = inputs.ratings("ml-1m").config()
    results = interleave(settings, {OURS: partial(measure, config, settings.seconds)})
    for count in (2, 64, STREAMS):
        yield Line(
            f"{count} ranks in C, 400 negatives a pair, M rows/s in all", results, str(count), 1e6
        )
    yield Line("The slowest of those, % of their mean", results, "slowest", 0.01)
    best = STREAMS / (STREAMS - PAUSED)
    label = f"With {PAUSED} stopped, the others' rate, % of before (at best {best:.0%})"
    yield Line(label, results, "kept", 0.01)
    for name, label in TRANSPORTS.items():
        yield Line(f"Wide rows to C over {label}, MB/s", results, name, MB)


def shared_memory(config: Path) -> Figures:
    """Of the daemon and of every job's whole process."""
    with feederd.serve(config) as daemon, ExitStack() as stack:
        pids = [daemon.pid]
        for seed in range(JOBS):
            command = [sys.executable, str(HERE / "job.py"), daemon.endpoint, str(seed)]
            job = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert stack.enter_context(job).stdout and job.stdout and job.stdout.readline()
            pids.append(job.pid)
        return {"held": sum(map(memory_of, pids))}


def own_memory(ratings: Path) -> Figures:
    return {"held": JOBS * run_peer("peer_numpy.py", ratings, 65536, 0.5)["held"]}


def jobs(settings: Settings) -> Iterator[Line]:
    data = inputs.ratings("ml-20m")
    own = {OURS: partial(shared_memory, data.config())}
    results = interleave(settings, own, {"pandas and NumPy": partial(own_memory, data.path)})
    yield Line(f"{JOBS} jobs on ml-20m, memory in all, MB", results, "held", MB, False)


PARTS = {"ranks": ranks, "jobs": jobs}
