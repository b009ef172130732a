"""Keeps a process on one version of a dataset for as long as it has a stream open on it."""

import threading
import weakref

_lock = threading.Lock()
_pins: weakref.WeakKeyDictionary[object, tuple[str, str, str]] = weakref.WeakKeyDictionary()


def pin(owner: object, endpoint: str, dataset: str, fingerprint: str) -> None:
    with _lock:
        _pins[owner] = (endpoint, dataset, fingerprint)


def unpin(owner: object) -> None:
    with _lock:
        _pins.pop(owner, None)


def pinned(endpoint: str, dataset: str) -> str | None:
    """The fingerprint of the oldest open stream on the dataset, if there is one."""
    with _lock:
        return next((pin[2] for pin in _pins.values() if pin[:2] == (endpoint, dataset)), None)
