"""Predicts the next item from the user's latest items, with a GRU (Hidasi et al., 2016)."""

from typing import Any

import torch

import ranking
from feederd.torch import Batch

DIMENSION = 48
HISTORY = 8


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        # The extra row is for the id that pads short histories.
        self.items = ranking.embedding(info["num_items"] + 1, DIMENSION)
        self.gru = torch.nn.GRU(DIMENSION, DIMENSION, batch_first=True)

    def score(self, batch: Batch) -> torch.Tensor:
        """Histories are padded on the left, so the GRU's final state follows the latest item."""
        _, state = self.gru(self.items(batch["history"]))
        return state[0] @ self.items.weight[:-1].T

    def loss(self, batch: Batch) -> torch.Tensor:
        items = batch["item"].long()
        return torch.nn.functional.cross_entropy(self.score(batch), items, reduction="none")


if __name__ == "__main__":
    train = {"batch_size": 512, "shape": "pairwise", "negatives": 0, "history": HISTORY}
    test = {"negatives": "all", "history": HISTORY}
    ranking.main(Model, epochs=3, learning_rate=0.01, train_options=train, test_options=test)
