"""The way to the daemon: endpoints, sockets, and the patience for silence."""

import math
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from typing import Any

import msgpack
import zmq

from feederd._errors import DataChanged, Error, TimeoutError

Message = dict[str, Any]

PROTOCOL = 1
REQUEST_LIMIT = 64 * 1024
SYSTEM_ENDPOINT = "ipc:///run/feederd/feederd.sock"
REMINDER_SECONDS = 0.25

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


def _timed_out(where: str, timeout: float) -> TimeoutError:
    return TimeoutError(
        f"no answer from feederd at {where} for {timeout:g} s; start it, or check the endpoint"
        " (FEEDERD_ENDPOINT) and the socket's permissions",
        "timeout",
    )


def _default_endpoint(timeout: float) -> str:
    """The user's socket or the system's, whichever exists or is the first to appear."""
    folder = os.environ.get("XDG_RUNTIME_DIR") or f"/tmp/feederd-{os.getuid()}"
    own = f"{folder}/feederd.sock"
    deadline = time.monotonic() + timeout
    for _ in tries():
        if os.path.exists(own) and os.lstat(folder).st_uid == os.getuid():
            return f"ipc://{own}"
        if os.path.exists(SYSTEM_ENDPOINT.removeprefix("ipc://")):
            return SYSTEM_ENDPOINT
        if time.monotonic() >= deadline:
            break
    raise _timed_out(f"ipc://{own} or {SYSTEM_ENDPOINT}", timeout)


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
    """One DEALER socket at a time, to one endpoint."""

    def __init__(self, endpoint: str | None, timeout: float | None) -> None:
        self._socket: zmq.Socket[bytes] | None = None
        self._pid = 0
        self._token = 0
        self.timeout = float("inf") if timeout is None else timeout
        if not (isinstance(self.timeout, int | float) and self.timeout > 0):
            raise Error(f"timeout must be a positive number of seconds, not {timeout!r}")
        endpoint = endpoint or os.environ.get("FEEDERD_ENDPOINT") or _default_endpoint(self.timeout)
        if not isinstance(endpoint, str) or not endpoint.startswith(("ipc://", "tcp://")):
            raise Error(
                f"{endpoint!r} is not an endpoint; write ipc:///path/to/socket or tcp://host:port"
            )
        self.endpoint: str = endpoint

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_socket": None}

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.hang_up()

    def __del__(self) -> None:
        self.hang_up()

    @property
    def connected(self) -> bool:
        return self._socket is not None and self._pid == os.getpid()

    def dial(self) -> None:
        """Connects with a fresh socket and token, so that nothing from before can arrive."""
        self.hang_up()
        self._pid = os.getpid()
        self._token = secrets.randbits(62) + 1
        try:
            self._socket = socket = _context().socket(zmq.DEALER)
            socket.linger = 0
            socket.rcvhwm = 1000  # far above any credit window
            socket.reconnect_ivl = 20
            socket.ipv6 = "[" in self.endpoint
            socket.connect(self.endpoint)
        except zmq.ZMQError as error:
            self.hang_up()
            raise Error(f"cannot connect to {self.endpoint}: {error}") from error

    def hang_up(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            socket.close()  # pyzmq leaves an inherited socket alone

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

        While the daemon is silent, the reminder is sent now and then. Error replies are raised.
        """
        socket = self._socket
        assert socket is not None
        # Counted in periods, not by the clock: time that we spend stopped is not the daemon's.
        period, silent = min(REMINDER_SECONDS, self.timeout / 3), 0.0
        while True:
            if not socket.poll(math.ceil(1000 * period)):
                silent += period
                if silent >= 0.999 * self.timeout:
                    raise _timed_out(self.endpoint, self.timeout)
                self.send(reminder, **fields)
                continue
            frame = socket.recv(copy=False)
            reply: Message = msgpack.unpackb(frame.buffer)
            while frame.more:
                frame = socket.recv(copy=False)
            silent = 0
            # A token of 0 means that the daemon could not read the request.
            if reply["type"] == "error" and reply["token"] in (self._token, 0):
                kind = DataChanged if reply["code"] == "data_changed" else Error
                raise kind(reply["message"], reply["code"])
            if reply["token"] == self._token and reply["type"] != "alive":
                return reply, frame

    def ask(self, op: str, **fields: Any) -> Message:
        """A request that changes nothing. Waits while its dataset is loading."""
        if not self.connected:
            self.dial()
        attempts = tries()
        while True:
            next(attempts)
            self._token += 1  # a reminder may have caused a second answer to the last request
            self.send(op, **fields)
            try:
                return self.receive(op, **fields)[0]
            except Error as error:
                if error.code != "loading":
                    raise
