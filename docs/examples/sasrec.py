"""SASRec (Kang and McAuley, 2018), which predicts the next item at every place of a window.

Its loss is a softmax over each target and its negatives, where the paper's is binary.
"""

from typing import Any

import torch

import ranking
from feederd.torch import Batch

DIMENSION = 50
HISTORY = 20
DROPOUT = 0.5


class Block(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Self-attention with one head, and then a feed-forward layer."""

    def __init__(self) -> None:
        super().__init__()
        self.attend = torch.nn.Sequential(
            torch.nn.LayerNorm(DIMENSION), torch.nn.Linear(DIMENSION, 3 * DIMENSION)
        )
        self.feed_forward = torch.nn.Sequential(
            torch.nn.LayerNorm(DIMENSION),
            torch.nn.Linear(DIMENSION, DIMENSION),
            torch.nn.ReLU(),
            torch.nn.Linear(DIMENSION, DIMENSION),
        )

    def forward(
        self, states: torch.Tensor, real: torch.Tensor, visible: torch.Tensor
    ) -> torch.Tensor:
        """states has a row for each real place. Only attention needs the padded windows."""
        windows = states.new_zeros(*real.shape, 3 * DIMENSION)
        windows[real] = self.attend(states)
        attended = torch.nn.functional.scaled_dot_product_attention(*windows.chunk(3, 2), visible)
        states = states + self.dropout(attended[real])
        return states + self.dropout(self.feed_forward(states))

    def dropout(self, values: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.dropout(values, DROPOUT, self.training)


class Model(ranking.Recommender):
    sees_later_places = False

    def __init__(self, info: dict[str, Any]) -> None:
        super().__init__()
        self.pad_id = info["num_items"]
        self.items = ranking.embedding(self.pad_id + 2, DIMENSION)  # with padding and the mask
        self.places = ranking.embedding(HISTORY, DIMENSION)
        self.blocks = torch.nn.ModuleList([Block(), Block()])
        self.norm = torch.nn.LayerNorm(DIMENSION)

    def encode(self, history: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
        """The states at the wanted places, none of which is padding."""
        real = history != self.pad_id
        visible = real[:, None, :] | torch.eye(HISTORY, dtype=torch.bool)
        if not self.sees_later_places:
            visible = visible.tril()
        states = self.items(history[real]) + self.places(real.nonzero()[:, 1])
        states = torch.nn.functional.dropout(states * DIMENSION**0.5, DROPOUT, self.training)
        for block in self.blocks:
            states = block(states, real, visible)
        return self.norm(states[wanted[real]])

    def loss(self, batch: Batch) -> torch.Tensor:
        targets = batch["target_mask"] & batch["has_negatives"][:, None]
        items = torch.column_stack([batch["target"][targets], batch["negative"][targets]])
        logits = (self.encode(batch["history"], targets)[:, None] * self.items(items)).sum(2)
        losses = logits.logsumexp(1) - logits[:, 0]
        return losses.new_zeros(len(targets)).index_add(0, targets.nonzero()[:, 0], losses)

    def query(self, history: torch.Tensor) -> torch.Tensor:
        """The state at the last place, or zeros for a row without a history."""
        last = (history != self.pad_id) & (torch.arange(HISTORY) == HISTORY - 1)
        queries = torch.zeros(len(history), DIMENSION)
        queries[last[:, -1]] = self.encode(history, last)
        return queries

    def score(self, batch: Batch) -> torch.Tensor:
        return (self.query(batch["history"])[:, None] * self.items(batch["items"])).sum(2)


TRAIN = {"batch_size": 512, "shape": "sequence", "history": HISTORY, "negatives": 16}
TEST = {"negatives": 100, "history": HISTORY}

if __name__ == "__main__":
    ranking.main(Model, epochs=25, learning_rate=0.003, train_options=TRAIN, test_options=TEST)
