"""Finds out which rank of how many this process is."""

import os
import sys
import warnings
from typing import Literal

from feederd._errors import Error

LAUNCHER_VARIABLES = [
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    # Slurm comes last, as it may have started only MPI's own daemons. A batch script has
    # SLURM_PROCID and SLURM_NTASKS too, but it is one process, and no step.
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
]
"""The names of the rank and of the world size, for each launcher that rank="auto" knows."""

_has_warned = False


def _from_environment(name: str) -> int | None:
    value = os.environ.get(name)
    try:
        return int(value) if value else None
    except ValueError:
        raise Error(f"the environment variable {name} must be a number, not {value!r}") from None


def _launcher_variables() -> tuple[str, str] | None:
    return next((names for names in LAUNCHER_VARIABLES if all(map(os.environ.get, names))), None)


def _warn_of_launcher() -> None:
    global _has_warned
    names = _launcher_variables()
    if _has_warned or not names or os.environ[names[1]].strip() == "1":
        return
    _has_warned = True
    warnings.warn(
        f"{names[1]} is {os.environ[names[1]]}, but this stream has no rank, so every task gets the"
        ' same batches; pass rank="auto" to divide them, or world_size=1 if that is meant',
        stacklevel=4,
    )


def resolve(given_rank: int | Literal["auto"] | None, world_size: int | None) -> tuple[int, int]:
    """Fills in what is None from torch.distributed, else from RANK and WORLD_SIZE.

    If those say nothing, the rank "auto" is taken from the launcher.
    """
    rank = None if given_rank == "auto" else given_rank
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
    launcher = _launcher_variables() if given_rank == "auto" and rank is None else None
    if launcher:
        rank = _from_environment(launcher[0])
        world_size = _from_environment(launcher[1]) if world_size is None else world_size
    if rank is None and world_size is None:
        _warn_of_launcher()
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
