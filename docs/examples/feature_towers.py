"""The model of two_tower.py, with the users' and the items' features in its towers.

usage: feature_towers.py INTER USER ITEM, for RecBole's files of MovieLens 100K
"""

import sys
from typing import Any

import torch
from torch.nn.functional import normalize

import feederd
import ranking
import two_tower
from feederd.torch import Batch, Stream
from two_tower import DIMENSION, HISTORY, TEMPERATURE


class Model(two_tower.Model):
    def __init__(self, info: dict[str, Any], item_features: dict[str, Any]) -> None:
        super().__init__(info)
        self.user_fields = ranking.embedding(info["user_features"]["num_ids"], DIMENSION)
        self.age = ranking.embedding(1, DIMENSION)
        self.item_fields = ranking.embedding(info["item_features"]["num_ids"], DIMENSION)
        self.genres = ranking.embedding(info["item_features"]["fields"][-1]["size"], DIMENSION)
        # Negatives and candidates are gathered from these. The last row is for padding.
        self.features = {name: torch.from_numpy(rows[:-1]) for name, rows in item_features.items()}

    def query(self, batch: Batch) -> torch.Tensor:
        user = self.users(batch["user"]) + self.history_items(batch["history"]).mean(1)
        user = user + self.user_fields(batch["user_deep"]).sum(1)
        user = user + batch["user_dense"] / 100 @ self.age.weight
        return normalize(user) / TEMPERATURE

    def candidates(self) -> torch.Tensor:
        genres, counts = self.features["item_list_class"], self.features["item_list_class_length"]
        present = torch.arange(genres.shape[1]) < counts[:, None]
        mean_genre = (self.genres(genres) * present[..., None]).sum(1) / counts.clamp(1)[:, None]
        fields = self.item_fields(self.features["item_deep"]).sum(1)
        return normalize(self.items.weight + fields + mean_genre)


def main(ratings: str, users: str, items: str) -> None:
    torch.manual_seed(0)
    genres = {"class": {"separator": " ", "max_length": 6}}
    config = {
        "kind": "interactions",
        "path": ratings,
        "user_features": {"path": users, "categorical": ["gender", "occupation"], "dense": ["age"]},
        "item_features": {"path": items, "categorical": ["release_year"], "lists": genres},
    }
    with feederd.serve(datasets={"ratings": config}) as daemon:
        common: dict[str, Any] = {"features": True, "history": HISTORY, "endpoint": daemon.endpoint}
        with Stream("ratings", **two_tower.TRAIN | common) as train:
            model = Model(train.info, feederd.features("ratings", "item", endpoint=daemon.endpoint))
            ranking.fit(model, train, epochs=6, learning_rate=0.005)
        with Stream("ratings", split="test", batch_size=256, negatives="all", **common) as test:
            ranking.report("model", model.score, test)


if __name__ == "__main__":
    main(*sys.argv[1:])
