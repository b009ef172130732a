"""feederd.torch. Run by `make test-torch`."""

import os
import re
import sys

import lightning
import pytest
import torch

import feederd
import feederd.torch
from models.interactions import synthetic_rows
from support.batches import all_rows
from support.programs import ROOT, free_port, python, run
from support.ratings import keys_for, write_published, write_ratings


def open_stream(daemon, **options):
    return feederd.torch.Stream("data", endpoint=daemon.endpoint, **{"batch_size": 32} | options)


@pytest.mark.parametrize("options", [{}, {"split": "test"}, {"split": "test", "negatives": "all"}])
def test_tensors_equal_the_arrays(daemon, options):
    arrays = daemon.stream(batch_size=32, **options)
    for ours, theirs in zip(open_stream(daemon, **options), arrays, strict=True):
        assert (ours.epoch, ours.step, ours.global_valid) == (0, theirs.step, theirs.global_valid)
        assert list(ours) == list(theirs)
        for name, tensor in ours.items():
            expected = torch.from_numpy(theirs[name])
            assert tensor.dtype == expected.dtype and torch.equal(tensor, expected)


def test_to_and_device_keep_the_attributes(daemon):
    moved = list(open_stream(daemon).steps(3))[2].to("meta")
    direct = list(open_stream(daemon, device="meta").steps(3))[2]
    for batch in (moved, direct):
        assert (batch.epoch, batch.step, batch.global_valid) == (0, 2, 32)
        assert {tensor.device.type for tensor in batch.values()} == {"meta"}


def test_pin_memory_keeps_the_attributes(daemon, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)  # pinning needs a GPU
    batch = list(open_stream(daemon).steps(3))[2]
    pinned = batch.pin_memory()
    assert (pinned.step, list(pinned)) == (2, list(batch))
    assert all(pinned[name].equal(batch[name]) for name in batch)
    assert pinned["user"].data_ptr() != batch["user"].data_ptr()


def test_a_model_trains_and_resumes_from_a_checkpoint(daemon, tmp_path):
    def train(stream, table, steps):
        for batch in stream.steps(steps):
            users = table(batch["user"])
            batch["item"] += stream.info[
                "num_users"
            ]  # in place, beside a column that autograd keeps
            losses = torch.nn.functional.binary_cross_entropy_with_logits(
                (users * table(batch["item"])).sum(1), batch["label"], reduction="none"
            )
            ((losses * batch["valid"]).sum() / batch.global_valid).backward()
            with torch.no_grad():
                table.weight -= table.weight.grad
                table.weight.grad = None

    torch.manual_seed(0)
    stream, table = open_stream(daemon), torch.nn.Embedding(200, 4)
    train(stream, table, 150)
    torch.save({"model": table.state_dict(), "stream": stream.state_dict()}, tmp_path / "saved")
    train(stream, table, 150)

    saved = torch.load(tmp_path / "saved", weights_only=True)
    stream, again = open_stream(daemon), torch.nn.Embedding(200, 4)
    stream.load_state_dict(saved["stream"])
    again.load_state_dict(saved["model"])
    assert not again.weight.equal(table.weight)
    train(stream, again, 150)
    assert again.weight.equal(table.weight)


def test_the_sampler_is_the_stream(daemon):
    stream = open_stream(daemon)
    stream.sampler.set_epoch(4)
    assert next(iter(stream)).epoch == 4


def test_a_data_loader_over_a_stream_is_told_off(daemon):
    with pytest.raises(feederd.Error, match="takes the place of a DataLoader"):
        next(iter(torch.utils.data.DataLoader(open_stream(daemon), None)))


class Wrapped(torch.utils.data.IterableDataset):
    def __init__(self, stream):
        self.stream = stream

    def __iter__(self):
        return iter(self.stream)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loader_worker_raises_rather_than_repeat_data(daemon, method):
    loader = torch.utils.data.DataLoader(
        Wrapped(open_stream(daemon)), None, num_workers=1, multiprocessing_context=method
    )
    with pytest.raises(feederd.Error, match="DataLoader worker"):
        next(iter(loader))


RANK = """
import sys, torch.distributed as dist, feederd.torch
address = f"tcp://127.0.0.1:{sys.argv[3]}"
dist.init_process_group("gloo", address, rank=int(sys.argv[2]), world_size=2)
stream = feederd.torch.Stream("data", batch_size=16, endpoint=sys.argv[1])
print([int(item) for batch in stream for item in batch["item"][batch["valid"]]])
dist.barrier()
dist.destroy_process_group()
"""


def test_ranks_come_from_torch_distributed_before_the_environment(daemon):
    env, port = (
        os.environ | {"RANK": "0", "WORLD_SIZE": "1", "GLOO_SOCKET_IFNAME": "lo"},
        free_port(),
    )
    ranks = [python(RANK, daemon.endpoint, r, port, env=env, stderr=sys.__stderr__) for r in (0, 1)]
    for rank, process in enumerate(ranks):
        expected = [
            row[1] for row in all_rows(daemon.stream(batch_size=16, rank=rank, world_size=2))
        ]
        assert process.communicate(timeout=120)[0].splitlines()[-1] == str(expected)


@pytest.mark.parametrize("example", ["bpr", "two_tower", "sequence"])
def test_a_recommender_beats_popularity_on_ml_100k(public_data, example):
    path = public_data / "interactions/ml-100k/u.data"
    script, columns = ROOT / f"docs/examples/{example}.py", "columns=user,item,rating,timestamp"
    result = run(sys.executable, script, path, columns, timeout=240)
    assert result.returncode == 0, result.stderr
    model, popularity = map(float, re.findall(r"HR@10 ([\d.]+)", result.stdout))
    assert 1.2 * popularity < model < 0.3  # any higher would mean a leak


def test_neumf_runs_on_a_published_test_set(ratings, tmp_path):
    lines = [(user, user % 40, range(40, 47)) for user in range(50)]
    negatives = write_published(tmp_path / "negatives", lines)
    keys = [f"test_negatives_path={negatives}", "test_ids=index"]
    result = run(sys.executable, ROOT / "docs/examples/neumf.py", ratings, *keys)
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"HR@10 ([\d.]+)", result.stdout)) == {"1.0000"}  # of 8 candidates


def test_lightning_sees_new_batches_each_epoch_under_limit_train_batches(daemon):
    seen = []

    class Recorder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            seen.append((batch.epoch, batch.step, batch["item"].tolist()))
            return self.weight * batch["label"].sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(max_epochs=3, limit_train_batches=4, accelerator="cpu", **quiet).fit(
        Recorder(), open_stream(daemon)
    )
    stream, expected = daemon.stream(batch_size=32), []
    for epoch in range(3):
        stream.set_epoch(epoch)
        expected += [(epoch, batch.step, batch["item"].tolist()) for batch in stream.steps(4)]
    assert seen == expected


def test_the_lightning_example_resumes_in_mid_epoch_on_fewer_ranks(start, tmp_path):
    daemon = start({"data": keys_for(write_ratings(tmp_path / "r", synthetic_rows(500, 300)))})

    def train(folder, epochs, processes):
        script = [
            ROOT / "docs/examples/ddp_lightning.py",
            "data",
            tmp_path / folder,
            epochs,
            processes,
        ]
        result = run(
            sys.executable, *script, env=os.environ | {"FEEDERD_ENDPOINT": daemon.endpoint}
        )
        assert result.returncode == 0, result.stderr
        return torch.load(tmp_path / folder / "final.ckpt")["state_dict"], result.stdout.split()[-1]

    assert (
        len(daemon.stream(batch_size=960)) % 20
    )  # so the last checkpoint is within the first epoch
    train("resumed", 1, 2)
    (weights, hit_rate), expected = train("resumed", 2, 1), train("straight", 2, 2)
    torch.testing.assert_close(weights, expected[0], rtol=0, atol=1e-4)
    assert abs(float(hit_rate) - float(expected[1])) < 0.005
