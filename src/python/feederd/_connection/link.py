"""A client's connection to the daemon, or to one of its replicas at a time.

A link sends requests, waits for replies, and decides when to fail over and when to give up. Two
error codes stay inside the package: "loading" says that the dataset is loading, and "gone" that the
caller should connect again, which may be to another replica.
"""

import copy
import math
import os
import secrets
import select
import time
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import msgpack
import zmq

from feederd import _pins
from feederd._connection import backoff, forks, resolver
from feederd._connection.handshake import Handshake, KeySource, load_keys
from feederd._connection.replicas import Endpoints, Replicas, note_silence
from feederd._connection.reply import Message, Reply
from feederd._connection.timers import FAILOVER_SECONDS, Timers
from feederd._errors import Error, stream_closed, timed_out, with_prefix
from feederd._mixtures import Dataset

WIRE_PROTOCOL = 1
WIRE_REQUEST_LIMIT = 256 * 1024  # in bytes
WIRE_QUEUE_MESSAGES = 1000  # the high-water mark, far above any credit window
RECONNECT_MS = 20
LONGEST_RECONNECT_MS = 500  # the pause doubles up to this
SOCKET_LIMIT = 16384  # for all the links of a process
# As plain numbers, since pyzmq's enums are slow to compute with.
EVENTS = int(zmq.EVENTS)
POLLIN = int(zmq.POLLIN)

_contexts_by_pid: dict[int, zmq.Context[zmq.Socket[bytes]]] = {}


def _context() -> zmq.Context[zmq.Socket[bytes]]:
    """One for each process, because ZeroMQ's threads do not survive a fork."""
    pid = os.getpid()
    if pid not in _contexts_by_pid:
        context = zmq.Context()
        context.set(zmq.MAX_SOCKETS, SOCKET_LIMIT)
        _contexts_by_pid.setdefault(pid, context)  # another thread may have been quicker
    return _contexts_by_pid[pid]


def _to_msgpack_type(value: Any) -> Any:
    """Converts what msgpack cannot pack: NumPy and torch values, and mappings of other types."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, int):
        return str(value)  # it is past 64 bits, and the daemon refuses it by the option's name
    raise TypeError(f"{value!r} is not a number, a boolean, text, a list or a dict")


def _timeout_seconds(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise Error(f"timeout must be a positive number of seconds, not {timeout!r}")
    return timeout


class Reminder(NamedTuple):
    """A request that is safe to repeat. It is sent now and then while the daemon is silent."""

    op: str
    fields: Message


class Link:
    """Each stream and each query has its own. One thread at a time may use it."""

    def __init__(
        self,
        endpoint: Endpoints,
        timeout: float | None,
        server_key: KeySource = None,
        secret_key_file: KeySource = None,
    ) -> None:
        # __del__ needs these four, even if an argument is refused below.
        self._socket: zmq.Socket[bytes] | None = None
        self._monitor: zmq.Socket[bytes] | None = None
        self._collected: deque[Reply] = deque()
        """Replies that have been taken from the socket before they were needed."""
        self._pid = 0
        """Of the process that made the socket."""
        self._socket_fd = -1
        self._is_noted = False
        """Whether a forked child knows to close this connection."""
        self._resolver = resolver.Resolver()
        self._address_tried_at: float | None = None
        """When the address for a host name was chosen, or last found connected; else None."""
        self.cancelled = False
        """Another thread may set this, to end a wait."""
        self._token = 0
        """In each request. Replies with another token are out of date."""
        self.fingerprint: str | None = None
        """Of the version that requests ask for; None for the latest."""
        self.timers = Timers(_timeout_seconds(timeout))
        self.replicas = Replicas(endpoint, self.timers.timeout_seconds)
        uses_tcp = "tcp://" in self.replicas.name
        self._handshake = Handshake(load_keys(server_key, secret_key_file) if uses_tcp else None)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled or copied link is disconnected."""
        return {**vars(self), "_socket": None, "_monitor": None, "_collected": deque()}

    def __enter__(self) -> "Link":
        return self

    def __exit__(self, *exception: object) -> None:
        self.disconnect()

    def __del__(self) -> None:
        self.disconnect()

    def use_version(self, dataset: Dataset, fingerprint: str | None) -> None:
        """Asks for the user's fingerprint, or else for the one that this process is pinned to."""
        self.fingerprint = fingerprint or _pins.find(self.replicas.name, dataset)

    @property
    def connected(self) -> bool:
        """False in a forked child, until the child has made its own connection."""
        return self._socket is not None and self._pid == os.getpid()

    def connect(self) -> None:
        """Uses a new socket and token, so that nothing from an earlier connection can arrive."""
        self.disconnect()
        self._pid = os.getpid()
        self._token = secrets.randbits(62) + 1  # well below 2^63, because ask counts up from it
        endpoint = self.replicas.current
        has_name = resolver.has_name(endpoint)
        numeric_endpoint = self._await_address(endpoint) if has_name else endpoint
        self._address_tried_at = time.monotonic() if has_name else None
        try:
            self._open_socket(numeric_endpoint)
        except zmq.ZMQError as error:
            self.disconnect()
            raise Error(f"cannot connect to {endpoint}: {error}") from error

    def _await_address(self, endpoint: str) -> str:
        """A name without an address counts as a silent daemon."""
        period = self.timers.reminder_seconds
        while True:
            self._check_wait()
            start = time.monotonic()
            numeric_endpoint = self._resolver.resolve(endpoint, period)
            if numeric_endpoint:
                return numeric_endpoint
            time.sleep(max(start + period - time.monotonic(), 0))
            self.timers.add_wait(period)

    def _open_socket(self, endpoint: str) -> None:
        self._is_noted = False
        self._socket = _context().socket(zmq.DEALER)
        self._socket_fd = self._socket.fileno()
        self._socket.linger = 0
        self._socket.rcvhwm = WIRE_QUEUE_MESSAGES
        self._socket.reconnect_ivl = RECONNECT_MS
        self._socket.reconnect_ivl_max = LONGEST_RECONNECT_MS
        self._socket.ipv6 = "[" in endpoint
        if endpoint.startswith("tcp://"):
            self._monitor = self._handshake.start(self._socket, self._token)
        self._socket.connect(endpoint)

    def disconnect(self) -> None:
        socket = self._socket
        monitor = self._monitor
        self._socket = None
        self._monitor = None
        self._collected.clear()
        if socket is None:
            return
        forks.forget(self)
        # pyzmq's close() leaves a socket alone that was inherited through a fork.
        if monitor is not None:
            if not socket.closed and self._pid == os.getpid():
                socket.monitor(None, 0)  # type: ignore[arg-type,unused-ignore]
            monitor.close()
        socket.close()

    def send(self, op: str, fields: Message) -> None:
        """A request that cannot be queued is lost, as if the daemon had died with it."""
        assert self._socket is not None
        request = {"protocol": WIRE_PROTOCOL, "op": op, "token": self._token, **fields}
        try:
            data = msgpack.packb(request, default=_to_msgpack_type)
        except (TypeError, ValueError) as error:
            raise Error(f"cannot send the options or the state: {error}") from error
        if len(data) > WIRE_REQUEST_LIMIT:
            raise Error(f"the request has {len(data)} bytes, and the limit is 256 KiB", "too_large")
        try:
            self._socket.send(data, zmq.DONTWAIT)
        except zmq.Again:
            return

    def receive(self, reply_type: str, reminder: Reminder) -> Reply:
        """Waits for a reply of this type, passing over signs of life. An error reply is raised."""
        while not (reply := self.receive_if_here(reply_type)):
            self._wait_for_change(reminder)
        return reply

    def receive_if_here(self, reply_type: str) -> Reply | None:
        """The same without waiting, which is much cheaper when the reply is there."""
        reply = self._collected.popleft() if self._collected else self._read_answer()
        if reply:
            reply.check(reply_type)
        return reply

    def collect(self) -> None:
        """Sets aside the replies that have come, so as to raise an error that is behind them."""
        while reply := self._read_answer():
            self._collected.append(reply)

    def _read_answer(self) -> Reply | None:
        assert self._socket is not None
        while cast(int, self._socket.get(EVENTS)) & POLLIN:
            first_frame = self._socket.recv(copy=False)
            if not self._is_noted:
                self._note_connection(first_frame)
            reply = Reply.read(first_frame, self._socket)
            if self._handle_reply(reply):
                return reply
        return None

    def _note_connection(self, frame: zmq.Frame) -> None:
        self._is_noted = True
        self.replicas.on_answer()
        forks.note(self, frame.get(zmq.SRCFD))

    def _wait_for_change(self, reminder: Reminder) -> None:
        """Call this only when the socket has just been found empty, and look there again after it.

        The socket's descriptor signals only changes, and any call on the socket can swallow one.
        pyzmq's own waits would lose count of the time under frequent signals, such as a profiler's.
        """
        timers = self.timers
        self._check_wait()
        self._check_address()
        seconds = timers.seconds_until_reminder(len(self.replicas))
        if seconds <= 0:
            timers.unreminded_seconds = 0
            self.send(reminder.op, reminder.fields)
            return
        start = time.monotonic()
        changes = select.poll()
        changes.register(self._socket_fd, select.POLLIN)
        changes.poll(min(seconds, timers.reminder_seconds) * 1000)
        timers.add_wait(time.monotonic() - start)

    def _check_wait(self) -> None:
        """Raises if there is no point in waiting longer for the current replica."""
        error = self._reason_to_stop_waiting()
        if error:
            self.timers.silent_seconds = 0
            self.timers.stalled_seconds = 0
            raise error

    def _reason_to_stop_waiting(self) -> Error | None:
        if self.cancelled:
            return stream_closed()
        if self.timers.unanswered_seconds >= self.timers.timeout_seconds:
            return self._give_up()
        if self.timers.take_failover(len(self.replicas)):
            return self.replicas.on_silence()
        if self.timers.silent_seconds > 0 and self._monitor is not None:
            denial = self._handshake.check(self._monitor, self.replicas.current)
            if denial:
                return self.replicas.on_refusal(denial)
        return None

    def _check_address(self) -> None:
        """Raises "gone" if a name's address accepts no connection, as it may have another now."""
        if self._address_tried_at is None or self.timers.silent_seconds < resolver.TRY_SECONDS:
            return
        now = time.monotonic()
        if self._handshake.is_connected:
            self._address_tried_at = now
        elif now - self._address_tried_at >= self._resolver.patience_seconds:
            self._resolver.give_up_address(self.replicas.current)
            self.disconnect()
            raise Error("trying the next address", "gone")

    def _give_up(self) -> Error:
        """If a replica has refused and the others were silent, that says more than a timeout."""
        self.timers.unanswered_seconds = 0
        refusal = self.replicas.refusal
        self.replicas.reset_refusals()
        if refusal is None or refusal.code == "loading":
            error = timed_out(self.replicas.name, self.timers.timeout_seconds)
            failure = self._resolver.failure
            return with_prefix(error, f"{failure}; ") if failure else error
        return with_prefix(refusal, "no other replica answered in time, so restart one; ")

    def _handle_reply(self, reply: Reply) -> bool:
        """Resets the timers that this reply bears on, and raises if it is an error.

        Returns False for a reply that is only a sign of life, or is out of date.
        """
        timers = self.timers
        timers.silent_seconds = 0
        timers.unreminded_seconds = 0
        self._handshake.has_answered = True

        token = reply.header.get("token", 0)
        request_unread = token == 0
        if reply.has_type("error") and (token == self._token or request_unread):
            raise self._handle_refusal(reply.as_error())
        timers.unanswered_seconds = 0
        if reply.has_type("alive"):
            timers.is_daemon_busy = True
        if token != self._token or reply.has_type("alive"):
            return False

        timers.note_answer()
        if reply.has_type("data"):
            timers.slow_failovers = 0
        self.replicas.reset_refusals()
        return True

    def _handle_refusal(self, error: Error) -> Error:
        """The error for the caller. Moves on to the next replica if that may help."""
        loading = error.code == "loading"
        self.timers.stalled_seconds = 0
        # One replica's refusals must not hold off the timeout for ever while the others are down.
        if loading or len(self.replicas) == 1:
            self.timers.unanswered_seconds = 0
        # All ranks must take their fingerprint from the same replica, so they wait for this one.
        if loading and not self.fingerprint:
            return error
        return self.replicas.on_refusal(error)

    def ask(self, op: str, fields: Message) -> Message:
        """Makes a query about the link's version of the data.

        It connects if need be, waits while the dataset is loading, and fails over.
        """
        query = Reminder(op, {"fingerprint": self.fingerprint, **fields})
        attempts = 0
        while True:
            attempts += 1
            try:
                return self._ask_once(query)
            except Error as error:
                if error.code not in ("loading", "gone"):
                    raise
            if len(self.replicas) > 1:
                self.disconnect()
            backoff.pause(attempts)

    def _ask_once(self, query: Reminder) -> Message:
        """A query is its own reminder, and the type of its reply is its op."""
        if not self.connected:
            self.connect()
        self._token += 1  # a reminder may have caused a second answer to the previous query
        self.send(query.op, query.fields)
        return self.receive(query.op, query).header

    def ask_other(self, endpoint: str, op: str, fields: Message) -> None:
        """Queries one other endpoint, on a connection of its own and with a short timeout."""
        other = copy.copy(self)  # disconnected, by __getstate__
        other.timers = Timers(min(self.timers.timeout_seconds, FAILOVER_SECONDS))
        other.replicas = Replicas(endpoint, other.timers.timeout_seconds)
        other._handshake = Handshake(self._handshake.keys)
        with other:
            try:
                other.ask(op, fields)
            except TimeoutError:
                note_silence(endpoint)
                raise
