"""Trains a wide-and-deep model (Cheng et al., 2016) in NumPy, and prints its log loss on the test
split beside that of always predicting the training rows' click rate.

usage: wide_and_deep.py CONFIG DATASET
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

import feederd
from adam import Adam, Array

EMBEDDING_SIZE = 4
HIDDEN_SIZE = 32
EPOCHS = 3


class Model:
    """A weight for each wide id, plus one hidden layer over embeddings and dense features."""

    def __init__(self, info: dict[str, Any], base_rate: float) -> None:
        def weights(rows: int, columns: int, std: float) -> Adam:
            return Adam(random.normal(0, std, (rows, columns)).astype(np.float32), 0.002)

        random = np.random.default_rng(0)
        deep_fields = sum(field["group"] == "deep" for field in info["fields"])
        self.embeddings = weights(info["deep_dim"], EMBEDDING_SIZE, 0.01)
        self.hidden = weights(
            deep_fields * EMBEDDING_SIZE + len(info["dense"]) + 1, HIDDEN_SIZE, 0.1
        )
        self.output = weights(HIDDEN_SIZE, 1, 0.01)
        # This table is too large for Adam's dense updates, so it is trained by sparse SGD.
        self.wide = np.zeros(info["wide_dim"], np.float32)
        self.bias = np.log(base_rate / (1 - base_rate))

    def forward(self, batch: feederd.Batch) -> tuple[Array, Array, Array]:
        """Returns the inputs of the hidden layer, its outputs, and the probability of a click."""
        embedded = self.embeddings.values[batch["deep"]].reshape(len(batch["deep"]), -1)
        # "valid" is 1 in every real row, so it serves as the input for the layer's bias.
        inputs = np.column_stack([embedded, batch["dense"], batch["valid"]])
        hidden = np.maximum(inputs @ self.hidden.values, 0)
        logits = hidden @ self.output.values[:, 0] + self.wide[batch["wide"]].sum(1) + self.bias
        return inputs, hidden, 1 / (1 + np.exp(-logits))

    def train(self, batch: feederd.Batch) -> None:
        inputs, hidden, predicted = self.forward(batch)
        error = ((predicted - batch["label"]) * batch["valid"] / batch.global_valid)[:, None]
        hidden_gradient = error * self.output.values.T * (hidden > 0)
        embedded_gradient = (
            hidden_gradient @ self.hidden.values[: batch["deep"].shape[1] * EMBEDDING_SIZE].T
        )
        self.embeddings.update(self.embeddings.scatter(batch["deep"], embedded_gradient))
        self.hidden.update(inputs.T @ hidden_gradient)
        self.output.update(hidden.T @ error)
        np.subtract.at(self.wide, batch["wide"], error)


def log_loss(predict: Callable[[feederd.Batch], Any], batches: Iterable[feederd.Batch]) -> float:
    losses = []
    for batch in batches:
        predicted = predict(batch)
        losses.append(-np.log(np.where(batch["label"], predicted, 1 - predicted))[batch["valid"]])
    return float(np.concatenate(losses).mean())


def main(config: str, dataset: str) -> None:
    with (
        feederd.serve(config) as daemon,
        feederd.Stream(dataset, batch_size=128, endpoint=daemon.endpoint) as train,
        feederd.Stream(dataset, split="test", batch_size=1024, endpoint=daemon.endpoint) as test,
    ):
        base_rate = train.info["clicks"]["train"] / train.info["rows"]["train"]
        model = Model(train.info, base_rate)
        for batch in train.steps(EPOCHS * len(train)):
            model.train(batch)
        print(f"log loss model      {log_loss(lambda batch: model.forward(batch)[2], test):.4f}")
        print(f"log loss base rate  {log_loss(lambda batch: base_rate, test):.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2])
    except feederd.Error as error:
        sys.exit(f"error: {error}")
