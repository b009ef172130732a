"""Running `feederd --index` in its several ways, rewriting parts, and stopping it at a file."""

import contextlib
import fcntl
import json
import os
import re
import signal
import struct
from dataclasses import dataclass, field

import xxhash

from support.index_files import IndexFile
from support.programs import FEEDERD, run, wait_for


def write_config(path, datasets, cache):
    sections = {"server": {"cache_dir": cache}, "datasets": datasets}
    path.write_text(json.dumps(sections, default=str))
    return path


def without_parts(datasets):
    return {name: keys | {"keep_parts": False} for name, keys in datasets.items()}


@dataclass
class Outcome:
    """All that came of indexing one dataset. Two are equal however they were built."""

    error: str | None = None
    info: dict | None = None
    notes: list = field(default_factory=list)
    arrays: dict | None = None
    about_parts: list = field(default_factory=list, compare=False)

    @property
    def counts(self):
        """The files that were read, and the parts that were reused."""
        return tuple(map(int, re.findall(r"\d+", self.about_parts[-1])))


def outcome_of(path, name, log):
    index = IndexFile(path)
    return Outcome(
        info=index.meta["info"],
        notes=index.meta["notes"],
        arrays={name: entry[:3] for name, entry in index.arrays.items()},
        about_parts=re.findall(rf"\b{name}: ((?:files read|damaged parts built again): .*)", log),
    )


def errors_in(log):
    return dict(re.findall(r"^error: (\w+): (.*)$", log, re.MULTILINE))


def index(folder, datasets, *flags, cache="cache"):
    """Indexes the datasets from a config in the folder, and gives the outcome of each."""
    config = write_config(folder / "config.yaml", datasets, cache)
    result = run(FEEDERD, "-c", config, "--index", *flags)
    errors = errors_in(result.stderr)
    assert result.returncode == bool(errors), result.stderr
    outcomes = {name: Outcome(error) for name, error in errors.items()}
    for name in datasets.keys() - errors.keys():
        printed = re.search(rf"^{name}: .*?^  fingerprint\W+(\w+)", result.stdout, re.M | re.S)
        version = f"{xxhash.xxh3_128_hexdigest(name.encode())}-*{printed[1]}.version"
        outcomes[name] = outcome_of(next((folder / cache).glob(version)), name, result.stderr)
    return outcomes


def build_shard(folder, datasets, parts, shard, shards, *flags):
    """Gives the error of each dataset that has one."""
    config = write_config(folder / "config.yaml", datasets, "shard-cache")
    result = run(
        FEEDERD, "-c", config, "--index", "--parts", parts, f"--shard={shard}/{shards}", *flags
    )
    errors = errors_in(result.stderr)
    assert result.returncode == bool(errors), result.stderr
    return errors


class PartFile:
    """A part, as source/parts/part.h describes it."""

    TRAILER = struct.Struct("=16sQQ16s8s")
    FRAME = struct.Struct("=QQQ")

    def __init__(self, content):
        end = len(content) - self.TRAILER.size
        self.key, count, summary_size, _, self.magic = self.TRAILER.unpack_from(content, end)
        self.summary = json.loads(content[end - summary_size : end])
        table = content[end - summary_size - count * self.FRAME.size : end - summary_size]
        places = self.FRAME.iter_unpack(table)
        self.frames = [bytearray(content[offset : offset + size]) for offset, size, _ in places]

    def content(self):
        """The file, with checksums that match whatever has been changed."""
        frames, table = b"", b""
        for frame in self.frames:
            table += self.FRAME.pack(len(frames), len(frame), xxhash.xxh3_64_intdigest(frame))
            frames += frame
        summary = json.dumps(self.summary).encode()
        end = table + summary + struct.pack("=16sQQ", self.key, len(self.frames), len(summary))
        return frames + end + xxhash.xxh3_128_digest(end) + self.magic


@contextlib.contextmanager
def held_up(path):
    """Whoever opens the file waits until the block ends. Gives a function that awaits someone."""
    handler = signal.signal(signal.SIGIO, signal.SIG_IGN)
    fd = os.open(path, os.O_RDWR)
    try:
        fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: wait_for(lambda: fcntl.fcntl(fd, fcntl.F_GETLEASE) != fcntl.F_WRLCK)
    finally:
        os.close(fd)
        signal.signal(signal.SIGIO, handler)


def write_days(folder, days=4, rows=30):
    """A dataset of each kind on the same files, whose values come from the row's number."""
    (folder / "days").mkdir(exist_ok=True)
    for day in range(days):
        write_day(folder, day, rows)
    path = {"path": folder / "days"}
    return {
        "tokens": path | {"kind": "tokens", "tokens": "ids", "vocab_size": 50_000},
        "table": path
        | {"kind": "table", "label": "click", "features": ["n", "site"], "categorical": ["site"]},
        "clicks": path
        | {"kind": "clicks", "categorical": ["site"], "dense": ["n"], "fit_rows": 40},
    }


def write_day(folder, day, rows=30):
    numbers = range(day * rows, (day + 1) * rows)
    records = [
        {"click": n % 2, "n": n, "site": f"s{n // 9}", "ids": [n // 9, n % 9]} for n in numbers
    ]
    (folder / f"days/{day}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
