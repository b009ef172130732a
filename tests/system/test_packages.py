"""The .deb, the wheel and the git URL, outside the checkout. Run by `make test-service`."""

import os
import platform
import re
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.objects.server import environment_for
from support.programs import BUILD, ROOT, blocks, free_port, run, succeed

DIST = ROOT / "build/dist"
MICROMAMBA = shutil.which("micromamba")
PARQUET = """
import feederd
with feederd.serve(datasets={"t": {"kind": "table", "path": "t.parquet"}}) as daemon:
    print(feederd.info("t", endpoint=daemon.endpoint)["rows"])
    print(open(f"/proc/{daemon.pid}/maps").read())
"""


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
    # Without Arrow's library for S3, it would fail before it tried this closed port.
    closed = environment_for(f"http://127.0.0.1:{free_port()}") | {"AWS_MAX_ATTEMPTS": "1"}
    config = "datasets: {t: {kind: table, path: 's3://data/t'}}"
    result = run(tree / "bin/feederd", "-c", "-", "--check", input=config, env=os.environ | closed)
    assert "cannot reach the store" in result.stderr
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
    # These look up clients' names. libnss_systemd needs libcap.
    name_services = {name for name in loaded if name.startswith("libnss_")} | {"libcap"}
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


@pytest.fixture
def mount_namespace():
    """A prefix for a shell script whose mounts nobody else sees."""
    if run("unshare", "--mount", "true").returncode:
        pytest.skip("mount namespaces are not allowed")
    return ["unshare", "--mount", "sh", "-ec"]


def test_the_deb_installs_without_systemd(home, mount_namespace):
    script = f"""
        mkdir layers && mount -t tmpfs none layers && mount -t tmpfs none /run
        for folder in etc usr var; do
            mkdir layers/$folder layers/$folder.work
            mount -t overlay none /$folder \\
                -o lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work
        done
        export PATH=/usr/sbin:$PATH
        dpkg --force-unsafe-io --no-triggers --install {DIST}/feederd_*.deb >&2
        stat --format '%U %a' /var/cache/feederd /run/feederd
        install -D -m 644 ratings.csv /run/data/ratings.csv
        config=/etc/feederd/feederd.yaml
        sed -i '/^datasets:/q' $config
        echo '  films: {{kind: interactions, path: /run/data/ratings.csv}}' >>$config
        cd /
        setpriv --reuid feederd --regid feederd --clear-groups feederd --parent $$ >&2 &
        feederctl -e ipc:///run/feederd/feederd.sock --json info films timeout=30
        kill $! && wait $!
        dpkg --no-triggers --purge feederd >&2
        test ! -e /var/cache/feederd
    """
    cache, run_folder, info = succeed(*mount_namespace, script).splitlines()
    assert (cache, run_folder) == ("feederd 700", "feederd 755") and "num_users" in info


def test_auditwheel_agrees_with_the_wheels_tag():
    (wheel,) = DIST.glob("*.whl")
    report = " ".join(succeed(BUILD / "venv/bin/auditwheel", "show", wheel).split())
    needed = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)', report)
    assert int(needed[1]) <= int(re.search(r"manylinux_2_(\d+)", wheel.name)[1])


@pytest.fixture
def portable_wheel():
    if not MICROMAMBA or platform.machine() != "x86_64":
        pytest.skip("the wheel for glibc 2.28 is built with micromamba, on x86-64")
    (wheel,) = DIST.glob("*-manylinux_2_28_x86_64.whl")
    return wheel


def test_the_wheel_runs_on_glibc_2_28_with_nothing_else(home, portable_wheel, mount_namespace):
    """The root has only Rocky 8's glibc, GCC 8's C++ library, zlib and the oldest Python."""
    root = home / "root"
    sysroot = ROOT / "build/manylinux/x86_64-conda-linux-gnu/sysroot"
    shutil.copytree(sysroot / "lib64", root / "lib64", symlinks=True)
    create = [MICROMAMBA, "create", "-y", "-q", "-c", "conda-forge", "-p"]
    succeed(*create, home / "libraries", "libstdcxx-ng=8.5", "libgcc-ng=8.5", "zlib=1.2.11")
    for name in ("libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"):
        shutil.copy(home / "libraries/lib" / name, root / "lib64")
    python = home / "python"
    succeed(*create, python, "python=3.10", "pip")
    succeed(python / "bin/python", "-m", "pip", "install", portable_wheel)

    (root / "tmp").mkdir()
    shutil.copy("t.parquet", root)
    (root / "example.py").write_text(blocks("README.md", "python")[0] + PARQUET)
    script = f"""
        for folder in /dev /proc {python}; do
            mkdir -p root$folder && mount --rbind $folder root$folder
        done
        /usr/sbin/chroot root /lib64/libc.so.6
        env -i HOME=/tmp /usr/sbin/chroot root {python}/bin/python example.py
    """
    printed = succeed(*mount_namespace, script)
    assert "version 2.28" in printed and "'epoch': 3" in printed and "{'train': 1}" in printed


def test_the_wheels_daemon_reads_and_serves_the_same_bytes(portable_wheel, tmp_path):
    """It comes from another compiler, with other releases of every library."""
    succeed(sys.executable, "-m", "zipfile", "-e", portable_wheel, tmp_path)
    for program in (tmp_path / "feederd/bin").iterdir():
        program.chmod(0o755)
    # Its jemalloc lacks this function, and crashes on freeing what glibc's returns.
    for file in tmp_path.glob("feederd/[bl]i[nb]/**/*"):
        assert file.is_dir() or " aligned_alloc" not in succeed("nm", "-Du", file)

    tests = ["kinds/test_promises.py::test_the_order_is_the_stored_one"]
    tests += [f"inputs/test_{name}.py" for name in ("every_format", "compression", "json")]
    (tmp_path / "feederd/tests").symlink_to(BUILD / "tests")  # the tests' own tools
    environment = os.environ | {"FEEDERD_BIN": str(tmp_path / "feederd/bin/feederd")}
    printed = succeed(
        sys.executable, "-m", "pytest", "-qx", *tests, cwd=ROOT / "tests", env=environment
    )
    assert int(re.search(r"(\d+) passed", printed)[1]) > 100
