"""A map from datasets to weights, which takes the place of a dataset's name."""

from collections.abc import Mapping
from typing import Any, SupportsFloat

from feederd._errors import Error

Weights = Mapping[str, SupportsFloat]
Dataset = str | dict[str, float]
"""As it is sent to the daemon."""


def as_sent(dataset: str | Weights) -> Dataset:
    """The daemon checks the weights, and also reads them from a text such as "a=0.7,b=0.3"."""
    if not isinstance(dataset, Mapping):
        return dataset
    if not all(isinstance(name, str) for name in dataset):
        raise Error("the keys of a mixture must be the names of datasets")
    try:
        return {name: float(weight) for name, weight in dataset.items()}
    except (TypeError, ValueError, OverflowError) as error:
        raise Error(f"the weights of a mixture must be numbers: {error}") from error


def versions_in(dataset: Dataset, info: Mapping[str, Any]) -> dict[str, str]:
    """The fingerprint of the dataset that an info is of, or of each part, by name."""
    if "parts" in info:
        return {part["name"]: part["fingerprint"] for part in info["parts"]}
    return {str(dataset): info["fingerprint"]}
