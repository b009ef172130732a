"""The job of ddp.py under Lightning, which keeps the stream's state in its own checkpoints.

usage: ddp_lightning.py DATASET FOLDER [EPOCHS [PROCESSES]]
"""

import sys
from pathlib import Path

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint

import ddp
import feederd
from feederd.lightning import Resume
from feederd.torch import Batch, Stream


class Module(lightning.LightningModule):  # type: ignore[misc,unused-ignore]
    def __init__(self, dataset: str, fingerprint: str | None = None) -> None:
        super().__init__()
        info = feederd.info(dataset, fingerprint=fingerprint)
        self.dataset = dataset
        self.fingerprint = info["fingerprint"]
        self.model = ddp.Model(info)
        self.save_hyperparameters({"dataset": dataset, "fingerprint": self.fingerprint})
        self.test_rows = info["rows"]["test"]

    # Lightning calls the two dataloader methods once torch.distributed knows the ranks.
    def train_dataloader(self) -> Stream:
        size = ddp.GLOBAL_BATCH // self.trainer.world_size
        return Stream(self.dataset, batch_size=size, fingerprint=self.fingerprint, job="lightning")

    def val_dataloader(self) -> Stream:
        return Stream(
            self.dataset, split="test", shard=True, batch_size=256, fingerprint=self.fingerprint
        )

    def training_step(self, batch: Batch) -> torch.Tensor:
        return ddp.loss_of(self.model, batch)

    def validation_step(self, batch: Batch) -> None:
        # Summed over all batches and ranks, these fractions give the hit rate.
        fraction = ddp.hits_in(self.model, batch) / self.test_rows
        self.log("hit_rate", fraction, reduce_fx="sum", sync_dist=True, batch_size=1)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), ddp.LEARNING_RATE)


def main(dataset: str, folder: Path, epochs: int = 3, processes: int = 2) -> None:
    last = folder / "last.ckpt"
    trainer = lightning.Trainer(
        accelerator="cpu",
        devices=processes,
        max_epochs=epochs,
        use_distributed_sampler=False,  # the stream shards itself
        callbacks=[
            Resume(),
            ModelCheckpoint(
                folder,
                "last",
                every_n_train_steps=ddp.CHECKPOINT_STEPS,
                enable_version_counter=False,
            ),
        ],
        logger=False,
        enable_progress_bar=False,
    )
    if last.exists():
        trainer.fit(Module.load_from_checkpoint(last), ckpt_path=last)
    else:
        trainer.fit(Module(dataset))
    trainer.save_checkpoint(folder / "final.ckpt")
    trainer.print(f"HR@10 {trainer.callback_metrics['hit_rate']:.4f}")


if __name__ == "__main__":
    if not 3 <= len(sys.argv) <= 5:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), *map(int, sys.argv[3:]))
