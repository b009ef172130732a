"""NeuMF (He et al., 2017), without pre-training, evaluated on each test pair's negatives."""

from itertools import pairwise
from typing import Any

import torch

import ranking
from feederd.torch import Batch

# An embedding holds FACTORS numbers for the matrix factorisation, and then its input to the MLP.
FACTORS = 8
LAYERS = (64, 32, 16, 8)


class Model(ranking.Recommender):
    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.users = ranking.embedding(info["num_users"], FACTORS + LAYERS[0] // 2)
        self.items = ranking.embedding(info["num_items"], FACTORS + LAYERS[0] // 2)
        self.layers = torch.nn.Sequential()
        for inputs, outputs in pairwise(LAYERS):
            self.layers.extend([torch.nn.Linear(inputs, outputs), torch.nn.ReLU()])
        self.output = torch.nn.Linear(FACTORS + LAYERS[-1], 1)

    def logits(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        user, item = self.users(users), self.items(items)
        product = user[..., :FACTORS] * item[..., :FACTORS]
        deep = self.layers(torch.cat([user[..., FACTORS:], item[..., FACTORS:]], -1))
        return self.output(torch.cat([product, deep], -1))[..., 0]

    def loss(self, batch: Batch) -> torch.Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(
            self.logits(batch["user"], batch["item"]), batch["label"], reduction="none"
        )

    def score(self, batch: Batch) -> torch.Tensor:
        return self.logits(batch["user"][:, None].expand_as(batch["items"]), batch["items"])


if __name__ == "__main__":
    train = {"batch_size": 2048, "negatives": 4}
    ranking.main(Model, epochs=20, learning_rate=0.002, train_options=train, test_options={})
