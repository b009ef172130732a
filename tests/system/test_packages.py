"""The .deb, the wheel and the git URL, outside the checkout. Run by `make test-service`."""

import os
import re
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.daemons import fetch, start_watched
from support.programs import ROOT, blocks, run

DIST = ROOT / "build/dist"
PARQUET = """
import feederd
with feederd.serve(datasets={"t": {"kind": "table", "path": "t.parquet"}}) as daemon:
    print(feederd.info("t", endpoint=daemon.endpoint)["rows"])
    print(open(f"/proc/{daemon.pid}/maps").read())
"""


def succeed(*command, **options):
    result = run(*command, **{"timeout": 900} | options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def home(tmp_path, ratings, monkeypatch):
    """A user's folder, with no way to the checkout's programs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.defpath)
    for name in ("FEEDERD_BIN", "PYTHONPATH", "MAKEFLAGS"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(ratings, tmp_path)
    pq.write_table(pa.table({"label": [1.0], "x": [2.0]}), tmp_path / "t.parquet")
    return tmp_path


def check_examples(python, tree):
    """Gives the libraries that the daemon had loaded from the system."""
    assert "'epoch': 3" in succeed(python, "-c", blocks("README.md", "python")[0])
    printed = succeed(python, "-c", PARQUET)
    assert printed.startswith("{'train': 1}") and f"{tree}/bin/feederd" in printed
    assert succeed("ldd", tree / "lib/feederd/parquet.so").count(f"=> {tree}/lib/feederd/") == 2
    return set(re.findall(r" /(?:usr/)?lib\S*/(lib[\w+]+)", printed))


def test_the_deb(home, monkeypatch):
    debs = sorted(DIST.glob("*.deb"))
    for deb in debs:
        succeed("dpkg-deb", "--extract", deb, "root")
        assert "libc6" in succeed("dpkg-deb", "--field", deb, "Depends")
    usr = home / "root/usr"
    monkeypatch.setenv("PATH", f"{usr}/bin:{os.defpath}")
    monkeypatch.setenv("PYTHONPATH", f"{usr}/lib/python3/dist-packages")
    assert len(debs) == 2 and "libzmq" in check_examples("/usr/bin/python3", usr)
    for page, word in (
        ("feederd", "SIGHUP"),
        ("feederctl", "keygen"),
        ("feederd.yaml", "min_user_items"),
    ):
        result = run("man", "--warnings", "-M", usr / "share/man", page)
        assert word in result.stdout and not result.stderr

    monkeypatch.setenv("PKG_CONFIG_PATH", f"{usr}/lib/pkgconfig")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{usr}/lib")
    flags = succeed("pkg-config", "--cflags", "--libs", "feeder").split()
    succeed("cc", usr / "share/doc/feederd/docs/examples/count.c", *flags, "-o", "count")
    code = """
import feederd, os, subprocess
with feederd.serve(datasets={"films": {"kind": "interactions", "path": "ratings.csv"}}) as daemon:
    os.environ["FEEDERD_ENDPOINT"] = daemon.endpoint
    subprocess.run(["./count", "films"], check=True)
"""
    assert succeed("/usr/bin/python3", "-c", code)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip_install_alone(home, source):
    if source == "git":  # of the files as they are now, committed or not
        files = succeed("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
        for name in (name for name in files.splitlines() if (ROOT / name).exists()):
            (home / "repository" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, home / "repository" / name)
        for command in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@localhost commit -m all",
        ):
            succeed("git", "-C", "repository", *command.split())
    succeed(sys.executable, "-m", "venv", "venv")
    wanted = f"git+file://{home}/repository" if source == "git" else next(DIST.glob("*.whl"))
    succeed("venv/bin/pip", "install", wanted)
    shutil.rmtree("repository", ignore_errors=True)
    loaded = check_examples("venv/bin/python", next(home.glob("venv/lib/*/site-packages/feederd")))
    name_services = {name for name in loaded if name.startswith("libnss_")}  # for clients' names
    assert loaded - name_services <= {
        "libc",
        "libm",
        "libz",
        "libstdc++",
        "libgcc_s",
        "libpthread",
        "libresolv",
        "libdl",
        "librt",
    }
    assert succeed("venv/bin/feederctl", "--version").startswith("feederctl 0")


def test_promtool_accepts_the_metrics(start, ratings, tmp_path):
    daemon, address = start_watched(start, ratings, tmp_path)
    with daemon.stream(batch_size=8):
        metrics = fetch(address, "/metrics")[1]
    assert '\\"b\\"' in metrics
    assert succeed(ROOT / "build/tools/promtool", "check", "metrics", input=metrics) == ""
