"""Lets one thread at a time use a stream, and any thread or signal handler close it.

ZeroMQ aborts the process if a socket is closed while it is in use. A lock would not do here: Ctrl-C
could leave it held, and a signal handler runs on the very thread that holds it.
"""

import os
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from feederd._errors import Error, stream_closed

Result = TypeVar("Result")

_instances: "weakref.WeakSet[Usage]" = weakref.WeakSet()


class Usage:
    def __init__(self, closed: bool = False) -> None:
        self.closed = closed
        self._users: list[None] = []
        """An entry for each call that is under way. Appending and popping are atomic."""
        self._pending_release: list[Callable[[], None]] = []
        _instances.add(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Usage, (self.closed,)

    def run(self, action: Callable[[], Result]) -> Result:
        """Raises Error if the stream is closed or in use."""
        users = self._users
        try:
            users.append(None)
            if self.closed:
                raise stream_closed()
            if len(users) > 1:
                raise Error("another thread is using this stream; give each thread its own")
            return action()
        finally:
            users.pop()
            if self.closed:
                self._release_if_unused()

    def close(self, release: Callable[[], None]) -> None:
        """release is called once: now, or else by the last user to leave."""
        if not self.closed:
            self._pending_release = [release]
            self.closed = True
        self._release_if_unused()

    def _release_if_unused(self) -> None:
        if self._users:
            return
        try:
            release = self._pending_release.pop()
        except IndexError:
            return
        release()


def _forget_other_threads() -> None:
    for usage in _instances:
        usage._users = []


os.register_at_fork(after_in_child=_forget_other_threads)
