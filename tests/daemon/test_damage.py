"""Index files that are overwritten, cut short, deleted or mixed up while a daemon serves them."""

import fcntl
import json
import os
import re
import resource
import shutil
import struct
import threading
import time

import pytest

import feederd
from models.interactions import synthetic_rows
from models.table import as_parquet, table_keys
from support.batches import digest
from support.clients import Peer
from support.programs import BUILD, FEEDERD, run, wait_for
from support.ratings import keys_for, write_ratings

ROWS = synthetic_rows(users=600)
BIG = {"batch_size": 20_000, "negatives": 200}  # so that a client is only a few batches ahead
NO_LEASES = {"LD_PRELOAD": str(BUILD / "tests/no_leases.so")}


@pytest.fixture
def serve(start, tmp_path):
    """Starts a daemon on a file, with its `index`, and a refresh(n) that drops the first n rows."""

    def serve(**options):
        daemon = start({"data": keys_for(write_ratings(tmp_path / "r.csv", ROWS))}, **options)
        daemon.first = daemon.info()["fingerprint"]
        (daemon.index,) = daemon.cache.glob("*.index")

        def refresh(dropped):
            write_ratings(tmp_path / "r.csv", ROWS[dropped:])
            return daemon.reload()["datasets"][0]

        daemon.refresh = refresh
        return daemon

    return serve


@pytest.fixture
def other_index(start, tmp_path):
    """A sound index of the same source file, with other settings. Call it after serve."""

    def other_index():
        other = start({"data": keys_for(tmp_path / "r.csv", min_rating=3)})
        other.info()
        return next(other.cache.glob("*.index"))

    return other_index


def zero_the_pairs(file):
    """Leaves the file's size, its header and its directory alone."""
    content = file.read()
    (directory_offset,) = struct.unpack_from("=Q", content, 16)
    offset, size, *_ = json.loads(content[directory_offset:])["arrays"]["train.pairs"]
    file.seek(offset)
    file.write(bytes(size))


def scribble(path):
    with path.open("r+b") as file:
        zero_the_pairs(file)


HARMS = {
    "emptied": lambda path, _: os.truncate(path, 0),
    "halved": lambda path, _: os.truncate(path, path.stat().st_size // 2),
    "one byte short": lambda path, _: os.truncate(path, path.stat().st_size - 1),
    "copied over": lambda path, other: shutil.copyfile(other(), path),
    "copied over by itself": lambda path, _: path.write_bytes(path.read_bytes()),
    "scribbled on": lambda path, _: scribble(path),
}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("leases", [True, False], ids=["lease", "no lease"])
def test_harm_to_a_served_index_costs_only_a_pause(serve, other_index, harm, leases):
    daemon = serve(environment={} if leases else NO_LEASES)
    expected, users = digest(daemon.stream(**BIG).steps(60)), daemon.lookup("user")
    stream = daemon.stream(**BIG)
    batches = list(stream.steps(10))
    wait_for(lambda: all(s["ring_ready"] == s["ring_slots"] for s in daemon.status()["streams"]))
    HARMS[harm](daemon.index, other_index)
    if harm == "scribbled on" and not leases:
        daemon.reload()  # nothing else can find that
    assert daemon.lookup("user") == users
    assert digest(batches + list(stream.steps(50))) == expected
    assert daemon.info()["fingerprint"] == daemon.first
    assert harm == "copied over by itself" or re.search(
        "is damaged|rebuilding the cache", daemon.log
    )


def test_streams_stay_exact_while_their_index_is_overwritten_again_and_again(serve, other_index):
    daemon = serve()
    other = other_index()
    expected = [digest([batch]) for batch in daemon.stream(**BIG)]

    def overwrite():
        for _ in range(4):
            daemon.info()
            shutil.copyfile(other, daemon.index)

    harm = threading.Thread(target=overwrite)
    harm.start()
    while harm.is_alive():
        assert [digest([batch]) for batch in daemon.stream(**BIG)] == expected
    harm.join()


def test_a_file_that_was_only_opened_is_served_again_and_new_sources_stay_unread(serve, tmp_path):
    daemon = serve()
    write_ratings(tmp_path / "r.csv", ROWS[100:])
    daemon.index.open("r+b").close()
    assert daemon.info()["fingerprint"] == daemon.first
    assert "is sound" in daemon.log


@pytest.mark.parametrize("keeps_link", [True, False])
def test_a_file_is_not_served_while_a_writer_has_it_open(serve, keeps_link):
    daemon = serve()
    expected = digest(daemon.stream(**BIG).steps(20))
    if not keeps_link:
        next(daemon.cache.glob("*.version")).unlink()
    with daemon.index.open("r+b", buffering=0) as file:
        daemon.info()
        zero_the_pairs(file)
        assert digest(daemon.stream(**BIG).steps(20)) == expected


def test_a_stopped_trainer_does_not_keep_a_writer_waiting(serve):
    daemon = serve()
    peer = Peer(daemon.endpoint, rcvhwm=1)
    peer.open(100, **BIG)
    wait_for(lambda: daemon.status()["streams"][0]["waiting_for"] == "trainer")
    assert run("cp", "/dev/null", daemon.index, timeout=20).returncode == 0
    peer.socket.close()


def test_damage_that_a_reload_finds_ends_streams_even_if_no_rebuild_works(serve):
    daemon = serve(environment=NO_LEASES)
    stream = daemon.stream(**BIG, transport="socket")
    scribble(daemon.index)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (4000, resource.RLIM_INFINITY))
    daemon.reload()
    with pytest.raises(feederd.Error, match=r"failed to load.*free some space"):
        list(stream.steps(100))


def test_streams_leave_a_damaged_file_that_another_daemon_has_replaced(serve, start, tmp_path):
    daemon = serve(environment=NO_LEASES)
    expected = digest(daemon.stream(**BIG).steps(40))
    stream = daemon.stream(**BIG)
    wait_for(lambda: all(s["ring_ready"] == s["ring_slots"] for s in daemon.status()["streams"]))
    scribble(daemon.index)
    start({"data": keys_for(tmp_path / "r.csv")}, cache_dir=daemon.cache).info()
    daemon.reload()
    wait_for(lambda: not daemon.status()["streams"])
    assert digest(stream.steps(40)) == expected


def test_a_damaged_older_version_ends_its_streams_and_spares_the_latest(serve):
    daemon = serve()
    stream = daemon.stream(**BIG)
    latest = daemon.refresh(100)["fingerprint"]
    os.truncate(next(daemon.cache.glob(f"*{daemon.first}*")), 5000)
    with pytest.raises(feederd.DataChanged):
        list(stream.steps(100))
    assert len(list(daemon.stream(**BIG, fingerprint=latest).steps(5))) == 5


def test_daemons_on_one_cache_never_serve_each_others_infer_rows(start, tmp_path):
    log = tmp_path / "log"
    log.write_text("click,site\n1,a\n0,b\n")
    keys = {"kind": "clicks", "path": log, "label": "click", "categorical": ["site"]}

    def keys_with(name, rows):
        (tmp_path / name).write_text("site\n" + "a\n" * rows)
        return {"data": keys | {"infer_path": tmp_path / name}}

    daemons = []
    for name, rows in (("first", 2), ("second", 3)):
        daemons.append(start(keys_with(name, rows), cache_dir=tmp_path / "cache"))
        old = daemons[-1].info()["fingerprint"]
    log.write_text("click,site\n1,a\n0,b\n1,c\n")
    for daemon, rows in zip(daemons, (2, 3), strict=True):
        daemon.restart()
        with daemon.stream(split="infer", batch_size=1, fingerprint=old) as stream:
            assert stream.num_samples == rows

    # A third has never had that version. It can borrow the other splits, but not infer.
    third = start(keys_with("third", 4), cache_dir=tmp_path / "cache")
    assert third.stream(batch_size=1, fingerprint=old).num_samples == 2
    with pytest.raises(feederd.DataChanged, match="another infer_path"):
        third.stream(split="infer", batch_size=1, fingerprint=old)


# Clean-up


def test_old_files_go_while_another_dataset_is_loading(serve, tmp_path):
    daemon = serve(keep_versions="1s")
    os.mkfifo(tmp_path / "fifo")
    datasets = {"data": keys_for(write_ratings(tmp_path / "r.csv", ROWS[100:]))}
    daemon.configure(datasets | {"stuck": keys_for(tmp_path / "fifo")})
    daemon.restart()
    wait_for(lambda: not list(daemon.cache.glob(f"*{daemon.first}*")))
    assert daemon.status()["datasets"][1]["state"] == "loading"


def test_an_old_index_is_spared_while_its_dataset_waits_for_an_indexer(start, ratings):
    datasets = {f"data{n}": keys_for(ratings) for n in range(100)}
    datasets["last"] = keys_for(ratings, min_rating=2)
    daemon = start(datasets, indexers=1)
    daemon.info("last")
    daemon.stop()
    for path in daemon.cache.iterdir():
        os.utime(path, (0, 0))
    daemon.start()
    wait_for(lambda: daemon.status()["datasets"][-1]["state"] == "ready")
    assert daemon.status()["datasets"][-1]["cached"]


def test_deleting_a_version_frees_its_space_once_no_stream_uses_it(serve):
    daemon = serve()
    stream = daemon.stream(**BIG)
    daemon.refresh(100)
    next(daemon.cache.glob(f"*{daemon.first}*")).unlink()
    time.sleep(1.3)
    stream.set_epoch(5)
    stream.close()
    wait_for(lambda: len(daemon.open_indexes()) == 1)
    assert daemon.status()["datasets"][0]["older_versions"] == []


def test_open_versions_count_against_the_limit_on_descriptors(start, ratings):
    datasets = {f"data{n}": keys_for(ratings) for n in range(50)}
    daemon = start(datasets, prefix=["prlimit", "--nofile=100"])
    for name in datasets:
        daemon.info(name)
    streams = []
    with pytest.raises(feederd.Error, match="50 indexes open, all that its limit of 100"):
        streams.extend(daemon.stream("data0", batch_size=1) for _ in range(40))
    assert streams
    assert not any("error" in dataset for dataset in daemon.reload()["datasets"])


def test_an_indexer_says_that_it_waits_for_another_and_holds_up_no_other(serve, tmp_path, ratings):
    daemon = serve(indexers=1)
    daemon.stop()  # or its sweep could take the file before it is locked
    with open(f"{daemon.index}.tmp", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        datasets = {"data": keys_for(write_ratings(tmp_path / "r.csv", ROWS[100:]))}
        daemon.configure(datasets | {"other": keys_for(ratings)})
        daemon.start()
        wait_for(lambda: "waiting for another" in daemon.status()["datasets"][0]["progress"])
        daemon.info("other")
    assert daemon.info()["fingerprint"] != daemon.first


def test_parquet_is_read_after_the_programs_file_has_been_replaced(start, tmp_path):
    (tmp_path / "bin").mkdir()
    program = shutil.copy(FEEDERD, tmp_path / "bin")
    (tmp_path / "lib").symlink_to(BUILD / "lib")
    table = tmp_path / "table"
    table.write_bytes(as_parquet({"y": [1], "x": [2]}))
    in_place_of_program = ["sh", "-c", 'shift; exec "$0" "$@"', program]
    daemon = start({"data": table_keys(table)}, prefix=in_place_of_program)
    daemon.info()
    os.replace(shutil.copy(FEEDERD, tmp_path / "new"), program)
    table.write_bytes(as_parquet({"y": [1, 0], "x": [2, 3]}))
    assert daemon.reload()["datasets"][0]["rows"] == {"train": 2}
