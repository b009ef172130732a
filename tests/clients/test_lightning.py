"""feederd.lightning. Run by `make test-torch`."""

import os
import sys
from functools import partial

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import Callback, ModelCheckpoint, OnExceptionCheckpoint

import feederd.torch
from feederd.lightning import Resume
from models.interactions import synthetic_rows
from support.counting import ROWS, kill_and_resume
from support.jobs.with_lightning import QUIET, Counter
from support.programs import ROOT, run
from support.ratings import keys_for, write_ratings

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:lightning")


def open_stream(daemon, batch_size=32, **options):
    return feederd.torch.Stream("data", endpoint=daemon.endpoint, batch_size=batch_size, **options)


def fit(model, *callbacks, checkpoint=None, **options):
    options = {"max_epochs": 3, "enable_checkpointing": bool(callbacks)} | QUIET | options
    trainer = lightning.Trainer(accelerator="cpu", callbacks=[Resume(), *callbacks], **options)
    trainer.fit(model, ckpt_path=checkpoint)
    return model.weights.tolist()


def test_two_killed_processes_resume_on_one_at_another_batch_size(numbered, tmp_path):
    assert kill_and_resume("with_lightning", numbered, tmp_path).tolist() == [2] * ROWS


@pytest.mark.parametrize("estimates", [False, True])
@pytest.mark.parametrize(
    "every", [{"every_n_train_steps": 1}, {"save_on_train_epoch_end": False}, {}]
)
def test_every_checkpoint_resumes_at_any_batch_size(numbered, tmp_path, every, estimates):
    saver = ModelCheckpoint(tmp_path, save_top_k=-1, **every)
    fit(Counter(partial(open_stream, numbered, 50)), saver, max_epochs=2)
    checkpoints = sorted(tmp_path.glob("*.ckpt"))
    assert len(checkpoints) == (10 if "every_n_train_steps" in every else 2)
    for checkpoint in checkpoints:
        for size, accumulated in ((50, 1), (17, 3), (120, 1)):
            model = Counter(partial(open_stream, numbered, size), estimates=estimates)
            weights = fit(model, checkpoint=checkpoint, accumulate_grad_batches=accumulated)
            assert weights == [3] * ROWS, (checkpoint.name, size)
            assert model.validated_epochs[-1] == 2


@pytest.mark.parametrize("steps", [3, 7, 9])
def test_a_state_that_is_loaded_by_hand_goes_on_in_a_fresh_trainer(numbered, steps):
    first = open_stream(numbered)
    expected = torch.full([ROWS], 3)
    for batch in first.steps(steps):
        expected[batch["row"][batch["valid"]]] -= 1
    stream = open_stream(numbered, 20)
    stream.load_state_dict(first.state_dict())
    model = Counter(lambda: stream)
    assert fit(model, accumulate_grad_batches=4) == expected.tolist()
    assert model.validated_epochs == list(range(first.epoch, 3))


def test_limited_epochs_resume_as_they_would_have_gone_on(numbered, tmp_path):
    def train(*callbacks, **options):
        model = Counter(partial(open_stream, numbered))
        return fit(model, *callbacks, limit_train_batches=3, **options)

    straight = train(ModelCheckpoint(tmp_path, save_top_k=-1, every_n_train_steps=1))
    assert sum(straight) == 9 * 32
    for checkpoint in tmp_path.glob("*.ckpt"):
        assert train(checkpoint=checkpoint) == straight, checkpoint.name


def assert_each_checkpoint_resumes(daemon, folder, **options):
    checkpoints = sorted(folder.glob("*.ckpt"))
    assert checkpoints
    for checkpoint in checkpoints:
        for size, epochs in ((20, 1), (70, 2)):
            model = Counter(partial(open_stream, daemon, size))
            weights = fit(model, checkpoint=checkpoint, max_epochs=epochs, **options)
            assert weights == [epochs] * ROWS, (checkpoint.name, size)


def test_an_epoch_that_max_steps_cut_short_is_finished(numbered, tmp_path):
    class SaveAtEnd(Callback):
        def on_train_end(self, trainer, model):
            trainer.save_checkpoint(tmp_path / "end.ckpt")

    model = Counter(partial(open_stream, numbered, 20))
    fit(model, ModelCheckpoint(tmp_path), SaveAtEnd(), max_steps=4)
    assert_each_checkpoint_resumes(numbered, tmp_path)


def test_batches_whose_gradients_were_not_applied_come_again(numbered, tmp_path):
    model = Counter(partial(open_stream, numbered, 20))
    saver = ModelCheckpoint(tmp_path, save_top_k=-1)
    fit(model, saver, max_epochs=1, val_check_interval=5, accumulate_grad_batches=3)
    assert_each_checkpoint_resumes(numbered, tmp_path, accumulate_grad_batches=3)


@pytest.mark.parametrize("step", [3, 10])
def test_the_batch_in_which_an_exception_came_comes_again(numbered, tmp_path, step):
    class Fail(Callback):
        def on_before_backward(self, trainer, model, loss):
            if trainer.global_step == step:
                raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fit(Counter(partial(open_stream, numbered, 20)), Fail(), OnExceptionCheckpoint(tmp_path))
    assert_each_checkpoint_resumes(numbered, tmp_path)


def test_an_epoch_is_over_if_drop_last_leaves_no_batch_of_the_new_size(numbered, tmp_path):
    saver = ModelCheckpoint(tmp_path, "last", every_n_train_steps=9)
    fit(Counter(partial(open_stream, numbered, 20, drop_last=True)), saver, max_epochs=1)
    for epochs in (1, 2):
        model = Counter(partial(open_stream, numbered, 50, drop_last=True))
        weights = fit(model, checkpoint=tmp_path / "last.ckpt", max_epochs=epochs)
        assert sum(weights) == 180 + 200 * (epochs - 1) and max(weights) == epochs


def test_the_attributes_survive_a_change_of_precision(numbered):
    model = Counter(partial(open_stream, numbered))
    assert fit(model, precision="bf16-true") == [3] * ROWS


def test_another_loader_is_refused():
    with pytest.raises(feederd.Error, match="as the training loader"):
        fit(Counter(lambda: [torch.zeros(1)]))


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
