"""Measures how fast each kind's batches reach a Python loop, beside peers and bare filling."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import feederd
import filling
import inputs
from harness import (
    BENCH_DIR,
    CPUS,
    WORK_DIR,
    Contenders,
    Figures,
    Settings,
    interleave,
    run,
    run_peer,
)
from inputs import DATASET, Input
from report import FEEDERD, Line

# The general-purpose loaders, which peer_loaders.py runs.
LOADERS = ("DataLoader", "Grain", "tf.data", "tf.data service")
# Those of them that also feed the PyTorch training loop.
TRAINING_LOADERS = ("DataLoader", "Grain", "tf.data")
MAX_LENGTH = 128
# The samplers that mostly gather, so that NumPy alone is a fair peer.
GATHERING_SAMPLERS = ("sequence", "rows", "jagged", "pairs")
# The stream options that give each training row of a kind once, with nothing sampled.
PLAIN_ROW_OPTIONS: dict[str, dict[str, Any]] = {
    "interactions": {"shape": "pairwise", "negatives": 0},
    "triples": {"negatives": 0},
    "pairs": {"shape": "items", "max_length": MAX_LENGTH},
}


@dataclass
class Workload:
    """One sort of batch that feederd and its peers are to deliver."""

    label: str
    data: Input
    options: dict[str, Any]
    """The stream's options."""
    sampler: str | None
    """The sampler in peer_samplers.py that makes such batches for LOADERS, if one does."""
    specialists: Contenders = field(default_factory=dict)
    """Peers that are made for this workload alone."""
    chart_title: str | None = None
    loaders: tuple[str, ...] = LOADERS


def saved_rows(data: Input) -> Path:
    """A folder with the training rows, an array for each column, for the peers to start from."""
    folder = WORK_DIR / f"{data.file}.arrays"
    if folder.exists():
        return folder
    options = {
        "batch_size": 4096,
        "shuffle": False,
        **PLAIN_ROW_OPTIONS.get(data.dataset_config["kind"], {}),
    }
    with (
        feederd.serve(data.write_config()) as daemon,
        feederd.Stream(DATASET, endpoint=daemon.endpoint, **options) as stream,
    ):
        batches = list(stream)
    unfinished = folder.with_suffix(".saving")
    unfinished.mkdir(exist_ok=True)
    for name in batches[0].keys() - {"valid", "row"}:
        if batches[0][name].size:
            real_rows = [batch[name][batch["valid"]] for batch in batches]
            np.save(unfinished / name, np.concatenate(real_rows))
    return unfinished.rename(folder)


def measure_feederd(
    workload: Workload, seconds: float, release: Path | None = None, **options: Any
) -> Figures:
    """release is the folder of a built release, whose daemon and client then take today's place."""
    command: list[object] = ["env"]
    if release:
        command += [f"PYTHONPATH={release}/src/python", f"FEEDERD_BIN={release}/build/bin/feederd"]
    command += [sys.executable, BENCH_DIR / "consumer.py", workload.data.write_config(), seconds]
    figures: Figures = json.loads(run(*command, json.dumps(workload.options | options)).output)
    return figures


def measure_filling(workload: Workload, job: str, seconds: float) -> Figures:
    index = workload.data.index_file()
    return {"rate": filling.rows_per_second(index, job, CPUS, seconds, workload.options)}


def measure_loader(workload: Workload, name: str, consumer: str, seconds: float) -> Figures:
    """The consumer of the batches is "idle", which only takes them, or "training"."""
    job = {
        "sampler": workload.sampler,
        "rows": str(saved_rows(workload.data)),
        "options": workload.options,
    }
    job["config"] = str(workload.data.write_config())
    return run_peer("peer_loaders.py", name, consumer, seconds, json.dumps(job))


def compare(workload: Workload, settings: Settings) -> Line:
    seconds = settings.seconds
    ours = {
        FEEDERD: partial(measure_feederd, workload, seconds, transport="shm"),
        f"{FEEDERD} by socket": partial(measure_feederd, workload, seconds, transport="socket"),
        "bare fill": partial(measure_filling, workload, "fill", seconds / 2),
    }
    loaders = list(workload.loaders) if workload.sampler else []
    if workload.sampler in GATHERING_SAMPLERS:
        loaders.append("NumPy take")
    peers = {name: partial(measure_loader, workload, name, "idle", seconds) for name in loaders}
    if not settings.quick:
        ours["bare fill into a ring"] = partial(measure_filling, workload, "ring", seconds / 2)
    for release in settings.releases:
        ours[f"{FEEDERD} {release.name}"] = partial(measure_feederd, workload, seconds, release)
    results = interleave(settings, ours, {**peers, **workload.specialists})
    return Line(
        f"{workload.label}, M rows/s", results, "rate", 1e6, chart_title=workload.chart_title
    )


def measure_reference(script: Path, data: Input, batch_size: int, seconds: float) -> Figures:
    return {"rate": run_peer(script, data.path, batch_size, seconds)["samples_per_s"]}


def pointwise(settings: Settings) -> Iterator[Line]:
    data = inputs.ratings("ml-1m")
    script = settings.reference
    for size in (65536, 256):
        label = f"Pointwise, batch {size:,}"
        workload = Workload(label, data, {"batch_size": size, "negatives": 4}, "pointwise")
        workload.chart_title = f"{label}: M rows/s"
        if script:
            workload.specialists = {
                "reference": partial(measure_reference, script, data, size, settings.seconds)
            }
        yield compare(workload, settings)


def pairwise(settings: Settings) -> Iterator[Line]:
    data = inputs.ratings("ml-1m")
    for sampler in ("uniform", "popularity"):
        options = {"batch_size": 2048, "shape": "pairwise", "negatives": 1, "sampler": sampler}
        recbole = partial(run_peer, "peer_recbole.py", data.path, sampler, 2048, settings.seconds)
        workload = Workload(f"Pairwise, {sampler}, batch 2,048", data, options, "pairwise")
        workload.specialists = {"RecBole": recbole}
        workload.chart_title = "Pairwise, popular: M rows/s" if sampler == "popularity" else None
        yield compare(workload, settings)


def sequence(settings: Settings) -> Iterator[Line]:
    """The rates are in targets, since RecBole makes a row for each of those."""
    data, length, batch_size = inputs.ratings("ml-1m"), 50, 512
    targets = np.bincount(np.load(saved_rows(data) / "user.npy")) - 1
    per_window = float(targets.sum() / np.ceil(targets / length).sum())

    def recbole() -> Figures:
        arguments = data.path, "uniform", 2048, settings.seconds, length
        return {"rate": run_peer("peer_recbole.py", *arguments)["rate"] / per_window}

    options = {"batch_size": batch_size, "shape": "sequence", "history": length}
    label = f"Sequences of {length}, batch {batch_size}"
    workload = Workload(label, data, options, "sequence", {"RecBole": recbole})
    workload.loaders = ("DataLoader", "Grain")
    line = compare(workload, replace(settings, releases=[]))  # the first release has no sequences
    yield Line(f"{label}, M targets/s", line.results, "rate", 1e6 / per_window)


def triples(settings: Settings) -> Iterator[Line]:
    data = inputs.graph("fb15k-237")
    options = {"batch_size": 1024, "negatives": 64, "exclude": "known"}
    pykeen = partial(run_peer, "peer_pykeen.py", data.path, 1024, 64, settings.seconds)
    workload = Workload("Triples, 64 filtered negatives, batch 1,024", data, options, "triples")
    workload.specialists = {"PyKEEN": pykeen}
    workload.chart_title = "Triples, 64 negatives: M rows/s"
    yield compare(workload, settings)


def clicks(settings: Settings) -> Iterator[Line]:
    data = inputs.clicks(100_000 if settings.quick else 10_000_000)
    workload = Workload(
        "Clicks, batch 4,096", data, {"batch_size": 4096}, "rows", chart_title="Clicks: M rows/s"
    )
    yield compare(workload, settings)


def jagged(settings: Settings) -> Iterator[Line]:
    data = inputs.clicks_with_a_list(100_000 if settings.quick else 5_000_000)
    options = {"batch_size": 4096, "layout": "jagged"}
    workload = Workload("Jagged clicks with a list, batch 4,096", data, options, "jagged")
    yield compare(workload, replace(settings, releases=[]))  # the first release has no lists


def pairs(settings: Settings) -> Iterator[Line]:
    data = inputs.texts(20_000 if settings.quick else 400_000)
    for pad in ("max_length",) if settings.quick else ("max_length", "longest"):
        options = {"batch_size": 256, "max_length": MAX_LENGTH, "pad": pad}
        padding = partial(
            run_peer, "peer_pairs.py", pad, data.path, settings.seconds, 256, MAX_LENGTH
        )
        workload = Workload(f"Text pairs, padded to {pad}, batch 256", data, options, None)
        workload.specialists = {"DataLoader that pads": padding}
        if pad == "max_length":
            workload.sampler = "pairs"
            workload.chart_title = "Text pairs: M rows/s"
        yield compare(workload, settings)


def table(settings: Settings) -> Iterator[Line]:
    data = inputs.table("csv", 50 if settings.quick else 500)
    workload = Workload("Table of 50 features, batch 1,024", data, {"batch_size": 1024}, "rows")
    workload.chart_title = "Table: M rows/s"
    yield compare(workload, settings)


def training(settings: Settings) -> Iterator[Line]:
    """Measures a real training loop, to show how long each loader keeps it waiting."""
    if settings.alone:
        return  # PyTorch is installed only in the peers' venv
    workload = Workload(
        "", inputs.ratings("ml-1m"), {"batch_size": 4096, "negatives": 4}, "pointwise"
    )
    contenders = {
        name: partial(measure_loader, workload, name, "training", settings.seconds)
        for name in (FEEDERD, *TRAINING_LOADERS)
    }
    results = interleave(settings, contenders)
    yield Line(
        "PyTorch loop, % of its time waiting for data",
        results,
        "waiting",
        0.01,
        more_is_better=False,
    )
    yield Line("PyTorch loop, M rows/s trained", results, "rate", 1e6)


PARTS = {
    part.__name__: part
    for part in (pointwise, pairwise, sequence, triples, clicks, jagged, pairs, table, training)
}
