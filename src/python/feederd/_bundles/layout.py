"""How the columns of batches are cut from a bundle.

A bundle is one reply with one or more consecutive batches; docs/protocol.md gives its layout.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from feederd._bundles.copies import WIRE_ALIGNMENT, Copy, Stack
from feederd._connection.reply import Message
from feederd._errors import Error

BATCH_LIMIT = 256 << 20  # in bytes
DTYPES = ("bool", "int32", "int64", "float32", "float64")
VARYING_SIZE = -1
"""In a column's description, a size that each batch takes from the bundle's "extents"."""

NamedColumns = Iterable[tuple[str, Any]]
"""The name and the array or tensor of each column of one batch."""


class Bundle(NamedTuple):
    header: Message
    """Of its "data" reply."""
    size: int
    """In bytes."""
    copy: Copy


class ColumnType(NamedTuple):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    """It may have VARYING_SIZE in it."""


class FixedColumn(NamedTuple):
    """Where a column is, in a batch with no varying size."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    """In bytes, from the start of the batch."""
    strides: tuple[int, ...]


def _malformed_columns() -> Error:
    return Error("the daemon described a column that this client cannot read", "protocol")


def _malformed_bundle() -> Error:
    return Error("the daemon sent a bundle that does not match its description", "protocol")


def _are_sizes(sizes: list[Any], least: int) -> bool:
    return all(isinstance(size, int) and least <= size <= BATCH_LIMIT for size in sizes)


def _is_description(column: Any) -> bool:
    if not isinstance(column, dict) or not isinstance(column.get("name"), str):
        return False
    shape = column.get("shape")
    if column.get("dtype") not in DTYPES or not isinstance(shape, list) or not shape:
        return False
    if not _are_sizes(shape, least=VARYING_SIZE):
        return False
    if "row_shape" not in column:
        return True
    row_shape = column["row_shape"]
    if not isinstance(row_shape, list) or len(row_shape) != 2:
        return False
    return _are_sizes(row_shape, least=0) and shape[1:] == [math.prod(row_shape)]


def _type_of(column: Message) -> ColumnType:
    """The protocol's "shape" joins the last two of three dimensions, and "row_shape" parts them."""
    rows, *row_shape = column["shape"]
    return ColumnType(np.dtype(column["dtype"]), (rows, *column.get("row_shape", row_shape)))


class Layout:
    """The columns of a stream's batches, as the daemon described them.

    There may be any number of columns, and any of their sizes may vary from batch to batch.
    """

    def __init__(self, columns: list[Message]) -> None:
        if not columns or not all(map(_is_description, columns)):
            raise _malformed_columns()
        self.names: list[str] = [column["name"] for column in columns]
        self._types = [_type_of(column) for column in columns]
        self._extents_per_batch = sum(shape.count(VARYING_SIZE) for _, shape in self._types)
        # These three are only for batches with no varying size.
        self._fixed_columns: list[FixedColumn] = []
        self._fixed_batch_bytes = 0
        self._stacks: list[Stack] = []
        """For the last bundle. Most have as many batches as the one before."""
        if not self._extents_per_batch:
            self._locate_fixed_columns()

    @property
    def varies(self) -> bool:
        """Whether the shape of some column differs from batch to batch."""
        return self._extents_per_batch > 0

    def _locate_fixed_columns(self) -> None:
        offset = 0
        for dtype, shape in self._types:
            strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            self._fixed_columns.append(FixedColumn(dtype, shape, offset, tuple(strides)))
            offset += dtype.itemsize * math.prod(shape)
            offset += -offset % WIRE_ALIGNMENT
        self._fixed_batch_bytes = offset

    def cut(self, bundle: Bundle) -> Iterable[NamedColumns]:
        """The columns of each batch, as views of the bundle's copy."""
        count = bundle.header["count"]
        extents = bundle.header["extents"]
        # Every batch has the column "valid", so it takes at least one aligned block.
        if not 0 < count <= bundle.size // WIRE_ALIGNMENT:
            raise _malformed_bundle()
        if len(extents) != count * self._extents_per_batch:
            raise _malformed_bundle()
        for values in bundle.header["attributes"].values():
            if not isinstance(values, list) or len(values) != count:
                raise _malformed_bundle()
        bundle.copy.start_using()
        if extents:
            return self._cut_varying(bundle, count, extents)
        return self._cut_fixed(bundle, count)

    def _cut_fixed(self, bundle: Bundle, count: int) -> Iterator[NamedColumns]:
        batch_bytes = self._fixed_batch_bytes
        if bundle.size != count * batch_bytes:
            raise _malformed_bundle()
        if not self._stacks or self._stacks[0].shape[0] != count:
            self._stacks = [
                Stack(dtype, (count, *shape), offset, (batch_bytes, *strides))
                for dtype, shape, offset, strides in self._fixed_columns
            ]
        # These iterators run no Python for each batch. They are cut off after the last batch, since
        # an array that is asked for one more takes a while to say no.
        columns = [
            zip(itertools.repeat(name), bundle.copy.views(stack))
            for name, stack in zip(self.names, self._stacks, strict=True)
        ]
        return itertools.islice(zip(*columns, strict=False), count)

    def _cut_varying(self, bundle: Bundle, count: int, extents: list[int]) -> list[NamedColumns]:
        """Cuts all batches at once, so that none of a malformed bundle is handed out."""
        if not all(type(extent) is int and 0 <= extent <= BATCH_LIMIT for extent in extents):
            raise _malformed_bundle()
        unused_extents = iter(extents)
        view = bundle.copy.view
        offset = 0
        batches: list[NamedColumns] = []
        for _ in range(count):
            columns = []
            for dtype, shape in self._types:
                sizes: Sequence[int] = shape
                if VARYING_SIZE in shape:
                    sizes = [next(unused_extents) if n == VARYING_SIZE else n for n in shape]
                end = offset + dtype.itemsize * math.prod(sizes)
                if end > bundle.size:
                    raise _malformed_bundle()
                columns.append(view(dtype, sizes, offset))
                offset = end + -end % WIRE_ALIGNMENT
            batches.append(zip(self.names, columns, strict=True))
        if offset != bundle.size:
            raise _malformed_bundle()
        return batches
