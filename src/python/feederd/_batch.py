"""Batches, and how they are cut from a bundle."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from feederd._link import Message

ALIGNMENT = 64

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


class Layout:
    """The columns of a stream's batches, as the daemon described them."""

    def __init__(self, columns: list[Message]) -> None:
        self.names: list[str] = [column["name"] for column in columns]
        self._columns = [(np.dtype(column["dtype"]), tuple(column["shape"])) for column in columns]
        self._places: list[tuple[np.dtype[Any], tuple[int, ...], int, tuple[int, ...]]] = []
        """While no size varies: each column's dtype, shape, offset and strides."""
        offset = 0
        for dtype, shape in self._columns:
            strides = [dtype.itemsize * math.prod(shape[i + 1 :]) for i in range(len(shape))]
            self._places.append((dtype, shape, offset, tuple(strides)))
            offset += _aligned(dtype.itemsize * math.prod(shape))

    def cut(self, header: Message, payload: memoryview) -> Iterator[Sequence[Array]]:
        """The columns of each batch, as views of one aligned copy of the payload."""
        size = payload.nbytes
        room = np.empty(size + ALIGNMENT, np.uint8)
        start = -room.__array_interface__["data"][0] % ALIGNMENT
        data = room[start : start + size]
        data[:] = np.frombuffer(payload, np.uint8)
        if header["extents"]:
            return self._cut_varying(data, header["count"], iter(header["extents"]))
        return self._cut_uniform(data, header["count"])

    def _cut_uniform(self, data: Array, count: int) -> Iterator[Sequence[Array]]:
        # Iterating over one strided array for each column makes the views without any Python.
        stride = data.size // count
        stacks = [
            np.ndarray((count, *shape), dtype, data, offset, (stride, *strides))
            for dtype, shape, offset, strides in self._places
        ]
        return zip(*stacks, strict=True)

    def _cut_varying(
        self, data: Array, count: int, extents: Iterator[int]
    ) -> Iterator[Sequence[Array]]:
        offset = 0
        for _ in range(count):
            columns = []
            for dtype, shape in self._columns:
                sizes = [next(extents) if n < 0 else n for n in shape] if -1 in shape else shape
                columns.append(column := np.ndarray(sizes, dtype, data, offset))
                offset += column.nbytes + -column.nbytes % ALIGNMENT
            yield columns


def _aligned(size: int) -> int:
    return size + -size % ALIGNMENT
