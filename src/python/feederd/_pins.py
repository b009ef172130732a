"""Keeps a process on one version of a dataset for as long as it has a stream open on it.

Its later streams, infos and lookups then agree with that stream, even after the daemon reloads. Any
thread may call these functions. A forked child inherits the pins along with the streams.
"""

import os
import threading
import weakref
from typing import NamedTuple

from feederd._mixtures import Dataset


class Pin(NamedTuple):
    endpoints: str
    """The `Replicas.name` of the stream."""
    versions: dict[str, str]
    """The fingerprint of its dataset, or of each part of its mixture."""


_lock = threading.RLock()  # a finalizer may close a stream while this thread holds the lock
_pins: weakref.WeakKeyDictionary[object, Pin] = weakref.WeakKeyDictionary()
"""By stream, oldest first. A stream that is dropped without being closed loses its pin too."""

# The thread that forks holds the lock across the fork, so the child never inherits it from a thread
# that the child does not have.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def add(stream: object, pin: Pin) -> None:
    with _lock:
        _pins[stream] = pin


def remove(stream: object) -> None:
    with _lock:
        _pins.pop(stream, None)


def find(endpoints: str, dataset: Dataset) -> str | None:
    """The fingerprint of the oldest open stream on the dataset, if there is one.

    For a mixture it has those of the parts that have one, and maybe of other datasets.
    """
    with _lock:
        pins = [pin for pin in _pins.values() if pin.endpoints == endpoints]
    oldest = {name: version for pin in reversed(pins) for name, version in pin.versions.items()}
    if isinstance(dataset, str) and (dataset in oldest or "=" not in dataset):
        return oldest.get(dataset)
    return ",".join(f"{name}={oldest[name]}" for name in oldest if name in dataset) or None
