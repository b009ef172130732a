"""New data while jobs run: reloads, versions, the cache's old files, and the job guard."""

import errno
import os
import signal
import threading

import pytest

import feederd
from models.interactions import synthetic_rows
from models.triples import synthetic_graph, write_graph
from support.batches import digest
from support.clients import assert_same, c_stream
from support.programs import python, wait_for
from support.ratings import keys_for, write_ratings

ROWS = synthetic_rows()
BIG = {"batch_size": 20_000, "negatives": 200}  # so that a client is only a few batches ahead


@pytest.fixture
def nightly(start, tmp_path):
    """Starts a daemon on a file. It has refresh(n), which drops the file's first n rows."""

    def nightly(**server):
        daemon = start({"data": keys_for(write_ratings(tmp_path / "r.csv", ROWS))}, **server)
        daemon.refresh = lambda dropped: write_ratings(tmp_path / "r.csv", ROWS[dropped:])
        daemon.first = daemon.info()["fingerprint"]
        return daemon

    return nightly


def fingerprint_in_a_new_process(daemon):
    code = "import feederd, sys; print(feederd.info('data', endpoint=sys.argv[1])['fingerprint'])"
    with python(code, daemon.endpoint) as process:
        return process.stdout.read().strip()


def test_a_trainer_runs_through_new_data_a_broken_config_and_restarts(nightly):
    daemon = nightly()
    expected, users = digest(daemon.stream(**BIG).steps(150)), daemon.lookup("user")
    stream, config = daemon.stream(**BIG), daemon.config.read_text()
    with c_stream(daemon, batch_size=64) as ask:
        batches = list(stream.steps(30))
        daemon.refresh(100)
        assert daemon.reload()["datasets"][0]["older_versions"] == [daemon.first]
        second = fingerprint_in_a_new_process(daemon)
        batches += stream.steps(30)
        daemon.config.write_text(config.replace("threads", "treads"))
        assert "unknown key 'treads'" in daemon.reload()["config_error"]
        assert fingerprint_in_a_new_process(daemon) == second != daemon.first
        batches += stream.steps(30)
        daemon.config.write_text(config)
        daemon.restart()
        batches += stream.steps(30)
        daemon.refresh(200)
        daemon.kill()
        daemon.start()
        batches += stream.steps(30)
        assert digest(batches) == expected and daemon.lookup("user") == users
        assert_same(ask, daemon.stream(batch_size=64), 300)
    state = stream.state_dict()
    stream.close()
    assert daemon.info()["fingerprint"] not in (daemon.first, second)
    assert daemon.info(fingerprint=second)["fingerprint"] == second
    with pytest.raises(feederd.DataChanged, match="open the stream with the state's fingerprint"):
        daemon.stream(**BIG).load_state_dict(state)
    daemon.stream(**BIG, fingerprint=state["fingerprint"]).load_state_dict(state)


def test_data_that_fails_to_load_leaves_the_last_good_one(nightly, tmp_path):
    daemon = nightly()
    (tmp_path / "r.csv").write_text("user,item,timestamp\n1,2,soon\n")
    (dataset,) = daemon.reload()["datasets"]
    assert dataset["state"] == "ready" and "r.csv:2" in dataset["error"]
    assert daemon.info()["fingerprint"] == daemon.first
    assert "reload failed: " in daemon.ctl("status").stdout
    daemon.restart()
    assert "r.csv:2" in daemon.error()
    assert daemon.info(fingerprint=daemon.first)["fingerprint"] == daemon.first
    daemon.refresh(0)
    assert "error" not in daemon.reload()["datasets"][0]


def test_a_reload_adds_changes_and_removes_datasets_and_limits(nightly, tmp_path, ratings):
    daemon = nightly()
    stream = daemon.stream(**BIG)
    daemon.configure({"new": keys_for(ratings, min_rating=3)}, max_streams=1, threads=3)
    assert [dataset["name"] for dataset in daemon.reload()["datasets"]] == ["new"]
    assert "the new value of threads needs a restart" in daemon.log
    assert len(list(stream.steps(30))) == 30
    with pytest.raises(feederd.Error, match="unknown dataset 'data'"):
        daemon.info()
    with pytest.raises(feederd.Error, match=r"max_streams \(1\)"):
        daemon.stream("new", batch_size=1)
    with pytest.raises(feederd.DataChanged):  # a version belongs to its dataset
        daemon.info("new", fingerprint=daemon.first)
    daemon.configure({"data": keys_for(tmp_path / "r.csv", min_rating=2)})
    assert daemon.reload()["datasets"][0]["fingerprint"] != daemon.first
    assert daemon.info()["fingerprint"] == daemon.first  # this process still has its stream


def test_a_pipe_is_read_at_the_start_only(start, tmp_path, ratings):
    os.mkfifo(tmp_path / "fifo")
    threading.Thread(target=write_ratings, args=(tmp_path / "fifo", ROWS), daemon=True).start()
    daemon = start({"data": keys_for(tmp_path / "fifo")})
    before = daemon.info()
    assert "error" not in daemon.reload()["datasets"][0] and daemon.info() == before
    daemon.restart()  # now nobody writes, but the version is there, and new keys end the wait
    assert daemon.info(fingerprint=before["fingerprint"]) == before
    daemon.configure({"data": keys_for(ratings, min_rating=2)})
    assert daemon.reload()["datasets"][0]["state"] == "ready"


def test_a_burst_of_reloads_ends_on_the_last_data(nightly, start, tmp_path):
    daemon = nightly()
    for dropped in range(1, 30):
        os.replace(write_ratings(tmp_path / "next", ROWS[dropped:]), tmp_path / "r.csv")
        daemon.process.send_signal(signal.SIGHUP)
    last = start({"data": keys_for(tmp_path / "r.csv")}).info()
    wait_for(lambda: daemon.info() == last)


def test_a_version_goes_when_its_time_is_up_and_not_while_it_is_in_use(
    nightly, start, ratings, tmp_path
):
    daemon = nightly(keep_versions="1s")
    other = start({"other": keys_for(ratings, min_rating=2)}, cache_dir=daemon.cache)
    other.info("other")
    strays = [daemon.cache / name for name in ("notes.index", f"{'a' * 32}-v1.index.tmp")]
    for stray in strays:  # a sweep may take one as soon as it is there
        (tmp_path / "stray").touch()
        os.utime(tmp_path / "stray", (0, 0))
        os.replace(tmp_path / "stray", stray)
    stream = daemon.stream(**BIG)
    daemon.refresh(0)  # the same version, in another file
    daemon.reload()
    daemon.refresh(100)
    daemon.reload()
    unused = daemon.status()["datasets"][0]["fingerprint"]
    daemon.refresh(200)
    daemon.reload()
    wait_for(lambda: not list(daemon.cache.glob(f"*{unused}*")))
    with pytest.raises(feederd.DataChanged, match="see keep_versions"):
        daemon.info(fingerprint=unused)
    (in_use,) = daemon.cache.glob(f"*{daemon.first}*")
    os.utime(in_use, (0, 0))
    wait_for(lambda: in_use.stat().st_mtime > 0)  # which tells the next daemon of its use
    daemon.kill()
    datasets = {"data": keys_for(ratings, min_rating=4)}
    daemon.configure(datasets, keep_versions="1h")
    daemon.start()
    assert len(list(stream.steps(60))) == 60
    stream.close()
    daemon.configure(datasets, keep_versions="1s")
    daemon.reload()
    wait_for(lambda: len(list(daemon.cache.iterdir())) == 5)  # two names for each daemon's index
    assert strays[0].exists() and not list(daemon.cache.glob(f"*{daemon.first}*"))


def test_a_damaged_version_is_not_served(nightly):
    daemon = nightly()
    daemon.stop()
    (version,) = daemon.cache.glob("*.version")
    with version.open("r+b") as file:
        file.seek(3000)
        file.write(b"\xff\xfe")
    daemon.refresh(100)
    daemon.start()
    with pytest.raises(feederd.DataChanged):
        daemon.stream(batch_size=1, fingerprint=daemon.first)
    assert "fails its checksum" in daemon.log
    with pytest.raises(feederd.DataChanged):
        daemon.info(fingerprint="../" + daemon.first)


JOB = {"job": "run-1", "world_size": 2, "batch_size": 8, "seed": 5}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 6}, r"rank . has seed 5, not 6; .*seed \+ rank"),
        ({"batch_size": 9}, "batch_size 8, not 9"),
        ({"shuffle": False}, "shuffle true, not false"),
        ({"drop_last": True}, "drop_last false, not true"),
        ({"negatives": 9}, "negatives 4, not 9"),
        ({"sampler": "popularity"}, "sampler uniform, not popularity"),
    ],
)
def test_a_rank_that_disagrees_with_its_job_is_refused(daemon, change, message):
    with daemon.stream(**JOB, rank=0), daemon.stream(**JOB, rank=1):
        with pytest.raises(feederd.Error, match=message) as error:
            daemon.stream(**JOB | change, rank=1)
        assert error.value.code == "conflict"
        with c_stream(daemon, **JOB | change, rank=1) as ask:
            assert ask.failure["code"] == -errno.EEXIST
        for other in ({"job": "run-2"}, {"job": None}, {"split": "test"}, {"world_size": 3}):
            daemon.stream(**JOB | change | other, rank=1).close()
    daemon.stream(**JOB | change, rank=1).close()


def test_ranks_may_differ_in_what_leaves_their_rows_alone(daemon):
    with daemon.stream(**JOB, rank=0), daemon.stream(**JOB, rank=0, split="test"):
        daemon.stream(**JOB, rank=1, shuffle=True, negatives="4", select=["user"], eval_seed=1)
        daemon.stream(**JOB, rank=1, split="test", negatives=99).close()  # the default, spelt out
        with pytest.raises(feederd.Error, match="eval_seed 0, not 1"):
            daemon.stream(**JOB, rank=1, split="test", eval_seed=1)


def test_a_job_may_evaluate_in_several_ways_at_once(daemon):
    test = JOB | {"split": "test"}
    ways = [(0, 99), (0, 20), (1, 99), (1, 20)]
    streams = [daemon.stream(**test, rank=rank, negatives=negatives) for rank, negatives in ways]
    for stream in streams[2:]:
        stream.close()
    with pytest.raises(feederd.Error, match="rank 0 has negatives"):
        daemon.stream(**test, rank=1, negatives=5)


def test_a_job_may_evaluate_heads_and_tails_at_once(start, tmp_path):
    daemon = start({"data": write_graph(tmp_path / "graph", synthetic_graph())})
    test = JOB | {"split": "test"}
    with daemon.stream(**test, rank=0, side="head"):
        daemon.stream(**test, rank=1, side="tail").close()
        with pytest.raises(feederd.Error, match="rank 0 has fraction"):
            daemon.stream(**test, rank=1, side="head", fraction=0.5)


def test_a_rank_that_starts_after_a_refresh_is_refused_unless_the_others_have_died(nightly):
    daemon = nightly()
    with c_stream(daemon, **JOB, rank=0):
        daemon.refresh(100)
        daemon.reload()
        with pytest.raises(feederd.Error, match=f"rank 0 has fingerprint {daemon.first}"):
            daemon.stream(**JOB, rank=1)
        daemon.stream(**JOB, rank=1, fingerprint=daemon.first).close()
    code = f"import feederd, sys; s = feederd.Stream('data', endpoint=sys.argv[1], rank=0, **{JOB})"
    with python(code + "; print(flush=True); input()", daemon.endpoint, stdin=-1) as trainer:
        trainer.stdout.readline()
        trainer.kill()
    daemon.stream(**JOB | {"seed": 1}, rank=1).close()
