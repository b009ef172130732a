"""Adds 1 to a row's weight each time that it trains on it. See support.counting."""

import os
import sys
from pathlib import Path

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

from feederd.lightning import Resume
from feederd.torch import Stream
from support.counting import ROWS, die

QUIET = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}


class Counter(lightning.LightningModule):
    def __init__(self, make_stream, last_step=-1, estimates=False):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(ROWS))
        self.make_stream, self.last_step, self.estimates = make_stream, last_step, estimates
        self.validated_epochs = []

    def train_dataloader(self):
        return self.make_stream()

    def training_step(self, batch):
        if self.global_step == self.last_step:
            die()
        assert batch.epoch == self.current_epoch and batch.global_valid > 0
        scale = self.trainer.world_size * self.trainer.accumulate_grad_batches
        return -self.weights[batch["row"][batch["valid"]]].sum() * scale

    def val_dataloader(self):
        return [torch.zeros(1)]

    def validation_step(self, batch):
        if not self.trainer.sanity_checking:
            self.validated_epochs.append(self.current_epoch)

    def configure_optimizers(self):
        if self.estimates:
            assert self.trainer.estimated_stepping_batches > 0
        return torch.optim.SGD(self.parameters(), 1)


def main(folder, batch_size, last_step):
    saver = ModelCheckpoint(folder, "last", every_n_train_steps=4, enable_version_counter=False)
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=int(os.environ.get("WORLD_SIZE", 1)),
        max_epochs=2,
        callbacks=[Resume(), saver],
        **QUIET,
    )
    model = Counter(lambda: Stream("data", batch_size=batch_size), last_step, estimates=True)
    last = folder / "last.ckpt"
    trainer.fit(model, ckpt_path=last if last.exists() else None)
    np.save(folder / "weights.npy", model.weights.detach())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
