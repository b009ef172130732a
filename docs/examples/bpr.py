"""Bayesian personalised ranking (Rendle et al., 2009): a user's item should outscore a negative."""

from typing import Any

import torch

import ranking
from feederd.torch import Batch

DIMENSION = 64
WEIGHT_DECAY = 0.005


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.users = ranking.embedding(info["num_users"], DIMENSION)
        self.items = ranking.embedding(info["num_items"], DIMENSION)

    def loss(self, batch: Batch) -> torch.Tensor:
        user, item = self.users(batch["user"]), self.items(batch["item"])
        negative = self.items(batch["negative"][:, 0])
        loss = torch.nn.functional.softplus((user * (negative - item)).sum(1))
        loss = loss + WEIGHT_DECAY * (user**2 + item**2 + negative**2).sum(1)
        return loss * batch["negative_mask"][:, 0]

    def score(self, batch: Batch) -> torch.Tensor:
        return self.users(batch["user"]) @ self.items.weight.T


if __name__ == "__main__":
    train = {"batch_size": 2048, "shape": "pairwise", "negatives": 1}
    test = {"negatives": "all"}
    ranking.main(Model, epochs=30, learning_rate=0.005, train_options=train, test_options=test)
