"""Clients' names, the limits on each client, and who may read a dataset."""

import grp
import os
import pwd
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest

import feederd
from support.batches import digest
from support.clients import Driver, Failure, Peer
from support.daemons import Client, keygen
from support.programs import BUILD, SANITIZED, as_other_user, config_error, run, wait_for

ME = f"user:{pwd.getpwuid(os.getuid()).pw_name}"
MY_GROUP = f"group:{grp.getgrgid(os.getgid()).gr_name}"
BIG = {"batch_size": 100_000, "negatives": 2000}  # 1.3 MB


@pytest.fixture
def shared(start, datasets, tmp_path):
    """Starts a daemon with the datasets "data" and "secret". Its `ann` and `bob` have keys."""

    def shared(readers=None, **server):
        def with_readers(readers):
            keys = {} if readers is None else {"readers": readers}
            return datasets | {"secret": datasets["data"] | keys}

        server |= keygen(tmp_path, "server", "ann", "bob")
        for name in ("ann", "bob"):
            shutil.copy(tmp_path / f"{name}.pub", tmp_path / "authorized")
        daemon = start(with_readers(readers), tcp=True, **server)
        server_key = tmp_path / "server.pub"
        daemon.ann, daemon.bob = (
            Client(daemon.tcp, server_key=server_key, secret_key_file=tmp_path / f"{name}.key")
            for name in ("ann", "bob")
        )

        def change(readers=None, **server):
            daemon.configure(with_readers(readers), **server)
            daemon.reload()

        daemon.change = change
        daemon.info()
        return daemon

    return shared


def clients_of(daemon):
    return sorted(stream["client"] for stream in daemon.status()["streams"])


def test_status_and_top_show_each_streams_client_and_memory(shared):
    daemon = shared()
    with daemon.stream(**BIG), daemon.ann.stream(**BIG), daemon.ann.stream(**BIG):
        assert clients_of(daemon) == ["key:ann", "key:ann", ME]
        assert (daemon.status()["client"], daemon.bob.status()["client"]) == (ME, "key:bob")
        status = daemon.status()
        held = sum(stream["memory_bytes"] for stream in status["streams"])
        assert held == status["ring_memory"]["reserved"] + status["ring_memory"]["lent"] > 0
        lines = [line.split() for line in daemon.ctl("top").stdout.splitlines()]
    assert [line[0] for line in lines if line[2:] == ["MiB", "key:ann"]] == ["2"]
    rows = [line for line in lines if line[:1] == ["0/1"]]
    assert sorted(row[-1] for row in rows) == ["key:ann", "key:ann", ME]
    assert all(float(row[-2]) > 0 for row in rows)


def test_a_client_without_a_key_or_a_user_is_named_by_its_host(start, datasets):
    daemon = start({"data": datasets["data"] | {"readers": [ME]}}, tcp=True)
    status = Client(daemon.tcp).status()
    assert (status["client"], status["datasets"]) == ("host:127.0.0.1", [])
    with pytest.raises(feederd.Error, match="there is none for this client"):
        Client(daemon.tcp).info()


def test_the_name_of_a_key_file_stays_text_and_follows_a_reload(shared, tmp_path):
    daemon = shared()
    expected = digest(daemon.stream(**BIG).steps(20))
    stream = daemon.ann.stream(**BIG)
    os.rename(tmp_path / "authorized/ann.pub", bytes(tmp_path) + b"/authorized/a\x1b[2J\xff.pub")
    daemon.reload()
    assert digest(stream.steps(20)) == expected
    assert clients_of(daemon)[0] == r"key:a\x1b[2J\xff"


def test_a_client_cannot_name_itself_in_its_handshake(shared, tmp_path):
    daemon = shared(readers=["key:ann", "user:12345"])
    claims = {
        b"Socket-Type": b"DEALER",
        b"User-Id": (tmp_path / "ann.pub").read_bytes().strip(),
        b"Peer-Address": b"localhost:12345:12345:1",
    }
    ready = b"\x05READY" + b"".join(
        bytes([len(name)]) + name + len(value).to_bytes(4, "big") + value
        for name, value in claims.items()
    )
    request = msgpack.packb({"protocol": 1, "op": "info", "token": 1, "dataset": "secret"})
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(20)
        connection.connect(str(daemon.socket))
        connection.sendall((b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0"))
        received = b""
        while b"READY" not in received:
            received += connection.recv(4096)
        connection.sendall(bytes([4, len(ready)]) + ready + bytes([0, len(request)]) + request)
        while b"token" not in received:
            received += connection.recv(4096)
    assert b"unknown dataset" in received


# Readers


def test_to_others_a_dataset_and_its_streams_do_not_exist(shared):
    daemon = shared(readers=["key:ann"])
    job = {"job": "j", "world_size": 2, "batch_size": 8}
    with daemon.ann.stream("secret", **job, rank=0):
        assert [stream["dataset"] for stream in daemon.ann.status()["streams"]] == ["secret"]
        for other in (daemon, daemon.bob):
            for use in (
                lambda client: client.info("secret"),
                lambda client: client.lookup("user", "secret"),
                lambda client: client.stream("secret", **job, rank=1, seed=1),
                lambda client: client.info("secrets"),
            ):
                with pytest.raises(feederd.Error, match="the nearest is 'data'") as error:
                    use(other)
                assert error.value.code == "not_found"
            assert "secret" not in str(other.status()) + other.ctl("status").stdout
        peer = Peer(daemon.endpoint)
        peer.send("check", dataset="secret", options=job | {"seed": 1}, fingerprint="f")
        assert peer.receive()["type"] == "check"
        peer.socket.close()
    assert "refused key:bob: unknown dataset 'secret'" in daemon.log

    daemon.change(readers=["ann"])
    assert "'secret': readers has 'ann'" in daemon.ann.status()["config_error"]
    assert "secret" not in str(daemon.bob.status()) and "config_error" in daemon.bob.status()


@pytest.mark.parametrize(
    "name", [ME, MY_GROUP, f"user:{os.getuid()}", f"group:{os.getgid()}"], ids=range(4)
)
def test_a_local_reader_goes_by_user_or_group(shared, name):
    daemon = shared(readers=["user:someone", name])
    assert daemon.info("secret") == daemon.info()


@pytest.mark.skipif(SANITIZED or run(*as_other_user(), "true").returncode, reason="it needs root")
def test_other_users_are_told_apart(shared):
    nobody = pwd.getpwuid(65534)
    own_group = f"group:{grp.getgrgid(nobody.pw_gid).gr_name}"
    daemon = shared(readers=[own_group], socket_mode="0666", client_streams=1)
    daemon.folder.chmod(0o755)
    with (
        Driver("c", prefix=as_other_user(nobody.pw_uid, gid=54321)) as known,
        Driver("c", prefix=as_other_user(uid=54321, gid=54321)) as unknown,
    ):
        known.open(daemon, "secret", batch_size=1)  # its group is from the user database
        with pytest.raises(Failure, match="unknown dataset"):
            unknown.open(daemon, "secret", batch_size=1)
        unknown.open(daemon, batch_size=1)
        clients = {stream["client"] for stream in known.status(daemon)["streams"]}
        assert clients == {f"user:{nobody.pw_name}", "user:54321"}


def test_groups_are_current_after_a_reload_and_a_slow_lookup_delays_only_what_needs_them(
    shared, tmp_path
):
    def set_group(number):
        (tmp_path / "next").write_text(str(number))
        os.replace(tmp_path / "next", tmp_path / "group")

    mock = {
        "LD_PRELOAD": str(BUILD / "tests/mock_groups.so"),
        "MOCK_GROUP": str(tmp_path / "group"),
    }
    daemon = shared(readers=["group:777"], environment=mock)
    assert daemon.status()["client"] == f"user:{os.getuid()}"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(daemon.info, "secret")
        time.sleep(0.1)
        set_group(777)
        assert waiting.result() == daemon.info()
    set_group(778)
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.ann.status()["reloads"])
    with pytest.raises(feederd.Error, match="unknown dataset"):
        daemon.info("secret")


def test_a_reload_applies_readers_to_open_streams_and_indexes_nothing(shared):
    daemon = shared()
    expected = digest(daemon.stream(**BIG).steps(20))
    anns, bobs = (client.stream("secret", **BIG) for client in (daemon.ann, daemon.bob))
    files = set(daemon.cache.iterdir())
    daemon.change(readers=["key:ann"])
    with pytest.raises(feederd.Error, match="unknown dataset 'secret'"):
        list(bobs.steps(20))
    assert digest(anns.steps(20)) == expected
    assert "ended a stream of key:bob" in daemon.log
    daemon.change(readers=[])
    with pytest.raises(feederd.Error, match="unknown dataset 'secret'"):
        list(anns.steps(20))
    daemon.change()
    assert len(list(bobs.steps(20))) == 20
    assert set(daemon.cache.iterdir()) == files


@pytest.mark.parametrize(
    "readers",
    ["alice", '["user:"]', '["user: alice"]', '"user:a,user:b"', "[host:1.2.3.4]", "{user: a}"],
)
def test_readers_that_could_match_nobody_are_refused(ratings, readers):
    config = f"datasets:\n  data:\n    kind: interactions\n    path: {ratings}\n    readers: "
    assert "config:5: dataset 'data': readers " in config_error(config + readers)


# Limits


def test_client_streams_leaves_room_for_other_clients(shared):
    daemon = shared(client_streams=2, max_streams=3)
    held = [daemon.ann.stream(batch_size=1) for _ in range(2)]
    with pytest.raises(feederd.Error, match=r"key:ann has client_streams \(2\)") as error:
        daemon.ann.stream(batch_size=1)
    assert error.value.code == "busy"
    assert daemon.log.count("refused key:ann: key:ann has client_streams") == 1
    with daemon.bob.stream(batch_size=1):
        held[0].set_epoch(3)


def test_client_ring_memory_bounds_what_a_client_reserves_and_borrows(shared, transport):
    daemon = shared(client_ring_memory="6M")
    expected = digest(daemon.bob.stream(**BIG).steps(20))
    streams = [daemon.stream(**BIG) for _ in range(2)]
    with pytest.raises(feederd.Error, match=f"streams of {ME} hold .* of client_ring_memory"):
        daemon.stream(**BIG)
    with pytest.raises(feederd.Error, match="more than client_ring_memory"):
        daemon.bob.stream(batch_size=400_000)
    assert [digest(stream.steps(20)) for stream in streams] == [expected] * 2
    own = [stream for stream in daemon.status()["streams"] if stream["client"] == ME]
    assert sum(stream["memory_bytes"] for stream in own) <= 6 << 20
    assert len([daemon.ann.stream(batch_size=8) for _ in range(16)]) == 16


@pytest.mark.parametrize("limit", [{"client_streams": 1}, {"client_ring_memory": "3M"}], ids=min)
def test_a_reload_ends_the_newest_streams_above_a_limit_which_then_wait(shared, limit):
    daemon = shared()
    with daemon.stream(**BIG) as undisturbed:
        expected = digest(undisturbed.steps(20))
    wait_for(lambda: not daemon.status()["streams"])
    older = daemon.ann.stream(**BIG, job="older")
    newer = daemon.ann.stream(**BIG, job="newer", timeout=0.5)
    with daemon.bob.stream(**BIG, job="other"), ThreadPoolExecutor() as pool:
        daemon.change(**limit)
        assert {stream["job"] for stream in daemon.status()["streams"]} == {"older", "other"}
        waiting = pool.submit(lambda: digest(newer.steps(20)))
        assert digest(older.steps(20)) == expected
        wait_for(lambda: "refused key:ann" in daemon.log)
        time.sleep(0.7)
        older.close()
        assert waiting.result() == expected
