"""What PyTorch and JAX keep of a batch while they have taken its columns out of it."""

from collections.abc import Collection, Iterable
from typing import Any

from feederd._batch import BaseBatch, rebuild


class Structure:
    """A batch without the values of its columns.

    Frameworks compare these, to map over two batches at once and to reuse compiled code. So two are
    equal if they have the same names, and agree in the `compared` attributes.
    """

    def __init__(self, batch: BaseBatch[Any], compared: Collection[str]) -> None:
        self._kind = type(batch)
        self._names = tuple(batch)
        self._attributes = batch.attributes()
        self._compared = {
            name: self._attributes[name] for name in compared if name in self._attributes
        }

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return NotImplemented
        return (self._names, self._compared) == (other._names, other._compared)

    def __hash__(self) -> int:
        return hash((self._names, *self._compared.values()))

    def __repr__(self) -> str:
        return f"{self._names}, {self._compared}"

    def make_batch(self, columns: Iterable[Any], only_compared: bool = False) -> BaseBatch[Any]:
        attributes = self._compared if only_compared else self._attributes
        return rebuild(self._kind, zip(self._names, columns, strict=True), attributes)
