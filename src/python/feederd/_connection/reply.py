"""One message from the daemon, and the check that it has what docs/protocol.md promises."""

from typing import Any, NamedTuple

import msgpack
import zmq

from feederd._errors import DataChanged, Error

Message = dict[str, Any]

ERROR_CODES = (
    "failed",
    "invalid",
    "not_found",
    "too_large",
    "loading",
    "data_changed",
    "busy",
    "gone",
    "protocol",
    "denied",
    "conflict",
)

REQUIRED_FIELDS: dict[str, list[tuple[str | None, str, type]]] = {
    "info": [("info", "fingerprint", str)],
    "status": [(None, "status", dict)],
    "lookup": [(None, "names", list), (None, "total", int), (None, "fingerprint", str)],
    "opened": [
        ("info", "fingerprint", str),
        ("state", "epoch", int),
        ("state", "position", int),
        ("state", "options", dict),
        (None, "columns", list),
        (None, "samples", int),
        (None, "steps", int),
        (None, "bundle_size", int),
        (None, "window", int),
    ],
    "data": [
        (None, "epoch", int),
        (None, "position", int),
        (None, "count", int),
        (None, "extents", list),
        ("attributes", "global_valid", list),
    ],
}
"""By type of reply: the map that holds the field (None for the header), its name and its type."""


class Reply(NamedTuple):
    header: Message
    payload: memoryview
    """The bytes of a bundle; empty in any other reply."""

    @classmethod
    def read(cls, first: zmq.Frame, socket: zmq.Socket[bytes]) -> "Reply":
        """From a message's first frame. Any others are waiting in the socket."""
        frame = first
        payload = memoryview(b"")
        while frame.more:
            frame = socket.recv(copy=False)
            payload = frame.buffer
        try:
            header = msgpack.unpackb(first.buffer)
        except ValueError:
            header = None
        if not isinstance(header, dict):
            raise Error("a message must be one msgpack map with text keys", "protocol")
        return cls(header, payload)

    def has_type(self, reply_type: str) -> bool:
        return self.header.get("type") == reply_type

    def check(self, reply_type: str) -> None:
        """Raises unless the reply is of this type, and has the fields that the client needs."""
        if not self.has_type(reply_type):
            raise Error(f"the daemon sent something other than '{reply_type}'", "protocol")
        for parent_name, name, field_type in REQUIRED_FIELDS.get(reply_type, ()):
            parent = self.header.get(parent_name) if parent_name else self.header
            if not isinstance(parent, dict) or type(parent.get(name)) is not field_type:
                raise Error(f"the daemon sent '{reply_type}' without a valid '{name}'", "protocol")

    def as_error(self) -> Error:
        """For a reply of type "error". A code that this client does not know counts as "failed"."""
        message = str(self.header.get("message", ""))
        code = self.header.get("code", "failed")
        if code == "data_changed":
            return DataChanged(message, code)
        return Error(message, code if code in ERROR_CODES else "failed")
