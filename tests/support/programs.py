"""Where the built programs are, and running and awaiting processes."""

import atexit
import contextlib
import errno
import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
FEEDERD = Path(os.environ.setdefault("FEEDERD_BIN", str(ROOT / "build/bin/feederd")))
BUILD = FEEDERD.parent.parent
SANITIZED = bool(os.environ.get("SANITIZE"))
DURATION = int(os.environ.get("DURATION") or 60)
"""The seconds for a soak or a round of fuzzing."""


def run(*command, **options):
    options = {"capture_output": True, "text": True, "timeout": 120} | options
    return subprocess.run(list(map(str, command)), **options)


def succeed(*command, **options):
    """Runs a command that may take minutes, and gives its output."""
    result = run(*command, **{"timeout": 900} | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def config_error(config):
    """What `feederd --check` says of a config that it must refuse."""
    result = run(FEEDERD, "-c", "-", "--check", input=config)
    assert result.returncode == 1, result.stderr
    return result.stderr


def run_index(datasets, cache_dir, *flags, **options):
    """Runs `feederd --index` with those flags."""
    config = json.dumps({"server": {"cache_dir": cache_dir}, "datasets": datasets}, default=str)
    return run(FEEDERD, "-c", "-", "--index", *flags, input=config, **options)


def peak_memory_of(*command):
    """In bytes. A child starts out with its parent's peak, so a small parent does the measuring."""
    code = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    result = run(sys.executable, "-c", code + "print(r.getrusage(-1).ru_maxrss)", *command)
    return int(result.stdout.split()[-1]) * 1024


def python(code, *arguments, **options):
    """Starts a Python process whose output can be read line by line."""
    command = [sys.executable, "-u", "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def wait_for(condition, seconds=60):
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


def catches(pid, signal_number):
    """Whether a process has a handler for that signal."""
    mask = re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]
    return bool(int(mask, 16) & 1 << (signal_number - 1))


def children_of(pid):
    children = []
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # the thread has ended
            children += map(int, (task / "children").read_text().split())
    return children


def open_files_of(pid):
    """The targets of a process's descriptors."""
    targets = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(path))
    return targets


def as_other_user(uid=65534, gid=65534):
    """A prefix for a command. It may still read any file, as the build may lie in root's home."""
    capability = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--clear-groups", *capability]


def free_port():
    """A port that no other call gives, in any process, for as long as this process lives.

    The kernel may offer a port again until its server has bound it. So each is claimed by the name
    of an abstract socket.
    """
    claim = socket.socket(socket.AF_UNIX)
    atexit.register(claim.close)
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        try:
            claim.bind(f"\0feederd-test-port-{port}")
            return port
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


class HelpEntry(NamedTuple):
    heading: str
    split: str | None
    """None except for the stream options that are listed under a kind."""
    name: str


def help_entries(program):
    """The config keys and stream options that a daemon's --help lists."""
    entries = set()
    heading = None
    splits = []
    for line in run(program, "--help").stdout.splitlines():
        if line.startswith(("Keys of ", "Options of ")):
            heading = line
            splits = [None]
        elif line.startswith("Its options for "):
            splits = line.removeprefix("Its options for ").removesuffix(":").split(", ")
        elif entry := re.match(r"  (\w+) ", line):
            entries |= {HelpEntry(heading, split, entry[1]) for split in splits}
    return entries
