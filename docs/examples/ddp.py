"""Matrix factorisation under torchrun, with mid-epoch checkpoints for any number of ranks.

usage: torchrun [...] ddp.py DATASET CHECKPOINT [EPOCHS]

Every rank must be able to read CHECKPOINT. The daemon and its keys come from the environment.
"""

import os
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from feederd.torch import Batch, Stream

GLOBAL_BATCH, WIDTH, RATE, CHECKPOINT_STEPS = 960, 16, 0.01, 20


class Model(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.users = torch.nn.Parameter(0.1 * torch.randn(info["num_users"], WIDTH))
        self.items = torch.nn.Parameter(0.1 * torch.randn(info["num_items"], WIDTH))

    def forward(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return (self.users[users] * self.items[items]).sum(-1)


def loss_of(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    """DDP averages the ranks' gradients, and this makes that the mean over the step's real rows."""
    losses = torch.nn.functional.binary_cross_entropy_with_logits(
        model(batch["user"], batch["item"]), batch["label"], reduction="none"
    )
    ranks = dist.get_world_size() if dist.is_initialized() else 1
    return (losses * batch["valid"]).sum() * ranks / batch.global_valid


def hits_in(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    """The real rows whose held-out item is among the first 10 candidates."""
    scores = model(batch["user"][:, None], batch["items"])
    ranks = ((scores >= scores[:, -1:]) & batch["items_mask"]).sum(1)
    return ((ranks <= 10) & batch["valid"]).sum()


def evaluate(model: Model, dataset: str, fingerprint: str) -> float:
    """Each rank scores its share of the test split."""
    options = {"split": "test", "shard": True, "batch_size": 256, "fingerprint": fingerprint}
    with torch.no_grad(), Stream(dataset, **options) as test:
        hits = torch.stack([hits_in(model, batch) for batch in test]).sum()
    dist.all_reduce(hits)
    return float(hits) / test.num_samples


def save(path: Path, checkpoint: dict[str, Any]) -> None:
    """A stream's state is the same on every rank, so one saves it for all."""
    if dist.get_rank() == 0:
        torch.save(checkpoint, f"{path}.partial")
        os.replace(f"{path}.partial", path)


def main(dataset: str, path: Path, epochs: int) -> None:
    saved = torch.load(path) if path.exists() else None
    train = Stream(
        dataset,
        batch_size=GLOBAL_BATCH // dist.get_world_size(),
        job=str(path),
        fingerprint=saved and saved["stream"]["fingerprint"],  # whatever has been loaded since
    )
    model = Model(train.info)
    optimiser = torch.optim.Adam(model.parameters(), RATE)
    parts: dict[str, Any] = {"model": model, "optimiser": optimiser, "stream": train}
    for name, part in parts.items() if saved else ():
        part.load_state_dict(saved[name])  # type: ignore[index,unused-ignore]
    parallel = DistributedDataParallel(model)
    for epoch in range(train.epoch, epochs):
        for batch in train:
            optimiser.zero_grad()
            loss_of(parallel, batch).backward()
            optimiser.step()
            if (batch.step + 1) % CHECKPOINT_STEPS == 0 or train.epoch > epoch:
                save(path, {name: part.state_dict() for name, part in parts.items()})
        hit_rate = evaluate(model, dataset, train.info["fingerprint"])
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: HR@10 {hit_rate:.4f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    dist.init_process_group("gloo")
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 3)
    dist.barrier()  # else Gloo may still be releasing the last tensor as Python exits
    dist.destroy_process_group()
