"""The endpoints of a client, and which one to try next when a daemon is silent or refuses."""

import itertools
import logging
import math
import os
import re
import time
from collections.abc import Sequence
from typing import Any

from feederd._connection import backoff
from feederd._errors import Error, timed_out, with_prefix

SYSTEM_ENDPOINT = "ipc:///run/feederd/feederd.sock"
SOCKET_PATH_LIMIT = 107  # in bytes; the kernel's
# "@" starts an abstract socket, which has no permissions, and ZeroMQ names "*" at random.
IPC_ENDPOINT = re.compile(r"ipc://([^@*].*)", re.DOTALL)
TCP_ENDPOINT = re.compile(r"tcp://[^,; /]+:([0-9]+)")
# A socket's path may hold a comma too, so a comma separates only if an endpoint follows it.
SEPARATOR = re.compile(r", *(?=(?:tcp|ipc)://)")

TEMPORARY_CODES = ("loading", "busy")
REPLICA_SPECIFIC_CODES = (*TEMPORARY_CODES, "data_changed", "failed", "not_found", "denied")
"""Refusals whose cause may lie with one replica, and not with the request."""

Endpoints = str | Sequence[str] | None

AVOID_SECONDS = 60
"""For this long after a replica was found silent, the process's new links try it last."""

_logger = logging.getLogger("feederd")
_silent_since: dict[str, float] = {}
"""By endpoint, for the whole process."""


def note_silence(endpoint: str) -> None:
    _silent_since[endpoint] = time.monotonic()


def was_silent(endpoint: str) -> bool:
    return time.monotonic() - _silent_since.get(endpoint, -math.inf) < AVOID_SECONDS


def _find_default_endpoint(timeout_seconds: float) -> str:
    """The user's socket or the system's, whichever exists or is the first to appear."""
    folder = os.environ.get("XDG_RUNTIME_DIR") or f"/tmp/feederd-{os.getuid()}"
    user_socket = f"{folder}/feederd.sock"
    deadline = time.monotonic() + timeout_seconds
    for attempts in itertools.count(1):
        # Another user could make the runtime folder at any moment, so its owner is checked once the
        # socket is there.
        if os.path.exists(user_socket) and os.lstat(folder).st_uid == os.getuid():
            return f"ipc://{user_socket}"
        if os.path.exists(SYSTEM_ENDPOINT.removeprefix("ipc://")):
            return SYSTEM_ENDPOINT
        if time.monotonic() >= deadline:
            break
        backoff.pause(attempts)
    raise timed_out(f"ipc://{user_socket} or {SYSTEM_ENDPOINT}", timeout_seconds)


def _check_endpoint(endpoint: object) -> None:
    text = endpoint if isinstance(endpoint, str) else ""
    ipc = IPC_ENDPOINT.fullmatch(text)
    if ipc:
        size = len(os.fsencode(ipc[1]))
        if size > SOCKET_PATH_LIMIT:
            raise Error(
                f"the socket path {ipc[1]} has {size} bytes, and the limit is {SOCKET_PATH_LIMIT};"
                " choose a shorter one"
            )
        return
    tcp = TCP_ENDPOINT.fullmatch(text)
    if not tcp or not 0 < int(tcp[1]) < 65536:
        raise Error(
            f"{endpoint!r} is not an endpoint; write ipc:///path/to/socket or tcp://host:port, with"
            " commas between several"
        )


def _as_list(given: object) -> list[Any]:
    """Anything that is no list of endpoints becomes a list of one, for the check to refuse."""
    if isinstance(given, str):
        return SEPARATOR.split(given)
    if isinstance(given, Sequence) and given:
        return list(given)
    return [given]


class Replicas:
    """A single daemon is a list of one."""

    def __init__(self, given: Endpoints, timeout_seconds: float) -> None:
        """Without endpoints, takes FEEDERD_ENDPOINT, or else waits for a default socket."""
        if given is None or given == "":
            given = os.environ.get("FEEDERD_ENDPOINT") or _find_default_endpoint(timeout_seconds)
        self._given: list[str] = _as_list(given)
        for endpoint in self._given:
            _check_endpoint(endpoint)
        self._endpoints = sorted(self._given, key=was_silent)
        """In the order of trying."""
        self._current = 0
        self.name = ", ".join(sorted(self._endpoints))
        """The same for any order of one list."""
        self._refusals = 0
        """How many replicas in a row have refused."""
        self.refusal: Error | None = None
        """The one to report if no replica answers. A temporary refusal is kept over others, because
        waiting may then help."""

    def __len__(self) -> int:
        return len(self._endpoints)

    def after_current(self, places: int) -> str:
        """The endpoint that comes this many places after the one in use, going round the list."""
        return self._endpoints[(self._current + places) % len(self)]

    @property
    def current(self) -> str:
        return self.after_current(0)

    def spread(self, rank: int) -> None:
        """Reorders the endpoints so that ranks spread evenly, and so do those of a lost replica.

        A rank starts at the endpoint rank % count. The ranks that share that first choice are
        numbered by rank // count, and each goes through the other endpoints from a different one.
        """
        count = len(self)
        distances = [0] + [1 + (rank // count + i) % (count - 1) for i in range(count - 1)]
        order = [self._given[(rank + distance) % count] for distance in distances]
        self._endpoints = sorted(order, key=was_silent)
        self._current = 0

    def reset_refusals(self) -> None:
        self._refusals = 0
        self.refusal = None

    def on_answer(self) -> None:
        _silent_since.pop(self.current, None)

    def on_silence(self) -> Error:
        """Leaves a silent replica for the next. Returns "gone", which asks for a new connection."""
        _logger.warning("%s is down, silent or stuck; trying the next replica", self.current)
        note_silence(self.current)
        self._refusals = 0
        return self._move_to_next()

    def on_refusal(self, error: Error) -> Error:
        """Moves on and returns "gone" if another replica might accept the request.

        Otherwise returns the refusal to report.
        """
        if len(self) == 1 or error.code not in REPLICA_SPECIFIC_CODES:
            return error
        if self.current not in str(error):
            error = with_prefix(error, f"{self.current}: ")
        if error.code not in TEMPORARY_CODES and not self.refusal:
            _logger.warning("passing over the replica %s", error)
        if not self.refusal or self.refusal.code not in TEMPORARY_CODES:
            self.refusal = error
        self._refusals += 1
        gone = self._move_to_next()
        if self._refusals < len(self):
            return gone
        refusal = self.refusal
        self.reset_refusals()
        return refusal

    def _move_to_next(self) -> Error:
        self._current = (self._current + 1) % len(self)
        return Error("trying the next replica", "gone")
