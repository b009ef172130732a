"""Each kind's batches in vectorised NumPy, from an array of sample numbers."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]
Options = dict[str, Any]

ALPHA, PAIRS_PER_TEXT = 0.75, 10
BITS = (1 << np.arange(8)).astype(np.uint8)
random = np.random.default_rng(0)


class Sampler(NamedTuple):
    size: int
    batch: Callable[[Array], Columns]


class Known:
    """A set of (row, column) pairs: a table of bits, or else sorted keys, which take less room."""

    def __init__(
        self, rows: Array, columns: Array, by_popularity: bool = False, in_bits: bool = True
    ) -> None:
        self.width, self.in_bits = int(columns.max()) + 1, in_bits
        keys = rows.astype(np.int64) * self.width + columns
        if in_bits:
            self.table: Array = np.zeros((int(rows.max()) + 1) * self.width // 8 + 1, np.uint8)
            np.bitwise_or.at(self.table, keys >> 3, BITS[keys & 7])
        else:
            self.table = np.sort(keys)
        weights = np.cumsum(np.bincount(columns) ** ALPHA)
        self.shares = weights / weights[-1] if by_popularity else None

    def find(self, keys: Array) -> Array:
        """The places of the keys that it has."""
        if self.in_bits:
            held: Array = self.table.take(keys >> 3) & BITS.take(keys & 7) != 0
            return held.nonzero()[0]
        order = np.argsort(keys)  # searching in order is kinder to the cache
        found = self.table.take(np.searchsorted(self.table, keys[order]), mode="clip")
        return order.compress(found == keys[order])

    def negatives(self, rows: Array) -> Array:
        """A column that each row lacks, by rejection."""
        columns, starts = np.empty(rows.size, np.int32), rows.astype(np.int64) * self.width
        missed = np.arange(rows.size)
        while missed.size:
            columns[missed] = drawn = (
                random.integers(self.width, size=missed.size)
                if self.shares is None
                else np.searchsorted(self.shares, random.random(missed.size))
            )
            missed = missed[self.find(starts[missed] + drawn)]
        return columns


def pointwise(data: Columns, options: Options) -> Sampler:
    known = Known(data["user"], data["item"], in_bits=not options.get("compact"))
    group = options["negatives"] + 1

    def batch(samples: Array) -> Columns:
        pairs, turn = np.divmod(samples, group)
        users, items, negative = data["user"][pairs], data["item"][pairs], np.flatnonzero(turn)
        items[negative] = known.negatives(users[negative])
        return {"user": users, "item": items, "label": (turn == 0).astype(np.float32)}

    return Sampler(len(data["user"]) * group, batch)


def pairwise(data: Columns, options: Options) -> Sampler:
    known = Known(data["user"], data["item"], options["sampler"] == "popularity")

    def batch(samples: Array) -> Columns:
        users = data["user"][samples]
        return {"user": users, "item": data["item"][samples], "negative": known.negatives(users)}

    return Sampler(len(data["user"]), batch)


def tail_queries(data: Columns) -> Array:
    queries = data["head"].astype(np.int64) * (data["relation"].max() + 1) + data["relation"]
    numbers: Array = np.unique(queries, return_inverse=True)[1]
    return numbers


def triples(data: Columns, options: Options) -> Sampler:
    """It only corrupts tails."""
    queries, each = tail_queries(data), options["negatives"]
    known = Known(queries, data["tail"])

    def batch(samples: Array) -> Columns:
        negatives = known.negatives(queries[samples].repeat(each)).reshape(-1, each)
        return {name: column[samples] for name, column in data.items()} | {"negative": negatives}

    return Sampler(len(queries), batch)


def rows(data: Columns, options: Options) -> Sampler:
    return Sampler(len(data["label"]), lambda s: {n: c.take(s, axis=0) for n, c in data.items()})


def by_category(data: Columns) -> tuple[Array, Array, Array]:
    """The texts in order of category, and each category's start and size among them."""
    sizes = np.bincount(data["category"])
    sizes = sizes[sizes > 0]
    return np.argsort(data["category"]), np.cumsum(sizes) - sizes, sizes


def pairs(data: Columns, options: Options) -> Sampler:
    """The texts are padded beforehand, off the clock."""
    members, starts, sizes = by_category(data)

    def batch(samples: Array) -> Columns:
        rank, negative = np.divmod(samples, 2)
        left_group = rank % sizes.size
        right_group = (
            left_group + negative * random.integers(1, sizes.size, rank.size)
        ) % sizes.size
        left = random.integers(sizes[left_group])
        right = (left + random.integers(1 - negative, sizes[right_group])) % sizes[right_group]
        columns = {"label": (1 - negative).astype(np.float32)}
        for side, group, place in (("left", left_group, left), ("right", right_group, right)):
            texts = members[starts[group] + place]
            columns |= {side: data["tokens"].take(texts, axis=0), f"{side}_item": texts}
            columns[f"{side}_length"] = data["length"][texts]
        return columns

    return Sampler(members.size * PAIRS_PER_TEXT, batch)


SAMPLERS = {f.__name__: f for f in (pointwise, pairwise, triples, rows, pairs)}
