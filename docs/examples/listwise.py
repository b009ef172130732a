"""A linear ranker with a listwise loss: the cross-entropy of a softmax over each query's rows.

usage: listwise.py TRAIN TEST

Both are LIBSVM files with qids, whose indices count from 1 and whose labels are grades from 0.
"""

import sys
from typing import Any

import numpy as np

import feederd
from adam import Adam, Array

EPOCHS = 30
LEARNING_RATE = 0.01
TRAIN: dict[str, Any] = {"batch_size": 16, "shape": "groups", "max_length": 40, "seed": 0}
TEST: dict[str, Any] = {"batch_size": 64, "shape": "groups", "split": "test"}
CUTOFF = 10


def scores_of(batch: feederd.Batch, weights: Array) -> Array:
    """[B, G], in which empty places score far below any row."""
    return np.where(batch["items_mask"], np.nan_to_num(batch["features"]) @ weights, -1e9)


def gradient(batch: feederd.Batch, weights: Array) -> Array:
    """The target is each row's share of its query's gain. A query with no gain adds nothing."""
    scores = scores_of(batch, weights)
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    gains = 2 ** batch["label"] - 1
    total_gains = gains.sum(axis=1, keepdims=True)
    errors = np.where(total_gains > 0, chances - gains / np.maximum(total_gains, 1), 0)
    summed = np.einsum("bg,bgf->f", errors, np.nan_to_num(batch["features"]))
    return np.asarray(summed / batch.global_valid)


def discounted_gain(labels: Array, scores: Array) -> Array:
    best_first = np.argsort(-scores, axis=1, kind="stable")[:, :CUTOFF]
    gains = 2 ** np.take_along_axis(labels, best_first, axis=1) - 1
    return np.asarray(gains @ (1 / np.log2(np.arange(gains.shape[1]) + 2)))


def mean_ndcg(stream: feederd.Stream, weights: Array) -> float:
    total = 0.0
    for batch in stream:
        labels = batch["label"]
        ideal = discounted_gain(labels, labels)
        achieved = discounted_gain(labels, scores_of(batch, weights))
        total += float(np.sum(achieved[ideal > 0] / ideal[ideal > 0]))
    return total / stream.num_samples


def main(train_path: str, test_path: str) -> None:
    config = {"kind": "table", "path": train_path, "test_path": test_path, "index_base": 1}
    with (
        feederd.serve(datasets={"queries": config}) as daemon,
        feederd.Stream("queries", endpoint=daemon.endpoint, **TRAIN) as train,
        feederd.Stream("queries", endpoint=daemon.endpoint, **TEST) as test,
    ):
        weights = np.zeros(train.info["num_features"], np.float32)
        print(f"NDCG@{CUTOFF} {mean_ndcg(test, weights):.4f} in file order")
        optimiser = Adam(weights, LEARNING_RATE)
        for batch in train.steps(EPOCHS * len(train)):
            optimiser.update(gradient(batch, weights))
        print(f"NDCG@{CUTOFF} {mean_ndcg(test, weights):.4f} after training")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except feederd.Error as error:
        sys.exit(f"error: {error}")
