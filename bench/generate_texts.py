"""Writes texts with categories as CSV: generate_texts.py COUNT OUT.csv."""

import csv
import sys
from pathlib import Path

import numpy as np

VOCABULARY_SIZE = 80_000
CATEGORIES = 500
MEAN_WORDS_PER_TEXT = 36
# What follows a word, and with what probability.
ENDINGS = {" ": 0.86, ", ": 0.06, ". ": 0.04, "'s ": 0.01, "n't ": 0.01, '" ': 0.01, " (": 0.01}


def generate(count: int, path: Path) -> None:
    """Zipf-like words, a few of them not ASCII, with punctuation and log-normal lengths."""
    random = np.random.default_rng(0)
    letters = [*"etaoinshrdlucmfwypvbgk" * 8, "é"]
    # As in real text, the more frequent words are the shorter ones.
    words = [
        "".join(random.choice(letters, 2 + int(np.log(n + 1) * 0.7)))
        for n in range(VOCABULARY_SIZE)
    ]
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow(["text", "category"])
        # Subtracting sigma^2 / 2, which is 0.18, turns the wanted mean into the median.
        for length in (
            random.lognormal(np.log(MEAN_WORDS_PER_TEXT) - 0.18, 0.6, count).astype(int) + 1
        ):
            chosen = (VOCABULARY_SIZE ** random.random(length)).astype(int) - 1
            endings = random.choice(list(ENDINGS), length, p=list(ENDINGS.values())).tolist()
            text = "".join(words[n] + ending for n, ending in zip(chosen, endings, strict=True))
            out.writerow([text.capitalize().rstrip() + ".", f"c{random.integers(CATEGORIES)}"])


if __name__ == "__main__":
    generate(int(sys.argv[1]), Path(sys.argv[2]))
