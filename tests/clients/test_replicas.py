"""Lists of replicas, in both clients."""

import errno
import signal
from collections import Counter
from contextlib import ExitStack

import pytest

import feederd
from models.interactions import synthetic_rows
from support.batches import digest
from support.clients import assert_same, c_stream, relay
from support.daemons import Client
from support.programs import free_port
from support.ratings import keys_for, write_ratings

BIG = {"batch_size": 20_000, "negatives": 200}


@pytest.fixture
def replicas(start, datasets):
    def replicas(count, **server):
        daemons = [start(datasets, **server) for _ in range(count)]
        for daemon in daemons:
            daemon.info()
        return daemons

    return replicas


@pytest.fixture
def stranger(start, tmp_path):
    daemon = start({"data": keys_for(write_ratings(tmp_path / "other", synthetic_rows()[9:]))})
    daemon.info()
    return daemon


def together(*daemons):
    return Client(",".join(daemon.endpoint for daemon in daemons))


def ranks_at(daemon):
    return Counter(stream["rank"] for stream in daemon.status()["streams"])


def test_ranks_spread_evenly_and_so_do_those_of_a_lost_replica(replicas):
    daemons = replicas(3)
    options = BIG | {"world_size": 6, "timeout": 1.5}
    endpoints = [daemon.endpoint for daemon in daemons]
    with ExitStack() as stack:
        streams = [
            feederd.Stream("data", endpoint=endpoints, rank=rank, **options) for rank in range(6)
        ]
        others = [
            stack.enter_context(c_stream(together(*daemons), rank=rank, **options))
            for rank in range(6)
        ]
        assert [ranks_at(daemon) for daemon in daemons] == [{n: 2, n + 3: 2} for n in range(3)]
        daemons[0].kill()
        for rank in (0, 3):
            assert_same(others[rank], streams[rank], 15)
        assert [ranks_at(daemon) for daemon in daemons[1:]] == [
            {0: 2, 1: 2, 4: 2},
            {2: 2, 3: 2, 5: 2},
        ]


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_stream_moves_on_within_seconds_and_loses_nothing(replicas, daemon, fault):
    first, second = replicas(2)
    both = together(first, second)
    stream, expected = both.stream(**BIG, timeout=8), daemon.stream(**BIG)
    assert digest(stream.steps(3)) == digest(expected.steps(3))
    first.process.send_signal(fault)
    assert digest(stream.steps(30)) == digest(expected.steps(30))
    assert (
        both.ctl("lookup", "data", "user", "timeout=1").stdout
        == second.ctl("lookup", "data", "user").stdout
    )
    first.kill()
    second.kill()
    with pytest.raises(feederd.TimeoutError, match=second.endpoint):
        both.stream(**BIG, timeout=0.5)
    with c_stream(both, timeout=0.5, **BIG) as ask:
        assert ask.failure["code"] == -errno.ETIMEDOUT
    first.start()
    assert digest(stream.steps(30)) == digest(expected.steps(30))


@pytest.mark.parametrize("delays", [(None, 0), (1.2, 1.2)], ids=["one is stuck", "both are slow"])
def test_batches_come_past_stuck_workers_and_over_a_slow_network(daemon, tmp_path, delays):
    with (
        relay(daemon, f"ipc://{tmp_path}/a", delays[0]) as first,
        relay(daemon, f"ipc://{tmp_path}/b", delays[1]) as second,
    ):
        both, options = together(first, second), {"batch_size": 64, "timeout": 1.8}
        with c_stream(both, **options) as ask:
            assert_same(ask, daemon.stream(batch_size=64), 3)
        with both.stream(**options) as stream:
            assert digest(stream.steps(3)) == digest(daemon.stream(batch_size=64).steps(3))


def test_signals_do_not_keep_the_c_client_at_a_dead_replica(replicas, daemon, tmp_path):
    first, last = replicas(2)
    all_three = together(first, Client(f"ipc://{tmp_path}/nobody"), last)
    with c_stream(all_three, **BIG, timeout=2) as ask:
        ask("tick")
        first.kill()
        assert_same(ask, daemon.stream(**BIG), 12)


def test_ranks_infer_on_the_rows_of_the_first_replica(start, tmp_path):
    keys = {"kind": "clicks", "path": tmp_path / "log", "label": "click", "categorical": ["site"]}
    keys["path"].write_text("click,site\n1,a\n0,b\n")
    daemons = []
    for name, rows in (("old", "a\na\n"), ("new", "b\nb\n")):
        (tmp_path / name).write_text("site\n" + rows)
        daemons.append(start({"data": keys | {"infer_path": tmp_path / name}}))
    assert daemons[0].info()["fingerprint"] == daemons[1].info()["fingerprint"]
    both, options = together(*daemons), {"split": "infer", "batch_size": 1, "world_size": 2}
    with both.stream(**options, rank=1), c_stream(both, **options, rank=1):
        assert [ranks_at(daemon) for daemon in daemons] == [{1: 2}, {}]


def test_a_replica_with_other_data_is_never_used(replicas, stranger, daemon):
    (good,) = replicas(1)
    both, options = together(good, stranger), BIG | {"rank": 1, "world_size": 2, "timeout": 1}
    stream, expected = both.stream(**options), daemon.stream(**options)
    with c_stream(both, **options) as ask:
        assert_same(ask, daemon.stream(**options), 2)
        assert ranks_at(good) == {1: 2} and not ranks_at(stranger)
        good.kill()
        while "error" not in (answer := ask("next")):
            assert answer["epoch"] < 9
        assert answer["code"] == -errno.ESTALE and stranger.endpoint in answer["error"]
    batches = []
    with pytest.raises(feederd.DataChanged, match=stranger.endpoint):
        batches.extend(stream.steps(40))
    good.start()
    good.info()
    assert digest([*batches, *stream.steps(40 - len(batches))]) == digest(expected.steps(40))


def test_a_full_replica_is_passed_over_and_the_last_refusal_is_told(replicas):
    both = together(*replicas(2, max_streams=1))
    streams = [both.stream(batch_size=1) for _ in range(2)]
    for dataset, options, message in (
        ("data", {}, r"max_streams \(1\)"),
        ("date", {}, "unknown dataset"),
        ("data", {"fingerprint": "0" * 32}, "has changed"),
        ("data", {"negative": 1}, "unknown option"),
    ):
        with pytest.raises(feederd.Error, match=message):
            both.stream(dataset, batch_size=1, **options)
        with c_stream(both, dataset, batch_size=1, **options) as ask:
            assert message.replace("\\", "") in ask.failure["error"]
    assert digest(streams[0].steps(9)) == digest(streams[1].steps(9))


@pytest.mark.parametrize(
    "rest", [",", ",127.0.0.1:2", ",tpc://127.0.0.1:2", " tcp://127.0.0.1:2", "x"]
)
def test_a_mistyped_list_is_refused_with_the_right_form(rest):
    mistyped = Client(f"tcp://127.0.0.1:{free_port()}{rest}")
    with pytest.raises(feederd.Error, match="with commas between"):
        mistyped.stream(batch_size=1)
    with c_stream(mistyped, "data", batch_size=1) as ask:
        assert "with commas between" in ask.failure["error"]


def test_the_ranks_of_a_job_are_checked_across_replicas(replicas):
    daemons = replicas(3)
    daemons[2].kill()
    all_three, job = (
        together(*daemons),
        {"job": "j", "world_size": 2, "batch_size": 8, "timeout": 0.5},
    )
    with all_three.stream(**job, rank=0), all_three.stream(**job, rank=1) as second:
        second.close()
        with pytest.raises(feederd.Error, match="rank 0 has seed 0, not 1"):
            all_three.stream(**job, rank=1, seed=1)
        with c_stream(all_three, **job, rank=1, seed=1) as ask:
            assert ask.failure["code"] == -errno.EEXIST
