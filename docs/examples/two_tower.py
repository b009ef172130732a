"""A two-tower model trained with a sampled softmax.

Negatives are drawn by popularity, and the logQ correction removes the bias that this causes
(Bengio and Senecal, 2008).
"""

from typing import Any

import torch
from torch.nn.functional import normalize

import ranking
from feederd.torch import Batch

DIMENSION = 32
HISTORY = 10
TEMPERATURE = 0.15


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        num_items = info["num_items"]
        self.users = ranking.embedding(info["num_users"], DIMENSION)
        # The extra row is for the id that pads short histories.
        self.history_items = ranking.embedding(num_items + 1, DIMENSION)
        self.items = ranking.embedding(num_items, DIMENSION)

    def query(self, batch: Batch) -> torch.Tensor:
        user = self.users(batch["user"]) + self.history_items(batch["history"]).mean(1)
        return normalize(user) / TEMPERATURE

    def candidates(self) -> torch.Tensor:
        return normalize(self.items.weight)

    def loss(self, batch: Batch) -> torch.Tensor:
        items = torch.column_stack([batch["item"], batch["negative"]])
        logits = (self.query(batch)[:, None] * self.candidates()[items]).sum(2)
        logits = logits - torch.column_stack([batch["item_logq"], batch["negative_logq"]])
        negatives = logits[:, 1:].masked_fill(~batch["negative_mask"], -1e9)
        return torch.nn.functional.softplus(negatives.logsumexp(1) - logits[:, 0])

    def score(self, batch: Batch) -> torch.Tensor:
        return self.query(batch) @ self.candidates().T


TRAIN = {"batch_size": 1024, "shape": "pairwise", "negatives": 16, "history": HISTORY}
TRAIN |= {"sampler": "popularity", "logq": True}

if __name__ == "__main__":
    test = {"negatives": "all", "history": HISTORY}
    ranking.main(Model, epochs=6, learning_rate=0.005, train_options=TRAIN, test_options=test)
