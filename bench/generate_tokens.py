"""Writes sets of token ids: generate_tokens.py TOKENS MEAN_DOCUMENT_LENGTH SETS OUT_FOLDER.

The sets share the tokens equally. The first is 000.bin with 000.idx.
"""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import token_files
from token_files import EOS, PAD

SIGMA = 1.0
"""Of the logarithms of the lengths. That is about the spread of web pages."""
CHUNK_TOKENS = 1 << 24


def draw_ends(tokens: int, mean_length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """Where each document ends. Each has at least one token before its EOS."""
    spare_count = int(1.2 * tokens / mean_length) + 100
    logarithm = np.log(mean_length - 1.5) - SIGMA**2 / 2
    ends = (random.lognormal(logarithm, SIGMA, spare_count).astype(np.int64) + 2).cumsum()
    assert ends[-1] >= tokens
    return np.append(ends[ends <= tokens - 2], tokens)


def write_set(prefix: Path, tokens: int, mean_length: int, random: np.random.Generator) -> None:
    ends = draw_ends(tokens, mean_length, random)
    token_files.write_lengths(prefix, np.diff(ends, prepend=0))
    with prefix.with_suffix(".bin").open("wb") as file:
        for start in range(0, tokens, CHUNK_TOKENS):
            ids = random.integers(PAD + 1, EOS, min(CHUNK_TOKENS, tokens - start), np.uint16)
            first, last = ends.searchsorted([start, start + len(ids)], side="right")
            ids[ends[first:last] - 1 - start] = EOS
            ids.tofile(file)


def generate(tokens: int, mean_length: int, sets: int, folder: Path) -> None:
    random = np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    for number in range(sets):
        write_set(folder / f"{number:03}", tokens // sets, mean_length, random)


if __name__ == "__main__":
    generate(int(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4]))
