"""Streams of PyTorch tensors, to use in place of a DataLoader."""

from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import torch

from feederd._batch import Array, BaseBatch
from feederd._errors import Error
from feederd._stream import BaseStream

__all__ = ["Batch", "Stream"]


class Batch(BaseBatch[torch.Tensor]):
    """A dict from column name to tensor, plus `epoch`, `step` and `global_valid`."""

    __slots__ = ()

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        """The batch on a device, with the same attributes."""
        moved = Batch(
            (name, column.to(device, non_blocking=non_blocking)) for name, column in self.items()
        )
        moved._attributes = self._attributes
        moved._index = self._index
        return moved


class Stream(BaseStream[Batch]):
    """`feederd.Stream` with tensors: on the CPU without a copy, or on `device`."""

    batch_sampler = None
    """Lightning reads this from whatever has a `sampler`."""

    def __init__(
        self, dataset: str, *, device: torch.device | str | int | None = None, **options: Any
    ) -> None:
        self.device = None if device is None else torch.device(device)
        super().__init__(dataset, **options)

    @property
    def sampler(self) -> "Stream":
        """The stream itself: Lightning calls `sampler.set_epoch`."""
        return self

    def __getitem__(self, index: int) -> NoReturn:
        """A DataLoader calls this on the dataset that it wraps."""
        raise Error("a stream takes the place of a DataLoader; iterate over it directly")

    def _batches(self, columns: Iterable[Iterable[tuple[str, Array]]]) -> Iterator[Batch]:
        # A tensor for each array, not views of one tensor: views share a version counter, so a
        # change to one column in place would make autograd reject all the others.
        for named in columns:
            tensors = ((name, torch.from_numpy(array)) for name, array in named)
            if self.device is not None:
                tensors = ((name, tensor.to(self.device)) for name, tensor in tensors)
            yield Batch(tensors)
