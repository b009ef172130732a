"""Measures what parts save a reload, and what they cost the first indexing."""

import gzip
import json
import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import inputs
from harness import BUILD_DIR, WORK_DIR, Figures, Settings, interleave, run
from inputs import DATASET, Input
from report import FEEDERD, Line
from token_indexing import TOKENIZER

FILES = 100
TINY_FILES = 5000
FOLDER = WORK_DIR / "parts"
CACHE = FOLDER / "cache"
DAYS = FOLDER / "days"


@dataclass
class Case:
    label: str
    data: Input
    """Its one file is cut into many."""
    has_header: bool = False
    is_compressed: bool = False


def cut_into_files(case: Case, count: int) -> list[Path]:
    """Writes files of about equal size to DAYS, and returns them in order."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    DAYS.mkdir(parents=True)
    source = case.data.path
    suffix = source.suffix + (".gz" if case.is_compressed else "")
    paths = [DAYS / f"{number:05}{suffix}" for number in range(count)]
    with source.open("rb") as lines:
        header = lines.readline() if case.has_header else b""
        for number, path in enumerate(paths, 1):
            end = source.stat().st_size * number // count
            content = header + lines.read(max(end - lines.tell(), 0)) + lines.readline()
            path.write_bytes(gzip.compress(content, 1) if case.is_compressed else content)
    return paths


def indexing_seconds(case: Case, keep_parts: bool = True) -> float:
    """What earlier steps have left for the disk to do is not counted."""
    keys = case.data.dataset_config | {"path": str(DAYS), "keep_parts": keep_parts}
    server = {"cache_dir": str(CACHE), "log_level": "warning"} | case.data.server_config
    config = FOLDER / "config.yaml"
    config.write_text(json.dumps({"server": server, "datasets": {DATASET: keys}}))
    os.sync()
    return run(BUILD_DIR / "bin/feederd", "-c", config, "--index").seconds


def copying_seconds() -> float:
    """To copy the index and sync the copy, which is about the least that a reload can take."""
    [index] = CACHE.glob("*.index")
    os.sync()
    start = time.perf_counter()
    with index.open("rb") as source, (CACHE / "copy").open("wb") as copy:
        shutil.copyfileobj(source, copy, 1 << 20)
        copy.flush()
        os.fsync(copy.fileno())
    return time.perf_counter() - start


def measure(case: Case, new_file: Path) -> Figures:
    waiting = new_file.rename(FOLDER / new_file.name)
    shutil.rmtree(CACHE, ignore_errors=True)
    plain = indexing_seconds(case, keep_parts=False)
    shutil.rmtree(CACHE)
    first = indexing_seconds(case)
    waiting.rename(new_file)
    reload = indexing_seconds(case)
    copy = copying_seconds()
    return {"first": first, "cost": first / plain, "reload": reload / first, "copy": copy / first}


def lines_of(settings: Settings, case: Case, files: int) -> Iterator[Line]:
    new_file = cut_into_files(case, files + 1)[-1]
    try:
        results = interleave(settings, {FEEDERD: partial(measure, case, new_file)})
    finally:
        shutil.rmtree(FOLDER)
    yield Line(f"Indexing {case.label} in {files:,} files, s", results, "first")
    yield Line("That time, times the time without parts", results, "cost")
    yield Line("A reload with one more file, % of that time", results, "reload", 0.01)
    yield Line("A bare copy of the index, % of that time", results, "copy", 0.01)


def parts(settings: Settings) -> Iterator[Line]:
    megabytes = 50 if settings.quick else 500
    rows = 1_000_000 if settings.quick else 10_000_000
    text = inputs.documents(megabytes, TOKENIZER)
    table = inputs.table("csv", megabytes)
    clicks = inputs.clicks(rows)
    cases = [
        Case(f"{megabytes} MB of text as tokens", text),
        Case(f"a table of {megabytes} MB of CSV", table),
        Case("the same table in gzip", table, is_compressed=True),
        Case(f"{rows // 10**6} M clicks in CSV", clicks, has_header=True),
        Case("the same clicks in gzip", clicks, has_header=True, is_compressed=True),
    ]
    with inputs.removed_afterwards(text, table):
        for case in cases:
            yield from lines_of(settings, case, FILES)
    tiny = Case("100,000 clicks", inputs.clicks(100_000), has_header=True)
    yield from lines_of(settings, tiny, TINY_FILES)


PARTS = {"parts": parts}
