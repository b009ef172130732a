"""Ways to talk to a daemon from a test, other than calling the Python client in this process.

A Driver runs either client in a process of its own. A Peer speaks the protocol by hand, and relay
and mock_daemon stand in for a daemon that misbehaves.
"""

import errno
import json
import mmap
import os
import random
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager

import msgpack
import numpy as np
import pytest
import zmq

from support.daemons import Client
from support.programs import BUILD, ROOT
from support.tools.drive_client import describe_batch

DRIVERS = {
    "c": [BUILD / "tests/drive_client"],
    "python": [sys.executable, ROOT / "tests/support/tools/drive_client.py"],
}

CODE_OF_ERRNO = {
    -errno.ETIMEDOUT: "timeout",
    -errno.ENOENT: "not_found",
    -errno.ESTALE: "data_changed",
    -errno.EINVAL: "invalid",
    -errno.E2BIG: "too_large",
    -errno.EBUSY: "busy",
    -errno.EIO: "failed",
    -errno.EACCES: "denied",
    -errno.EEXIST: "conflict",
    -errno.EPROTO: "protocol",
}


class Failure(Exception):
    """A driven client's error. `code` is the Python client's name for it, whichever client."""

    def __init__(self, answer):
        super().__init__(answer["error"])
        self.answer = answer
        self.code = CODE_OF_ERRNO.get(answer["code"], answer["code"])


@contextmanager
def fails(code, message=None):
    with pytest.raises(Failure, match=message) as caught:
        yield
    assert caught.value.code == code, caught.value


class Driver:
    """One process with the "c" or the "python" client. tools/drive_client.py has its commands."""

    def __init__(self, language, prefix=()):
        self.language = language
        self._expected_status = 0
        self._process = subprocess.Popen(
            [*prefix, *DRIVERS[language]],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # so that NumPy loads quickly
        )

    def __enter__(self):
        return self

    def __exit__(self, exception_type, *_):
        with self._process:
            if exception_type:
                self._process.kill()
        assert exception_type or self._process.returncode == self._expected_status

    def _exchange(self, line):
        self._process.stdin.write(line + "\n")
        answer = json.loads(self._process.stdout.readline())
        if "error" in answer:
            raise Failure(answer)
        return answer["result"]

    def call(self, command, /, **arguments):
        return self._exchange(json.dumps({"call": command} | arguments, default=str))

    def call_at(self, daemon, command, options, /, **arguments):
        """For a command that takes options. The endpoint is the daemon's, unless they have one."""
        options = {"endpoint": daemon.endpoint} | options
        texts = [f"{name}={value}" for name, value in options.items()]
        return self.call(command, options=options, option_texts=texts, **arguments)

    def open(self, daemon, dataset="data", **options):
        return DrivenStream(self, self.call_at(daemon, "open", options, dataset=dataset))

    def info(self, daemon, dataset="data", **options):
        return self.call_at(daemon, "info", options, dataset=dataset)

    def lookup(self, daemon, name, dataset="data", **options):
        return self.call_at(daemon, "lookup", options, dataset=dataset, name=name)

    def status(self, daemon, **options):
        return self.call_at(daemon, "status", options)

    def setenv(self, name, value):
        self.call("setenv", name=name, value=value)

    @contextmanager
    def forked(self):
        """Within this block, a forked child of the client takes the commands."""
        self.call("fork")
        yield
        assert self._exchange("exit") == 0

    @contextmanager
    def killed_with_a_child_left(self):
        """Within this block, the client is dead, and a child that it forked lives on."""
        self.call("fork")
        self._process.kill()
        self._expected_status = self._process.wait()
        yield
        self.setenv("IS_ALIVE", "yes")  # it ends with its input


class DrivenStream:
    def __init__(self, driver, number):
        self._driver = driver
        self._number = number

    def call(self, command, /, **arguments):
        return self._driver.call(command, stream=self._number, **arguments)

    def next(self):
        """The next batch, as describe_batch gives it."""
        return self.call("next")

    def state(self):
        return self.call("state")

    def load_state(self, state):
        self.call("load_state", json=json.dumps(state))

    def close(self):
        self.call("close")

    def assert_follows(self, expected, count):
        """Checks the next batches, and the state after them, against a stream of this process."""
        for batch in expected.steps(count):
            assert self.next() == describe_batch(batch)
        assert self.state() == expected.state_dict()


@contextmanager
def c_stream(daemon, dataset="data", **options):
    """Opens a stream in the C client, and yields a function that gives it "next" or "state".

    The function returns the result, or {"code": a negative errno, "error": the message}. Its
    attribute `failure` has such an error if the stream did not open, and is None otherwise.
    """

    def ask(command):
        try:
            return stream.call(command)
        except Failure as failure:
            return failure.answer

    with Driver("c") as driver:
        try:
            stream = driver.open(daemon, dataset, **options)
            ask.failure = None
        except Failure as failure:
            ask.failure = failure.answer
        yield ask


def assert_same(ask, stream, count):
    """Checks the next batches of a c_stream, and its state after them, against a Python stream."""
    for batch in stream.steps(count):
        assert ask("next") == describe_batch(batch)
    assert ask("state") == stream.state_dict()


class Peer:
    """A client that speaks the protocol by hand."""

    def __init__(self, endpoint, **settings):
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        for name, value in ({"linger": 0, "rcvtimeo": 20_000} | settings).items():
            setattr(self.socket, name, value)
        self.socket.connect(endpoint)

    def send(self, op, token=1, **fields):
        self.socket.send(msgpack.packb({"protocol": 1, "op": op, "token": token} | fields))

    def receive(self, skip="alive"):
        while True:
            header, *payload = self.socket.recv_multipart()
            header = msgpack.unpackb(header)
            if header["type"] != skip:
                return header | {"payload": b"".join(payload)}

    def open(self, credit, token=1, **options):
        self.send("open", token, dataset="data", options=options, credit=credit)
        return self.receive()


def fetch_descriptor(daemon, secret):
    """What the daemon's handover socket gives for a secret: a file descriptor, or None."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(f"{daemon.socket}.shm")
        connection.sendall(secret.encode())
        _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
    return descriptors[0] if descriptors else None


class SharingPeer(Peer):
    """A Peer with a stream in shared memory, written from docs/protocol.md. It keeps the `fd`."""

    def __init__(self, daemon, dataset="data", **options):
        daemon.info(dataset)
        super().__init__(daemon.endpoint)
        self.send("open", dataset=dataset, options=options, credit=0, transport="shm")
        self.opened = self.receive()
        self.fd = fetch_descriptor(daemon, self.opened["shared_memory"]["secret"])
        self.memory = mmap.mmap(self.fd, self.opened["shared_memory"]["size"])
        self.returned = 0
        self.send("credit", credit=self.opened["window"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.send("close")
        self.socket.close(1000)
        self.memory.close()
        os.close(self.fd)

    @property
    def generation(self):
        return int.from_bytes(self.memory[:8], "little")

    @property
    def allocated_bytes(self):
        return os.fstat(self.fd).st_blocks * 512

    def content_of(self, data):
        return self.memory[data["offset"] : data["offset"] + data["size"]]

    def return_slot(self, data):
        """Returns the bytes that the slot had."""
        content = self.content_of(data)
        self.returned += 1
        self.send("credit", credit=self.returned + self.opened["window"], returned=self.returned)
        return content

    @contextmanager
    def scribbling(self):
        """Meanwhile, another thread overwrites all of the memory again and again."""
        stop = threading.Event()

        def scribble():
            words = np.frombuffer(self.memory, np.int32)
            values = random.Random(0)
            while not stop.is_set():
                words.fill(values.choice([-1, 2**31 - 1, -(2**31), 0x7F7F7F7F]))

        thread = threading.Thread(target=scribble)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


@contextmanager
def _router_thread(endpoint, serve_once):
    """Binds a ROUTER socket, and calls serve_once(socket) again and again on another thread."""
    context = zmq.Context()
    router = context.socket(zmq.ROUTER)
    router.bind(endpoint)
    stop = threading.Event()

    def serve():
        while not stop.wait(0.002):
            serve_once(router)

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield Client(endpoint)
    finally:
        stop.set()
        thread.join()
        context.destroy(0)


def relay(daemon, endpoint, delay):
    """Passes messages on to and from a daemon, but holds up each connection's first bundle, and all
    behind it, for delay seconds. With None, it drops every bundle."""
    dealers = {}  # by peer, as are the next two
    held_replies = defaultdict(deque)
    release_times = {}

    def is_bundle(frames):
        return len(frames) > 1

    def serve_once(router):
        while router.poll(0):
            peer, request = router.recv_multipart()
            if peer not in dealers:
                dealers[peer] = router.context.socket(zmq.DEALER)
                dealers[peer].connect(daemon.endpoint)
            dealers[peer].send(request)
        for peer, dealer in dealers.items():
            held = held_replies[peer]
            while dealer.poll(0):
                frames = dealer.recv_multipart()
                if is_bundle(frames):
                    if delay is None:
                        continue
                    release_times.setdefault(peer, time.monotonic() + delay)
                held.append(frames)
            while held and (not is_bundle(held[0]) or time.monotonic() > release_times[peer]):
                router.send_multipart([peer, *held.popleft()])

    return _router_thread(endpoint, serve_once)


@contextmanager
def mock_daemon(endpoint, answer):
    """Sends the replies that answer(request) lists. What it yields has all `requests` so far.

    A reply is a header, which gets the request's token unless it has one, and whose "payload" goes
    in a second frame. A reply of bytes is sent as it is.
    """
    requests = []

    def frames_of(reply, request):
        if isinstance(reply, bytes):
            return [reply]
        header = {"token": request["token"]} | reply
        payload = [header.pop("payload")] if "payload" in header else []
        return [msgpack.packb(header), *payload]

    def serve_once(router):
        while router.poll(0):
            peer, encoded = router.recv_multipart()
            request = msgpack.unpackb(encoded)
            requests.append(request)
            for reply in answer(request):
                router.send_multipart([peer, *frames_of(reply, request)])

    with _router_thread(endpoint, serve_once) as mock:
        mock.requests = requests
        yield mock
