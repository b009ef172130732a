"""Host names and replicas that are down, for both clients. The resolver is a mock."""

import socket

import pytest

from support.clients import DRIVERS, Driver, Failure, mock_daemon
from support.daemons import Client
from support.programs import BUILD, free_port, wait_for

BIG = {"batch_size": 20_000, "negatives": 200}


@pytest.fixture(params=DRIVERS)
def client(request, tmp_path):
    """set_hosts takes lines of "NAME DELAY_MS ADDRESS...", and `connects` grows with each try."""
    variables = {
        "LD_PRELOAD": BUILD / "tests/mock_network.so",
        "MOCK_HOSTS": tmp_path / "hosts",
        "MOCK_CONNECTS": tmp_path / "connects",
    }
    prefix = ["env", *(f"{name}={value}" for name, value in variables.items())]
    with Driver(request.param, prefix=prefix) as driver:
        driver.set_hosts = lambda *lines: (tmp_path / "hosts").write_text("\n".join(lines) + "\n")
        driver.connects = tmp_path / "connects"
        yield driver


@pytest.fixture
def listen(start, datasets):
    """Starts a daemon on a loopback address."""

    def listen(address="127.0.0.1", port=None):
        port = port or free_port()
        daemon = start(datasets, tcp=f"tcp://{address}:{port}")
        daemon.port = port
        daemon.info()
        return daemon

    return listen


def test_a_name_that_resolves_slowly_holds_up_no_other_replica(client, listen):
    daemon = listen()
    client.set_hosts("slow.test 60000 127.0.0.1", "quick.test 0 127.0.0.1")
    both = Client(f"tcp://slow.test:{daemon.port},tcp://quick.test:{daemon.port}")
    client.open(both, **BIG, timeout=1).assert_follows(daemon.stream(**BIG), 3)


def test_names_that_take_longer_than_a_replicas_turn_are_used_in_the_end(client, listen):
    daemon = listen()
    client.set_hosts("a.test 2200 127.0.0.1", "b.test 60000 127.0.0.1")
    both = Client(f"tcp://a.test:{daemon.port},tcp://b.test:{daemon.port}")
    assert client.info(both, timeout=10) == daemon.info()


@pytest.mark.parametrize("addresses", ["::1", "127.0.0.1 ::1"])
def test_a_daemon_with_only_an_ipv6_address_is_reached_by_name(client, listen, addresses):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    daemon = listen("[::1]")
    client.set_hosts(f"feeder.test 0 {addresses}")
    stream = client.open(Client(f"tcp://feeder.test:{daemon.port}"), **BIG, timeout=5)
    stream.assert_follows(daemon.stream(**BIG), 3)


def test_a_stream_follows_its_daemon_to_another_address(client, listen):
    first = listen()
    second = listen("127.0.0.2", first.port)
    client.set_hosts("feeder.test 0 127.0.0.1")
    stream = client.open(Client(f"tcp://feeder.test:{first.port}"), **BIG, timeout=10)
    first.kill()
    client.set_hosts("feeder.test 0 127.0.0.2")
    stream.assert_follows(second.stream(**BIG), 15)


def test_a_name_without_an_address_is_named_at_the_timeout(client):
    with pytest.raises(Failure, match=r"cannot resolve typo\.test: .*no answer from") as caught:
        client.status(Client("tcp://typo.test:7470"), timeout=0.3)
    assert caught.value.code == "timeout"


def test_reconnects_back_off(client, tmp_path):
    """At a steady 20 to 40 ms there would be 40. A slow machine only makes them fewer."""
    with pytest.raises(Failure, match="no answer"):
        client.status(Client(f"ipc://{tmp_path}/nobody"), timeout=1.2)
    assert 2 <= client.connects.stat().st_size <= 10


def test_only_the_first_stream_waits_for_a_dead_replica(client, daemon, tmp_path_factory):
    silent = f"ipc://{tmp_path_factory.mktemp('mock')}/silent"
    with mock_daemon(silent, lambda _: []) as dead:
        both = Client(f"{silent},{daemon.endpoint}")
        options = {"batch_size": 8, "job": "j", "world_size": 4}
        client.open(both, **options, rank=0, timeout=1)
        wait_for(lambda: dead.requests)
        for rank in (1, 2, 3):
            client.open(both, **options, rank=rank)
        client.info(both)
        assert len({request["token"] for request in dead.requests}) == 1  # reminders share it
