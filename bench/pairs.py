"""Tokenizing beside NLTK, and padded pairs beside a torch DataLoader."""

from functools import partial
from pathlib import Path

import feederd
from harness import (
    MB,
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

TEXTS, BATCH_SIZE, MAX_LENGTH = 400_000, 256, 128
PADS = ("max_length", "longest")
ROWS = [
    ("tokenizing", "MB/s tokenized, one thread", MB, True),
    ("all threads", "The same on all threads", MB, True),
    *((pad, f"M pairs/s, pad={pad!r}", 1e6, True) for pad in PADS),
]


def measure_feederd(path: Path, seconds: float) -> Figures:
    keys: dict[str, object] = {"kind": "pairs", "text": "text", "category": "category"}
    figures = {}
    for name, threads in (("tokenizing", 1), ("all threads", None)):
        config = write_config("texts", keys | {"path": path.name}, threads)
        figures[name] = path.stat().st_size / index_afresh(config)[0]
    with feederd.serve(config) as daemon:
        for pad in PADS:
            options = {"batch_size": BATCH_SIZE, "max_length": MAX_LENGTH, "pad": pad}
            figures[pad] = delivery_rate(daemon, "texts", seconds, options)
    return figures


def measure_nltk(path: Path, seconds: float) -> Figures:
    return {"tokenizing": run_peer("pairs", "nltk", path, seconds)[0]}


def measure_loader(path: Path, seconds: float) -> Figures:
    return {pad: run_peer("pairs", pad, path, seconds, BATCH_SIZE, MAX_LENGTH)[0] for pad in PADS}


def compare(settings: Settings) -> None:
    path = generated("texts.csv", "texts", TEXTS)
    entries = {"feederd": partial(measure_feederd, path, settings.seconds)}
    if not settings.alone:
        entries["NLTK"] = partial(measure_nltk, path, settings.seconds)
        entries["DataLoader"] = partial(measure_loader, path, settings.seconds)
    report("Text pairs", ROWS, interleave(entries, settings.rounds))
