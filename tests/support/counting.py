"""A table of numbered rows, for jobs whose weights show how often each row was trained on."""

import os
import signal
import subprocess
import sys

import numpy as np

from support.programs import ROOT, free_port

ROWS = 203


def write_numbered(folder):
    (folder / "rows.csv").write_text("".join(f"{row % 2},{row}\n" for row in range(ROWS)))
    return {"data": {"kind": "table", "path": folder / "rows.csv"}}


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def run_job(name, daemon, processes, *arguments):
    """Runs tests/support/jobs/NAME.py on each rank, and returns the exit status of each."""
    shared = os.environ | {
        "FEEDERD_ENDPOINT": daemon.endpoint,
        "PYTHONPATH": str(ROOT / "tests"),
        "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": "lo",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
    }
    ranks = []
    for rank in range(processes):
        own = {
            "RANK": rank,
            "LOCAL_RANK": rank,
            "WORLD_SIZE": processes,
            "LOCAL_WORLD_SIZE": processes,
        }
        env = shared | {key: str(value) for key, value in own.items() if processes > 1}
        command = [sys.executable, ROOT / f"tests/support/jobs/{name}.py", *arguments]
        ranks.append(subprocess.Popen(list(map(str, command)), env=env))
    try:
        return [rank.wait(240) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


def kill_and_resume(name, daemon, folder):
    """The job's arguments are its folder, its batch size, and the step in which it dies, if any.

    It takes a checkpoint every 4 steps, and leaves its weights in weights.npy after two epochs.
    """
    assert 0 not in run_job(name, daemon, 2, folder, 5, 10)
    assert run_job(name, daemon, 1, folder, 24, -1) == [0]
    return np.load(folder / "weights.npy")
