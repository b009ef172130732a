"""Trains ComplEx (Trouillon et al., 2016) in NumPy and prints its filtered mean reciprocal rank.

usage: complex.py FOLDER [EPOCHS]

FOLDER has train.txt, valid.txt and test.txt, with a head, a relation and a tail on each line.
"""

import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

import feederd
from adam import Adam, Array


class Model:
    """A triple scores Re(sum(head * relation * conj(tail))), over vectors of complex numbers."""

    def __init__(self, entities: int, relations: int, dimension: int = 64) -> None:
        shape = (entities + relations, 2 * dimension)
        self.adam = Adam(np.random.default_rng(0).normal(0, 0.1, shape).astype(np.float32), 0.01)
        self.entities, self.relations = np.split(self.adam.values.view(np.complex64), [entities])

    def factors(self, batch: feederd.Batch) -> tuple[Array, Array, Array]:
        """The ids and vectors of the entities that are not replaced, and the relations' vectors.

        A candidate's score is the dot product of its vector with entity * relation.
        """
        given = batch["head" if batch.side == "tail" else "tail"]
        relation = self.relations[batch["relation"]]
        return given, self.entities[given], relation if batch.side == "tail" else relation.conj()

    def scores(self, batch: feederd.Batch) -> Array:
        """Returns [B, entities]: the score of every entity on the side that is replaced."""
        _, entity, relation = self.factors(batch)
        scores: Array = as_real(entity * relation) @ as_real(self.entities).T
        return scores

    def train(self, batch: feederd.Batch) -> None:
        """One step on the softmax loss of each triple against its negatives."""
        candidates = np.column_stack([batch[batch.side], batch["negative"]])
        rows = np.arange(len(candidates))[:, None]
        # Scoring all entities is quickest on a small graph. On a large one, score only the
        # candidates.
        scores = self.scores(batch)
        exp_scores = np.exp(
            scores[rows, candidates] - scores[rows, candidates].max(1, keepdims=True)
        )
        exp_scores[:, 1:] *= batch["negative_mask"]
        error = exp_scores / (exp_scores.sum(1, keepdims=True) + 1e-30)
        error[:, 0] -= 1
        score_gradient = np.zeros_like(scores)
        np.add.at(
            score_gradient, (rows, candidates), error * batch["valid"][:, None] / batch.global_valid
        )

        given, entity, relation = self.factors(batch)
        product_gradient = (score_gradient @ as_real(self.entities)).view(np.complex64)
        relation_gradient = product_gradient * entity.conj()
        gradient = np.zeros_like(self.adam.values)
        gradient[: len(self.entities)] = score_gradient.T @ as_real(entity * relation)
        gradient += self.adam.scatter(given, as_real(product_gradient * relation.conj()))
        gradient += self.adam.scatter(
            batch["relation"] + len(self.entities),
            as_real(relation_gradient if batch.side == "tail" else relation_gradient.conj()),
        )
        self.adam.update(gradient + 1e-4 * self.adam.values)


def as_real(vectors: Array) -> Array:
    """Views complex vectors as real ones of twice the length."""
    return vectors.view(np.float32)


def filtered_ranks(model: Model, batches: Iterable[feederd.Batch]) -> list[int]:
    """Each triple's rank among the entities that do not make another true triple.

    Ties count against the triple.
    """
    ranks: list[int] = []
    for batch in batches:
        scores = model.scores(batch)
        rows = np.arange(len(scores))
        ahead = ~(scores < scores[rows, batch[batch.side]][:, None])  # includes the true entity
        ahead[np.repeat(rows, np.diff(batch["known_offsets"])), batch["known"]] = False
        ranks += ahead.sum(1)[batch["valid"]].tolist()
    return ranks


def evaluate(model: Model, endpoint: str, world_size: int) -> None:
    """Simulates world_size trainers one after another. A real job would sum their results."""
    ranks = []
    for side in ("head", "tail"):
        for rank in range(world_size):
            with feederd.Stream(
                "graph",
                split="test",
                side=side,
                batch_size=128,
                rank=rank,
                world_size=world_size,
                endpoint=endpoint,
            ) as test:
                ranks += filtered_ranks(model, test)
    print(f"world_size {world_size}: {len(ranks)} scores, MRR {np.mean(1 / np.sort(ranks)):.4f}")


def main(folder: Path, epochs: int) -> None:
    config = {
        "kind": "triples",
        "path": str(folder / "train.txt"),
        "valid_path": str(folder / "valid.txt"),
        "test_path": str(folder / "test.txt"),
    }
    with (
        feederd.serve(datasets={"graph": config}) as daemon,
        feederd.Stream(
            "graph", batch_size=256, negatives=32, exclude="known", endpoint=daemon.endpoint
        ) as train,
    ):
        model = Model(train.info["num_entities"], train.info["num_relations"])
        for batch in train.steps(epochs * len(train)):
            model.train(batch)
        for world_size in (1, 8):
            evaluate(model, daemon.endpoint, world_size)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 100)
    except feederd.Error as error:
        sys.exit(f"error: {error}")
