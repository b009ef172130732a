"""Predicts the next item from the latest ones alone, with a GRU (Hidasi et al., 2016)."""

from typing import Any

import torch

import ranking
from feederd.torch import Batch

WIDTH, HISTORY = 48, 8


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.items = ranking.embedding(info["num_items"] + 1, WIDTH)  # the last pads a history
        self.gru = torch.nn.GRU(WIDTH, WIDTH, batch_first=True)

    def score(self, batch: Batch) -> torch.Tensor:
        """Histories are padded at the left, so the last state is always that of the latest item."""
        _, state = self.gru(self.items(batch["history"]))
        return state[0] @ self.items.weight[:-1].T

    def loss(self, batch: Batch) -> torch.Tensor:
        items = batch["item"].long()
        return torch.nn.functional.cross_entropy(self.score(batch), items, reduction="none")


if __name__ == "__main__":
    train = {"batch_size": 512, "shape": "pairwise", "negatives": 0, "history": HISTORY}
    ranking.main(Model, 3, 0.01, train, {"negatives": "all", "history": HISTORY})
