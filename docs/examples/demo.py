"""Trains one model on two ranks, each a process with its own stream from one daemon.

usage: demo.py [RATINGS] [key=value ...]

Without a file, it generates ratings from hidden user tastes, which the model can learn.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import feederd
from matrix_factorisation import Model, print_hit_rates, serve_file

RANKS = 2
STEPS = 1200  # fixed, so that the demo stays short on data of any size


def generate(path: Path, users: int = 2000, items: int = 1000) -> None:
    """Each user rates 20 to 80 items, chosen mostly by taste and partly by popularity."""
    random = np.random.default_rng(0)
    affinity = 0.6 * random.normal(size=(users, 8)) @ random.normal(size=(8, items))
    affinity += 0.7 * random.normal(size=items) + random.gumbel(size=(users, items))
    with path.open("w") as out:
        out.write("userId,movieId,rating,timestamp\n")
        for user, ranking in enumerate(np.argsort(-affinity)):
            for item in ranking[: random.integers(20, 81)]:
                out.write(f"{user},{item},{random.integers(3, 6)},{random.integers(10**9)}\n")


def train(rank: int, endpoint: str, batch_size: int, other_rank: Connection) -> Model:
    """Data-parallel training: the ranks add their gradients, so their models stay the same."""
    with feederd.Stream(
        "ratings", batch_size=batch_size, seed=1, rank=rank, world_size=RANKS, endpoint=endpoint
    ) as stream:
        model = Model(stream.info, learning_rate=0.01)
        start, samples = time.perf_counter(), 0
        for batch in stream.steps(STEPS):
            gradient = model.gradient(batch)
            if rank == 0:
                gradient += other_rank.recv()
                other_rank.send(gradient)
            else:
                other_rank.send(gradient)
                gradient = other_rank.recv()
            model.adam.update(gradient)
            samples += batch.global_valid
            if rank == 0 and model.adam.steps % (STEPS // 4) == 0:
                rate = samples / (time.perf_counter() - start)
                print(
                    f"step {model.adam.steps}, epoch {batch.epoch}: {rate:,.0f} samples/s",
                    flush=True,
                )
    return model


def delivery_rate(endpoint: str) -> float:
    """The samples per second that a stream delivers when no model consumes them."""
    with feederd.Stream("ratings", batch_size=4096, shard=False, endpoint=endpoint) as stream:
        start, samples = time.perf_counter(), 0
        while time.perf_counter() - start < 1:
            samples += sum(batch.global_valid for batch in stream.steps(100))
        return samples / (time.perf_counter() - start)


def run(path: str, settings: Sequence[str]) -> None:
    with serve_file(path, settings) as daemon:
        info = feederd.info("ratings", endpoint=daemon.endpoint)
        print(f"{info['num_users']:,} users, {info['num_items']:,} items, rows {info['rows']}")
        batch_size = min(max(info["rows"]["train"] // 50, 1), 16384)
        print(f"Training on {RANKS} ranks, in batches of {RANKS} x {batch_size:,}")
        context = multiprocessing.get_context("spawn")
        rank0_end, rank1_end = context.Pipe()
        arguments = (1, daemon.endpoint, batch_size, rank1_end)
        rank1 = context.Process(target=train, args=arguments, daemon=True)
        rank1.start()
        rank1_end.close()
        model = train(0, daemon.endpoint, batch_size, rank0_end)
        rank1.join()
        print_hit_rates(model, daemon.endpoint)
        print(f"Without a model to wait for: {delivery_rate(daemon.endpoint):,.0f} samples/s")


def main(arguments: list[str]) -> None:
    if arguments and ("=" not in arguments[0] or os.path.exists(arguments[0])):
        run(arguments[0], arguments[1:])
        return
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder, "ratings.csv"))
        os.environ["XDG_CACHE_HOME"] = folder  # so that the index is deleted with the file
        run(f"{folder}/ratings.csv", arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except feederd.Error as error:
        sys.exit(f'error: {error}\nTo set keys: make demo DATA=FILE KEYS="columns=a,b key=value"')
