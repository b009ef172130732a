"""Adds 1 to a row's weight each time, on two devices in each process. See support.counting."""

import json
import os
import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from feederd.jax import Stream
from support.counting import ROWS, die


def main(folder, rows_per_device, last_step):
    jax.config.update("jax_num_cpu_devices", 2)
    if "RANK" in os.environ:
        address = f"127.0.0.1:{os.environ['MASTER_PORT']}"
        rank, processes = int(os.environ.pop("RANK")), int(os.environ.pop("WORLD_SIZE"))
        jax.distributed.initialize(address, processes, rank, coordinator_bind_address=address)
    mesh = Mesh(jax.devices(), ["data"])
    sharding = NamedSharding(mesh, PartitionSpec("data"))
    stream = Stream("data", batch_size=2 * rows_per_device, sharding=sharding)
    count = jax.jit(
        lambda weights, batch: weights.at[batch["row"]].add(batch["valid"].astype(weights.dtype)),
        out_shardings=NamedSharding(mesh, PartitionSpec()),
    )
    weights, checkpoint = np.zeros(ROWS, np.float32), folder / "saved.json"
    if checkpoint.exists():
        saved = json.loads(checkpoint.read_text())
        weights[:] = saved["weights"]
        stream.load_state_dict(saved["stream"])
    while stream.epoch < 2:
        for batch in stream:
            assert batch["row"].shape == (rows_per_device * jax.device_count(),)
            if batch.step == last_step:
                die()
            weights = np.asarray(count(weights, batch))
            if batch.step % 4 == 3 and jax.process_index() == 0:
                saved = {"weights": weights.tolist(), "stream": stream.state_dict()}
                checkpoint.write_text(json.dumps(saved))
    np.save(folder / "weights.npy", weights)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
