"""Predicts each click of a new session from its earlier ones, with a GRU (Hidasi et al., 2016).

usage: sessions.py TRAIN_ITEM_VIEWS.csv, for Diginetica's file of that name
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

import feederd
import ranking
from feederd.torch import Batch, Stream

DIMENSION = 64
HISTORY = 10
EPOCHS = 6
TOP_K = 20
FIRST_TEST_DAY = "2016-05-25"


def clicked(history: torch.Tensor, num_items: int) -> torch.Tensor:
    """For each row, 1 for the items in its history and 0 for the others."""
    return torch.zeros(len(history), num_items + 1).scatter(1, history.long(), 1)[:, :-1]


class Model(ranking.Recommender):
    def __init__(self, num_items: int) -> None:
        super().__init__()
        self.items = ranking.embedding(num_items + 1, DIMENSION, padding_idx=num_items)
        self.pad_id = num_items
        self.bonus = torch.nn.Parameter(torch.tensor(5.0))
        self.gru = torch.nn.GRU(DIMENSION, DIMENSION, batch_first=True)

    def logits(self, history: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        """Sessions often return to an item, so those that were clicked get a bonus."""
        clicks = self.items(history)
        states = self.gru(clicks)[0] + clicks.cumsum(1)
        rows, columns = places.nonzero().T
        earlier = history[rows].masked_fill(torch.arange(HISTORY) > columns[:, None], self.pad_id)
        logits = states[places] @ self.items.weight[:-1].T
        return logits + self.bonus * clicked(earlier, self.pad_id)

    def loss(self, batch: Batch) -> torch.Tensor:
        places = batch["target_mask"]
        logits, targets = self.logits(batch["history"], places), batch["target"][places].long()
        losses = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
        return losses.new_zeros(len(places)).index_add(0, places.nonzero()[:, 0], losses)

    def score(self, batch: Batch) -> torch.Tensor:
        last = (torch.arange(HISTORY) == HISTORY - 1).expand_as(batch["history"])
        return self.logits(batch["history"], last)


def report(name: str, scores: torch.Tensor, items: torch.Tensor) -> None:
    """Ranks against all items, since a session may return to one. Ties count against the item."""
    ranks = (scores >= scores.gather(1, items[:, None].long())).sum(1)
    hits = (ranks <= TOP_K).double()
    print(f"{name:<11} HR@{TOP_K} {hits.mean():.4f}  MRR@{TOP_K} {(hits / ranks).mean():.4f}")


def split_by_day(path: str, first_test_day: str, folder: Path) -> dict[str, Path]:
    """A click's time counts from the start of its session, so only its day can divide the file."""
    header, *lines = Path(path).read_text().splitlines(keepends=True)
    paths = {"path": folder / "train.csv", "test_path": folder / "test.csv"}
    for key, file in paths.items():
        is_test = key == "test_path"
        own = (line for line in lines if (line.split(";")[-1] >= first_test_day) == is_test)
        file.write_text(header + "".join(own))
    return paths


def main(paths: dict[str, Path]) -> None:
    torch.manual_seed(0)
    config: dict[str, Any] = {"kind": "interactions", "user": "session_id", "time": "timeframe"}
    config |= {"repeats": "keep", "keep_cold_users": True}
    with feederd.serve(datasets={"ratings": config | paths}) as daemon:
        common: dict[str, Any] = {"history": HISTORY, "endpoint": daemon.endpoint}
        with Stream("ratings", shape="sequence", negatives=0, batch_size=64, **common) as train:
            model = Model(train.info["num_items"])
            ranking.fit(model, train, EPOCHS, learning_rate=0.001)
        rows = train.info["rows"]["test"]
        with Stream("ratings", split="test", negatives="all", batch_size=rows, **common) as test:
            (batch,) = test
        follows = batch["history_length"] > 0  # nothing comes before a session's first click
        print(f"{follows.sum()} clicks to predict, of {train.info['cold_users']} new sessions")
        with torch.no_grad():
            scores = {
                "model": model.score(batch),
                "repeats": clicked(batch["history"], model.pad_id),
                "popularity": ranking.popularity(daemon.endpoint)(batch),
            }
        for name, own in scores.items():
            report(name, own[follows], batch["item"][follows])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(split_by_day(sys.argv[1], FIRST_TEST_DAY, Path(scratch)))
