"""Finds out which rank of how many this process is."""

import os
import sys

from feederd._errors import Error


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name)
    try:
        return int(value) if value else None
    except ValueError:
        raise Error(f"the environment variable {name} must be a number, not {value!r}") from None


def resolve(rank: int | None, world_size: int | None) -> tuple[int, int]:
    """Fills in what is None from torch.distributed, else from RANK and WORLD_SIZE."""
    # A user who asks for a world of one means rank 0, whatever RANK says.
    if rank is None and world_size == 1:
        return 0, 1
    # A process that has not imported torch has no process group either.
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        if rank is None:
            rank = distributed.get_rank()
        if world_size is None:
            world_size = distributed.get_world_size()
    if rank is None:
        rank = _from_environment("RANK")
    if world_size is None:
        world_size = _from_environment("WORLD_SIZE")
    if world_size is None:
        world_size = 1
    if rank is None and world_size != 1:
        raise Error(
            f"world_size is {world_size} but there is no rank; pass rank=, set RANK, or"
            " initialize torch.distributed before opening the stream"
        )
    return rank or 0, world_size


def refuse_loader_worker() -> None:
    """Raises in a worker process of torch's DataLoader."""
    data = sys.modules.get("torch.utils.data")
    if data and data.get_worker_info() is not None:
        raise Error(
            "a stream cannot be used in a DataLoader worker, as every worker would repeat the same"
            " data; iterate over feederd.torch.Stream in place of the DataLoader"
        )
