import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import feederd
from models.interactions import synthetic_rows
from support.clients import DRIVERS, Driver
from support.counting import write_numbered
from support.daemons import Client, Daemon
from support.programs import ROOT
from support.ratings import keys_for, write_ratings


@pytest.fixture(scope="session", autouse=True)
def sandbox(tmp_path_factory):
    """Keeps the tests away from the user's own daemon and cache, and collects sanitizer reports."""
    folder = tmp_path_factory.mktemp("home")
    for name in (
        "RANK",
        "WORLD_SIZE",
        "FEEDERD_ENDPOINT",
        "FEEDERD_SIMD",
        "FEEDERD_SERVER_KEY",
        "FEEDERD_SECRET_KEY_FILE",
    ):
        os.environ.pop(name, None)
    os.environ["FEEDERD_PYTHON"] = sys.executable
    os.environ.setdefault("HF_HOME", str(ROOT / "build/huggingface"))
    os.environ["XDG_CACHE_HOME"] = os.environ["XDG_RUNTIME_DIR"] = str(folder)
    log = f"log_path={folder}/sanitizer"
    os.environ["ASAN_OPTIONS"] = os.environ["UBSAN_OPTIONS"] = f"{log}:print_stacktrace=1"
    os.environ["ASAN_OPTIONS"] += ":verify_asan_link_order=0"  # for support/preload
    os.environ["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/support/lsan.supp:print_suppressions=0"
    os.environ["TSAN_OPTIONS"] = (
        f"{log}:report_thread_leaks=0:atexit_sleep_ms=0:suppressions={ROOT}/tests/support/tsan.supp"
    )
    return folder


INTERRUPTED_LEAK_CHECK = re.compile(r"==\d+==Running thread \d+ was not suspended.*\n")
"""An indexer whose daemon is killed ends at once, even in the middle of its check for leaks."""


@pytest.fixture(autouse=True)
def no_sanitizer_report(sandbox):
    """A report from any process, even a child whose exit status nobody sees, fails the test."""
    yield
    reports = []
    for path in sandbox.glob("sanitizer*"):
        reports.append(INTERRUPTED_LEAK_CHECK.sub("", path.read_text()))
        path.unlink()
    assert not any(reports), reports[0]


def daemon_factory():
    started = []

    def start(datasets, **options):
        started.append(Daemon(datasets, **options))
        return started[-1]

    yield start
    for daemon in started:
        daemon.close()


start = pytest.fixture(daemon_factory, name="start")
start_for_module = pytest.fixture(daemon_factory, scope="module", name="start_for_module")


@pytest.fixture(scope="module")
def serve_files(start_for_module, tmp_path_factory):
    """Serves {name: (content, keys, ...)}, each as a file and a dataset of that name."""

    def serve_files(files, make_keys, **options):
        folder, datasets = tmp_path_factory.mktemp("files"), {}
        for name, (content, keys, *_) in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
            datasets[name] = make_keys(folder / name, **keys)
        return start_for_module(datasets, **options)

    return serve_files


@pytest.fixture
def load(start, tmp_path):
    """Serves rows, text or bytes as the interactions dataset "data"."""

    def load(content, threads=2, **keys):
        path = tmp_path / f"ratings{len(list(tmp_path.glob('ratings*'))) or ''}.csv"
        if isinstance(content, list):
            write_ratings(path, content)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return start({"data": keys_for(path, **keys)}, threads=threads)

    return load


@pytest.fixture
def serve(start, tmp_path_factory):
    """Serves a dataset "data" from one file's content, or from {name: content} in a new folder.

    The keys that name files are relative to that folder, which is also the default path.
    """

    def serve(files, kind="interactions", threads=2, **keys):
        folder = tmp_path_factory.mktemp("served")
        for name, content in (files if isinstance(files, dict) else {"file": files}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        for key, value in keys.items():
            if key.endswith(("path", "_map")):
                keys[key] = [folder / v for v in value] if type(value) is list else folder / value
        return start({"data": {"kind": kind, "path": folder} | keys}, threads=threads)

    return serve


@pytest.fixture(params=["shm", "socket"])
def transport(request, monkeypatch):
    """Runs a test twice, and makes each transport the default of its streams on ipc endpoints."""
    open_stream = Client.stream

    def stream(client, dataset="data", **options):
        if options.get("endpoint", client.endpoint).startswith("ipc://"):
            options.setdefault("transport", request.param)
        return open_stream(client, dataset, **options)

    monkeypatch.setattr(Client, "stream", stream)
    return request.param


@pytest.fixture(scope="session")
def ratings(tmp_path_factory):
    return write_ratings(tmp_path_factory.mktemp("data") / "ratings.csv", synthetic_rows())


@pytest.fixture(scope="session")
def datasets(ratings):
    return {"data": keys_for(ratings, holdout="last2")}


@pytest.fixture(scope="module")
def daemon(start_for_module, datasets):
    """One daemon with the synthetic ratings, for tests that leave it as it is."""
    return start_for_module(datasets)


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("FEEDERD_DATA")
    if not folder:
        pytest.skip("set FEEDERD_DATA to the folder of public data sets (see docs/development.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def public_clicks(public_data, tmp_path_factory):
    """A daemon for conf/clicks.yaml as it stands, and the folder with that and its files."""
    folder = tmp_path_factory.mktemp("public-clicks")
    shutil.copy(ROOT / "conf/clicks.yaml", folder)
    for name, source in {
        "avazu/train": "avazu-9k/train",
        "criteo/train.txt": "criteo-8k/train.txt",
        "criteo/train.csv": "criteo-tiny-csv/train.tiny.csv",
    }.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(public_data / "clicks" / source)
    with feederd.serve(folder / "clicks.yaml") as daemon:
        yield Client(daemon.endpoint), folder


@pytest.fixture(params=DRIVERS)
def client(request):
    """The C client and then the Python client, in a process of its own."""
    with Driver(request.param) as driver:
        yield driver


@pytest.fixture(scope="module")
def numbered(start_for_module, tmp_path_factory):
    return start_for_module(write_numbered(tmp_path_factory.mktemp("numbered")))
