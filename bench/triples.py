"""Filtered negatives beside PyKEEN's, and indexing a large graph."""

from functools import partial
from pathlib import Path

import feederd
from harness import (
    Figures,
    Settings,
    delivery_rate,
    generated,
    index_afresh,
    interleave,
    report,
    run_peer,
    write_config,
)

BATCH_SIZE, NEGATIVES, LARGE = 1024, 64, 10_000_000
FILTERS = {"exclude": "known", "mask_known": True}
ROWS = [
    *((key, f"M negatives/s, {key}={value!r}", 1e6, True) for key, value in FILTERS.items()),
    ("index", "Index 10 M triples, s", 1, False),
    ("peak", "Its peak memory, bytes a triple", LARGE, False),
]


def config_for(path: Path) -> Path:
    return write_config("graph", {"kind": "triples", "path": path.name})


def measure_feederd(small: Path, large: Path, seconds: float) -> Figures:
    figures = dict(zip(("index", "peak"), index_afresh(config_for(large)), strict=True))
    with feederd.serve(config_for(small)) as daemon:
        for key, value in FILTERS.items():
            options = {"batch_size": BATCH_SIZE, "negatives": NEGATIVES, key: value}
            figures[key] = NEGATIVES * delivery_rate(daemon, "graph", seconds, options)
    return figures


def measure_pykeen(small: Path, seconds: float) -> Figures:
    return dict.fromkeys(FILTERS, run_peer("pykeen", small, BATCH_SIZE, NEGATIVES, seconds)[0])


def compare(settings: Settings) -> None:
    small, large = (generated(f"{s}.tsv", "graph", s) for s in ("fb15k-237", "graph-10m"))
    entries = {"feederd": partial(measure_feederd, small, large, settings.seconds)}
    if not settings.alone:
        entries["PyKEEN"] = partial(measure_pykeen, small, settings.seconds)
    report("Triples", ROWS, interleave(entries, settings.rounds))
