"""Bayesian personalised ranking (Rendle et al., 2009): a user's item should outscore a negative."""

from typing import Any

import torch

import ranking
from feederd.torch import Batch

WIDTH, DECAY = 64, 0.005


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.users = ranking.embedding(info["num_users"], WIDTH)
        self.items = ranking.embedding(info["num_items"], WIDTH)

    def loss(self, batch: Batch) -> torch.Tensor:
        user, item = self.users(batch["user"]), self.items(batch["item"])
        negative = self.items(batch["negative"][:, 0])
        loss = torch.nn.functional.softplus((user * (negative - item)).sum(1))
        loss = loss + DECAY * (user**2 + item**2 + negative**2).sum(1)
        return loss * batch["negative_mask"][:, 0]

    def score(self, batch: Batch) -> torch.Tensor:
        return self.users(batch["user"]) @ self.items.weight.T


if __name__ == "__main__":
    train = {"batch_size": 2048, "shape": "pairwise", "negatives": 1}
    ranking.main(Model, 30, 0.005, train, {"negatives": "all"})
