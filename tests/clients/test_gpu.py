"""The way to the GPU. Run by `make test-torch`.

Most tests run against a stand-in for CUDA, and again on a real GPU if there is one.
"""

import gc
import io
import pickle

import pytest
import torch

import feederd.torch
from feederd._bundles import gpu_copies
from support.late_cuda import LateCuda
from support.programs import wait_for

BIG = {"batch_size": 100_000, "negatives": 2000}
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def stand_in(monkeypatch):
    class Cuda(LateCuda):
        pass

    monkeypatch.setattr(gpu_copies, "Cuda", Cuda)
    monkeypatch.setattr(feederd.torch, "Cuda", Cuda)
    return Cuda


@pytest.fixture(params=["stand-in", pytest.param("real", marks=needs_gpu)])
def synchronize(request):
    """Gives the function that waits for the GPU, as reading a tensor's values would."""
    if request.param == "real":
        return torch.cuda.synchronize
    return request.getfixturevalue("stand_in").run_kernels


def on_gpu(daemon, dataset="data", **options):
    return feederd.torch.Stream(dataset, endpoint=daemon.endpoint, device="cuda", **options)


def assert_equal(batches, expected):
    assert batches
    for batch, arrays in zip(batches, expected, strict=False):
        assert (batch.epoch, batch.step, list(batch)) == (arrays.epoch, arrays.step, list(arrays))
        for name, tensor in batch.items():
            wanted = torch.from_numpy(arrays[name])
            assert tensor.dtype == wanted.dtype and tensor.is_contiguous()
            assert torch.equal(tensor.cpu(), wanted), name


@pytest.mark.parametrize("transport", ["shm", "socket"])
@pytest.mark.parametrize(
    "options",
    [
        BIG,
        {"batch_size": 7},
        {"batch_size": 7, "shape": "pairwise", "negatives": 0, "history": 3},
        {"batch_size": 7, "split": "test", "negatives": "all"},
    ],
    ids=["large", "small", "an empty column", "ragged"],
)
def test_batches_equal_the_arrays(daemon, synchronize, options, transport):
    batches = list(on_gpu(daemon, transport=transport, **options).steps(60))
    synchronize()
    assert_equal(batches, daemon.stream(**options).steps())


def test_trimmed_batches_equal_the_arrays(start, tmp_path, synchronize):
    rows = [f"{'word ' * (n % 13)}end{n},c{n % 3}\n" for n in range(60)]
    (tmp_path / "texts.csv").write_text("text,category\n" + "".join(rows))
    keys = {"kind": "pairs", "text": "text", "category": "category"}
    daemon = start({"data": keys | {"path": tmp_path / "texts.csv"}})
    batches = list(on_gpu(daemon, batch_size=5, pad="longest").steps(100))
    synchronize()
    assert_equal(batches, daemon.stream(batch_size=5, pad="longest").steps())


def test_a_change_in_place_to_one_column_leaves_the_others_to_autograd(daemon, synchronize):
    for options in ({}, {"shape": "pairwise", "seen": True}):
        first, second = list(on_gpu(daemon, batch_size=7, **options).steps(3))[1:]
        synchronize()
        table = torch.nn.Embedding(10_000, 2, device=first["user"].device)
        loss = table(first["user"]).sum()
        first["item"] += 1
        second["user"] += 1
        loss.backward()
        assert table.weight.grad.sum() == 14


def test_the_state_is_of_the_batches_handed_out_and_not_of_those_ahead(daemon, synchronize):
    stream, expected = on_gpu(daemon, **BIG), daemon.stream(**BIG)
    list(stream.steps(5)), list(expected.steps(5))
    state = stream.state_dict()
    assert state == expected.state_dict()
    clone = pickle.loads(pickle.dumps(stream))
    list(stream.steps(2))
    stream.load_state_dict(state)
    resumed = [list(stream.steps(4)), list(clone.steps(4))]
    synchronize()
    later = list(expected.steps(4))
    for batches in resumed:
        assert_equal(batches, later)


def test_a_killed_daemon_loses_nothing(start, datasets, daemon, synchronize):
    victim = start(datasets)
    stream = on_gpu(victim, **BIG)
    batches = []
    for _ in range(3):
        batches += stream.steps(11)
        victim.kill()
        victim.start()
    synchronize()
    assert_equal(batches, daemon.stream(**BIG).steps())
    victim.status()


def test_a_copy_whose_slot_is_freed_meanwhile_is_not_used(start, datasets, daemon, synchronize):
    victim = start(datasets)
    stream = on_gpu(victim, **BIG)
    batches = list(stream.steps(3))
    wait_for(lambda: victim.status()["streams"][0]["ring_ready"] >= 4)
    batches += stream.steps(1)  # which starts to copy the next
    victim.restart()  # a daemon that stops frees the pages
    batches += stream.steps(4)
    synchronize()
    assert_equal(batches, daemon.stream(**BIG).steps())


def test_a_batch_can_be_saved_without_its_bundle(daemon, synchronize):
    batch = list(on_gpu(daemon, batch_size=64).steps(20))[-1]
    synchronize()
    file = io.BytesIO()
    torch.save(batch, file)
    assert file.tell() < 10_000
    file.seek(0)
    expected = list(daemon.stream(batch_size=64).steps(20))[-1:]
    assert_equal([torch.load(file, weights_only=False)], expected)


def test_batches_taken_for_inference_leave_the_next_fit_for_training(daemon, synchronize):
    stream = on_gpu(daemon, batch_size=7)
    with torch.inference_mode():
        list(stream.steps(2))
    batches = list(stream.steps(20))
    synchronize()
    table = torch.nn.Embedding(10_000, 1, device=batches[0]["user"].device)
    sum(table(batch["user"]).sum() for batch in batches).backward()
    assert table.weight.grad.sum() == 140


def test_a_ring_of_two_slots_does_not_deadlock(start, datasets, daemon, stand_in):
    batches = list(on_gpu(start(datasets, ring_memory="3M"), timeout=5, **BIG).steps(20))
    stand_in.run_kernels()
    assert_equal(batches, daemon.stream(**BIG).steps())


def test_pages_that_the_daemon_replaces_are_pinned_afresh(start, datasets, daemon, synchronize):
    tight = start(datasets, ring_memory="8M")
    stream = on_gpu(tight, **BIG)
    batches = list(stream.steps(8))
    synchronize()
    with tight.stream(**BIG), tight.stream(**BIG):
        batches += stream.steps(8)
    wait_for(lambda: len(tight.status()["streams"]) == 1)
    batches += stream.steps(16)
    synchronize()
    assert_equal(batches, daemon.stream(**BIG).steps())
    if issubclass(gpu_copies.Cuda, LateCuda):
        assert gpu_copies.Cuda.pin_calls > 1


def test_a_bundle_takes_one_copy_which_starts_a_bundle_ahead(start, datasets, stand_in):
    daemon = start(datasets)
    stream = on_gpu(daemon, **BIG)
    for taken in range(1, 12):
        wait_for(lambda: daemon.status()["streams"][0]["ring_ready"] >= 4)
        next(stream.steps())
        stand_in.run_kernels()
        assert sum(event.used for event in stand_in.events) == taken
    assert len(stand_in.events) == 12
    assert stand_in.pin_calls == 1


@pytest.mark.parametrize("how", ["close", "drop"])
def test_the_ring_is_unpinned_with_its_stream(daemon, stand_in, how):
    stream = on_gpu(daemon, **BIG)
    batches = list(stream.steps(3))
    assert len(stand_in.pinned) == 1
    if how == "close":
        stream.close()
    else:
        del stream
        gc.collect()
    assert not stand_in.pinned
    assert_equal(batches, daemon.stream(**BIG).steps())


def test_where_pinning_fails_bundles_go_through_staging(daemon, stand_in):
    stand_in.can_pin = False
    batches = list(on_gpu(daemon, transport="shm", **BIG).steps(20))
    stand_in.run_kernels()
    assert_equal(batches, daemon.stream(**BIG).steps())
    assert stand_in.pin_calls == 1


def test_a_device_without_an_index_follows_the_current_one(daemon, stand_in):
    stream = on_gpu(daemon, **BIG)
    batches = []
    for stand_in.current_index in (3, 1):
        batches += stream.steps(3)
    stand_in.run_kernels()
    assert [device.index for device in stand_in.devices] == [3, 1]
    assert_equal(batches, daemon.stream(**BIG).steps())


@needs_gpu
def test_taking_batches_does_not_wait_for_the_trainers_kernels(daemon):
    stream = on_gpu(daemon, **BIG)
    list(stream.steps(30))  # so that PyTorch has the memory at hand
    torch.cuda.synchronize()
    torch.cuda._sleep(4 * 10**9)  # clock cycles
    sums = [batch["item"].sum() for batch in stream.steps(10)]
    assert not torch.cuda.current_stream().query()
    expected = list(daemon.stream(**BIG).steps(40))[30:]
    assert [int(total) for total in sums] == [batch["item"].sum() for batch in expected]


@needs_gpu
def test_a_framework_can_pin_and_move_a_batch_itself(daemon):
    stream = feederd.torch.Stream("data", endpoint=daemon.endpoint, batch_size=32)
    pinned = [batch.pin_memory() for batch in stream.steps(5)]
    assert all(column.is_pinned() for batch in pinned for column in batch.values())
    moved = [batch.to("cuda", non_blocking=True) for batch in pinned]
    assert_equal(moved, daemon.stream(batch_size=32).steps())
