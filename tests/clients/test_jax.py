"""feederd.jax. Run by `make test-torch`."""

import os
import pickle
import re
import sys

import jax
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import feederd.jax
from support.counting import ROWS, kill_and_resume
from support.programs import ROOT, run

jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture
def sharding():
    return NamedSharding(Mesh(jax.devices(), ["data"]), PartitionSpec("data"))


def open_stream(daemon, **options):
    return feederd.jax.Stream("data", endpoint=daemon.endpoint, **{"batch_size": 32} | options)


def assert_same(ours, theirs):
    assert ours.attributes() == theirs.attributes() and list(ours) == list(theirs)
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_two_killed_processes_resume_on_one_at_another_batch_size(numbered, tmp_path):
    assert kill_and_resume("with_jax", numbered, tmp_path).tolist() == [2] * ROWS


def test_batches_are_global_arrays_and_the_state_ignores_the_one_ahead(numbered, sharding):
    ours, theirs = open_stream(numbered, sharding=sharding), numbered.stream(batch_size=32)
    for batch, expected in zip(ours.steps(20), theirs.steps(20), strict=True):
        assert_same(batch, expected)
        assert ours.state_dict() == theirs.state_dict()
        assert [shard.data.shape for shard in batch["features"].addressable_shards] == [(8, 1)] * 4
    for move in (lambda s: s.set_epoch(9), lambda s: next(iter(s)), lambda s: None):
        move(ours), move(theirs)
        for batch, expected in zip(ours, theirs, strict=True):
            assert_same(batch, expected)


def test_auto_takes_the_rank_from_jax(numbered, monkeypatch):
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    stream = open_stream(numbered, rank="auto")
    assert (stream.rank, stream.world_size) == (1, 2)


def test_ctrl_c_while_the_batch_ahead_is_sent_loses_none(numbered, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    ours, theirs = open_stream(numbered), numbered.stream(batch_size=32)
    list(ours.steps(2)), list(theirs.steps(2))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(jax, "device_put", interrupt)
        next(ours.steps(1))
    assert ours.state_dict() == theirs.state_dict()
    assert_same(next(ours.steps(1)), next(theirs.steps(1)))


def test_a_pickled_stream_goes_on(numbered):
    ours, theirs = open_stream(numbered), numbered.stream(batch_size=32)
    list(ours.steps(2))
    assert_same(next(pickle.loads(pickle.dumps(ours)).steps(1)), list(theirs.steps(3))[2])


def test_a_batch_is_a_pytree_that_compiles_at_most_twice(numbered):
    traced = []

    @jax.jit
    def mean(batch):
        traced.append(batch.attributes())
        return (batch["label"] * batch["valid"]).sum() / batch.global_valid

    for stream in (open_stream(numbered), numbered.stream(batch_size=32)):
        traced.clear()
        for batch in stream.steps(15):
            assert mean(batch) == pytest.approx(np.mean(batch["label"][batch["valid"]]))
            assert len(jax.tree.leaves(batch)) == len(batch)
            assert_same(jax.tree.map(np.array, batch), batch)
        assert traced == [{"global_valid": 32}, {"global_valid": ROWS % 32}]


def test_what_jax_would_cut_or_cannot_shard_is_refused(serve, sharding):
    daemon = serve(f"1 qid:{2**31} 0:1\n", "table")
    with pytest.raises(feederd.Error, match="'qid' has values that int32 cannot hold"):
        next(iter(open_stream(daemon)))
    with pytest.raises(feederd.Error, match="needs a fixed shape"):
        open_stream(daemon, layout="sparse", sharding=sharding)


def test_the_example_learns_and_resumes(daemon, tmp_path):
    script = [sys.executable, ROOT / "docs/examples/sharded_jax.py", "data", tmp_path / "saved"]
    losses = []
    for epochs, devices in ((2, 4), (5, 2)):
        env = {"FEEDERD_ENDPOINT": daemon.endpoint, "JAX_NUM_CPU_DEVICES": str(devices)}
        result = run(*script, epochs, env=os.environ | env)
        assert result.returncode == 0, result.stderr
        losses += re.findall(r"epoch (\d): loss ([\d.]+)", result.stdout)
    assert [epoch for epoch, _ in losses] == list("01234")
    assert float(losses[-1][1]) < float(losses[0][1])
