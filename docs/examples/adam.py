"""The Adam optimiser that the NumPy examples share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


class Adam:
    """Updates one float32 matrix in place (Kingma and Ba, 2015)."""

    def __init__(self, values: Array, learning_rate: float) -> None:
        self.values = values
        self.learning_rate = learning_rate
        self.steps = 0
        self.mean = np.zeros_like(values)  # moving average of the gradient; beta1 is 0.9
        self.mean_square = np.zeros_like(values)  # and of its square; beta2 is 0.999

    def scatter(self, rows: Array, row_gradients: Array) -> Array:
        """Sums row_gradients [..., width] into a gradient of the whole matrix, at rows [...]."""
        width = self.values.shape[1]
        cells = rows[..., None].astype(np.int64) * width + np.arange(width)
        total = np.bincount(cells.ravel(), row_gradients.ravel(), self.values.size)
        return total.astype(np.float32).reshape(self.values.shape)

    def update(self, gradient: Array) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.mean_square += 0.001 * (gradient * gradient - self.mean_square)
        root_mean_square = np.sqrt(self.mean_square / (1 - 0.999**self.steps)) + 1e-8
        self.values -= self.learning_rate / (1 - 0.9**self.steps) * self.mean / root_mean_square
