"""Measures how fast batches are filled when no consumer follows, beside a bare random gather."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import inputs
from harness import BUILD_DIR, Figures, Settings, interleave, run
from report import FEEDERD, Line

POINTWISE = {"batch_size": 65536, "negatives": 4}


def rows_per_second(
    index: Path, job: str, threads: int, seconds: float, options: dict[str, Any] = POINTWISE
) -> float:
    """Runs fill.c, whose job is "fill", "ring" or "gather"."""
    words = [f"{name}={value}" for name, value in options.items()]
    return float(run(BUILD_DIR / "bench-tools/fill", index, job, threads, seconds, *words).output)


def measure_fill(index: Path, seconds: float) -> Figures:
    one_thread = rows_per_second(index, "fill", 1, seconds)
    two_threads = rows_per_second(index, "fill", 2, seconds)
    return {"rate": one_thread, "scaling": two_threads / one_thread}


def measure_gather(index: Path, seconds: float) -> Figures:
    return {"rate": rows_per_second(index, "gather", 1, seconds)}


def fill(settings: Settings) -> Iterator[Line]:
    for shape in ("ml-1m",) if settings.quick else ("ml-1m", "ml-20m"):
        index = inputs.ratings(shape).index_file()
        contenders = {
            FEEDERD: partial(measure_fill, index, settings.seconds),
            "bare gather": partial(measure_gather, index, settings.seconds),
        }
        results = interleave(settings, contenders)
        yield Line(f"Filling on one thread, {shape}, M rows/s", results, "rate", 1e6)
        yield Line(f"Speed-up on two threads, {shape}", results, "scaling")


PARTS = {"fill": fill}
