"""Indexes that are not in memory: which of their pages are read, and what operators are shown.

The tests drop only their own indexes from the page cache, and skip where that cannot be done.
"""

import ctypes
import json
import mmap
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.batches import digest
from support.daemons import fetch
from support.programs import BUILD, FEEDERD, free_port, run, wait_for

PAGE = mmap.PAGESIZE
ROWS = 60_000


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return str(path)


def write_digits(path, rows, columns):
    text = np.full((rows, 2 * columns), ord(","), np.uint8)
    text[:, ::2] = np.random.default_rng(0).integers(ord("1"), ord("9"), (rows, columns))
    text[:, -1] = ord("\n")
    text.tofile(path)
    return str(path)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cold")
    rng = np.random.default_rng(0)
    words = [f"w{number}" for number in rng.integers(1000, size=ROWS + 100)]
    ids = rng.integers(8, 1000, ROWS + 200).tolist()

    def text(row):
        return " ".join([f"r{row}", *words[row : row + 10 + row % 50]])

    def document(row):
        tokens = ids[row : row + 5 + row % 150]
        return json.dumps({"input_ids": tokens, "labels": [-100, *tokens[1:]]})

    def sparse(row):
        features = " ".join(f"{7 * i}:1" for i in range(1 + row % 40))
        return f"1 qid:{row % (ROWS // 4)} {features}"

    dense = [f"d{number}" for number in range(30)]
    log = (f"{row % 4 // 3},{row % 9}{',1' * len(dense)}" for row in range(ROWS))
    texts = (f"{text(row)},c{row % 50}" for row in range(ROWS))
    triplets = (f"{text(row)} a,{text(row)} b,{text(row)} c" for row in range(ROWS))
    triples = (f"{row % 997}\t{row % 13}\t{row // 50}" for row in range(10 * ROWS))
    table = {"kind": "table", "path": write_digits(folder / "table.csv", ROWS, 63)}
    return {
        "table": table,
        "other": {"kind": "table", "path": write_digits(folder / "other.csv", ROWS // 2, 63)},
        "sparse": {"kind": "table", "path": write_lines(folder / "s", map(sparse, range(ROWS)))},
        "clicks": {
            "kind": "clicks",
            "path": write_lines(folder / "log.csv", [",".join(["click", "site", *dense]), *log]),
            "label": "click",
            "categorical": ["site"],
            "dense": dense,
        },
        "tokens": {
            "kind": "tokens",
            "path": write_lines(folder / "tokens.jsonl", map(document, range(ROWS))),
            "eos": 7,
        },
        "texts": {
            "kind": "pairs",
            "path": write_lines(folder / "texts.csv", ["text,category", *texts]),
            "text": "text",
            "category": "category",
            "tokenizer": "whitespace",
        },
        "triplets": {
            "kind": "pairs",
            "path": write_lines(folder / "triplets.csv", ["a,b,c", *triplets]),
            "left": "a",
            "right": "b",
            "negative": "c",
            "tokenizer": "whitespace",
        },
        "graph": {"kind": "triples", "path": write_lines(folder / "graph.tsv", triples)},
    }


@pytest.fixture(scope="module")
def warm(start_for_module, datasets):
    """A daemon with indexes of its own, which stay in memory."""
    return start_for_module(datasets)


def resident_pages(path):
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as mapped:
        flags = np.zeros(-(-len(mapped) // PAGE), np.uint8)
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapped))
        arguments = map(ctypes.c_size_t, (address, len(mapped), flags.ctypes.data))
        assert ctypes.CDLL(None).mincore(*arguments) == 0
    return set(np.flatnonzero(flags & 1).tolist())


def evict(path):
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    if len(resident_pages(path)) * PAGE > path.stat().st_size / 2:
        pytest.skip("this file system keeps its files in memory")


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def start_cold(start, datasets, cache, tmp_path):
    """Starts a daemon whose indexes are not in memory, and whose advice to the kernel is logged."""

    def start_cold(*names, **server):
        log = tmp_path / "advice"
        log.touch()
        environment = {"LD_PRELOAD": str(BUILD / "tests/log_advice.so"), "ADVICE_LOG": str(log)}
        served = {name: datasets[name] for name in names}
        daemon = start(served, environment=environment, cache_dir=cache, **server)
        daemon.indexes = [index_of(daemon, name) for name in names]
        wait_for(lambda: not children_of(daemon))
        for index in daemon.indexes:
            evict(index)
        daemon.requests = lambda: [
            tuple(map(int, line.split())) for line in log.read_text().splitlines()
        ]
        return daemon

    return start_cold


def index_of(daemon, dataset):
    fingerprint = daemon.fingerprint(dataset)
    return next(daemon.cache.glob(f"*-{fingerprint}.version"))


def children_of(daemon):
    return Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children").read_text()


def pages_of(requests):
    return {page for at, size in requests for page in range(at // PAGE, (at + size) // PAGE)}


TOKENS = {"sequence_length": 64}
SHUFFLED = {
    "table": ("table", {}),
    "sparse": ("sparse", {"layout": "sparse"}),
    "groups": ("sparse", {"shape": "groups", "max_length": 2}),
    "clicks": ("clicks", {}),
    "sampled-clicks": ("clicks", {"keep_negatives": 0.5}),
    "concat": ("tokens", TOKENS | {"shift": True}),
    "whole": ("tokens", TOKENS | {"packing": "whole"}),
    "unpacked": ("tokens", TOKENS | {"packing": "none"}),
    "items": ("texts", {"shape": "items"}),
    "drawn-pairs": ("texts", {"pairs": ROWS}),
    "triplets": ("triplets", {}),
    "triples": ("graph", {"negatives": 2, "weights": True}),
    "mixture": ({"table": 1, "other": 2}, {}),
}


@pytest.mark.parametrize(("dataset", "options"), SHUFFLED.values(), ids=SHUFFLED)
def test_every_page_of_a_shuffled_row_is_asked_for_ahead(start_cold, warm, dataset, options):
    """One rank of many has few rows, and so needs only a small part of the index."""
    daemon = start_cold(*([dataset] if isinstance(dataset, str) else dataset), index_memory="1M")
    with warm.stream(dataset, batch_size=1, **options) as stream:
        options = options | {"batch_size": 4, "rank": 3, "world_size": stream.num_samples // 8}

    # Planning reads some pages, and those around them. A first stream gets that over with.
    with daemon.stream(dataset, **options) as first:
        next(first.steps())
        for index in daemon.indexes:
            evict(index)
        before = [resident_pages(index) for index in daemon.indexes]
        with daemon.stream(dataset, seed=1, **options) as stream:
            given = digest(stream.steps(16))
            assert all(listed["beyond_memory"] for listed in daemon.status()["streams"])
        after = [resident_pages(index) for index in daemon.indexes]
    asked = pages_of(daemon.requests())
    for index, old, new in zip(daemon.indexes, before, after, strict=True):
        assert new - old and new - old <= asked
        assert len(new - old) * PAGE < index.stat().st_size / 2
    with warm.stream(dataset, seed=1, **options) as stream:
        assert given == digest(stream.steps(16))


def test_a_small_row_takes_about_one_page(start_cold):
    daemon = start_cold("table", index_memory="1M")
    with daemon.stream("table", batch_size=10, rank=0, world_size=ROWS // 10) as stream:
        list(stream.steps(10))
    assert {size for _, size in daemon.requests()} <= {PAGE, 2 * PAGE}


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("table", {"shuffle": False}),
        ("table", {"shuffle_block": 512, "shuffle_window": 4}),
        ("sparse", {"shuffle_block": 1024, "shuffle_window": 2}),
        ("tokens", TOKENS | {"shuffle_block": 2048, "shuffle_window": 2}),
        ({"table": 1, "other": 2}, {"shuffle_block": 512, "shuffle_window": 2}),
    ],
)
def test_neighbours_are_asked_for_in_large_requests(start_cold, warm, dataset, options):
    daemon = start_cold(*([dataset] if isinstance(dataset, str) else dataset), index_memory="6M")
    with daemon.stream(dataset, batch_size=500, **options) as stream:
        given = digest(stream)
    sizes = [size for _, size in daemon.requests()]
    assert sum(size for size in sizes if size >= 32 << 10) > 0.8 * sum(sizes)
    assert len(pages_of(daemon.requests())) * PAGE > 0.85 * daemon.indexes[0].stat().st_size
    with warm.stream(dataset, batch_size=500, **options) as stream:
        assert given == digest(stream)


def test_windows_that_do_not_fit_are_read_row_by_row(start_cold):
    daemon = start_cold("table", index_memory="6M")
    with daemon.stream("table", batch_size=500, shuffle_block=512) as stream:
        next(stream.steps())
    assert max(size for _, size in daemon.requests()) <= 2 * PAGE
    assert "lower shuffle_block or shuffle_window" in daemon.log


def test_an_index_that_fits_is_left_to_the_kernel(start_cold, warm):
    """Reading around each missing page warms it far sooner than reading rows would."""
    daemon = start_cold("table")
    with daemon.stream("table", batch_size=5000) as stream:
        given = digest(stream)
        (listed,) = daemon.status()["streams"]
    assert not listed["beyond_memory"] and not daemon.requests()
    assert 0.8 < listed["disk_bytes_read"] / daemon.indexes[0].stat().st_size < 1.1
    with warm.stream("table", batch_size=5000) as stream:
        assert given == digest(stream)
        assert warm.status()["streams"][0]["disk_bytes_read"] == 0


def test_streams_may_end_while_they_read_ahead(start_cold):
    daemon = start_cold("sparse", index_memory="1M")
    for seed in range(40):
        daemon.stream("sparse", batch_size=2000, seed=seed).close()
    wait_for(lambda: not daemon.status()["streams"])
    with daemon.stream("sparse", batch_size=2000):
        daemon.stop()


LIMIT = 48 << 20


@pytest.fixture
def cgroup():
    """A cgroup below this process's own, with LIMIT bytes of memory."""
    own = re.search(r"^\d+:memory:/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    parent = own and Path("/sys/fs/cgroup/memory", own[1])
    if not parent or not os.access(parent, os.W_OK):
        pytest.skip("this needs to make a cgroup of version 1")
    folder = parent / f"feederd-test-{os.getpid()}"
    folder.mkdir()
    try:
        (folder / "memory.limit_in_bytes").write_text(str(LIMIT))
        yield folder
    finally:
        wait_for(lambda: not (folder / "tasks").read_text())
        folder.rmdir()


@pytest.mark.parametrize("index_memory", [None, "1G"])
def test_top_names_the_disk(cgroup, start, tmp_path, index_memory):
    """With too high an index_memory, the daemon finds out by how much it has read."""
    datasets = {"data": {"kind": "table", "path": write_digits(tmp_path / "t.csv", 600_000, 63)}}
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"server": {"cache_dir": str(tmp_path)}, "datasets": datasets}))
    assert run(FEEDERD, "-c", config, "--index").returncode == 0
    evict(next(tmp_path.glob("*.index")))
    prefix = ["sh", "-ec", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]
    address = f"127.0.0.1:{free_port()}"
    server = {"cache_dir": tmp_path, "metrics": address, "index_memory": index_memory}
    daemon = start(datasets, prefix=prefix, **server)
    daemon.info()
    assert daemon.status()["index_memory"] == (1 << 30 if index_memory else LIMIT)

    command = [BUILD / "bin/feederctl", "-e", daemon.endpoint, "bench", "data", "batch_size=256"]
    with subprocess.Popen([*command, "seconds=600"]) as trainer:
        try:
            wait_for(lambda: any(s["beyond_memory"] for s in daemon.status()["streams"]))
            heading = r"data train: \d+ samples/s, .* from the disk; bottleneck: feeder \(disk\)"
            wait_for(lambda: re.search(heading, daemon.ctl("top").stdout))
            (listed,) = daemon.status()["streams"]
        finally:
            trainer.kill()
    assert listed["disk_wait_share"] > 0 and listed["disk_bytes_per_second"] > 0
    metrics = dict(re.findall(r"^feederd_disk_(\w+)\S+ (.*)", fetch(address, "/metrics")[1], re.M))
    assert float(metrics["read_bytes_total"]) >= listed["disk_bytes_read"] > 0
    assert float(metrics["wait_seconds_total"]) > 0
