"""Trains a Siamese bag-of-words model in NumPy, and prints how often the nearest training text has
a test text's category.

usage: siamese.py FOLDER [EPOCHS]

FOLDER has train.csv and test.csv, each with the columns text and category.
"""

import sys
from pathlib import Path

import numpy as np

import feederd
from adam import Adam, Array

DIMENSION = 64
MARGIN = 0.2


def embed(words: Array, tokens: Array) -> tuple[Array, Array]:
    """Sums each text's word vectors. Returns the normalised sums, and their original norms."""
    total = np.einsum("bl,bld->bd", (tokens > 0).astype(np.float32), words[tokens])
    norm = np.linalg.norm(total, axis=1, keepdims=True) + 1e-9
    return total / norm, norm


def train_step(words: Adam, batch: feederd.Batch) -> None:
    """Pulls a positive's cosine towards 1, and pushes a negative's down to the margin."""
    left, right = (embed(words.values, batch[side]) for side in ("left", "right"))
    cosine = (left[0] * right[0]).sum(1)
    error = np.where(batch["label"], cosine - 1, np.maximum(cosine - MARGIN, 0)) * batch["valid"]
    gradient = np.zeros_like(words.values)
    for side, (vector, norm), (other, _) in (("left", left, right), ("right", right, left)):
        sum_gradient = error[:, None] * (other - cosine[:, None] * vector) / norm
        rows, positions = batch[side].nonzero()
        gradient += words.scatter(batch[side][rows, positions], sum_gradient[rows])
    words.update(gradient / batch.global_valid)


def embed_split(words: Array, split: str, endpoint: str) -> tuple[Array, Array]:
    """Returns the vector and the category of each text in a split."""
    vectors, categories = [], []
    with feederd.Stream(
        "texts", split=split, shape="items", pad="longest", batch_size=512, endpoint=endpoint
    ) as items:
        for batch in items:
            vectors.append(embed(words, batch["tokens"])[0][batch["valid"]])
            categories.append(batch["category"][batch["valid"]])
    return np.concatenate(vectors), np.concatenate(categories)


def accuracy(words: Array, endpoint: str) -> float:
    train_vectors, train_categories = embed_split(words, "train", endpoint)
    test_vectors, test_categories = embed_split(words, "test", endpoint)
    nearest = (test_vectors @ train_vectors.T).argmax(1)
    return float((train_categories[nearest] == test_categories).mean())


def main(folder: Path, epochs: int) -> None:
    config = {"kind": "pairs", "text": "text", "category": "category", "lowercase": True}
    config |= {"path": str(folder / "train.csv"), "test_path": str(folder / "test.csv")}
    with (
        feederd.serve(datasets={"texts": config}) as daemon,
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
