"""From files to an index, beside other readers, and what a larger data set costs."""

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import feederd
import inputs
from harness import CPUS, MB, WORK, Figures, Settings, interleave, run_peer
from inputs import NAME, Input
from report import OURS, Line

MANY = 10_000_000


def index(data: Input, size: float, threads: int | None = None) -> Figures:
    """size is what the rate counts."""
    seconds, peak = data.index(threads)
    return {"seconds": seconds, "peak": peak, "rate": size / seconds}


def resume_seconds(stream: feederd.Stream, share: float) -> float:
    """From loading a state, so far into an epoch, until its first batch."""
    times = []
    for epoch in range(1, 40):
        state = stream.state_dict() | {"epoch": epoch, "position": int(share * stream.num_samples)}
        time.sleep(0.01)  # for the ring to fill, which leaves the workers idle
        start = time.perf_counter()
        stream.load_state_dict(state)
        next(stream.steps(1))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def index_and_restart(data: Input) -> Figures:
    figures, start = index(data, 1), time.perf_counter()
    with feederd.serve(data.config()):
        return figures | {"restart": time.perf_counter() - start}


def load_ratings(script: str | Path, data: Input) -> Figures:
    figures = run_peer(script, data.path, 65536, 0.01)
    return figures | {"seconds": figures["load_s"], "rate": 1 / figures["load_s"]}


def ratings(settings: Settings) -> Iterator[Line]:
    shape, rows = ("ml-1m", 1e6) if settings.quick else ("ml-20m", 2e7)
    data = inputs.ratings(shape)
    peers = {"pandas and NumPy": partial(load_ratings, "peer_numpy.py", data)}
    if settings.reference:
        peers["reference"] = partial(load_ratings, settings.reference, data)
    results = interleave(settings, {OURS: partial(index_and_restart, data)}, peers)
    title = f"Indexing {rows / 1e6:.0f} M interactions"
    yield Line(
        f"{title}, threads: {CPUS}, M rows/s",
        results,
        "rate",
        1e6 / rows,
        chart=f"{title}: M rows/s",
    )
    yield Line("Its peak memory, MB", results, "peak", MB, False)
    yield Line("A restart from the cache, s", results, "restart")


def grow(small: Input, large: Input) -> Figures:
    before, after = index(small, 1), index(large, 1)
    with (
        feederd.serve(large.config()) as daemon,
        feederd.Stream(NAME, batch_size=4096, endpoint=daemon.endpoint) as stream,
    ):
        figures = {"early": resume_seconds(stream, 0), "late": resume_seconds(stream, 0.99)}
    shutil.rmtree(large.cache)
    return figures | {key: after[key] / before[key] for key in ("seconds", "peak")}


def scale(settings: Settings) -> Iterator[Line]:
    measure = partial(grow, inputs.ratings("ml-20m"), inputs.ratings("ml-200m"))
    results = interleave(settings, {OURS: measure})
    yield Line("Indexing 200 M interactions, times the time of 20 M", results, "seconds")
    yield Line("Its peak memory, times that of 20 M", results, "peak")
    yield Line("A resume at the start of its epoch, ms", results, "early", 1e-3)
    yield Line("A resume at 99% of its epoch, ms", results, "late", 1e-3)


def graph(settings: Settings) -> Iterator[Line]:
    results = interleave(settings, {OURS: partial(index, inputs.graph("graph-10m"), MANY)})
    yield Line("Indexing 10 M triples, M rows/s", results, "rate", 1e6)
    yield Line("Its peak memory, bytes a triple", results, "peak", MANY)


def encode(peer: str, data: Input) -> Figures:
    figures = run_peer("peer_clicks.py", peer, json.dumps(data.keys), data.path, WORK / "encoded")
    (WORK / "encoded").unlink()
    return figures if peer == "polars" else {"rate": figures["rate"]}  # the other stops early


def index_with_tenth(data: Input, tenth: Input, size: float) -> Figures:
    return {"tenth": tenth.index()[1]} | index(data, size)


def log(settings: Settings) -> Iterator[Line]:
    data = inputs.clicks(MANY)
    own = {OURS: partial(index_with_tenth, data, inputs.clicks(MANY // 10), MANY)}
    peers = {peer: partial(encode, peer, data) for peer in ("polars", "row by row")}
    results = interleave(settings, own, peers)
    yield Line("Encoding 10 M clicks, M rows/s", results, "rate", 1e6)
    yield Line("Its peak memory, MB", results, "peak", MB, False)
    yield Line("The same for 1 M clicks", results, "tenth", MB, False)


def tokens(settings: Settings) -> Iterator[Line]:
    data = inputs.texts(400_000)
    own = {OURS: partial(index, data, data.path.stat().st_size, 1)}
    nltk = partial(run_peer, "peer_pairs.py", "nltk", data.path, settings.seconds)
    yield Line(
        "Tokenizing on one thread, MB/s", interleave(settings, own, {"NLTK": nltk}), "rate", MB
    )


def read(form: str, readers: list[str], settings: Settings) -> Iterator[Line]:
    data = inputs.table(form, 50 if settings.quick else 500)
    for threads in sorted({1, CPUS}):
        own = {OURS: partial(index, data, data.path.stat().st_size, threads)}
        peers = {r: partial(run_peer, "peer_table.py", r, data.path, threads) for r in readers}
        results = interleave(settings, own, peers)
        title = "Reading CSV: MB/s" if form == "csv" and threads == CPUS else None
        yield Line(
            f"Reading {form.upper()}, threads: {threads}, MB/s", results, "rate", MB, True, title
        )
    yield Line("Its peak memory, MB", results, "peak", MB, False)


PARTS = {f.__name__: f for f in (ratings, scale, graph, log, tokens)} | {
    "csv": partial(read, "csv", ["pyarrow", "polars", "XGBoost"]),
    "libsvm": partial(read, "libsvm", ["XGBoost"]),
}
