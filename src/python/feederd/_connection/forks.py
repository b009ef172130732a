"""Closes a forked child's copies of its parent's connections.

The daemon learns of a trainer's death when its connection ends. A child that outlives the trainer,
such as a DataLoader worker, would keep that open, and with it the trainer's place in the daemon.
"""

import contextlib
import os
import stat

_sockets: dict[int, tuple[int, os.stat_result]] = {}
"""By the id of a link: the file descriptor of its connection, and what that was then."""


def note(link: object, fd: int) -> None:
    with contextlib.suppress(OSError):
        status = os.fstat(fd)
        if stat.S_ISSOCK(status.st_mode):
            _sockets[id(link)] = fd, status


def forget(link: object) -> None:
    _sockets.pop(id(link), None)


def _close_inherited() -> None:
    """ZeroMQ may have closed a descriptor since, and its number may now be something else's."""
    while _sockets:
        fd, status = _sockets.popitem()[1]
        with contextlib.suppress(OSError):
            if os.path.samestat(os.fstat(fd), status):
                os.close(fd)


os.register_at_fork(after_in_child=_close_inherited)
