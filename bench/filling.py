"""The fill kernel with no socket after it, beside a bare random gather."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import inputs
from harness import BUILD, Figures, Settings, interleave, run
from report import OURS, Line


def rate(index: Path, job: str, threads: int, seconds: float) -> float:
    return float(run(BUILD / "bench-tools/fill", index, job, threads, seconds)[0])


def measure_fill(index: Path, seconds: float) -> Figures:
    one, two = (rate(index, "fill", threads, seconds) for threads in (1, 2))
    return {"rate": one, "scaling": two / one}


def measure_gather(index: Path, seconds: float) -> Figures:
    return {"rate": rate(index, "gather", 1, seconds)}


def fill(settings: Settings) -> Iterator[Line]:
    for shape in ("ml-1m",) if settings.quick else ("ml-1m", "ml-20m"):
        data = inputs.ratings(shape)
        data.index()
        (index,) = data.cache.glob("*.index")
        entries = {
            OURS: partial(measure_fill, index, settings.seconds),
            "bare gather": partial(measure_gather, index, settings.seconds),
        }
        results = interleave(settings, entries)
        yield Line(f"Filling on one thread, {shape}, M rows/s", results, "rate", 1e6)
        yield Line("The same on two threads, times that", results, "scaling")


PARTS = {"fill": fill}
