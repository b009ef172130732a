"""Batches of each kind into a Python loop, beside other loaders and the bare socket."""

import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import feederd
import inputs
from harness import HERE, WORK, Entries, Figures, Settings, interleave, run, run_peer
from inputs import NAME, Input
from report import OURS, Line

LOADERS = "DataLoader", "Grain", "tf.data", "tf.data service"
MAX_LENGTH = 128
# The options that give each kind's rows once, as they are.
PLAIN: dict[str, dict[str, Any]] = {
    "interactions": {"shape": "pairwise", "negatives": 0},
    "triples": {"negatives": 0},
    "pairs": {"shape": "items", "max_length": MAX_LENGTH},
}


@dataclass
class Work:
    label: str
    data: Input
    options: dict[str, Any]
    sampler: str | None
    """The same job in peer_samplers.py."""
    specialists: Entries = field(default_factory=dict)
    chart: str | None = None


def saved_rows(data: Input) -> Path:
    """A folder with the training rows, an array for each column, for the peers to start from."""
    if (folder := WORK / f"{data.file}.arrays").exists():
        return folder
    options = {"batch_size": 4096, "shuffle": False, **PLAIN.get(data.keys["kind"], {})}
    with (
        feederd.serve(data.config()) as daemon,
        feederd.Stream(NAME, endpoint=daemon.endpoint, **options) as stream,
    ):
        batches = list(stream)
    (partial := folder.with_suffix(".saving")).mkdir(exist_ok=True)
    for name in batches[0].keys() - {"valid", "row"}:
        if batches[0][name].size:
            np.save(partial / name, np.concatenate([b[name][b["valid"]] for b in batches]))
    return partial.rename(folder)


def rate(work: Work, seconds: float) -> Figures:
    """The clock starts before the stream is opened, so that nothing is made ahead of it."""
    with feederd.serve(work.data.config()) as daemon:
        start, rows = time.perf_counter(), 0
        with feederd.Stream(NAME, endpoint=daemon.endpoint, **work.options) as stream:
            while (elapsed := time.perf_counter() - start) < seconds:
                for batch in stream.steps(max(65536 // stream.batch_size, 1)):
                    _ = [*batch.values()]
                rows += max(65536, stream.batch_size)
            return {"rate": rows / elapsed * stream.num_samples / len(stream) / stream.batch_size}


def row_size(work: Work) -> float:
    with (
        feederd.serve(work.data.config()) as daemon,
        feederd.Stream(NAME, endpoint=daemon.endpoint, **work.options) as stream,
    ):
        sizes = [sum(column.nbytes for column in batch.values()) for batch in stream.steps(20)]
    return float(np.mean(sizes) / stream.batch_size)


def bare_socket(size: float, seconds: float) -> Figures:
    return {"rate": float(run(sys.executable, HERE / "bare_socket.py", seconds)[0]) / size}


def loader(work: Work, name: str, consumer: str, seconds: float) -> Figures:
    job = {"sampler": work.sampler, "rows": str(saved_rows(work.data)), "options": work.options}
    job["config"] = str(work.data.config())
    return run_peer("peer_loaders.py", name, consumer, seconds, json.dumps(job))


def compare(work: Work, settings: Settings) -> Line:
    seconds = settings.seconds
    own = {OURS: partial(rate, work, seconds)}
    own["bare socket"] = partial(bare_socket, row_size(work), min(seconds, 1))
    peers = {name: partial(loader, work, name, "idle", seconds) for name in LOADERS if work.sampler}
    results = interleave(settings, own, {**peers, **work.specialists})
    return Line(f"{work.label}, M rows/s", results, "rate", 1e6, chart=work.chart)


def reference(script: Path, data: Input, size: int, seconds: float) -> Figures:
    return {"rate": run_peer(script, data.path, size, seconds)["samples_per_s"]}


def pointwise(settings: Settings) -> Iterator[Line]:
    data, script = inputs.ratings("ml-1m"), settings.reference
    for size in (65536, 256):
        label = f"Pointwise, batch {size:,}"
        work = Work(label, data, {"batch_size": size, "negatives": 4}, "pointwise")
        work.chart = f"{label}: M rows/s"
        if script:
            work.specialists = {
                "reference": partial(reference, script, data, size, settings.seconds)
            }
        yield compare(work, settings)


def pairwise(settings: Settings) -> Iterator[Line]:
    data = inputs.ratings("ml-1m")
    for sampler in ("uniform", "popularity"):
        options = {"batch_size": 2048, "shape": "pairwise", "negatives": 1, "sampler": sampler}
        recbole = partial(run_peer, "peer_recbole.py", data.path, sampler, 2048, settings.seconds)
        work = Work(f"Pairwise, {sampler}, batch 2,048", data, options, "pairwise")
        work.specialists = {"RecBole": recbole}
        work.chart = "Pairwise, popular: M rows/s" if sampler == "popularity" else None
        yield compare(work, settings)


def triples(settings: Settings) -> Iterator[Line]:
    data = inputs.graph("fb15k-237")
    options = {"batch_size": 1024, "negatives": 64, "exclude": "known"}
    pykeen = partial(run_peer, "peer_pykeen.py", data.path, 1024, 64, settings.seconds)
    work = Work("Triples, 64 filtered negatives, batch 1,024", data, options, "triples")
    work.specialists, work.chart = {"PyKEEN": pykeen}, "Triples, 64 negatives: M rows/s"
    yield compare(work, settings)


def clicks(settings: Settings) -> Iterator[Line]:
    data = inputs.clicks(100_000 if settings.quick else 10_000_000)
    work = Work("Clicks, batch 4,096", data, {"batch_size": 4096}, "rows", chart="Clicks: M rows/s")
    yield compare(work, settings)


def pairs(settings: Settings) -> Iterator[Line]:
    data = inputs.texts(20_000 if settings.quick else 400_000)
    for pad in ("max_length",) if settings.quick else ("max_length", "longest"):
        options = {"batch_size": 256, "max_length": MAX_LENGTH, "pad": pad}
        padding = partial(
            run_peer, "peer_pairs.py", pad, data.path, settings.seconds, 256, MAX_LENGTH
        )
        work = Work(f"Text pairs, padded to {pad}, batch 256", data, options, None)
        work.specialists = {"DataLoader that pads": padding}
        if pad == "max_length":
            work.sampler, work.chart = "pairs", "Text pairs: M rows/s"
        yield compare(work, settings)


def table(settings: Settings) -> Iterator[Line]:
    data = inputs.table("csv", 50 if settings.quick else 500)
    work = Work("Table of 50 features, batch 1,024", data, {"batch_size": 1024}, "rows")
    work.chart = "Table: M rows/s"
    yield compare(work, settings)


def training(settings: Settings) -> Iterator[Line]:
    if settings.alone:
        return  # PyTorch is among the peers' packages
    work = Work("", inputs.ratings("ml-1m"), {"batch_size": 4096, "negatives": 4}, "pointwise")
    entries = {
        name: partial(loader, work, name, "training", settings.seconds)
        for name in (OURS, *LOADERS[:3])
    }
    results = interleave(settings, entries)
    yield Line("PyTorch loop, % of its time waiting for data", results, "waiting", 0.01, False)
    yield Line("PyTorch loop, M rows/s trained", results, "rate", 1e6)


PARTS = {f.__name__: f for f in (pointwise, pairwise, triples, clicks, pairs, table, training)}
