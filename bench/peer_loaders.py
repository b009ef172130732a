"""Runs a general loader over a job, in each of its usual setups, and prints the best one's figures.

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


def data_loader(job: Job) -> Iterator[Batches]:
    from torch.utils.data import DataLoader

    job[0]  # so that the workers inherit the arrays
    for workers in (CPUS, 0):
        yield iter(DataLoader(job, batch_size=None, num_workers=workers))


def grain(job: Job) -> Iterator[Batches]:
    """Its docs advise no reading threads for data that is in memory."""
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    reading = grain.ReadOptions(num_threads=0, prefetch_buffer_size=0)
    dataset = grain.MapDataset.source(job).to_iter_dataset(reading)
    yield iter(dataset.mp_prefetch(grain.MultiprocessingOptions(CPUS, per_worker_buffer_size=4)))
    yield iter(grain.experimental.ThreadPrefetchIterDataset(dataset, prefetch_buffer_size=4))
    yield iter(dataset)


def tf_data(job: Job, served: bool = False) -> Iterator[Batches]:
    import peer_tensorflow

    yield peer_tensorflow.batches(job.name, job.data, job.options, served)


def stream(job: Job) -> Iterator[Batches]:
    import feederd.torch

    with feederd.serve(job.config) as daemon:
        yield feederd.torch.Stream("data", endpoint=daemon.endpoint, **job.options).steps()


LOADERS: dict[str, Callable[[Job], Iterator[Batches]]] = {
    "DataLoader": data_loader,
    "Grain": grain,
    "tf.data": tf_data,
    "tf.data service": lambda job: tf_data(job, served=True),
    "feederd": stream,
}


def trainer(job: Job) -> Callable[[Any], object]:
    """A step of matrix factorization with 32 dimensions and Adam, on one thread."""
    import torch

    torch.set_num_threads(1)
    users, items = (torch.nn.Embedding(int(job.data[n].max()) + 1, 32) for n in ("user", "item"))
    optimizer = torch.optim.Adam([users.weight, items.weight], fused=True)

    def step(batch: Any) -> None:
        user, item, label = (torch.from_dlpack(batch[name]) for name in ("user", "item", "label"))
        scores = (users(user) * items(item)).sum(1)
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(scores, label).backward()
        optimizer.step()

    return step


def measure(batches: Batches, step: Callable[[Any], object], seconds: float) -> tuple[float, float]:
    """Steps a second, and the share of the time spent waiting, once the loader is under way."""
    for _ in range(2 * CPUS):
        step(next(batches))
    start, steps, waited = time.perf_counter(), 0, 0.0
    while (elapsed := (asked := time.perf_counter()) - start) < seconds:
        batch = next(batches)
        waited += time.perf_counter() - asked
        step(batch)
        steps += 1
    return steps / elapsed, waited / elapsed


def main(loader: str, consumer: str, seconds: str, description: str) -> None:
    job = Job(**json.loads(description))
    step = trainer(job) if consumer == "training" else lambda batch: [*batch.values()]
    results = []
    for batches in LOADERS[loader](job):
        results.append(measure(batches, step, float(seconds)))
        getattr(batches, "close", list)()
        del batches
    steps, waiting = max(results)
    print(json.dumps({"rate": steps * job.options["batch_size"], "waiting": waiting}))


if __name__ == "__main__":
    main(*sys.argv[1:])
