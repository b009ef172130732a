"""Makes each kind's batches in vectorised NumPy, for the general-purpose loaders to deliver."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Columns = dict[str, Array]
Options = dict[str, Any]

# The defaults of feederd's options alpha and pairs.
ALPHA = 0.75
PAIRS_PER_TEXT = 10
BIT_MASKS = (1 << np.arange(8)).astype(np.uint8)
random = np.random.default_rng(0)


class Sampler(NamedTuple):
    size: int
    """The number of samples in an epoch."""
    batch: Callable[[Array], Columns]
    """Makes the batch for an array of sample numbers."""


class PairSet:
    """A set of (row, column) pairs, such as (user, item), which draws negatives outside itself.

    A pair's code is row * width + column. The set is a bitmap of the codes or, without as_bitmap, a
    sorted array of them, which is slower but takes less memory.
    """

    def __init__(
        self, rows: Array, columns: Array, by_popularity: bool = False, as_bitmap: bool = True
    ) -> None:
        self.width = int(columns.max()) + 1
        self.as_bitmap = as_bitmap
        codes = rows.astype(np.int64) * self.width + columns
        if as_bitmap:
            self.table: Array = np.zeros((int(rows.max()) + 1) * self.width // 8 + 1, np.uint8)
            np.bitwise_or.at(self.table, codes >> 3, BIT_MASKS[codes & 7])
        else:
            self.table = np.sort(codes)
        weights = np.cumsum(np.bincount(columns) ** ALPHA)
        self.cumulative_probability = weights / weights[-1] if by_popularity else None

    def find(self, codes: Array) -> Array:
        """The indices of those codes that are in the set."""
        if self.as_bitmap:
            held: Array = self.table.take(codes >> 3) & BIT_MASKS.take(codes & 7) != 0
            return held.nonzero()[0]
        order = np.argsort(codes)  # searching in order is kinder to the cache
        found = self.table.take(np.searchsorted(self.table, codes[order]), mode="clip")
        return order.compress(found == codes[order])

    def negatives(self, rows: Array) -> Array:
        """For each row, a column that it is not paired with. A draw in the set is drawn again."""
        columns = np.empty(rows.size, np.int32)
        starts = rows.astype(np.int64) * self.width
        pending = np.arange(rows.size)
        while pending.size:
            if self.cumulative_probability is None:
                drawn = random.integers(self.width, size=pending.size)
            else:
                drawn = np.searchsorted(self.cumulative_probability, random.random(pending.size))
            columns[pending] = drawn
            pending = pending[self.find(starts[pending] + drawn)]
        return columns


def pointwise(data: Columns, options: Options) -> Sampler:
    """Each pair has a group of consecutive samples: first the positive, then its negatives."""
    known = PairSet(data["user"], data["item"], as_bitmap=not options.get("compact"))
    group_size = options["negatives"] + 1

    def batch(samples: Array) -> Columns:
        pairs, index_in_group = np.divmod(samples, group_size)
        users = data["user"][pairs]
        items = data["item"][pairs]
        negative = np.flatnonzero(index_in_group)
        items[negative] = known.negatives(users[negative])
        return {"user": users, "item": items, "label": (index_in_group == 0).astype(np.float32)}

    return Sampler(len(data["user"]) * group_size, batch)


def pairwise(data: Columns, options: Options) -> Sampler:
    known = PairSet(data["user"], data["item"], options["sampler"] == "popularity")

    def batch(samples: Array) -> Columns:
        users = data["user"][samples]
        return {"user": users, "item": data["item"][samples], "negative": known.negatives(users)}

    return Sampler(len(data["user"]), batch)


def sequence(data: Columns, options: Options) -> Sampler:
    """The windows are cut and padded beforehand, so a batch only gathers them and draws."""
    users, items = data["user"], data["item"]
    known = PairSet(users, items)
    length = options["history"]
    ends = np.cumsum(np.bincount(users))
    later_events = ends[users] - 1 - np.arange(users.size)
    is_target = np.append(False, users[1:] == users[:-1])
    last_targets = np.flatnonzero(is_target & (later_events % length == 0))
    places = last_targets[:, None] + np.arange(1 - length, 1)
    owners = users[last_targets]
    masks = places > np.append(0, ends)[owners, None]
    windows = {
        "user": owners,
        "history": np.where(masks, items.take(places - 1, mode="clip"), known.width),
        "target": np.where(masks, items.take(places, mode="clip"), 0),
        "target_mask": masks,
    }

    def batch(samples: Array) -> Columns:
        columns = {name: values.take(samples, axis=0) for name, values in windows.items()}
        negatives = known.negatives(columns["user"].repeat(length))
        return columns | {"negative": negatives.reshape(-1, length, 1)}

    return Sampler(len(owners), batch)


def tail_queries(data: Columns) -> Array:
    """Numbers the distinct (head, relation) pairs, and gives each triple its number."""
    queries = data["head"].astype(np.int64) * (data["relation"].max() + 1) + data["relation"]
    numbers: Array = np.unique(queries, return_inverse=True)[1]
    return numbers


def triples(data: Columns, options: Options) -> Sampler:
    """Negatives replace only the tail, whereas feederd replaces each side in turn."""
    queries = tail_queries(data)
    per_triple = options["negatives"]
    known = PairSet(queries, data["tail"])

    def batch(samples: Array) -> Columns:
        negatives = known.negatives(queries[samples].repeat(per_triple)).reshape(-1, per_triple)
        return {name: column[samples] for name, column in data.items()} | {"negative": negatives}

    return Sampler(len(queries), batch)


def rows(data: Columns, options: Options) -> Sampler:
    """Gathers rows as they are, for clicks and tables."""

    def batch(samples: Array) -> Columns:
        return {name: column.take(samples, axis=0) for name, column in data.items()}

    return Sampler(len(data["label"]), batch)


def jagged(data: Columns, options: Options) -> Sampler:
    """Gathers clicks with the list `seen`, and lays their ids out field by field."""
    singles = np.hstack([data["deep"], data["wide"]])
    longest = data["list_seen"].shape[1]
    mask_by_length = np.arange(longest) < np.arange(longest + 1)[:, None]

    def batch(samples: Array) -> Columns:
        ids = singles.take(samples, axis=0).T.ravel()
        lengths = data["list_seen_length"].take(samples)
        present = mask_by_length.take(lengths, axis=0).ravel()
        seen = data["list_seen"].take(samples, axis=0).ravel().compress(present)
        return {
            "values": np.concatenate([ids, seen]),
            "lengths": np.concatenate([np.ones_like(ids), lengths]),
            "label": data["label"].take(samples),
        }

    return Sampler(len(singles), batch)


def by_category(data: Columns) -> tuple[Array, Array, Array]:
    """The texts in order of category, and each category's start and size among them."""
    sizes = np.bincount(data["category"])
    sizes = sizes[sizes > 0]
    return np.argsort(data["category"]), np.cumsum(sizes) - sizes, sizes


def pairs(data: Columns, options: Options) -> Sampler:
    """Even samples pair two texts of one category, and odd ones texts of two categories.

    The texts are padded beforehand, off the clock.
    """
    members, starts, sizes = by_category(data)

    def batch(samples: Array) -> Columns:
        rank, negative = np.divmod(samples, 2)
        left_group = rank % sizes.size
        right_group = (
            left_group + negative * random.integers(1, sizes.size, rank.size)
        ) % sizes.size
        left = random.integers(sizes[left_group])
        # Within one category the offset is at least 1, so that no text is paired with itself.
        right = (left + random.integers(1 - negative, sizes[right_group])) % sizes[right_group]
        columns = {"label": (1 - negative).astype(np.float32)}
        for side, group, index in (("left", left_group, left), ("right", right_group, right)):
            texts = members[starts[group] + index]
            columns |= {side: data["tokens"].take(texts, axis=0), f"{side}_item": texts}
            columns[f"{side}_length"] = data["length"][texts]
        return columns

    return Sampler(members.size * PAIRS_PER_TEXT, batch)


SAMPLERS = {
    sampler.__name__: sampler
    for sampler in (pointwise, pairwise, sequence, triples, rows, jagged, pairs)
}
