"""What the daemon takes from around it: variables, CPU quotas and systemd's sockets."""

import os
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import feederd
from models.interactions import synthetic_rows
from support.daemons import Client, fetch, keygen
from support.programs import FEEDERD, free_port, run, wait_for
from support.ratings import keys_for, write_ratings

CPUS = len(os.sched_getaffinity(0))


def test_variables_are_expanded_in_every_path_and_endpoint(start, ratings, tmp_path):
    keygen(tmp_path, "server")
    (tmp_path / "items.json").write_text('["first"]')
    ports = free_port(), free_port()
    environment = {"DATA": str(ratings.parent), "HERE": str(tmp_path), "EMPTY": ""}
    environment |= {"PORT": str(ports[0]), "METRICS": f"127.0.0.1:{ports[1]}"}
    daemon = start(
        {
            "data": keys_for(ratings) | {"path": ["${DATA}/${EMPTY:-" + ratings.name + "}"]},
            "plain": keys_for(ratings),
            "mapped": keys_for("${DATA:-/nowhere}/" + ratings.name, item_map="${HERE}/items.json"),
        },
        environment=environment,
        tcp="tcp://127.0.0.1:${PORT}",
        metrics="${METRICS}",
        cache_dir="${HERE}/cache",
        secret_key_file="${HERE}/server.key",
        authorized_keys="${HERE}/authorized",
    )
    assert daemon.fingerprint() == daemon.fingerprint("plain")
    assert daemon.lookup("item", "mapped")[0] == "first"
    assert f"tcp://127.0.0.1:{ports[0]}, with keys" in daemon.log
    assert fetch(environment["METRICS"], "/livez")[0] == 200
    assert list((tmp_path / "cache").glob("*.index"))
    assert "config_error" not in daemon.reload()


@pytest.mark.parametrize(
    "name", ["$HOME", "a$", "$$", "${", "${}", "${1}", "${a b}", "${HOME", "${HOME-x}"]
)
def test_any_other_dollar_is_an_ordinary_character(tmp_path, name):
    result = check(tmp_path, f"{name}/r.csv")
    assert f"{name}/r.csv: no such file" in result.stderr


def check(folder, path, *flags, server="", **environment):
    config = f"server: {{{server}}}\ndatasets:\n  a:\n    kind: table\n    path: '{path}'\n"
    (folder / "c.yaml").write_text(config)
    return run(FEEDERD, "-c", folder / "c.yaml", "--check", *flags, env=os.environ | environment)


@pytest.mark.parametrize("environment", [{}, {"DAY": "other"}])
@pytest.mark.parametrize("path", ["${DAY}/r.csv", "${DAY}/*.csv", "r-${DAY}*", "x[1]/${DAY}"])
def test_a_name_that_exists_as_written_is_no_variable(tmp_path, path, environment):
    for name in ("${DAY}/r.csv", "r-${DAY}.csv", "x[1]/${DAY}"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1,2\n")
    result = check(tmp_path, path, **environment)
    assert result.stdout == "a: ok, 1 file\n" and "is taken as written" in result.stderr


def test_a_value_is_not_expanded_again(start, tmp_path):
    write_ratings(tmp_path / "${HOME}", synthetic_rows())
    daemon = start({"data": keys_for("${FILE}")}, environment={"FILE": f"{tmp_path}/${{HOME}}"})
    assert daemon.info()["num_users"] > 0


@pytest.mark.parametrize(
    ("environment", "cause"),
    [({}, "is not set"), ({"DATA": ""}, "is not set"), ({"DATA": "\udcff"}, "is not UTF-8")],
)
def test_a_variable_without_a_usable_value_is_named(tmp_path, environment, cause):
    result = check(tmp_path, "${DATA}/r.csv", **environment)
    assert result.returncode == 1 and f"the environment variable DATA {cause}" in result.stderr
    message = check(tmp_path, "r.csv", server="cache_dir: '${DATA}'", **environment).stderr
    assert f"c.yaml:1: cache_dir: the environment variable DATA {cause}" in message


def test_an_unset_variable_fails_only_its_dataset(start, ratings):
    daemon = start({"data": keys_for(ratings), "other": keys_for("${UNSET}/r.csv")})
    assert daemon.info() and "set it in the daemon's environment" in daemon.error("other")


def test_a_path_can_have_a_variable_and_a_name_like_one(tmp_path):
    (tmp_path / "${DAY}").write_text("1,2\n")
    assert check(tmp_path, "${HERE}/${DAY}", HERE=str(tmp_path), DAY="1").returncode == 0


def test_flags_take_variables_too(tmp_path, ratings, monkeypatch):
    monkeypatch.setenv("HERE", str(tmp_path))
    with feederd.serve(datasets={"data": keys_for(ratings)}, cache_dir="${HERE}/cache"):
        assert list((tmp_path / "cache").glob("*.index"))


def test_a_key_that_a_flag_overrides_needs_no_variable(tmp_path):
    (tmp_path / "r.csv").write_text("1,2\n")
    flags = ["--set", f"cache_dir={tmp_path}"]
    assert check(tmp_path, "r.csv", *flags, server="cache_dir: '${UNSET}'").returncode == 0


def default_threads(start, datasets, *prefix):
    return start(datasets, prefix=prefix, threads=None).status()["threads"]


def test_threads_follow_the_cpus_that_the_daemon_may_run_on(start, datasets):
    assert default_threads(start, datasets, "taskset", "-c", str(min(os.sched_getaffinity(0)))) == 1


@pytest.mark.parametrize(
    ("quota", "threads"),
    [("max 100000", CPUS), ("50000 100000", 1), ("100000 100000", 1), ("15 10", min(2, CPUS))],
)
def test_threads_follow_the_quota_of_a_container_with_cgroups_2(start, datasets, quota, threads):
    if run("unshare", "--mount", "true").returncode:
        pytest.skip("a stand-in for /sys/fs/cgroup needs a mount namespace")
    script = f'mount -t tmpfs none /sys/fs/cgroup; echo {quota} >/sys/fs/cgroup/cpu.max; exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    assert default_threads(start, datasets, *prefix) == threads


def test_threads_follow_the_quota_of_a_parent_in_cgroups_1(start, datasets):
    if not os.access("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", os.W_OK):
        pytest.skip("this needs to make a cgroup of version 1")
    parent = Path(f"/sys/fs/cgroup/cpu/feederd-test-{os.getpid()}")
    (parent / "child").mkdir(parents=True)
    (parent / "cpu.cfs_quota_us").write_text((parent / "cpu.cfs_period_us").read_text())
    prefix = ["sh", "-ec", f'echo $$ >{parent}/child/cgroup.procs; exec "$@"', "sh"]
    daemon = start(datasets, prefix=prefix, threads=None)
    try:
        daemon.info()
        assert daemon.status()["threads"] == 1
    finally:
        daemon.stop()
        wait_for(lambda: not (parent / "child/tasks").read_text())
        (parent / "child").rmdir()
        parent.rmdir()


@pytest.mark.parametrize(("mode", "warns"), [("0600", True), ("0666", False), (None, False)])
def test_a_passed_socket_keeps_its_mode_and_still_reloads(start, datasets, mode, warns):
    first = start(datasets)
    first.status()
    first.stop()
    first.configure(datasets, socket_mode=mode)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(first.socket))
        listener.listen()
        first.socket.chmod(0o666)
        script = 'exec 3<&0 </dev/null; LISTEN_PID=$$ LISTEN_FDS=1 exec "$@"'
        command = ["sh", "-c", script, "sh", FEEDERD, "-c", first.config]
        process = subprocess.Popen(command, stdin=listener, stderr=subprocess.PIPE, text=True)
    try:
        # This process made the socket, and must not be the one that gets the signal.
        assert Client(first.endpoint).ctl("reload", "timeout=30").returncode == 0
    finally:
        process.send_signal(signal.SIGTERM)
        log = process.communicate()[1]
    assert ("has mode 0666" in log and "SocketMode=0600" in log) == warns
    assert ("socket_mode" in log) == warns
