"""The CURVE keys of a client, and the reason why a TCP connection failed to come about.

ZeroMQ tells that reason only to a monitor socket, and would otherwise try again in silence.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

import zmq

from feederd._errors import Error

KeySource = str | bytes | os.PathLike[str] | None

KEY_PATTERN = rb"[0-9a-zA-Z.:+=^!/*?&<>()\[\]{}@%$#-]{40}"  # in the Z85 encoding
KEY_FILE_LIMIT = 4096  # in bytes
FAILURE_LIMIT = 3
"""One unexplained failure may be a daemon that died in mid-handshake. This many are not."""
MONITORED_EVENTS = (
    zmq.EVENT_CONNECTED
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)


class CurveKeys(NamedTuple):
    server_key: bytes
    secret_key: bytes

    @property
    def public_key(self) -> bytes:
        return zmq.curve_public(self.secret_key)


def _read_key_file(path: str) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            return file.read(KEY_FILE_LIMIT)
    except OSError as error:
        raise Error(f"{path}: cannot read the key: {error.strerror}") from error


def _certificate_entry(text: bytes, name: bytes) -> bytes | None:
    """The key in a line of the form: name = "key"."""
    found = re.search(rb'^\s*%s *= *"(%s)"' % (name, KEY_PATTERN), text, re.MULTILINE)
    return found[1] if found else None


def _find_public_key(given: str) -> bytes:
    """From the key itself, or from the path of its file."""
    is_file = os.path.exists(os.path.expanduser(given))
    text = _read_key_file(given) if is_file else os.fsencode(given)
    if _certificate_entry(text, b"secret-key"):
        raise Error("server_key is a secret key, which only its owner may have; use its NAME.pub")
    key = _certificate_entry(text, b"public-key") or text.strip()
    if not re.fullmatch(KEY_PATTERN, key):
        raise Error(
            f"server_key {given!r} is neither a public key of 40 characters nor a file with one;"
            " give the daemon's NAME.pub"
        )
    return key


def _read_secret_key(path: str) -> bytes:
    key = _certificate_entry(_read_key_file(path), b"secret-key")
    if not key:
        raise Error(
            f"{path}: there is no secret key in it; use a NAME.key from `feederctl keygen NAME`"
        )
    return key


def load_keys(server_key: KeySource, secret_key_file: KeySource) -> CurveKeys | None:
    """Takes what is not given from the environment. Returns None for a client without keys."""
    server_key = server_key or os.environ.get("FEEDERD_SERVER_KEY")
    secret_key_file = secret_key_file or os.environ.get("FEEDERD_SECRET_KEY_FILE")
    if not server_key and not secret_key_file:
        return None
    if not server_key or not secret_key_file:
        missing = (
            "secret_key_file, your own NAME.key,"
            if server_key
            else "server_key, the daemon's public key,"
        )
        raise Error(f"server_key and secret_key_file go together; give {missing} too")
    return CurveKeys(
        server_key=_find_public_key(os.fsdecode(server_key)),
        secret_key=_read_secret_key(os.fsdecode(secret_key_file)),
    )


class Handshake:
    def __init__(self, keys: CurveKeys | None) -> None:
        self.keys = keys
        self.has_answered = False
        """A daemon has answered before, so the keys were right then."""
        self.is_connected = False
        """By TCP, as of the last check."""
        self._failures = 0
        """Handshakes that failed with no cause given, since the last success."""

    def start(self, socket: zmq.Socket[bytes], unique_id: int) -> zmq.Socket[bytes]:
        """Gives the keys to a socket that is about to connect over TCP, and returns its monitor."""
        self._failures = 0
        self.is_connected = False
        if self.keys:
            socket.curve_serverkey = self.keys.server_key
            socket.curve_publickey = self.keys.public_key
            socket.curve_secretkey = self.keys.secret_key
        monitor: zmq.Socket[bytes] = socket.context.socket(zmq.PAIR)
        monitor.rcvhwm = 0  # unlimited: a monitor whose queue is full would block ZeroMQ's thread
        monitor.linger = 0
        address = f"inproc://feederd-{unique_id}"
        socket.monitor(address, MONITORED_EVENTS)
        monitor.connect(address)
        return monitor

    def check(self, monitor: zmq.Socket[bytes], endpoint: str) -> Error | None:
        """Reads the monitor's events. Returns an error if the daemon will not accept these keys."""
        protocols_differ = False
        while monitor.poll(0):
            # An event's first frame starts with its number, in two bytes.
            event = int.from_bytes(monitor.recv_multipart()[0][:2], "little")
            if event in (zmq.EVENT_CONNECTED, zmq.EVENT_DISCONNECTED):
                self.is_connected = event == zmq.EVENT_CONNECTED
                continue
            if event == zmq.EVENT_HANDSHAKE_FAILED_AUTH and self.keys:
                return Error(
                    f"the key {self.keys.public_key.decode()} is not authorized at {endpoint}, or"
                    " has been revoked; have it added to the daemon's authorized_keys",
                    "denied",
                )
            if event == zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL:
                protocols_differ = True
            self._failures = 0 if event == zmq.EVENT_HANDSHAKE_SUCCEEDED else self._failures + 1

        # Once the keys have worked, repeated failures more likely come from a tunnel whose daemon
        # is restarting.
        keeps_failing = not self.has_answered and self._failures >= FAILURE_LIMIT
        if not protocols_differ and not keeps_failing:
            return None
        remedy = (
            "check that server_key is its public key, and that it uses keys"
            if self.keys
            else "if it is a feederd, it needs a key: give server_key and secret_key_file"
        )
        return Error(f"{endpoint} broke off the handshake; {remedy}", "denied")
