"""Adds 1 / (the rows of its step) to a row's weight each time. See support.counting."""

import os
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from feederd.torch import Stream
from feederd.transformers import Trainer
from support.counting import ROWS, die


class Counter(torch.nn.Module):
    def __init__(self, last_step=-1):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(ROWS))
        self.last_step, self.batches = last_step, []

    def forward(self, row, labels):
        if len(self.batches) == self.last_step:
            die()
        assert torch.equal(labels.long(), row.clamp(min=0) % 2)  # padding has the row -1
        self.batches.append(row.tolist())
        return {"loss": -self.weights[row].mean()}


def make_arguments(folder, **more):
    usual = {"num_train_epochs": 2, "save_steps": 4, "learning_rate": 1, "max_grad_norm": 0}
    plain = {"optim": "sgd", "lr_scheduler_type": "constant", "use_cpu": True, "disable_tqdm": True}
    return transformers.TrainingArguments(str(folder), **usual | plain | more)


def main(folder, batch_size, last_step):
    model, arguments = Counter(last_step), make_arguments(folder)
    trainer = Trainer(model, arguments, train_dataset=Stream("data", batch_size=batch_size))
    trainer.train(resume_from_checkpoint=any(folder.glob("checkpoint-*")))
    np.save(folder / "weights.npy", model.weights.detach())
    if torch.distributed.is_initialized():
        torch.distributed.barrier()
        os._exit(0)  # a Gloo thread that frees a tensor while Python shuts down would abort it


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
