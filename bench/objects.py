"""Measures indexing from an S3 server on loopback, beside the same files on the disk.

Each layout is measured with the server on the same CPUs, where its work counts against feederd's
rate, and then with half of the CPUs for each, as if the server were on another machine.
"""

import contextlib
import importlib
import os
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import inputs
from harness import BENCH_DIR, CPUS, MB, WORK_DIR, Figures, Settings, interleave
from inputs import DATASET, Input
from report import FEEDERD, LIMIT_PREFIX, Line

CONNECTIONS = 16
RANGE_BYTES = 4 << 20
SMALL_OBJECT_BYTES = 500_000


@dataclass
class Located(Input):
    """A table that exists already, at a path or a URL."""

    location: str = ""

    def datasets(self) -> dict[str, dict[str, Any]]:
        return {DATASET: self.dataset_config | {"path": self.location}}


def measure_indexing(location: str, size_bytes: int) -> Figures:
    data = Located("objects", "", (), {"kind": "table"}, location=location)
    _, seconds, peak_bytes = data.index()
    shutil.rmtree(data.cache)
    return {"rate": size_bytes / seconds, "peak": peak_bytes}


def measure_download(server: Any, prefix: str) -> Figures:
    """Fetches all objects in ranges, on several connections, and drops the bytes."""
    from pyarrow.fs import FileSelector

    def fetch(job: tuple[Any, int]) -> int:
        file, offset = job
        return len(file.read_at(RANGE_BYTES, offset))

    start = time.perf_counter()
    listed = server.files.get_file_info(FileSelector(server.url(prefix).removeprefix("s3://")))
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        files = pool.map(server.files.open_input_file, [entry.path for entry in listed])
        jobs = ((file, offset) for file in files for offset in range(0, file.size(), RANGE_BYTES))
        size_bytes = sum(pool.map(fetch, jobs))
    return {"rate": size_bytes / (time.perf_counter() - start)}


def write_whole(table: Path, folder: Path) -> None:
    os.link(table, folder / "table.csv")


def write_small_parts(table: Path, folder: Path) -> None:
    with table.open("rb") as rows:
        parts = iter(partial(rows.readlines, SMALL_OBJECT_BYTES), [])
        for number, lines in enumerate(parts):
            (folder / f"{number:06}.csv").write_bytes(b"".join(lines))


def write_parquet(table: Path, folder: Path) -> None:
    from pyarrow import csv, parquet

    rows = csv.read_csv(table, csv.ReadOptions(autogenerate_column_names=True))
    parquet.write_table(rows, folder / "table.parquet", use_dictionary=False)


LAYOUTS = {
    "one CSV object": write_whole,
    "CSV objects of 0.5 MB": write_small_parts,
    "one Parquet object": write_parquet,
}


def hold_to(pid: int, cpus: list[int]) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(ProcessLookupError):  # it has ended
            os.sched_setaffinity(int(thread.name), cpus)


@contextlib.contextmanager
def cpus_divided(server: Any) -> Iterator[None]:
    """Gives half of the CPUs to the server, and the rest to this process and those it starts."""
    cpus = sorted(os.sched_getaffinity(0))
    hold_to(server.process.pid, cpus[: len(cpus) // 2])
    hold_to(os.getpid(), cpus[len(cpus) // 2 :])
    try:
        yield
    finally:
        hold_to(os.getpid(), cpus)


def measure_layout(settings: Settings, server: Any, name: str, folder: Path) -> Iterator[Line]:
    LAYOUTS[name](inputs.table("csv", 50 if settings.quick else 500).path, folder)
    size_bytes = sum(path.stat().st_size for path in folder.iterdir())
    url = server.put_folder(folder.name, folder)
    contenders = {
        FEEDERD: partial(measure_indexing, url, size_bytes),
        f"{LIMIT_PREFIX}local files": partial(measure_indexing, str(folder), size_bytes),
        f"{LIMIT_PREFIX}download": partial(measure_download, server, folder.name),
    }
    results = interleave(settings, contenders)
    yield Line(f"Indexing {name} from S3, MB/s", results, "rate", MB)
    yield Line("Its peak memory, MB", results, "peak", MB, more_is_better=False)
    if CPUS > 1:
        with cpus_divided(server):
            results = interleave(settings, contenders)
        yield Line("The same with the server on its own half of the CPUs", results, "rate", MB)


def objects(settings: Settings) -> Iterator[Line]:
    sys.path.append(str(BENCH_DIR.parent / "tests"))
    support = importlib.import_module("support.objects.server")
    if not support.MINIO.exists():
        print(f"objects: left out, as there is no {support.MINIO}", file=sys.stderr)
        return
    for name in LAYOUTS:
        with (
            support.ObjectServer(WORK_DIR) as server,
            mock.patch.dict(os.environ, server.environment),
        ):
            folder = server.folder / "local"
            folder.mkdir()
            yield from measure_layout(settings, server, name, folder)


PARTS = {"objects": objects}
