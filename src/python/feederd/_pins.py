"""Keeps a process on one version of a dataset for as long as it has a stream open on it.

Its later streams, infos and lookups then agree with that stream, even after the daemon reloads. Any
thread may call these functions. A forked child inherits the pins along with the streams.
"""

import os
import threading
import weakref
from typing import NamedTuple


class Pin(NamedTuple):
    endpoints: str
    """The `Replicas.name` of the stream."""
    dataset: str
    fingerprint: str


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


def find(endpoints: str, dataset: str) -> str | None:
    """The fingerprint of the oldest open stream on the dataset, if there is one."""
    with _lock:
        pins = list(_pins.values())
    for pin in pins:
        if pin.endpoints == endpoints and pin.dataset == dataset:
            return pin.fingerprint
    return None
