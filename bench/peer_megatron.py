"""Megatron's GPTDataset. As a script, it prints the seconds to the first batch at a new seed.

usage: peer_megatron.py PREFIX LENGTH BATCH_SIZE
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from megatron.core.datasets.gpt_dataset import GPTDataset, GPTDatasetConfig
from megatron.core.datasets.indexed_dataset import IndexedDataset
from megatron.core.datasets.utils import Split

from peer_corpus import Batch, Corpus, Setups, data_loader_setups
from token_files import EOS, VOCABULARY_SIZE

NAMES = {"input_ids": "tokens", "position_ids": "position_ids", "labels": "labels"}
"""Megatron's name for each column."""


def build(corpus: Corpus, cache: str, resets_positions: bool) -> Any:
    """The L x L attention mask is turned off, as it is for kernels that make their own."""
    config = GPTDatasetConfig(
        random_seed=0,
        sequence_length=corpus.length,
        blend=([str(corpus.prefix)], None),
        split="1,0,0",
        path_to_cache=cache,
        tokenizer=SimpleNamespace(vocab_size=VOCABULARY_SIZE, eod=EOS, unique_identifiers={}),
        reset_position_ids=resets_positions,
        reset_attention_mask=False,
        eod_mask_loss=resets_positions,
        create_attention_mask=False,
    )
    documents = IndexedDataset(str(corpus.prefix))
    numbers = np.arange(len(documents), dtype=np.int32)
    return GPTDataset(documents, str(corpus.prefix), numbers, None, Split.train, config)


def setups(corpus: Corpus, columns: list[str]) -> Setups:
    """It always makes labels, positions and a loss mask, but only `columns` are batched."""

    def collate(rows: list[dict[str, Any]]) -> Batch:
        return {
            name: np.array([row[NAMES[name]].numpy() for row in rows], np.int32) for name in columns
        }

    with tempfile.TemporaryDirectory(dir=corpus.prefix.parent) as cache:
        dataset = build(corpus, cache, resets_positions="position_ids" in columns)
        yield from data_loader_setups(dataset, batch_size=corpus.batch_size, collate_fn=collate)


def seconds_to_first_batch(corpus: Corpus) -> float:
    """That is mostly the build of three indexes, which are saved for the other ranks."""
    with tempfile.TemporaryDirectory(dir=corpus.prefix.parent) as cache:
        start = time.perf_counter()
        dataset = build(corpus, cache, resets_positions=False)
        next(iter(torch.utils.data.DataLoader(dataset, corpus.batch_size)))
        return time.perf_counter() - start


if __name__ == "__main__":
    seconds = seconds_to_first_batch(Corpus(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
    print(json.dumps({"seconds": seconds}))
