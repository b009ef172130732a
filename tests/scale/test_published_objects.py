"""Published indexes in an object store, and a store that cannot be reached."""

import os

import pytest

from models.interactions import synthetic_rows
from support.batches import digest
from support.objects.server import ObjectServer
from support.programs import run_index
from support.ratings import keys_for, write_ratings


@pytest.fixture(scope="module")
def server():
    with ObjectServer() as server:
        yield server


def environment_of(server):
    return server.environment | {"AWS_MAX_ATTEMPTS": "1"}


def publish(server, datasets, cache):
    environment = os.environ | environment_of(server)
    return run_index(datasets, cache, "--publish", server.url("feeds/"), env=environment)


def test_two_replicas_serve_it_without_the_sources(server, start, tmp_path):
    sources = {"data": keys_for(write_ratings(tmp_path / "r.csv", synthetic_rows()))}
    expected = list(start(sources).stream(batch_size=32, negatives=50))
    assert publish(server, sources, tmp_path / "builder").returncode == 0
    (tmp_path / "r.csv").unlink()
    content = server.get("feeds/data.feed")
    altered = content[:100] + bytes([content[100] ^ 1]) + content[101:]
    datasets = {
        "data": {"index": server.url("feeds/data.feed")},
        "cut": {"index": server.put("feeds/cut.feed", content[:-100])},
        "altered": {"index": server.put("feeds/altered.feed", altered)},
    }
    first, second = (start(datasets, environment=environment_of(server)) for _ in range(2))
    assert "s3://data/feeds/cut.feed: " in first.error("cut")
    assert "fails its checksum" in first.error("altered")
    assert first.fingerprint() == second.fingerprint()
    assert second.reload()["datasets"][0]["cached"]

    replicas = f"{first.endpoint},{second.endpoint}"
    batches = iter(first.stream(batch_size=32, negatives=50, endpoint=replicas))
    taken = [next(batches)]
    first.kill()
    assert digest([*taken, *batches]) == digest(expected)


def test_a_wrong_bucket_is_found_before_the_build(server, ratings, tmp_path):
    flags = "--publish", "s3://absent/feeds"
    environment = os.environ | server.environment
    result = run_index({"data": keys_for(ratings)}, tmp_path / "cache", *flags, env=environment)
    assert result.returncode == 1 and "no such bucket" in result.stderr
    assert not list(tmp_path.glob("cache/*"))


def test_a_start_without_the_store_serves_the_last_index(server, start, ratings, tmp_path):
    sources = {"data": keys_for(server.put("r.csv", ratings.read_bytes()))}
    assert publish(server, sources, tmp_path / "builder").returncode == 0
    datasets = sources | {"published": {"index": server.url("feeds/data.feed")}}
    daemon = start(datasets, environment=environment_of(server))
    fingerprint = daemon.fingerprint("published")
    assert daemon.fingerprint() == fingerprint

    server.kill()
    daemon.configure(datasets | {"new": {"index": server.url("feeds/new.feed")}})
    daemon.restart()
    assert "s3://data/feeds/new.feed" in daemon.error("new")
    assert daemon.fingerprint() == daemon.fingerprint("published") == fingerprint
    for status in daemon.status()["datasets"][:2]:
        assert status["state"] == "ready" and "may be out of date" in status["error"]
    assert "may be out of date" in daemon.ctl("status").stdout
    assert publish(server, sources, tmp_path / "builder").returncode == 1

    server.start()
    assert not any("error" in status for status in daemon.reload()["datasets"][:2])
