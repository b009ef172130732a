"""The index cache: reused when it is current and sound, rebuilt in every other case."""

import os
import resource
import shutil

import pytest

from support.batches import digest
from support.programs import FEEDERD, run
from support.ratings import keys_for, write_ratings


def origin(daemon):
    daemon.info()
    return "cache" if daemon.status()["datasets"][0]["cached"] else "files"


def test_a_restart_reads_the_cache(start, datasets):
    daemon = start(datasets)
    assert origin(daemon) == "files"
    before = daemon.info()
    daemon.restart()
    assert (origin(daemon), daemon.info()) == ("cache", before)


def test_a_file_rewritten_with_the_same_size_and_mtime_is_indexed_again(start, tmp_path):
    path = write_ratings(tmp_path / "r.csv", [("ann", 1, 1, 1)])
    daemon = start({"data": keys_for(path)})
    before, status = daemon.info(), path.stat()
    write_ratings(path, [("bob", 1, 1, 1)])
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (path.stat().st_size, path.stat().st_mtime_ns) == (status.st_size, status.st_mtime_ns)
    daemon.restart()
    assert daemon.lookup("user") == ["bob"]
    assert daemon.info()["fingerprint"] != before["fingerprint"]
    assert len(list(daemon.cache.glob("*.index"))) == 1


def test_a_new_part_or_another_key_is_indexed_again(start, tmp_path):
    write_ratings(tmp_path / "a", [("ann", 1, 1, 1)])
    daemon = start({"data": keys_for(tmp_path)})
    daemon.info()
    write_ratings(tmp_path / "b", [("bob", 1, 5, 1)])
    daemon.restart()
    assert daemon.lookup("user") == ["ann", "bob"]
    other = start({"data": keys_for(tmp_path, min_rating=2)}, cache_dir=daemon.cache)
    assert other.lookup("user") == ["bob"]


def test_the_fingerprint_ignores_paths_and_times(start, daemon, ratings, tmp_path):
    copy = shutil.copy(ratings, tmp_path / "other name.txt")
    assert start({"data": keys_for(copy, holdout="last2")}).info() == daemon.info()


def flip(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "empty": lambda data: b"",
    "half": lambda data: data[: len(data) // 2],
    "one byte short": lambda data: data[:-1],
    "longer": lambda data: data + b"x",
    "zeros": lambda data: bytes(len(data)),
    "version": lambda data: flip(data, 8),
    "offset": lambda data: flip(data, 23),
    "array": lambda data: flip(data, 3000),
    "directory": lambda data: flip(data, len(data) - 20),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_rebuilt(start, datasets, damage):
    daemon = start(datasets)
    expected = digest(daemon.stream(batch_size=64))
    daemon.stop()
    (index,) = daemon.cache.glob("*.index")
    index.write_bytes(DAMAGE[damage](index.read_bytes()))
    daemon.start()
    assert digest(daemon.stream(batch_size=64)) == expected
    assert origin(daemon) == "files" and "rebuilding the cache" in daemon.log


def test_daemons_that_share_a_cache_build_it_once(start, datasets, tmp_path):
    daemons = [start(datasets, cache_dir=tmp_path) for _ in range(4)]
    assert sorted(map(origin, daemons)) == ["cache"] * 3 + ["files"]
    assert len({path.stat().st_ino for path in tmp_path.iterdir()}) == 1


def test_a_full_disk_is_explained_and_leaves_nothing(daemon, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    flags = ["--index", "--set", f"cache_dir={tmp_path}"]
    result = run(FEEDERD, "-c", daemon.config, *flags, preexec_fn=limit_file_size)
    assert result.returncode == 1 and "free some space or change cache_dir" in result.stderr
    assert not list(tmp_path.iterdir())
