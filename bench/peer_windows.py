"""Runs a loader of shuffled windows of token ids in each of its setups, and prints the best rate.

usage: peer_windows.py LOADER PREFIX LENGTH BATCH_SIZE SECONDS

Each loader stores and batches the ids in 16 bits. Each imports its own packages, so that one that
is not installed does not stop the others.
"""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import peer_corpus
from peer_corpus import CPUS, Batch, Corpus, Setups

COLUMNS = ["input_ids"]


def gather(corpus: Corpus, numbers: Any) -> Batch:
    return {"input_ids": corpus.windows.take(numbers, axis=0)}


def stack(rows: list[Any]) -> Batch:
    return {"input_ids": np.array(rows)}


def memmap(corpus: Corpus) -> Setups:
    """No loader at all: the trainer's own thread gathers each batch, by a ready permutation."""
    order = np.random.default_rng(0).permutation(len(corpus.windows))
    batches = order[: len(order) - len(order) % corpus.batch_size].reshape(-1, corpus.batch_size)

    class Epoch:
        def __iter__(self) -> Iterator[Batch]:
            return map(partial(gather, corpus), batches)

    yield "0 workers", Epoch()


def grain_windows(corpus: Corpus) -> Setups:
    """Batching the windows' numbers and gathering once is faster than a source of windows."""
    import grain

    numbers = grain.MapDataset.range(len(corpus.windows)).shuffle(seed=0).repeat()
    batches = numbers.batch(corpus.batch_size, batch_fn=list).map(partial(gather, corpus))
    yield from peer_corpus.grain_setups(peer_corpus.without_threads(batches))


def write_litdata(corpus: Corpus, folder: Path) -> None:
    """Chunks of 64 MB are what litData advises."""
    from litdata.streaming import Cache, TokensLoader

    cache = Cache(str(folder), chunk_bytes="64MB", item_loader=TokensLoader())
    for number, window in enumerate(corpus.windows):
        cache[number] = window
    cache.done()
    cache.merge()


def litdata_windows(corpus: Corpus) -> Setups:
    """TokensLoader is its path for language models. It shuffles chunks, and then within each."""
    import litdata

    folder = corpus.converted("litdata", write_litdata)
    for backend, workers in (("process", CPUS), ("process", 0), ("thread", CPUS)):
        dataset = litdata.StreamingDataset(
            str(folder), item_loader=litdata.TokensLoader(corpus.length), shuffle=True
        )
        loader = litdata.StreamingDataLoader(
            dataset,
            batch_size=corpus.batch_size,
            num_workers=workers,
            backend=backend,
            collate_fn=stack,
            drop_last=True,
        )
        yield f"{workers} {backend} workers", loader


def write_datasets(corpus: Corpus, folder: Path) -> None:
    import datasets
    import pyarrow

    windows = pyarrow.FixedSizeListArray.from_arrays(corpus.windows.ravel(), corpus.length)
    datasets.Dataset(pyarrow.table({"input_ids": windows})).save_to_disk(str(folder))


def datasets_windows(corpus: Corpus) -> Setups:
    """Taking a batch as an Arrow table is more than twice as fast as the NumPy formatter."""
    import datasets

    table = datasets.load_from_disk(str(corpus.converted("datasets", write_datasets)))
    rows = table.with_format("arrow")

    class Windows:
        def __len__(self) -> int:
            return len(rows)

        def __getitems__(self, numbers: list[int]) -> Batch:
            ids = rows[numbers]["input_ids"].combine_chunks().flatten().to_numpy()
            return {"input_ids": ids.reshape(len(numbers), -1)}

    yield from peer_corpus.data_loader_setups(
        Windows(), batch_size=corpus.batch_size, shuffle=True, collate_fn=dict
    )


def write_streaming(corpus: Corpus, folder: Path) -> None:
    from streaming import MDSWriter

    with MDSWriter(out=str(folder), columns={"ids": "bytes"}) as writer:
        for window in corpus.windows:
            writer.write({"ids": window.tobytes()})


def streaming_windows(corpus: Corpus) -> Setups:
    """MosaicML Streaming, on local shards without compression. Bytes need no decoding."""
    # The package imports its image datasets, which need a torchvision that matches PyTorch.
    sys.modules["streaming.vision"] = ModuleType("streaming.vision")
    from streaming import LocalDataset, StreamingDataset

    def collate(rows: list[dict[str, bytes]]) -> Batch:
        return stack([np.frombuffer(row["ids"], np.uint16) for row in rows])

    folder = corpus.converted("streaming", write_streaming)
    size = corpus.batch_size
    local = LocalDataset(str(folder))
    setups = peer_corpus.data_loader_setups(
        local, batch_size=size, shuffle=True, collate_fn=collate
    )
    yield from ((f"LocalDataset, {name}", loader) for name, loader in setups)
    # With the default predownload, the reader mostly sleeps while a thread marks samples as ready.
    dataset = StreamingDataset(local=str(folder), shuffle=True, batch_size=size, predownload=8192)
    yield from peer_corpus.data_loader_setups(dataset, batch_size=size, collate_fn=collate)


def megatron_windows(corpus: Corpus) -> Setups:
    import peer_megatron

    yield from peer_megatron.setups(corpus, COLUMNS)


LOADERS = {
    "bare memmap": memmap,
    "litData": litdata_windows,
    "Grain": grain_windows,
    "Megatron": megatron_windows,
    "datasets": datasets_windows,
    "MosaicML Streaming": streaming_windows,
}

if __name__ == "__main__":
    peer_corpus.main(LOADERS, COLUMNS)
