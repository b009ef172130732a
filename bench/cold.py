"""Measures a table whose index is four times the daemon's memory, and a warm stream beside it.

The daemon runs in a cgroup of its own, below that of the benchmark. Where none can be made, the
index is only dropped from the page cache before each measurement, and the labels say so.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import feederd
import inputs
from harness import (
    BUILD_DIR,
    MB,
    WORK_DIR,
    Figures,
    Settings,
    drop_from_page_cache,
    interleave,
    run,
)
from isolation import read_for
from report import FEEDERD, LIMIT_PREFIX, Line

ROWS = 4_800_000
ROW_BYTES = 256
COLUMNS = ROW_BYTES // 4 - 1
"""With the label. A record also has a head of 4 bytes."""
TIMES_MEMORY = 4
PAGE_BYTES = 4096
SETTLING_SECONDS = 1
ORDERS = {
    "shuffled": "",
    "blocks": "shuffle_block=1024",
    "large blocks": "shuffle_block=32768 shuffle_window=8",
    "unshuffled": "shuffle=false",
}
"""From a name to the options of the cold stream."""
SMALL_BUNDLES = "max_streams=16384"
CGROUP_ROOT = Path("/sys/fs/cgroup")


@dataclass
class Setup:
    """What one build is measured with."""

    build: Path
    config: Path
    cache: Path
    cgroup: Path | None

    @property
    def index(self) -> Path:
        return max(self.cache.glob("*.index"), key=lambda path: path.stat().st_size)

    def evict(self) -> None:
        """Pages count for the cgroup that reads them, so the daemon must read them all itself."""
        for path in self.cache.glob("*.index"):
            drop_from_page_cache(path)


def own_memory_cgroup() -> tuple[Path, str]:
    """The folder of this process's cgroup, and the name of a memory limit's file there."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    if "memory" in paths:
        return CGROUP_ROOT / "memory" / paths["memory"].lstrip("/"), "memory.limit_in_bytes"
    return CGROUP_ROOT / paths[""].lstrip("/"), "memory.max"


@contextmanager
def limited_cgroup(limit_bytes: int) -> Iterator[Path | None]:
    """None if the system refuses."""
    parent, limit_file = own_memory_cgroup()
    folder = parent / f"feederd-bench-{os.getpid()}"
    try:
        try:
            folder.mkdir()
            with (folder / limit_file).open("r+") as limit:
                limit.write(str(limit_bytes))
            refusal = None
        except OSError as error:
            refusal = error
            print(f"cold: cannot limit the daemon's memory: {error}", file=sys.stderr)
        yield None if refusal else folder
    finally:
        if folder.exists():
            folder.rmdir()


@contextmanager
def running(*command: object) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(list(map(str, command))) as process:
        try:
            yield process
            assert process.poll() is None, f"{command} has ended"
        finally:
            process.terminate()


@contextmanager
def daemon_of(setup: Setup, *settings: str) -> Iterator[tuple[str, int]]:
    """The endpoint and the process id of a daemon that has verified its indexes."""
    setup.evict()
    with tempfile.TemporaryDirectory() as folder:
        endpoint = f"ipc://{folder}/socket"
        command = [setup.build / "bin/feederd", "-c", setup.config, "--set", f"listen={endpoint}"]
        command += [word for setting in settings for word in ("--set", setting)]
        if setup.cgroup:
            script = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
            command = ["sh", "-c", script, setup.cgroup, *command]
        elif setup.build == BUILD_DIR:
            command += ["--set", f"index_memory={setup.index.stat().st_size // TIMES_MEMORY}"]
        with running(*command) as daemon:
            while any(
                dataset["state"] != "ready" or "progress" in dataset
                for dataset in feederd.status(endpoint=endpoint)["datasets"]
            ):
                time.sleep(0.05)
            if not setup.cgroup:
                setup.evict()
            yield endpoint, daemon.pid


def cold_counts(endpoint: str, pid: int) -> tuple[float, float, float]:
    """The time, the rows that the cold stream has sent, and the bytes that the daemon has read."""
    streams = feederd.status(endpoint=endpoint)["streams"]
    rows = sum(stream["samples_sent"] for stream in streams if stream["dataset"] == "cold")
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return time.perf_counter(), rows, int(counts["read_bytes"])


def measure_order(setup: Setup, order: str, seconds: float) -> Figures:
    # Rows are counted by the bundle, and a release would take seconds for one of the usual size.
    is_slow = order == "shuffled" and setup.build != BUILD_DIR
    settings = [SMALL_BUNDLES] if is_slow else []
    with (
        daemon_of(setup, *settings) as (endpoint, pid),
        feederd.Stream("warm", batch_size=4096, endpoint=endpoint) as warm,
    ):
        read_for(warm, 0.3)
        alone = read_for(warm, seconds / 2)
        command = [setup.build / "bin/feederctl", "-e", endpoint, "bench", "cold", "seconds=600"]
        with running(*command, "batch_size=128", *ORDERS[order].split()):
            beside = read_for(warm, SETTLING_SECONDS + seconds / 2)
            before = cold_counts(endpoint, pid)
            time.sleep(seconds)
            after = cold_counts(endpoint, pid)
    elapsed, rows, bytes_read = (end - start for start, end in zip(before, after, strict=True))
    rows = max(rows, 1)  # a stream that has stalled still gets a ratio
    figures = {
        "rows": rows / elapsed,
        "bytes": rows * ROW_BYTES / elapsed,
        "read": bytes_read / rows,
        "share": beside["rate"] / alone["rate"],
    }
    return {f"{order} {name}": value for name, value in figures.items()}


def measure_build(setup: Setup, seconds: float) -> Figures:
    """A release has no shuffle by blocks."""
    figures: Figures = {}
    for order in ORDERS:
        if "blocks" not in order or setup.build == BUILD_DIR:
            figures |= measure_order(setup, order, seconds)
    return figures


def measure_disk(index: Path, seconds: float) -> Figures:
    """Its limit for a shuffle is in pages a second, as if each row took one from the disk."""
    tool = BUILD_DIR / "bench-tools/disk"
    sequential = float(run(tool, index, "sequential", 1 << 20, 8, seconds).output)
    pages = float(run(tool, index, "random", PAGE_BYTES, 128, seconds).output) / PAGE_BYTES
    in_runs = {f"{order} bytes": sequential for order in ORDERS if order != "shuffled"}
    return {"shuffled rows": pages} | in_runs


def prepare(build: Path, name: str, table: inputs.Input) -> Setup:
    sources = {"cold": table, "warm": inputs.ratings("ml-1m")}
    datasets = {
        key: data.dataset_config | {"path": str(data.path)} for key, data in sources.items()
    }
    cache = table.cache / name
    server = {"cache_dir": str(cache), "log_level": "warning"}
    if build == BUILD_DIR:
        server["verify_first"] = "1024G"  # so that no verifying goes on during a measurement
    config = WORK_DIR / f"cold-{name}.yaml"
    config.write_text(json.dumps({"server": server, "datasets": datasets}))
    run(build / "bin/feederd", "-c", config, "--index")
    return Setup(build, config, cache, None)


def cold(settings: Settings) -> Iterator[Line]:
    table = inputs.Input(f"digits-{ROWS}.csv", "digits", (ROWS, COLUMNS), {"kind": "table"})
    with inputs.removed_afterwards(table):
        setups = {FEEDERD: prepare(BUILD_DIR, "today", table)}
        for release in settings.releases:
            setups[f"feederd {release.name}"] = prepare(release / "build", release.name, table)
        index = setups[FEEDERD].index
        size = index.stat().st_size
        with limited_cgroup(size // TIMES_MEMORY) as cgroup:
            contenders = {f"{LIMIT_PREFIX}disk": partial(measure_disk, index, settings.seconds)}
            for name, setup in setups.items():
                setup.cgroup = cgroup
                contenders[name] = partial(measure_build, setup, settings.seconds * 4 / 3)
            results = interleave(settings, contenders)

    memory = f"in {size / TIMES_MEMORY / MB:.0f} MB" if cgroup else "evicted first, with no limit"
    data = f"A table of {size / MB:,.0f} MB, {memory}"
    yield Line(f"{data}: shuffled, thousand rows/s", results, "shuffled rows", 1000)
    yield Line("KB read for a row of 256 bytes", results, "shuffled read", 1000, False)
    yield Line("With shuffle_block=1024, MB/s of rows", results, "blocks bytes", MB)
    yield Line("KB read for a row there", results, "blocks read", 1000, False)
    yield Line("With 8 blocks of 32,768 rows, MB/s of rows", results, "large blocks bytes", MB)
    yield Line("KB read for a row there", results, "large blocks read", 1000, False)
    yield Line("Unshuffled, MB/s of rows", results, "unshuffled bytes", MB)
    for order in ORDERS:
        label = f"A warm stream beside it ({order}), % of its rate alone"
        yield Line(label, results, f"{order} share", 0.01)


PARTS = {"cold": cold}
