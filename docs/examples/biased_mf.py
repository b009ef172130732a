"""Predicts ratings with biased matrix factorisation (Koren et al., 2009), over 5 folds.

usage: biased_mf.py U.DATA, for MovieLens 100K's file of that name

It has the settings of the Surprise library's SVD, but sums the steps of a batch of ratings.
"""

import sys
from typing import Any

import numpy as np
import numpy.typing as npt

import feederd

FOLDS = 5
FACTORS = 100
EPOCHS = 20
STEP = 0.005
L2 = 0.02

Array = npt.NDArray[Any]


def ratings_in(batch: feederd.Batch) -> tuple[Array, Array, Array]:
    """The users, items and ratings of the real rows. In test, the item is its only candidate."""
    items = batch["item"] if "item" in batch else batch["items"][:, 0]
    valid = batch["valid"]
    return batch["user"][valid], items[valid], batch["dense"][valid, 0]


class Model:
    def __init__(self, info: dict[str, Any], mean: float) -> None:
        random = np.random.default_rng(0)
        self.mean = mean
        self.users = random.normal(0, 0.1, (info["num_users"], FACTORS))
        self.items = random.normal(0, 0.1, (info["num_items"], FACTORS))
        self.user_biases = np.zeros(info["num_users"])
        self.item_biases = np.zeros(info["num_items"])

    def predict(self, users: Array, items: Array) -> Array:
        products: Array = np.einsum("ij,ij->i", self.users[users], self.items[items])
        return np.asarray(self.mean + self.user_biases[users] + self.item_biases[items] + products)

    def learn(self, users: Array, items: Array, ratings: Array) -> None:
        errors = ratings - self.predict(users, items)
        user_factors, item_factors = self.users[users], self.items[items]
        np.add.at(self.user_biases, users, STEP * (errors - L2 * self.user_biases[users]))
        np.add.at(self.item_biases, items, STEP * (errors - L2 * self.item_biases[items]))
        np.add.at(self.users, users, STEP * (errors[:, None] * item_factors - L2 * user_factors))
        np.add.at(self.items, items, STEP * (errors[:, None] * user_factors - L2 * item_factors))


def rmse_of(dataset: str, endpoint: str) -> float:
    options: dict[str, Any] = {
        "batch_size": 256,
        "negatives": 0,
        "values": True,
        "endpoint": endpoint,
    }
    with feederd.Stream(dataset, **options) as train:
        mean = sum(ratings_in(batch)[2].sum() for batch in train) / train.num_samples
        model = Model(train.info, mean)
        for batch in train.steps(EPOCHS * len(train)):
            model.learn(*ratings_in(batch))
    with feederd.Stream(dataset, split="test", **options) as test:
        errors = [
            model.predict(users, items).clip(1, 5) - ratings
            for users, items, ratings in map(ratings_in, test)
        ]
    return float(np.sqrt(np.mean(np.concatenate(errors) ** 2)))


def main(path: str) -> None:
    config = {"kind": "interactions", "path": path, "columns": ["user", "item", "rating", "time"]}
    config |= {"dense": ["rating"], "holdout": "random"}
    datasets = {f"fold{n}": config | {"folds": FOLDS, "fold": n} for n in range(FOLDS)}
    with feederd.serve(datasets=datasets) as daemon:
        scores = [rmse_of(dataset, daemon.endpoint) for dataset in datasets]
    print(f"RMSE {np.mean(scores):.4f} over the folds {' '.join(f'{x:.4f}' for x in scores)}")


if __name__ == "__main__":
    main(sys.argv[1])
