"""Trains a matrix factorisation in NumPy, and compares its hit rate at 10 with ranking by
popularity.

usage: matrix_factorisation.py RATINGS [key=value ...]

For MovieLens 100K: matrix_factorisation.py ml-100k/u.data columns=user,item,rating,timestamp
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

import feederd
from adam import Adam, Array

Scorer = Callable[[Array, Array], Array]
"""Scores users [B] against items [B, K]."""


class Model:
    """A score is the dot product of a user's vector and an item's. Trained by Adam, with L2."""

    def __init__(
        self,
        info: dict[str, Any],
        dimension: int = 32,
        learning_rate: float = 0.005,
        l2: float = 0.01,
    ) -> None:
        self.first_item = info["num_users"]  # the row of item 0 in self.vectors
        self.l2 = l2
        shape = (info["num_users"] + info["num_items"], dimension)  # the users, then the items
        self.vectors = np.random.default_rng(0).normal(0, 0.01, shape).astype(np.float32)
        self.adam = Adam(self.vectors, learning_rate)

    def score(self, users: Array, items: Array) -> Array:
        scores: Array = np.einsum(
            "bd,bkd->bk", self.vectors[users], self.vectors[items + self.first_item]
        )
        return scores

    def gradient(self, batch: feederd.Batch) -> Array:
        """This rank's part of the gradient of the step's mean loss. All ranks' parts sum to it."""
        rows = np.stack([batch["user"], batch["item"] + self.first_item])
        pair = self.vectors[rows]  # [2, B, dimension]: the users' vectors, then the items'
        predicted = 0.5 + 0.5 * np.tanh((pair[0] * pair[1]).sum(1) / 2)  # a stable sigmoid
        error = predicted - batch["label"]
        weight = batch["valid"].astype(np.float32) / batch.global_valid  # 0 for padding
        # A user's gradient is a multiple of the item's vector, and the other way round.
        row_gradients = (error[:, None] * pair[::-1] + self.l2 * pair) * weight[:, None]
        return self.adam.scatter(rows, row_gradients)


def hit_rate(score: Scorer, batches: Iterable[feederd.Batch], k: int = 10) -> float:
    """The fraction of held-out items in the top k of their candidates. Ties count against them."""
    hits = rows = 0
    for batch in batches:
        scores = score(batch["user"], batch["items"])
        ahead = ~(scores[:, :-1] < scores[:, -1:]) & batch["items_mask"][:, :-1]
        hits += int(((ahead.sum(1) < k) & batch["valid"]).sum())
        rows += int(batch["valid"].sum())
    return hits / rows


def popularity(dataset: str, endpoint: str) -> Scorer:
    """The baseline, which scores an item by its number of training pairs."""
    with feederd.Stream(
        dataset, batch_size=65536, negatives=0, shard=False, endpoint=endpoint
    ) as pairs:
        num_items = pairs.info["num_items"]
        counts = np.zeros(num_items)
        for batch in pairs:
            counts += np.bincount(batch["item"], weights=batch["valid"], minlength=num_items)
    return lambda users, items: counts[items]


def serve_file(path: str, settings: Sequence[str]) -> feederd.Daemon:
    """Starts a private daemon that serves the file as "ratings". Each setting is "key=value"."""
    config: dict[str, Any] = {"kind": "interactions", "path": path}
    for setting in settings:
        key, _, value = setting.partition("=")
        config[key] = value.split(",") if key == "columns" else value
    return feederd.serve(datasets={"ratings": config})


def print_hit_rates(model: Model, endpoint: str) -> None:
    with feederd.Stream("ratings", split="test", batch_size=256, endpoint=endpoint) as test:
        print(f"HR@10 model       {hit_rate(model.score, test):.3f}")
        print(f"HR@10 popularity  {hit_rate(popularity('ratings', endpoint), test):.3f}")


def main(path: str, settings: Sequence[str]) -> None:
    with (
        serve_file(path, settings) as daemon,
        feederd.Stream("ratings", batch_size=2048, negatives=4, endpoint=daemon.endpoint) as train,
    ):
        model = Model(train.info)
        for _ in range(15):
            for batch in train:
                model.adam.update(model.gradient(batch))
        print_hit_rates(model, daemon.endpoint)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2:])
    except feederd.Error as error:
        sys.exit(f"error: {error}")
