"""Writes long texts as JSON Lines: generate_documents.py MEGABYTES OUT.jsonl."""

import json
import sys
from pathlib import Path

import numpy as np

from generate_texts import ENDINGS, draw_word_numbers, make_words

MEDIAN_WORDS_PER_DOCUMENT = 300
POOL_WORDS = 4_000_000


def generate(megabytes: int, path: Path) -> None:
    """For speed, each document is a random run from one long text with Zipf-like words."""
    random = np.random.default_rng(0)
    words = make_words(random)
    chosen = draw_word_numbers(random, POOL_WORDS).tolist()
    endings = random.choice(list(ENDINGS), POOL_WORDS, p=list(ENDINGS.values())).tolist()
    pool = [words[n] + ending for n, ending in zip(chosen, endings, strict=True)]
    starts = np.cumsum([0, *map(len, pool)])
    text = "".join(pool)
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            length = int(random.lognormal(np.log(MEDIAN_WORDS_PER_DOCUMENT), 1)) + 1
            first = random.integers(POOL_WORDS - length)
            record = {"text": text[starts[first] : starts[first + length]]}
            file.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")


if __name__ == "__main__":
    generate(int(sys.argv[1]), Path(sys.argv[2]))
