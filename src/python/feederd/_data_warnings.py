"""Passes a dataset's warnings on to the trainer, who may not see the daemon's log."""

import warnings
from typing import Any


class DataWarning(UserWarning):
    """A dataset has loaded, but may not have been read as it was meant."""


_raised: set[tuple[str, str, str]] = set()
"""The dataset, fingerprint and text of each warning that this process has raised."""


def raise_new(dataset: object, info: dict[str, Any]) -> None:
    """Warns at the line that called the caller."""
    subject = "the mixture" if "parts" in info else f"dataset {dataset!r}"
    for text in info.get("warnings", []):  # an older daemon sends none
        key = (subject, info["fingerprint"], text)
        if key not in _raised:
            warnings.warn(f"{subject}: {text}", DataWarning, stacklevel=3)
            _raised.add(key)  # not before, so that a warning that is made an error stays one
