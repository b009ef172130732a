"""Batches, and how they are cut from a bundle.

A bundle is one reply with one or more consecutive batches; docs/protocol.md gives its layout.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from feederd._errors import Error
from feederd._reply import Message, Reply

WIRE_ALIGNMENT = 64  # in bytes, of each column
BATCH_LIMIT = 256 << 20  # in bytes
DTYPES = ("bool", "int32", "int64", "float32")
VARYING_SIZE = -1
"""In a column's description, a size that each batch takes from the bundle's "extents"."""

Array = NDArray[Any]
Column = TypeVar("Column")


class BaseBatch(dict[str, Column]):
    """A dict of columns, with the attributes of its step."""

    # The attributes stay in the lists that the bundle brought, so a batch costs little to make.
    __slots__ = ("_attributes", "_index")
    _attributes: dict[str, list[Any]]
    _index: int

    epoch: int
    step: int
    """Its number within the epoch."""
    global_valid: int
    """The real rows of this step over all ranks, to scale a loss by."""
    side: str
    """Of triples only: "head" or "tail", whichever the negatives replace."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._attributes:
            hint = f"; the column is batch[{name!r}]" if name in self else ""
            raise AttributeError(f"this batch has no attribute {name!r}{hint}")
        return self._attributes[name][self._index]


class Batch(BaseBatch[Array]):
    """A dict from column name to NumPy array, plus `epoch`, `step` and `global_valid`.

    The arrays are aligned, writable and yours to keep. They are views of a bundle of up to about a
    megabyte, which lives as long as any of them does.
    """

    __slots__ = ()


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


def _is_description(column: Any) -> bool:
    if not isinstance(column, dict) or not isinstance(column.get("name"), str):
        return False
    shape = column.get("shape")
    if column.get("dtype") not in DTYPES or not isinstance(shape, list) or not shape:
        return False
    return all(isinstance(size, int) and VARYING_SIZE <= size <= BATCH_LIMIT for size in shape)


def _aligned_copy(payload: memoryview) -> Array:
    """ZeroMQ does not align its frames."""
    size = payload.nbytes
    buffer = np.empty(size + WIRE_ALIGNMENT, np.uint8)
    address = buffer.__array_interface__["data"][0]
    start = -address % WIRE_ALIGNMENT
    data = buffer[start : start + size]
    data[:] = np.frombuffer(payload, np.uint8)
    return data


class Layout:
    """The columns of a stream's batches, as the daemon described them.

    There may be any number of columns, and any of their sizes may vary from batch to batch.
    """

    def __init__(self, columns: list[Message]) -> None:
        if not columns or not all(map(_is_description, columns)):
            raise _malformed_columns()
        self.names: list[str] = [column["name"] for column in columns]
        self._types = [
            ColumnType(np.dtype(column["dtype"]), tuple(column["shape"])) for column in columns
        ]
        self._extents_per_batch = sum(shape.count(VARYING_SIZE) for _, shape in self._types)
        # These two are only for batches with no varying size.
        self._fixed_columns: list[FixedColumn] = []
        self._fixed_batch_bytes = 0
        if not self._extents_per_batch:
            self._locate_fixed_columns()

    def _locate_fixed_columns(self) -> None:
        offset = 0
        for dtype, shape in self._types:
            strides = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
            self._fixed_columns.append(FixedColumn(dtype, shape, offset, tuple(strides)))
            offset += dtype.itemsize * math.prod(shape)
            offset += -offset % WIRE_ALIGNMENT
        self._fixed_batch_bytes = offset

    def cut(self, bundle: Reply) -> Iterable[Sequence[Array]]:
        """The columns of each batch, as views of one aligned copy of the payload."""
        count = bundle.header["count"]
        extents = bundle.header["extents"]
        # Every batch has the column "valid", so it takes at least one aligned block.
        if not 0 < count <= bundle.payload.nbytes // WIRE_ALIGNMENT:
            raise _malformed_bundle()
        if len(extents) != count * self._extents_per_batch:
            raise _malformed_bundle()
        for values in bundle.header["attributes"].values():
            if not isinstance(values, list) or len(values) != count:
                raise _malformed_bundle()
        data = _aligned_copy(bundle.payload)
        if extents:
            return self._cut_varying(data, count, extents)
        return self._cut_fixed(data, count)

    def _cut_fixed(self, data: Array, count: int) -> Iterator[Sequence[Array]]:
        batch_bytes = self._fixed_batch_bytes
        if data.size != count * batch_bytes:
            raise _malformed_bundle()
        # Each column becomes one strided array over all the batches. Iterating over those makes the
        # views without running any Python for each batch.
        stacks = [
            np.ndarray((count, *shape), dtype, data, offset, (batch_bytes, *strides))
            for dtype, shape, offset, strides in self._fixed_columns
        ]
        return zip(*stacks, strict=True)

    def _cut_varying(self, data: Array, count: int, extents: list[int]) -> list[list[Array]]:
        """Cuts all batches at once, so that none of a malformed bundle is handed out."""
        unused_extents = iter(extents)
        offset = 0
        batches = []
        try:
            if min(extents) < 0:
                raise _malformed_bundle()
            for _ in range(count):
                columns = []
                for dtype, shape in self._types:
                    sizes: Sequence[int] = shape
                    if VARYING_SIZE in shape:
                        sizes = [next(unused_extents) if n == VARYING_SIZE else n for n in shape]
                    column = np.ndarray(sizes, dtype, data, offset)
                    columns.append(column)
                    offset += column.nbytes
                    offset += -offset % WIRE_ALIGNMENT
                batches.append(columns)
        except (TypeError, ValueError) as error:  # an extent is no number, or runs past the data
            raise _malformed_bundle() from error
        if offset != data.size:
            raise _malformed_bundle()
        return batches
