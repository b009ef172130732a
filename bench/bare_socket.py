"""Prints the bytes that ZeroMQ carries in a second over ipc, from one process to another, when
nobody makes or reads them: bare_socket.py SECONDS. Messages have the size of a bundle."""

import multiprocessing
import sys
import tempfile
import time

import zmq

SIZE, QUEUED = 1 << 20, 6


def send(endpoint: str) -> None:
    socket = zmq.Context().socket(zmq.PUSH)
    socket.sndhwm = QUEUED
    socket.connect(endpoint)
    message = zmq.Frame(b"x" * SIZE)
    while True:
        socket.send(message, copy=False)


def rate(endpoint: str, seconds: float) -> float:
    multiprocessing.Process(target=send, args=(endpoint,), daemon=True).start()
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvhwm = QUEUED
        socket.bind(endpoint)
        socket.recv(copy=False)
        start, size = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            size += len(socket.recv(copy=False))
    return size / elapsed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(rate(f"ipc://{folder}/socket", float(sys.argv[1])))
