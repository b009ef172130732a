"""Takes each bundle to a GPU in one asynchronous copy, of which the batches are views."""

import math
import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from feederd._bundles.copies import Bytes, HostCopier, Stack
from feederd._bundles.cuda import Cuda
from feederd._bundles.mapping import Mapping

TORCH_DTYPES = {
    np.dtype(np.bool_): torch.bool,
    np.dtype(np.int32): torch.int32,
    np.dtype(np.int64): torch.int64,
    np.dtype(np.float32): torch.float32,
    np.dtype(np.float64): torch.float64,
}

# Views of one tensor share a version counter, so a change in place to one column would make
# autograd reject all the others. A tensor's `data` has a counter of its own.
_with_own_version = operator.attrgetter("data")


class GpuCopy:
    def __init__(self, cuda: Cuda, source: torch.Tensor, from_slot: bool) -> None:
        self._cuda = cuda
        self._from_slot = from_slot
        # The bundle's later batches may be for training, even if this one is taken for inference.
        with torch.inference_mode(False):
            self._bytes, self._event = cuda.start_copy(source)
        self._as_dtype: dict[np.dtype[Any], torch.Tensor] = {}

    def wait_for_slot(self) -> None:
        """A copy that was started ahead has usually finished long ago."""
        if self._from_slot:
            self._cuda.wait(self._event)

    def start_using(self) -> None:
        self._cuda.use_after(self._bytes, self._event)

    def _values(self, dtype: np.dtype[Any]) -> torch.Tensor:
        """The whole bundle, as values of one type."""
        if dtype not in self._as_dtype:
            with torch.inference_mode(False):
                self._as_dtype[dtype] = self._bytes.view(TORCH_DTYPES[dtype])
        return self._as_dtype[dtype]

    def view(self, dtype: np.dtype[Any], shape: Sequence[int], offset: int) -> torch.Tensor:
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return self._values(dtype).as_strided(shape, strides, offset // dtype.itemsize).data

    def views(self, stack: Stack) -> Iterable[torch.Tensor]:
        item_size = stack.dtype.itemsize
        strides = [stride // item_size for stride in stack.strides]
        stacked = self._values(stack.dtype).as_strided(
            stack.shape, strides, stack.offset // item_size
        )
        return map(_with_own_version, stacked.unbind())


class GpuCopier:
    """Copies straight from a slot where the ring can be pinned, and otherwise by way of staging."""

    reads_ahead = True

    def __init__(self, device: torch.device) -> None:
        self._cuda = Cuda(device)
        self._can_pin = True
        self._page_version: int | None = None
        """Of the ring when it was pinned, or None if it is not."""
        finalizer = weakref.finalize(self, self._cuda.unpin)
        finalizer.atexit = False  # CUDA may have shut down by then

    def __reduce__(self) -> tuple[type[HostCopier], tuple[()]]:
        """CUDA's objects cannot be pickled. The stream makes a new copier when it needs one."""
        return HostCopier, ()

    def _pin(self, mapping: Mapping) -> bool:
        """The GPU would go on reading the pages that were pinned, so new ones are pinned afresh."""
        page_version = mapping.page_version
        if self._can_pin and page_version != self._page_version:
            self.forget_mapping()
            self._can_pin = self._cuda.pin(mapping.bytes)
            self._page_version = page_version
        return self._can_pin

    def copy(self, source: Bytes, mapping: Mapping | None) -> GpuCopy:
        if mapping and self._pin(mapping):
            return GpuCopy(self._cuda, torch.from_numpy(source), from_slot=True)
        staging = self._cuda.staging(source.size)
        staging.numpy()[:] = source
        return GpuCopy(self._cuda, staging, from_slot=False)

    def forget_mapping(self) -> None:
        self._page_version = None
        self._cuda.unpin()
