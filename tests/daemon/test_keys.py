"""CURVE keys: who gets in, what the others are told, and revoking."""

import errno
import pickle
import shutil
import stat

import pytest
import zmq
import zmq.auth

import feederd
from support.batches import digest
from support.clients import Peer, assert_same, c_stream
from support.daemons import Client, keygen
from support.programs import BUILD, FEEDERD, run, wait_for


@pytest.fixture
def guarded(start, datasets, tmp_path):
    """A daemon that admits ann and bob over TCP, and a function from key names to a client."""
    daemon_keys = keygen(tmp_path, "server", "ann", "bob", "eve")
    for name in ("ann", "bob"):
        shutil.copy(tmp_path / f"{name}.pub", tmp_path / "authorized")
    daemon = start(datasets, tcp=True, **daemon_keys)
    daemon.info()

    def client(name, server="server"):
        files = {"server_key": f"{server}.pub", "secret_key_file": f"{name}.key"}
        return Client(daemon.tcp, **{key: tmp_path / file for key, file in files.items() if name})

    return daemon, client


def test_keygen_writes_a_private_certificate_and_replaces_nothing(tmp_path):
    keygen(tmp_path, "a")
    assert stat.S_IMODE((tmp_path / "a.key").stat().st_mode) == 0o600
    public, secret = zmq.auth.load_certificate(tmp_path / "a.key")
    assert zmq.curve_public(secret) == public == (tmp_path / "a.pub").read_bytes().strip()
    (tmp_path / "b.pub").write_text("mine")
    for name in "ab":
        result = run(BUILD / "bin/feederctl", "keygen", tmp_path / name)
        assert result.returncode == 1 and "never replaced" in result.stderr
    assert zmq.auth.load_certificate(tmp_path / "a.key")[1] == secret
    assert not (tmp_path / "b.key").exists()


def test_an_authorized_key_gets_the_same_batches_in_every_client(guarded, tmp_path, monkeypatch):
    daemon, client = guarded
    ann, expected = client("ann"), digest(daemon.stream(batch_size=64))
    assert digest(ann.stream(batch_size=64)) == expected
    assert digest(pickle.loads(pickle.dumps(ann.stream(batch_size=64)))) == expected
    assert ann.lookup("user") == daemon.lookup("user")
    assert ann.ctl("info", "data").stdout == daemon.ctl("info", "data").stdout != ""
    with c_stream(ann, batch_size=64, **ann.keys) as ask:
        assert_same(ask, daemon.stream(batch_size=64), 5)
    monkeypatch.setenv("FEEDERD_SERVER_KEY", (tmp_path / "server.pub").read_text().strip())
    monkeypatch.setenv("FEEDERD_SECRET_KEY_FILE", str(tmp_path / "bob.key"))
    assert client(None).info() == daemon.info() and client(None).ctl("status").returncode == 0


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["eve"], "is not authorized"),
        ([None], "it needs a key"),
        (["ann", "eve"], "check that server_key is its public key"),
    ],
)
def test_without_the_right_keys_there_is_an_error_and_nothing_else(guarded, names, message):
    stranger = guarded[1](*names)
    for call in (
        stranger.info,
        stranger.status,
        lambda: stranger.lookup("user"),
        lambda: stranger.stream(batch_size=1),
    ):
        with pytest.raises(feederd.Error, match=message) as error:
            call()
        assert error.value.code == "denied"
    result = stranger.ctl("lookup", "data", "user", "timeout=30")
    assert (result.returncode, result.stdout) == (1, "") and message in result.stderr
    with c_stream(stranger, batch_size=1, **stranger.keys) as ask:
        assert ask.failure["code"] == -errno.EACCES


def test_a_client_that_ignores_the_refusal_gets_no_reply(guarded, tmp_path):
    daemon, _ = guarded
    public, secret = zmq.auth.load_certificate(tmp_path / "eve.key")
    server = (tmp_path / "server.pub").read_bytes().strip()
    for keys in (
        {},
        {"curve_serverkey": server, "curve_publickey": public, "curve_secretkey": secret},
    ):
        peer = Peer(daemon.tcp, **keys)
        peer.send("info", dataset="data")
        if keys:
            wait_for(lambda: f"its key {public.decode()} is not in authorized_keys" in daemon.log)
        assert not peer.socket.poll(300)
        peer.socket.close()


def test_keys_for_a_daemon_without_any_are_an_error(start, datasets, guarded):
    plain = start(datasets, tcp=True)
    plain.info()
    with pytest.raises(feederd.Error, match="that it uses keys"):
        Client(plain.tcp, **guarded[1]("ann").keys).info()


@pytest.mark.parametrize("broken_config", [False, True])
def test_a_reload_ends_the_streams_of_a_revoked_key(guarded, tmp_path, broken_config):
    daemon, client = guarded
    ann, bob = (client(name).stream(batch_size=5000) for name in ("ann", "bob"))
    with c_stream(client("bob"), batch_size=5000, **client("bob").keys) as ask:
        (tmp_path / "authorized/bob.pub").rename(tmp_path / "authorized/bob.pub~")
        shutil.copy(tmp_path / "eve.pub", tmp_path / "authorized")
        (tmp_path / "authorized/notes").write_text("not a key")
        if broken_config:
            daemon.config.write_text("{")
        assert len(daemon.reload()["streams"]) == 1
        while "error" not in (answer := ask("next")):
            assert answer["epoch"] < 20
        assert "has been revoked" in answer["error"]
    for _ in range(2):
        with pytest.raises(feederd.Error, match="has been revoked"):
            list(bob.steps(100))
    assert digest(ann.steps(100)) == digest(client("eve").stream(batch_size=5000).steps(100))
    assert "notes: this is not one public key" in daemon.log


def test_removing_the_folder_revokes_every_key(guarded, tmp_path):
    daemon, client = guarded
    shutil.rmtree(tmp_path / "authorized")
    assert "no key is authorized" in daemon.reload()["config_error"]
    with pytest.raises(feederd.Error, match="is not authorized"):
        client("ann").info()


def test_a_key_that_is_revoked_during_a_restart_is_told_so(guarded, tmp_path):
    daemon, client = guarded
    ann, bob = (client(name).stream(batch_size=5000) for name in ("ann", "bob"))
    (tmp_path / "authorized/bob.pub").unlink()
    daemon.restart()
    assert len(list(ann.steps(100))) == 100
    with pytest.raises(feederd.Error, match="is not authorized"):
        list(bob.steps(100))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"server_key": "server.pub"}, "go together"),
        ({"server_key": "server.key", "secret_key_file": "ann.key"}, "is a secret key"),
        ({"server_key": "nothing", "secret_key_file": "ann.key"}, "is neither a"),
        (
            {"server_key": "server.pub", "secret_key_file": "ann.pub"},
            "there is no secret key in it",
        ),
        ({"server_key": "server.pub", "secret_key_file": "nothing"}, "cannot read the key"),
    ],
)
def test_a_slip_in_a_clients_keys_is_explained(guarded, tmp_path, keys, message):
    client = Client(guarded[0].tcp, **{key: tmp_path / name for key, name in keys.items()})
    with pytest.raises(feederd.Error, match=message):
        client.info()
    assert message in client.ctl("status").stderr


def test_the_config_needs_both_keys_to_listen_beyond_loopback(daemon, tmp_path):
    secret, folder = keygen(tmp_path, "server").items()

    def check(*keys):
        flags = [word for key, value in keys for word in ("--set", f"{key}={value}")]
        return run(FEEDERD, "-c", daemon.config, "--check", "--listen", "tcp://*:7470", *flags)

    assert check(secret, folder).returncode == 0
    assert "go together" in check(secret).stderr and "go together" in check(folder).stderr
    assert "does not exist" in check(secret, (folder[0], tmp_path / "nothing")).stderr


def test_a_secret_key_among_the_authorized_ones_gives_a_warning_and_no_access(guarded, tmp_path):
    daemon, client = guarded
    (tmp_path / "authorized/eve.key").write_bytes((tmp_path / "eve.key").read_bytes())
    daemon.reload()
    assert "eve.key: this is a secret key" in daemon.log
    with pytest.raises(feederd.Error, match="not authorized"):
        client("eve").info()


def test_serve_takes_keys(datasets, tmp_path, guarded):
    keys = {"secret_key_file": tmp_path / "server.key", "authorized_keys": tmp_path / "authorized"}
    guarded[0].stop()
    with feederd.serve(datasets=datasets, listen=guarded[0].tcp, **keys):
        assert guarded[1]("ann").info()["kind"] == "interactions"
