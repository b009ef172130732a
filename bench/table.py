"""Indexing tables, beside XGBoost's loader and pyarrow's CSV reader."""

import os
import sys
from functools import partial
from pathlib import Path

from harness import (
    HERE,
    MB,
    Figures,
    Settings,
    generated,
    index_afresh,
    interleave,
    report,
    run,
    write_config,
)

MEGABYTES = 500
THREADS = sorted({1, len(os.sched_getaffinity(0))})
PEERS = {"csv": ["xgboost", "pyarrow"], "libsvm": ["xgboost"]}
ROWS = [
    *((f"rate {threads}", f"MB/s, threads: {threads}", MB, True) for threads in THREADS),
    ("peak", "Peak memory, MB", MB, False),
    ("small peak", "The same for a tenth of the file", MB, False),
]


def prepare(form: str, megabytes: int) -> Path:
    return generated(f"table-{megabytes}.{form}", "table", form, megabytes)


def read(loader: str, path: Path, threads: int) -> tuple[float, float]:
    """Seconds and peak memory."""
    if loader == "feederd":
        return index_afresh(write_config("table", {"kind": "table", "path": path.name}, threads))
    limit = f"OMP_NUM_THREADS={threads}"
    output, _, peak = run(
        "env", limit, sys.executable, HERE / "read_table.py", loader, path, threads
    )
    return float(output.split()[-1]), peak


def measure(loader: str, path: Path, small: Path) -> Figures:
    figures = {"small peak": read(loader, small, THREADS[-1])[1]}
    for threads in THREADS:
        seconds, figures["peak"] = read(loader, path, threads)
        figures[f"rate {threads}"] = path.stat().st_size / seconds
    return figures


def compare(form: str, settings: Settings) -> None:
    path, small = prepare(form, MEGABYTES), prepare(form, MEGABYTES // 10)
    entries = {
        loader: partial(measure, loader, path, small)
        for loader in ["feederd", *([] if settings.alone else PEERS[form])]
    }
    report(f"{MEGABYTES} MB of {form}", ROWS, interleave(entries, settings.rounds))
