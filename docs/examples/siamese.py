"""Trains a Siamese bag-of-words model in NumPy, and prints how often the nearest training text has
a test text's category.

usage: siamese.py FOLDER [EPOCHS]    with train.csv and test.csv, of the columns text and category
"""

import sys
from pathlib import Path

import numpy as np

import feederd
from adam import Adam, Array

DIMENSION, MARGIN = 64, 0.2


def embed(words: Array, tokens: Array) -> tuple[Array, Array]:
    """The sum of each text's word vectors at unit length, and the length that it had."""
    total = np.einsum("bl,bld->bd", (tokens > 0).astype(np.float32), words[tokens])
    length = np.linalg.norm(total, axis=1, keepdims=True) + 1e-9
    return total / length, length


def train_step(words: Adam, batch: feederd.Batch) -> None:
    """Draws a positive's cosine towards 1, and pushes a negative's down to the margin."""
    left, right = (embed(words.values, batch[side]) for side in ("left", "right"))
    cosine = (left[0] * right[0]).sum(1)
    error = np.where(batch["label"], cosine - 1, np.maximum(cosine - MARGIN, 0)) * batch["valid"]
    gradient = np.zeros_like(words.values)
    for side, (own, length), (other, _) in (("left", left, right), ("right", right, left)):
        by_total = error[:, None] * (other - cosine[:, None] * own) / length
        rows, places = batch[side].nonzero()
        gradient += words.scatter(batch[side][rows, places], by_total[rows])
    words.update(gradient / batch.global_valid)


def embed_split(words: Array, split: str, endpoint: str) -> tuple[Array, Array]:
    """Each text's vector and category."""
    vectors, categories = [], []
    with feederd.Stream(
        "texts", split=split, shape="items", pad="longest", batch_size=512, endpoint=endpoint
    ) as items:
        for batch in items:
            vectors.append(embed(words, batch["tokens"])[0][batch["valid"]])
            categories.append(batch["category"][batch["valid"]])
    return np.concatenate(vectors), np.concatenate(categories)


def accuracy(words: Array, endpoint: str) -> float:
    (known, answers), (asked, truth) = (embed_split(words, s, endpoint) for s in ("train", "test"))
    return float((answers[(asked @ known.T).argmax(1)] == truth).mean())


def main(folder: Path, epochs: int) -> None:
    keys = {"kind": "pairs", "text": "text", "category": "category", "lowercase": True}
    keys |= {"path": str(folder / "train.csv"), "test_path": str(folder / "test.csv")}
    with (
        feederd.serve(datasets={"texts": keys}) as daemon,
        feederd.Stream("texts", batch_size=512, pad="longest", endpoint=daemon.endpoint) as train,
    ):
        shape = (train.info["vocab_size"], DIMENSION)
        words = Adam(np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32), 0.01)
        print(f"accuracy untrained  {accuracy(words.values, daemon.endpoint):.4f}")
        for batch in train.steps(epochs * len(train)):
            train_step(words, batch)
        print(f"accuracy trained    {accuracy(words.values, daemon.endpoint):.4f}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 5)
    except feederd.Error as error:
        sys.exit(f"error: {error}")
