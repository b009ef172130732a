"""Whether a stream asks for shared memory, and what it does if that cannot be had."""

from typing import Any, Literal, get_args

from feederd._bundles.mapping import Mapping
from feederd._connection.link import Link
from feederd._connection.reply import Message
from feederd._connection.timers import FAILOVER_SECONDS
from feederd._errors import Error

TransportChoice = Literal["auto", "shm", "socket"]

FETCH_ATTEMPTS = 2
"""One failed fetch may be a daemon that has just restarted. This many in a row are not."""


def _refusal(endpoint: str, cause: object) -> Error:
    return Error(
        f'{endpoint} cannot give shared memory: {cause}; use transport="auto" or "socket"', "failed"
    )


class Transport:
    def __init__(self, choice: TransportChoice, link: Link) -> None:
        if choice not in get_args(TransportChoice):
            raise Error(f"transport must be one of auto, shm, socket, not {choice!r}")
        self._choice = choice
        self._link = link
        self._failed_fetches = 0
        """In a row."""
        self.mapping: Mapping | None = None
        """None unless the stream is open, and in shared memory."""
        for places in range(len(link.replicas)):
            endpoint = link.replicas.after_current(places)
            if choice == "shm" and not endpoint.startswith("ipc://"):
                raise _refusal(endpoint, "it is not an ipc:// endpoint")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "mapping": None}

    def request(self) -> Literal["shm"] | None:
        """The field "transport" for an open at the link's current replica."""
        wanted = self._choice != "socket" and self._failed_fetches < FETCH_ATTEMPTS
        return "shm" if wanted and self._link.replicas.current.startswith("ipc://") else None

    def start(self, opened: Message) -> None:
        """Maps the memory that "opened" or "grown" offers, if any. "gone" asks for another open."""
        endpoint = self._link.replicas.current
        required = self._choice == "shm"
        description = opened.get("shared_memory")
        if description is None:
            if required:
                raise _refusal(endpoint, opened.get("no_shared_memory", "the daemon is too old"))
            self._failed_fetches = 0  # the next open tries again
            return
        if not self.request() or not isinstance(description, dict):
            raise Error("the daemon offered shared memory unasked, or in another form", "protocol")

        timeout_seconds = min(self._link.timers.timeout_seconds, FAILOVER_SECONDS)
        try:
            self.mapping = Mapping(endpoint, description, timeout_seconds)
        except Error as error:
            self._failed_fetches += 1
            if not required or self._failed_fetches < FETCH_ATTEMPTS:
                raise Error("opening again", "gone") from error
            self._failed_fetches = 0  # the caller may try again
            raise _refusal(endpoint, error) from error
        self._failed_fetches = 0
