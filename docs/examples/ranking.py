"""What the PyTorch recommenders share: a private daemon, the training loop, and evaluation."""

import sys
from collections.abc import Callable
from typing import Any

import torch

import feederd
from feederd.torch import Batch, Stream
from matrix_factorisation import serve_file

TOP = 10


class Recommender(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Built from the dataset's info."""

    def loss(self, batch: Batch) -> torch.Tensor:
        """For each training row."""
        raise NotImplementedError

    def score(self, batch: Batch) -> torch.Tensor:
        """For each test row: of its "items" if it has those, else of every item."""
        raise NotImplementedError


def embedding(count: int, width: int, **options: Any) -> torch.nn.Embedding:
    return torch.nn.Embedding.from_pretrained(torch.randn(count, width) * 0.02, False, **options)


def ranks_of(scores: torch.Tensor, batch: Batch) -> torch.Tensor:
    """From 1. The held-out item loses ties, and to any NaN."""
    if "items" in batch:
        own, rivals = scores[:, -1:], batch["items_mask"]
    else:
        own = scores.gather(1, batch["item"][:, None].long())
        rivals = torch.ones_like(scores, dtype=torch.bool)
        rivals[torch.repeat_interleave(batch["seen_offsets"].diff()), batch["seen"]] = False
    return (~(scores < own) & rivals).sum(1)[batch["valid"]]


def report(name: str, score: Callable[[Batch], torch.Tensor], test: Stream) -> None:
    with torch.no_grad():
        ranks = torch.cat([ranks_of(score(batch), batch) for batch in test])
    hits = (ranks <= TOP).double()
    gain = hits / torch.log2(ranks + 1)
    print(f"{name:<11} HR@{TOP} {hits.mean():.4f}  NDCG@{TOP} {gain.mean():.4f}")


def popularity(endpoint: str) -> Callable[[Batch], torch.Tensor]:
    with Stream("ratings", batch_size=65536, negatives=0, endpoint=endpoint) as pairs:
        items = pairs.info["num_items"]
        counts = sum(torch.bincount(b["item"][b["valid"]], minlength=items) for b in pairs)
    table = torch.as_tensor(counts)
    return lambda b: table[b["items"]] if "items" in b else table.expand(len(b["user"]), -1)


def fit(model: Recommender, train: Stream, epochs: int, rate: float) -> None:
    optimiser = torch.optim.Adam(model.parameters(), rate, fused=True)
    for batch in train.steps(epochs * len(train)):
        optimiser.zero_grad()
        (model.loss(batch)[batch["valid"]].sum() / batch.global_valid).backward()
        optimiser.step()
    model.eval()


def main(
    build: Callable[[dict[str, Any]], Recommender],
    epochs: int,
    rate: float,
    train_options: dict[str, Any],
    test_options: dict[str, Any],
) -> None:
    """Trains on the file that the command line names, and scores the last epoch's model."""
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} RATINGS [key=value ...]")
    torch.manual_seed(0)
    try:
        with serve_file(sys.argv[1], sys.argv[2:]) as daemon:
            at = daemon.endpoint
            with Stream("ratings", endpoint=at, **train_options) as train:
                fit(model := build(train.info), train, epochs, rate)
            with Stream(
                "ratings", split="test", batch_size=256, endpoint=at, **test_options
            ) as test:
                report("model", model.score, test)
                report("popularity", popularity(at), test)
    except feederd.Error as error:
        sys.exit(f"error: {error}")
