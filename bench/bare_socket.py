"""Prints the bytes a second that ZeroMQ carries between two processes over ipc.

Nothing fills or reads the messages, so this is the most that any daemon could deliver that way.

usage: bare_socket.py SECONDS
"""

import multiprocessing
import sys
import tempfile
import time

import zmq

MESSAGE_BYTES = 1 << 20  # the size of a bundle of batches
MAX_QUEUED_MESSAGES = 6


def send(endpoint: str) -> None:
    socket = zmq.Context().socket(zmq.PUSH)
    socket.sndhwm = MAX_QUEUED_MESSAGES
    socket.connect(endpoint)
    message = zmq.Frame(b"x" * MESSAGE_BYTES)
    while True:
        socket.send(message, copy=False)


def bytes_per_second(endpoint: str, seconds: float) -> float:
    multiprocessing.Process(target=send, args=(endpoint,), daemon=True).start()
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.rcvhwm = MAX_QUEUED_MESSAGES
        socket.bind(endpoint)
        socket.recv(copy=False)
        start = time.perf_counter()
        received_bytes = 0
        while (elapsed := time.perf_counter() - start) < seconds:
            received_bytes += len(socket.recv(copy=False))
    return received_bytes / elapsed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(bytes_per_second(f"ipc://{folder}/socket", float(sys.argv[1])))
