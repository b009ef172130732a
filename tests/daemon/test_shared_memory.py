"""Rings in shared memory: the handover, what a trainer can do to them, and when they are freed."""

import contextlib
import fcntl
import os
import signal
import socket
import stat
from pathlib import Path

import pytest

import feederd
from support.batches import digest
from support.clients import DRIVERS, Driver, Failure, Peer, SharingPeer, fetch_descriptor
from support.programs import ROOT, SANITIZED, as_other_user, python, run, wait_for
from support.tools.drive_client import describe_batch

BIG = {"batch_size": 100_000, "negatives": 2000}
BIG_BYTES = 1_300_032  # of one such batch


@pytest.fixture(params=DRIVERS)
def client(request):
    with Driver(request.param) as driver:
        yield driver


def mapped_rings(pid):
    return Path(f"/proc/{pid}/maps").read_text().count("feederd-ring")


def descriptor_count(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def resident_bytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def transports_at(daemon):
    return [stream["transport"] for stream in daemon.status()["streams"]]


@pytest.mark.parametrize("options", [{}, {"split": "test", "negatives": "all"}])
def test_a_client_written_from_the_docs_gets_the_bytes_of_the_socket(daemon, options):
    plain = Peer(daemon.endpoint)
    with plain.socket, SharingPeer(daemon, batch_size=5, **options) as peer:
        assert "shared_memory" not in plain.open(30, batch_size=5, **options)
        for _ in range(30):  # so that each slot is used several times
            data, expected = peer.receive(), plain.receive()
            assert data["generation"] == peer.generation
            assert data["payload"] == b""
            assert peer.return_slot(data) == expected.pop("payload")
            assert {name: data[name] for name in expected} == expected


def test_each_transport_is_used_and_reported(client, start, datasets):
    daemon = start(datasets, tcp=True)
    cases = [
        ({}, "shm"),
        ({"transport": "shm"}, "shm"),
        ({"transport": "socket"}, "socket"),
        ({"endpoint": daemon.tcp}, "socket"),
    ]
    for options, expected in cases:
        stream = client.open(daemon, batch_size=64, **options)
        with daemon.stream(batch_size=64, endpoint=daemon.tcp) as over_tcp:
            stream.assert_follows(over_tcp, 40)
        assert stream.call("transport") == expected
        wait_for(lambda expected=expected: transports_at(daemon) == [expected])
        assert f"% {expected} " in daemon.ctl("status").stdout
        stream.close()
    with pytest.raises(Failure, match="cannot give shared memory: it is not an ipc:// endpoint"):
        client.open(daemon, batch_size=1, transport="shm", endpoint=daemon.tcp)
    with pytest.raises(Failure, match="transport must be one of auto, shm, socket"):
        client.open(daemon, batch_size=1, transport="rdma")


def test_feederctl_takes_transport_and_select(daemon):
    for transport in ("shm", "socket"):
        result = daemon.ctl("bench", "data", "seconds=0.01", f"transport={transport}")
        assert result.stdout.endswith(f"by {transport}\n"), result.stderr
    shown = daemon.ctl("peek", "data", "select=label, user").stdout
    assert "label" in shown and "user" in shown and "item" not in shown
    refusal = daemon.ctl("peek", "data", "select=items").stderr
    assert "select names 'items', but this stream's columns are user, item, label, valid" in refusal


def without_a_handover_socket(start, datasets):
    """As in a container into which only the endpoint's own file is mounted."""
    daemon = start(datasets)
    daemon.info()
    os.unlink(f"{daemon.socket}.shm")
    return daemon, "cannot fetch it from .*feederd.sock.shm: No such file"


def with_a_limit_on_file_sizes(start, datasets):
    return start(datasets, prefix=["prlimit", "--fsize=1000000"]), r"cannot make \d+ bytes of it"


def with_a_file_in_the_way(start, datasets):
    daemon = start(datasets)
    daemon.info()
    daemon.stop()
    Path(f"{daemon.socket}.shm").write_text("mine")
    daemon.start()
    daemon.info()
    assert "get no shared memory" in daemon.log
    assert Path(f"{daemon.socket}.shm").read_text() == "mine"
    return daemon, "the daemon has no socket to hand it over with"


@pytest.mark.parametrize(
    "make_daemon", [without_a_handover_socket, with_a_limit_on_file_sizes, with_a_file_in_the_way]
)
def test_auto_falls_back_and_shm_says_why(client, start, datasets, daemon, make_daemon):
    limited, cause = make_daemon(start, datasets)
    options = {"batch_size": 20_000, "negatives": 200}
    stream = client.open(limited, **options)
    stream.assert_follows(daemon.stream(**options), 3)
    assert stream.call("transport") == "socket"
    with pytest.raises(Failure, match=f"cannot give shared memory: .*{cause}"):
        client.open(limited, transport="shm", **options)
    wait_for(lambda: transports_at(limited) == ["socket"])


def test_auto_tries_shared_memory_again_when_it_reopens(client, start, datasets):
    daemon, _ = without_a_handover_socket(start, datasets)
    stream = client.open(daemon, batch_size=64)
    assert stream.call("transport") == "socket"
    daemon.restart()
    stream.call("set_epoch", epoch=1)
    assert stream.call("transport") == "shm"


def test_an_endpoint_with_the_longest_path_still_serves(start, datasets, daemon):
    path = f"{daemon.folder}/".ljust(107, "x")
    longest = start(datasets, listen=f"ipc://{path}")
    stream = longest.stream(batch_size=64)
    assert stream.transport == "socket" and digest(stream) == digest(daemon.stream(batch_size=64))
    assert "the limit is 107" in longest.log


@pytest.mark.parametrize("mode", [0o660, 0o600])
def test_the_handover_socket_has_the_permissions_of_the_endpoint(start, datasets, mode):
    daemon = start(datasets, socket_mode=f"0{mode:o}")
    daemon.info()
    assert stat.S_IMODE(os.stat(f"{daemon.socket}.shm").st_mode) == mode


def test_only_the_secret_fetches_the_memory_and_only_once(daemon):
    daemon.info()
    peer = Peer(daemon.endpoint)
    with peer.socket:
        peer.send("open", dataset="data", options={"batch_size": 1}, credit=0, transport="shm")
        secret = peer.receive()["shared_memory"]["secret"]
        assert fetch_descriptor(daemon, secret[:-1] + "g") is None
        os.close(fetch_descriptor(daemon, secret))
        assert fetch_descriptor(daemon, secret) is None


def test_silent_connections_hold_up_no_handover_and_few_descriptors(start, datasets):
    daemon = start(datasets)
    daemon.info()
    before = descriptor_count(daemon.process.pid)
    with contextlib.ExitStack() as stack:
        for _ in range(200):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(f"{daemon.socket}.shm")
            connection.send(b"abc")
        assert daemon.stream(batch_size=1, transport="shm").transport == "shm"
        assert descriptor_count(daemon.process.pid) < before + 20


def test_a_trainer_cannot_resize_or_seal_its_memory(daemon):
    with SharingPeer(daemon, batch_size=64) as peer:
        for size in (0, 2**40):
            with pytest.raises(PermissionError):
                os.ftruncate(peer.fd, size)
        with pytest.raises(PermissionError):
            fcntl.fcntl(peer.fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_WRITE)


def test_returning_slots_that_were_never_lent_does_no_harm(daemon):
    with SharingPeer(daemon, batch_size=100_000) as peer:
        for returned in (-5, 2**63 - 1, 0, "many"):
            peer.send("credit", credit=30, returned=returned)
        for epoch in range(30):
            assert peer.receive()["epoch"] == epoch
            peer.send("credit", credit=30, returned=2**62)


def test_a_closed_stream_frees_its_pages_though_the_trainer_still_maps_them(start, datasets):
    daemon = start(datasets)
    with SharingPeer(daemon, **BIG) as peer:
        wait_for(lambda: peer.allocated_bytes > 4 * BIG_BYTES)
        daemon.configure(datasets, idle_timeout="100ms")
        daemon.reload()
        wait_for(lambda: peer.allocated_bytes < BIG_BYTES / 4)
        assert peer.generation == 0
        wait_for(lambda: mapped_rings(daemon.process.pid) == 0)


def test_lent_slots_are_recalled_for_other_streams(start, datasets):
    """The oracle for ring_memory is the kernel's count of the pages."""
    daemon = start(datasets, ring_memory="8M")  # six such batches
    with SharingPeer(daemon, **BIG) as stopped:
        lent = [stopped.receive() for _ in range(6)]
        content = stopped.content_of(lent[0])
        with SharingPeer(daemon, **BIG) as second, SharingPeer(daemon, **BIG) as third:
            second.receive(), third.receive()
            assert sum(peer.allocated_bytes for peer in (stopped, second, third)) <= 8 << 20
            assert stopped.generation not in (0, lent[0]["generation"])

            stopped.send("credit", credit=8, returned=6)
            while (again := stopped.receive())["generation"] != stopped.generation:
                pass
            assert again["position"] == 0 and stopped.return_slot(again) == content


def test_a_client_reads_on_through_a_recall_without_reopening(client, start, datasets, daemon):
    tight = start(datasets, ring_memory="8M", log_level="debug")
    expected = daemon.stream(**BIG)
    stream = client.open(tight, **BIG)
    for _ in range(2):
        stream.assert_follows(expected, 3)
        wait_for(lambda: tight.status()["streams"][0]["ring_ready"] == 6)
        with tight.stream(**BIG), tight.stream(**BIG):
            wait_for(lambda: tight.status()["ring_memory"]["lent"] == 0)
            stream.assert_follows(expected, 3)
        wait_for(lambda: len(tight.status()["streams"]) == 1)
    assert tight.log.count("opened a stream") == 5
    (status,) = tight.status()["streams"]
    assert status["samples_sent"] <= (12 + 6) * BIG["batch_size"]


HOLDER = """
import sys, feederd
stream = feederd.Stream("data", batch_size=100_000, negatives=2000, endpoint=sys.argv[1])
kept = list(stream.steps(4))
print(stream.transport)
input()
"""


def test_a_trainer_that_is_killed_while_it_holds_slots_leaves_nothing(start, datasets):
    daemon = start(datasets)
    daemon.info()
    with python(HOLDER, daemon.endpoint, stdin=-1) as trainer:
        assert trainer.stdout.readline() == "shm\n"
        wait_for(lambda: daemon.status()["streams"][0]["ring_ready"] > 2)
        assert mapped_rings(daemon.process.pid) == 1
        trainer.kill()
    wait_for(lambda: daemon.status()["ring_memory"] == {"limit": 2**30, "reserved": 0, "lent": 0})
    wait_for(lambda: mapped_rings(daemon.process.pid) == 0)


KEEPER = """
import os, sys, feederd
from support.batches import digest
stream = feederd.Stream("data", batch_size=100_000, negatives=2000, endpoint=sys.argv[1])
kept = list(stream.steps(3))
parent_is_done, tell_child = os.pipe()
child = os.fork()
if child == 0:
    os.read(parent_is_done, 1)
    print("child", digest(kept), flush=True)
    kept[0]["user"][:] = 7
    os._exit(0)
for batch in stream.steps(40):
    batch["user"][:] = 9
print(stream.transport)
input()
os.write(tell_child, b"x")
os.waitpid(child, 0)
print("parent", digest(kept))
"""


@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_kept_batches_outlast_a_fork_and_the_daemon(start, datasets, daemon, end):
    expected = digest(daemon.stream(**BIG, transport="socket").steps(3))
    victim = start(datasets)
    with python(KEEPER, victim.endpoint, stdin=-1, cwd=ROOT / "tests") as trainer:
        assert trainer.stdout.readline() == "shm\n"
        victim.process.send_signal(end)
        victim.process.wait()
        assert trainer.communicate("\n")[0] == f"child {expected}\nparent {expected}\n"


@pytest.mark.skipif(SANITIZED, reason="the sanitizers need /proc and their log files")
@pytest.mark.parametrize("language", DRIVERS)
def test_a_trainer_of_another_user_in_other_namespaces(start, datasets, language):
    namespaces = ["unshare", "--mount", "--pid", "--net", "--ipc", "--fork", "--mount-proc"]
    other_user = as_other_user()
    if run(*namespaces, *other_user, "true").returncode:
        pytest.skip("this needs root, and namespaces")
    daemon = start(datasets, socket_mode="0666")
    expected = daemon.stream(batch_size=64, transport="socket")
    with Driver(language, prefix=[*namespaces, *other_user]) as trainer:
        stream = trainer.open(daemon, batch_size=64, transport="shm")
        stream.assert_follows(expected, 100)


def test_a_thousand_opens_leave_descriptors_and_memory_flat(client, start, datasets):
    daemon = start(datasets)
    options = {"batch_size": 5000, "transport": "shm"}

    def usage_after(opens):
        trainer = client.call_at(daemon, "open_and_read", options, dataset="data", count=opens)
        pids = [trainer, daemon.process.pid]
        wait_for(lambda: not any(map(mapped_rings, pids)))
        return pids, [descriptor_count(pid) for pid in pids], [resident_bytes(pid) for pid in pids]

    _, descriptors, memory = usage_after(100)
    pids, _, later_memory = usage_after(1000)
    for pid, before in zip(pids, descriptors, strict=True):
        wait_for(lambda pid=pid, before=before: descriptor_count(pid) <= before)
    for before, after in zip(memory, later_memory, strict=True):
        assert SANITIZED or after - before < 4 << 20  # a leaked slot for each would be 65 MB


def test_a_batch_that_is_kept_is_not_overwritten_by_later_bundles(daemon):
    """The client reuses a bundle's memory once no view of it is left, however that was made."""
    stream = daemon.stream(**BIG)
    first = next(stream.steps())
    expected = describe_batch(first)["columns"][0][3]
    view = memoryview(first["user"][::1].reshape(-1, 10).T.T)
    del first
    addresses = {batch["user"].ctypes.data for batch in stream.steps(30)}
    assert view.tobytes().hex() == expected
    assert len(addresses) <= 3


@pytest.mark.parametrize(
    ("server", "expected"), [({"threads": 3}, 1), ({"threads": 9}, 2), ({"io_threads": 3}, 3)]
)
def test_io_threads(start, datasets, daemon, server, expected):
    tested = start(datasets, tcp=True, **server)
    assert tested.status()["io_threads"] == expected
    names = list(Path(f"/proc/{tested.process.pid}/task").glob("*/comm"))
    # Each thread names itself, once it runs.
    wait_for(lambda: sum(name.read_text().startswith("ZMQbg/IO/") for name in names) == expected)
    streams = [tested.stream(endpoint=tested.tcp, **BIG) for _ in range(4)]
    assert {digest(stream.steps(5)) for stream in streams} == {
        digest(daemon.stream(**BIG).steps(5))
    }


def test_select_is_no_part_of_the_state(daemon):
    narrow = daemon.stream(batch_size=8, select=("item",))
    list(narrow.steps(3))
    whole = daemon.stream(batch_size=8)
    whole.load_state_dict(narrow.state_dict())
    assert next(whole.steps())["item"].tolist() == next(narrow.steps())["item"].tolist()
    with pytest.raises(feederd.Error, match="select must be"):
        daemon.stream(batch_size=8, select=[])
