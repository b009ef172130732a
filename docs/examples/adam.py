"""The optimiser of the NumPy examples."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Adam:
    """Updates one float32 matrix in place (Kingma and Ba, 2015)."""

    def __init__(self, values: Array, rate: float) -> None:
        self.values, self.rate, self.steps = values, rate, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def scatter(self, rows: Array, parts: Array) -> Array:
        """A gradient that is the sum of parts [..., width] at those rows [...] of the matrix."""
        width = self.values.shape[1]
        cells = rows[..., None].astype(np.int64) * width + np.arange(width)
        total = np.bincount(cells.ravel(), parts.ravel(), self.values.size)
        return total.astype(np.float32).reshape(self.values.shape)

    def update(self, gradient: Array) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient * gradient - self.square)
        spread = np.sqrt(self.square / (1 - 0.999**self.steps)) + 1e-8
        self.values -= self.rate / (1 - 0.9**self.steps) * self.mean / spread
