"""Measures how fast rows of tokens reach a Python loop, and how soon the first one does."""

import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import feederd
import inputs
from harness import BENCH_DIR, Figures, Settings, interleave, run, run_peer
from inputs import DATASET, TokenSets
from report import FEEDERD, Line

LENGTH = 2048
BATCH_SIZE = 32
# peer_windows.py runs these.
WINDOW_LOADERS = ("litData", "Grain", "Megatron", "datasets", "MosaicML Streaming", "bare memmap")
# peer_packing.py runs these, for each of our packings.
PACKING_LOADERS = {"whole": ("Grain", "TRL"), "concat": ("Grain", "Megatron")}
PACKED_COLUMNS = ["input_ids", "position_ids", "labels"]


def token_count(settings: Settings) -> int:
    return 10_000_000 if settings.quick else 100_000_000


def measure_rows(data: TokenSets, seconds: float, **options: Any) -> Figures:
    """The rate is in rows."""
    options |= {"batch_size": BATCH_SIZE, "sequence_length": LENGTH}
    command = [sys.executable, BENCH_DIR / "consumer.py", data.write_config(), seconds]
    figures: Figures = json.loads(run(*command, json.dumps(options)).output)
    return figures


def measure_feederd(settings: Settings, **options: Any) -> Figures:
    """The rate is in tokens, without the padding."""
    tokens = token_count(settings)
    figures = measure_rows(inputs.token_sets(tokens), settings.seconds, **options)
    return figures | {"rate": figures["rate"] * tokens / figures["samples"]}


def measure_loader(script: str, name: str, settings: Settings) -> Figures:
    [prefix] = inputs.token_sets(token_count(settings)).prefixes()
    return run_peer(script, name, prefix, LENGTH, BATCH_SIZE, settings.seconds)


def windows(settings: Settings) -> Iterator[Line]:
    ours = {FEEDERD: partial(measure_feederd, settings, select=["input_ids"])}
    peers = {
        name: partial(measure_loader, "peer_windows.py", name, settings) for name in WINDOW_LOADERS
    }
    label = f"Windows of {LENGTH:,} tokens, batch {BATCH_SIZE}, M tokens/s"
    results = interleave(settings, ours, peers)
    yield Line(label, results, "rate", 1e6, chart_title="Token windows: M tokens/s")


def packed(settings: Settings) -> Iterator[Line]:
    for packing, loaders in PACKING_LOADERS.items():
        ours = {FEEDERD: partial(measure_feederd, settings, packing=packing, select=PACKED_COLUMNS)}
        peers = {
            name: partial(measure_loader, "peer_packing.py", f"{name} {packing}", settings)
            for name in loaders
        }
        label = f'Rows with positions and labels, packing "{packing}", M tokens/s'
        title = "Packed documents: M tokens/s" if packing == "whole" else None
        yield Line(label, interleave(settings, ours, peers), "rate", 1e6, chart_title=title)


def measure_first_batch(data: TokenSets, length: int) -> Figures:
    """The daemon is new, so it has seen no seed and no length before."""
    options: dict[str, Any] = {"batch_size": BATCH_SIZE, "sequence_length": length, "shift": True}
    with feederd.serve(data.write_config()) as daemon:
        start = time.perf_counter()
        with feederd.Stream(DATASET, endpoint=daemon.endpoint, **options) as stream:
            next(iter(stream))
            return {"seconds": time.perf_counter() - start}


def first_batch(settings: Settings) -> Iterator[Line]:
    """Megatron's work depends on the counts of samples and of documents, and not on their lengths.

    So both are short here, and there are as many of one as of the other.
    """
    samples = 1_000_000 if settings.quick else 20_000_000
    length = 8
    data = inputs.token_sets(samples * length, mean_document_length=length)
    with inputs.removed_afterwards(data):
        megatron = partial(run_peer, "peer_megatron.py", *data.prefixes(), length, BATCH_SIZE)
        ours = {FEEDERD: partial(measure_first_batch, data, length)}
        results = interleave(settings, ours, {"Megatron": megatron})
    label = f"The first batch of {samples / 1e6:.0f} M samples at a new seed or length, ms"
    yield Line(label, results, "seconds", 1e-3, more_is_better=False)


PARTS = {"windows": windows, "packed": packed, "first-batch": first_batch}
