"""Fine-tunes a small chat model on packed conversations, under Transformers' Trainer.

usage: [torchrun ...] chat.py TRAIN.jsonl VALID.jsonl FOLDER [STEPS]

Each line of the files has `messages`, a list of `role` and `content`. Only the assistant's tokens
are targets. The model is saved in FOLDER.
"""

import sys
from pathlib import Path
from typing import Any

import torch
import transformers

import feederd
from feederd.torch import Stream
from feederd.transformers import Trainer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LENGTH = 512
BATCH_SIZE = 1
NO_TARGET = -100


def validation_loss(model: Any, stream: Stream) -> float:
    """The mean over all the targets of the split."""
    model.eval()
    loss = 0.0
    targets = 0
    with torch.no_grad():
        for batch in stream:
            # The conversations of a row stay apart only with position_ids, no attention_mask and
            # no cache. In training, the Trainer sees to that.
            inputs = {name: batch[name] for name in ("input_ids", "position_ids", "labels")}
            loss += float(model(**inputs, use_cache=False, num_items_in_batch=1).loss)  # the sum
            targets += int((batch["labels"] != NO_TARGET).sum())
    return loss / targets


def main(train_path: Path, valid_path: Path, folder: Path, steps: int) -> None:
    arguments = transformers.TrainingArguments(
        str(folder), max_steps=steps, learning_rate=1e-4, logging_steps=1, save_strategy="no"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    dataset = {
        "kind": "tokens",
        "path": train_path,
        "valid_path": valid_path,
        "messages": "messages",
        "tokenizer": f"hf://{MODEL}",
    }
    with feederd.serve(datasets={"chats": dataset}) as daemon:
        options: dict[str, Any] = {
            "endpoint": daemon.endpoint,
            "batch_size": BATCH_SIZE,
            "sequence_length": LENGTH,
        }
        trainer = Trainer(model, arguments, train_dataset=Stream("chats", **options))
        valid = Stream("chats", split="valid", device=arguments.device, **options)
        before = validation_loss(model, valid)
        trainer.train()
        after = validation_loss(model, valid)
    trainer.save_model()
    if trainer.is_world_process_zero():
        print(f"validation loss: {before:.4f} before, {after:.4f} after")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    steps = int(sys.argv[4]) if sys.argv[4:] else 12
    main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), steps)
