"""Measures how evenly one daemon serves thousands of ranks.

The C client takes three threads for each stream. Thousands of those leave the daemon little of a
small machine, and the kernel then decides who is served. So the ranks are also read by one thread
that speaks the protocol itself, and costs the daemon's machine as little as remote trainers do.
"""

import os
import resource
import select
import socket
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import zmq

import feederd
import inputs
from harness import Figures, Settings, interleave
from inputs import DATASET
from report import FEEDERD, Line
from sharing import CROWD_OPTIONS, STREAMS, run_crowd

RANKS = 4096
WARMING_SECONDS = 4
SECONDS = 12


class Rank:
    """A stream in shared memory that returns each slot at once, unread."""

    def __init__(self, context: zmq.Context[Any], endpoint: str, number: int) -> None:
        self.socket = context.socket(zmq.DEALER)
        self.socket.connect(endpoint)
        self.bundles = 0
        self.rows = 0
        options: dict[str, Any] = dict(option.split("=") for option in CROWD_OPTIONS)
        options |= {"rank": number, "world_size": RANKS}
        self.batch_size = int(options["batch_size"])
        self.send("open", dataset=DATASET, options=options, credit=0, transport="shm")
        opened = msgpack.unpackb(self.socket.recv())
        assert opened["type"] == "opened", opened
        self.window = opened["window"]
        with socket.socket(socket.AF_UNIX) as handover:
            handover.connect(endpoint.removeprefix("ipc://") + ".shm")
            handover.send(opened["shared_memory"]["secret"].encode())
            _, (memory,), _, _ = socket.recv_fds(handover, 1, 1)
            os.close(memory)

    def send(self, op: str, **fields: Any) -> None:
        self.socket.send(msgpack.packb({"protocol": 1, "op": op, "token": 1} | fields))

    def grant_credit(self) -> None:
        self.send("credit", credit=self.bundles + self.window, returned=self.bundles)

    def take_replies(self) -> None:
        while self.socket.get(zmq.EVENTS) & zmq.POLLIN:
            reply = msgpack.unpackb(self.socket.recv())
            assert reply["type"] != "error", reply
            if reply["type"] == "data":
                self.bundles += 1
                self.rows += reply["count"] * self.batch_size
                self.grant_credit()


def read_on_one_thread(endpoint: str) -> list[float]:
    """Each rank's rows a second."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    context: zmq.Context[Any] = zmq.Context()
    context.set(zmq.MAX_SOCKETS, RANKS)
    ranks = [Rank(context, endpoint, number) for number in range(RANKS)]
    by_descriptor = {rank.socket.get(zmq.FD): rank for rank in ranks}
    with select.epoll() as changes:
        for descriptor, rank in by_descriptor.items():
            changes.register(descriptor, select.EPOLLIN)
            rank.grant_credit()
            rank.take_replies()
        for seconds in (WARMING_SECONDS, SECONDS):
            for rank in ranks:
                rank.rows = 0
            end = time.perf_counter() + seconds
            while time.perf_counter() < end:
                for descriptor, _ in changes.poll(0.1):
                    by_descriptor[descriptor].take_replies()
    context.destroy(linger=0)
    return [rank.rows / SECONDS for rank in ranks]


def read_in_c(endpoint: str) -> list[float]:
    lists = run_crowd(endpoint, STREAMS, 0, SECONDS, processes=RANKS // STREAMS)
    return [rate for rates in lists for rate in rates]


def measure(config: Path, read: Callable[[str], list[float]]) -> Figures:
    with feederd.serve(config, max_streams=RANKS, idle_timeout="10m") as daemon:
        rates = read(daemon.endpoint)
    return {"rate": sum(rates), "slowest": min(rates) / statistics.mean(rates)}


def throng(settings: Settings) -> Iterator[Line]:
    config = inputs.ratings("ml-1m").write_config()
    for clients, read in {"read by one thread": read_on_one_thread, "in C": read_in_c}.items():
        results = interleave(settings, {FEEDERD: partial(measure, config, read)})
        yield Line(f"{RANKS:,} ranks {clients}, M rows/s in all", results, "rate", 1e6)
        yield Line("The slowest of them, % of the mean rate", results, "slowest", 0.01)


PARTS = {"throng": throng}
