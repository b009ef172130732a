"""Turning batches into rows and digests that tests can compare."""

import functools
import hashlib

import numpy as np

LENGTHS = {"left": "left_length", "right": "right_length", "tokens": "length"}
LENGTHS["negative"] = "negative_length"
MASKS = {length.replace("length", "mask"): length for length in LENGTHS.values()}


def offsets_of(batch, name):
    return batch.get("values_offsets" if name == "indices" else f"{name}_offsets")


def as_tuples(value):
    """Turns a list, or a list of lists, into tuples."""
    if not isinstance(value, list):
        return value
    return tuple(map(tuple, value)) if value and isinstance(value[0], list) else tuple(value)


@functools.cache
def row_type(names):
    """A tuple whose attribute `names` says which column each value is of."""
    return type("Row", (tuple,), {"names": names, "__slots__": ()})


def jagged_rows(batch):
    """For each row, a tuple of each field's values."""
    lengths, size = batch["lengths"], len(batch["valid"])
    assert lengths.sum() == len(batch["values"])
    values, ends = batch["values"].tolist(), lengths.cumsum().tolist()
    runs = [tuple(values[start:end]) for start, end in zip([0, *ends], ends, strict=False)]
    return [tuple(runs[row::size]) for row in range(size)]


def unpadded(values, lengths):
    """A tuple for each text of a column, or a tuple of those where a row has several."""
    is_padding = np.arange(values.shape[-1]) >= lengths[..., None]
    assert len(set(values[is_padding].tolist())) <= 1
    texts = values.reshape(-1, values.shape[-1]).tolist()
    texts = [tuple(text[:n]) for text, n in zip(texts, lengths.ravel().tolist(), strict=True)]
    if lengths.ndim == 1:
        return texts
    return [tuple(texts[i : i + lengths.shape[1]]) for i in range(0, len(texts), lengths.shape[1])]


def rows_of(batch):
    """The real rows of a batch, each a tuple with one value or tuple for each column, and the side.

    Texts and their masks come without padding. cu_seqlens is left out, as it is not by row.
    """
    columns = []
    for name, values in batch.items():
        if values.dtype.kind == "f" and np.isnan(values).any():
            values = np.where(np.isnan(values), None, values)  # NaN would equal nothing
        if (offsets := offsets_of(batch, name)) is not None:
            columns.append([tuple(x.tolist()) for x in np.split(values, offsets[1:-1])])
        elif name == "values" and "lengths" in batch:
            columns.append(jagged_rows(batch))
        elif LENGTHS.get(name) in batch:
            columns.append(unpadded(values, batch[LENGTHS[name]]))
        elif MASKS.get(name) in batch:
            real = values * batch["valid"].reshape(-1, *[1] * (values.ndim - 1))
            columns.append(unpadded(real, batch[MASKS[name]]))
        elif "attention_mask" in batch and values.ndim == 2:
            rows = zip(values.tolist(), batch["attention_mask"].sum(1).tolist(), strict=True)
            columns.append([tuple(row[:length]) for row, length in rows])
        elif name not in ("valid", "lengths", "cu_seqlens") and not name.endswith("_offsets"):
            shared_by = len(batch["valid"]) // len(values)
            values = values.repeat(shared_by, 0).tolist()
            columns.append([as_tuples(x) for x in values])
    if hasattr(batch, "side"):
        columns.append([batch.side] * len(batch["valid"]))
    names = tuple(name for name in batch if name != "valid" and not name.endswith("_offsets"))
    rows = map(row_type(names), zip(*columns, strict=True))
    return [row for row, valid in zip(rows, batch["valid"], strict=True) if valid]


def all_rows(batches):
    return [row for batch in batches for row in rows_of(batch)]


def digest(batches):
    total = hashlib.sha256()
    for batch in batches:
        total.update(repr((batch.epoch, batch.step, batch.global_valid)).encode())
        total.update(getattr(batch, "side", "").encode())
        for name in sorted(batch):
            total.update(name.encode() + batch[name].tobytes())
    return total.hexdigest()[:16]
