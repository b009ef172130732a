"""Parts of objects, and parts that are kept as objects, on a real S3 server."""

import pytest
from pyarrow.fs import FileSelector

from support.objects.proxy import DENIED, ObjectProxy
from support.objects.server import BUCKET, ObjectServer
from support.parts.running import build_shard, index, without_parts, write_day, write_days


@pytest.fixture(scope="module")
def server():
    with ObjectServer() as server:
        yield server


@pytest.fixture
def proxy(server, monkeypatch):
    with ObjectProxy(server) as proxy:
        for name, value in proxy.environment.items():
            monkeypatch.setenv(name, value)
        yield proxy


def upload_days(server, prefix, folder, days):
    datasets = write_days(folder, days)
    url = server.put_folder(prefix, folder / "days")
    return {name: keys | {"path": url} for name, keys in datasets.items()}


def days_fetched(proxy):
    """Since the last call."""
    keys = {key.rpartition("/")[2] for key in proxy.keys("GET") if key.endswith(".jsonl")}
    proxy.requests.clear()
    return {int(key.removesuffix(".jsonl")) for key in keys}


def test_a_reload_fetches_only_new_and_changed_objects(server, proxy, tmp_path):
    datasets = upload_days(server, "reload", tmp_path, days=9)
    index(tmp_path, datasets)
    assert days_fetched(proxy) == set(range(9))
    write_day(tmp_path, 2, rows=7)
    write_day(tmp_path, 5, rows=7)
    write_day(tmp_path, 9)
    server.put_folder("reload", tmp_path / "days")  # the others are uploaded again, unchanged
    server.delete("reload/7.jsonl")
    outcomes = index(tmp_path, datasets)
    assert days_fetched(proxy) == {2, 5, 9}
    assert outcomes == index(tmp_path, without_parts(datasets), cache="plain")


def test_a_shard_fetches_only_its_own_objects(server, proxy, tmp_path):
    datasets = upload_days(server, "own", tmp_path, days=8)
    shares = []
    for shard in 1, 0, 1:
        assert not build_shard(tmp_path, datasets, tmp_path / "parts", shard, 2)
        shares.append(days_fetched(proxy) - {0})  # which gives a table its columns
    assert shares[0] | shares[1] == set(range(1, 8)) and not shares[0] & shares[1]
    assert not shares[2]


def test_shards_meet_in_a_bucket(server, tmp_path, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value)
    datasets = upload_days(server, "shards", tmp_path, days=4)
    expected = index(tmp_path, without_parts(datasets), cache="plain")
    parts = server.url("parts")
    for shard in 1, 0:
        assert not build_shard(tmp_path, datasets, parts, shard, 2)
    outcomes = index(tmp_path, datasets, "--parts", f"{parts}/")
    assert outcomes == expected
    assert [outcome.counts for outcome in outcomes.values()] == [(0, 4)] * 3

    listed = server.files.get_file_info(FileSelector(f"{BUCKET}/parts"))
    keys = [f"parts/{entry.base_name}" for entry in listed][:3]
    contents = list(map(server.get, keys))
    server.put(keys[0], contents[0][:-9])
    server.put(keys[1], b"\xff" + contents[1][1:])
    server.delete(keys[2])
    assert index(tmp_path, datasets, "--parts", parts, cache="other") == expected
    assert list(map(server.get, keys)) == contents


def test_a_shard_fails_if_its_parts_are_refused(server, proxy, tmp_path):
    datasets = {"data": write_days(tmp_path)["clicks"]}
    proxy.intercept = lambda request: DENIED if request.method in ("PUT", "POST") else None
    error = build_shard(tmp_path, datasets, server.url("refused"), 0, 1)["data"]
    assert "cannot be kept in s3://data/refused" in error
