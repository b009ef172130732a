"""Matrix factorisation under torchrun. Its mid-epoch checkpoints resume on any number of ranks.

usage: torchrun [...] ddp.py DATASET CHECKPOINT [EPOCHS]

Every rank must be able to read CHECKPOINT. The daemon's endpoint and the CURVE keys come from the
environment.
"""

import os
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from feederd.torch import Batch, Stream

GLOBAL_BATCH = 960
DIMENSION = 16
LEARNING_RATE = 0.01
CHECKPOINT_STEPS = 20


class Model(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.users = torch.nn.Parameter(0.1 * torch.randn(info["num_users"], DIMENSION))
        self.items = torch.nn.Parameter(0.1 * torch.randn(info["num_items"], DIMENSION))

    def forward(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return (self.users[users] * self.items[items]).sum(-1)


def loss_of(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    """This rank's loss, scaled so that DDP's average over ranks is the mean over all real rows."""
    losses = torch.nn.functional.binary_cross_entropy_with_logits(
        model(batch["user"], batch["item"]), batch["label"], reduction="none"
    )
    world_size = dist.get_world_size() if dist.is_initialized() else 1
    return (losses * batch["valid"]).sum() * world_size / batch.global_valid


def hits_in(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    """Counts the real rows whose held-out item is among the 10 best-scoring candidates."""
    scores = model(batch["user"][:, None], batch["items"])
    ranks = ((scores >= scores[:, -1:]) & batch["items_mask"]).sum(1)
    return ((ranks <= 10) & batch["valid"]).sum()


def evaluate(model: Model, dataset: str, fingerprint: str) -> float:
    """Returns the hit rate at 10. Each rank scores its shard of the test split."""
    options = {"split": "test", "shard": True, "batch_size": 256, "fingerprint": fingerprint}
    with torch.no_grad(), Stream(dataset, **options) as test:
        hits = torch.stack([hits_in(model, batch) for batch in test]).sum()
    dist.all_reduce(hits)
    return float(hits) / test.num_samples


def save(path: Path, checkpoint: dict[str, Any]) -> None:
    """A stream's state is the same on every rank, so rank 0 saves it for all."""
    if dist.get_rank() == 0:
        torch.save(checkpoint, f"{path}.partial")
        os.replace(f"{path}.partial", path)


def main(dataset: str, path: Path, epochs: int) -> None:
    saved = torch.load(path) if path.exists() else None
    train = Stream(
        dataset,
        batch_size=GLOBAL_BATCH // dist.get_world_size(),
        job=str(path),
        # Resume on the same version of the data, even if the daemon has a newer one.
        fingerprint=saved["stream"]["fingerprint"] if saved else None,
    )
    model = Model(train.info)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    parts: dict[str, Any] = {"model": model, "optimiser": optimiser, "stream": train}
    if saved:
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    parallel = DistributedDataParallel(model)
    for epoch in range(train.epoch, epochs):
        for batch in train:
            optimiser.zero_grad()
            loss_of(parallel, batch).backward()
            optimiser.step()
            epoch_ended = train.epoch > epoch
            if (batch.step + 1) % CHECKPOINT_STEPS == 0 or epoch_ended:
                save(path, {name: part.state_dict() for name, part in parts.items()})
        hit_rate = evaluate(model, dataset, train.info["fingerprint"])
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: HR@10 {hit_rate:.4f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    dist.init_process_group("gloo")
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 3)
    dist.barrier()
    dist.destroy_process_group()
    # A Gloo thread that frees its last tensor while Python shuts down aborts the process.
    os._exit(0)
