"""Streams of JAX arrays. Importing this also makes every NumPy batch a pytree."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

import feederd
from feederd._batch import Array, BaseBatch, without_attributes
from feederd._bundles.layout import NamedColumns
from feederd._errors import Error
from feederd._feed import Cursor
from feederd._mixtures import Weights
from feederd._pytree import Structure
from feederd._stream import BaseStream

__all__ = ["Batch", "Stream"]

STATIC_ATTRIBUTES = ("global_valid", "side")
"""These have two values each, so jit can afford to compile for each value."""


class Batch(BaseBatch[jax.Array]):
    """A dict from column name to JAX array, plus `epoch`, `step` and `global_valid`."""

    __slots__ = ()


def _flatten(batch: BaseBatch[Any]) -> tuple[list[Any], Structure]:
    columns = [(jax.tree_util.DictKey(name), batch[name]) for name in batch]
    return columns, Structure(batch, compared=STATIC_ATTRIBUTES)


def _unflatten(structure: Structure, leaves: Iterable[Any]) -> BaseBatch[Any]:
    """Traced code serves later batches too, so it must not see the first one's epoch and step."""
    columns = list(leaves)
    is_traced = any(isinstance(column, jax.core.Tracer) for column in columns)
    return structure.make_batch(columns, only_compared=is_traced)


jax.tree_util.register_pytree_with_keys(Batch, _flatten, _unflatten)
jax.tree_util.register_pytree_with_keys(feederd.Batch, _flatten, _unflatten)


def _rank_and_world_size(sharding: jax.sharding.Sharding | None) -> tuple[int, int]:
    """Processes whose devices hold the same rows are one rank, as under tensor parallelism."""
    if sharding is None or sharding.is_fully_addressable:
        return jax.process_index(), jax.process_count()
    first_rows: dict[int, int] = {}
    for device, (rows,) in sharding.devices_indices_map((len(sharding.device_set),)).items():
        first = rows.start or 0
        first_rows[device.process_index] = min(first, first_rows.get(device.process_index, first))
    ranks = sorted(set(first_rows.values()))
    return ranks.index(first_rows[jax.process_index()]), len(ranks)


def _check_fits(name: str, array: Array) -> None:
    """Unless jax_enable_x64 is set, JAX cuts 64-bit integers to 32 bits without a word."""
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if dtype != array.dtype and not np.array_equal(array.astype(dtype), array):
        raise Error(
            f"the column {name!r} has values that {dtype} cannot hold; set jax_enable_x64, or leave"
            " the column out with select="
        )


class _Ahead(NamedTuple):
    """A batch that is on its way to the devices, and the stream's cursor on either side of it."""

    before: Cursor
    batch: Batch
    after: Cursor


class Stream(BaseStream[Batch]):
    """`feederd.Stream` with JAX arrays, which go to the devices one step ahead of use.

    Ranks come from JAX's processes, and `batch_size` is for one of them. With `sharding`, which
    should divide the first axis, each column is a global array of the rows of all ranks.
    """

    def __init__(
        self,
        dataset: str | Weights,
        *,
        sharding: jax.sharding.Sharding | None = None,
        **options: Any,
    ) -> None:
        self.sharding = sharding
        self._ahead: _Ahead | None = None
        is_global = sharding is not None and not sharding.is_fully_addressable
        if options.get("rank") == "auto" and jax.process_count() > 1:
            options["rank"] = None
        shards = options.get("shard")
        if shards is None:
            shards = is_global or options.get("split", "train") == "train"
        if shards and options.get("rank") is None and options.get("world_size") is None:
            options["rank"], options["world_size"] = _rank_and_world_size(sharding)
        super().__init__(dataset, **options)
        if sharding is not None and self._feed.layout.varies:
            self.close()
            raise Error(
                "with a sharding, every column needs a fixed shape; leave the others out with"
                ' select=, or use pad="max_length" or layout="dense"'
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_ahead": None}

    def _release(self) -> None:
        self._ahead = None
        super()._release()

    def _take(self) -> Batch:
        before = self._cursor
        ahead, self._ahead = self._ahead, None
        if ahead and ahead.before is before:  # any move makes a new object
            batch, self._cursor = ahead.batch, ahead.after
        else:
            batch = super()._take()
        cursor = self._cursor
        try:
            with contextlib.suppress(Error):  # it comes again when that batch's turn does
                next_batch = super()._take()
                self._ahead = _Ahead(cursor, next_batch, self._cursor)
        except BaseException:
            self._rewind(before)  # after Ctrl-C, the caller does not get this batch either
            raise
        self._cursor = cursor
        return batch

    def _batches(self, columns: Iterable[NamedColumns]) -> Iterator[Batch]:
        return without_attributes(Batch, map(self._on_devices, columns))

    def _on_devices(self, columns: NamedColumns) -> NamedColumns:
        arrays = dict(columns)
        for name, array in arrays.items():
            _check_fits(name, array)
        if self.sharding is None:
            placed = jax.device_put(arrays)
        else:
            placed = jax.make_array_from_process_local_data(self.sharding, arrays)
        return [(name, placed[name]) for name in arrays]  # JAX sorts a dict's keys
