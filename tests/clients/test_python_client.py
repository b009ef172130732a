"""The Python API: iteration, states, ranks, processes and serve().

test_scenarios.py and test_protocol_rules.py have what both clients share.
"""

import copy
import gc
import logging
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor, as_completed

import numpy as np
import pytest

import feederd
from support.batches import all_rows, digest
from support.programs import FEEDERD, is_running, python, run, wait_for
from support.ratings import HEADER, keys_for, write_ratings


def test_batches_are_aligned_writable_and_the_callers_to_keep(daemon):
    with daemon.stream(batch_size=3) as stream:
        kept = list(stream.steps(40))
        before = digest(kept[1:])
        for values in kept[0].values():
            values[:] = 1
        list(stream.steps(5000))
    assert digest(kept[1:]) == before
    for batch in kept:
        assert {name: (str(values.dtype), values.shape) for name, values in batch.items()} == {
            "user": ("int32", (3,)),
            "item": ("int32", (3,)),
            "label": ("float32", (3,)),
            "valid": ("bool", (3,)),
        }
        assert all(v.ctypes.data % 64 == 0 and v.flags.c_contiguous for v in batch.values())
    for clone in (copy.deepcopy(kept[5]), pickle.loads(pickle.dumps(kept[5]))):
        assert digest([clone]) == digest(kept[5:6])
    with pytest.raises(AttributeError, match=r"batch\['user'\]"):
        _ = kept[0].user


def test_a_peek_is_harmless(daemon):
    stream = daemon.stream(batch_size=16)
    next(iter(stream))
    assert digest(stream) == digest(daemon.stream(batch_size=16))
    assert stream.epoch == 1


@pytest.mark.filterwarnings("ignore:epoch 0 starts again")
def test_a_peek_inside_a_loop_does_not_send_it_back(daemon):
    stream, steps = daemon.stream(batch_size=100), []
    for batch in stream:
        steps.append(batch.step)
        if batch.step % 7 == 6:
            assert next(iter(stream)).step == 0
    assert steps == list(range(len(stream)))


def test_a_peek_keeps_the_loaded_position(daemon):
    first, second = daemon.stream(batch_size=16), daemon.stream(batch_size=16)
    list(first.steps(30))
    second.load_state_dict(first.state_dict())
    second.set_epoch(0)
    assert next(iter(second)).step == 30
    assert [batch.step for batch in second] == list(range(30, len(second)))
    assert [batch.step for batch in second] == list(range(len(second)))


def test_restarting_an_epoch_well_under_way_warns_once(daemon):
    stream = daemon.stream(batch_size=16)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            assert [b.step for _, b in zip(range(20), stream, strict=False)] == list(range(20))
    (warning,) = caught
    assert "set_epoch" in str(warning.message) and warning.filename == __file__


def test_handing_out_the_last_batch_ends_the_epoch(daemon):
    stream = daemon.stream(batch_size=1000)
    for batch in stream:
        last = batch.step == len(stream) - 1
        state = stream.state_dict()
        assert (stream.epoch, state["position"]) == (
            (1, 0) if last else (0, 1000 * (batch.step + 1))
        )
        if last:
            break
    assert next(iter(stream)).epoch == 1


def test_steps_run_across_epochs_and_set_epoch_goes_anywhere(daemon):
    stream = daemon.stream(batch_size=1000)
    length = len(stream)
    batches = list(stream.steps(3 * length))
    assert [(b.epoch, b.step) for b in batches] == [divmod(i, length) for i in range(3 * length)]
    stream.set_epoch(np.int64(1))
    assert digest(stream) == digest(batches[length : 2 * length])
    stream.set_epoch(10**12)
    assert next(stream.steps()).epoch == 10**12
    with pytest.raises(feederd.Error, match="epoch must be"):
        stream.set_epoch(-1)


def test_a_state_of_version_1_opens(daemon):
    state = {
        "version": 1,
        "fingerprint": daemon.info()["fingerprint"],
        "split": "train",
        "seed": 5,
        "eval_seed": 0,
        "shuffle": True,
        "drop_last": False,
        "options": {"negatives": 4},
        "epoch": 2,
        "position": 100,
    }
    stream = daemon.stream(batch_size=10, seed=5)
    stream.load_state_dict(state)
    assert stream.state_dict() | {"options": state["options"]} == state  # later ones are added
    assert digest(stream.steps(3)) == "7cde719c99573ea7"


def test_drop_last_moves_on_from_a_position_without_a_whole_step(daemon):
    stream = daemon.stream(batch_size=100, drop_last=True)
    stream.load_state_dict(stream.state_dict() | {"position": stream.num_samples - 99})
    assert (stream.epoch, len(list(stream))) == (1, len(stream))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "state has seed=1, but this stream has 0"),
        ({"eval_seed": 1}, "eval_seed"),
        ({"split": "test"}, 'split="test"'),
        ({"shuffle": False}, "shuffle=false"),
        ({"drop_last": True}, "drop_last=true"),
        ({"options": {"negatives": 2}}, "negatives=2, but this stream has 4"),
        ({"options": {"future": 2}}, "unknown option 'future'"),
        ({"version": 2}, "version 2"),
        ({"position": 10**9}, "outside an epoch"),
        ({"position": -1}, "outside an epoch"),
        ({"epoch": None}, "'epoch' is missing"),
    ],
)
def test_a_state_that_differs_is_refused_and_the_stream_stays(daemon, change, cause):
    stream = daemon.stream(batch_size=8)
    batches = list(stream.steps(2))
    with pytest.raises(feederd.Error, match=cause):
        stream.load_state_dict(stream.state_dict() | change)
    assert digest(batches + list(stream.steps(500))) == digest(
        daemon.stream(batch_size=8).steps(502)
    )


def test_ranks_come_from_the_environment_for_train_only(daemon, monkeypatch):
    def rank_of(**options):
        stream = daemon.stream(batch_size=4, **options)
        return stream.rank, stream.world_size

    expected = digest(daemon.stream(batch_size=4, rank=2, world_size=3))
    monkeypatch.setenv("WORLD_SIZE", "3")
    with pytest.raises(feederd.Error, match="there is no rank"):
        rank_of()
    monkeypatch.setenv("RANK", "2")
    assert digest(daemon.stream(batch_size=4)) == expected
    assert rank_of(shard=False) == rank_of(split="test") == (0, 1)
    assert rank_of(split="test", shard=True) == (2, 3)
    assert rank_of(split="test", rank=1, world_size=2) == (1, 2)
    assert len(all_rows(daemon.stream(split="test", batch_size=4))) == daemon.info()["rows"]["test"]


def test_a_closed_stream_says_so_and_a_dropped_one_is_released(start, datasets):
    daemon = start(datasets)
    with daemon.stream(batch_size=1) as stream:
        running = iter(stream)
        next(running)
    for batches in (stream, running):
        with pytest.raises(feederd.Error, match="closed"):
            list(batches)
    daemon.stream(batch_size=1)
    gc.collect()
    wait_for(lambda: not daemon.status()["streams"])


CLOSER = """
import signal, sys, threading, time, feederd

def read(stream, errors):
    try:
        for _ in stream.steps():
            pass
    except feederd.Error as error:
        errors.append(str(error))

for turn in range(20):
    stream = feederd.Stream("data", batch_size=20_000, negatives=200, endpoint=sys.argv[1])
    errors = []
    if sys.argv[2] == "thread":
        threading.Timer(turn / 2000, stream.close).start()
    else:
        signal.signal(signal.SIGALRM, lambda *_: stream.close())
        signal.setitimer(signal.ITIMER_REAL, (turn + 1) / 2000)
    read(stream, errors)
    assert errors == ["the stream is closed"], errors
while feederd.status(endpoint=sys.argv[1])["streams"]:
    time.sleep(0.01)
"""


@pytest.mark.parametrize("closer", ["thread", "signal handler"])
def test_closing_from_elsewhere_ends_the_reader_with_an_error(start, datasets, closer):
    result = run(sys.executable, "-c", CLOSER, start(datasets).endpoint, closer)
    assert result.returncode == 0, result.stderr


def test_a_second_reader_is_refused_and_close_ends_a_wait(start, datasets):
    daemon = start(datasets)
    stream = daemon.stream(batch_size=20_000, negatives=200, timeout=None)
    daemon.kill()
    with ThreadPoolExecutor() as pool:
        readers = [pool.submit(lambda: list(stream.steps(1000))) for _ in range(2)]
        refused = next(as_completed(readers, timeout=20))
        assert "another thread is using this stream" in str(refused.exception())
        stream.close()
        for reader in readers:
            assert isinstance(reader.exception(20), feederd.Error)


def test_set_epoch_warns_if_it_discards_a_state_before_its_first_batch(daemon):
    stream = daemon.stream(batch_size=8)
    state = stream.state_dict() | {"epoch": 3, "position": 80}
    stream.load_state_dict(state)
    with pytest.warns(UserWarning, match=r"set_epoch\(0\) discards .* position 80 of epoch 3"):
        stream.set_epoch(0)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        stream.set_epoch(1)
        stream.load_state_dict(state)
        stream.set_epoch(3)
        assert next(stream.steps()).step == 10
        stream.set_epoch(4)


def test_a_pickled_stream_carries_on(daemon):
    stream = daemon.stream(batch_size=8)
    list(stream.steps(3))
    assert digest(pickle.loads(pickle.dumps(stream)).steps(50)) == digest(stream.steps(50))


def test_an_unpickled_stream_pins_its_version_and_a_dropped_one_does_not(load, tmp_path):
    daemon = load([(1, 1, 1, 1), (2, 2, 1, 1)])
    old = daemon.info()
    with daemon.stream(batch_size=1) as stream:
        pickled = pickle.dumps(stream)
    write_ratings(tmp_path / "ratings.csv", [(1, 1, 1, 1), (3, 2, 1, 1), (4, 2, 1, 1)])
    daemon.reload()
    unpickled = pickle.loads(pickled)
    assert daemon.info() == old
    del unpickled
    assert daemon.info() != old


def test_a_timeout_is_the_builtin_one_too(daemon):
    with pytest.raises(TimeoutError):
        daemon.info(endpoint=[f"ipc://{daemon.folder}/{name}" for name in "ab"], timeout=0.1)


FORKING = """
import os, sys, feederd
stream = feederd.Stream("data", batch_size=8, endpoint=sys.argv[1])
next(stream.steps())
child = os.fork()
if child:
    assert os.waitpid(child, 0)[1] == 0
print(hash(tuple(int(batch["item"][0]) for batch in stream.steps(5000))))
"""


def test_a_stream_works_on_both_sides_of_a_fork_and_exit_does_not_hang(daemon):
    process = python(FORKING, daemon.endpoint)
    child, parent = process.communicate(timeout=60)[0].split()
    assert child == parent and process.returncode == 0


def test_ctrl_c_interrupts_a_wait_and_loses_nothing(start, datasets):
    daemon = start(datasets)
    expected = digest(daemon.stream(batch_size=5000).steps(50))
    stream, batches = daemon.stream(batch_size=5000, timeout=None), []
    daemon.process.send_signal(signal.SIGSTOP)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        batches.extend(stream.steps(50))
    signal.signal(signal.SIGINT, previous)
    daemon.process.send_signal(signal.SIGCONT)
    assert digest(batches + list(stream.steps(50 - len(batches)))) == expected


def test_serve_from_keys_with_relative_paths(tmp_path, monkeypatch, caplog):
    (tmp_path / "é 😀.csv").write_text(HEADER + "1,2,3,4\nbad\n")
    monkeypatch.chdir(tmp_path)
    keys = keys_for("é 😀.csv", bad_rows="skip", min_user_items=np.int64(1))
    with feederd.serve(datasets={"😀": keys}, threads=3, socket_mode=0o600) as daemon:
        status = feederd.status(endpoint=daemon.endpoint)
        assert (status["pid"], status["threads"]) == (daemon.pid, 3)
        assert status["datasets"][0]["state"] == "ready"
        wait_for(lambda: any(level == logging.WARNING for _, level, _ in caplog.record_tuples))
    assert not is_running(daemon.pid)
    assert not os.path.exists(os.path.dirname(daemon.endpoint.removeprefix("ipc://")))


def test_serve_from_a_config_has_its_own_socket_unless_told(daemon):
    daemon.info()
    with feederd.serve(daemon.config) as private:
        assert private.endpoint != daemon.endpoint
        assert feederd.info("data", endpoint=private.endpoint) == daemon.info()
    with pytest.raises(feederd.Error, match="another feederd"):
        feederd.serve(daemon.config, listen=daemon.endpoint)


@pytest.mark.parametrize(
    ("keys", "server", "message"),
    [
        ({"holdot": 1}, {}, "the nearest is 'holdout'"),
        ({}, {"thread": 1}, "the nearest is 'threads'"),
        ({"user": "who"}, {}, r"ratings.csv:1: no column is named 'who'"),
    ],
)
def test_serve_raises_the_daemons_message(ratings, keys, server, message):
    with pytest.raises(feederd.Error, match=message):
        feederd.serve(datasets={"data": keys_for(ratings, **keys)}, **server)


def test_serve_finds_the_program_on_path(datasets, monkeypatch):
    monkeypatch.delenv("FEEDERD_BIN")
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(feederd.Error, match="FEEDERD_BIN"):
        feederd.serve(datasets=datasets)
    monkeypatch.setenv("PATH", str(FEEDERD.parent))
    with feederd.serve(datasets=datasets) as daemon:
        assert is_running(daemon.pid)


SERVING = """
import sys, threading, time, feederd
threading.Thread(target=lambda: print(feederd.serve(sys.argv[1]).pid)).start()
time.sleep(60)
"""


def test_a_private_daemon_outlives_its_thread_and_dies_with_its_parent(daemon):
    with (
        tempfile.TemporaryDirectory() as folder,
        python(SERVING, daemon.config, env=os.environ | {"TMPDIR": folder}) as parent,
    ):
        pid = int(parent.stdout.readline())
        time.sleep(0.3)
        assert is_running(pid)
        parent.kill()
        wait_for(lambda: not is_running(pid))


def test_importing_feederd_does_not_import_torch():
    code = "import sys, feederd; print('torch' in sys.modules)"
    assert run(sys.executable, "-c", code).stdout == "False\n"


def test_a_batch_that_is_rebuilt_from_its_items_keeps_its_own_attributes(daemon):
    batches = list(daemon.stream(batch_size=8).steps(3))
    items = [[(name, column + 0) for name, column in batch.items()] for batch in batches]
    for batch, own in zip(batches, items, strict=True):
        copies = [feederd.Batch(own), feederd.Batch(dict(own)), feederd.Batch(batch)]
        for rebuilt in [*copies, pickle.loads(pickle.dumps(copies[0]))]:
            assert rebuilt.attributes() == {"epoch": 0, "step": batch.step, "global_valid": 8}
            assert [(name, type(name)) for name in rebuilt] == [(name, str) for name in batch]
    assert not hasattr(feederd.Batch(valid=batches[0]["valid"]), "step")


@pytest.mark.parametrize("drop_last", [False, True])
def test_steps_left_counts_the_rest_of_the_epoch(daemon, drop_last):
    first = daemon.stream(batch_size=7, drop_last=drop_last)
    list(first.steps(5))
    for size in (1, 100, 333):
        stream = daemon.stream(batch_size=size, rank=1, world_size=3, drop_last=drop_last)
        stream.load_state_dict(first.state_dict())
        assert stream.steps_left == len(list(stream)) and stream.steps_left == len(stream)
