"""Long runs, many streams, and the limits. Run by `make soak`, which prints the figures."""

import gc
import itertools
import os
import resource
import socket
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import feederd
from models.interactions import synthetic_rows
from support.batches import digest
from support.clients import Peer
from support.programs import DURATION, wait_for
from support.ratings import HEADER, keys_for, write_ratings
from support.samples import write_samples

STREAMS, EPOCHS = 10_000, 200
SHAPES = [
    ("ratings", {"batch_size": 4096}),
    ("ratings", {"batch_size": 64, "shape": "pairwise", "sampler": "popularity", "seen": True}),
    ("ratings", {"batch_size": 64, "split": "test"}),
    ("triples", {"batch_size": 8, "exclude": "known"}),
    ("clicks", {"batch_size": 8, "keep_negatives": 0.5}),
    ("pairs", {"batch_size": 8, "pad": "longest"}),
    ("tokens", {"batch_size": 8, "sequence_length": 16, "packing": "whole", "cu_seqlens": True}),
    ("libsvm", {"batch_size": 8, "layout": "sparse"}),
]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("soak")
    ratings = write_ratings(folder / "many", synthetic_rows(users=3000, items=900))
    return write_samples(folder) | {"ratings": keys_for(ratings), "data": keys_for(ratings)}


def memory_of(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def usage_of(pid):
    return memory_of(pid, "VmRSS"), len(os.listdir(f"/proc/{pid}/fd"))


def test_memory_and_descriptors_settle(start, datasets):
    daemon = start(datasets, tcp=True, idle_timeout="1s")
    trainer, numbers = daemon.stream("ratings", batch_size=1024), itertools.count()

    def work(streams, epochs):
        """Streams are dropped unclosed, at every stage, over both transports."""
        for number in itertools.islice(numbers, streams):
            dataset, options = SHAPES[number % len(SHAPES)]
            endpoint = daemon.tcp if number % 2 else daemon.endpoint
            list(
                daemon.stream(dataset, endpoint=endpoint, job=f"job{number}", **options).steps(
                    number % 5 * 3
                )
            )
            if number % 500 == 0:
                daemon.reload()
        for _ in range(epochs):
            assert sum(batch.global_valid for batch in trainer) == trainer.num_samples

    def settled():
        wait_for(lambda: daemon.status()["ring_memory"]["reserved"] == 0)
        time.sleep(3)  # for jemalloc to hand pages back
        gc.collect()
        return (*usage_of(daemon.process.pid), *usage_of(os.getpid()))

    work(2000, 20)
    before, began, rounds = settled(), time.monotonic(), 0
    while rounds < 10 or time.monotonic() - began < DURATION:
        work(STREAMS // 10, EPOCHS // 10)
        rounds += 1
    after = settled()
    print(f"\n{rounds * STREAMS // 10:,} streams and {rounds * EPOCHS // 10} epochs")
    for who, at in (("daemon", 0), ("client", 2)):
        print(
            f"{who}: {before[at] / 1e6:.1f} to {after[at] / 1e6:.1f} MB,"
            f" {before[at + 1]} to {after[at + 1]} descriptors"
        )
    assert all(end <= 1.05 * begin for begin, end in zip(before, after, strict=True))


def test_512_streams_of_several_kinds_all_progress_within_ring_memory(start, datasets, daemon):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    crowded = start(datasets, ring_memory="128M", max_streams=512)
    expected = [digest(daemon.stream(dataset, **options).steps(200)) for dataset, options in SHAPES]
    for name in datasets:
        crowded.info(name)
    before = memory_of(crowded.process.pid, "VmRSS")
    shapes = list(itertools.islice(itertools.cycle(enumerate(SHAPES)), 512))
    streams = [crowded.stream(dataset, **options) for _, (dataset, options) in shapes]
    with pytest.raises(feederd.Error, match=r"max_streams \(512\)"):
        crowded.stream(batch_size=1)
    for stream, (shape, _) in zip(streams, shapes, strict=True):
        assert digest(stream.steps(200)) == expected[shape]
    rings, grown = crowded.status()["ring_memory"], memory_of(crowded.process.pid, "VmHWM") - before
    print(f"\n512 streams: the daemon grew by {grown / 2**20:.0f} MiB, with 128 for rings")
    assert (
        rings["reserved"] + rings["lent"] <= rings["limit"]
        and grown < rings["limit"] + 512 * 96_000
    )


@pytest.fixture
def capped(start, tmp_path):
    """Starts a daemon whose processes each have so many MB of data, and 120 s of CPU."""

    def capped(datasets, megabytes, *more):
        return start(datasets, prefix=["prlimit", f"--data={megabytes << 20}", "--cpu=120", *more])

    return capped


def refused(call, *arguments, **options):
    began = time.monotonic()
    with pytest.raises(feederd.Error) as error:
        call(*arguments, **options)
    print(f"\nrefused in {time.monotonic() - began:.2f} s: {error.value}")
    return str(error.value)


def test_the_limit_on_descriptors(capped, datasets):
    daemon = capped({"data": datasets["data"]}, 900, "--nofile=100")
    streams = [daemon.stream(batch_size=8) for _ in range(60)]
    assert "limit of 100 file descriptors" in refused(daemon.stream, batch_size=8)
    with ExitStack() as stack:  # connections that ask for nothing use up the rest
        for _ in range(100):
            stack.enter_context(socket.socket(socket.AF_UNIX)).connect(str(daemon.socket))
        wait_for(lambda: usage_of(daemon.process.pid)[1] == 100)
        assert len(list(streams[0].steps(50_000))) == 50_000
    assert len(daemon.status()["streams"]) == 60


def test_the_limits_on_a_request_a_batch_and_an_epoch(capped, datasets):
    daemon = capped(datasets, 1400)
    daemon.info()
    peer = Peer(daemon.endpoint)
    for padding, reply in ((262_000, "info"), (263_000, "error")):
        peer.send("info", dataset="data", padding="x" * padding)
        assert peer.receive()["type"] == reply
    peer.socket.close()
    rows = 2**28 // 13 - 20
    assert "256 MiB" in refused(daemon.stream, batch_size=rows + 20)
    with daemon.stream(batch_size=rows, negatives=600) as stream:
        assert next(iter(stream))["valid"].all()
    with daemon.stream("pairs", batch_size=8, pairs=2**62) as stream:
        stream.load_state_dict(stream.state_dict() | {"position": 2**62 - 11})
        assert [batch.global_valid for batch in stream] == [8, 3]
    assert "pairs must be" in refused(daemon.stream, "pairs", batch_size=8, pairs=2**62 + 1)


def test_the_limits_on_a_record_and_on_ids(capped, tmp_path):
    for name, size in (("within", 2**26 - 20), ("past", 2**26 + 2**20)):
        (tmp_path / name).write_text(f"{HEADER}{'u' * size},1,1,1\n")
    with (tmp_path / "endless").open("w") as endless:
        endless.write(f'{HEADER}1,1,1,1\n"')
        endless.truncate(2**40)
    (tmp_path / "log").write_text("click,x\n1,a\n")
    (tmp_path / "sparse").write_text(f"1 {2**31 - 2}:1\n")
    (tmp_path / "wider").write_text(f"1 {2**31 - 1}:1\n")
    datasets = {name: keys_for(tmp_path / name) for name in ("within", "past", "endless")}
    datasets |= {name: {"kind": "table", "path": tmp_path / name} for name in ("sparse", "wider")}
    datasets["log"] = {"kind": "clicks", "path": tmp_path / "log", "hashed": {"x": 2**31 - 1}}
    daemon = capped(datasets, 900)
    assert "64 MiB" in refused(daemon.info, "past") and "64 MiB" in refused(daemon.info, "endless")
    assert len(daemon.lookup("user", "within")[0]) == 2**26 - 20
    assert daemon.info("log")["wide_dim"] == 2**31 and "wider:1" in refused(daemon.info, "wider")
    assert next(iter(daemon.stream("sparse", batch_size=1, layout="sparse")))["indices"] == [
        2**31 - 2
    ]
    assert "256 MiB" in refused(daemon.stream, "sparse", batch_size=1)
