"""A client's endpoints, and which to try next when one is silent or refuses."""

import logging
import os
import re
import time
from collections.abc import Sequence
from typing import Any

from feederd._errors import Error, timed_out

SYSTEM_ENDPOINT = "ipc:///run/feederd/feederd.sock"
ENDPOINT = re.compile(r"ipc://.+|tcp://[^,; /]+:[0-9]+", re.DOTALL)
MAY_PASS = ("loading", "busy")
OWN_TO_A_REPLICA = (*MAY_PASS, "data_changed", "failed", "not_found", "denied")

Endpoints = str | Sequence[str] | None

_logger = logging.getLogger("feederd")


def _default_endpoint(timeout: float) -> str:
    """The user's socket or the system's, whichever exists or is the first to appear."""
    folder = os.environ.get("XDG_RUNTIME_DIR") or f"/tmp/feederd-{os.getuid()}"
    own = f"{folder}/feederd.sock"
    deadline = time.monotonic() + timeout
    while True:
        if os.path.exists(own) and os.lstat(folder).st_uid == os.getuid():
            return f"ipc://{own}"
        if os.path.exists(SYSTEM_ENDPOINT.removeprefix("ipc://")):
            return SYSTEM_ENDPOINT
        if time.monotonic() >= deadline:
            raise timed_out(f"ipc://{own} or {SYSTEM_ENDPOINT}", timeout)
        time.sleep(0.02)


class Replicas:
    def __init__(self, given: Endpoints, timeout: float) -> None:
        if given is None or given == "":
            given = os.environ.get("FEEDERD_ENDPOINT") or _default_endpoint(timeout)
        if isinstance(given, str):
            given = re.split(", *(?=(?:tcp|ipc)://)", given)  # a path may have a comma too
        self.endpoints: list[Any] = (
            list(given) if isinstance(given, Sequence) and given else [given]
        )
        """In the order of trying, from the one in use."""
        for endpoint in self.endpoints:
            if not isinstance(endpoint, str) or not ENDPOINT.fullmatch(endpoint):
                raise Error(
                    f"{endpoint!r} is not an endpoint; write ipc:///path/to/socket or"
                    " tcp://host:port, with commas between several"
                )
        self._given = self.endpoints
        self.name = ", ".join(sorted(self.endpoints))
        self.refusal: Error | None = None
        """The most hopeful since the last answer."""
        self._refusals = 0

    def __len__(self) -> int:
        return len(self.endpoints)

    @property
    def current(self) -> str:
        return str(self.endpoints[0])

    def spread(self, rank: int) -> None:
        """Orders them so that ranks spread evenly, and so do those of a lost replica."""
        count = len(self)
        steps = [0, *(1 + (rank // count + i) % (count - 1) for i in range(count - 1))]
        self.endpoints = [self._given[(rank + step) % count] for step in steps]

    def answered(self) -> None:
        self.refusal, self._refusals = None, 0

    def silent(self) -> Error:
        """Moves on, and gives the error that makes the caller connect again."""
        _logger.warning("%s is down, silent or stuck; trying the next replica", self.current)
        self._refusals = 0
        return self._move_on()

    def refused(self, error: Error) -> Error:
        """The same, unless no other replica could do better, or all have refused."""
        if len(self) == 1 or error.code not in OWN_TO_A_REPLICA:
            return error
        if self.current not in str(error):
            error = type(error)(f"{self.current}: {error}", error.code)
        if error.code not in MAY_PASS and not self.refusal:
            _logger.warning("passing over the replica %s", error)
        if not self.refusal or self.refusal.code not in MAY_PASS:
            self.refusal = error
        again, refusal = self._move_on(), self.refusal
        self._refusals += 1
        if self._refusals < len(self):
            return again
        self.answered()
        return refusal

    def _move_on(self) -> Error:
        self.endpoints = self.endpoints[1:] + self.endpoints[:1]
        return Error("trying the next replica", "gone")
