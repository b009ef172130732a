"""The examples gpt.py and chat.py, and packed rows in a real model. Run by `make test-torch`."""

import json
import os
import re
import signal
import subprocess
import sys

import huggingface_hub
import pytest
import torch
import transformers

import chat
import feederd.torch
import gpt
from feederd.transformers import Trainer
from support.programs import ROOT, children_of, free_port, succeed

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture(scope="module", autouse=True)
def shared_downloads():
    """The sandbox has moved the cache, so other processes would fetch the models again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", huggingface_hub.constants.HF_HUB_CACHE)
        yield


def fetch(model, *files):
    try:
        for name in files:
            huggingface_hub.hf_hub_download(model, name)
    except OSError as error:
        pytest.skip(f"cannot fetch {model}: {error}")


def public_file(public_data, name):
    if not (public_data / name).exists():
        pytest.skip(f"FEEDERD_DATA has no {name}")
    return public_data / name


def torchrun(ranks, *arguments):
    flags = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [sys.executable, "-m", "torch.distributed.run", *flags, EXAMPLES / "gpt.py"]
    return list(map(str, [*command, *arguments]))


def losses_in(output):
    """By "step N", and for "validation"."""
    return {name: float(loss) for name, loss in re.findall(r"^(.+): loss (.+)$", output, re.M)}


def output_until_killed(command, step):
    """Kills torchrun and its ranks, which have sessions of their own, once that step is done."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as job:
        lines = []
        try:
            for line in job.stdout:
                lines.append(line)
                if line.startswith(f"step {step}:"):
                    break
        finally:
            for pid in [*children_of(job.pid), job.pid]:
                os.kill(pid, signal.SIGKILL)
    assert job.returncode == -signal.SIGKILL
    return "".join(lines)


def test_a_killed_gpt_resumes_on_other_ranks_with_the_same_losses(
    public_data, tmp_path, monkeypatch
):
    text = public_file(public_data, "text/tiny-shakespeare/input.txt.gz")
    fetch("openai-community/gpt2", "tokenizer.json")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    checkpoint = tmp_path / "killed.pt"
    killed = output_until_killed(torchrun(1, text, checkpoint, 10**6), gpt.CHECKPOINT_STEPS + 1)
    saved_step = torch.load(checkpoint)["step"]
    steps = saved_step + 3
    resumed = losses_in(succeed(*torchrun(2, text, checkpoint, steps)))
    whole = losses_in(succeed(*torchrun(1, text, tmp_path / "whole.pt", steps)))

    assert list(resumed) == list(whole)[saved_step:]
    assert losses_in(killed) | resumed == pytest.approx(whole, abs=1e-4)
    assert whole["validation"] < whole["step 1"] - 0.5


@pytest.fixture(scope="module")
def model():
    fetch(chat.MODEL, "config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
    return transformers.AutoModelForCausalLM.from_pretrained(chat.MODEL, dtype=torch.float32)


def test_a_step_of_the_chat_example_lowers_the_validation_loss(public_data, model, tmp_path):
    train = public_file(public_data, "text/gsm8k-chat/chat_train.jsonl")
    valid = public_file(public_data, "text/gsm8k-chat/chat_validation.jsonl")
    short = tmp_path / "valid.jsonl"
    short.write_bytes(b"".join(valid.read_bytes().splitlines(keepends=True)[:2]))
    output = succeed(sys.executable, EXAMPLES / "chat.py", train, short, tmp_path / "model", 1)
    before, after = map(float, re.search(r"loss: (\S+) before, (\S+) after", output).groups())
    assert after < before < 3
    assert (tmp_path / "model/model.safetensors").exists()


@pytest.fixture(scope="module")
def chats(model, tmp_path_factory):
    """Opens streams of five short conversations, which fill two rows but for some padding."""
    path = tmp_path_factory.mktemp("chats") / "chats.jsonl"
    with path.open("w") as file:
        for n in range(2, 7):
            counting = " ".join(map(str, range(1, n + 1)))
            turns = {"system": "Be brief.", "user": f"Count to {n}.", "assistant": counting}
            messages = [{"role": role, "content": content} for role, content in turns.items()]
            print(json.dumps({"messages": messages}), file=file)
    keys = {"kind": "tokens", "path": path, "tokenizer": f"hf://{chat.MODEL}"}
    with feederd.serve(datasets={"data": keys}) as daemon:
        usual = {"endpoint": daemon.endpoint, "batch_size": 2, "sequence_length": 112}
        yield lambda **options: feederd.torch.Stream("data", **usual | options)


def make_trainer(model, stream, folder, **more):
    arguments = transformers.TrainingArguments(str(folder), use_cpu=True, **more)
    return Trainer(model, arguments, train_dataset=stream)


def losses_alone(model, batch):
    """The loss of each target, with each piece of a document given to the model by itself."""
    losses = []
    for row, documents in enumerate(batch["document"]):
        for document in documents[documents >= 0].unique():
            piece = documents == document
            logits = model(batch["input_ids"][row, piece][None]).logits[0, :-1]
            targets = batch["labels"][row, piece][1:]
            each = torch.nn.functional.cross_entropy(logits, targets, reduction="none")
            losses += each[targets != -100].tolist()
    return torch.tensor(losses)


@pytest.mark.parametrize(("packing", "use_cache"), [("whole", False), ("concat", True)])
@torch.no_grad()
def test_a_packed_row_has_the_loss_of_its_documents_alone(
    model, chats, tmp_path, packing, use_cache
):
    """The Trainer must keep them apart even where its arguments ask for a cache."""
    trainer = make_trainer(model, chats(packing=packing), tmp_path, use_cache=use_cache)
    [inputs], count = trainer.get_batch_samples(iter(trainer.get_train_dataloader()), 1, "cpu")
    loss = trainer.compute_loss(model, dict(inputs), num_items_in_batch=count)

    batch = next(iter(chats(packing=packing)))
    assert batch["document"].unique().tolist() == [-1, 0, 1, 2, 3, 4]
    alone = losses_alone(model, batch)
    assert count == len(alone)
    assert float(loss) == pytest.approx(float(alone.mean()), rel=1e-4)
    unseparated = model(batch["input_ids"], labels=batch["labels"]).loss
    assert float(unseparated) != pytest.approx(float(alone.mean()), rel=1e-2)


def test_labels_that_the_model_would_shift_again_are_refused(model, chats, tmp_path):
    with pytest.raises(feederd.Error, match="open the stream without shift=True"):
        make_trainer(model, chats(shift=True), tmp_path).get_train_dataloader()
