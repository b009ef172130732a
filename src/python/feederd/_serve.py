"""A private daemon for notebooks and tests."""

import contextlib
import itertools
import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from feederd._connection import backoff
from feederd._connection.link import Link
from feederd._errors import Error, TimeoutError

STOP_SECONDS = 10  # between SIGTERM and SIGKILL
STATUS_TIMEOUT_SECONDS = 0.1  # short, so that a daemon that fails to start is noticed soon
# The daemon's errors come back as exceptions, so the log need not show them a second time.
LEVELS = {
    "error": logging.INFO,
    "warning": logging.WARNING,
    "info": logging.INFO,
    "debug": logging.DEBUG,
}

_logger = logging.getLogger("feederd")


def find_program() -> str:
    packaged = Path(__file__).with_name("bin") / "feederd"
    program = os.environ.get("FEEDERD_BIN") or shutil.which(packaged) or shutil.which("feederd")
    if not program:
        raise Error(
            "cannot find the feederd program; build it with `make`, then put build/bin on PATH or"
            " set FEEDERD_BIN to build/bin/feederd"
        )
    return os.fspath(program)


def _jsonable(value: Any) -> Any:
    """Converts what JSON lacks: NumPy values to Python's, and paths or dates to text."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def setting_flags(server_keys: Mapping[str, Any]) -> list[str]:
    flags = []
    for key, value in server_keys.items():
        if key == "socket_mode" and isinstance(value, int):
            value = f"{value:04o}"
        if value is not None:
            flags += ["--set", f"{key}={value}"]
    return flags


def _connectable(endpoint: str) -> str:
    """A client cannot connect to "every interface", so that becomes the loopback address."""
    return endpoint.replace("://*:", "://127.0.0.1:").replace("://0.0.0.0:", "://127.0.0.1:")


def log_lines(lines: Iterable[str], exit_reason: list[str]) -> None:
    """Passes the program's lines on to the logger.

    exit_reason gets at most one line: the last error, or else the first line that is not in the
    daemon's format, such as a complaint of the dynamic linker.
    """
    for line in map(str.rstrip, lines):
        level, _, text = line.partition(": ")
        if level in LEVELS:
            _logger.log(LEVELS[level], "%s", text)
            if level == "error":
                exit_reason[:] = [text]
        else:
            _logger.info("%s", line)
            if not exit_reason:
                exit_reason.append(line)


def _relay_log(log: IO[str], exit_reason: list[str]) -> None:
    """Runs until the daemon ends."""
    with log:
        log_lines(log, exit_reason)


def _stop(process: subprocess.Popen[str], folder: str, parent_pid: int) -> None:
    if os.getpid() != parent_pid:  # a forked child does not own its parent's daemon
        return
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    shutil.rmtree(folder, ignore_errors=True)


def _all_datasets_ready(link: Link) -> bool:
    """False while the daemon is starting or loading. Raises if a dataset has failed."""
    try:
        datasets = link.ask("status", {})["status"]["datasets"]
    except TimeoutError:
        return False
    for dataset in datasets:
        if dataset["state"] == "failed":
            raise Error(f"dataset {dataset['name']!r}: {dataset['error']}", "failed")
    return all(dataset["state"] == "ready" for dataset in datasets)


class Daemon:
    """A daemon that `serve` started. It runs until `close`, or until this process ends."""

    def __init__(self, flags: list[str], config_text: str, listen: Sequence[str]) -> None:
        program = find_program()
        folder = tempfile.mkdtemp(prefix="feederd-")
        command = [program, *flags, "--parent", str(os.getpid())]
        self._private_endpoint = f"ipc://{folder}/feederd.sock"
        """It needs no CURVE key, even if the user's endpoints do."""
        for endpoint in (*listen, self._private_endpoint):
            command += ["--listen", endpoint]
        try:
            # In a session of its own, Ctrl-C in a terminal or a notebook does not reach it.
            self._process = subprocess.Popen(
                command,
                env={"FEEDERD_PYTHON": sys.executable, **os.environ},
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="backslashreplace",
                start_new_session=True,
            )
        except OSError as error:
            os.rmdir(folder)
            raise Error(f"cannot run {program}: {error.strerror}") from error
        self.pid: int = self._process.pid
        self.endpoint: str = _connectable(listen[0] if listen else self._private_endpoint)
        self._exit_reason: list[str] = []
        self._relay = threading.Thread(
            target=_relay_log, args=(self._process.stderr, self._exit_reason), daemon=True
        )
        self._relay.start()
        # The finalizer runs at exit at the latest. Its arguments keep the process object alive, so
        # dropping the Daemon, as in serve(...).endpoint, does not stop the daemon.
        self._stop = weakref.finalize(self._process, _stop, self._process, folder, os.getpid())
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError), self._process.stdin as config:
            config.write(config_text)

    def close(self) -> None:
        """Stops the daemon and waits for it."""
        self._stop()

    def __enter__(self) -> "Daemon":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<feederd daemon {self.pid} at {self.endpoint}>"

    def _wait_until_ready(self) -> None:
        with Link(self._private_endpoint, timeout=STATUS_TIMEOUT_SECONDS) as link:
            for attempts in itertools.count(1):
                self._check_running()
                if _all_datasets_ready(link):
                    return
                backoff.pause(attempts)

    def _check_running(self) -> None:
        if self._process.poll() is None:
            return
        self._relay.join()
        ended = f"feederd ended with status {self._process.returncode}"
        raise Error("".join(self._exit_reason) or ended)


def serve(
    config: str | os.PathLike[str] | None = None,
    *,
    datasets: Mapping[str, Mapping[str, Any]] | None = None,
    **server_keys: Any,
) -> Daemon:
    """Starts a private daemon, from a config file or from `{name: {key: value}}`.

    Returns when every dataset is ready, or raises Error with the daemon's message. `server_keys`
    win over the file's. The daemon has a socket of its own unless `listen` is given, and logs to
    the "feederd" logger. The program is found through FEEDERD_BIN, the package, then PATH.
    """
    if (config is None) == (datasets is None):
        raise Error("give serve() either a config file or datasets=")
    listen = server_keys.pop("listen", None) or []
    if isinstance(listen, str):
        listen = [listen]
    if config is None:
        config_path = "-"  # standard input
        config_text = json.dumps({"datasets": datasets}, ensure_ascii=False, default=_jsonable)
    else:
        config_path = os.fspath(config)
        config_text = ""
    daemon = Daemon(["--config", config_path, *setting_flags(server_keys)], config_text, listen)
    try:
        daemon._wait_until_ready()
    except BaseException:
        daemon.close()
        raise
    return daemon
