"""Tunes a pretrained sentence encoder with in-batch negatives. Before and after, it prints how
often the nearest other test text has a test text's category.

usage: minilm.py FOLDER [STEPS]

FOLDER has train.csv and test.csv, each with the columns text and category.
"""

import sys
from pathlib import Path

import torch
import transformers
from torch.nn import functional

import feederd
from feederd.torch import Batch, Stream

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_LENGTH = 32
SCALE = 20  # of cosines, to make them logits


def embed(model: torch.nn.Module, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """The mean of each text's hidden states, at a length of 1."""
    states = model(input_ids=tokens, attention_mask=mask).last_hidden_state
    return functional.normalize((states * mask[..., None]).sum(1), dim=-1)


def contrastive_loss(model: torch.nn.Module, batch: Batch) -> torch.Tensor:
    """Each left has to pick its own right from those of the batch."""
    left = embed(model, batch["left"], batch["left_mask"])
    right = embed(model, batch["right"], batch["right_mask"])
    rows = torch.arange(len(left))
    # Another row's right is no negative if it has this row's category, or is padding.
    is_no_negative = (batch["category"][:, None] == batch["category"]) | ~batch["valid"]
    is_no_negative[rows, rows] = False
    logits = (SCALE * left @ right.T).masked_fill(is_no_negative, -torch.inf)
    return functional.cross_entropy(logits, rows, reduction="none")[batch["valid"]].mean()


def open_stream(endpoint: str, split: str, shape: str) -> Stream:
    return Stream(
        "texts",
        split=split,
        shape=shape,
        batch_size=32,
        max_length=MAX_LENGTH,
        pad="longest",
        masks=True,
        endpoint=endpoint,
    )


def accuracy(model: torch.nn.Module, endpoint: str) -> float:
    model.eval()
    vectors, categories = [], []
    with torch.no_grad(), open_stream(endpoint, "test", "items") as items:
        for batch in items:
            vectors.append(embed(model, batch["tokens"], batch["mask"])[batch["valid"]])
            categories.append(batch["category"][batch["valid"]])
    vector, category = torch.cat(vectors), torch.cat(categories)
    nearest = (vector @ vector.T).fill_diagonal_(-1).argmax(1)
    return float((category[nearest] == category).float().mean())


def tune(model: torch.nn.Module, endpoint: str, steps: int) -> None:
    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    with open_stream(endpoint, "train", "contrastive") as train:
        for batch in train.steps(steps):
            torch.autograd.backward(contrastive_loss(model, batch))
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()


def main(folder: Path, steps: int) -> None:
    config = {"kind": "pairs", "text": "text", "category": "category", "tokenizer": f"hf://{MODEL}"}
    config |= {"path": str(folder / "train.csv"), "test_path": str(folder / "test.csv")}
    torch.manual_seed(0)
    model = transformers.AutoModel.from_pretrained(MODEL)
    with feederd.serve(datasets={"texts": config}) as daemon:
        print(f"accuracy pretrained  {accuracy(model, daemon.endpoint):.4f}")
        tune(model, daemon.endpoint, steps)
        print(f"accuracy tuned       {accuracy(model, daemon.endpoint):.4f}")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    try:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 60)
    except feederd.Error as error:
        sys.exit(f"error: {error}")
