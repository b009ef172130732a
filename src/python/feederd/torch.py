"""Streams of PyTorch tensors, to use in place of a DataLoader."""

from collections.abc import Callable, ItemsView, Iterable, Iterator
from typing import Any, NoReturn, SupportsIndex

import torch
import torch.utils._pytree

from feederd._batch import BaseBatch, rebuild, without_attributes
from feederd._bundles.copies import HostCopier
from feederd._bundles.cuda import Cuda
from feederd._bundles.gpu_copies import GpuCopier
from feederd._bundles.layout import NamedColumns
from feederd._errors import Error
from feederd._feed import Cursor
from feederd._mixtures import Weights
from feederd._pytree import Structure
from feederd._stream import BaseStream

__all__ = ["Batch", "Stream"]

_IS_RECENT = torch.__version__ >= "2.3"
"""Earlier releases lack torch.compiler.is_compiling, and pytrees with keys."""


def _is_part_of_storage(column: object) -> bool:
    if not isinstance(column, torch.Tensor) or column.layout != torch.strided:
        return False  # the trainer may have put anything in the batch
    return bool(column.untyped_storage().nbytes() > column.numel() * column.element_size())


class Batch(BaseBatch[torch.Tensor]):
    """A dict from column name to tensor, plus `epoch`, `step` and `global_valid`."""

    # With a __dict__, the attributes are plain ones. torch.compile can then treat a number that
    # changes as a variable, whereas it would compile again for each index into a bundle's lists.

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        super()._set_attributes(attributes)
        vars(self).update(attributes)

    def items(self) -> ItemsView[str, torch.Tensor]:  # type: ignore[override]
        is_compiling = _IS_RECENT and torch.compiler.is_compiling()
        return dict.items(self) if is_compiling else super().items()

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        """The batch on a device, with the same attributes."""
        return self._with_each_column(lambda column: column.to(device, non_blocking=non_blocking))

    def pin_memory(self) -> "Batch":
        """A copy in pinned memory, from which `to` can work without blocking."""
        return self._with_each_column(lambda column: column.pin_memory())

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        """On a GPU the columns are views of one bundle, which torch.save would refuse."""
        columns = [
            (name, column.clone() if _is_part_of_storage(column) else column)
            for name, column in self.items()
        ]
        make_arguments_and_attributes = super().__reduce_ex__(protocol)[:3]
        return *make_arguments_and_attributes, None, iter(columns)

    def _with_each_column(self, change: Callable[[torch.Tensor], torch.Tensor]) -> "Batch":
        columns = {name: change(self[name]) for name in self}
        return rebuild(Batch, columns, self.attributes())


def _flatten(batch: BaseBatch[Any]) -> tuple[list[Any], Structure]:
    return list(batch.values()), Structure(batch, compared=())


def _unflatten(columns: Iterable[Any], structure: Structure) -> BaseBatch[Any]:
    return structure.make_batch(columns)


def _flatten_with_keys(batch: BaseBatch[Any]) -> tuple[list[Any], Structure]:
    columns = [(torch.utils._pytree.MappingKey(name), batch[name]) for name in batch]
    return columns, Structure(batch, compared=())


if _IS_RECENT:
    torch.utils._pytree.register_pytree_node(
        Batch, _flatten, _unflatten, flatten_with_keys_fn=_flatten_with_keys
    )


class Stream(BaseStream[Batch]):
    """`feederd.Stream` with tensors, on the CPU or on `device`.

    Batches go to a CUDA device ahead of use, and without making the trainer's thread wait for it.
    """

    batch_sampler = None
    """Lightning reads this from whatever has a `sampler`."""

    def __init__(
        self,
        dataset: str | Weights,
        *,
        device: torch.device | str | int | None = None,
        **options: Any,
    ) -> None:
        self.device = None if device is None else torch.device(device)
        self._gpu: torch.device | None = None
        """The GPU that the feed's copier is for."""
        super().__init__(dataset, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_gpu": None}

    @property
    def sampler(self) -> "Stream":
        """The stream itself: Lightning calls `sampler.set_epoch`."""
        return self

    def __getitem__(self, index: int) -> NoReturn:
        """A DataLoader calls this on the dataset that it wraps."""
        raise Error("a stream takes the place of a DataLoader; iterate over it directly")

    def _fetch(self) -> tuple[Batch, int, Cursor]:
        """The GPU is looked up for each bundle, as the trainer may choose it after opening."""
        gpu = None
        if self.device is not None and self.device.type == "cuda":
            gpu = Cuda.resolve(self.device)
        if gpu != self._gpu:
            self._feed.set_copier(GpuCopier(gpu) if gpu else HostCopier())
            self._gpu = gpu
        return super()._fetch()

    def _batches(self, columns: Iterable[NamedColumns]) -> Iterator[Batch]:
        tensors = columns if self._gpu else map(self._tensors_of, columns)
        names = list(self._attributes)
        values = zip(*self._attributes.values(), strict=True)
        for batch, own_values in zip(without_attributes(Batch, tensors), values, strict=True):
            vars(batch).update(zip(names, own_values, strict=True))
            yield batch

    def _tensors_of(self, arrays: NamedColumns) -> NamedColumns:
        # A tensor for each array, not views of one tensor: views share a version counter, so a
        # change to one column in place would make autograd reject all the others.
        tensors = [(name, torch.from_numpy(array)) for name, array in arrays]
        if self.device is None:
            return tensors
        return [(name, tensor.to(self.device)) for name, tensor in tensors]
