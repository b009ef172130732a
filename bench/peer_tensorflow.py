"""The jobs of peer_samplers.py in TensorFlow's own operations, as the tf.data service needs."""

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

import peer_samplers
from peer_samplers import Columns, Known, Options

Tensor = Any
Sampler = tuple[int, Callable[[Tensor], dict[str, Tensor]]]


def below(like: Tensor, bound: Tensor) -> Tensor:
    return tf.random.uniform(tf.shape(like), 0, 2**62, tf.int64) % bound


def negatives_of(known: Known) -> Callable[[Tensor], Tensor]:
    table, bits = tf.constant(known.table), tf.constant(peer_samplers.BITS)
    shares = None if known.shares is None else tf.constant(known.shares)

    def negatives(rows: Tensor) -> Tensor:
        def redraw(columns: Tensor, missed: Tensor) -> tuple[Tensor, Tensor]:
            if shares is None:
                drawn = below(missed, known.width)
            else:
                points = tf.random.uniform(tf.shape(missed), dtype=tf.float64)
                drawn = tf.searchsorted(shares, points, out_type=tf.int64)
            wanted = tf.cast(tf.gather(rows, missed), tf.int64) * known.width + drawn
            found = tf.bitwise.bitwise_and(
                tf.gather(table, wanted // 8), tf.gather(bits, wanted % 8)
            )
            columns = tf.tensor_scatter_nd_update(
                columns, missed[:, None], tf.cast(drawn, tf.int32)
            )
            return columns, tf.boolean_mask(missed, found != 0)

        start = tf.zeros_like(rows, tf.int32), tf.range(tf.size(rows))
        shapes = (tf.TensorShape([None]),) * 2
        return tf.while_loop(lambda _, missed: tf.size(missed) > 0, redraw, start, shapes)[0]

    return negatives


def gatherer(data: Columns) -> Callable[[Tensor], dict[str, Tensor]]:
    tensors = {name: tf.constant(column) for name, column in data.items()}
    return lambda places: {name: tf.gather(column, places) for name, column in tensors.items()}


def pointwise(data: Columns, options: Options) -> Sampler:
    gather, group = gatherer(data), options["negatives"] + 1
    negatives = negatives_of(Known(data["user"], data["item"]))

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows, positive = gather(samples // group), samples % group == 0
        places = tf.where(~positive)
        drawn = negatives(tf.gather_nd(rows["user"], places))
        items = tf.tensor_scatter_nd_update(rows["item"], places, drawn)
        return rows | {"item": items, "label": tf.cast(positive, tf.float32)}

    return len(data["user"]) * group, batch


def pairwise(data: Columns, options: Options) -> Sampler:
    gather = gatherer(data)
    negatives = negatives_of(Known(data["user"], data["item"], options["sampler"] == "popularity"))

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples)
        return rows | {"negative": negatives(rows["user"])}

    return len(data["user"]), batch


def triples(data: Columns, options: Options) -> Sampler:
    queries, each = peer_samplers.tail_queries(data), options["negatives"]
    gather = gatherer(data | {"query": queries})
    negatives = negatives_of(Known(queries, data["tail"]))

    def batch(samples: Tensor) -> dict[str, Tensor]:
        rows = gather(samples)
        drawn = negatives(tf.repeat(rows.pop("query"), each))
        return rows | {"negative": tf.reshape(drawn, (-1, each))}

    return len(queries), batch


def rows(data: Columns, options: Options) -> Sampler:
    return len(data["label"]), gatherer(data)


def pairs(data: Columns, options: Options) -> Sampler:
    members, starts, sizes = map(tf.constant, peer_samplers.by_category(data))
    gather = gatherer({name: data[name] for name in ("tokens", "length", "item")})

    def batch(samples: Tensor) -> dict[str, Tensor]:
        negative, count = samples % 2, sizes.shape[0]
        left_group = samples // 2 % count
        right_group = (left_group + negative * (1 + below(samples, count - 1))) % count
        left, size = below(samples, tf.gather(sizes, left_group)), tf.gather(sizes, right_group)
        right = (left + 1 + below(samples, size - 1 + negative)) % size
        columns = {"label": tf.cast(1 - negative, tf.float32)}
        for side, group, place in (("left", left_group, left), ("right", right_group, right)):
            texts = gather(tf.gather(members, tf.gather(starts, group) + place))
            columns |= {f"{side}_{name}": column for name, column in texts.items()}
        return columns

    return len(data["item"]) * peer_samplers.PAIRS_PER_TEXT, batch


SAMPLERS = {f.__name__: f for f in (pointwise, pairwise, triples, rows, pairs)}


def batches(name: str, data: Columns, options: Options, served: bool) -> Iterator[Any]:
    """With served, they come from a worker of the service, over gRPC and without compression."""
    (size, batch), batch_size = SAMPLERS[name](data, options), options["batch_size"]

    def epoch(_: Tensor) -> Any:
        order = tf.random.shuffle(tf.range(size, dtype=tf.int64))[: size - size % batch_size]
        return tf.data.Dataset.from_tensor_slices(tf.reshape(order, (-1, batch_size)))

    dataset = tf.data.Dataset.counter().flat_map(epoch)
    dataset = dataset.map(batch, tf.data.AUTOTUNE, deterministic=False)
    if served:
        service = tf.data.experimental.service
        dispatcher = service.DispatchServer()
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
