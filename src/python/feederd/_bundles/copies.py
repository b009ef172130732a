"""How a bundle's bytes become the trainer's own.

A bundle is copied once, out of the socket's frame or out of its slot in shared memory, and batches
are views of that copy. This module has what all copiers share, and the one for NumPy arrays.
"""

import weakref
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from feederd._bundles.mapping import Mapping

WIRE_ALIGNMENT = 64  # in bytes, of each column
KEPT_BUFFERS = 3
"""A training loop usually holds batches of two bundles at most."""

Bytes = NDArray[np.uint8]


class Stack(NamedTuple):
    """One column in all the batches of a bundle, as an array with one more dimension in front."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    offset: int
    """This and the strides are in bytes."""
    strides: tuple[int, ...]


class Copy(Protocol):
    """The copy of one bundle. It may still be under way."""

    def wait_for_slot(self) -> None:
        """Returns once the copy no longer reads the bundle's slot in shared memory."""

    def start_using(self) -> None:
        """Call this before making any view."""

    def view(self, dtype: np.dtype[Any], shape: Sequence[int], offset: int) -> Any:
        """One column of one batch."""

    def views(self, stack: Stack) -> Iterable[Any]:
        """One column of each batch."""


class Copier(Protocol):
    reads_ahead: bool
    """Whether a bundle should be copied while the trainer works on the one before."""

    def copy(self, source: Bytes, mapping: Mapping | None) -> Copy:
        """mapping is the shared memory that source lies in, if it does."""

    def forget_mapping(self) -> None:
        """Waits for all copies out of the last mapping, and lets go of it."""


class HostCopy:
    def __init__(self, data: Bytes) -> None:
        self._data = data

    def wait_for_slot(self) -> None:
        pass

    def start_using(self) -> None:
        pass

    def view(self, dtype: np.dtype[Any], shape: Sequence[int], offset: int) -> NDArray[Any]:
        return np.ndarray(shape, dtype, self._data, offset)

    def views(self, stack: Stack) -> Iterable[NDArray[Any]]:
        # Iterating over an array makes its views without running any Python for each.
        return np.ndarray(stack.shape, stack.dtype, self._data, stack.offset, stack.strides)


@dataclass
class Buffer:
    memory: memoryview
    user: "weakref.ref[Bytes] | None" = None
    """The array that was last made of it. Every batch in the buffer keeps that alive."""

    def suits(self, size: int) -> bool:
        """A kept batch should not hold on to much more memory than its bundle had."""
        is_free = self.user is None or self.user() is None
        return is_free and size <= len(self.memory) <= 2 * size


def _new_buffer(size: int) -> Buffer:
    capacity = size + size // 8  # where bundles vary in size, the next may then fit too
    memory = np.empty(capacity + WIRE_ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % WIRE_ALIGNMENT
    return Buffer(memory.data[start : start + capacity])


class HostCopier:
    """Copies to aligned private memory. That is used again once the trainer has dropped all of its
    batches, which spares the page faults of fresh memory."""

    reads_ahead = False

    def __init__(self) -> None:
        self._buffers: list[Buffer] = []

    def __getstate__(self) -> dict[str, Any]:
        return {"_buffers": []}

    def _find_buffer(self, size: int) -> Buffer:
        for buffer in self._buffers:
            if buffer.suits(size):
                return buffer
        self._buffers = [_new_buffer(size), *self._buffers[: KEPT_BUFFERS - 1]]
        return self._buffers[0]

    def copy(self, source: Bytes, mapping: Mapping | None) -> HostCopy:
        buffer = self._find_buffer(source.size)
        # NumPy gives a view the first array in its chain of bases that is not made of another
        # array. This one is made of a memoryview, so all views will refer to it.
        data = np.frombuffer(buffer.memory, np.uint8, source.size)
        buffer.user = weakref.ref(data)
        data[:] = source
        return HostCopy(data)

    def forget_mapping(self) -> None:
        self._buffers = []  # the stream may have been closed for good
