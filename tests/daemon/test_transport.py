"""The wire, spoken by hand from docs/protocol.md, and the traps of ZeroMQ and msgpack."""

import contextlib
import math
import os
import random
import socket
import stat
import threading
from pathlib import Path

import msgpack
import numpy as np
import pytest
import zmq

import feederd
from support.batches import digest
from support.clients import Peer
from support.programs import FEEDERD, SANITIZED, run, wait_for


@pytest.fixture
def connect():
    peers = []

    def connect(daemon, **settings):
        daemon.info()
        peers.append(Peer(daemon.endpoint, **settings))
        return peers[-1]

    yield connect
    for peer in peers:
        peer.socket.close()


@pytest.mark.parametrize("options", [{}, {"split": "test", "negatives": "all"}])
def test_a_client_written_from_the_docs_gets_the_same_batches(daemon, connect, options):
    peer = connect(daemon)
    opened = peer.open(3, batch_size=5, **options)
    expected = daemon.stream(batch_size=5, **options).steps()
    for _ in range(3):
        data = peer.receive()
        extents, offset = iter(data["extents"]), 0
        for index in range(data["count"]):
            batch = next(expected)
            assert (data["epoch"], data["attributes"]["step"][index]) == (batch.epoch, batch.step)
            for column in opened["columns"]:
                shape = [next(extents) if size == -1 else size for size in column["shape"]]
                values = np.frombuffer(data["payload"], column["dtype"], math.prod(shape), offset)
                assert np.array_equal(values.reshape(shape), batch[column["name"]])
                end = offset + values.nbytes
                offset = -(-end // 64) * 64
                assert not any(data["payload"][end:offset])
        assert offset == len(data["payload"])


def test_bundles_start_small_grow_large_and_wait_for_credit(daemon, connect):
    peer = connect(daemon)
    peer.open(5, batch_size=256, negatives=1000)
    bundles = [peer.receive() for _ in range(5)]
    assert bundles[0]["count"] == 1 and len(bundles[-1]["payload"]) >= 256 * 1024
    wait_for(lambda: any(s["ring_ready"] >= 2 for s in daemon.status()["streams"]))
    peer.send("credit", credit=5)
    assert peer.receive(skip=None)["type"] == "alive"
    peer.send("credit", credit=6)
    assert peer.receive()["position"] == 256 * sum(bundle["count"] for bundle in bundles)


def test_no_wake_up_is_lost_between_sends(daemon, connect):
    peer = connect(daemon)
    peer.open(0, batch_size=10_000)
    for credit in range(1, 1001):  # each waits for the last, so a lost edge would stall it
        peer.send("credit", credit=credit)
        assert peer.receive()["epoch"] == credit - 1
    for token in range(900):  # more than one turn of the loop takes
        peer.send("info", token, dataset="data")
    assert [peer.receive()["token"] for _ in range(900)] == list(range(900))


def test_a_peer_that_grants_endless_credit_and_never_reads_gets_no_gap(start, datasets, connect):
    daemon = start(datasets)
    peer = connect(daemon, rcvhwm=1)
    peer.open(10**9, batch_size=100_000)
    wait_for(lambda: daemon.status()["streams"][0]["ring_ready"] == 2)
    assert daemon.status()["streams"][0]["epoch"] < 20
    assert [peer.receive()["epoch"] for _ in range(40)] == list(range(40))


def test_a_slot_may_come_back_long_after_its_stream_is_gone(start, datasets, connect):
    daemon = start(datasets, idle_timeout="200ms")
    peer = connect(daemon, rcvhwm=1)
    peer.open(10**9, batch_size=100_000)
    wait_for(lambda: not daemon.status()["streams"])
    assert 0 < daemon.status()["ring_memory"]["reserved"] < 3_000_000
    peer.socket.close()
    wait_for(lambda: daemon.status()["ring_memory"]["reserved"] == 0)


def test_old_credit_reaches_neither_a_new_stream_nor_a_new_daemon(start, datasets, connect):
    daemon = start(datasets)
    peer = connect(daemon)
    peer.open(0, token=1, batch_size=1)
    peer.open(0, token=2, batch_size=1)
    assert len(daemon.status()["streams"]) == 1
    peer.send("credit", 1, credit=5)
    assert peer.receive()["code"] == "gone"
    daemon.restart()
    daemon.info()
    peer.send("credit", 2, credit=5)
    assert peer.receive()["code"] == "gone"


def test_streams_of_the_same_rank_are_independent(daemon):
    first, second = (daemon.stream(batch_size=4, rank=1, world_size=2) for _ in range(2))
    assert digest(first) == digest(second)


@contextlib.contextmanager
def lossy_proxy(daemon, endpoint, drop):
    """Passes one client at a time through, losing the data replies whose number is in drop."""
    context, done = zmq.Context.instance(), threading.Event()

    def relay():
        count, client = 0, b""
        with context.socket(zmq.ROUTER) as front, context.socket(zmq.DEALER) as back:
            front.linger = back.linger = 0
            front.bind(endpoint)
            back.connect(daemon.endpoint)
            while not done.is_set():
                ready = zmq.select([front, back], [], [], 0.05)[0]
                if front in ready:
                    sender, request = front.recv_multipart()
                    client = sender if msgpack.unpackb(request)["op"] == "open" else client
                    back.send(request)
                if back in ready:
                    frames = back.recv_multipart()
                    count += len(frames) == 2
                    if len(frames) == 1 or count not in drop:
                        front.send_multipart([client, *frames])

    thread = threading.Thread(target=relay)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_the_client_notices_a_gap_and_stale_bundles(daemon):
    endpoint = f"ipc://{daemon.folder}/proxy"
    with lossy_proxy(daemon, endpoint, drop={3, 20}):
        stream = daemon.stream(batch_size=1000, endpoint=endpoint)
        assert digest(stream.steps(100)) == digest(daemon.stream(batch_size=1000).steps(100))


def peak_memory(daemon):
    lines = Path(f"/proc/{daemon.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmPeak"))


GARBAGE = {
    "empty": ([b""], "one msgpack map"),
    "text": ([b"GET / HTTP/1.1\r\n"], "one msgpack map"),
    "huge array": ([b"\xdd\xff\xff\xff\xff"], "one msgpack map"),
    "huge map in a map": ([b"\x81\xa1a\xdf\x7f\xff\xff\xff"], "one msgpack map"),
    "deep": ([b"\x81\xa1a" + b"\x91" * 60_000 + b"\x00"], "one msgpack map"),
    "bad text": ([b"\x81\xa2op\xa1\xff"], "UTF-8"),
    "many frames": ([b"x"] * 5000, "one frame"),
    "too long": ([b"x" * 270_000], "the limit is 256 KiB"),
    "protocol": ([msgpack.packb({"protocol": 99, "op": "status"})], "speaks protocol 1, not 99"),
    "op": ([msgpack.packb({"protocol": 1, "op": "stats"})], "the nearest is 'status'"),
    "types": ([msgpack.packb({"protocol": 1, "op": "open", "dataset": [1]})], "must be text"),
}


@pytest.mark.parametrize("name", GARBAGE)
def test_garbage_gets_an_error_and_the_daemon_serves_on(daemon, connect, name):
    peer, before = connect(daemon), peak_memory(daemon)
    frames, message = GARBAGE[name]
    peer.socket.send_multipart(frames)
    assert message in peer.receive()["message"]
    assert peer.open(0, batch_size=1)["type"] == "opened"
    assert SANITIZED or peak_memory(daemon) - before < 2**30


def test_random_requests_are_each_answered(daemon, connect):
    peer, r = connect(daemon), random.Random(0)
    values = [None, True, -1, 0, 3, 2**63 - 1, 2**64 - 1, 0.5, math.nan, "", "all", "user", [], {}]
    state = daemon.stream(batch_size=1).state_dict()
    names = ["split", "batch_size", "seed", "rank", "world_size", "negatives", "drop_last"]
    for token in range(1, 600):
        fields = {
            "options": {"batch_size": 4, r.choice(names): r.choice(values)},
            "state": state | {r.choice(list(state)): r.choice(values)},
            "name": "user",
        }
        fields[r.choice([*fields, "start", "fingerprint", "none", "none"])] = r.choice(values)
        peer.send(r.choice(["open", "open", "lookup", "info"]), token, dataset="data", **fields)
        assert peer.receive()["token"] == token


def test_raw_bytes_on_the_socket_disturb_no_stream(daemon):
    r = random.Random(0)
    stream, expected = daemon.stream(batch_size=64), digest(daemon.stream(batch_size=64).steps(300))
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00NULL" + bytes(48)
    batches = []
    for trial in range(300):
        with socket.socket(socket.AF_UNIX) as raw, contextlib.suppress(ConnectionError):
            raw.connect(str(daemon.socket))
            raw.sendall(greeting[: (0, 1, 10, 12, 64)[trial % 5]] + r.randbytes(r.randrange(2000)))
        batches += stream.steps(1)
    assert digest(batches) == expected and daemon.status()


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        ("date", {}, "unknown dataset 'date'; the nearest is 'data'"),
        ("data", {"split": "validation"}, "no split 'validation'; the nearest is 'valid'"),
        ("data", {"negative": 1}, "unknown option 'negative'; the nearest is 'negatives'"),
        ("data", {"batch_size": 0}, "batch_size must be a whole number, from 1"),
        ("data", {"batch_size": 2.5}, "batch_size must be a whole number"),
        ("data", {"rank": 2, "world_size": 2}, "rank 2 is not below world_size 2"),
        ("data", {"rank": -1, "world_size": 2}, "rank must be"),
        ("data", {"seed": 2**64}, "seed must be a whole number, from 0 to 2^63 - 1"),
        ("data", {"negatives": "all"}, "negatives must be a whole number"),
        ("data", {"batch_size": 10**8}, "larger than 256 MiB"),
        ("data", {"batch_size": 2**63 - 1}, "larger than 256 MiB"),
        ("data", {"split": "test", "negatives": 2**31 - 1}, "larger than 256 MiB"),
        ("data", {"negatives": "x" * 270_000}, "the limit is 256 KiB"),
        ("data", {"negatives": object()}, "cannot send the options"),
        ("\x1b[2J", {}, "unknown dataset '\\x1b[2J'"),
    ],
)
def test_a_wrong_request_is_explained(daemon, dataset, options, message):
    with pytest.raises(feederd.Error) as error:
        daemon.stream(dataset, **{"batch_size": 4} | options)
    assert message in str(error.value)
    assert len(list(daemon.stream(batch_size=4).steps(3))) == 3


def test_a_second_daemon_does_not_take_the_socket(daemon):
    pid = daemon.status()["pid"]
    result = run(FEEDERD, "-c", daemon.config)
    assert result.returncode == 1 and "another feederd is serving this socket" in result.stderr
    assert daemon.status()["pid"] == pid
    assert run(FEEDERD, "-c", daemon.config).returncode == 1  # the lock is still there


def test_a_file_or_another_programs_socket_is_left_alone(daemon):
    file, taken = daemon.folder / "notes", daemon.folder / "taken"
    file.write_text("mine")
    with socket.socket(socket.AF_UNIX) as other:
        other.bind(str(taken))
        other.listen()
        for path, message in ((file, "is not a socket"), (taken, "another program")):
            result = run(FEEDERD, "-c", daemon.config, "--listen", f"ipc://{path}")
            assert result.returncode == 1 and message in result.stderr
    assert file.read_text() == "mine" and taken.exists()


@pytest.mark.parametrize(("keys", "mode"), [({}, 0o660), ({"socket_mode": "0600"}, 0o600)])
def test_socket_mode(start, datasets, keys, mode):
    daemon = start(datasets, **keys)
    daemon.info()
    assert stat.S_IMODE(os.stat(daemon.socket).st_mode) == mode
