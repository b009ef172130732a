"""A careful pandas and NumPy loader for the same job: baseline.py RATINGS.csv BATCH_SIZE SECONDS.

Prints one JSON object: load_s (reading and indexing), shuffle_s (the pause before each epoch) and
samples_per_s (an epoch's rate, that pause included, with 4 negatives for each pair).
"""

import json
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NEGATIVES = 4

Array = NDArray[Any]


class Loader:
    """Holds out each user's latest item, and draws negatives by rejection against sorted keys."""

    def __init__(self, path: str) -> None:
        table = pd.read_csv(path, usecols=["user_id", "item_id", "timestamp"])
        users, items = (pd.factorize(table[name])[0] for name in ("user_id", "item_id"))
        order = np.lexsort((table["timestamp"].to_numpy(), users))
        users, items = users[order].astype(np.int32), items[order].astype(np.int32)
        training = np.append(users[1:] == users[:-1], False)
        self.item_count = int(items.max()) + 1
        self.users, self.items = users[training], items[training]
        self.keys = np.sort(self.key(self.users, self.items))
        self.random = np.random.default_rng(0)

    def key(self, users: Array, items: Array) -> Array:
        return users.astype(np.int64) * self.item_count + items

    def batch(self, samples: Array) -> tuple[Array, Array, Array]:
        pairs, turn = np.divmod(samples, NEGATIVES + 1)
        users, items = self.users[pairs], self.items[pairs]
        open_rows = np.flatnonzero(turn)
        while open_rows.size:
            items[open_rows] = self.random.integers(self.item_count, size=open_rows.size)
            keys = self.key(users[open_rows], items[open_rows])
            order = np.argsort(keys)  # searching in order is kinder to the cache
            found = self.keys.take(np.searchsorted(self.keys, keys[order]), mode="clip")
            open_rows = open_rows[order[found == keys[order]]]
        return users, items, (turn == 0).astype(np.float32)


def measure(path: str, batch_size: int, seconds: float) -> dict[str, float]:
    start = time.perf_counter()
    loader = Loader(path)
    loaded = time.perf_counter()
    order = loader.random.permutation(loader.users.size * (NEGATIVES + 1))
    shuffled = time.perf_counter()
    served = 0
    while served < order.size and time.perf_counter() - shuffled < seconds:
        served += loader.batch(order[served : served + batch_size])[0].size
    epoch = shuffled - loaded + (time.perf_counter() - shuffled) * order.size / served
    return {
        "load_s": loaded - start,
        "shuffle_s": shuffled - loaded,
        "samples_per_s": order.size / epoch,
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))))
