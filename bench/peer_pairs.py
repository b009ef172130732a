"""Prints the bytes a second that NLTK tokenizes, or the pairs a second that a DataLoader pads.

usage: peer_pairs.py nltk TEXTS.csv SECONDS
       peer_pairs.py max_length|longest TEXTS.csv SECONDS BATCH_SIZE MAX_LENGTH
"""

import csv
import json
import os
import sys
import time
from functools import partial
from itertools import islice

import numpy as np
import torch
from nltk.tokenize import TreebankWordTokenizer
from torch.utils.data import DataLoader, Dataset

LOADED_TEXTS = 20_000
PAIRS = 2_000_000
RESERVED_IDS = 4  # as in feederd's vocabulary
Pair = tuple[list[int], list[int], float]
"""The token ids of two texts, and a label."""


def read_texts(path: str, count: int | None = None) -> list[str]:
    with open(path, newline="", encoding="utf-8") as file:
        return [row["text"] for row in islice(csv.DictReader(file), count)]


def tokenizing_rate(texts: list[str], seconds: float) -> float:
    tokenize = TreebankWordTokenizer().tokenize
    done_bytes = 0
    start = time.perf_counter()
    for text in texts:
        tokenize(text)
        done_bytes += len(text.encode())
        if time.perf_counter() - start > seconds:
            break
    return done_bytes / (time.perf_counter() - start)


class Pairs(Dataset[Pair]):  # type: ignore[misc,unused-ignore]
    """The texts are tokenized and the pairs drawn beforehand, off the clock."""

    def __init__(self, texts: list[str], max_length: int) -> None:
        ids: dict[str, int] = {}
        tokenized = map(TreebankWordTokenizer().tokenize, texts)
        self.texts = [
            [ids.setdefault(word, len(ids) + RESERVED_IDS) for word in words[:max_length]]
            for words in tokenized
        ]
        self.pairs = np.random.default_rng(0).integers(len(texts), size=(PAIRS, 2)).tolist()

    def __len__(self) -> int:
        return PAIRS

    def __getitem__(self, index: int) -> Pair:
        left, right = self.pairs[index]
        return self.texts[left], self.texts[right], index % 2


def collate(width: int | None, pairs: list[Pair]) -> list[torch.Tensor]:
    """Pads to width or, with None, to the longest text.

    Filling a NumPy matrix is quicker than pad_sequence over a tensor for each text.
    """
    *sides, labels = zip(*pairs, strict=True)
    columns = [torch.tensor(labels)]
    for texts in sides:
        lengths = [len(text) for text in texts]
        padded = np.zeros((len(texts), width or max(lengths)), np.int32)
        for row, text in zip(padded, texts, strict=True):
            row[: len(text)] = text
        columns += [torch.from_numpy(padded), torch.tensor(lengths)]
    return columns


def padding_rate(
    pairs: Pairs, width: int | None, batch_size: int, workers: int, seconds: float
) -> float:
    loader = DataLoader(
        pairs, batch_size, shuffle=True, num_workers=workers, collate_fn=partial(collate, width)
    )
    batches = iter(loader)
    next(batches)
    start = time.perf_counter()
    rows = 0
    while (elapsed := time.perf_counter() - start) < seconds:
        rows += len(next(batches)[0])
    return rows / elapsed


def main(job: str, path: str, seconds: float, batch_size: int = 0, max_length: int = 0) -> float:
    if job == "nltk":
        return tokenizing_rate(read_texts(path), seconds)
    pairs = Pairs(read_texts(path, LOADED_TEXTS), max_length)
    width = max_length if job == "max_length" else None
    cpus = len(os.sched_getaffinity(0))
    return max(padding_rate(pairs, width, batch_size, workers, seconds) for workers in (0, cpus))


if __name__ == "__main__":
    rate = main(sys.argv[1], sys.argv[2], float(sys.argv[3]), *map(int, sys.argv[4:]))
    print(json.dumps({"rate": rate}))
