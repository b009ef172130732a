"""Running the real programs, and small helpers for batches."""

import hashlib
import json
import math
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np

import feederd

ROOT = Path(__file__).parents[2]
FEEDERD = Path(os.environ.setdefault("FEEDERD_BIN", str(ROOT / "build/bin/feederd")))
BUILD = FEEDERD.parent.parent
SANITIZED = bool(os.environ.get("SANITIZE"))
LENGTHS = {"left": "left_length", "right": "right_length", "tokens": "length"}
ODD_NAME = 'a "b" \\ é'
DURATION = int(os.environ.get("DURATION") or 60)
"""The seconds for a soak or a round of fuzzing."""
HEADER = "user,item,rating,timestamp\n"


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    return subprocess.run(list(map(str, command)), **options)


def peak_memory_of(*command):
    """In bytes. A child starts out with its parent's peak, so a small parent does the measuring."""
    code = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    result = run(sys.executable, "-c", code + "print(r.getrusage(-1).ru_maxrss)", *command)
    return int(result.stdout.split()[-1]) * 1024


def python(code, *arguments, **options):
    """Starts a Python process whose output can be read line by line."""
    command = [sys.executable, "-u", "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def write_ratings(path, rows):
    path.write_text(HEADER + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def write_published(path, lines):
    """Lines of (user, item, negatives), in NCF's layout."""
    rows = ([f"({user},{item})", *map(str, negatives)] for user, item, negatives in lines)
    path.write_text("".join("\t".join(row) + "\n" for row in rows))
    return path


def keygen(folder, *names):
    """Makes key pairs and a folder "authorized", and gives the server keys for the first."""
    (folder / "authorized").mkdir(exist_ok=True)
    for name in names:
        assert run(BUILD / "bin/feederctl", "keygen", folder / name).returncode == 0
    return {"secret_key_file": folder / f"{names[0]}.key", "authorized_keys": folder / "authorized"}


def keys_for(path, **keys):
    return {"kind": "interactions", "path": str(path)} | keys


def write_case(path, rows, files, keys):
    """The keys of a model.random_case."""
    paths = {
        kind.replace("rows", "path"): write_ratings(path.with_suffix(f".{kind}"), own)
        for kind, own in files.items()
    }
    return keys_for(write_ratings(path, rows), **keys, **paths)


class Client:
    """Calls on one endpoint."""

    def __init__(self, endpoint, **keys):
        self.endpoint, self.keys = endpoint, keys
        self.connection = {"endpoint": endpoint, "timeout": 30} | keys

    def stream(self, dataset="data", **options):
        return feederd.Stream(dataset, **self.connection | options)

    def info(self, dataset="data", **options):
        return feederd.info(dataset, **self.connection | options)

    def lookup(self, name, dataset="data"):
        return feederd.lookup(dataset, name, **self.connection)

    def status(self):
        return feederd.status(**self.connection)

    def error(self, dataset="data"):
        """Why the dataset failed to load."""
        try:
            info = self.info(dataset)
        except feederd.Error as error:
            assert error.code == "failed", error
            return str(error)
        raise AssertionError(f"it loaded: {info}")

    def ctl(self, *arguments):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in self.keys.items()]
        return run(BUILD / "bin/feederctl", "-e", self.endpoint, *flags, *arguments)


class Daemon(Client):
    """A daemon that a test can stop, kill and start again on the same socket."""

    def __init__(self, datasets, environment=None, tcp=False, prefix=(), **server):
        # Not under pytest's folders, whose paths can be too long for a socket.
        self._folder = tempfile.TemporaryDirectory(prefix="feederd-test-")
        self.folder = Path(self._folder.name)
        self.socket = self.folder / "feederd.sock"
        super().__init__(server.get("listen", f"ipc://{self.socket}"))
        if tcp:
            self.tcp = f"tcp://127.0.0.1:{free_port()}" if tcp is True else tcp
            server["listen"] = [self.endpoint, self.tcp]
        self.config = self.folder / "config.yaml"
        self.cache = Path(server.get("cache_dir", self.folder / "cache"))
        self.server = {"listen": self.endpoint, "threads": 2} | server | {"cache_dir": self.cache}
        self.configure(datasets)
        self.environment = {"LSAN_OPTIONS": ""} | (environment or {})  # no leak is excused here
        self.process, self.prefix = None, prefix
        self.start()

    def configure(self, datasets, **server):
        settings = {"server": self.server | server, "datasets": datasets}
        self.config.write_text(json.dumps(settings, ensure_ascii=False, default=str, indent=1))

    def reload(self):
        """Returns the status once it is done."""

        def done():
            status = self.status()
            loading = any("progress" in dataset for dataset in status["datasets"])
            return status["reloads"] > before and not loading and status

        before = self.status()["reloads"]
        self.process.send_signal(signal.SIGHUP)
        return wait_for(done)

    def start(self):
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(
                [*self.prefix, FEEDERD, "-c", self.config],
                stderr=log,
                env=os.environ | self.environment,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log

    def restart(self):
        self.stop()
        self.start()

    def close(self):
        try:
            if self.process.returncode is None:
                self.stop()
        finally:
            self.kill()
            self._folder.cleanup()

    @property
    def log(self):
        return (self.folder / "log").read_text()


def fetch(address, path):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{address}{path}", timeout=20) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        with error:
            return error.code, error.read().decode()


def start_watched(start, ratings, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    datasets = {"data": keys_for(ratings), ODD_NAME: keys_for(tmp_path / "nothing")}
    daemon = start(datasets, metrics=address)
    daemon.info(), daemon.error(ODD_NAME)
    return daemon, address


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def offsets_of(batch, name):
    return batch.get("values_offsets" if name == "indices" else f"{name}_offsets")


def rows_of(batch):
    """The real rows of a batch, each a tuple with one value or tuple for each column, and the side.

    Texts come without their pad tokens.
    """
    columns = []
    for name, values in batch.items():
        if values.dtype.kind == "f" and np.isnan(values).any():
            values = np.where(np.isnan(values), None, values)  # NaN would equal nothing
        if (offsets := offsets_of(batch, name)) is not None:
            columns.append([tuple(x.tolist()) for x in np.split(values, offsets[1:-1])])
        elif name in LENGTHS:
            rows = list(zip(values.tolist(), batch[LENGTHS[name]].tolist(), strict=True))
            assert not any(any(row[length:]) for row, length in rows)
            columns.append([tuple(row[:length]) for row, length in rows])
        elif name != "valid" and not name.endswith("_offsets"):
            shared_by = len(batch["valid"]) // len(values)
            values = values.repeat(shared_by, 0).tolist()
            columns.append([tuple(x) if isinstance(x, list) else x for x in values])
    if hasattr(batch, "side"):
        columns.append([batch.side] * len(batch["valid"]))
    rows = zip(*columns, strict=True)
    return [row for row, valid in zip(rows, batch["valid"], strict=True) if valid]


def all_rows(batches):
    return [row for batch in batches for row in rows_of(batch)]


def digest(batches):
    total = hashlib.sha256()
    for batch in batches:
        total.update(repr((batch.epoch, batch.step, batch.global_valid)).encode())
        total.update(getattr(batch, "side", "").encode())
        for name in sorted(batch):
            total.update(name.encode() + batch[name].tobytes())
    return total.hexdigest()[:16]


def assert_proportional(counts, weights):
    """A chi-square test at five standard deviations, on both sides."""
    counts, weights = np.asarray(list(counts), float), np.asarray(list(weights), float)
    assert not counts[weights == 0].any()
    counts, weights = counts[weights > 0], weights[weights > 0]
    expected, freedom = weights / weights.sum() * counts.sum(), counts.size - 1
    if freedom:
        chi = ((counts - expected) ** 2 / expected).sum()
        spread = 2 / (9 * freedom)
        assert abs(((chi / freedom) ** (1 / 3) - 1 + spread) / math.sqrt(spread)) < 5, counts


def assert_uniform(counts):
    counts = list(counts)
    assert_proportional(counts, [1] * len(counts))
