"""Measures the indexing of text with a pretrained tokenizer, and of ready tokens."""

import contextlib
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import feederd
import inputs
import token_files
from harness import BUILD_DIR, CPUS, MB, Figures, Settings, interleave, run_peer
from indexing import measure_indexing
from inputs import DATASET, Input, TokenSets
from report import FEEDERD, Line

TOKENIZER = "openai-community/gpt2"
POLL_SECONDS = 0.05


def peak_bytes_of_family(pid: int) -> int:
    """The sum of the peak resident memory of a process and of its living descendants."""
    total = 0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                total += int(line.split()[1]) * 1024
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                total += peak_bytes_of_family(int(child))
    return total


def measure_tokenizing(data: Input) -> Figures:
    """The indexer and its Python processes run at the same time, so their memory is added up."""
    shutil.rmtree(data.cache, ignore_errors=True)
    command = [f"{BUILD_DIR}/bin/feederd", "-c", str(data.write_config()), "--index"]
    peak_bytes = 0
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as daemon:
        while daemon.poll() is None:
            peak_bytes = max(peak_bytes, peak_bytes_of_family(daemon.pid))
            time.sleep(POLL_SECONDS)
    seconds = time.perf_counter() - start
    if daemon.returncode:
        raise subprocess.CalledProcessError(daemon.returncode, command)
    return {"rate": data.path.stat().st_size / seconds, "peak": peak_bytes}


def measure_encode_batch(data: Input) -> Figures:
    """It runs in this Python, as feederd's tokenizer does, so the version is the same."""
    figures = run_peer("peer_tokenizer.py", TOKENIZER, data.path, python=Path(sys.executable))
    return {"rate": data.path.stat().st_size / figures["seconds"]}


def tokenize(settings: Settings) -> Iterator[Line]:
    megabytes = 100 if settings.quick else 1000
    large = inputs.documents(megabytes, TOKENIZER)
    small = inputs.documents(megabytes // 10, TOKENIZER)

    def measure() -> Figures:
        return {"tenth": measure_tokenizing(small)["peak"]} | measure_tokenizing(large)

    with inputs.removed_afterwards(large, small):
        limit = {"bare encode_batch": partial(measure_encode_batch, large)}
        results = interleave(settings, {FEEDERD: measure}, limit)
    label = f"Indexing {megabytes:,} MB of text with GPT-2's tokenizer, threads: {CPUS}, MB/s"
    yield Line(label, results, "rate", MB)
    yield Line("Its peak memory, over all processes, MB", results, "peak", MB)
    yield Line("The same for a tenth of the text", results, "tenth", MB)


def token_growth(settings: Settings) -> Iterator[Line]:
    tokens = 100_000_000 if settings.quick else 1_000_000_000
    large = inputs.token_sets(tokens)
    small = inputs.token_sets(tokens // 10)

    def measure() -> Figures:
        tenth = measure_indexing(small)
        figures = measure_indexing(large, tokens)
        return figures | {"growth": figures["seconds"] / tenth["seconds"], "tenth": tenth["peak"]}

    with inputs.removed_afterwards(large):
        results = interleave(settings, {FEEDERD: measure})
    yield Line(f"Indexing {tokens / 1e6:,.0f} M ready tokens, M tokens/s", results, "rate", 1e6)
    yield Line("Its time, times that of a tenth", results, "growth")
    yield Line("Its peak memory, MB", results, "peak", MB)
    yield Line("The same for a tenth of the tokens", results, "tenth", MB)


def count_checked_tokens(data: TokenSets, first_token: int) -> int:
    """Compares the rows from that token to the end with the source, and raises if they differ."""
    [prefix] = data.prefixes()
    tokens = token_files.map_tokens(prefix)
    starts = token_files.read_starts(prefix)
    length = 2048
    first_row = first_token // length
    options: dict[str, Any] = {"batch_size": 32, "sequence_length": length, "shuffle": False}
    place = first_row * length
    with (
        feederd.serve(data.write_config()) as daemon,
        feederd.Stream(DATASET, endpoint=daemon.endpoint, **options) as stream,
    ):
        stream.load_state_dict(stream.state_dict() | {"position": first_row})
        for batch in stream:
            is_real = batch["document"] >= 0
            places = place + np.arange(is_real.sum())
            documents = starts.searchsorted(places, side="right") - 1
            np.testing.assert_array_equal(batch["input_ids"][is_real], tokens[places])
            np.testing.assert_array_equal(batch["document"][is_real], documents)
            place += len(places)
    np.testing.assert_equal(place, len(tokens))
    return place - first_row * length


def many_tokens(settings: Settings) -> Iterator[Line]:
    """Indexes more than 2^32 tokens once, and checks the rows from before that place to the end.

    It needs 18 GB of disk while it runs. With --quick, it does the same around 2^26.
    """
    boundary = 2**26 if settings.quick else 2**32
    margin = 10_000_001
    tokens = boundary + margin
    data = inputs.token_sets(tokens)

    def measure() -> Figures:
        figures = measure_indexing(data, tokens)
        return figures | {"checked": count_checked_tokens(data, boundary - margin)}

    with inputs.removed_afterwards(data):
        results = interleave(replace(settings, rounds=1), {FEEDERD: measure})
    yield Line(f"Indexing {tokens:,} ready tokens, M tokens/s", results, "rate", 1e6)
    yield Line("Its peak memory, MB", results, "peak", MB)
    yield Line("The last tokens, found equal to the source's, millions", results, "checked", 1e6)


PARTS = {"tokenize": tokenize, "token-growth": token_growth}
EXTRA_PARTS = {"many-tokens": many_tokens}
