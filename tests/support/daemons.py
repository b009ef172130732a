"""Starting a daemon for a test, and calling it."""

import json
import os
import signal
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import feederd
from support.programs import BUILD, FEEDERD, catches, free_port, open_files_of, run, wait_for
from support.ratings import keys_for

ODD_NAME = 'a "b" \\ é'


def keygen(folder, *names):
    """Makes key pairs and a folder "authorized", and gives the server keys for the first."""
    (folder / "authorized").mkdir(exist_ok=True)
    for name in names:
        assert run(BUILD / "bin/feederctl", "keygen", folder / name).returncode == 0
    return {"secret_key_file": folder / f"{names[0]}.key", "authorized_keys": folder / "authorized"}


class Client:
    """Calls on one endpoint."""

    def __init__(self, endpoint, **keys):
        self.endpoint, self.keys = endpoint, keys
        self.connection = {"endpoint": endpoint, "timeout": 30} | keys

    def stream(self, dataset="data", **options):
        return feederd.Stream(dataset, **self.connection | options)

    def info(self, dataset="data", **options):
        return feederd.info(dataset, **self.connection | options)

    def fingerprint(self, dataset="data"):
        return self.info(dataset)["fingerprint"]

    def warnings(self, dataset="data"):
        return "\n".join(self.info(dataset)["warnings"])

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
        """SIGTERM would kill a daemon that has only just started, so this awaits its handler."""
        process = self.process
        process.send_signal(signal.SIGCONT)
        wait_for(lambda: process.poll() is not None or catches(process.pid, signal.SIGTERM))
        process.terminate()
        assert process.wait(20) == 0, self.log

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

    def open_indexes(self):
        return [
            path
            for path in open_files_of(self.process.pid)
            if ".index" in path or ".version" in path
        ]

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
