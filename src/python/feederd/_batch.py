"""Batches: dicts of columns that also have the attributes of their step."""

import itertools
import operator
from collections import deque
from collections.abc import ItemsView, Iterable, Iterator
from typing import Any, TypeVar

from numpy.typing import NDArray

from feederd._bundles.layout import NamedColumns

Array = NDArray[Any]
Column = TypeVar("Column")
AnyBatch = TypeVar("AnyBatch", bound="BaseBatch[Any]")

# Frameworks rebuild a batch as type(batch)(items), with other values under the same keys. So
# items() hands out one key as a new string, and the constructor knows that very object again. To
# all other code it is an ordinary string.
_marked_keys: deque[tuple[str, dict[str, Any]]] = deque(maxlen=256)
"""The latest such keys, each with the attributes of its batch."""
_MARKED_NAME = "valid"


class _MarkingItems(ItemsView[str, Column]):
    _mapping: "BaseBatch[Column]"

    def __iter__(self) -> Iterator[tuple[str, Column]]:
        batch = self._mapping
        for name, column in dict.items(batch):
            if name == _MARKED_NAME:
                name = "".join(name)
                _marked_keys.append((name, batch.attributes()))
            yield name, column

    def __reversed__(self) -> Iterator[tuple[str, Column]]:
        return reversed(list(self))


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

    def __init__(self, /, *columns: Any, **named_columns: Column) -> None:
        """Takes what dict does. If that came from a batch's items(), its attributes come along."""
        super().__init__(*columns, **named_columns)
        attributes: dict[str, Any] = {}
        if columns and isinstance(columns[0], BaseBatch):
            attributes = columns[0].attributes()
        elif _MARKED_NAME in self:
            key = next(name for name in self if name == _MARKED_NAME)
            marks = reversed(_marked_keys.copy())  # another thread may add to them
            attributes = next((found for marked, found in marks if marked is key), {})
        self._set_attributes(attributes)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._attributes:
            hint = f"; the column is batch[{name!r}]" if name in self else ""
            raise AttributeError(f"this batch has no attribute {name!r}{hint}")
        return self._attributes[name][self._index]

    def items(self) -> ItemsView[str, Column]:  # type: ignore[override]
        return _MarkingItems(self)

    def attributes(self) -> dict[str, Any]:
        """`epoch`, `step`, `global_valid` and any others, as a new dict."""
        return {name: values[self._index] for name, values in self._attributes.items()}

    def _set_attributes(self, attributes: dict[str, Any]) -> None:
        self._attributes = {name: [value] for name, value in attributes.items()}
        self._index = 0


def rebuild(kind: type[AnyBatch], columns: Iterable[Any], attributes: dict[str, Any]) -> AnyBatch:
    """A batch of these columns and attributes."""
    batch = dict.__new__(kind)
    dict.update(batch, columns)
    batch._set_attributes(attributes)
    return batch


def without_attributes(kind: type[AnyBatch], columns: Iterable[NamedColumns]) -> Iterator[AnyBatch]:
    """A batch for each entry. This runs no Python for each, as the constructor would."""
    return map(operator.ior, map(dict.__new__, itertools.repeat(kind)), columns)


class Batch(BaseBatch[Array]):
    """A dict from column name to NumPy array, plus `epoch`, `step` and `global_valid`.

    The arrays are aligned, writable and yours to keep. They are views of a bundle of up to about a
    megabyte, which lives as long as any of them does.
    """

    __slots__ = ()
