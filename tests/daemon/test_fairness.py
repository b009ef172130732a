"""Costly streams, ragged streams and many datasets take no more than their share."""

import fcntl
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from models.interactions import synthetic_rows
from models.table import table_keys
from models.triples import SPLITS, split_keys
from support.batches import digest
from support.clients import DRIVERS, Driver, Peer
from support.programs import children_of, python, wait_for
from support.ratings import keys_for, write_ratings

COSTLY = {"split": "test", "sampler": "popularity", "negatives": 1000}
ENDLESS = COSTLY | {"batch_size": 50_000}  # one batch takes the better part of a minute


@pytest.fixture(scope="module")
def many_users(tmp_path_factory):
    rows = [(user, (user + i) % 50_000, 1, i) for user in range(60_000) for i in range(2)]
    return {"data": keys_for(write_ratings(tmp_path_factory.mktemp("many") / "r.csv", rows))}


def rows_sent(daemon, batch_size):
    (stream,) = [s for s in daemon.status()["streams"] if s["batch_size"] == batch_size]
    return stream["samples_sent"]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_light_stream_runs_epochs_within_one_costly_batch(start, many_users, threads, transport):
    daemon = start(many_users, threads=threads)
    with daemon.stream(**ENDLESS), daemon.stream(batch_size=1024) as light:
        for epoch in range(1, 4):
            light.set_epoch(10 * epoch)  # an open does not wait either
            assert sum(batch.global_valid for batch in light) == light.num_samples
        assert rows_sent(daemon, ENDLESS["batch_size"]) == 0


@pytest.mark.parametrize("ending", ["closed", "killed"])
def test_the_work_of_a_stream_that_has_ended_is_dropped(start, many_users, ending):
    daemon = start(many_users, threads=1)
    code = f"import feederd, sys\nwith feederd.Stream('data', endpoint=sys.argv[1], **{ENDLESS}):"
    with python(code + " print(); input()", daemon.endpoint, stdin=-1) as trainer:
        trainer.stdout.readline()
        assert daemon.status()["ring_memory"]["reserved"] > 0
        if ending == "killed":
            trainer.kill()
        trainer.communicate("\n")
    # A slot's memory is held for as long as a worker has it.
    wait_for(lambda: daemon.status()["ring_memory"]["reserved"] == 0, 8)


def test_a_batch_that_several_threads_fill_has_the_rows_of_small_ones(start, many_users):
    daemon = start(many_users, threads=4)
    for options, rows in (
        (COSTLY | {"negatives": 100}, 3000),
        ({"shape": "pairwise", "negatives": 300, "seen": True, "history": 3}, 30_000),
    ):
        (whole,) = daemon.stream(batch_size=rows, **options).steps(1)
        parts = list(daemon.stream(batch_size=10, **options).steps(rows // 10))
        for name in whole.keys() - {"seen_offsets"}:
            assert np.array_equal(whole[name], np.concatenate([part[name] for part in parts]))


# Batches that vary in size


def test_64_ranks_that_rank_against_all_of_fb15k_237_fit_ring_memory(start, public_data):
    folder = public_data / "triples/fb15k-237"
    keys = split_keys({split: folder / f"{split}.txt" for split in SPLITS})
    daemon = start({"data": keys}, idle_timeout="1h")
    options = {"negatives": "all", "batch_size": 4096, "world_size": 64}
    streams = [daemon.stream(rank=rank, **options) for rank in range(64)]
    rows = sum(int(batch["valid"].sum()) for stream in streams for batch in stream)
    assert rows == 272_115
    assert len(daemon.status()["streams"]) == 64


LENGTHS = [3] * 40_000
LENGTHS[7_501:7_800] = [900] * 299  # so that bundles overflow
LENGTHS[20_601] = 150_000  # and these do not fit a slot by themselves
LENGTHS[20_602] = 200_000
LENGTHS[33_999] = 400_000


@pytest.fixture(scope="module")
def skewed(start_for_module, tmp_path_factory):
    """Row r of the table has the value r in its first LENGTHS[r] features."""
    path = tmp_path_factory.mktemp("skewed") / "rows.libsvm"
    lines = (" ".join(f"{i}:{row}" for i in range(length)) for row, length in enumerate(LENGTHS))
    path.write_text("".join(f"1 {line}\n" for line in lines))
    return start_for_module({"data": table_keys(path)}, ring_memory="64M", max_streams=256)


def first_slot_size(daemon, **options):
    """This asks the reply to the open. By the time of a status, filling ahead may have grown it."""
    daemon.info()
    peer = Peer(daemon.endpoint)
    with peer.socket:
        return peer.open(0, **options)["bundle_size"]


@pytest.mark.parametrize("batch_size", [7, 500])
def test_slots_start_smaller_than_a_rare_large_batch(skewed, batch_size):
    size = first_slot_size(skewed, batch_size=batch_size, layout="sparse", shuffle=False)
    assert size < 8 * max(LENGTHS)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("batch_size", [7, 500])
def test_slots_grow_for_a_rare_large_batch(skewed, shuffle, batch_size, transport):
    with skewed.stream(batch_size=batch_size, layout="sparse", shuffle=shuffle) as stream:
        for _ in range(2):
            batches = list(stream)
            rows = np.concatenate([batch["row"][batch["valid"]] for batch in batches])
            assert sorted(rows) == list(range(len(LENGTHS)))
            values = np.concatenate([batch["values"] for batch in batches])
            assert np.array_equal(values, np.repeat(rows, np.array(LENGTHS)[rows]))


@pytest.mark.parametrize("language", DRIVERS)
def test_each_client_goes_through_a_change_of_slots(skewed, language, transport):
    options = {"batch_size": 500, "layout": "sparse", "shuffle": False}
    with Driver(language) as client, skewed.stream(**options) as expected:
        client.open(skewed, **options, transport=transport).assert_follows(expected, 80)


def test_a_client_that_cannot_follow_a_change_of_slots_is_asked_to_reopen(skewed):
    skewed.info()
    peer = Peer(skewed.endpoint)
    opened = peer.open(900, batch_size=500, layout="sparse", shuffle=False)
    while (reply := peer.receive())["type"] == "data":
        assert len(reply["payload"]) <= opened["bundle_size"]
    assert reply["code"] == "gone"
    peer.socket.close()


def test_a_stream_that_grows_keeps_its_version_and_waits_for_room(start, skewed, transport):
    datasets = json.loads(skewed.config.read_text())["datasets"]
    daemon = start(datasets, ring_memory="7M")  # the largest batch has 3.2 MB
    options = {"batch_size": 7, "layout": "sparse", "shuffle": False}
    stream = daemon.stream(**options)
    other = daemon.stream(**options | {"batch_size": 40_000}, select=["row", "label"])
    daemon.configure({"renamed": datasets["data"]})
    daemon.reload()
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(digest, stream)
        wait_for(lambda: any(s["ring_slots"] == 0 for s in daemon.status()["streams"]))
        other.close()
        assert reading.result() == digest(skewed.stream(**options))


def test_one_long_text_does_not_size_every_slot(start, tmp_path):
    texts = [(f"word {i}", f"c{i % 2}") for i in range(20_000)]
    texts[10_101] = ("long " * 5000, "c0")
    (tmp_path / "texts").write_text("text,category\n" + "".join(f"{t},{c}\n" for t, c in texts))
    keys = {"kind": "pairs", "path": tmp_path / "texts", "text": "text", "category": "category"}
    daemon = start({"data": keys})
    options = {"shape": "items", "pad": "longest", "max_length": 5000, "shuffle": False}
    assert first_slot_size(daemon, batch_size=100, **options) < 100 * 5000 * 4
    with daemon.stream(batch_size=100, **options) as stream:
        widths = [batch["tokens"].shape[1] for batch in stream]
    assert widths == [2] * 101 + [5000] + [2] * 98


# Indexers


def test_no_more_indexers_run_at_once_than_allowed(start, ratings):
    datasets = {f"data{n}": keys_for(ratings, min_user_items=n % 5) for n in range(30)}
    daemon = start(datasets, indexers=2)
    counts = []

    def has_loaded():
        counts.append(len(children_of(daemon.process.pid)))
        return not any("progress" in dataset for dataset in daemon.status()["datasets"])

    wait_for(has_loaded)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.status()["reloads"])
    wait_for(has_loaded)
    assert 1 <= max(counts) <= 2
    assert {dataset["state"] for dataset in daemon.status()["datasets"]} == {"ready"}


def test_an_indexer_that_waits_for_a_pipe_holds_up_no_other(start, ratings, tmp_path):
    for name in "ab":
        os.mkfifo(tmp_path / name)
    datasets = {name: keys_for(tmp_path / name) for name in "ab"} | {"data": keys_for(ratings)}
    daemon = start(datasets, indexers=1)
    daemon.info()
    for name in "ba":
        write_ratings(tmp_path / name, synthetic_rows())
        assert daemon.info(name) == daemon.info()


def test_a_cached_dataset_does_not_wait_for_builds(start, ratings, tmp_path):
    daemon = start({"data": keys_for(ratings)}, indexers=2)
    daemon.info()
    slow = write_ratings(tmp_path / "slow.csv", synthetic_rows())
    builds = {f"slow{n}": keys_for(slow, min_user_items=n) for n in range(2)}
    daemon.configure(builds | {"again": keys_for(ratings)})
    with slow.open() as held:  # whoever else opens it waits for this lease to end
        fcntl.fcntl(held, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored, unlike SIGIO
        fcntl.fcntl(held, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: fcntl.fcntl(held, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
        daemon.info("again")
        wait_for(lambda: "waiting for its turn" in daemon.status()["datasets"][1]["progress"])
        assert daemon.status()["datasets"][0]["state"] == "loading"
    daemon.info("slow1")


def test_a_dataset_that_a_client_waits_for_goes_first_and_a_stop_ends_the_queue(start, ratings):
    daemon = start({f"data{n}": keys_for(ratings) for n in range(400)}, indexers=1)
    daemon.info("data399")
    queued = daemon.status()["datasets"][398]
    assert queued["state"] == "loading" and "waiting for its turn" in queued["progress"]
    daemon.stop()


def test_a_reload_that_changes_nothing_leaves_streams_and_files_as_they_are(start, datasets):
    daemon = start(datasets)
    stream = daemon.stream(batch_size=64)
    list(stream.steps(3000))
    (before,) = daemon.status()["streams"]
    for _ in range(3):
        daemon.reload()
    wait_for(lambda: len(daemon.open_indexes()) == 1)
    assert daemon.status()["streams"][0]["samples_sent"] >= before["samples_sent"]
