"""A small GPT under torchrun. Killed and resumed on any number of ranks, it has the same losses.

usage: torchrun [...] gpt.py TEXT CHECKPOINT [STEPS]

TEXT is a plain text file, such as Shakespeare's plays, and each of its paragraphs is a document.
Every rank must be able to read TEXT and CHECKPOINT. The number of ranks must divide 12.
"""

import os
import sys
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

import feederd
from feederd.torch import Batch, Stream

GLOBAL_BATCH = 12
LENGTH = 64
DIMENSION = 64
HEADS = 4
LAYERS = 2
LEARNING_RATE = 0.001
"""Ranks add up their gradients in another order. A much higher rate magnifies that rounding."""
CHECKPOINT_STEPS = 4
NO_TARGET = -100


class Model(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self, vocab_size: int) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.tokens = torch.nn.Parameter(0.02 * torch.randn(vocab_size, DIMENSION))
        self.positions = torch.nn.Parameter(0.02 * torch.randn(LENGTH, DIMENSION))
        # Dropout would make the losses depend on how the rows are divided among the ranks.
        self.layers = torch.nn.ModuleList(
            torch.nn.TransformerEncoderLayer(
                DIMENSION,
                HEADS,
                4 * DIMENSION,
                dropout=0,
                activation="gelu",
                batch_first=True,
                norm_first=True,
            )
            for _ in range(LAYERS)
        )
        self.norm = torch.nn.LayerNorm(DIMENSION)

    def forward(self, batch: Batch) -> torch.Tensor:
        """Returns the sum of the losses of the batch's targets."""
        # A token sees only itself and the earlier tokens of its own document.
        document = batch["document"]
        is_visible = (document[:, :, None] == document[:, None, :]).tril()
        mask = ~is_visible.repeat_interleave(HEADS, 0)
        states = self.tokens[batch["input_ids"]] + self.positions[batch["position_ids"]]
        for layer in self.layers:
            states = layer(states, mask)
        logits = self.norm(states) @ self.tokens.T
        return torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), batch["labels"].flatten(), ignore_index=NO_TARGET, reduction="sum"
        )


def sum_over_ranks(value: torch.Tensor) -> float:
    total = value.detach().clone()
    dist.all_reduce(total)
    return float(total)


def global_targets(batch: Batch) -> float:
    """Rows have different numbers of targets, so a mean of the ranks' means would not do."""
    return sum_over_ranks((batch["labels"] != NO_TARGET).sum())


def evaluate(model: Model, stream: Stream) -> float:
    loss = 0.0
    targets = 0.0
    with torch.no_grad():
        for batch in stream:
            loss += sum_over_ranks(model(batch))
            targets += global_targets(batch)
    return loss / targets


def report(line: str) -> None:
    if dist.get_rank() == 0:
        print(line, flush=True)


def save(path: Path, checkpoint: dict[str, Any]) -> None:
    """A stream's state is the same on every rank, so rank 0 saves it for all."""
    if dist.get_rank() == 0:
        torch.save(checkpoint, f"{path}.partial")
        os.replace(f"{path}.partial", path)


def train(stream: Stream, path: Path, steps: int) -> Model:
    model = Model(stream.info["vocab_size"])
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    parts: dict[str, Any] = {"model": model, "optimiser": optimiser, "stream": stream}
    done = 0
    if path.exists():
        saved = torch.load(path)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])
    parallel = DistributedDataParallel(model)
    for step, batch in enumerate(stream.steps(max(steps - done, 0)), done + 1):
        targets = global_targets(batch)
        loss = parallel(batch) / targets
        optimiser.zero_grad()
        (loss * dist.get_world_size()).backward()  # DDP averages the gradients, and we want the sum
        optimiser.step()
        report(f"step {step}: loss {sum_over_ranks(loss):.5f}")
        if step % CHECKPOINT_STEPS == 0 or step == steps:
            save(path, {name: part.state_dict() for name, part in parts.items()} | {"step": step})
    return model


def main(text: Path, checkpoint: Path, steps: int) -> None:
    if GLOBAL_BATCH % dist.get_world_size():
        sys.exit(__doc__)
    dataset = {
        "kind": "tokens",
        "path": text,
        "format": "text",
        "document": "paragraph",
        "tokenizer": "hf://openai-community/gpt2",
        "valid_fraction": 0.01,
    }
    # Each rank has a daemon of its own. Those of one machine share the cache, and so the index.
    with feederd.serve(datasets={"text": dataset}) as daemon:
        options: dict[str, Any] = {
            "endpoint": daemon.endpoint,
            "batch_size": GLOBAL_BATCH // dist.get_world_size(),
            "sequence_length": LENGTH,
            "shift": True,
        }
        with Stream("text", **options) as stream:
            model = train(stream, checkpoint, steps)
        with Stream("text", split="valid", shard=True, **options) as stream:
            report(f"validation: loss {evaluate(model, stream):.5f}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    dist.init_process_group("gloo")
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 300)
    dist.barrier()
    dist.destroy_process_group()
    # A Gloo thread that frees its last tensor while Python shuts down aborts the process.
    os._exit(0)
