"""Assertions on how often random draws came out."""

import math

import numpy as np


def assert_proportional(counts, weights):
    """A chi-square test at five standard deviations, on both sides."""
    counts, weights = np.asarray(list(counts), float), np.asarray(list(weights), float)
    assert not counts[weights == 0].any()
    counts, weights = counts[weights > 0], weights[weights > 0]
    expected, freedom = weights / weights.sum() * counts.sum(), counts.size - 1
    if freedom:
        chi = ((counts - expected) ** 2 / expected).sum()
        spread = 2 / (9 * freedom)
        assert abs(((chi / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(spread)) < 5, counts


def assert_uniform(counts):
    counts = list(counts)
    assert_proportional(counts, [1] * len(counts))
