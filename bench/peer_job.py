"""The dataset that the general-purpose loaders read.

It is a module of its own so that their worker processes can import it to unpickle it.
"""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from peer_samplers import SAMPLERS, Array, Columns, Sampler

STEPS = 10**7  # more than any run takes


class Job:
    """A map-style dataset whose item i is the whole batch of step i, made by vectorised NumPy.

    `rows` is a folder with an array for each column, and `config` is feederd's config for the same
    data. A pickled job leaves out the arrays, which each worker loads for itself.
    """

    def __init__(self, sampler: str, rows: str, options: dict[str, Any], config: str) -> None:
        self.sampler_name = sampler
        self.folder = Path(rows)
        self.options = options
        self.config = config
        self.order_by_epoch: dict[int, Array] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Job, (self.sampler_name, self.folder, self.options, self.config)

    @cached_property
    def data(self) -> Columns:
        return {path.stem: np.load(path) for path in self.folder.iterdir()}

    @cached_property
    def sampler(self) -> Sampler:
        return SAMPLERS[self.sampler_name](self.data, self.options)

    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, index: int) -> Columns:
        size = self.options["batch_size"]
        epoch, step = divmod(index, self.sampler.size // size)
        order = self.order_by_epoch.get(epoch)
        if order is None:
            order = np.random.default_rng(epoch).permutation(self.sampler.size)
            self.order_by_epoch[epoch] = order
            self.order_by_epoch.pop(epoch - 2, None)  # the epoch before may still be in use
        return self.sampler.batch(order[step * size : (step + 1) * size])
