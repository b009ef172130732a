"""Runs a loader that packs documents into rows in each of its setups, and prints the best rate.

usage: peer_packing.py "LOADER PACKING" PREFIX LENGTH BATCH_SIZE SECONDS
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import peer_corpus
from peer_corpus import Batch, Corpus, Setups
from token_files import PAD

COLUMNS = ["input_ids", "position_ids", "labels"]
IGNORED_LABEL = -100
GRAIN_BINS = 128
"""Fewer were a little slower. So was best fit, by much, in place of first fit."""


class Pieces:
    """A source for Grain. Its packers refuse a document that is too long, so those come cut."""

    def __init__(self, corpus: Corpus, longest: int | None) -> None:
        self.corpus = corpus
        self.starts = corpus.starts.tolist()
        if longest:
            bounds = zip(self.starts, self.starts[1:], strict=False)
            cuts = [cut for start, end in bounds for cut in range(start, end, longest)]
            self.starts = [*cuts, self.starts[-1]]

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, number: int) -> Batch:
        return {"ids": self.corpus.tokens[self.starts[number] : self.starts[number + 1]]}


def grain_columns(rows: list[Batch]) -> Batch:
    """Only the ids are packed. The labels are made of them, once for each batch."""
    ids = np.array([row["ids"] for row in rows], np.int32)
    positions = np.array([row["ids_positions"] for row in rows], np.int32)
    labels = np.where(positions == 0, IGNORED_LABEL, ids)  # padding is at position 0 too
    return {"input_ids": ids, "position_ids": positions, "labels": labels}


def grain_packed(corpus: Corpus, packing: str) -> Setups:
    import grain

    pieces = Pieces(corpus, corpus.length if packing == "whole" else None)
    shuffled = peer_corpus.without_threads(grain.MapDataset.source(pieces).shuffle(seed=0).repeat())
    lengths = {"ids": corpus.length}
    if packing == "whole":
        rows = grain.experimental.FirstFitPackIterDataset(
            shuffled, length_struct=lengths, num_packing_bins=GRAIN_BINS
        )
    else:
        rows = grain.experimental.ConcatThenSplitIterDataset(shuffled, length_struct=lengths)
    yield from peer_corpus.grain_setups(rows.batch(corpus.batch_size, batch_fn=grain_columns))


def write_trl(corpus: Corpus, folder: Path) -> None:
    import datasets
    import pyarrow
    from trl import pack_dataset

    documents = pyarrow.ListArray.from_arrays(corpus.starts.astype(np.int32), corpus.tokens)
    table = datasets.Dataset(pyarrow.table({"input_ids": documents}))
    pack_dataset(table, corpus.length, "bfd_split").save_to_disk(str(folder))


def trl_packed(corpus: Corpus) -> Setups:
    """TRL packs the whole set beforehand, which is off the clock, and its collator does the rest.

    The collator gets arrays from an Arrow table. Lists, as in SFTTrainer, were 5 times slower.
    """
    import datasets
    from trl.trainer.sft_trainer import DataCollatorForLanguageModeling

    table = datasets.load_from_disk(str(corpus.converted("trl", write_trl)))
    rows = table.with_format("arrow")
    collator = DataCollatorForLanguageModeling(PAD, pad_to_multiple_of=corpus.length)

    class Rows:
        def __len__(self) -> int:
            return len(rows)

        def __getitems__(self, numbers: list[int]) -> list[Batch]:
            taken = rows[numbers]
            lengths = taken["seq_lengths"].to_pylist()
            return [
                {"input_ids": ids.astype(np.int64), "seq_lengths": own_lengths}
                for ids, own_lengths in zip(taken["input_ids"].to_numpy(), lengths, strict=True)
            ]

    def collate(examples: list[Any]) -> Batch:
        batch = collator(examples)
        return {name: batch[name] for name in COLUMNS}

    yield from peer_corpus.data_loader_setups(
        Rows(), batch_size=corpus.batch_size, shuffle=True, collate_fn=collate
    )


def megatron_packed(corpus: Corpus) -> Setups:
    import peer_megatron

    yield from peer_megatron.setups(corpus, COLUMNS)


LOADERS: dict[str, Callable[[Corpus], Setups]] = {
    "Grain whole": partial(grain_packed, packing="whole"),
    "TRL whole": trl_packed,
    "Grain concat": partial(grain_packed, packing="concat"),
    "Megatron concat": megatron_packed,
}

if __name__ == "__main__":
    peer_corpus.main(LOADERS, COLUMNS)
