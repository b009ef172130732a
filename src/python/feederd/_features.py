"""A side table of an interactions dataset, as arrays."""

from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from feederd._errors import Error
from feederd._stream import Stream

ROWS_PER_BATCH = 1024


def features(
    dataset: str, side: Literal["user", "item"], **connection: Any
) -> dict[str, npt.NDArray[Any]]:
    """The columns that `features=True` adds for users or for items, as arrays indexed by id.

    Each has one more row than there are ids, for the id that pads histories. `connection` takes
    `endpoint`, `fingerprint`, `timeout`, `server_key` and `secret_key_file`, as `info` does.
    """
    if side not in ("user", "item"):
        raise Error(f'side must be "user" or "item", not {side!r}', "invalid")
    options: dict[str, Any] = {"batch_size": ROWS_PER_BATCH, "shuffle": False, "shard": False}
    arrays: dict[str, npt.NDArray[Any]] = {}
    with Stream(dataset, shape=f"{side}s", **options | connection) as stream:
        for batch in stream:
            valid = batch.pop("valid")
            ids = batch.pop(side)[valid]
            for name, values in batch.items():
                if name not in arrays:
                    arrays[name] = np.empty((stream.num_samples, *values.shape[1:]), values.dtype)
                arrays[name][ids] = values[valid]
    return arrays
