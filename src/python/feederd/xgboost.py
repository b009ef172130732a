"""XGBoost matrices from datasets of kind `table`."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import scipy.sparse
import xgboost

from feederd._batch import Array, Batch
from feederd._errors import Error
from feederd._queries import info
from feederd._stream import Stream

__all__ = ["DataIter", "dmatrix"]

BATCH_VALUES = 1 << 20

Rows = dict[str, Any]
"""Real rows: "data", dense or CSR, and those of "label", "weight" and "qid" that there are."""


def _rows_of(batch: Batch, width: int) -> Rows:
    real = int(batch["valid"].sum())
    rows: Rows = {name: batch[name][:real] for name in ("label", "weight", "qid") if name in batch}
    if "features" in batch:
        return rows | {"data": batch["features"][:real]}
    parts = batch["values"], batch["indices"], batch["values_offsets"][: real + 1]
    return rows | {"data": scipy.sparse.csr_matrix(parts, shape=(real, width))}


def _join(parts: list[Rows]) -> Rows:
    def join(arrays: list[Any]) -> Any:
        sparse = scipy.sparse.issparse(arrays[0])
        return scipy.sparse.vstack(arrays, format="csr") if sparse else np.concatenate(arrays)

    return {name: join([part[name] for part in parts]) for name in parts[0]}


def _query_starts(qids: Array) -> Array:
    return np.flatnonzero(np.append(True, qids[1:] != qids[:-1]))


def _whole_queries(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Holds back each part's last query, which may go on in the next."""
    held: list[Rows] = []
    for rows in parts:
        if "qid" not in rows:
            yield rows
            continue
        if held and held[-1]["qid"][-1] != rows["qid"][0]:
            yield _join(held)
            held = []
        last = int(_query_starts(rows["qid"])[-1])
        if last:
            yield _join([*held, {name: column[:last] for name, column in rows.items()}])
            held = []
        held.append({name: column[last:] for name, column in rows.items()})
    if held:
        yield _join(held)


def _with_groups(rows: Rows, seen: set[int]) -> Rows:
    """Turns qids into XGBoost's group sizes, and weights into one for each query."""
    if "qid" not in rows:
        return rows
    qids = rows.pop("qid")
    starts = _query_starts(qids)
    for qid in qids[starts].tolist():
        if qid in seen:
            raise Error(f"the rows of query {qid} are not together; sort the data by qid")
        seen.add(qid)
    rows["group"] = np.diff(starts, append=len(qids))
    if "weight" in rows:
        uneven = np.repeat(rows["weight"][starts], rows["group"]) != rows["weight"]
        if uneven.any():
            raise Error(
                f"the rows of query {qids[uneven][0]} have different weights, and XGBoost takes one"
                " for each query; make them equal"
            )
        rows["weight"] = rows["weight"][starts]
    return rows


class _Split:
    """One version of one split, whole and in file order on every pass, whatever the rank."""

    def __init__(self, dataset: str, split: str, batch_size: int | None, **connection: Any) -> None:
        about = info(dataset, **connection)
        if about["kind"] != "table":
            raise Error(
                f"dataset {dataset!r} is of kind {about['kind']}, and XGBoost needs a table"
            )
        self._width: int = about["num_features"]
        filled = about["num_values"] / sum(about["rows"].values())
        dense = 2 * filled >= self._width
        row_values = self._width if dense else 2 * int(filled)
        most_rows = min(BATCH_VALUES // (row_values + 8), about["rows"].get(split, 1))
        names = about.get("feature_names", [])
        usable = len(set(names)) == self._width and not set("".join(names)) & set("[]<")
        self.feature_names: list[str] | None = names if usable else None  # by XGBoost's rules
        self._dataset = dataset
        self._options: dict[str, Any] = connection | {
            "split": split,
            "batch_size": max(most_rows, 1) if batch_size is None else batch_size,
            "layout": "dense" if dense else "sparse",
            "fingerprint": about["fingerprint"],
        }

    def __iter__(self) -> Iterator[Rows]:
        with Stream(self._dataset, shuffle=False, shard=False, **self._options) as stream:
            for batch in stream:
                yield _rows_of(batch, self._width)


def dmatrix(
    dataset: str,
    split: str = "train",
    *,
    batch_size: int | None = None,
    **connection: Any,
) -> xgboost.DMatrix:
    """The whole split as a DMatrix, with its labels, weights and queries.

    `connection` has the keywords of `feederd.info`, such as `endpoint`.
    """
    parts = _Split(dataset, split, batch_size, **connection)
    return xgboost.DMatrix(
        **_with_groups(_join(list(parts)), set()), feature_names=parts.feature_names
    )


class DataIter(xgboost.DataIter):
    """Feeds `xgboost.QuantileDMatrix` a batch at a time, and never splits a query.

    With `cache_prefix`, it feeds XGBoost's external-memory matrices instead.
    """

    def __init__(
        self,
        dataset: str,
        split: str = "train",
        *,
        batch_size: int | None = None,
        cache_prefix: str | None = None,
        **connection: Any,
    ) -> None:
        super().__init__(cache_prefix=cache_prefix)
        self._split = _Split(dataset, split, batch_size, **connection)
        self.reset()

    def reset(self) -> None:
        seen: set[int] = set()
        self._parts = (_with_groups(rows, seen) for rows in _whole_queries(self._split))

    def next(self, input_data: Callable[..., None]) -> bool:
        rows = next(self._parts, None)
        if rows is not None:
            input_data(**rows, feature_names=self._split.feature_names)
        return rows is not None
