"""Measures a restart with a large index, none of which is in memory."""

import os
import time
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import feederd
import inputs
from harness import Figures, Settings, drop_from_page_cache, interleave
from inputs import DATASET, TokenSets
from report import FEEDERD, Line

REPEATS = 100
TOKEN_BYTES = 2


class RepeatedTokens(TokenSets):
    """Has many hard links to one pair of files, so that the sources take little of the disk."""

    def datasets(self) -> dict[str, dict[str, Any]]:
        [prefix] = self.prefixes()
        links = self.path / "links"
        if not links.exists():
            links.mkdir()
            for number, suffix in product(range(REPEATS), [".idx", ".bin"]):
                os.link(prefix.with_suffix(suffix), links / f"{number:03}{suffix}")
        return {DATASET: self.dataset_config | {"path": str(links)}}


def time_first_batch(config: Path, index: Path) -> Figures:
    drop_from_page_cache(index)
    start = time.perf_counter()
    with (
        feederd.serve(config) as daemon,
        feederd.Stream(
            DATASET, batch_size=32, sequence_length=2048, endpoint=daemon.endpoint
        ) as stream,
    ):
        next(iter(stream))
        return {"seconds": time.perf_counter() - start}


def large_restart(settings: Settings) -> Iterator[Line]:
    """It needs 21 GB of disk while it runs, or a tenth of that with --quick."""
    tokens = 10_000_000 if settings.quick else 100_000_000
    data = RepeatedTokens(**vars(inputs.token_sets(tokens)))
    with inputs.removed_afterwards(data):
        index = data.index_file()
        assert index.stat().st_size >= REPEATS * tokens * TOKEN_BYTES
        gigabytes = index.stat().st_size / 1e9
        config = data.write_config()
        results = interleave(settings, {FEEDERD: lambda: time_first_batch(config, index)})
    label = f"From a start to the first batch, with a cold index of {gigabytes:.1f} GB, s"
    yield Line(label, results, "seconds")


EXTRA_PARTS = {"large-restart": large_restart}
