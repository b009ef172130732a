"""Indexing that is starved, interrupted or shared ends in the right index or in a clear error."""

import json
import os
import resource
import signal
import threading
from pathlib import Path

import pytest

from models.interactions import synthetic_rows
from support.batches import digest
from support.programs import BUILD, FEEDERD, SANITIZED, run, wait_for
from support.ratings import keys_for, write_ratings
from support.samples import write_samples

STRIDE = int(os.environ.get("STRIDE") or (41 if SANITIZED else 13))  # `make soak` takes every one
NAMES = [
    "interactions",
    "events",
    "triples",
    "clicks",
    "ranking",
    "pairs",
    "triplets",
    "csv",
    "shops",
    "libsvm",
    "recordio",
]


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return write_samples(tmp_path_factory.mktemp("samples"))


def disturbed_runs(sort, keys, folder):
    """What each run of the indexer said and left. The last one was left in peace."""
    task = {"name": "data", "keys": keys, "threads": 1}
    (folder / "task").write_text(json.dumps(task, default=str))
    result = run(
        BUILD / "tests/fail_each",
        sort,
        folder / "cache",
        folder / "task",
        STRIDE if sort == "allocations" else 1,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    runs, said = [], {}
    for line in map(json.loads, filter(None, result.stdout.splitlines())):
        said |= line
        if "status" in line:
            runs.append(said)
            said = {}
    contents = [content for outcome in runs for content in outcome["files"].values()]
    assert all(content == contents[-1] for content in contents)  # under whichever name
    return runs


@pytest.mark.parametrize(
    ("sort", "cause"), [("allocations", "memory"), ("writes", "No space left")]
)
@pytest.mark.parametrize("name", NAMES)
def test_each_call_fails_in_turn(samples, tmp_path, name, sort, cause):
    *runs, clean = disturbed_runs(sort, samples[name], tmp_path)
    print(f"\n{name}: {len(runs)} {sort} failed in turn")
    assert clean["status"] == 0 and len(runs) > 5
    for number, outcome in enumerate(runs, 1):
        assert clean["files"] | outcome["files"] == clean["files"], number
        if outcome["status"]:
            assert outcome["status"] == 256 and cause in outcome["error"], (number, outcome)
        else:
            assert outcome["index"] == clean["index"] and outcome["files"], number


@pytest.mark.parametrize("name", ["clicks", "libsvm"])  # both use scratch files too
def test_sigterm_before_any_call_on_a_file_leaves_the_whole_index_or_none(samples, tmp_path, name):
    *runs, clean = disturbed_runs("signals", samples[name], tmp_path)
    assert clean["status"] == 0 and len(runs) > 10
    assert os.waitstatus_to_exitcode(runs[0]["status"]) == 128 + signal.SIGTERM
    for number, outcome in enumerate(runs, 1):
        assert clean["files"] | outcome["files"] == clean["files"], number


def test_sigterm_while_a_failed_run_tidies_up_leaves_no_file(tmp_path):
    path = write_ratings(tmp_path / "r.csv", [(1, 1, 1, 1), (1, 2, "many", 1)])
    runs = disturbed_runs("signals", keys_for(path, min_rating=1), tmp_path)
    assert "r.csv:3" in runs[-1]["error"] and len(runs) > 3
    assert not any(outcome["files"] for outcome in runs)


def test_an_indexer_whose_daemon_died_before_it_started_does_nothing(tmp_path, ratings):
    task = {"name": "data", "keys": keys_for(ratings), "threads": 1, "daemon": os.getppid()}
    result = run(
        FEEDERD, "--indexer", tmp_path / "cache", tmp_path, input=json.dumps(task, default=str)
    )
    assert json.loads(result.stdout) == {"error": "the daemon has ended"}
    assert not (tmp_path / "cache").exists()


def test_a_read_only_cache_serves_what_it_has_and_explains_the_rest(start, datasets, ratings):
    warm = start(datasets)
    expected = digest(warm.stream(batch_size=64))
    warm.stop()
    script = 'mount -o bind,ro "$0" "$0" && exec "$@"'
    jail = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, warm.cache]
    if run(*jail, "true").returncode:
        pytest.skip("a read-only folder for root needs a mount namespace, which is not allowed")
    warm.configure(datasets | {"new": keys_for(ratings, min_rating=2)})
    warm.prefix = jail
    warm.start()
    assert digest(warm.stream(batch_size=64)) == expected
    assert "Read-only file system" in warm.error("new")


def test_a_disk_that_fills_up_during_a_reload_leaves_the_old_data(start, tmp_path):
    path = write_ratings(tmp_path / "r.csv", synthetic_rows())
    daemon = start({"data": keys_for(path)})
    before, files = daemon.info(), set(daemon.cache.iterdir())
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    write_ratings(path, synthetic_rows(users=2000))
    assert "free some space" in daemon.reload()["datasets"][0]["error"]
    assert daemon.info() == before and set(daemon.cache.iterdir()) == files


@pytest.fixture
def paused(start, tmp_path):
    """A daemon that has read its first file, and waits for its second, which is a pipe."""
    path = write_ratings(tmp_path / "a.csv", synthetic_rows())
    os.mkfifo(tmp_path / "b.csv")
    daemon = start({"data": keys_for(path) | {"path": [path, tmp_path / "b.csv"]}})
    with (tmp_path / "b.csv").open("w") as pipe:
        yield daemon, path, pipe


def test_a_source_that_changes_while_it_is_read_is_an_error(paused):
    daemon, path, pipe = paused
    write_ratings(path, synthetic_rows()[1:])
    pipe.close()
    assert "a.csv: it changed while it was being read" in daemon.error()
    assert not list(daemon.cache.iterdir())


def test_a_killed_indexer_leaves_no_index_and_a_reload_makes_good(paused, tmp_path, start):
    daemon, path, _ = paused
    pid = daemon.process.pid
    os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGKILL)
    assert "indexing was killed" in daemon.error()
    wait_for(lambda: not list(daemon.cache.iterdir()))
    daemon.configure({"data": keys_for(path)})
    daemon.reload()
    assert daemon.info() == start({"data": keys_for(path)}).info()


def test_two_daemons_on_one_cache_serve_each_version_right_while_the_data_changes(start, tmp_path):
    versions = [synthetic_rows()[dropped:] for dropped in range(0, 400, 100)]
    expected = {}
    for rows in versions:
        alone = start({"data": keys_for(write_ratings(tmp_path / "r.csv", rows))})
        expected[alone.info()["fingerprint"]] = digest(alone.stream(batch_size=64))
    shared = {"cache_dir": tmp_path / "cache", "keep_versions": "1h"}
    daemons = [start({"data": keys_for(tmp_path / "r.csv")}, **shared) for _ in range(2)]
    for turn in range(16):
        daemons[turn % 2].status(), daemons[1 - turn % 2].status()
        os.replace(write_ratings(tmp_path / "next", versions[turn % 4]), tmp_path / "r.csv")
        reloads = [threading.Thread(target=daemon.reload) for daemon in daemons]
        for thread in reloads:
            thread.start()
        for daemon, thread in zip(daemons, reloads, strict=True):
            thread.join()
            with daemon.stream(batch_size=64) as stream:
                assert stream.info["fingerprint"] == list(expected)[turn % 4]
                assert digest(stream) == expected[stream.info["fingerprint"]]
    daemons[0].restart()
    for fingerprint, batches in expected.items():
        assert digest(daemons[0].stream(batch_size=64, fingerprint=fingerprint)) == batches
