"""Writes a table of about a given size: generate_table.py csv|libsvm MEGABYTES OUT."""

import sys
from pathlib import Path

import numpy as np

ROWS = 20_000  # distinct ones, far more than a cache or a branch predictor holds


def block_of(form: str) -> bytes:
    """CSV has 50 features of mixed kinds; LIBSVM has about 40 of 100,000 in each row."""
    random, lines = np.random.default_rng(0), []
    for _ in range(ROWS):
        if form == "csv":
            fields = [f"{x:.6f}" for x in random.normal(size=30)]
            fields += [f"{x:.2f}" for x in random.lognormal(3, 2, 10)]
            fields += map(str, random.geometric(0.01, 10))
        else:
            indices = np.unique(random.integers(100_000, size=random.integers(20, 61)))
            fields = [f"{index}:{random.random():.6f}" for index in indices]
        lines.append(("," if form == "csv" else " ").join([str(random.integers(2)), *fields]))
    return "\n".join([*lines, ""]).encode()


if __name__ == "__main__":
    block, path = block_of(sys.argv[1]), Path(sys.argv[3])
    with path.open("wb") as out:
        for _ in range(round(int(sys.argv[2]) * 1e6 / len(block))):
            out.write(block)
