"""A careful pandas and NumPy loader of interactions: peer_numpy.py RATINGS.csv BATCH_SIZE SECONDS.

Prints one JSON object: load_s (reading and indexing) and samples_per_s (an epoch's rate, its
shuffle included, with 4 negatives for each pair). It also prints its memory in bytes: peak (the
most while loading) and held (in the middle of an epoch).
"""

import json
import os
import resource
import sys
import time

import numpy as np
import pandas as pd

from harness import proportional_memory_bytes
from peer_samplers import Sampler, pointwise, random


def load(path: str) -> Sampler:
    """Reads the file, and holds out each user's latest item as feederd does."""
    table = pd.read_csv(path, usecols=["user_id", "item_id", "timestamp"])
    users, items = (pd.factorize(table[name])[0] for name in ("user_id", "item_id"))
    order = np.lexsort((table["timestamp"].to_numpy(), users))
    users, items = users[order].astype(np.int32), items[order].astype(np.int32)
    # A row is for training unless it is its user's last.
    training = np.append(users[1:] == users[:-1], False)
    pairs = {"user": users[training], "item": items[training]}
    return pointwise(pairs, {"negatives": 4, "compact": True})


def measure(path: str, batch_size: int, seconds: float) -> dict[str, float]:
    start = time.perf_counter()
    sampler = load(path)
    loaded = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    order = np.arange(sampler.size, dtype=np.int32)
    random.shuffle(order)
    shuffled = time.perf_counter()
    served = 0
    while served < order.size and time.perf_counter() - shuffled < seconds:
        served += sampler.batch(order[served : served + batch_size])["user"].size
    # The time for a whole epoch is extrapolated from the part that was served.
    epoch_seconds = shuffled - loaded + (time.perf_counter() - shuffled) * order.size / served
    held = proportional_memory_bytes(os.getpid())
    return {
        "load_s": loaded - start,
        "samples_per_s": order.size / epoch_seconds,
        "held": held,
        "peak": peak,
    }


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))))
