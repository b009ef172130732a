"""What the loaders of token ids share: their data, and how they are timed."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import token_files

CPUS = len(os.sched_getaffinity(0))
WORKER_COUNTS = (CPUS, 0)
"""Other counts were no faster. The workers come first, as a fork hangs once threads have run."""
WARM_UP_BATCHES = 16

Batch = Mapping[str, Any]
Setups = Iterator[tuple[str, Iterable[Batch]]]
"""The name of each way to run a loader, and something that gives an epoch when iterated over."""

# Everything is in local files.
os.environ |= {"HF_HUB_OFFLINE": "1", "LITDATA_DISABLE_VERSION_CHECK": "1"}


@dataclass
class Corpus:
    """A set of token ids, and the shape of the batches to make of it. It can be pickled cheaply."""

    prefix: Path
    """The path of the .bin and the .idx, without the suffix."""
    length: int
    batch_size: int

    def __getstate__(self) -> dict[str, Any]:
        return {"prefix": self.prefix, "length": self.length, "batch_size": self.batch_size}

    @cached_property
    def tokens(self) -> NDArray[np.uint16]:
        return token_files.map_tokens(self.prefix)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return token_files.read_starts(self.prefix)

    @cached_property
    def windows(self) -> NDArray[np.uint16]:
        count = len(self.tokens) // self.length
        return self.tokens[: count * self.length].reshape(count, self.length)

    def converted(self, name: str, write: Callable[["Corpus", Path], None]) -> Path:
        """A folder with the tokens in a loader's own format, which the first use writes."""
        folder = self.prefix.parent / f"{name}-{self.length}"
        if not folder.exists():
            unfinished = folder.with_suffix(".partial")
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            write(self, unfinished)
            unfinished.rename(folder)
        return folder


def grain_setups(dataset: Any) -> Setups:
    """Runs one of Grain's IterDatasets."""
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    processes = grain.MultiprocessingOptions(CPUS, per_worker_buffer_size=4)
    yield f"{CPUS} workers", dataset.mp_prefetch(processes)
    yield "a thread", grain.experimental.ThreadPrefetchIterDataset(dataset, prefetch_buffer_size=4)
    yield "0 workers", dataset


def without_threads(dataset: Any) -> Any:
    """Grain's docs advise against reading threads for data that is in memory."""
    import grain

    return dataset.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))


def data_loader_setups(dataset: Any, **options: Any) -> Setups:
    import torch

    torch.set_num_threads(1)  # a batch is too small to gain from more
    for workers in WORKER_COUNTS:
        loader = torch.utils.data.DataLoader(
            dataset, num_workers=workers, drop_last=True, **options
        )
        yield f"{workers} workers", loader


def widened(batch: Batch, columns: list[str]) -> Batch:
    """The trainer's process makes the columns int64, so that workers may send narrower ones."""
    return {name: np.asarray(batch[name]).astype(np.int64, copy=False) for name in columns}


def real_tokens(batch: Batch, corpus: Corpus) -> int:
    """Counts a batch's tokens but for padding, and checks its shape."""
    assert {column.shape for column in batch.values()} == {(corpus.batch_size, corpus.length)}
    return int((batch["input_ids"] != token_files.PAD).sum())


def measure(epoch: Iterable[Batch], corpus: Corpus, columns: list[str], seconds: float) -> float:
    """Real tokens a second. The start of each epoch is off the clock, as real epochs are long."""
    counts = []
    steps = 0
    elapsed = 0.0
    while elapsed < seconds:
        batches = iter(epoch)
        for _ in range(WARM_UP_BATCHES):
            counts.append(real_tokens(widened(next(batches), columns), corpus))
        start = time.perf_counter() - elapsed
        for batch in batches:
            widened(batch, columns)
            steps += 1
            elapsed = time.perf_counter() - start
            if elapsed >= seconds:
                break
        # The workers must have stopped before anything else is measured.
        if hasattr(batches, "close"):
            batches.close()
        del batches
    return float(np.mean(counts)) * steps / elapsed


def main(loaders: Mapping[str, Callable[[Corpus], Setups]], columns: list[str]) -> None:
    """Prints the rate of each setup of the loader that the arguments name, and then the best."""
    name, prefix, length, batch_size, seconds = sys.argv[1:]
    corpus = Corpus(Path(prefix), int(length), int(batch_size))
    rates = {
        setup: measure(epoch, corpus, columns, float(seconds))
        for setup, epoch in loaders[name](corpus)
    }
    print({setup: f"{rate / 1e6:.1f} M tokens/s" for setup, rate in rates.items()})
    print(json.dumps({"rate": max(rates.values())}))
