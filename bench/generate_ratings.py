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
"""These shapes repeat a smaller shape's rows so many times, each time with new user ids."""
MIN_ROWS_PER_USER = 20


def generate(shape: str, path: Path) -> None:
    """Log-normal activity, Zipf-like popularity, no repeated pair; rows by user, then item."""
    shape, copies = TILED.get(shape, (shape, 1))
    users, items, rows = SHAPES[shape]
    random = np.random.default_rng(0)
    activity = random.lognormal(0, 1.2, users)
    rows_per_user = MIN_ROWS_PER_USER + random.multinomial(
        rows - MIN_ROWS_PER_USER * users, activity / activity.sum()
    )
    # No user may have more than two thirds of the items. Any excess is dealt out again.
    while (excess := int(np.maximum(rows_per_user - items * 2 // 3, 0).sum())) > 0:
        rows_per_user = np.minimum(rows_per_user, items * 2 // 3) + random.multinomial(
            excess, [1 / users] * users
        )
    cumulative_popularity = np.cumsum(1 / (np.arange(items) + 30.0))
    item_ids = random.permutation(5 * items)[:items] + 1
    chosen = []
    for size in rows_per_user:
        user_items = np.empty(0, np.int64)
        while user_items.size < size:  # draw until the user has enough distinct items
            more = np.searchsorted(
                cumulative_popularity, random.random(2 * size) * cumulative_popularity[-1]
            )
            user_items = pd.unique(np.concatenate([user_items, more]))
        chosen.append(np.sort(item_ids[user_items[:size]]))
    first_seen = np.repeat(random.integers(800_000_000, 1_400_000_000, users), rows_per_user)
    table = {
        "user_id": np.repeat(np.arange(1, users + 1), rows_per_user),
        "item_id": np.concatenate(chosen),
        "rating": random.integers(1, 11, rows) / 2,
        "timestamp": first_seen + random.integers(0, 30_000_000, rows),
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
