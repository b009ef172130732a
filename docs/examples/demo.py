"""Trains one model on two ranks, each a process with its own stream from one daemon.

usage: demo.py [RATINGS] [key=value ...]

Without a file, it generates ratings in which users' tastes can be learnt.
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
STEPS = 1200  # whatever the size of the data, so that the demo stays short


def generate(path: Path, users: int = 2000, items: int = 1000) -> None:
    """Each user picks 20 to 80 items by hidden tastes, and a little by their general appeal."""
    random = np.random.default_rng(0)
    liking = 0.6 * random.normal(size=(users, 8)) @ random.normal(size=(8, items))
    liking += 0.7 * random.normal(size=items) + random.gumbel(size=(users, items))
    with path.open("w") as out:
        out.write("userId,movieId,rating,timestamp\n")
        for user, ranking in enumerate(np.argsort(-liking)):
            for item in ranking[: random.integers(20, 81)]:
                out.write(f"{user},{item},{random.integers(3, 6)},{random.integers(10**9)}\n")


def train(rank: int, endpoint: str, batch_size: int, other_rank: Connection) -> Model:
    """Data-parallel training: the ranks add their gradients, so their models stay the same."""
    with feederd.Stream(
        "ratings", batch_size=batch_size, seed=1, rank=rank, world_size=RANKS, endpoint=endpoint
    ) as stream:
        model = Model(stream.info, rate=0.01)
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
        ours, theirs = context.Pipe()
        arguments = (1, daemon.endpoint, batch_size, theirs)
        second = context.Process(target=train, args=arguments, daemon=True)
        second.start()
        theirs.close()
        model = train(0, daemon.endpoint, batch_size, ours)
        second.join()
        print_hit_rates(model, daemon.endpoint)
        print(f"Without a model to wait for: {delivery_rate(daemon.endpoint):,.0f} samples/s")


def main(arguments: list[str]) -> None:
    if arguments and ("=" not in arguments[0] or os.path.exists(arguments[0])):
        run(arguments[0], arguments[1:])
        return
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder, "ratings.csv"))
        os.environ["XDG_CACHE_HOME"] = folder  # the index is of no use once the file is gone
        run(f"{folder}/ratings.csv", arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except feederd.Error as error:
        sys.exit(f'error: {error}\nTo set keys: make demo DATA=FILE KEYS="columns=a,b key=value"')
