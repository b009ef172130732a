"""How far a mixture strays from its weights, for feederd and its peers alike."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

ROWS = 100_000
WEIGHTS = {
    "3 parts, 7:2:1": [700, 200, 100],
    "20 parts, Zipf-like": [round(2000 / rank) for rank in range(1, 21)],
    "200 parts, from 1 to 3": list(range(100, 300)),
}
"""Grain scales weights so that the least is 100, and then drops fractions. These lose nothing."""


def worst_drift(sources: ArrayLike, weights: list[int]) -> float:
    """The largest difference, in rows, between a part's count in a prefix and its exact share."""
    parts = np.asarray(sources)
    assert parts.shape == (ROWS,)
    lengths = np.arange(1, ROWS + 1)
    return max(
        float(np.abs((parts == part).cumsum() - lengths * weight / sum(weights)).max())
        for part, weight in enumerate(weights)
    )


def worst_drifts(first_sources: Callable[[list[int]], ArrayLike]) -> dict[str, float]:
    """first_sources gives the part that each of the first ROWS rows is from, for some weights."""
    return {name: worst_drift(first_sources(weights), weights) for name, weights in WEIGHTS.items()}
