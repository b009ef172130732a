"""Measures indexing, beside other readers of the same files, and how it grows with the data."""

import json
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import feederd
import inputs
from harness import (
    BUILD_DIR,
    CPUS,
    MB,
    WORK_DIR,
    Contenders,
    Figures,
    Settings,
    interleave,
    run_peer,
)
from inputs import DATASET, Input
from report import FEEDERD, Line

LARGE_ROWS = 10_000_000
"""The rows of the large graph and of the large click log."""


def measure_indexing(
    data: Input, amount: float = 1, threads: int | None = None, build: Path = BUILD_DIR
) -> Figures:
    """The amount is the file's size in the unit that the rate counts: rows, bytes or files."""
    _, seconds, peak_bytes = data.index(threads, build)
    return {"seconds": seconds, "peak": peak_bytes, "rate": amount / seconds}


def resume_seconds(stream: feederd.Stream, fraction: float) -> float:
    """The median time from loading a state, that fraction into an epoch, to its first batch."""
    times = []
    for epoch in range(1, 40):
        state = stream.state_dict() | {
            "epoch": epoch,
            "position": int(fraction * stream.num_samples),
        }
        time.sleep(0.01)  # lets the ring fill, so that the workers are idle when the clock starts
        start = time.perf_counter()
        stream.load_state_dict(state)
        next(stream.steps(1))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def releases(settings: Settings, measure: Callable[..., Figures]) -> Contenders:
    """The same measurement with the programs of each release."""
    return {
        f"feederd {folder.name}": partial(measure, build=folder / "build")
        for folder in settings.releases
    }


def measure_indexing_and_restart(data: Input) -> Figures:
    figures = measure_indexing(data)
    start = time.perf_counter()
    with feederd.serve(data.write_config()):
        return figures | {"restart": time.perf_counter() - start}


def measure_peer_loading(script: str | Path, data: Input) -> Figures:
    """Times how long a peer takes to load the file. It serves batches only for a moment."""
    figures = run_peer(script, data.path, 65536, 0.01)
    return figures | {"seconds": figures["load_s"], "rate": 1 / figures["load_s"]}


def ratings(settings: Settings) -> Iterator[Line]:
    shape, rows = ("ml-1m", 1e6) if settings.quick else ("ml-20m", 2e7)
    data = inputs.ratings(shape)
    peers = {"pandas and NumPy": partial(measure_peer_loading, "peer_numpy.py", data)}
    if settings.reference:
        peers["reference"] = partial(measure_peer_loading, settings.reference, data)
    results = interleave(settings, {FEEDERD: partial(measure_indexing_and_restart, data)}, peers)
    title = f"Indexing {rows / 1e6:.0f} M interactions"
    # The rates are in files a second, which this unit turns into millions of rows.
    unit = 1e6 / rows
    yield Line(
        f"{title}, threads: {CPUS}, M rows/s",
        results,
        "rate",
        unit,
        chart_title=f"{title}: M rows/s",
    )
    yield Line("Its peak memory, MB", results, "peak", MB, more_is_better=False)
    yield Line("A restart from the cache, s", results, "restart")


def measure_growth(small: Input, large: Input) -> Figures:
    """Gives the large input's time and memory as multiples of the small one's, and resume times."""
    small_cost = measure_indexing(small)
    large_cost = measure_indexing(large)
    with (
        feederd.serve(large.write_config()) as daemon,
        feederd.Stream(DATASET, batch_size=4096, endpoint=daemon.endpoint) as stream,
    ):
        figures = {"early": resume_seconds(stream, 0), "late": resume_seconds(stream, 0.99)}
    shutil.rmtree(large.cache)
    return figures | {key: large_cost[key] / small_cost[key] for key in ("seconds", "peak")}


def scale(settings: Settings) -> Iterator[Line]:
    measure = partial(measure_growth, inputs.ratings("ml-20m"), inputs.ratings("ml-200m"))
    results = interleave(settings, {FEEDERD: measure})
    yield Line("Indexing 200 M interactions, times the time of 20 M", results, "seconds")
    yield Line("Its peak memory, times that of 20 M", results, "peak")
    yield Line("A resume at the start of its epoch, ms", results, "early", 1e-3)
    yield Line("A resume at 99% of its epoch, ms", results, "late", 1e-3)


def with_keys(data: Input, **keys: int) -> Input:
    return replace(data, dataset_config={"kind": "interactions"} | keys)


def measure_core() -> Figures:
    """Gives the 5-core's costs as multiples of those without a filter, and of a tenth's."""
    limits = {"min_user_items": 5, "min_item_users": 5}
    plain = measure_indexing(with_keys(inputs.ratings("ml-20m")))
    small = measure_indexing(with_keys(inputs.ratings("ml-20m"), **limits))
    large_data = with_keys(inputs.ratings("ml-200m"), **limits)
    large = measure_indexing(large_data)
    shutil.rmtree(large_data.cache)
    growth = {key: large[key] / small[key] for key in ("seconds", "peak")}
    return growth | {"added": small["seconds"] / plain["seconds"]}


def core(settings: Settings) -> Iterator[Line]:
    results = interleave(settings, {FEEDERD: measure_core})
    yield Line("The 5-core of 20 M interactions, times the time without it", results, "added")
    yield Line("The 5-core of 200 M, times the time of 20 M", results, "seconds")
    yield Line("Its peak memory, times that of 20 M", results, "peak")


def distinct(settings: Settings) -> Iterator[Line]:
    measure = partial(measure_indexing, inputs.distinct_ids(LARGE_ROWS), LARGE_ROWS)
    results = interleave(settings, {FEEDERD: measure}, releases(settings, measure))
    yield Line("Indexing 10 M interactions with all ids distinct, M rows/s", results, "rate", 1e6)
    yield Line("Its peak memory, bytes a row", results, "peak", LARGE_ROWS, more_is_better=False)


def graph(settings: Settings) -> Iterator[Line]:
    results = interleave(
        settings, {FEEDERD: partial(measure_indexing, inputs.graph("graph-10m"), LARGE_ROWS)}
    )
    yield Line("Indexing 10 M triples, M rows/s", results, "rate", 1e6)
    yield Line("Its peak memory, bytes a triple", results, "peak", LARGE_ROWS)


def measure_peer_encoding(peer: str, data: Input) -> Figures:
    figures = run_peer(
        "peer_clicks.py", peer, json.dumps(data.dataset_config), data.path, WORK_DIR / "encoded"
    )
    (WORK_DIR / "encoded").unlink()
    if peer == "polars":
        return figures
    # The row-by-row encoder stops before the end of the file, so its peak memory is left out.
    return {"rate": figures["rate"]}


def measure_indexing_with_tenth(data: Input, tenth: Input, rows: float) -> Figures:
    """Adds the peak memory for a tenth of the rows, to show whether memory grows with the file."""
    return {"tenth": tenth.index().peak_bytes} | measure_indexing(data, rows)


def log(settings: Settings) -> Iterator[Line]:
    data = inputs.clicks(LARGE_ROWS)
    ours = {
        FEEDERD: partial(
            measure_indexing_with_tenth, data, inputs.clicks(LARGE_ROWS // 10), LARGE_ROWS
        )
    }
    peers = {peer: partial(measure_peer_encoding, peer, data) for peer in ("polars", "row by row")}
    results = interleave(settings, ours, peers)
    yield Line("Encoding 10 M clicks, M rows/s", results, "rate", 1e6)
    yield Line("Its peak memory, MB", results, "peak", MB, more_is_better=False)
    yield Line("The same for 1 M clicks", results, "tenth", MB, more_is_better=False)


def tokens(settings: Settings) -> Iterator[Line]:
    data = inputs.texts(400_000)
    ours = {FEEDERD: partial(measure_indexing, data, data.path.stat().st_size, 1)}
    nltk = partial(run_peer, "peer_pairs.py", "nltk", data.path, settings.seconds)
    yield Line(
        "Tokenizing on one thread, MB/s", interleave(settings, ours, {"NLTK": nltk}), "rate", MB
    )


def read_table(file_format: str, readers: list[str], settings: Settings) -> Iterator[Line]:
    data = inputs.table(file_format, 50 if settings.quick else 500)
    for threads in sorted({1, CPUS}):
        ours = {FEEDERD: partial(measure_indexing, data, data.path.stat().st_size, threads)}
        peers: dict[str, Callable[[], Figures]] = {
            name: partial(run_peer, "peer_table.py", name, data.path, threads) for name in readers
        }
        if file_format != "jsonl":  # no release reads that
            peers |= releases(settings, ours[FEEDERD])
        results = interleave(settings, ours, peers)
        title = "Reading CSV: MB/s" if file_format == "csv" and threads == CPUS else None
        yield Line(
            f"Reading {file_format.upper()}, threads: {threads}, MB/s",
            results,
            "rate",
            MB,
            chart_title=title,
        )
    yield Line("Its peak memory, MB", results, "peak", MB, more_is_better=False)
    if file_format == "jsonl":
        tenth = partial(measure_indexing, inputs.table(file_format, 50))
        yield Line(
            "The same for a tenth of the file", interleave(settings, {FEEDERD: tenth}), "peak", MB
        )


PARTS = {part.__name__: part for part in (ratings, scale, core, distinct, graph, log, tokens)} | {
    "csv": partial(read_table, "csv", ["pyarrow", "polars", "XGBoost"]),
    "jsonl": partial(read_table, "jsonl", ["pyarrow", "polars"]),
    "libsvm": partial(read_table, "libsvm", ["XGBoost"]),
}
