"""Measures what mixing costs, and how closely a mixture keeps to its weights."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import drift
import feederd
import inputs
from harness import Figures, Settings, interleave, run_peer
from inputs import TokenSets
from report import FEEDERD, Line
from token_delivery import LENGTH, PACKED_COLUMNS, measure_rows, token_count


def mixture_of(data: TokenSets, weights: list[int]) -> Any:
    """Gives the weights to the first sets, so that each one's `source` is its weight's index."""
    return dict(zip(data.datasets(), weights, strict=False))


def compare_rates(data: TokenSets, weights: list[int], settings: Settings) -> Line:
    """The single set has as many tokens as the parts have together."""
    single = inputs.token_sets(token_count(settings))
    measure = partial(measure_rows, seconds=settings.seconds)
    mixture = mixture_of(data, weights)
    contenders = {
        FEEDERD: partial(measure, data, dataset=mixture, select=[*PACKED_COLUMNS, "source"]),
        "bare single set": partial(measure, single, select=PACKED_COLUMNS),
    }
    label = f"A mixture of {len(weights)} sets, with positions and labels, M tokens/s"
    return Line(label, interleave(settings, contenders), "rate", 1e6 / LENGTH)


def first_sources(data: TokenSets, endpoint: str, weights: list[int]) -> ArrayLike:
    sources: list[int] = []
    mixture = mixture_of(data, weights)
    with feederd.Stream(mixture, batch_size=1000, sequence_length=16, endpoint=endpoint) as stream:
        batches = stream.steps()
        while len(sources) < drift.ROWS:
            batch = next(batches)
            sources += batch["source"][batch["valid"]].tolist()
    return np.array(sources[: drift.ROWS])


def measure_drifts(data: TokenSets) -> Figures:
    with feederd.serve(data.write_config()) as daemon, warnings.catch_warnings():
        warnings.simplefilter("ignore", feederd.DataWarning)  # that the heaviest parts repeat
        return drift.worst_drifts(partial(first_sources, data, daemon.endpoint))


def mixtures(settings: Settings) -> Iterator[Line]:
    few_weights, *_, many_weights = drift.WEIGHTS.values()
    few = inputs.token_sets(token_count(settings), sets=len(few_weights))
    many = inputs.token_sets(token_count(settings), sets=len(many_weights))
    with inputs.removed_afterwards(few, many):
        yield compare_rates(few, few_weights, settings)
        yield compare_rates(many, many_weights, settings)
        ours = {FEEDERD: partial(measure_drifts, many)}
        peers = {name: partial(run_peer, "peer_mixing.py", name) for name in ("Grain", "Megatron")}
        results = interleave(replace(settings, rounds=1), ours, peers)  # it has no noise
    for name in drift.WEIGHTS:
        yield Line(f"The worst drift of {name}, rows", results, name, more_is_better=False)


PARTS = {"mixtures": mixtures}
