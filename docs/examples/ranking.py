"""Code that the PyTorch recommenders share: a private daemon, training and evaluation."""

import sys
from collections.abc import Callable
from typing import Any

import torch

import feederd
from feederd.torch import Batch, Stream
from matrix_factorisation import serve_file

TOP_K = 10


class Recommender(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """The base class of the models. A subclass's constructor takes the dataset's info."""

    def loss(self, batch: Batch) -> torch.Tensor:
        """Returns the loss of each training row."""
        raise NotImplementedError

    def score(self, batch: Batch) -> torch.Tensor:
        """Scores each test row's candidates: batch["items"] if present, otherwise all items."""
        raise NotImplementedError


def embedding(count: int, dimension: int, **options: Any) -> torch.nn.Embedding:
    weights = torch.randn(count, dimension) * 0.02
    return torch.nn.Embedding.from_pretrained(weights, freeze=False, **options)


def ranks_of(scores: torch.Tensor, batch: Batch) -> torch.Tensor:
    """The rank, from 1, of each real row's held-out item. Ties and NaNs count against the item."""
    if "items" in batch:
        positive_score = scores[:, -1:]
        candidates = batch["items_mask"]
    else:
        positive_score = scores.gather(1, batch["item"][:, None].long())
        candidates = torch.ones_like(scores, dtype=torch.bool)
        candidates[torch.repeat_interleave(batch["seen_offsets"].diff()), batch["seen"]] = False
    return (~(scores < positive_score) & candidates).sum(1)[batch["valid"]]


def report(name: str, score: Callable[[Batch], torch.Tensor], test: Stream) -> None:
    with torch.no_grad():
        ranks = torch.cat([ranks_of(score(batch), batch) for batch in test])
    hits = (ranks <= TOP_K).double()
    gain = hits / torch.log2(ranks + 1)
    print(f"{name:<11} HR@{TOP_K} {hits.mean():.4f}  NDCG@{TOP_K} {gain.mean():.4f}")


def popularity(endpoint: str) -> Callable[[Batch], torch.Tensor]:
    """The baseline, which scores an item by its number of training pairs."""
    with Stream("ratings", batch_size=65536, negatives=0, endpoint=endpoint) as pairs:
        num_items = pairs.info["num_items"]
        counts = torch.zeros(num_items, dtype=torch.int64)
        for batch in pairs:
            counts += torch.bincount(batch["item"][batch["valid"]], minlength=num_items)

    def score(batch: Batch) -> torch.Tensor:
        if "items" in batch:
            return counts[batch["items"]]
        return counts.expand(len(batch["user"]), -1)

    return score


def fit(model: Recommender, train: Stream, epochs: int, learning_rate: float) -> None:
    optimiser = torch.optim.Adam(model.parameters(), learning_rate, fused=True)
    for batch in train.steps(epochs * len(train)):
        optimiser.zero_grad()
        (model.loss(batch)[batch["valid"]].sum() / batch.global_valid).backward()
        optimiser.step()
    model.eval()


def main(
    build: Callable[[dict[str, Any]], Recommender],
    epochs: int,
    learning_rate: float,
    train_options: dict[str, Any],
    test_options: dict[str, Any],
) -> None:
    """Trains on the file that the command line names, and evaluates the final model."""
    if len(sys.argv) < 2:
        sys.exit(f"usage: {sys.argv[0]} RATINGS [key=value ...]")
    torch.manual_seed(0)
    try:
        with serve_file(sys.argv[1], sys.argv[2:]) as daemon:
            endpoint = daemon.endpoint
            with Stream("ratings", endpoint=endpoint, **train_options) as train:
                model = build(train.info)
                fit(model, train, epochs, learning_rate)
            with Stream(
                "ratings", split="test", batch_size=256, endpoint=endpoint, **test_options
            ) as test:
                report("model", model.score, test)
                report("popularity", popularity(endpoint), test)
    except feederd.Error as error:
        sys.exit(f"error: {error}")
