"""A client's CURVE keys, and why a TCP connection failed to come about.

ZeroMQ tells that only to a monitor, and would otherwise try again in silence.
"""

import os
import re
from pathlib import Path

import zmq

from feederd._errors import Error

KeySource = str | bytes | os.PathLike[str] | None

KEY = rb"[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}"  # Z85
TELLING_FAILURES = 3  # a daemon that dies while shaking hands fails once
EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


def _read(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(4096)
    except OSError as error:
        raise Error(f"{path}: cannot read the key: {error.strerror}") from error


def _member(text: bytes, name: bytes) -> bytes | None:
    found = re.search(rb'^\s*%s *= *"(%s)"' % (name, KEY), text, re.MULTILINE)
    return found[1] if found else None


def _public_key(given: str) -> bytes:
    text = _read(given) if os.path.exists(os.path.expanduser(given)) else os.fsencode(given)
    if _member(text, b"secret-key"):
        raise Error("server_key is a secret key, which only its owner may have; use its NAME.pub")
    if key := _member(text, b"public-key") or (re.fullmatch(KEY, text.strip()) and text.strip()):
        return key
    raise Error(
        f"server_key {given!r} is neither a public key of 40 characters nor a file with one; give"
        " the daemon's NAME.pub"
    )


def _secret_key(path: str) -> bytes:
    if key := _member(_read(path), b"secret-key"):
        return key
    raise Error(
        f"{path}: there is no secret key in it; use a NAME.key from `feederctl keygen NAME`"
    )


class Handshake:
    def __init__(self, server_key: KeySource, secret_key_file: KeySource) -> None:
        server_key = server_key or os.environ.get("FEEDERD_SERVER_KEY")
        secret_key_file = secret_key_file or os.environ.get("FEEDERD_SECRET_KEY_FILE")
        self._keys: tuple[bytes, bytes] | None = None
        if server_key and secret_key_file:
            self._keys = (
                _public_key(os.fsdecode(server_key)),
                _secret_key(os.fsdecode(secret_key_file)),
            )
        elif server_key or secret_key_file:
            lacking = (
                "secret_key_file, your own NAME.key,"
                if server_key
                else "server_key, the daemon's public key,"
            )
            raise Error(f"server_key and secret_key_file go together; give {lacking} too")
        self.has_met = False
        """A daemon has answered, so the keys were right then."""
        self._failures = 0

    def prepare(self, socket: zmq.Socket[bytes], token: int) -> zmq.Socket[bytes]:
        """For a socket that is about to connect. Returns its monitor."""
        if self._keys:
            socket.curve_serverkey, socket.curve_secretkey = self._keys
            socket.curve_publickey = zmq.curve_public(self._keys[1])
        self._failures = 0
        monitor: zmq.Socket[bytes] = socket.context.socket(zmq.PAIR)
        monitor.linger = monitor.rcvhwm = 0  # a full queue would block ZeroMQ's thread
        socket.monitor(f"inproc://feederd-{token}", EVENTS)
        monitor.connect(f"inproc://feederd-{token}")
        return monitor

    def check(self, monitor: zmq.Socket[bytes], endpoint: str) -> Error | None:
        """The error, if the daemon will not have these keys."""
        mismatch = False
        while monitor.poll(0):
            event = int.from_bytes(monitor.recv_multipart()[0][:2], "little")
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH and self._keys:
                return Error(
                    f"the key {zmq.curve_public(self._keys[1]).decode()} is not authorized at"
                    f" {endpoint}, or has been revoked; have it added to the daemon's"
                    " authorized_keys",
                    "denied",
                )
            mismatch |= event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
            self._failures = 0 if event == zmq.EVENT_HANDSHAKE_SUCCEEDED else self._failures + 1
        # Later on, it is more likely a tunnel whose daemon is restarting.
        if not mismatch and (self.has_met or self._failures < TELLING_FAILURES):
            return None
        remedy = (
            "check that server_key is its public key, and that it uses keys"
            if self._keys
            else "if it is a feederd, it needs a key: give server_key and secret_key_file"
        )
        return Error(f"{endpoint} broke off the handshake; {remedy}", "denied")
