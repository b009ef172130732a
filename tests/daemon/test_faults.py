"""Trainers and daemons that stop, die or run out of room."""

import os
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import feederd
from support.batches import digest
from support.programs import SANITIZED, is_running, python, wait_for
from support.ratings import keys_for, write_ratings

TRAINER = """
import sys, feederd
from support.batches import digest
connection = {"endpoint": sys.argv[1], "transport": sys.argv[2]}
stream = feederd.Stream("data", batch_size=100_000, negatives=2000, **connection)
batches = list(stream.steps(1))
print("open")
input()
print(digest(batches + list(stream.steps(12))))
"""
BIG = {"batch_size": 100_000, "negatives": 2000}


@contextmanager
def trainer(daemon, transport):
    with python(
        TRAINER, daemon.endpoint, transport, stdin=-1, cwd=Path(__file__).parents[1]
    ) as process:
        try:
            assert process.stdout.readline() == "open\n"
            yield process
        finally:
            process.kill()


def stream_count(daemon):
    return len(daemon.status()["streams"])


@pytest.mark.parametrize("world_size", [1, 3, 8])
def test_a_stopped_trainer_delays_no_other(start, datasets, world_size, transport):
    daemon = start(datasets, threads=1)
    with trainer(daemon, transport) as stopped:
        stopped.send_signal(signal.SIGSTOP)
        for rank in range(world_size):
            # Any wait for the stopped one would last for idle_timeout, and so time out.
            stream = daemon.stream(batch_size=16, rank=rank, world_size=world_size, timeout=10)
            assert [sum(b.global_valid for b in stream) for _ in range(20)] == [
                stream.num_samples
            ] * 20

        def held_stream():
            (held,) = [s for s in daemon.status()["streams"] if s["batch_size"] == 100_000]
            return held["waiting_for"] == "trainer" and held

        held = wait_for(held_stream)
        assert held["transport"] == transport
        assert held["ring_slots"] <= {"socket": 4, "shm": 7}[transport]
        stopped.send_signal(signal.SIGCONT)
        assert stopped.communicate("\n")[0].strip() == digest(daemon.stream(**BIG).steps(13))


def test_an_idle_stream_is_forgotten_and_the_trainer_sees_nothing(start, datasets, transport):
    daemon = start(datasets, idle_timeout="200ms")
    with trainer(daemon, transport) as stopped:
        stopped.send_signal(signal.SIGSTOP)
        wait_for(lambda: stream_count(daemon) == 0)
        stopped.send_signal(signal.SIGCONT)
        assert stopped.communicate("\n")[0].strip() == digest(daemon.stream(**BIG).steps(13))


def test_a_dead_trainers_ring_is_released(start, datasets, transport):
    daemon = start(datasets)
    with trainer(daemon, transport):
        assert daemon.status()["ring_memory"]["reserved"] > 0
    wait_for(lambda: daemon.status()["ring_memory"] == {"limit": 2**30, "reserved": 0, "lent": 0})


def test_a_trainer_waits_through_a_restart(start, datasets, transport):
    daemon = start(datasets)
    expected = digest(daemon.stream(**BIG).steps(30))
    stream = daemon.stream(**BIG)
    batches = list(stream.steps(2))
    daemon.kill()
    restart = threading.Timer(0.7, daemon.start)
    restart.start()
    assert digest(batches + list(stream.steps(28))) == expected
    restart.join()


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_without_a_daemon_the_wait_times_out_and_nothing_is_lost(start, datasets, fault, transport):
    daemon = start(datasets)
    expected = digest(daemon.stream(**BIG).steps(30))
    stream, batches = daemon.stream(**BIG, timeout=1), []
    daemon.process.send_signal(fault)
    with pytest.raises(feederd.TimeoutError, match=r"no answer from feederd at ipc://.* for 1 s"):
        batches.extend(stream.steps(30))
    daemon.kill()
    daemon.start()
    daemon.info()
    assert digest(batches + list(stream.steps(30 - len(batches)))) == expected


def test_changed_data_is_never_served_to_a_running_stream(start, tmp_path, transport):
    path = write_ratings(tmp_path / "r.csv", [(1, 1, 1, 1), (2, 2, 1, 1)])
    daemon = start({"data": keys_for(path)})
    stream = daemon.stream(batch_size=1)
    state = stream.state_dict()
    write_ratings(path, [(1, 1, 1, 1), (3, 2, 1, 1)])
    daemon.stop()
    shutil.rmtree(daemon.cache)
    daemon.start()
    for use in (lambda: list(stream.steps(1000)), daemon.info, lambda: daemon.lookup("user")):
        with pytest.raises(feederd.DataChanged, match=state["fingerprint"]):
            use()
    stream.close()
    with pytest.raises(feederd.DataChanged):
        daemon.stream(batch_size=1, fingerprint=state["fingerprint"])
    with pytest.raises(feederd.DataChanged, match="state is of other data"):
        daemon.stream(batch_size=1).load_state_dict(state)


def test_max_streams_is_named_and_freed_by_closing(start, datasets, transport):
    daemon = start(datasets, max_streams=2)
    streams = [daemon.stream(batch_size=1) for _ in range(2)]
    with pytest.raises(feederd.Error, match=r"max_streams \(2\)"):
        daemon.stream(batch_size=1)
    for epoch in range(1, 20):
        streams[1].set_epoch(epoch)
        streams[0].close()
        streams[0] = daemon.stream(batch_size=1)
    assert stream_count(daemon) == 2


def test_loans_make_way_for_reservations_within_ring_memory(start, datasets, daemon, transport):
    tight = start(datasets, ring_memory="8M")  # six batches of 1.3 MB
    expected = digest(daemon.stream(**BIG).steps(20))
    streams = [tight.stream(**BIG)]
    wait_for(lambda: tight.status()["ring_memory"]["lent"])
    streams += [tight.stream(**BIG) for _ in range(2)]
    with pytest.raises(feederd.Error, match="other streams hold 7800192 of ring_memory"):
        tight.stream(**BIG)
    with pytest.raises(feederd.Error, match="more than ring_memory"):
        tight.stream(batch_size=400_000)
    assert [digest(stream.steps(20)) for stream in streams] == [expected] * 3
    assert tight.status()["ring_memory"]["lent"] == 0


def indexer_of(daemon):
    children = Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children")
    wait_for(lambda: list(daemon.cache.glob("*.tmp")))
    return int(children.read_text())


@pytest.fixture
def loading(start, tmp_path):
    """A daemon whose dataset is a pipe that nobody writes."""
    os.mkfifo(tmp_path / "fifo")
    return start({"data": keys_for(tmp_path / "fifo")})


def test_indexing_runs_in_a_low_priority_child_whose_crash_is_reported(loading):
    child = indexer_of(loading)
    assert os.getpriority(os.PRIO_PROCESS, child) > os.getpriority(os.PRIO_PROCESS, 0)
    os.kill(child, signal.SIGKILL)
    assert "indexing was killed" in loading.error()


def test_waiting_for_a_loading_dataset_is_not_silence(loading, tmp_path):
    loading.status()
    with ThreadPoolExecutor() as pool:
        stream = pool.submit(loading.stream, batch_size=1, negatives=0, timeout=1)
        time.sleep(1.5)
        write_ratings(tmp_path / "fifo", [(1, 1, 1, 1)])
        assert len(stream.result()) == 1


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_the_indexing_child_ends_with_the_daemon_and_leaves_no_file(loading, how):
    child = indexer_of(loading)
    getattr(loading, how)()
    wait_for(lambda: not is_running(child))
    assert not list(loading.cache.iterdir())


def test_a_stuck_indexing_child_does_not_hold_up_sigterm(loading):
    child = indexer_of(loading)
    os.kill(child, signal.SIGSTOP)
    loading.stop()
    wait_for(lambda: not is_running(child))


def test_sigterm_is_clean_whatever_trainers_do(start, datasets, transport):
    daemon = start(datasets)
    with trainer(daemon, transport) as stopped:
        stopped.send_signal(signal.SIGSTOP)
        busy = daemon.stream(**BIG)
        next(iter(busy))
        daemon.process.send_signal(signal.SIGHUP)
        daemon.stop()
    assert not list(daemon.folder.glob("feederd.sock*")) + list(daemon.cache.glob("*.tmp"))


def test_sigterm_does_not_wait_for_a_batch_that_takes_minutes(load):
    daemon = load([(user, (user + i) % 50_000, 1, i) for user in range(60_000) for i in range(2)])
    options = {"split": "test", "sampler": "popularity", "negatives": 1000, "batch_size": 50_000}
    with daemon.stream(**options):
        daemon.process.terminate()
        assert daemon.process.wait(10 if SANITIZED else 2) == 0  # a leak check takes its time
    assert not list(daemon.folder.glob("feederd.sock*"))


def test_many_streams_under_load_come_and_go(start, datasets, daemon, transport):
    """The run that ThreadSanitizer is for: fills, sends, loans, seeks and closes, all at once."""
    busy = start(datasets, threads=4, ring_memory="24M", max_streams=16)
    shapes = [BIG, {"batch_size": 7}, {"batch_size": 9, "split": "test", "negatives": "all"}]
    expected = [digest(daemon.stream(**shape).steps(9)) for shape in shapes]

    def work(worker):
        for turn in range(12):
            shape = (worker + turn) % len(shapes)
            with busy.stream(**shapes[shape]) as stream:
                start_state = stream.state_dict()
                stream.set_epoch(turn + 1)
                stream.load_state_dict(start_state)
                assert digest(stream.steps(9)) == expected[shape]
                busy.status()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    wait_for(lambda: busy.status()["ring_memory"]["reserved"] == 0)
