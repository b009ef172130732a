"""Classifies the texts of a pairs dataset with a small BERT, under Transformers' Trainer.

usage: [torchrun ...] bert_trainer.py DATASET FOLDER EPOCHS BATCH_SIZE

It resumes from the latest checkpoint in FOLDER, on any number of ranks and at any batch size.
"""

import sys
from pathlib import Path

import torch
import transformers

from feederd.torch import Batch, Stream
from feederd.transformers import Trainer

LENGTH = 32


def model_inputs(batch: Batch) -> dict[str, torch.Tensor]:
    tokens = batch["tokens"]
    return {"input_ids": tokens, "attention_mask": tokens != 0, "labels": batch["category"].long()}


def main(dataset: str, folder: Path, epochs: int, batch_size: int) -> None:
    arguments = transformers.TrainingArguments(
        str(folder), num_train_epochs=epochs, learning_rate=2e-3, save_steps=20, save_total_limit=2
    )
    train = Stream(dataset, shape="items", max_length=LENGTH, batch_size=batch_size)
    config = transformers.BertConfig(
        vocab_size=train.info["vocab_size"],
        num_labels=train.info["num_categories"],
        hidden_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=128,
    )
    transformers.set_seed(arguments.seed)
    model = transformers.BertForSequenceClassification(config)
    trainer = Trainer(model, arguments, train_dataset=train, transform=model_inputs)
    trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")))

    model.eval()
    test = Stream(
        dataset, split="test", shape="items", max_length=LENGTH, batch_size=256, device=model.device
    )
    right = 0
    for batch in test:
        predicted = model(**model_inputs(batch)).logits.argmax(1)
        right += int(((predicted == batch["category"]) & batch["valid"]).sum())
    print(f"accuracy {right / test.num_samples:.3f}")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
