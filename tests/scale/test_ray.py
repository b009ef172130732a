"""feederd.ray.index, on a real cluster of two nodes that has only loopback addresses."""

import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import feederd
from support.batches import digest
from support.parts.running import held_up, outcome_of, without_parts, write_config, write_days
from support.programs import wait_for

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this makes Ray use loopback, and not look for a route to the internet.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
}
NODE = {
    "node_ip_address": "127.0.0.1",
    "num_cpus": 1,
    "object_store_memory": 80 << 20,
    "resources": {"TPU": 0},  # or Ray may ask a cloud's metadata service about them
}


@pytest.fixture(scope="module")
def index():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        for name, value in (ENVIRONMENT | {"RAY_TMPDIR": folder}).items():
            patch.setenv(name, value)
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        import feederd.ray

        # Even with the dashboard and usage reports off, this server asks which cloud it is on.
        patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
        cluster = Cluster(shutdown_at_exit=True)
        try:
            cluster.add_node(**NODE, include_dashboard=False, no_monitor=True)
            cluster.add_node(**NODE)
            ray.init(address=cluster.address, _node_ip_address="127.0.0.1", log_to_driver=False)
            assert len(ray.nodes()) == 2
            yield feederd.ray.index
        finally:
            ray.shutdown()
            cluster.shutdown()


def descendants(pid):
    """Each process below one, with those above it, nearest first."""
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        try:
            children = (thread / "children").read_text().split()
        except OSError:  # it has ended
            continue
        for child in map(int, children):
            yield [child]
            yield from ([*line, child] for line in descendants(child))


def worker_whose_indexer_waits():
    """The Ray worker above an indexer that waits for a leased file, or None."""
    for line in descendants(os.getpid()):
        try:
            is_indexer = Path(f"/proc/{line[0]}/comm").read_text() == "feederd-index\n"
        except OSError:
            continue
        waiters = [entry for entry in Path("/proc/locks").read_text().splitlines() if "->" in entry]
        if is_indexer and any(str(line[0]) in entry.split() for entry in waiters):
            return line[2]  # above the indexer is the program, and above that the worker
    return None


def test_a_cluster_that_loses_a_worker_publishes_the_plain_index(index, start, tmp_path, caplog):
    caplog.set_level("INFO", "feederd")
    datasets = write_days(tmp_path, days=8)
    config = write_config(tmp_path / "config.yaml", datasets, "cache")
    places = {"parts": tmp_path / "parts", "publish": tmp_path / "feeds"}
    with ThreadPoolExecutor() as pool:
        with held_up(tmp_path / "days/5.jsonl"):
            built = pool.submit(index, config, **places, indexers=1)
            os.kill(wait_for(worker_whose_indexer_waits), signal.SIGKILL)
        assert built.result().count("and published") == 3
    assert caplog.text.count("files read: 0; parts reused: 8") == 3

    plain = start(without_parts(datasets))
    published = start({name: {"index": tmp_path / f"feeds/{name}.feed"} for name in datasets})
    for name in datasets:
        assert published.fingerprint(name) == plain.fingerprint(name)
        options = {"batch_size": 16} | ({"sequence_length": 8} if name == "tokens" else {})
        with published.stream(name, **options) as ours, plain.stream(name, **options) as theirs:
            assert digest(ours) == digest(theirs)


def test_without_publish_the_index_is_in_the_callers_cache(index, tmp_path, monkeypatch, caplog):
    clicks = write_days(tmp_path)["clicks"] | {"path": "days", "bad_rows": "skip"}
    (tmp_path / "days/4.jsonl").write_text('{"click": 1, "n": 1, "site": "a"}\n{"click": 7}\n')
    write_config(tmp_path / "config.yaml", {"data": clicks}, "unused")
    monkeypatch.chdir(tmp_path)
    caplog.set_level("INFO", "feederd")
    index("config.yaml", parts="parts", shards=3, cache_dir=tmp_path / "cache")
    outcome = outcome_of(next((tmp_path / "cache").glob("*.index")), "data", caplog.text)
    assert (outcome.counts, outcome.info["rows"]) == ((0, 5), {"train": 121})
    assert "4.jsonl:2: skipped" in caplog.text


def test_a_bad_file_raises_the_programs_message(index, tmp_path):
    datasets = {"data": write_days(tmp_path)["clicks"]}
    (tmp_path / "days/2.jsonl").write_text('{"click": 7, "n": 1, "site": "a"}\n')
    config = write_config(tmp_path / "config.yaml", datasets, "cache")
    with pytest.raises(feederd.Error, match=r"^data: .*2\.jsonl:1: the label '7'") as raised:
        index(config, parts=tmp_path / "parts", max_retries=1)
    assert raised.value.code == "failed"
    with pytest.raises(feederd.Error, match="has lost a slash"):
        index(config, parts=Path("s3://data/parts"), shards=1, max_retries=0)
    with pytest.raises(feederd.Error, match="shards must be at least 1"):
        index(config, parts=tmp_path / "parts", shards=0)
