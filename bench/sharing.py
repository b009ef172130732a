"""Measures one daemon with many clients: memory, fairness, and the speed of each transport."""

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
from typing import Any

import feederd
import inputs
from harness import (
    BENCH_DIR,
    BUILD_DIR,
    MB,
    Figures,
    Settings,
    interleave,
    proportional_memory_bytes,
    run_peer,
)
from inputs import DATASET
from report import FEEDERD, Line

JOBS = 8
NODE_RANKS = 8
# The fairness run reads STREAMS streams, then pauses PAUSED of them and reads the others again.
STREAMS = 512
PAUSED = 64
FAIRNESS_SECONDS = 6
TRANSPORTS = {
    "shm": "shared memory",
    "socket": "an ipc socket",
    "tcp": "loopback TCP",
    "curve": "loopback TCP with keys",
}
CROWD_OPTIONS = ["batch_size=1024", "negatives=400"]
# Rows that are large and cheap to fill, so that the transport is what limits the rate.
WIDE_ROW_OPTIONS = ["shape=pairwise", "negatives=0", "history=250", "batch_size=512"]


def run_crowd(
    endpoint: str,
    streams: int,
    paused: int,
    seconds: int,
    options: list[str] = CROWD_OPTIONS,
    processes: int = 1,
) -> list[list[float]]:
    """Each stream's rows a second, from crowd.c. With paused streams, a second list follows.

    With several processes, each has that many streams, and their lists follow one another.
    """
    command = [BUILD_DIR / "bench-tools/crowd", streams, paused, seconds, DATASET]
    command += [*options, f"endpoint={endpoint}"]
    with ExitStack() as stack:
        starts, outputs = [], []
        for _ in range(processes):
            crowd = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            stack.enter_context(crowd)
            assert crowd.stdin and crowd.stdout
            has_opened = crowd.stdout.readline()
            assert has_opened
            starts.append(crowd.stdin)
            outputs.append(crowd.stdout)
        for start in starts:
            start.close()
        lists = [list(map(float, line.split())) for output in outputs for line in output]
    assert len(lists) == processes * (2 if paused else 1)
    return lists


def bytes_per_second(endpoint: str, seconds: float, *flags: str, transport: str = "auto") -> float:
    command = [str(BUILD_DIR / "bin/feederctl"), "--json", "-e", endpoint, *flags, "bench", DATASET]
    command += [*WIDE_ROW_OPTIONS, f"seconds={seconds}", f"transport={transport}"]
    printed = subprocess.check_output(command)
    return float(json.loads(printed)["bytes_per_second"])


def free_loopback_endpoint() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def measure_transports(config: Path, seconds: float) -> Figures:
    with feederd.serve(config, listen=free_loopback_endpoint()) as daemon:
        figures = {"tcp": bytes_per_second(daemon.endpoint, seconds)}
    with tempfile.TemporaryDirectory() as folder:
        key = f"{folder}/key"
        subprocess.check_output([BUILD_DIR / "bin/feederctl", "keygen", key])
        os.mkdir(f"{folder}/authorized")
        shutil.copy(f"{key}.pub", f"{folder}/authorized")
        with feederd.serve(
            config,
            listen=free_loopback_endpoint(),
            secret_key_file=f"{key}.key",
            authorized_keys=f"{folder}/authorized",
        ) as daemon:
            flags = f"--server-key={key}.pub", f"--secret-key-file={key}.key"
            return figures | {"curve": bytes_per_second(daemon.endpoint, seconds, *flags)}


def measure_ranks(config: Path, seconds: float) -> Figures:
    with feederd.serve(config) as daemon:
        figures = {}
        for streams in (2, 64):
            rates = run_crowd(daemon.endpoint, streams, 0, max(int(seconds), 1))[0]
            figures[str(streams)] = sum(rates)
        before, after = run_crowd(daemon.endpoint, STREAMS, PAUSED, FAIRNESS_SECONDS)
        for transport in ("shm", "socket"):
            figures[transport] = bytes_per_second(daemon.endpoint, seconds, transport=transport)
    figures |= {str(STREAMS): sum(before), "slowest": min(before) / statistics.mean(before)}
    figures["after_pause"] = sum(after[PAUSED:]) / sum(before[PAUSED:])
    return figures | measure_transports(config, seconds)


def ranks(settings: Settings) -> Iterator[Line]:
    config = inputs.ratings("ml-1m").write_config()
    results = interleave(settings, {FEEDERD: partial(measure_ranks, config, settings.seconds)})
    for count in (2, 64, STREAMS):
        yield Line(
            f"{count} ranks in C, 400 negatives a pair, M rows/s in all", results, str(count), 1e6
        )
    yield Line(f"The slowest of the {STREAMS} ranks, % of the mean rate", results, "slowest", 0.01)
    best = STREAMS / (STREAMS - PAUSED)
    label = f"The other ranks' rate once {PAUSED} are stopped, % of before (ideally {best:.0%})"
    yield Line(label, results, "after_pause", 0.01)
    for name, label in TRANSPORTS.items():
        yield Line(f"Wide rows to C over {label}, MB/s", results, name, MB)


def measure_node(config: Path, seconds: float, **server_keys: Any) -> Figures:
    with feederd.serve(config, **server_keys) as daemon:
        (rates,) = run_crowd(daemon.endpoint, NODE_RANKS, 0, max(int(seconds), 1), WIDE_ROW_OPTIONS)
    return {"rate": sum(rates)}


def node(settings: Settings) -> Iterator[Line]:
    """The ranks of one GPU machine. More I/O threads help only where they have cores to run on."""
    config = inputs.ratings("ml-1m").write_config()
    contenders = {FEEDERD: partial(measure_node, config, settings.seconds)}
    for threads in (1, 2, 4):
        server_keys = {"listen": free_loopback_endpoint(), "io_threads": threads}
        name = f"{FEEDERD} by TCP, io_threads: {threads}"
        contenders[name] = partial(measure_node, config, settings.seconds, **server_keys)
    label = f"{NODE_RANKS} ranks in C, wide rows, M rows/s in all"
    yield Line(label, interleave(settings, contenders), "rate", 1e6)


def measure_shared_memory(config: Path) -> Figures:
    """The memory of the daemon plus that of every job's whole process."""
    with feederd.serve(config) as daemon, ExitStack() as stack:
        pids = [daemon.pid]
        for seed in range(JOBS):
            command = [sys.executable, str(BENCH_DIR / "job.py"), daemon.endpoint, str(seed)]
            job = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            stack.enter_context(job)
            assert job.stdout
            has_read_batches = job.stdout.readline()
            assert has_read_batches
            pids.append(job.pid)
        return {"held": sum(map(proportional_memory_bytes, pids))}


def measure_separate_memory(ratings: Path) -> Figures:
    """Without a daemon, every job holds a copy of the data, so one is measured and multiplied."""
    return {"held": JOBS * run_peer("peer_numpy.py", ratings, 65536, 0.5)["held"]}


def jobs(settings: Settings) -> Iterator[Line]:
    data = inputs.ratings("ml-20m")
    ours = {FEEDERD: partial(measure_shared_memory, data.write_config())}
    results = interleave(
        settings, ours, {"pandas and NumPy": partial(measure_separate_memory, data.path)}
    )
    yield Line(
        f"{JOBS} jobs on ml-20m, memory in all, MB", results, "held", MB, more_is_better=False
    )


PARTS = {"ranks": ranks, "node": node, "jobs": jobs}
