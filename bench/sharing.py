"""One feeder for many: fairness among 512 streams, and what each transport carries."""

import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import feederd
from harness import MB, Figures, Settings, interleave, report
from interactions import prepare

BUILD = Path(os.environ["FEEDERD_BIN"]).parent.parent
STREAMS, PAUSED, SECONDS = 512, 64, 8
TRANSPORTS = {"ipc": "ipc", "tcp": "loopback TCP", "curve": "loopback TCP with keys"}
WIDE_ROWS = ["shape=pairwise", "negatives=0", "history=250", "batch_size=512"]
ROWS = [
    ("2", "M samples/s, 2 ranks", 1e6, True),
    ("64", "M samples/s, 64 ranks", 1e6, True),
    ("512", "M samples/s, 512 ranks", 1e6, True),
    ("slowest", "The slowest of those, % of the mean", 0.01, True),
    ("kept", "With 64 stopped, the others' rate, % of before", 0.01, True),
    *((name, f"MB/s of wide rows, {label}", MB, True) for name, label in TRANSPORTS.items()),
]


def crowd(endpoint: str, streams: int, paused: int, seconds: int) -> list[list[float]]:
    command = [BUILD / "bench-tools/crowd", streams, paused, seconds, "ratings"]
    command += ["batch_size=1024", "negatives=400", f"endpoint={endpoint}"]
    printed = subprocess.check_output(list(map(str, command)), text=True)
    return [list(map(float, line.split())) for line in printed.splitlines()]


def byte_rate(endpoint: str, seconds: float, *flags: str) -> float:
    command = [str(BUILD / "bin/feederctl"), "--json", "-e", endpoint, *flags, "bench", "ratings"]
    printed = subprocess.check_output([*command, *WIDE_ROWS, f"seconds={seconds}"])
    return float(json.loads(printed)["bytes_per_second"])


def loopback() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def measure_transports(config: Path, seconds: float) -> Figures:
    with feederd.serve(config, listen=loopback()) as daemon:
        figures = {"tcp": byte_rate(daemon.endpoint, seconds)}
    with tempfile.TemporaryDirectory() as folder:
        key = f"{folder}/key"
        subprocess.check_output([BUILD / "bin/feederctl", "keygen", key])
        os.mkdir(f"{folder}/authorized")
        shutil.copy(f"{key}.pub", f"{folder}/authorized")
        with feederd.serve(
            config,
            listen=loopback(),
            secret_key_file=f"{key}.key",
            authorized_keys=f"{folder}/authorized",
        ) as daemon:
            flags = f"--server-key={key}.pub", f"--secret-key-file={key}.key"
            return figures | {"curve": byte_rate(daemon.endpoint, seconds, *flags)}


def measure(config: Path, seconds: float) -> Figures:
    with feederd.serve(config) as daemon:
        figures = {
            str(n): sum(crowd(daemon.endpoint, n, 0, max(int(seconds), 1))[0]) for n in (2, 64)
        }
        before, after = crowd(daemon.endpoint, STREAMS, PAUSED, SECONDS)
        figures["ipc"] = byte_rate(daemon.endpoint, seconds)
    figures |= {"512": sum(before), "slowest": min(before) / statistics.mean(before)}
    figures["kept"] = sum(after[PAUSED:]) / sum(before[PAUSED:])
    return figures | measure_transports(config, seconds)


def compare(settings: Settings) -> None:
    entries = {"feederd": partial(measure, prepare("ml-1m")[1], settings.seconds)}
    report("Sharing, ml-1m shape", ROWS, interleave(entries, settings.rounds))
