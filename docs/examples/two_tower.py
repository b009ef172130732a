"""A two-tower model under a sampled softmax. Negatives are drawn by popularity, and logQ takes that
bias out again (Bengio and Senecal, 2008)."""

from typing import Any

import torch
from torch.nn.functional import normalize

import ranking
from feederd.torch import Batch

WIDTH, HISTORY, TEMPERATURE = 32, 10, 0.15


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        items = info["num_items"]
        self.users = ranking.embedding(info["num_users"], WIDTH)
        self.recent = ranking.embedding(items + 1, WIDTH)  # the last pads a history
        self.items = ranking.embedding(items, WIDTH)

    def query(self, batch: Batch) -> torch.Tensor:
        user = self.users(batch["user"]) + self.recent(batch["history"]).mean(1)
        return normalize(user) / TEMPERATURE

    def loss(self, batch: Batch) -> torch.Tensor:
        items = torch.column_stack([batch["item"], batch["negative"]])
        logits = (self.query(batch)[:, None] * normalize(self.items.weight)[items]).sum(2)
        logits = logits - torch.column_stack([batch["item_logq"], batch["negative_logq"]])
        negatives = logits[:, 1:].masked_fill(~batch["negative_mask"], -1e9)
        return torch.nn.functional.softplus(negatives.logsumexp(1) - logits[:, 0])

    def score(self, batch: Batch) -> torch.Tensor:
        return self.query(batch) @ normalize(self.items.weight).T


if __name__ == "__main__":
    train = {"batch_size": 1024, "shape": "pairwise", "negatives": 16, "history": HISTORY}
    train |= {"sampler": "popularity", "logq": True}
    ranking.main(Model, 6, 0.005, train, {"negatives": "all", "history": HISTORY})
