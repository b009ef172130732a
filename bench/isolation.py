"""Measures what a light stream suffers from its neighbours: its rate, and its longest wait."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import feederd
import inputs
from harness import BENCH_DIR, BUILD_DIR, WORK_DIR, Figures, Settings, interleave
from report import FEEDERD, Line

POPULAR = "ratings split=test sampler=popularity negatives=1000"
NEIGHBOURS = {
    "1,000 evaluation negatives by popularity, batch 1,024": f"{POPULAR} batch_size=1024",
    "the same at batch 30,000": f"{POPULAR} batch_size=30000",
    "batches of 250 MB": "ratings batch_size=19000000",
    "rows of 40 M negatives each": "graph negatives=40000000 exclude=known batch_size=1",
    "chunks of triples with 200 M masks each": (
        "graph negatives=12000 chunk_size=16384 batch_size=16384 mask_known=true"
    ),
}
"""From a label to the arguments of `feederctl bench`."""
SECONDS_ALIVE = 2.5
SECONDS_DEAD = 1.5
DATASETS = 200
RAGGED_RANKS = 64


def read_until(stream: feederd.Stream, is_over: Callable[[], bool]) -> Figures:
    start = last = time.perf_counter()
    longest_wait = 0.0
    for count, _ in enumerate(stream.steps(), 1):
        now = time.perf_counter()
        longest_wait = max(longest_wait, now - last)
        if count % 64 == 0 and is_over():
            break
        last = time.perf_counter()
    return {"rate": count / (now - start), "wait": longest_wait}


def read_for(stream: feederd.Stream, seconds: float) -> Figures:
    end = time.monotonic() + seconds
    return read_until(stream, lambda: time.monotonic() > end)


def write_config(more_datasets: dict[str, inputs.Input]) -> Path:
    sources = {"light": inputs.ratings("ml-1m")} | more_datasets
    datasets = {
        name: source.dataset_config | {"path": str(source.path)} for name, source in sources.items()
    }
    server = {"cache_dir": str(WORK_DIR / "cache/isolation"), "log_level": "warning"}
    config = WORK_DIR / "isolation.yaml"
    config.write_text(json.dumps({"server": server, "datasets": datasets}))
    return config


@contextmanager
def light_stream(config: Path) -> Iterator[tuple[feederd.Daemon, feederd.Stream]]:
    with (
        feederd.serve(config) as daemon,
        feederd.Stream("light", batch_size=4096, endpoint=daemon.endpoint) as stream,
    ):
        read_for(stream, 0.3)
        yield daemon, stream


def measure_neighbour(config: Path, arguments: str) -> Figures:
    """The neighbour opens, reads and is killed, all while the light stream is being timed."""
    with light_stream(config) as (daemon, stream):
        alone = read_for(stream, 1)
        command = [str(BUILD_DIR / "bin/feederctl"), "-e", daemon.endpoint, "bench"]
        with subprocess.Popen(
            [*command, *arguments.split(), "seconds=600", "timeout=600"]
        ) as other:
            alive = read_for(stream, SECONDS_ALIVE)
            assert other.poll() is None
            other.kill()
            dead = read_for(stream, SECONDS_DEAD)
    return {
        "share": min(alive["rate"], dead["rate"]) / alone["rate"],
        "wait": max(alive["wait"], dead["wait"]),
    }


def measure_ragged_opens(config: Path) -> Figures:
    with light_stream(config) as (daemon, stream):
        script = BENCH_DIR / "ragged_ranks.py"
        with subprocess.Popen(
            [sys.executable, script, daemon.endpoint, str(RAGGED_RANKS)]
        ) as ranks:
            figures = read_until(stream, lambda: ranks.poll() is not None)
        assert ranks.returncode == 0
    return figures


def measure_reload(config: Path) -> Figures:
    with light_stream(config) as (daemon, stream), ExitStack() as others:
        for number in range(DATASETS):
            other = feederd.Stream(f"data{number}", batch_size=4096, endpoint=daemon.endpoint)
            others.enter_context(other)
        read_for(stream, 1)
        start = time.monotonic()
        os.kill(daemon.pid, signal.SIGHUP)
        longest_wait = 0.0
        while True:
            longest_wait = max(longest_wait, read_for(stream, 0.5)["wait"])
            datasets = feederd.status(endpoint=daemon.endpoint)["datasets"]
            if not any("progress" in dataset for dataset in datasets):
                return {"wait": longest_wait, "seconds": time.monotonic() - start}


def neighbours(settings: Settings) -> Iterator[Line]:
    config = write_config({"ratings": inputs.ratings("ml-20m"), "graph": inputs.graph("fb15k-237")})
    for label, arguments in NEIGHBOURS.items():
        results = interleave(settings, {FEEDERD: partial(measure_neighbour, config, arguments)})
        yield Line(f"Beside {label}, % of its rate alone", results, "share", 0.01)
        yield Line("Its longest wait there, ms", results, "wait", 0.001)
    results = interleave(settings, {FEEDERD: partial(measure_ragged_opens, config)})
    label = f"Its longest wait while {RAGGED_RANKS} ragged streams open on 20 M rows, ms"
    yield Line(label, results, "wait", 0.001)


def reload(settings: Settings) -> Iterator[Line]:
    config = write_config({f"data{n}": inputs.ratings("ml-1m") for n in range(DATASETS)})
    results = interleave(settings, {FEEDERD: partial(measure_reload, config)})
    label = f"Its longest wait in a reload of {DATASETS} unchanged datasets with a stream each, ms"
    yield Line(label, results, "wait", 0.001)
    yield Line("The time that this reload takes, s", results, "seconds")


PARTS = {"neighbours": neighbours, "reload": reload}
