"""Writes texts with categories as CSV: generate_texts.py COUNT OUT.csv."""

import csv
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

VOCABULARY_SIZE = 80_000
CATEGORIES = 500
MEAN_WORDS_PER_TEXT = 36
# What follows a word, and with what probability.
ENDINGS = {" ": 0.86, ", ": 0.06, ". ": 0.04, "'s ": 0.01, "n't ": 0.01, '" ': 0.01, " (": 0.01}


def make_words(random: np.random.Generator) -> list[str]:
    """As in real text, the more frequent words are the shorter ones. A few are not ASCII."""
    letters = [*"etaoinshrdlucmfwypvbgk" * 8, "é"]
    return [
        "".join(random.choice(letters, 2 + int(np.log(n + 1) * 0.7)))
        for n in range(VOCABULARY_SIZE)
    ]


def draw_word_numbers(random: np.random.Generator, count: int) -> NDArray[np.int64]:
    return (VOCABULARY_SIZE ** random.random(count)).astype(np.int64) - 1


def generate(count: int, path: Path) -> None:
    """Zipf-like words, with punctuation and log-normal lengths."""
    random = np.random.default_rng(0)
    words = make_words(random)
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow(["text", "category"])
        # Subtracting sigma^2 / 2, which is 0.18, turns the wanted mean into the median.
        for length in (
            random.lognormal(np.log(MEAN_WORDS_PER_TEXT) - 0.18, 0.6, count).astype(int) + 1
        ):
            chosen = draw_word_numbers(random, length)
            endings = random.choice(list(ENDINGS), length, p=list(ENDINGS.values())).tolist()
            text = "".join(words[n] + ending for n, ending in zip(chosen, endings, strict=True))
            out.writerow([text.capitalize().rstrip() + ".", f"c{random.integers(CATEGORIES)}"])


if __name__ == "__main__":
    generate(int(sys.argv[1]), Path(sys.argv[2]))
