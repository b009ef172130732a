"""Pairwise batches, with uniform and with popularity negatives, beside RecBole's loader."""

from functools import partial
from pathlib import Path

import feederd
from harness import Figures, Settings, delivery_rate, interleave, report, run_peer
from interactions import prepare

BATCH_SIZE, ALPHA, SAMPLERS = 2048, 0.75, ("uniform", "popularity")
ROWS = [(sampler, f"M rows/s, sampler={sampler!r}", 1e6, True) for sampler in SAMPLERS]


def measure_feederd(config: Path, seconds: float) -> Figures:
    options = {"batch_size": BATCH_SIZE, "shape": "pairwise", "negatives": 1, "alpha": ALPHA}
    with feederd.serve(config) as daemon:
        return {
            sampler: delivery_rate(daemon, "ratings", seconds, options | {"sampler": sampler})
            for sampler in SAMPLERS
        }


def measure_recbole(ratings: Path, seconds: float) -> Figures:
    return {s: run_peer("recbole", ratings, s, ALPHA, BATCH_SIZE, seconds)[0] for s in SAMPLERS}


def compare(settings: Settings) -> None:
    ratings, config = prepare("ml-1m")
    entries = {"feederd": partial(measure_feederd, config, settings.seconds)}
    if not settings.alone:
        entries["RecBole"] = partial(measure_recbole, ratings, settings.seconds)
    report("Pairwise, ml-1m shape", ROWS, interleave(entries, settings.rounds))
