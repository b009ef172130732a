"""A job as the general loaders see it. Their workers import it from here."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from peer_samplers import SAMPLERS, Array, Columns, Sampler

STEPS = 10**7  # more than any run takes


class Job:
    """A batch-vectorised dataset: item i is the whole of step i. It pickles without its arrays."""

    def __init__(self, sampler: str, rows: str, options: dict[str, Any], config: str) -> None:
        self.name, self.folder, self.options, self.config = sampler, Path(rows), options, config
        self.orders: dict[int, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Job, (self.name, self.folder, self.options, self.config)

    @cached_property
    def data(self) -> Columns:
        return {path.stem: np.load(path) for path in self.folder.iterdir()}

    @cached_property
    def sampler(self) -> Sampler:
        return SAMPLERS[self.name](self.data, self.options)

    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, index: int) -> Columns:
        size = self.options["batch_size"]
        epoch, step = divmod(index, self.sampler.size // size)
        if (order := self.orders.get(epoch)) is None:
            order = self.orders[epoch] = np.random.default_rng(epoch).permutation(self.sampler.size)
            self.orders.pop(epoch - 2, None)
        return self.sampler.batch(order[step * size : (step + 1) * size])
