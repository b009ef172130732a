"""Large indexes, which a start serves at once and verifies in the background."""

import os
import shutil

import pytest

from support.batches import digest
from support.index_files import IndexFile
from support.programs import run_index, wait_for
from support.ratings import keys_for

PASSED = "passed its check in the background"


@pytest.fixture
def daemon(start, ratings):
    """It has been stopped after one epoch."""
    daemon = start({"data": keys_for(ratings)}, verify_first=0)
    daemon.epoch = lambda: digest(daemon.stream(batch_size=64))
    daemon.batches = daemon.epoch()
    (daemon.index,) = daemon.cache.glob("*.index")
    daemon.stop()
    return daemon


def swap_two_pairs(path):
    with path.open("r+b") as file:
        file.seek(IndexFile(path).arrays["train.pairs"][0])
        pairs = file.read(16)
        file.seek(-16, os.SEEK_CUR)
        file.write(pairs[8:] + pairs[:8])


def test_each_start_and_reload_verifies_in_the_background(daemon):
    for starts in (1, 2):
        daemon.start()
        assert daemon.epoch() == daemon.batches
        wait_for(lambda starts=starts: daemon.log.count(PASSED) == starts)
        daemon.stop()
    daemon.start()
    wait_for(lambda: daemon.log.count(PASSED) == 3)
    daemon.reload()
    wait_for(lambda: daemon.log.count(PASSED) == 4)


@pytest.mark.parametrize("change", ["written", "replaced"])
def test_a_changed_file_is_verified_first(daemon, change):
    if change == "replaced":  # as by a restore from a backup, which keeps the times
        copy = shutil.copy(daemon.index, daemon.folder / "copy")
        swap_two_pairs(copy)
        shutil.copystat(daemon.index, copy)
        copy.rename(daemon.index)
    else:
        swap_two_pairs(daemon.index)
    daemon.start()
    assert daemon.epoch() == daemon.batches
    assert "rebuilding the cache" in daemon.log and "background" not in daemon.log


def rot(path):
    """Changes the bytes and leaves the times, as a failing disk does."""
    before = path.stat()
    swap_two_pairs(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damage_that_the_background_finds_is_repaired(daemon):
    rot(daemon.index)
    daemon.start()
    wait_for(lambda: daemon.log.count("ready, indexed") == 2)
    assert "failed its check in the background" in daemon.log
    assert daemon.epoch() == daemon.batches


def test_an_index_run_and_a_higher_limit_verify_first(daemon, ratings):
    datasets = {"data": keys_for(ratings)}
    rot(daemon.index)
    result = run_index(datasets, daemon.cache, "--set", "verify_first=0")
    assert "fails its checksum" in result.stderr and "data: indexed" in result.stdout
    rot(daemon.index)
    daemon.configure(datasets, verify_first="1G")
    daemon.start()
    assert daemon.epoch() == daemon.batches and "background" not in daemon.log
