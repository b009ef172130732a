"""The units, under a real systemd. Run by `make test-service`."""

import os
import re
import shutil
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.interactions import synthetic_rows
from support.batches import digest
from support.daemons import Client, keygen
from support.programs import ROOT, run, wait_for
from support.ratings import write_ratings
from support.tokenizers import Reference, documents_in, write_bytes_bpe

NAMESPACES = ["--pid", "--fork", "--kill-child", "--mount", "--net", "--uts", "--ipc", "--cgroup"]
BIG = {"batch_size": 20_000, "negatives": 200}
CONFIG = """
server:
  listen: [ipc:///run/feederd/feederd.sock, "tcp://lo:7470"]
  secret_key_file: /shared/server.key
  authorized_keys: /shared/authorized
  metrics: 127.0.0.1:9470
datasets:
  data: {kind: interactions, path: /shared/ratings.csv}
  home: {kind: interactions, path: /home/alice/data/ratings.csv}
  parquet: {kind: table, path: /shared/table.parquet}
"""
# What the units would leave to journald, and quicker clocks.
DROP_IN = """[Service]
StandardError=append:/shared/log
WatchdogSec=2
TimeoutStartSec=2
RestartSec=0.1
"""


def install(*settings):
    result = run("make", "-s", "-C", ROOT, "install", *settings, timeout=600)
    assert result.returncode == 0, result.stderr


def test_the_units_verify_and_are_well_confined(tmp_path):
    install(f"PREFIX={tmp_path}", f"SYSCONFDIR={tmp_path}/etc")
    units = sorted((tmp_path / "lib/systemd/system").iterdir())
    env = os.environ | {"MANPATH": f"{tmp_path}/share/man"}
    result = run("systemd-analyze", "verify", "--recursive-errors=no", *units, env=env)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    report = run("systemd-analyze", "security", "--offline=true", units[0]).stdout
    assert float(re.search(r"exposure level for feederd.service: ([\d.]+)", report)[1]) < 1.5


class Machine(Client):
    def __init__(self, pid, shared):
        self.pid, self.shared, self.root = pid, shared, Path(f"/proc/{pid}/root")
        super().__init__(f"ipc://{self.root}/run/feederd/feederd.sock")

    def run(self, *command):
        return run("nsenter", "--target", self.pid, "--all", *command)

    def systemctl(self, *arguments):
        result = self.run("systemctl", *arguments)
        assert result.returncode == 0, self.run(
            "sh", "-c", "systemctl status feederd; cat /shared/log"
        ).stdout
        return result.stdout.strip()

    def show(self, name):
        return self.systemctl("show", "feederd", "--value", "--property", name)


@pytest.fixture
def cgroup():
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if (
        not top
        or not os.access(top, os.W_OK)
        or run("unshare", *NAMESPACES, "--mount-proc", "true").returncode
    ):
        pytest.skip(
            "booting systemd needs namespaces and a cgroup of its own, which are not allowed"
        )
    (folder := top / f"feederd-test-{os.getpid()}").mkdir()
    yield folder
    wait_for(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    for path, _, _ in os.walk(folder, topdown=False):
        os.rmdir(path)


def prepare(folder):
    install(f"DESTDIR={folder}", "PREFIX=/opt", "UNITDIR=/etc/units")
    units, shared = folder / "etc/units", folder / "shared"
    for name in ("default", "sysinit", "basic", "sockets", "shutdown"):
        (units / f"{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (units / "feederd.service.d").mkdir()
    (units / "feederd.service.d/test.conf").write_text(DROP_IN)
    (folder / "etc/feederd/feederd.yaml").write_text(CONFIG)
    (folder / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nfeederd:x:901:901::/:/bin/false\n")
    (folder / "etc/group").write_text("root:x:0:\nfeederd:x:901:\n")
    (folder / "etc/machine-id").write_text("f" * 32 + "\n")
    shared.mkdir()
    (shared / "log").touch()
    keygen(shared, "server")
    os.chown(shared / "server.key", 901, 901)
    write_ratings(shared / "ratings.csv", synthetic_rows())
    pq.write_table(pa.table({"label": [1.0], "x": [2.0]}), shared / "table.parquet")


@pytest.fixture
def machine(cgroup, tmp_path):
    prepare(tmp_path)
    process = subprocess.Popen(
        ["unshare", *NAMESPACES, "sh", ROOT / "tests/support/boot_systemd.sh", tmp_path],
        preexec_fn=lambda: (cgroup / "cgroup.procs").write_text("0"),
    )
    try:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        machine = Machine(int(wait_for(children.read_text)), tmp_path / "shared")
        wait_for(
            lambda: (
                (machine.root / "shared").is_mount()
                and (machine.root / "run/systemd/private").exists()
            )
        )
        yield machine
    finally:
        process.kill()
        process.wait()


def test_a_trainer_reads_on_through_everything_that_an_operator_does(machine):
    machine.systemctl("start", "feederd.socket")
    assert machine.show("ActiveState") == "inactive"
    for name in ("feederd.sock", "feederd.sock.shm"):
        socket = (machine.root / "run/feederd" / name).stat()
        assert (socket.st_gid, socket.st_mode & 0o777) == (901, 0o660)
    expected = digest(machine.stream(**BIG, transport="socket").steps(300))  # the socket starts it
    wait_for(lambda: machine.show("ActiveState") == "active")
    assert machine.info("parquet")["rows"] == {"train": 1}
    assert "Serving 2 of 3 datasets" in machine.show("StatusText")
    assert "/home/alice/data" in machine.error("home")

    (machine.root / "etc/units/feederd.service.d/home.conf").write_text(
        (ROOT / "systemd/home-data.conf").read_text()
    )
    stream, batches, pids = machine.stream(**BIG, transport="shm"), [], set()

    def read_on():
        batches.extend(stream.steps(50))  # more than the ring holds
        wait_for(lambda: machine.show("ActiveState") == "active")
        pids.add(machine.show("MainPID"))

    machine.systemctl("daemon-reload")
    machine.systemctl("restart", "feederd")
    read_on()
    assert machine.info("home") == machine.info()

    write_ratings(machine.shared / "ratings.csv", synthetic_rows()[100:])
    machine.systemctl("reload", "feederd")
    assert machine.status()["datasets"][0]["older_versions"] == [stream.info["fingerprint"]]
    read_on()

    config = machine.root / "etc/feederd/feederd.yaml"
    config.write_text(CONFIG + "  oops")
    assert machine.run("systemctl", "reload", "feederd").returncode
    wait_for(lambda: "reload failed" in machine.show("StatusText"))
    config.write_text(CONFIG)
    time.sleep(2.5)  # longer than the watchdog waits
    read_on()
    assert len(pids) == 1

    for signal in ("KILL", "STOP"):  # the second is for the watchdog to end
        machine.systemctl("kill", "--kill-whom=main", f"--signal={signal}", "feederd")
        read_on()
    assert len(pids) == 3 and machine.show("NRestarts") == "2"

    machine.systemctl("stop", "feederd.socket", "feederd.service")
    assert (machine.show("ActiveState"), machine.show("Result")) == ("inactive", "success")
    assert not list((machine.root / "run/feederd").iterdir())
    machine.systemctl("start", "feederd")
    read_on()
    assert digest(batches) == expected


def test_it_gets_more_time_while_it_is_indexing(machine):
    fifo = machine.shared / "ratings.csv"
    shutil.move(fifo, machine.shared / "later.csv")
    os.mkfifo(fifo)
    late = threading.Timer(4, fifo.write_bytes, [(machine.shared / "later.csv").read_bytes()])
    late.daemon = True
    late.start()
    machine.systemctl("start", "feederd")  # which would have timed out after 2 s
    assert machine.status()["datasets"][0]["state"] == "ready" and machine.show("NRestarts") == "0"


def test_feederctl_reloads_at_once_while_systemd_waits_for_an_indexing(machine):
    shutil.move(machine.shared / "ratings.csv", machine.shared / "later.csv")
    os.mkfifo(machine.shared / "ratings.csv")
    config = machine.root / "etc/feederd/feederd.yaml"
    config.write_text(CONFIG.replace("/home/alice/data/ratings.csv", "/shared/later.csv"))
    machine.systemctl("start", "--no-block", "feederd")
    assert machine.info("home") and machine.show("ActiveState") == "activating"

    command = ["/opt/bin/feederctl", "-e", "ipc:///run/feederd/feederd.sock", "reload"]
    with ThreadPoolExecutor() as background:
        reload = background.submit(machine.run, *command)
        try:
            wait_for(lambda: machine.status()["reloads"] == 1)
            assert machine.show("ActiveState") == "activating" and not reload.done()
        finally:
            (machine.shared / "ratings.csv").write_bytes(
                (machine.shared / "later.csv").read_bytes()
            )
    assert reload.result().returncode == 0 and "data: new version" in reload.result().stdout


def test_the_service_runs_a_tokenizer(machine, tmp_path):
    venv = tmp_path / "opt/python"
    assert run("/usr/bin/python3", "-m", "venv", venv).returncode == 0
    env = os.environ | {"FEEDERD_CLIENT_ONLY": "1", "PYTHONPATH": ""}
    result = run(venv / "bin/pip", "install", "-q", f"{ROOT}[tokens]", env=env, timeout=600)
    assert result.returncode == 0, result.stderr
    reference = Reference(write_bytes_bpe(machine.shared / "tokenizer"))
    (machine.shared / "chats").write_text('{"messages": [{"role": "assistant", "content": "hi"}]}')
    (machine.root / "etc/feederd/feederd.yaml").write_text(
        "server: {python: /opt/python/bin/python}\n"
        "datasets: {chats: {kind: tokens, path: /shared/chats, tokenizer: /shared/tokenizer}}\n"
    )
    machine.systemctl("start", "feederd")
    ((ids, _),) = documents_in(machine, "chats")
    assert reference.decode(ids) == "<|start|>assistant\nhi<|end|>\n"
