"""Runs a general-purpose loader in each of its usual setups, and prints the best one's figures.

usage: peer_loaders.py LOADER idle|training SECONDS JOB_AS_JSON
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

from peer_job import Job

CPUS = len(os.sched_getaffinity(0))
Batches = Iterator[Any]

# Each loader's function yields an iterator of batches for each setup. It imports its own packages,
# so that a loader that is not installed does not stop the others.


def data_loader(job: Job) -> Iterator[Batches]:
    from torch.utils.data import DataLoader

    job[0]  # loads the arrays now, so that the forked workers inherit them
    for workers in (CPUS, 0):
        yield iter(DataLoader(job, batch_size=None, num_workers=workers))


def grain(job: Job) -> Iterator[Batches]:
    """Grain's docs advise against reading threads for data that is in memory."""
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    reading = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    dataset = grain.MapDataset.source(job).to_iter_dataset(reading)
    yield iter(dataset.mp_prefetch(grain.MultiprocessingOptions(CPUS, per_worker_buffer_size=4)))
    yield iter(grain.experimental.ThreadPrefetchIterDataset(dataset, prefetch_buffer_size=4))
    yield iter(dataset)


def numpy_alone(job: Job) -> Iterator[Batches]:
    """No loader at all: the trainer's own thread gathers each batch."""
    yield map(job.__getitem__, range(len(job)))


def tf_data(job: Job, served: bool = False) -> Iterator[Batches]:
    import peer_tensorflow

    yield peer_tensorflow.batches(job.sampler_name, job.data, job.options, served)


def feederd_stream(job: Job) -> Iterator[Batches]:
    import feederd.torch

    with feederd.serve(job.config) as daemon:
        yield feederd.torch.Stream("data", endpoint=daemon.endpoint, **job.options).steps()


LOADERS: dict[str, Callable[[Job], Iterator[Batches]]] = {
    "DataLoader": data_loader,
    "Grain": grain,
    "tf.data": tf_data,
    "tf.data service": lambda job: tf_data(job, served=True),
    "NumPy take": numpy_alone,
    "feederd": feederd_stream,
}


def make_training_step(job: Job) -> Callable[[Any], object]:
    """A step of matrix factorization with 32 dimensions and Adam, on one thread."""
    import torch

    torch.set_num_threads(1)
    users = torch.nn.Embedding(int(job.data["user"].max()) + 1, 32)
    items = torch.nn.Embedding(int(job.data["item"].max()) + 1, 32)
    optimizer = torch.optim.Adam([users.weight, items.weight], fused=True)

    def step(batch: Any) -> None:
        user, item, label = (torch.from_dlpack(batch[name]) for name in ("user", "item", "label"))
        scores = (users(user) * items(item)).sum(1)
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(scores, label).backward()
        optimizer.step()

    return step


def measure(batches: Batches, step: Callable[[Any], object], seconds: float) -> tuple[float, float]:
    """Steps a second, and the fraction of the time spent waiting, after a few steps to warm up."""
    for _ in range(2 * CPUS):
        step(next(batches))
    steps = 0
    waited = 0.0
    start = time.perf_counter()
    while True:
        asked = time.perf_counter()
        elapsed = asked - start
        if elapsed >= seconds:
            break
        batch = next(batches)
        waited += time.perf_counter() - asked
        step(batch)
        steps += 1
    return steps / elapsed, waited / elapsed


def main(loader: str, consumer: str, seconds: str, description: str) -> None:
    job = Job(**json.loads(description))
    step = make_training_step(job) if consumer == "training" else lambda batch: [*batch.values()]
    results = []
    for batches in LOADERS[loader](job):
        results.append(measure(batches, step, float(seconds)))
        # This setup's workers must have stopped before the next one is measured.
        if hasattr(batches, "close"):
            batches.close()
        del batches
    steps, waiting = max(results)
    print(json.dumps({"rate": steps * job.options["batch_size"], "waiting": waiting}))


if __name__ == "__main__":
    main(*sys.argv[1:])
