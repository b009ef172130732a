"""The samplers of peer_samplers.py as TensorFlow operations.

The tf.data service cannot run Python functions, so it cannot use the NumPy ones.
"""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

import peer_samplers
from peer_samplers import Columns, Options, PairSet

Tensor = Any
Sampler = tuple[int, Callable[[Tensor], dict[str, Tensor]]]


def random_below(like: Tensor, bound: Tensor) -> Tensor:
    """Random integers from 0 up to but not including bound, in the shape of `like`."""
    return tf.random.uniform(tf.shape(like), 0, 2**62, tf.int64) % bound


def make_negatives(known: PairSet) -> Callable[[Tensor], Tensor]:
    """Returns the TensorFlow counterpart of known.negatives, for a set that is a bitmap."""
    table = tf.constant(known.table)
    bits = tf.constant(peer_samplers.BIT_MASKS)
    cumulative_probability = (
        None if known.cumulative_probability is None else tf.constant(known.cumulative_probability)
    )

    def negatives(rows: Tensor) -> Tensor:
        def redraw(columns: Tensor, pending: Tensor) -> tuple[Tensor, Tensor]:
            if cumulative_probability is None:
                drawn = random_below(pending, known.width)
            else:
                points = tf.random.uniform(tf.shape(pending), dtype=tf.float64)
                drawn = tf.searchsorted(cumulative_probability, points, out_type=tf.int64)
            codes = tf.cast(tf.gather(rows, pending), tf.int64) * known.width + drawn
            found = tf.bitwise.bitwise_and(tf.gather(table, codes // 8), tf.gather(bits, codes % 8))
            columns = tf.tensor_scatter_nd_update(
                columns, pending[:, None], tf.cast(drawn, tf.int32)
            )
            return columns, tf.boolean_mask(pending, found != 0)

        start = tf.zeros_like(rows, tf.int32), tf.range(tf.size(rows))
        shapes = (tf.TensorShape([None]),) * 2
        return tf.while_loop(lambda _, pending: tf.size(pending) > 0, redraw, start, shapes)[0]

    return negatives


def make_gather(data: Columns) -> Callable[[Tensor], dict[str, Tensor]]:
    """Returns a function that takes the rows at the given indices from every column."""
    tensors = {name: tf.constant(column) for name, column in data.items()}
    return lambda indices: {name: tf.gather(column, indices) for name, column in tensors.items()}


def pointwise(data: Columns, options: Options) -> Sampler:
    gather = make_gather(data)
    group_size = options["negatives"] + 1
    negatives = make_negatives(PairSet(data["user"], data["item"]))

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples // group_size)
        positive = samples % group_size == 0
        indices = tf.where(~positive)
        drawn = negatives(tf.gather_nd(rows["user"], indices))
        items = tf.tensor_scatter_nd_update(rows["item"], indices, drawn)
        return rows | {"item": items, "label": tf.cast(positive, tf.float32)}

    return len(data["user"]) * group_size, batch


def pairwise(data: Columns, options: Options) -> Sampler:
    gather = make_gather(data)
    negatives = make_negatives(
        PairSet(data["user"], data["item"], options["sampler"] == "popularity")
    )

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples)
        return rows | {"negative": negatives(rows["user"])}

    return len(data["user"]), batch


def triples(data: Columns, options: Options) -> Sampler:
    queries = peer_samplers.tail_queries(data)
    per_triple = options["negatives"]
    gather = make_gather(data | {"query": queries})
    negatives = make_negatives(PairSet(queries, data["tail"]))

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples)
        drawn = negatives(tf.repeat(rows.pop("query"), per_triple))
        return rows | {"negative": tf.reshape(drawn, (-1, per_triple))}

    return len(queries), batch


def rows(data: Columns, options: Options) -> Sampler:
    return len(data["label"]), make_gather(data)


def jagged(data: Columns, options: Options) -> Sampler:
    gather = make_gather(data)
    longest = data["list_seen"].shape[1]

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples)
        ids = tf.reshape(tf.transpose(tf.concat([rows["deep"], rows["wide"]], 1)), [-1])
        lengths = rows["list_seen_length"]
        seen = tf.boolean_mask(rows["list_seen"], tf.sequence_mask(lengths, longest))
        return {
            "values": tf.concat([ids, seen], 0),
            "lengths": tf.concat([tf.ones_like(ids), lengths], 0),
            "label": rows["label"],
        }

    return len(data["label"]), batch


def pairs(data: Columns, options: Options) -> Sampler:
    members, starts, sizes = map(tf.constant, peer_samplers.by_category(data))
    gather = make_gather({name: data[name] for name in ("tokens", "length", "item")})

    def batch(samples: Tensor) -> dict[str, Tensor]:
        negative = samples % 2
        count = sizes.shape[0]
        left_group = samples // 2 % count
        right_group = (left_group + negative * (1 + random_below(samples, count - 1))) % count
        left = random_below(samples, tf.gather(sizes, left_group))
        size = tf.gather(sizes, right_group)
        right = (left + 1 + random_below(samples, size - 1 + negative)) % size
        columns = {"label": tf.cast(1 - negative, tf.float32)}
        for side, group, index in (("left", left_group, left), ("right", right_group, right)):
            texts = gather(tf.gather(members, tf.gather(starts, group) + index))
            columns |= {f"{side}_{name}": column for name, column in texts.items()}
        return columns

    return len(data["item"]) * peer_samplers.PAIRS_PER_TEXT, batch


SAMPLERS = {
    sampler.__name__: sampler for sampler in (pointwise, pairwise, triples, rows, jagged, pairs)
}


def batches(name: str, data: Columns, options: Options, served: bool) -> Iterator[Any]:
    """Yields batches without end. With served, a tf.data service sends them, uncompressed."""
    size, batch = SAMPLERS[name](data, options)
    batch_size = options["batch_size"]

    def epoch(_: Tensor) -> Any:
        order = tf.random.shuffle(tf.range(size, dtype=tf.int64))[: size - size % batch_size]
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order, (-1, batch_size)))

    dataset = tf.data.Dataset.counter().flat_map(epoch)
    dataset = dataset.map(batch, tf.data.AUTOTUNE, deterministic=False)
    if served:
        service = tf.data.experimental.service
        dispatcher = service.DispatchServer()
        # The variable keeps the worker alive for as long as the batches are read.
        _worker = service.WorkerServer(service.WorkerConfig(dispatcher.target.split("://")[1]))
        dataset = dataset.apply(
            service.distribute(
                service.ShardingPolicy.OFF,
                dispatcher.target,
                compression=None,
                target_workers="ANY",
            )
        )
    yield from dataset.prefetch(tf.data.AUTOTUNE)
