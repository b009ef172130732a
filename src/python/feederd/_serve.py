"""A private daemon for notebooks and tests."""

import contextlib
import json
import logging
import os
import shutil
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from feederd._errors import Error, TimeoutError
from feederd._link import Link, tries

STOP_SECONDS = 10
# Errors come back as exceptions, so the log need not show them a second time.
LEVELS = {
    "error": logging.INFO,
    "warning": logging.WARNING,
    "info": logging.INFO,
    "debug": logging.DEBUG,
}

_logger = logging.getLogger("feederd")


def _find_program() -> str:
    packaged = Path(__file__).with_name("bin") / "feederd"
    program = os.environ.get("FEEDERD_BIN") or shutil.which(packaged) or shutil.which("feederd")
    if not program:
        raise Error(
            "cannot find the feederd program; build it with `make`, then put build/bin on PATH or"
            " set FEEDERD_BIN to build/bin/feederd"
        )
    return os.fspath(program)


def _jsonable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)  # NumPy values; paths, dates


def _flags(server_keys: Mapping[str, Any]) -> list[str]:
    flags = []
    for key, value in server_keys.items():
        if key == "socket_mode" and isinstance(value, int):
            value = f"{value:04o}"
        if value is not None:
            flags += ["--set", f"{key}={value}"]
    return flags


def _relay_log(log: IO[str], last_words: list[str]) -> None:
    """Passes the daemon's lines on, and keeps its last error, or else what the system said."""
    with log:
        for line in map(str.rstrip, log):
            level, _, text = line.partition(": ")
            _logger.log(LEVELS.get(level, logging.INFO), "%s", text if level in LEVELS else line)
            if level == "error" or (level not in LEVELS and not last_words):
                last_words[:] = [line.removeprefix("error: ")]


def _stop(process: subprocess.Popen[str], folder: str, owner: int) -> None:
    if os.getpid() != owner:  # a forked child does not own its parent's daemon
        return
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
    shutil.rmtree(folder, ignore_errors=True)


class Daemon:
    """A daemon that `serve` started. It runs until `close`, or until this process ends."""

    def __init__(self, flags: list[str], config_text: str, listen: Sequence[str]) -> None:
        program = _find_program()
        folder = tempfile.mkdtemp(prefix="feederd-")
        command = [program, *flags, "--parent", str(os.getpid())]
        self._own = f"ipc://{folder}/feederd.sock"  # which needs no key, whatever the others do
        command += [word for endpoint in (*listen, self._own) for word in ("--listen", endpoint)]
        try:
            # In a session of its own, Ctrl-C in a terminal or a notebook does not reach it.
            self._process = subprocess.Popen(
                command,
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
        self.endpoint: str = (listen[0] if listen else self._own).replace("://*:", "://0.0.0.0:")
        self.endpoint = self.endpoint.replace("://0.0.0.0:", "://127.0.0.1:")
        self._last_words: list[str] = []
        self._relay = threading.Thread(
            target=_relay_log, args=(self._process.stderr, self._last_words), daemon=True
        )
        self._relay.start()
        # This runs at exit at the latest. It keeps its own referent alive, so that dropping the
        # Daemon, as in serve(...).endpoint, does not stop it.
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
        with Link(self._own, timeout=0.1) as link:
            for _ in tries():
                if self._process.poll() is not None:
                    self._relay.join()
                    ended = f"feederd ended with status {self._process.returncode}"
                    raise Error("".join(self._last_words) or ended)
                try:
                    status = link.ask("status")["status"]
                except TimeoutError:
                    continue
                for dataset in status["datasets"]:
                    if dataset["state"] == "failed":
                        raise Error(f"dataset {dataset['name']!r}: {dataset['error']}", "failed")
                if all(dataset["state"] == "ready" for dataset in status["datasets"]):
                    return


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
    flags = ["--config", "-" if config is None else os.fspath(config), *_flags(server_keys)]
    text = json.dumps({"datasets": datasets}, ensure_ascii=False, default=_jsonable)
    daemon = Daemon(
        flags, "" if datasets is None else text, [listen] if isinstance(listen, str) else listen
    )
    try:
        daemon._wait_until_ready()
    except BaseException:
        daemon.close()
        raise
    return daemon
