"""Scenarios with real daemons, each run against both the C and the Python client.

Every test here takes `client`, a Driver with one of the two in a process of its own. Streams that a
test opens in its own process, through `daemon.stream`, only give the expected batches.
"""

import json
import os
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from models.interactions import synthetic_rows
from models.pairs import pairs_keys, synthetic_texts, write_texts
from support.clients import Driver, fails, relay
from support.daemons import Client, keygen
from support.programs import SANITIZED, free_port, run, wait_for
from support.ratings import keys_for, write_ratings
from support.tools.drive_client import describe_batch

BIG = {"batch_size": 20_000, "negatives": 200}  # so that a client is only a few batches ahead
UNKNOWN_FINGERPRINT = "0" * 32

forks = pytest.mark.skipif(SANITIZED, reason="the sanitizers do not support threads after a fork")


@pytest.fixture
def replicas(start, datasets):
    """Starts that many daemons with the same data as `daemon`, and waits for them."""

    def replicas(count, **server):
        daemons = [start(datasets, **server) for _ in range(count)]
        for daemon in daemons:
            daemon.info()
        return daemons

    return replicas


def together(*daemons):
    return Client(",".join(daemon.endpoint for daemon in daemons))


def ranks_at(daemon):
    return Counter(stream["rank"] for stream in daemon.status()["streams"])


def follow_until_failure(stream, expected):
    """Takes the batches that were on their way, and raises the failure that comes after them."""
    for _ in range(1000):
        assert stream.next() == describe_batch(next(expected.steps()))


# Batches and states


def test_plain_epochs(client, daemon):
    for options in (
        {"seed": 3, "rank": 1, "world_size": 3},
        {"split": "test", "negatives": 7},
        {"split": "valid", "negatives": "all", "shuffle": True, "drop_last": True},
    ):
        expected = daemon.stream(batch_size=20, **options)
        stream = client.open(daemon, batch_size=20, **options)
        stream.assert_follows(expected, 3 * len(expected) + 1)
        sizes = {"steps": len(expected), "samples": expected.num_samples, "epoch": 3}
        assert stream.call("sizes", name="num_items") == sizes | {"info_number": 47}
    assert stream.call("sizes", name="kind")["info_number"] == -1


def test_batches_of_varying_width(client, start, tmp_path):
    daemon = start({"data": pairs_keys(write_texts(tmp_path / "texts", synthetic_texts()))})
    options = {"batch_size": 5, "pad": "longest"}
    client.open(daemon, **options).assert_follows(daemon.stream(**options), 600)


def test_resume(client, daemon):
    expected = daemon.stream(batch_size=8)
    list(expected.steps(500))
    stream = client.open(daemon, batch_size=8)
    stream.load_state(expected.state_dict())
    stream.assert_follows(expected, 5)
    with fails("data_changed", "state is of other data"):
        stream.load_state(expected.state_dict() | {"fingerprint": UNKNOWN_FINGERPRINT})
    with fails("invalid", "state has seed=1"):
        stream.load_state(expected.state_dict() | {"seed": 1})
    stream.assert_follows(expected, 1000)
    expected.set_epoch(9)
    stream.call("set_epoch", epoch=9)
    stream.assert_follows(expected, 5)


@forks
def test_a_stream_carries_on_on_both_sides_of_a_fork(client, daemon):
    stream = client.open(daemon, batch_size=1000)
    with client.forked():
        stream.assert_follows(daemon.stream(batch_size=1000), 100)
    stream.assert_follows(daemon.stream(batch_size=1000), 100)


# Options and refusals


def test_ranks_from_the_environment(client, daemon):
    client.setenv("WORLD_SIZE", "2")
    with fails("invalid", "world_size is 2 but there is no rank"):
        client.open(daemon, batch_size=4)
    client.setenv("RANK", "first")
    with fails("invalid", "the environment variable RANK must be a number, not 'first'"):
        client.open(daemon, batch_size=4)
    client.setenv("RANK", " 1")
    second_of_two = {"rank": 1, "world_size": 2}
    for options, ranks in (
        ({}, second_of_two),
        ({"shard": False}, {}),
        ({"world_size": 1}, {}),
        ({"split": "test"}, {}),
        ({"split": "test", "shard": True}, second_of_two),
    ):
        expected = daemon.stream(batch_size=4, **options, **ranks)
        client.open(daemon, batch_size=4, **options).assert_follows(expected, 2)


def test_the_rank_auto_comes_from_the_innermost_launcher(client, daemon):
    def assert_is(rank, world_size, **options):
        expected = daemon.stream(batch_size=4, rank=rank, world_size=world_size, **options)
        client.open(daemon, batch_size=4, rank="auto", **options).assert_follows(expected, 2)

    client.setenv("SLURM_PROCID", "0")
    client.setenv("SLURM_NTASKS", "7")
    assert_is(0, 1)  # a batch script
    for world_size, names in enumerate(
        [
            ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
            ("PMI_RANK", "PMI_SIZE"),
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("RANK", "WORLD_SIZE"),
        ],
        start=2,
    ):
        client.setenv(names[0], str(world_size - 1))
        client.setenv(names[1], str(world_size))
        assert_is(world_size - 1, world_size)
    assert_is(0, 1, split="test")


def test_a_launcher_without_the_rank_auto_gives_one_warning(daemon):
    code = """
import sys, feederd
for options in ({"world_size": 1}, {"split": "test"}, {"rank": "auto"}, {}, {}):
    print(feederd.Stream("data", batch_size=4, endpoint=sys.argv[1], **options).rank)
"""
    env = os.environ | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"}
    result = run(sys.executable, "-W", "always::UserWarning", "-c", code, daemon.endpoint, env=env)
    assert result.stdout.split() == ["0", "0", "1", "0", "0"]
    assert result.stderr.count('pass rank="auto"') == 1
    assert "<string>:4: UserWarning: SLURM_STEP_NUM_TASKS is 2" in result.stderr


def test_the_default_endpoint(client, daemon):
    expected = daemon.info()
    client.setenv("XDG_RUNTIME_DIR", str(daemon.folder))
    assert client.info(daemon, endpoint="", fingerprint="", timeout=None) == expected
    client.setenv("FEEDERD_ENDPOINT", f"ipc://{daemon.folder}/nobody")
    with fails("timeout", "nobody for 0.1 s"):
        client.info(daemon, endpoint="", timeout=0.1)


def test_key_files_in_the_home_folder(client, start, datasets, tmp_path):
    server = keygen(tmp_path, "server", "ann", "eve")
    shutil.copy(tmp_path / "ann.pub", tmp_path / "authorized")
    daemon = start(datasets, tcp=True, **server)
    expected = daemon.info()
    client.setenv("HOME", str(tmp_path))
    options = {"endpoint": daemon.tcp, "server_key": "~/server.pub"}
    assert client.info(daemon, **options, secret_key_file="~/ann.key") == expected
    with fails("denied", "is not authorized"):
        client.info(daemon, **options, secret_key_file="~/eve.key")


def test_refusals_and_their_codes(client, start, datasets, tmp_path):
    daemon = start(datasets | {"broken": keys_for(tmp_path / "nothing")}, max_streams=2)
    job = {"job": "j", "world_size": 2, "batch_size": 1}
    client.open(daemon, **job, rank=0)
    for options, code, message in (
        ({"dataset": "date"}, "not_found", "unknown dataset"),
        ({"dataset": "broken"}, "failed", "nothing"),
        ({"negative": 1}, "invalid", "unknown option 'negative'"),
        ({"batch_size": 0}, "invalid", "batch_size must be"),
        ({"timeout": 0}, "invalid", "timeout must be"),
        ({"batch_size": 10**9}, "too_large", None),
        ({"fingerprint": UNKNOWN_FINGERPRINT}, "data_changed", "has changed"),
        (job | {"rank": 1, "seed": 1}, "conflict", "rank 0 has seed 0, not 1"),
    ):
        with fails(code, message):
            client.open(daemon, **{"batch_size": 1} | options)
    with fails("not_found", "the nearest is 'user'"):
        client.lookup(daemon, "users")


def test_mistyped_endpoints(client, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    endings = (",", f",{address}", f",tpc://{address}", f" tcp://{address}", "x", "00")
    mistyped = [f"tcp://{address}{ending}" for ending in endings]
    for endpoint in (*mistyped, address, f"ipc://@{tmp_path}"):
        with fails("invalid", "is not an endpoint.* with commas between"):
            client.open(Client(endpoint), batch_size=1)
    with fails("invalid", "the limit is 107"):
        client.status(Client(f"ipc://{tmp_path}/{'x' * 107}"))


# A daemon that is away


@pytest.mark.parametrize("signals", [False, True], ids=["quiet", "with signals"])
def test_a_daemon_that_is_killed_and_restarted(client, replicas, daemon, signals):
    (victim,) = replicas(1)
    expected = daemon.stream(**BIG)
    stream = client.open(victim, **BIG, timeout=0.8)
    if signals:
        client.call("tick", microseconds=50_000)
    stream.assert_follows(expected, 2)
    victim.kill()
    victim.start()
    victim.info()
    stream.assert_follows(expected, 12)
    victim.kill()
    with fails("timeout", f"no answer from feederd at {victim.endpoint} for 0.8 s"):
        follow_until_failure(stream, expected)
    victim.start()
    victim.info()
    stream.assert_follows(expected, 3)


def test_waiting_for_a_loading_dataset_is_not_silence(client, start, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    daemon = start({"data": keys_for(tmp_path / "fifo")})
    assert client.status(daemon)["datasets"][0]["state"] != "ready"
    writer = threading.Timer(0.9, write_ratings, (tmp_path / "fifo", [(1, 1, 1, 1)]))
    writer.start()
    stream = client.open(daemon, batch_size=1, negatives=0, timeout=0.6)
    writer.join()
    assert stream.next()["global_valid"] == 1


@pytest.mark.parametrize("period", [0.1, 0.0005])
def test_signals_at_any_rate_let_a_wait_end(client, replicas, daemon, period):
    (victim,) = replicas(1)
    stream = client.open(victim, **BIG, timeout=0.6)
    client.call("tick", microseconds=int(period * 1e6))
    victim.kill()
    with fails("timeout"):
        follow_until_failure(stream, daemon.stream(**BIG))


# Slow and paused trainers


def test_a_slow_trainer_stays_in_status_and_guards_its_job(client, replicas, daemon, transport):
    (shared,) = replicas(1, idle_timeout="800ms")
    job = {"job": "j", "world_size": 2, "batch_size": 16, "negatives": 100}
    expected = daemon.stream(**job, rank=0)
    stream = client.open(shared, **job, rank=0, transport=transport)
    stream.assert_follows(expected, 100)  # the bundles have grown to hundreds of batches by then

    def step_slowly():
        time.sleep(0.04)
        stream.assert_follows(expected, 1)
        return ranks_at(shared)

    assert all(step_slowly() for _ in range(25))
    shared.restart()
    wait_for(step_slowly, 5)  # long before it needs another bundle
    with ThreadPoolExecutor() as pool:
        other = pool.submit(shared.stream, **job, rank=1, seed=1)
        while not other.done():
            step_slowly()
    assert other.exception().code == "conflict"
    stream.assert_follows(expected, 700)


def test_a_trainer_that_comes_back_to_a_full_daemon_waits_for_room(client, replicas, daemon):
    (full,) = replicas(1, max_streams=1, idle_timeout="200ms")
    stream = client.open(full, **BIG, timeout=0.4)
    wait_for(lambda: not ranks_at(full))
    full.configure(json.loads(full.config.read_text())["datasets"], idle_timeout="1m")
    full.reload()
    leaving = threading.Timer(1.2, full.stream(batch_size=1).close)
    leaving.start()
    stream.assert_follows(daemon.stream(**BIG), 12)
    leaving.join()


def test_a_trainer_with_batches_in_hand_does_not_wait_for_room(client, replicas, daemon):
    (full,) = replicas(1, max_streams=1, idle_timeout="400ms")
    options = {"batch_size": 16, "negatives": 100}
    expected = daemon.stream(**options)
    stream = client.open(full, **options)
    stream.assert_follows(expected, 100)
    wait_for(lambda: not ranks_at(full))
    full.configure(json.loads(full.config.read_text())["datasets"], idle_timeout="1m")
    full.reload()

    def step_slowly():
        time.sleep(0.04)
        stream.assert_follows(expected, 1)
        return 0 in ranks_at(full)

    with full.stream(batch_size=1, rank=1, world_size=2):
        assert not any(step_slowly() for _ in range(8))
    wait_for(step_slowly, 5)


@forks
@pytest.mark.parametrize("over", ["endpoint", "tcp"])
def test_a_forked_child_does_not_keep_a_killed_ranks_place(client, start, datasets, over):
    daemon = start(datasets, tcp=True, max_streams=1)
    address = Client(getattr(daemon, over))
    job = {"job": "j", "world_size": 2, "rank": 0, "batch_size": 8}
    with Driver(client.language) as trainer:
        trainer.open(address, **job).next()
        with trainer.killed_with_a_child_left():
            client.open(address, **job, seed=1).next()


# Versions


@pytest.fixture
def nightly(start, tmp_path):
    """A daemon, whose refresh() makes it serve new data and returns the new fingerprint."""
    rows = synthetic_rows()
    path = write_ratings(tmp_path / "ratings.csv", rows)
    daemon = start({"data": keys_for(path), "other": keys_for(path, min_rating=2)}, tcp=True)

    def refresh():
        rows.insert(0, (f"new{len(rows)}", rows[0][1], 5, 1))
        write_ratings(path, rows)
        daemon.reload()
        return daemon.info()["fingerprint"]

    daemon.first = daemon.info()["fingerprint"]
    daemon.refresh = refresh
    return daemon


def test_an_open_stream_pins_its_version_for_the_process(client, nightly):
    users = nightly.lookup("user")
    other_before = nightly.info("other")
    client.open(nightly, batch_size=8)
    second = nightly.refresh()
    assert client.info(nightly)["fingerprint"] == nightly.first != second
    assert client.lookup(nightly, "user") == users != nightly.lookup("user")
    assert client.open(nightly, batch_size=8, split="test").state()["fingerprint"] == nightly.first
    # A pin does not bind a call with a fingerprint, another dataset or another endpoint.
    assert client.info(nightly, fingerprint=second)["fingerprint"] == second
    assert client.info(nightly, "other") == nightly.info("other") != other_before
    assert client.info(Client(nightly.tcp))["fingerprint"] == second


def test_the_oldest_open_stream_decides_and_the_last_close_ends_the_pin(client, nightly):
    # A list of replicas is the same in any order.
    listed = together(nightly, Client(nightly.tcp))
    reversed_list = together(Client(nightly.tcp), nightly)
    oldest = client.open(listed, batch_size=8)
    second = nightly.refresh()
    younger = client.open(listed, batch_size=8, fingerprint=second)
    third = nightly.refresh()
    with fails("invalid"):  # a stream that fails to open leaves no pin
        client.open(listed, batch_size=0)
    assert client.info(reversed_list)["fingerprint"] == nightly.first
    oldest.close()
    assert client.info(reversed_list)["fingerprint"] == second
    younger.close()
    assert client.info(reversed_list)["fingerprint"] == third


def test_threads_share_the_pin(client, nightly):
    client.open(nightly, batch_size=8)
    nightly.refresh()
    states = client.call_at(nightly, "open_in_threads", {"batch_size": 8}, dataset="data", count=8)
    assert [state["fingerprint"] for state in states] == [nightly.first] * 32


@forks
def test_a_forked_child_inherits_the_pin_and_ends_only_its_own(client, nightly):
    stream = client.open(nightly, batch_size=8)
    second = nightly.refresh()
    with client.forked():
        assert client.info(nightly)["fingerprint"] == nightly.first
        stream.close()
        assert client.info(nightly)["fingerprint"] == second
    assert client.info(nightly)["fingerprint"] == nightly.first


# Replicas


def test_ranks_spread_evenly_and_so_do_those_of_a_lost_replica(client, replicas, daemon):
    daemons = replicas(3)
    options = BIG | {"world_size": 6}
    streams = [client.open(together(*daemons), **options, rank=n, timeout=1.5) for n in range(6)]
    assert [ranks_at(each) for each in daemons] == [{n: 1, n + 3: 1} for n in range(3)]
    daemons[0].kill()
    for rank in (0, 3):
        streams[rank].assert_follows(daemon.stream(**options, rank=rank), 12)
    assert [sorted(ranks_at(each)) for each in daemons[1:]] == [[0, 1, 4], [2, 3, 5]]


def test_a_stream_and_a_query_leave_a_stopped_replica(client, replicas, daemon):
    first, second = replicas(2)
    both = together(first, second)
    expected = daemon.stream(**BIG)
    stream = client.open(both, **BIG, timeout=1.5)
    stream.assert_follows(expected, 3)
    first.process.send_signal(signal.SIGSTOP)
    stream.assert_follows(expected, 12)
    assert client.lookup(both, "user", timeout=1) == daemon.lookup("user")
    first.kill()
    second.kill()
    names = ", ".join(sorted([first.endpoint, second.endpoint]))
    with fails("timeout", f"at {names} for 0.2 s"):
        client.open(both, **BIG, timeout=0.2)
    first.start()
    first.info()
    stream.assert_follows(expected, 12)


@pytest.mark.parametrize("delays", [(None, 0), (0.8, 0.8)], ids=["one is stuck", "both are slow"])
def test_batches_come_past_stuck_workers_and_over_a_slow_network(client, daemon, delays):
    with (
        relay(daemon, f"ipc://{daemon.folder}/a", delays[0]) as first,
        relay(daemon, f"ipc://{daemon.folder}/b", delays[1]) as second,
    ):
        stream = client.open(together(first, second), batch_size=64, timeout=1.2)
        stream.assert_follows(daemon.stream(batch_size=64), 3)


def test_signals_do_not_keep_a_client_at_a_dead_replica(client, replicas, daemon):
    first, last = replicas(2)
    nobody = Client(f"ipc://{first.folder}/nobody")
    stream = client.open(together(first, nobody, last), **BIG, timeout=1.5)
    client.call("tick", microseconds=50_000)
    first.kill()
    stream.assert_follows(daemon.stream(**BIG), 12)


def test_ranks_infer_on_the_rows_of_the_first_replica(client, start, tmp_path):
    keys = {"kind": "clicks", "path": tmp_path / "log", "label": "click", "categorical": ["site"]}
    keys["path"].write_text("click,site\n1,a\n0,b\n")
    daemons = []
    for name, rows in (("old", "a\na\n"), ("new", "b\nb\n")):
        (tmp_path / name).write_text("site\n" + rows)
        daemons.append(start({"data": keys | {"infer_path": tmp_path / name}}))
    assert daemons[0].info()["fingerprint"] == daemons[1].info()["fingerprint"]
    client.open(together(*daemons), split="infer", batch_size=1, world_size=2, rank=1)
    assert [ranks_at(daemon) for daemon in daemons] == [{1: 1}, {}]


def test_a_replica_with_other_data_is_never_used(client, replicas, load, daemon):
    (good,) = replicas(1)
    stranger = load(synthetic_rows()[9:])
    stranger.info()
    options = BIG | {"rank": 1, "world_size": 2}
    expected = daemon.stream(**options)
    stream = client.open(together(good, stranger), **options, timeout=0.8)
    stream.assert_follows(expected, 2)
    assert ranks_at(good) == {1: 1} and not ranks_at(stranger)
    good.kill()
    with fails("data_changed", f"no other replica answered in time.*{stranger.endpoint}"):
        follow_until_failure(stream, expected)
    good.start()
    good.info()
    stream.assert_follows(expected, 3)


def test_a_full_replica_is_passed_over_and_the_last_refusal_is_told(client, replicas, daemon):
    both = together(*replicas(2, max_streams=1))
    streams = [client.open(both, batch_size=1) for _ in range(2)]
    for options, code, message in (
        ({}, "busy", r"max_streams \(1\)"),
        ({"dataset": "date"}, "not_found", "unknown dataset"),
        ({"fingerprint": UNKNOWN_FINGERPRINT}, "data_changed", "has changed"),
        ({"negative": 1}, "invalid", "unknown option"),
    ):
        with fails(code, message):
            client.open(both, batch_size=1, **options)
    for stream in streams:
        stream.assert_follows(daemon.stream(batch_size=1), 9)


def test_the_ranks_of_a_job_are_checked_across_replicas(client, replicas):
    first, second = replicas(2)
    all_three = together(first, second, Client(f"ipc://{first.folder}/nobody"))
    job = {"job": "j", "world_size": 2, "batch_size": 8}
    client.open(all_three, **job, rank=0)
    client.open(all_three, **job, rank=1).close()
    with fails("conflict", "rank 0 has seed 0, not 1"):
        client.open(all_three, **job, rank=1, seed=1)
    with fails("conflict", "rank 0 has negatives 4, not 9"):
        client.open(all_three, **job, rank=1, negatives=9)
    wait_for(lambda: not ranks_at(second))
