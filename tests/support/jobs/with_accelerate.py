"""Adds 1 to a row's weight each time that it trains on it. See support.counting."""

import sys
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator

from feederd.torch import Stream
from support.counting import ROWS, die


def main(folder, batch_size, last_step):
    accelerator = Accelerator(cpu=True)
    table = torch.nn.Embedding.from_pretrained(torch.zeros(ROWS, 1), freeze=False)
    model, optimizer = accelerator.prepare(table, torch.optim.SGD(table.parameters(), 1))
    stream = Stream("data", batch_size=batch_size, device=accelerator.device)
    accelerator.register_for_checkpointing(stream)
    if (folder / "saved").exists():
        accelerator.load_state(folder / "saved")
    while stream.epoch < 2:
        for batch in stream:
            if batch.step == last_step:
                die()
            optimizer.zero_grad()
            accelerator.backward(-model(batch["row"][batch["valid"]]).sum() * stream.world_size)
            optimizer.step()
            if batch.step % 4 == 3:
                accelerator.save_state(folder / "saved")
    np.save(folder / "weights.npy", table.weight.detach().ravel())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
