"""feederctl reload: whom it signals, what it waits for, and what it reports."""

import json
import os
import shutil
import subprocess

import pytest

import feederd
from models.interactions import synthetic_rows
from support.daemons import Client, keygen
from support.programs import BUILD, SANITIZED, as_other_user, python, run
from support.ratings import keys_for, write_ratings

FEEDERCTL = BUILD / "bin/feederctl"
ROWS = synthetic_rows()


def start_reload(daemon):
    command = [FEEDERCTL, "-e", daemon.endpoint, "reload", "timeout=30"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_it_reports_each_dataset(start, ratings, tmp_path):
    file = write_ratings(tmp_path / "r.csv", ROWS)
    daemon = start({"data": keys_for(file), "same": keys_for(ratings)})
    daemon.info(), daemon.info("same")
    write_ratings(file, ROWS[100:])
    result = daemon.ctl("reload")
    info = daemon.info()
    assert result.returncode == 0
    assert result.stdout.splitlines() == [
        f"data: new version {info['fingerprint']}, rows {json.dumps(info['rows'])}",
        "same: unchanged",
    ]
    assert json.loads(daemon.ctl("--json", "reload").stdout)["reloads"] == 2

    file.unlink()
    result = daemon.ctl("reload")
    assert result.returncode == 1 and "a dataset failed to load" in result.stderr
    assert f"data: failed, so the previous version is served: {file}" in result.stdout

    daemon.configure({"same": keys_for(ratings)})
    assert (
        daemon.ctl("reload").stdout == "same: unchanged\ndata: removed, or now for other readers\n"
    )


def test_it_fails_if_a_file_is_no_public_key(start, datasets, tmp_path):
    daemon = start(datasets, tcp=True, **keygen(tmp_path, "server", "ann"))
    daemon.info()
    shutil.copy(tmp_path / "ann.key", tmp_path / "authorized/ann.pub")
    result = daemon.ctl("reload")
    assert result.returncode == 1 and "is no public key" in result.stderr


RELAY = """
import select, socket, sys
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1])
listener.listen()
print("listening")
partners = {}
while True:
    end = select.select([listener, *partners], [], [])[0][0]
    if end is listener:
        client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
        server.connect(sys.argv[2])
        partners |= {client: server, server: client}
        continue
    try:
        data = end.recv(65536)
        partners[end].sendall(data)
    except OSError:
        data = b""
    if not data:
        del partners[partners.pop(end)]
"""


def test_it_spares_a_relay(start, datasets):
    daemon = start(datasets)
    daemon.info()
    with python(RELAY, daemon.folder / "relay", daemon.socket) as relay:
        try:
            relay.stdout.readline()
            result = Client(f"ipc://{daemon.folder}/relay").ctl("reload", "timeout=30")
            assert result.returncode == 1 and "only relays" in result.stderr
            assert relay.poll() is None
        finally:
            relay.kill()


@pytest.mark.parametrize(
    ("server", "message"),
    [({"thread": 1}, "unknown key 'thread'"), ({"threads": 1}, "threads needs a restart")],
)
def test_it_fails_if_the_config_is_not_in_force(start, datasets, server, message):
    daemon = start(datasets)
    daemon.info()
    daemon.configure(datasets, **server)
    result = daemon.ctl("reload")
    assert result.returncode == 1 and message in result.stderr


def test_it_waits_for_a_dataset_that_it_may_not_see_and_fails_with_it(start, datasets, tmp_path):
    daemon = start(datasets)
    daemon.info()
    os.mkfifo(tmp_path / "pipe")
    daemon.configure(datasets | {"secret": keys_for(tmp_path / "pipe", readers=[])})
    reload = start_reload(daemon)
    assert "in force" in reload.stderr.readline()
    (tmp_path / "pipe").write_text("nothing of use\n")
    output = "".join(reload.communicate())
    assert reload.returncode == 1 and "for other readers" in output and "secret" not in output


def test_a_key_is_revoked_while_an_indexing_goes_on(start, datasets, ratings, tmp_path):
    keys = keygen(tmp_path, "server", "ann")
    shutil.copy(tmp_path / "ann.pub", tmp_path / "authorized")
    os.mkfifo(tmp_path / "pipe")
    daemon = start(datasets | {"slow": keys_for(tmp_path / "pipe")}, tcp=True, **keys)
    ann = Client(
        daemon.tcp, server_key=tmp_path / "server.pub", secret_key_file=tmp_path / "ann.key"
    )
    with ann.stream(batch_size=20_000, negatives=200) as stream:
        (tmp_path / "authorized/ann.pub").unlink()
        reload = start_reload(daemon)
        assert "keys in force: 0" in reload.stderr.readline()
        with pytest.raises(feederd.Error, match=r"revoked|not authorized"):
            list(stream.steps(1000))
    assert reload.poll() is None
    (tmp_path / "pipe").write_bytes(ratings.read_bytes())
    assert "slow: new version" in reload.communicate()[0] and reload.returncode == 0


def test_it_notices_a_restart(start, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    daemon = start({"slow": keys_for(tmp_path / "pipe")})
    daemon.status()
    reload = start_reload(daemon)
    reload.stderr.readline()
    daemon.restart()
    assert "restarted" in reload.communicate()[1] and reload.returncode == 1


def test_it_signals_nothing_but_one_daemon_on_this_host(start, datasets, tmp_path):
    daemon = start(datasets, tcp=True)
    daemon.info()
    for endpoint, message in (
        (daemon.tcp, "use its ipc socket"),
        (f"{daemon.endpoint},{daemon.tcp}", "give one endpoint"),
        (f"ipc://{daemon.folder}/none", "no answer from feederd"),
    ):
        result = Client(endpoint).ctl("reload")
        assert result.returncode == 1 and message in result.stderr
    assert daemon.status()["reloads"] == 0


@pytest.mark.skipif(SANITIZED or run(*as_other_user(), "true").returncode, reason="it needs root")
def test_a_user_who_may_only_connect_cannot_reload(start, datasets):
    daemon = start(datasets, socket_mode="0666")
    daemon.info()
    result = run(*as_other_user(), FEEDERCTL, "-e", daemon.endpoint, "reload")
    assert result.returncode == 1 and "only the daemon's own user and root" in result.stderr
    assert daemon.status()["reloads"] == 0


def test_across_pid_namespaces(start, datasets):
    container = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if run(*container, "true").returncode:
        pytest.skip("PID namespaces are not allowed")
    outside = start(datasets)
    outside.info()
    result = run(*container, FEEDERCTL, "-e", outside.endpoint, "reload")
    assert result.returncode == 1 and "outside this container" in result.stderr

    inside = start(datasets, prefix=container)
    try:
        assert inside.status()["pid"] == 1
        assert inside.ctl("reload").returncode == 0 and inside.status()["reloads"] == 1
    finally:
        inside.kill()
