"""Trains a model for some seconds, and prints its rate and the time that taking a batch costs.

usage: gpu_training.py NeuMF|DLRM SOURCE DEVICE SECONDS JOB_AS_JSON
"""

import itertools
import json
import os
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.utils.data import DataLoader

import feederd
import feederd.torch
from peer_job import Job

WARM_UP_STEPS = 20
MOST_WORKERS = 8

Batch = Mapping[str, torch.Tensor]


def perceptron(*sizes: int) -> torch.nn.Sequential:
    layers = torch.nn.Sequential()
    for inputs, outputs in itertools.pairwise(sizes):
        layers.extend([torch.nn.Linear(inputs, outputs), torch.nn.ReLU()])
    return layers


class NeuMF(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """With the sizes of MLPerf's NCF: 64 factors, and layers of 256, 256, 128 and 64."""

    FACTORS = 64

    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.users = torch.nn.Embedding(info["num_users"], self.FACTORS + 128)
        self.items = torch.nn.Embedding(info["num_items"], self.FACTORS + 128)
        self.layers = perceptron(256, 256, 128, 64)
        self.output = torch.nn.Linear(self.FACTORS + 64, 1)

    def forward(self, batch: Batch) -> torch.Tensor:
        user, item = self.users(batch["user"]), self.items(batch["item"])
        product = user[:, : self.FACTORS] * item[:, : self.FACTORS]
        deep = self.layers(torch.cat([user[:, self.FACTORS :], item[:, self.FACTORS :]], 1))
        return self.output(torch.cat([product, deep], 1))[:, 0]


class DLRM(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """An embedding for each field, and their dot products. The data has no dense features."""

    DIMENSIONS = 16
    TABLE_ROWS = 1 << 17

    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        fields = len(info["fields"])
        self.deep = torch.nn.Embedding(info["deep_dim"], self.DIMENSIONS)
        self.wide = torch.nn.Embedding(self.TABLE_ROWS, self.DIMENSIONS)
        self.layers = perceptron(fields * (fields + self.DIMENSIONS), 512, 256)
        self.output = torch.nn.Linear(256, 1)

    def forward(self, batch: Batch) -> torch.Tensor:
        wide = self.wide(batch["wide"] % self.TABLE_ROWS)
        embedded = torch.cat([self.deep(batch["deep"]), wide], 1)
        products = embedded @ embedded.transpose(1, 2)
        features = torch.cat([embedded.flatten(1), products.flatten(1)], 1)
        return self.output(self.layers(features))[:, 0]


def from_data_loader(job: Job, device: torch.device) -> Iterator[Batch]:
    job[0]  # loads the arrays now, so that the forked workers inherit them
    loader = DataLoader(
        job,
        batch_size=None,
        num_workers=min(len(os.sched_getaffinity(0)), MOST_WORKERS),
        pin_memory=device.type == "cuda",
        prefetch_factor=4,
    )
    for batch in loader:
        yield {name: column.to(device, non_blocking=True) for name, column in batch.items()}


def train(model: torch.nn.Module, batches: Iterator[Batch], seconds: float) -> tuple[float, float]:
    """Returns the steps a second, and the mean seconds that it took to get a batch."""
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def step(batch: Batch) -> torch.Tensor:
        loss = torch.nn.functional.binary_cross_entropy_with_logits(model(batch), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    for _ in range(WARM_UP_STEPS):
        loss = step(next(batches))
    loss.item()  # this waits for the GPU

    steps = 0
    taking_seconds = 0.0
    start = time.perf_counter()
    while (asked := time.perf_counter()) - start < seconds:
        batch = next(batches)
        taking_seconds += time.perf_counter() - asked
        loss = step(batch)
        steps += 1
    loss.item()
    return steps / (time.perf_counter() - start), taking_seconds / steps


def main(model_name: str, source: str, device_name: str, seconds: str, description: str) -> None:
    job = Job(**json.loads(description))
    device = torch.device(device_name)
    with feederd.serve(job.config) as daemon:
        stream = feederd.torch.Stream(
            "data", endpoint=daemon.endpoint, device=device, **job.options
        )
        model = NeuMF(stream.info) if model_name == "NeuMF" else DLRM(stream.info)
        model.to(device)
        batches: Iterator[Batch] = stream.steps()
        if source == "bare step":
            batches = itertools.repeat(next(batches))
        elif source == "DataLoader":
            batches = from_data_loader(job, device)
        if source != "feederd":
            stream.close()
        steps, taking = train(model, batches, float(seconds))
    figures = {"rate": steps * job.options["batch_size"]}
    if source != "bare step":
        figures["taking"] = taking
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
