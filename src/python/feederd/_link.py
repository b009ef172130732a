"""The way to the daemon: sockets, requests, and the patience for silence."""

import copy
import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack
import zmq

from feederd._errors import DataChanged, Error, timed_out
from feederd._handshake import Handshake, KeySource
from feederd._replicas import Endpoints, Replicas

Message = dict[str, Any]

PROTOCOL = 1
REQUEST_LIMIT = 64 * 1024
REMINDER_SECONDS = 0.25
# A replica is left after so many seconds of silence, and more for a bundle on a slow network.
FAILOVER_SECONDS, SLOW_BYTES_PER_SECOND = 2, 2e6

_contexts: dict[int, zmq.Context[zmq.Socket[bytes]]] = {}


def _context() -> zmq.Context[zmq.Socket[bytes]]:
    """One for each process: a context inherited through fork has lost its threads."""
    pid = os.getpid()
    if pid not in _contexts:
        context = zmq.Context()
        context.set(zmq.MAX_SOCKETS, 16384)
        _contexts.setdefault(pid, context)
    return _contexts[pid]


def tries() -> Iterator[None]:
    """Yields at once, and then after ever longer pauses, of at most a tenth of a second."""
    pause = 0.0
    while True:
        yield
        pause = min(pause + 0.002, 0.1)
        time.sleep(pause)


def _plain(value: Any) -> Any:
    """NumPy and torch scalars, and mappings of other types, as msgpack knows them."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, int):
        return str(value)  # past 64 bits: the daemon then refuses it by the option's name
    raise TypeError(f"{value!r} is not a number, a boolean, text, a list or a dict")


class Link:
    """One DEALER socket at a time, to one of the endpoints."""

    def __init__(
        self,
        endpoint: Endpoints,
        timeout: float | None,
        server_key: KeySource = None,
        secret_key_file: KeySource = None,
    ) -> None:
        self._socket: zmq.Socket[bytes] | None = None
        self._monitor: zmq.Socket[bytes] | None = None
        self._pid = 0
        self._token = 0
        self._silent = 0.0  # seconds of waiting for any daemon to be of use
        self._impatience = 0  # replicas left since the last bundle, that may be just slow
        self.timeout = float("inf") if timeout is None else timeout
        if not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise Error(f"timeout must be a positive number of seconds, not {timeout!r}")
        self.replicas = Replicas(endpoint, self.timeout)
        over_tcp = "tcp://" in self.replicas.name
        self._handshake = Handshake(server_key, secret_key_file) if over_tcp else None
        self.fingerprint: str | None = None
        """That requests ask for."""
        self.bundle_size = 0
        """The most that one reply may hold, beside its header."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_socket": None, "_monitor": None}

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.hang_up()

    def __del__(self) -> None:
        self.hang_up()

    @property
    def connected(self) -> bool:
        return self._socket is not None and self._pid == os.getpid()

    @property
    def _period(self) -> float:
        return min(REMINDER_SECONDS, self.timeout / 3)

    def dial(self) -> None:
        """Connects with a fresh socket and token, so that nothing from before can arrive."""
        self.hang_up()
        self._pid = os.getpid()
        self._token = secrets.randbits(62) + 1
        endpoint = self.replicas.current
        try:
            self._socket = socket = _context().socket(zmq.DEALER)
            socket.linger = 0
            socket.rcvhwm = 1000  # far above any credit window
            socket.reconnect_ivl = 20
            socket.rcvtimeo = math.ceil(1000 * self._period)
            socket.ipv6 = "[" in endpoint
            if self._handshake and endpoint.startswith("tcp://"):
                self._monitor = self._handshake.prepare(socket, self._token)
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            self.hang_up()
            raise Error(f"cannot connect to {endpoint}: {error}") from error

    def hang_up(self) -> None:
        socket, self._socket = self._socket, None
        monitor, self._monitor = self._monitor, None
        if monitor and socket and not socket.closed and self._pid == os.getpid():
            socket.monitor(None, 0)  # type: ignore[arg-type,unused-ignore]
        for each in filter(None, (monitor, socket)):
            each.close()  # pyzmq leaves an inherited socket alone

    def send(self, op: str, **fields: Any) -> None:
        """A request that cannot be queued is lost, as if the daemon had died with it."""
        assert self._socket is not None
        try:
            request = {"protocol": PROTOCOL, "op": op, "token": self._token, **fields}
            data = msgpack.packb(request, default=_plain)
        except (TypeError, ValueError) as error:
            raise Error(f"cannot send the options or the state: {error}") from error
        if len(data) > REQUEST_LIMIT:
            raise Error(f"the request has {len(data)} bytes, and the limit is 64 KiB", "too_large")
        try:
            self._socket.send(data, zmq.DONTWAIT)
        except zmq.Again:
            return

    def receive(self, reminder: str, **fields: Any) -> tuple[Message, zmq.Frame]:
        """The next reply that is more than a sign of life, and its last frame.

        While the daemon is silent, the reminder is sent now and then. Error replies are raised, and
        the code "gone" asks to dial again, perhaps another replica.
        """
        socket = self._socket
        assert socket is not None
        # Counted in periods, not by the clock: time that we spend stopped is not the daemon's.
        period, quiet, idle = self._period, 0.0, 0.0
        while True:
            try:
                frame = socket.recv(copy=False)
            except zmq.Again:
                quiet += period
                idle += period
                self._silent += period
                self._check_patience(quiet, idle)
                self.send(reminder, **fields)
                continue
            reply: Message = msgpack.unpackb(frame.buffer)
            while frame.more:
                frame = socket.recv(copy=False)
            if self._handshake:
                self._handshake.has_met = True
            # A token of 0 means that the daemon did not read the request.
            if reply["type"] == "error" and reply["token"] in (self._token, 0):
                raise self._refusal(reply)
            quiet = self._silent = 0
            if reply["token"] == self._token and reply["type"] != "alive":
                if reply["type"] == "data":
                    self._impatience = 0
                self.replicas.answered()
                return reply, frame

    def _refusal(self, reply: Message) -> Error:
        kind = DataChanged if reply["code"] == "data_changed" else Error
        error, loading = kind(reply["message"], reply["code"]), reply["code"] == "loading"
        if loading or len(self.replicas) == 1:
            self._silent = 0
        # Without a fingerprint, all ranks must go by the same replica's.
        return error if loading and not self.fingerprint else self.replicas.refused(error)

    def _should_leave(self, quiet: float, idle: float) -> bool:
        """Patience doubles with each fruitless round, so a slow bundle arrives in the end."""
        count = len(self.replicas)
        leeway = 2 ** (self._impatience // count)
        patience = FAILOVER_SECONDS + self.bundle_size / SLOW_BYTES_PER_SECOND
        stuck = idle >= leeway * self.timeout
        silent = quiet >= leeway * min(patience, self.timeout / count)
        self._impatience += stuck or (silent and self.bundle_size > 0)
        return bool(stuck or silent)

    def _check_patience(self, quiet: float, idle: float) -> None:
        """The replica in use has said nothing for quiet seconds, and only "alive" for idle."""
        replicas = self.replicas
        if self._silent >= 0.999 * self.timeout:
            self._silent, refusal = 0, replicas.refusal
            replicas.answered()
            if refusal and refusal.code != "loading":
                cause = f"no other replica answered in time, so restart one; {refusal}"
                raise type(refusal)(cause, refusal.code)
            raise timed_out(replicas.name, self.timeout)
        if len(replicas) > 1 and self._should_leave(quiet, idle):
            raise replicas.silent()
        if self._handshake and self._monitor:
            denial = self._handshake.check(self._monitor, replicas.current)
            if denial:
                raise replicas.refused(denial)

    def aside(self, endpoint: str) -> "Link":
        """A link to one endpoint, with little patience."""
        other = copy.copy(self)  # without the socket
        other.timeout, other._handshake = (
            min(self.timeout, FAILOVER_SECONDS),
            copy.copy(self._handshake),
        )
        other.replicas = Replicas(endpoint, other.timeout)
        return other

    def ask(self, op: str, **fields: Any) -> Message:
        """A request that changes nothing. Waits while its dataset is loading."""
        attempts = tries()
        while True:
            next(attempts)
            if not self.connected:
                self.dial()
            self._token += 1  # a reminder may have caused a second answer to the last request
            self.send(op, fingerprint=self.fingerprint, **fields)
            try:
                return self.receive(op, fingerprint=self.fingerprint, **fields)[0]
            except Error as error:
                if error.code not in ("loading", "gone"):
                    raise
            if len(self.replicas) > 1:
                self.hang_up()
