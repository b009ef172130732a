"""Metrics, health, top and the journal."""

import os
import re
import signal
import socket
import subprocess
import threading
import time

import pytest

import feederd
from support.daemons import ODD_NAME, fetch, start_watched
from support.programs import BUILD, FEEDERD, ROOT, SANITIZED, config_error, free_port, run, wait_for
from support.ratings import keys_for
from support.terminal import Terminal


def scrape(address):
    lines = [line for line in fetch(address, "/metrics")[1].splitlines() if line[0] != "#"]
    return {
        name.removeprefix("feederd_"): float(n) for name, _, n in (x.rpartition(" ") for x in lines)
    }


def test_metrics_count_what_was_served_and_refused(start, ratings, tmp_path):
    daemon, address = start_watched(start, ratings, tmp_path)
    train = '{dataset="data",split="train"}'

    def is_at_rest():
        now = scrape(address)
        is_full = now["ring_ready_slots" + train] == now["ring_slots" + train]
        return is_full and now["ring_wait_seconds_total" + train] > waited + 0.2

    before = scrape(address)
    with daemon.stream(batch_size=1000) as stream:
        received = sum(batch.global_valid for batch in stream.steps(50))
        waited = scrape(address)["ring_wait_seconds_total" + train]
        wait_for(is_at_rest)
        during, (listed,) = scrape(address), daemon.status()["streams"]
    assert during["samples_total" + train] == listed["samples_sent"] >= received
    assert during["sent_bytes_total" + train] >= 13 * received
    assert during["streams" + train] == 1 and during["trainer_wait_seconds_total" + train] > 0
    assert during["ring_ready_slots" + train] == during["ring_slots" + train] >= 2
    for number in range(5):
        with pytest.raises(feederd.Error):
            daemon.stream(f"unknown{number}", batch_size=1, job=f"job{number}")
    daemon.reload()
    after = scrape(address)
    assert set(after) == set(before) and after['errors_total{code="not_found"}'] == 5
    assert after["samples_total" + train] == during["samples_total" + train]
    assert after['dataset_load_failed{dataset="a \\"b\\" \\\\ é"}'] == 1
    assert after['loads_total{dataset="data"}'] == 2 and after['index_seconds{dataset="data"}'] > 0
    assert SANITIZED or after["jemalloc_resident_bytes"] >= after["jemalloc_allocated_bytes"] > 0


def test_every_metric_is_in_the_docs(start, ratings, tmp_path):
    docs = (ROOT / "docs/monitoring.md").read_text()
    names = {name.partition("{")[0] for name in scrape(start_watched(start, ratings, tmp_path)[1])}
    assert {name for name in names if name not in docs and "jemalloc" not in name} == set()


def test_health_and_rude_clients(start, ratings, tmp_path):
    daemon, address = start_watched(start, ratings, tmp_path)
    host, port = address.split(":")
    with (
        socket.create_connection((host, port)) as silent,
        socket.create_connection((host, port)) as rude,
    ):
        silent.send(b"GET /met")
        rude.send(bytes(range(256)) * 9)
        assert fetch(address, "/healthz") == (200, f"ok\n{ODD_NAME}: failed\n")
        assert fetch(address, "/")[0] == 404
    taken = run(FEEDERD, "-c", daemon.config, "--listen", f"ipc://{daemon.folder}/other")
    assert taken.returncode == 1 and "Address already in use" in taken.stderr
    daemon.kill()
    daemon.configure({"data": keys_for(tmp_path / "nothing")})
    daemon.start()
    daemon.error()
    assert fetch(address, "/healthz")[0] == 503


def test_probes_through_a_start_and_a_reload(start, ratings, tmp_path):
    def statuses():
        paths = ["/livez", "/readyz", "/healthz", "/readyz/data", "/readyz/slow%20one"]
        return [fetch(address, path)[0] for path in paths]

    address = f"127.0.0.1:{free_port()}"
    for name in ("pipe", "later"):
        os.mkfifo(tmp_path / name)
    datasets = {"data": keys_for(ratings), "slow one": keys_for(tmp_path / "pipe")}
    daemon = start(datasets, metrics=address)
    daemon.info()
    assert statuses() == [200, 503, 200, 200, 503]
    assert fetch(address, "/readyz")[1] == "starting\nslow one: loading\n"

    (tmp_path / "pipe").write_bytes(ratings.read_bytes())
    daemon.info("slow one")
    assert statuses() == [200] * 5

    daemon.configure(datasets | {"new": keys_for(tmp_path / "later")})
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: fetch(address, "/readyz/new")[1] == "loading\n")
    assert statuses() == [200] * 5
    assert fetch(address, "/readyz/other") == (503, "unknown dataset\n")


def test_a_daemon_with_nothing_to_serve_is_alive_but_not_ready(start, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    start({"data": keys_for(tmp_path / "nothing")}, metrics=address).error()
    assert fetch(address, "/livez") == (200, "ok\n")
    assert fetch(address, "/readyz") == (503, "no dataset is ready\ndata: failed\n")


def test_a_name_with_a_line_end_is_refused():
    assert "no control or invisible characters" in config_error(
        'datasets: {"a\\"\\nb": {kind: table}}'
    )


def test_top_tells_a_slow_trainer_from_a_slow_feeder(load):
    daemon = load(
        [(user, (user + i) % 3000, 1, i) for user in range(3000) for i in range(2)], threads=1
    )
    done = threading.Event()

    def train(pause, **options):
        with daemon.stream(world_size=2, rank=1, **options) as stream:
            for _ in stream.steps():
                if done.wait(pause):
                    return

    costly = {"split": "test", "sampler": "popularity", "negatives": 300, "batch_size": 500}
    for pattern, pause, options in (
        (
            r"job \\x1b\[2J, data train: [1-9]\d* samples/s; bottleneck: trainer",
            0.05,
            {"batch_size": 4000},
        ),
        (r"data test: [1-9]\d* samples/s; bottleneck: feeder \(workers\)", 0, costly),
    ):
        thread = threading.Thread(target=train, args=[pause], kwargs=options | {"job": "\x1b[2J"})
        done.clear()
        thread.start()
        try:
            wait_for(
                lambda pattern=pattern: (
                    time.sleep(0.1) or re.search(pattern, daemon.ctl("top").stdout)
                )
            )
        finally:
            done.set()
            thread.join()


def top(daemon, *options, **size):
    return Terminal(BUILD / "bin/feederctl", "-e", daemon.endpoint, "top", *options, **size)


def rows_of_frame(shown):
    return re.sub(r"\x1b\[[?\d]*[A-Za-z]", "", shown.decode()).split("\r\n")


def test_top_redraws_on_a_terminal(daemon):
    with top(daemon, "frames=2") as terminal:
        assert terminal.finish().count(b"\x1b[H") == 2
        assert terminal.process.returncode == 0


def test_a_stream_takes_one_row_of_80_columns_in_top(daemon):
    options = {"batch_size": 65536, "rank": 100, "world_size": 128, "transport": "socket"}
    with daemon.stream(**options), top(daemon, "frames=1") as terminal:
        rows = rows_of_frame(terminal.finish())
    (row,) = (row.split() for row in rows if "100/128" in row)
    assert len(row) == 11 and row[-3] == "socket" and row[-1] == daemon.status()["client"]


@pytest.mark.parametrize("columns", [80, 33])
def test_top_wraps_what_is_too_wide_and_loses_nothing(start, tmp_path, columns):
    name = "数据" * 10  # two columns for each character
    daemon = start({name: keys_for(tmp_path / ("long" * 20))})
    daemon.error(name)
    error = daemon.status()["datasets"][0]["error"]
    with top(daemon, "frames=1", columns=columns) as terminal:
        rows = rows_of_frame(terminal.finish())
    assert max(len(row) + row.count("数") + row.count("据") for row in rows) == columns
    assert name in "".join(rows) and error in "".join(rows)

    with top(daemon, "frames=1", columns=columns, rows=4) as terminal:
        rows = rows_of_frame(terminal.finish())
    assert len(rows) == 4 and "shows the rest" in rows[-1]


@pytest.mark.parametrize("ending", [b"xq", signal.SIGINT, signal.SIGTERM])
def test_top_ends_on_q_or_a_signal_and_restores_the_terminal(daemon, ending):
    with top(daemon) as terminal:
        wait_for(lambda: terminal.settings != terminal.original_settings)
        if isinstance(ending, bytes):
            terminal.press(ending)
        else:
            terminal.process.send_signal(ending)
        assert b"xq" not in terminal.finish()
        assert terminal.process.returncode == (0 if isinstance(ending, bytes) else -ending)
        assert terminal.settings == terminal.original_settings


def test_the_journal_gets_priorities_in_place_of_words(tmp_path):
    with (tmp_path / "journal").open("w") as journal:
        status = os.fstat(journal.fileno())
        env = os.environ | {"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}
        subprocess.run([FEEDERD, "-c", tmp_path / "none"], stderr=journal, env=env)
    assert (tmp_path / "journal").read_text().startswith(f"<3>{tmp_path}/none: cannot open")
    assert run(FEEDERD, "-c", tmp_path / "none", env=env).stderr.startswith("error: ")
