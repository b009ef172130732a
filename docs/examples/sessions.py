"""Predicts each click of a new session from its earlier ones, with a GRU (Hidasi et al., 2016).

usage: sessions.py TRAIN_ITEM_VIEWS.csv [FIRST_TEST_DAY], for Diginetica's file of that name
"""

import sys

import torch

import feederd
import ranking
from feederd.torch import Batch, Stream

DIMENSION = 64
HISTORY = 10
EPOCHS = 6
TOP_K = 20


class Model(ranking.Recommender):
    def __init__(self, num_items: int) -> None:
        super().__init__()
        self.items = ranking.embedding(num_items + 1, DIMENSION, padding_idx=num_items)
        self.gru = torch.nn.GRU(DIMENSION, DIMENSION, batch_first=True)

    def logits(self, history: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        """The sum of the earlier clicks joins the state, so that an item can be clicked again."""
        clicks = self.items(history)
        states = self.gru(clicks)[0] + 30 * clicks.cumsum(1)
        return states[places] @ self.items.weight[:-1].T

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


def main(path: str, first_test_day: str = "2016-05-25") -> None:
    torch.manual_seed(0)
    sessions = {"kind": "interactions", "path": path, "user": "session_id", "time": "eventdate"}
    sessions |= {"holdout": "time", "test_from": first_test_day}
    config = sessions | {"repeats": "keep", "keep_cold_users": True}
    with feederd.serve(datasets={"ratings": config}) as daemon:
        common = {"history": HISTORY, "endpoint": daemon.endpoint}
        with Stream("ratings", shape="sequence", negatives=0, batch_size=64, **common) as train:
            model = Model(train.info["num_items"])
            ranking.fit(model, train, EPOCHS, learning_rate=0.001)
        rows = train.info["rows"]["test"]
        with Stream("ratings", split="test", negatives="all", batch_size=rows, **common) as test:
            (batch,) = test
        follows = batch["history_length"] > 0  # nothing comes before a session's first click
        print(f"{follows.sum()} clicks to predict, of {train.info['cold_users']} new sessions")
        with torch.no_grad():
            for name, score in (
                ("model", model.score),
                ("popularity", ranking.popularity(daemon.endpoint)),
            ):
                report(name, score(batch)[follows], batch["item"][follows])


if __name__ == "__main__":
    main(*sys.argv[1:])
