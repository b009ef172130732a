"""Indexes that `--publish` writes, and that a daemon serves without their sources."""

import os
import re
import shutil

import pytest

from kinds import test_promises as promises
from models.interactions import synthetic_rows
from support.batches import digest
from support.index_files import IndexFile
from support.parts.running import write_day, write_days
from support.programs import FEEDERD, config_error, run, run_index
from support.ratings import keys_for, write_ratings

datasets = promises.datasets
ROWS = synthetic_rows()


def publish(datasets, folder):
    result = run_index(datasets, folder / "builder", "--publish", folder / "feeds")
    assert result.returncode == 0 and "published" in result.stdout, result.stderr
    return {name: {"index": folder / f"feeds/{name}.feed"} for name in datasets}


def publish_ratings(folder, rows=ROWS, **keys):
    return publish({"data": keys_for(write_ratings(folder / "r.csv", rows), **keys)}, folder)


@pytest.fixture(scope="module")
def daemon(start_for_module, datasets, tmp_path_factory):
    """It serves every dataset of the promise tests, whose sources and first cache are gone."""
    folder = tmp_path_factory.mktemp("published")
    published = publish(datasets, folder)
    shutil.rmtree(folder / "builder")
    shutil.rmtree(datasets["documents"]["path"].parent)
    return start_for_module(published)


@pytest.mark.parametrize("name", promises.CASES)
def test_every_kind_gives_the_batches_of_its_sources(daemon, name):
    promises.test_the_order_is_the_stored_one(daemon, promises.CASES[name])


def test_a_reload_takes_a_newer_one_and_the_older_stays_a_version(start, tmp_path):
    daemon = start(publish_ratings(tmp_path))
    with daemon.stream(batch_size=64) as stream:
        state, batches = stream.state_dict(), digest(stream)
    assert daemon.reload()["datasets"][0]["cached"]

    publish_ratings(tmp_path, ROWS[::-1])
    (status,) = daemon.reload()["datasets"]
    assert (status["kind"], status["cached"]) == ("interactions", False)
    assert status["older_versions"] == [state["fingerprint"]] != [status["fingerprint"]]
    assert "ids now stand for other names" in daemon.log
    daemon.restart()
    with daemon.stream(batch_size=64, fingerprint=state["fingerprint"]) as stream:
        stream.load_state_dict(state)
        assert digest(stream) == batches

    (tmp_path / "feeds/data.feed").write_bytes(b"cut")
    (failed,) = daemon.reload()["datasets"]
    assert "cut short" in failed["error"] and failed["fingerprint"] == status["fingerprint"]
    for spoil in (lambda: None, (tmp_path / "feeds/data.feed").unlink):
        spoil()
        daemon.restart()
        assert daemon.fingerprint() == status["fingerprint"]
        assert "may be out of date" in daemon.status()["datasets"][0]["error"]


def test_publishing_sweeps_the_cache_and_spares_the_current_parts(tmp_path):
    datasets = {"clicks": write_days(tmp_path, days=3)["clicks"]}
    publish(datasets, tmp_path)
    (tmp_path / "days/0.jsonl").unlink()
    publish(datasets, tmp_path)
    cache = tmp_path / "builder"
    for path in cache.iterdir():
        os.utime(path, (0, 0))
    assert run_index(datasets, cache).returncode == 0
    assert len(list(cache.glob("*.version"))) == 2
    publish(datasets, tmp_path)
    assert sorted(path.suffix for path in cache.iterdir()) == [
        ".index",
        ".part",
        ".part",
        ".version",
    ]


def test_ids_that_move_are_warned_of_for_dictionaries_too(start, tmp_path):
    datasets = write_days(tmp_path)
    daemon = start(publish(datasets, tmp_path))
    assert all(daemon.info(name) for name in datasets)
    write_day(tmp_path, 4)
    publish(datasets, tmp_path)
    daemon.reload()
    assert "other names" not in daemon.log
    (tmp_path / "days/0.jsonl").unlink()
    publish(datasets, tmp_path)
    daemon.reload()
    warned = re.findall(r"(\w+): some site ids now stand for other names", daemon.log)
    assert sorted(warned) == ["clicks", "table"]


def test_the_info_and_its_warnings_go_along(start, tmp_path):
    (tmp_path / "t.csv").write_text("y,a\n1,2\nx,4\n0,3\n")
    keys = {"kind": "clicks", "path": tmp_path / "t.csv", "bad_rows": "skip", "label": "y"}
    keys["categorical"] = ["a"]
    keys["infer_path"] = tmp_path / "t.csv"
    daemon = start({"sources": keys} | publish({"data": keys}, tmp_path))
    assert daemon.info() == daemon.info("sources") and "t.csv:3" in daemon.warnings()
    assert "infer_fingerprint" in daemon.info()


def test_a_cached_index_from_before_publishing_is_built_again(tmp_path):
    publish_ratings(tmp_path)
    (path,) = (tmp_path / "builder").glob("*.index")
    index = IndexFile(path)
    del index.meta["feed"]
    index.write(path)
    publish({"data": keys_for(tmp_path / "r.csv")}, tmp_path)
    assert IndexFile(tmp_path / "feeds/data.feed").meta["feed"] == 1


def flip_a_bit(index):
    index.content[index.arrays["train.pairs"][0]] ^= 1


def overlap(index):
    first, second = list(index.arrays.values())[:2]
    second[0] = first[0]


def spoil_a_derived_array(index):
    name = next(name for name, entry in index.arrays.items() if entry[3] == 1 and entry[1] >= 16)
    index.overwrite(name, b"\xff" * 16)


ALTERATIONS = {
    "bit": (flip_a_bit, "train.pairs fails its checksum"),
    "rows": (lambda index: index.overwrite("train.pairs", bytes(16)), "not have the fingerprint"),
    "derived": (spoil_a_derived_array, "write it again"),
    "count": (lambda index: index.meta["info"].update(num_items=3), "write it again"),
    "no-info": (lambda index: index.meta.pop("info"), "not have the fingerprint"),
    "overlap": (overlap, "directory is wrong"),
    "outside": (lambda index: index.arrays.update(x=[1 << 40, 8, "0" * 32, 1]), "is wrong about"),
    "no-checksum": (lambda index: index.arrays["train.pairs"].__setitem__(2, 7), "is wrong about"),
    "plain": (lambda index: index.meta.pop("feed"), "not a published index"),
    "later": (lambda index: index.meta.update(feed=2), "upgrade feederd"),
    "later-layout": (lambda index: setattr(index, "layout", 99), "upgrade feederd"),
    "later-store": (lambda index: setattr(index, "version", 4), "from a later feederd"),
}


def test_one_that_is_cut_or_altered_is_refused(start, tmp_path):
    sound = publish_ratings(tmp_path)["data"]["index"]
    causes = {"absent": "absent", "csv": "not an index file"}
    shutil.copy(tmp_path / "r.csv", tmp_path / "csv")
    for name, (alter, causes[name]) in ALTERATIONS.items():
        index = IndexFile(sound)
        alter(index)
        index.write(tmp_path / name)
    for size in (0, 47, 1000, sound.stat().st_size - 1):
        (tmp_path / f"cut{size}").write_bytes(sound.read_bytes()[:size])
        causes[f"cut{size}"] = "cut short"
    IndexFile(sound).write(tmp_path / "data")

    daemon = start({name: {"index": tmp_path / name} for name in ["data", *causes]})
    for name, cause in causes.items():
        assert f"{tmp_path / name}: " in daemon.error(name) and cause in daemon.error(name), name
    assert daemon.info()["kind"] == "interactions"
    assert sorted(path.suffix for path in daemon.cache.iterdir()) == [".index", ".version"]


def test_relative_paths_and_a_check(tmp_path):
    write_ratings(tmp_path / "r.csv", ROWS)
    datasets = {"data": keys_for("r.csv")}
    assert run_index(datasets, "cache", "--publish", "a/b", cwd=tmp_path).returncode == 0
    (tmp_path / "a/serve.yaml").write_text("datasets: {data: {index: b/data.feed, readers: []}}")
    assert "ok, 1 file" in run(FEEDERD, "-c", tmp_path / "a/serve.yaml", "--check").stdout
    assert "none.feed" in config_error("datasets: {data: {index: none.feed}}")
    assert "is a folder" in config_error(f"datasets: {{data: {{index: {tmp_path}}}}}")
    assert "lost a slash" in config_error("datasets: {data: {index: 's3:/b/data.feed'}}")
    result = run_index({"data": keys_for(tmp_path / "a/b")}, tmp_path / "cache")
    assert "it is an index, and no source" in result.stderr


@pytest.mark.parametrize(
    ("keys", "message"),
    [("index: a.feed, kind: table", "remove either 'kind' or 'index'"), ("index: ", "no value")],
)
def test_wrong_keys(keys, message):
    assert message in config_error(f"datasets: {{data: {{{keys}}}}}")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--publish a", "go with --index"),
        ("--index --publish s3:/data/feeds", "has lost a slash"),
        ("--index --parts s3:data/parts", "has lost a slash"),
        ("--index --publish s3a://data/feeds", "cannot read s3a://"),
        ("--index --publish feeds/data.feed", "takes a folder"),
        ("--index --shard 0/2", "needs --parts"),
        ("--index --shard 2/2 --parts a", "from 0 to N - 1"),
        ("--index --shard 1 --parts a", "takes I/N"),
        ("--index --shard 0/2 --parts a --publish b", "builds no index"),
    ],
)
def test_wrong_flags(flags, message):
    result = run(FEEDERD, *flags.split())
    assert result.returncode == 2 and message in result.stderr


def test_a_place_that_cannot_take_it_is_found_before_the_build(tmp_path):
    keys = keys_for(write_ratings(tmp_path / "r.csv", ROWS))
    for name, place, message in ("data", "r.csv/x", "r.csv"), ("../a", "feeds", "with a slash"):
        result = run_index({name: keys}, tmp_path / "cache", "--publish", tmp_path / place)
        assert result.returncode == 1 and message in result.stderr
        assert not (tmp_path / "cache").exists()
