"""Matrix factorisation in JAX, with each batch divided among all devices.

usage: sharded_jax.py DATASET CHECKPOINT EPOCHS

It resumes from CHECKPOINT, on any number of devices.
"""

import pickle
import sys
from pathlib import Path

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from feederd.jax import Batch, Stream

GLOBAL_BATCH = 960
DIMENSION = 16
LEARNING_RATE = 20
CHECKPOINT_STEPS = 20

Tables = dict[str, jax.Array]


def loss_of(tables: Tables, batch: Batch) -> jax.Array:
    scores = (tables["user"][batch["user"]] * tables["item"][batch["item"]]).sum(-1)
    losses = jax.nn.softplus(scores) - scores * batch["label"]
    return (losses * batch["valid"]).sum() / batch.global_valid


def train_step(tables: Tables, batch: Batch) -> tuple[Tables, jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(tables, batch)
    return {name: tables[name] - LEARNING_RATE * gradients[name] for name in tables}, loss


def main(dataset: str, checkpoint: Path, epochs: int) -> None:
    sharding = NamedSharding(Mesh(np.array(jax.devices()), ["data"]), PartitionSpec("data"))
    stream = Stream(dataset, batch_size=GLOBAL_BATCH // jax.process_count(), sharding=sharding)
    tables = {
        name: 0.1
        * jax.random.normal(jax.random.key(seed), (stream.info[f"num_{name}s"], DIMENSION))
        for seed, name in enumerate(["user", "item"])
    }
    if checkpoint.exists():
        tables, state = pickle.loads(checkpoint.read_bytes())
        stream.load_state_dict(state)

    step = jax.jit(train_step)
    for epoch in range(stream.epoch, epochs):
        for batch in stream:
            tables, loss = step(tables, batch)
            is_due = stream.epoch > epoch or (batch.step + 1) % CHECKPOINT_STEPS == 0
            if is_due and jax.process_index() == 0:
                partial = checkpoint.with_suffix(".partial")
                partial.write_bytes(pickle.dumps((jax.device_get(tables), stream.state_dict())))
                partial.replace(checkpoint)
        print(f"epoch {epoch}: loss {loss:.4f}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
