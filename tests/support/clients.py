"""Other clients than the Python one: the C library, and a peer that speaks the wire by hand."""

import json
import subprocess
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager

import msgpack
import zmq

from support.daemons import Client
from support.programs import BUILD


@contextmanager
def c_stream(daemon, dataset="data", **options):
    """Yields a function that gives the C client a command and returns its answer."""
    options = {"endpoint": daemon.endpoint} | options
    command = [BUILD / "tests/drive_client", dataset, *(f"{k}={v}" for k, v in options.items())]
    with subprocess.Popen(command, stdin=-1, stdout=-1, text=True, bufsize=1) as process:

        def ask(line=None):
            if line:
                process.stdin.write(line + "\n")
            return json.loads(process.stdout.readline())

        ask.failure = ask()
        yield ask
    assert process.returncode == 0


def as_answer(batch):
    attributes = {name: getattr(batch, name) for name in ("epoch", "step", "global_valid")}
    return {name: values.tobytes().hex() for name, values in batch.items()} | attributes


def assert_same(ask, stream, count):
    for batch in stream.steps(count):
        assert ask("next") == as_answer(batch)
    assert ask("state") == stream.state_dict()


class Peer:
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


@contextmanager
def relay(daemon, endpoint, delay):
    """Passes messages on to and from a daemon, but holds up each connection's first bundle, and all
    behind it, for delay seconds. With None, it drops every bundle."""
    context, stop = zmq.Context(), threading.Event()
    front = context.socket(zmq.ROUTER)
    front.bind(endpoint)
    backs, held, due = {}, defaultdict(deque), {}

    def serve():
        while not stop.wait(0.002):
            while front.poll(0):
                peer, request = front.recv_multipart()
                if peer not in backs:
                    backs[peer] = context.socket(zmq.DEALER)
                    backs[peer].connect(daemon.endpoint)
                backs[peer].send(request)
            for peer, back in backs.items():
                while back.poll(0):
                    frames = back.recv_multipart()
                    if len(frames) > 1 and delay is None:
                        continue
                    if len(frames) > 1:
                        due.setdefault(peer, time.monotonic() + delay)
                    held[peer].append(frames)
                while held[peer] and (len(held[peer][0]) == 1 or time.monotonic() > due[peer]):
                    front.send_multipart([peer, *held[peer].popleft()])

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield Client(endpoint)
    finally:
        stop.set()
        thread.join()
        context.destroy(0)
