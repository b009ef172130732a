"""feederd.torch. Run by `make test-torch`."""

import copy
import os
import pickle
import re
import sys
from importlib.util import find_spec

import pytest
import torch
from accelerate.utils import recursively_apply, send_to_device
from lightning_utilities import apply_to_collection
from torch.distributed.utils import _to_kwargs
from torch.utils import _pytree as pytree

import feederd
import feederd.torch
from support.batches import all_rows
from support.programs import ROOT, free_port, python, run
from support.ratings import write_published, write_ratings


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


def rebuilt_by_ddp(batch):
    ((moved,),), _ = _to_kwargs((batch,), {}, torch.device("meta"), False)
    return moved


@pytest.mark.parametrize(
    "rebuild",
    [
        rebuilt_by_ddp,
        lambda batch: pytree.tree_map(torch.clone, batch),
        lambda batch: pytree.tree_map_with_path(lambda _, column: column, batch),
        lambda batch: apply_to_collection(batch, torch.Tensor, torch.clone),
        lambda batch: send_to_device({"batch": batch}, "meta")["batch"],
        lambda batch: recursively_apply(torch.clone, batch),
        lambda batch: pickle.loads(pickle.dumps(batch)),
        copy.deepcopy,
    ],
)
def test_the_attributes_survive_what_frameworks_do_to_a_dict(daemon, rebuild):
    for step, batch in enumerate(list(open_stream(daemon).steps(3))):
        rebuilt = rebuild(rebuild(batch))
        assert type(rebuilt) is feederd.torch.Batch and list(rebuilt) == list(batch)
        assert (rebuilt.epoch, rebuilt.step, rebuilt.global_valid) == (0, step, 32)


@pytest.mark.parametrize("rebuild", [lambda batch: batch, lambda batch: type(batch)(batch.items())])
def test_compiled_code_that_reads_the_attributes_has_at_most_two_graphs(daemon, rebuild):
    graphs = []

    def loss(batch):
        columns = {name: column.float() for name, column in batch.items()}
        return (columns["label"] * batch["valid"]).sum() / batch.global_valid

    torch.compiler.reset()
    compiled = torch.compile(
        loss, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True
    )
    stream = open_stream(daemon, batch_size=97)
    batches = list(stream.steps(2 * len(stream)))
    assert len({batch.global_valid for batch in batches}) == 2
    assert all(compiled(rebuild(batch)) == loss(batch) for batch in batches)
    assert len(graphs) <= 2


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


@pytest.mark.skipif(not find_spec("torchrec"), reason="TorchRec is not installed")
def test_dlrm_beats_the_means_on_both_targets(public_data):
    script = ROOT / "docs/examples/dlrm.py"
    result = run(sys.executable, script, public_data / "interactions/ml-100k", timeout=240)
    assert result.returncode == 0, result.stderr
    model, means = re.findall(r"log loss ([\d.]+)  RMSE ([\d.]+)", result.stdout)
    for ours, theirs in zip(map(float, model), map(float, means), strict=True):
        assert 0.8 * theirs < ours < 0.97 * theirs  # any lower would mean a leak


def test_neumf_runs_on_a_published_test_set(ratings, tmp_path):
    lines = [(user, user % 40, range(40, 47)) for user in range(50)]
    negatives = write_published(tmp_path / "negatives", lines)
    keys = [f"test_negatives_path={negatives}", "test_ids=index"]
    result = run(sys.executable, ROOT / "docs/examples/neumf.py", ratings, *keys)
    assert result.returncode == 0, result.stderr
    assert set(re.findall(r"HR@10 ([\d.]+)", result.stdout)) == {"1.0000"}  # of 8 candidates


def scores_of(example, *arguments):
    """The first score of each line that an example prints, by the line's first word."""
    result = run(sys.executable, ROOT / f"docs/examples/{example}.py", *arguments, timeout=600)
    assert result.returncode == 0, result.stderr
    return {name: float(x) for name, x in re.findall(r"^(\w+) +HR@\d+ (\S+)", result.stdout, re.M)}


@pytest.mark.parametrize("example", ["sasrec", "bert4rec"])
def test_a_sequence_model_learns_a_cycle(tmp_path, example):
    """Each user walks round a circle of 200 items, so the next one follows from the last."""
    rows = [(user, (user * 7 + step) % 200, 1, step) for user in range(1000) for step in range(6)]
    scores = scores_of(example, write_ratings(tmp_path / "r.csv", rows))
    assert scores["model"] > 0.5 and scores["popularity"] < 0.2


def test_the_session_model_beats_popularity_on_diginetica(public_data):
    scores = scores_of("sessions", public_data / "recsys/diginetica/sample_train-item-views.csv")
    assert scores["model"] > scores["repeats"] > scores["popularity"]


def test_the_towers_with_features_rank_ml_100k(public_data):
    ratings = public_data / "interactions/recbole-ml-100k/ml-100k.inter"
    tables = (public_data / f"recsys/recbole-ml-100k/ml-100k.{side}" for side in ("user", "item"))
    assert scores_of("feature_towers", ratings, *tables)["model"] > 0.18


def test_biased_matrix_factorisation_matches_its_published_error(public_data):
    script, ratings = (
        ROOT / "docs/examples/biased_mf.py",
        public_data / "interactions/ml-100k/u.data",
    )
    assert (
        abs(float(run(sys.executable, script, ratings, timeout=600).stdout.split()[1]) - 0.934)
        < 0.01
    )
