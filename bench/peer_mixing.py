"""Prints how far a loader's mixtures stray from their weights: peer_mixing.py Grain|Megatron."""

import json
import sys

import numpy as np
from numpy.typing import ArrayLike

from drift import ROWS, worst_drifts


def grain_sources(weights: list[int]) -> ArrayLike:
    import grain

    parts = [grain.MapDataset.source([part]).repeat() for part in range(len(weights))]
    mixture = grain.MapDataset.mix(parts, weights)
    return [mixture[row] for row in range(ROWS)]


def megatron_sources(weights: list[int]) -> ArrayLike:
    """This is the call with which BlendedDataset builds its table of the rows' parts."""
    from megatron.core.datasets import helpers

    sources = np.zeros(ROWS, np.int16)
    places = np.zeros(ROWS, np.int64)
    shares = np.array(weights) / sum(weights)
    helpers.build_blending_indices(sources, places, shares, len(weights), ROWS, False)
    return sources


if __name__ == "__main__":
    loaders = {"Grain": grain_sources, "Megatron": megatron_sources}
    print(json.dumps(worst_drifts(loaders[sys.argv[1]])))
