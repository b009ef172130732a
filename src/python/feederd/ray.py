"""Indexing on a Ray cluster. Its tasks run the feederd program, which every node must have."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from feederd._errors import Error
from feederd._serve import find_program, log_lines, setting_flags

__all__ = ["index"]

MOST_THREADS = 4
"""A task gets this many CPUs by default, unless some node has fewer."""
SHARDS_PER_SLOT = 2
"""The default number of shards, for each task that the cluster can run at once."""


@dataclass(frozen=True)
class _Config:
    """A config file as the caller sees it. A node may lack it, or have another at that path."""

    path: Path
    content: bytes

    def is_on_this_node(self) -> bool:
        try:
            return self.path.read_bytes() == self.content
        except OSError:
            return False


def _run_program(config: Path, flags: Sequence[str]) -> tuple[str, str]:
    """Returns what the program has printed, and what it has logged."""
    program = find_program()
    command = [program, "--config", str(config), "--index", "--parent", str(os.getpid()), *flags]
    try:
        result = subprocess.run(
            command,
            env={"FEEDERD_PYTHON": sys.executable, **os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
        )
    except OSError as error:
        raise Error(f"cannot run {program}: {error.strerror}") from error
    if result.returncode == 0:
        return result.stdout, result.stderr
    lines = result.stderr.splitlines()
    errors = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    ended = f"feederd ended with status {result.returncode}"
    raise Error("\n".join(errors or [ended, *lines[-1:]]), "failed")


def _run(config: _Config, flags: Sequence[str]) -> tuple[str, str]:
    """One task. A copy of the config is in an empty folder, where relative paths find nothing."""
    if config.is_on_this_node():
        return _run_program(config.path, flags)
    if b"optional_splits" in config.content:
        raise Error(
            f"a node lacks {config.path}, and with optional_splits a copy could leave out a split; "
            "put the config where all nodes see it"
        )
    with tempfile.TemporaryDirectory(prefix="feederd-") as folder:
        copy = Path(folder, config.path.name)
        copy.write_bytes(config.content)
        return _run_program(copy, flags)


def _results(tasks: list[Any]) -> list[tuple[str, str]]:
    """Waits for all the tasks, unless Ctrl-C ends them, and then raises the first failure.

    The parts that the others build are of use to the next run. Besides, Ray can abort the caller's
    process if a task is cancelled while it is being retried.
    """
    try:
        ray.wait(tasks, num_returns=len(tasks))
    except KeyboardInterrupt:
        for task in tasks:
            ray.cancel(task)
        raise
    try:
        return list(ray.get(tasks))
    except Exception as error:
        cause = getattr(error, "cause", None)
        if isinstance(cause, Error):
            raise Error(str(cause), cause.code) from None
        raise


def _place(place: str | os.PathLike[str]) -> str:
    """A URL as it is, or a folder's absolute path, since tasks start in other folders."""
    text = os.fspath(place)
    is_url = re.match(
        r"[\w+]+:/", text
    )  # the program refuses one that pathlib has cut a slash from
    return text if is_url else os.path.abspath(os.path.expanduser(text))


def _cpus_of_nodes() -> list[int]:
    counts = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
    return [count for count in counts if count]


def index(
    config: str | os.PathLike[str],
    *,
    parts: str | os.PathLike[str],
    publish: str | os.PathLike[str] | None = None,
    shards: int | None = None,
    threads: int | None = None,
    max_retries: int = 3,
    **server_keys: Any,
) -> str:
    """Indexes a config's datasets as `feederd --index` does, and returns what that prints.

    `shards` tasks of `threads` CPUs each build the parts in `parts`, a folder or a URL that all
    nodes share. With `publish`, one more task joins them and publishes the indexes there. Without
    it they are joined on this machine, into its cache. Ray runs a task that fails or loses its
    worker up to `max_retries` more times, and each starts at the parts that are missing.
    `server_keys` win over the file's. Raises Error with the program's message.
    """
    for name, count in {"shards": shards, "threads": threads}.items():
        if count is not None and count < 1:
            raise Error(f"{name} must be at least 1, not {count}")
    path = Path(os.path.abspath(config))
    try:
        portable = _Config(path, path.read_bytes())
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}") from error
    if not ray.is_initialized():
        ray.init()
    cpus = _cpus_of_nodes()
    threads = threads or min([MOST_THREADS, *cpus])
    shards = shards or SHARDS_PER_SLOT * max(sum(count // threads for count in cpus), 1)

    flags = ["--parts", _place(parts), *setting_flags(server_keys)]
    task_flags = [*flags, "--threads", str(threads)]
    # A lost connection and a bad file look alike from here, and a second try costs one file.
    task = ray.remote(num_cpus=threads, max_retries=max_retries, retry_exceptions=[Error])(_run)
    _results([task.remote(portable, [*task_flags, f"--shard={i}/{shards}"]) for i in range(shards)])
    if publish is None:
        output, log = _run(portable, flags)
    else:
        join = task.remote(portable, [*task_flags, "--publish", _place(publish)])
        [(output, log)] = _results([join])
    log_lines(log.splitlines(), [])
    return output
