"""Writes a ratings file with the shape of a MovieLens set: generate_ratings.py SHAPE OUT.csv."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

# users, items, rows
SHAPES = {"ml-1m": (6040, 3706, 1_000_209), "ml-20m": (138_493, 26_744, 20_000_263)}
TILED = {"ml-200m": ("ml-20m", 10)}
"""So many times a smaller shape's rows, each time with other users."""
FEWEST = 20


def generate(shape: str, path: Path) -> None:
    """Log-normal activity, Zipf-like popularity, no repeated pair; rows by user, then item."""
    shape, copies = TILED.get(shape, (shape, 1))
    users, items, rows = SHAPES[shape]
    random = np.random.default_rng(0)
    activity = random.lognormal(0, 1.2, users)
    sizes = FEWEST + random.multinomial(rows - FEWEST * users, activity / activity.sum())
    while (excess := int(np.maximum(sizes - items * 2 // 3, 0).sum())) > 0:
        sizes = np.minimum(sizes, items * 2 // 3) + random.multinomial(excess, [1 / users] * users)
    popularity = np.cumsum(1 / (np.arange(items) + 30.0))
    names = random.permutation(5 * items)[:items] + 1
    chosen = []
    for size in sizes:
        own = np.empty(0, np.int64)
        while own.size < size:
            more = np.searchsorted(popularity, random.random(2 * size) * popularity[-1])
            own = pd.unique(np.concatenate([own, more]))
        chosen.append(np.sort(names[own[:size]]))
    joined = np.repeat(random.integers(800_000_000, 1_400_000_000, users), sizes)
    table = {
        "user_id": np.repeat(np.arange(1, users + 1), sizes),
        "item_id": np.concatenate(chosen),
        "rating": random.integers(1, 11, rows) / 2,
        "timestamp": joined + random.integers(0, 30_000_000, rows),
    }
    with path.open("wb") as out:
        out.write(",".join(table).encode() + b"\n")
        for _ in range(copies):
            pyarrow.csv.write_csv(
                pa.table(table), out, pyarrow.csv.WriteOptions(include_header=False)
            )
            table["user_id"] = table["user_id"] + users


if __name__ == "__main__":
    generate(sys.argv[1], Path(sys.argv[2]))
