"""Writes a CSV table of single digits: generate_digits.py ROWS COLUMNS OUT.

The first column is the label. The index is twice as large as the file, and quick to build.
"""

import sys
from pathlib import Path

import numpy as np

ROWS_PER_BLOCK = 100_000

if __name__ == "__main__":
    rows, columns = int(sys.argv[1]), int(sys.argv[2])
    random = np.random.default_rng(0)
    with Path(sys.argv[3]).open("wb") as out:
        for first in range(0, rows, ROWS_PER_BLOCK):
            count = min(ROWS_PER_BLOCK, rows - first)
            text = np.full((count, 2 * columns), ord(","), np.uint8)
            text[:, ::2] = random.integers(ord("1"), ord("9"), (count, columns), np.uint8)
            text[:, -1] = ord("\n")
            text.tofile(out)
