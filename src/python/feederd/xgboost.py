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
"""The default batch holds about this many values of four bytes."""
ROW_OVERHEAD_VALUES = 8
"""What a row takes beside its features: a label, a weight, a qid and an offset."""
FORBIDDEN_IN_NAMES = set("[]<")
"""XGBoost refuses a feature name with any of these characters."""

Rows = dict[str, Any]
"""Real rows: "data", dense or CSR, and those of "label", "weight" and "qid" that there are."""


def _rows_of(batch: Batch, width: int) -> Rows:
    """Leaves out the padding rows, which come last. width is the number of features."""
    real = int(batch["valid"].sum())
    rows: Rows = {name: batch[name][:real] for name in ("label", "weight", "qid") if name in batch}
    if "features" in batch:
        return rows | {"data": batch["features"][:real]}
    parts = batch["values"], batch["indices"], batch["values_offsets"][: real + 1]
    return rows | {"data": scipy.sparse.csr_matrix(parts, shape=(real, width))}


def _join(parts: list[Rows]) -> Rows:
    def join(arrays: list[Any]) -> Any:
        if scipy.sparse.issparse(arrays[0]):
            return scipy.sparse.vstack(arrays, format="csr")
        return np.concatenate(arrays)

    return {name: join([part[name] for part in parts]) for name in parts[0]}


def _query_starts(qids: Array) -> Array:
    """The index of the first row of each run of equal qids."""
    return np.flatnonzero(np.append(True, qids[1:] != qids[:-1]))


def _whole_queries(parts: Iterable[Rows]) -> Iterator[Rows]:
    """Cuts the rows again so that no query is split between two parts.

    Each part's last query is held back, because it may go on in the next part.
    """
    held: list[Rows] = []
    for rows in parts:
        if "qid" not in rows:
            yield rows
            continue
        if held and held[-1]["qid"][-1] != rows["qid"][0]:
            yield _join(held)
            held = []
        last_start = int(_query_starts(rows["qid"])[-1])
        if last_start:
            yield _join([*held, {name: column[:last_start] for name, column in rows.items()}])
            held = []
        held.append({name: column[last_start:] for name, column in rows.items()})
    if held:
        yield _join(held)


def _with_groups(rows: Rows, seen: set[int]) -> Rows:
    """Turns qids into XGBoost's group sizes, and weights into one for each query.

    seen has the qids of earlier parts, and gets those of this one.
    """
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


def _usable_names(names: list[str], width: int) -> list[str] | None:
    """The names, if XGBoost accepts them: a different one for each feature."""
    if len(set(names)) != width or FORBIDDEN_IN_NAMES & set("".join(names)):
        return None
    return names


def _about_features(about: dict[str, Any]) -> dict[str, Any]:
    """XGBoost's keywords for the names and the types of the features, from the dataset's info."""
    width = about["num_features"]
    keywords = {"feature_names": _usable_names(about.get("feature_names", []), width)}
    if "categorical" in about:
        categorical = {field["feature"] for field in about["categorical"]}
        keywords["feature_types"] = ["c" if i in categorical else "q" for i in range(width)]
    return keywords


class _Split:
    """One version of one split, whole and in file order on every pass, whatever the rank."""

    def __init__(self, dataset: str, split: str, batch_size: int | None, **connection: Any) -> None:
        about = info(dataset, **connection)
        if about["kind"] != "table":
            raise Error(
                f"dataset {dataset!r} is of kind {about['kind']}, and XGBoost needs a table"
            )
        self._width: int = about["num_features"]
        values_per_row = about["num_values"] / sum(about["rows"].values())
        # A sparse row takes an index beside each value, so it is smaller only if under half full.
        dense = 2 * values_per_row >= self._width
        if batch_size is None:
            row_size = self._width if dense else 2 * int(values_per_row)
            rows_that_fit = BATCH_VALUES // (row_size + ROW_OVERHEAD_VALUES)
            batch_size = max(min(rows_that_fit, about["rows"].get(split, 1)), 1)
        self.about_features = _about_features(about)
        self._dataset = dataset
        self._options: dict[str, Any] = connection | {
            "split": split,
            "batch_size": batch_size,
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
    """The whole split as a DMatrix, with its labels, weights, queries and categories.

    `connection` has the keywords of `feederd.info`, such as `endpoint`.
    """
    parts = _Split(dataset, split, batch_size, **connection)
    rows = _with_groups(_join(list(parts)), seen=set())
    return xgboost.DMatrix(**rows, **parts.about_features, enable_categorical=True)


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
        if rows is None:
            return False
        input_data(**rows, **self._split.about_features)
        return True
