"""feederd.transformers, and a plain Accelerate loop. Run by `make test-torch`."""

import os
import re
import sys

import numpy as np
import pytest
import torch
import transformers

import feederd.torch
from feederd.transformers import Trainer
from support.counting import ROWS, kill_and_resume, run_job
from support.jobs.with_transformers import Counter, make_arguments
from support.programs import ROOT, run


def open_stream(daemon, batch_size, **options):
    return feederd.torch.Stream("data", endpoint=daemon.endpoint, batch_size=batch_size, **options)


def expected_weights(daemon, *phases):
    """What one process learns in phases of (global batch size, steps), up to two epochs."""
    weights, state = np.zeros(ROWS), None
    for size, steps in phases:
        stream = daemon.stream(batch_size=size)
        stream.load_state_dict(state or stream.state_dict())
        for batch in stream.steps(steps):
            if batch.epoch < 2:
                weights[batch["row"][batch["valid"]]] += 1 / batch.global_valid
        state = stream.state_dict()
    return weights


def test_two_killed_processes_resume_on_one_at_another_batch_size(numbered, tmp_path):
    weights = kill_and_resume("with_transformers", numbered, tmp_path)
    np.testing.assert_allclose(weights, expected_weights(numbered, (10, 8), (24, 99)), rtol=1e-5)


def test_a_rank_with_only_padding_adds_nothing(numbered, tmp_path):
    assert run_job("with_transformers", numbered, 2, tmp_path, 50, -1) == [0, 0]
    weights = np.load(tmp_path / "weights.npy")
    np.testing.assert_allclose(weights, expected_weights(numbered, (100, 99)), rtol=1e-5)


def test_accelerate_keeps_the_stream_in_its_checkpoints(numbered, tmp_path):
    assert kill_and_resume("with_accelerate", numbered, tmp_path).tolist() == [2] * ROWS


def train(daemon, folder, size, checkpoint=None, **arguments):
    """Returns the rows that were trained on, in order, and the trainer."""
    model = Counter()
    arguments = make_arguments(folder, **arguments)
    trainer = Trainer(model, arguments, train_dataset=open_stream(daemon, size))
    trainer.train(checkpoint)
    return [row for batch in model.batches for row in batch], trainer


@pytest.mark.parametrize("accumulated", [1, 3])
def test_every_checkpoint_resumes_at_any_batch_size(numbered, tmp_path, accumulated):
    rows, _ = train(numbered, tmp_path, 60, save_steps=1)
    assert sorted(rows) == sorted([*range(ROWS)] * 2)
    for step in range(1, 9):
        done = step // 4 * ROWS + step % 4 * 60
        for size in (7, 60, 150):
            checkpoint = str(tmp_path / f"checkpoint-{step}")
            options = {"gradient_accumulation_steps": accumulated, "lr_scheduler_type": "linear"}
            rest, trainer = train(
                numbered, tmp_path / "more", size, checkpoint, save_strategy="no", **options
            )
            assert rest == rows[done:], (step, size)
            assert trainer.state.global_step == trainer.state.max_steps


def test_max_steps_counts_the_steps_before_the_checkpoint(numbered, tmp_path):
    rows, _ = train(numbered, tmp_path / "a", 20, max_steps=40)
    checkpoint = str(tmp_path / "a/checkpoint-8")
    rest, trainer = train(numbered, tmp_path / "b", 100, checkpoint, max_steps=14)
    assert trainer.state.global_step == 14 and rest == rows[160 : 2 * ROWS + 200]


def test_a_run_that_has_reached_max_steps_takes_no_more(numbered, tmp_path):
    train(numbered, tmp_path, 60, max_steps=4)
    rest, trainer = train(numbered, tmp_path, 60, True, max_steps=4)
    assert trainer.state.global_step == 4 and rest == []


def test_the_step_in_which_sigterm_came_comes_again(numbered, tmp_path):
    rows, _ = train(numbered, tmp_path, 20, save_strategy="no")
    model = Counter()
    arguments = make_arguments(tmp_path, save_strategy="no")
    trainer = Trainer(model, arguments, train_dataset=open_stream(numbered, 20))

    class SaveAsOnSigterm(transformers.TrainerCallback):
        def on_pre_optimizer_step(self, args, state, control, **_):
            if state.global_step == 2:
                trainer._save_checkpoint(model, trial=None)

    trainer.add_callback(SaveAsOnSigterm)
    trainer.train()
    assert train(numbered, tmp_path, 20, True, save_strategy="no")[0] == rows[40:]


class Classifier(Counter):
    """Like BERT's, it accepts any argument, and its loss is a mean of the rows all the same."""

    def forward(self, row, labels, **_):
        return super().forward(row, labels)


@pytest.mark.parametrize("kind", [Counter, Classifier])
def test_the_rows_of_accumulated_batches_count_alike(numbered, tmp_path, kind):
    model = kind()
    options = {"gradient_accumulation_steps": 3, "remove_unused_columns": kind is Counter}
    arguments = make_arguments(tmp_path, save_strategy="no", **options)
    Trainer(model, arguments, train_dataset=open_stream(numbered, 100)).train()
    np.testing.assert_allclose(model.weights.detach(), 2 / ROWS, rtol=1e-5)


def test_a_causal_model_learns_nothing_from_padding(numbered, tmp_path):
    def weights_after(**options):
        torch.manual_seed(0)
        sizes = {"vocab_size": ROWS, "n_embd": 8, "n_layer": 1, "n_head": 1}
        no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **no_dropout))

        def as_tokens(batch):
            tokens = batch["row"][:, None].repeat(1, 3)
            return {"input_ids": tokens, "labels": tokens}

        arguments = make_arguments(tmp_path, save_strategy="no")
        Trainer(
            model, arguments, train_dataset=open_stream(numbered, **options), transform=as_tokens
        ).train()
        return model.state_dict()

    torch.testing.assert_close(weights_after(batch_size=300), weights_after(batch_size=ROWS))


def test_a_stream_of_other_ranks_or_a_foreign_checkpoint_is_refused(numbered, tmp_path):
    stream = open_stream(numbered, 8, rank=0, world_size=2)
    with pytest.raises(feederd.Error, match="the job has 1 data-parallel ranks"):
        Trainer(Counter(), make_arguments(tmp_path), train_dataset=stream).train()
    train(numbered, tmp_path, 60)
    state = tmp_path / "checkpoint-4/trainer_state.json"
    state.write_text(state.read_text().replace('"feederd"', '"other"'))
    with pytest.raises(feederd.Error, match="has no stream's state"):
        train(numbered, tmp_path, 60, str(state.parent))


def test_the_example_learns_and_resumes(start, tmp_path):
    texts = "".join(f"{['red', 'blue', 'green'][i % 3]} thing {i},c{i % 3}\n" for i in range(900))
    (tmp_path / "texts").write_text("text,category\n" + texts)
    keys = {"kind": "pairs", "text": "text", "category": "category", "test_fraction": 0.1}
    daemon = start({"data": keys | {"path": tmp_path / "texts"}})
    script = [sys.executable, ROOT / "docs/examples/bert_trainer.py", "data", tmp_path / "run"]
    for epochs, size in ((1, 32), (4, 16)):
        result = run(*script, epochs, size, env=os.environ | {"FEEDERD_ENDPOINT": daemon.endpoint})
        assert result.returncode == 0, result.stderr
    assert float(re.search(r"accuracy ([\d.]+)", result.stdout).group(1)) > 0.9
