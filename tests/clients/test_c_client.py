"""What only libfeeder has, and feederctl.

test_scenarios.py and test_protocol_rules.py have what both clients share.
"""

import json
import os
import shlex

import pytest

from support.clients import Driver, Failure
from support.programs import BUILD, ROOT, SANITIZED, run
from support.ratings import HEADER, keys_for


def test_a_state_that_is_not_json_is_refused(daemon):
    with Driver("c") as client:
        stream = client.open(daemon, batch_size=8)
        with pytest.raises(Failure, match="not JSON"):
            stream.call("load_state", json="{")
        stream.assert_follows(daemon.stream(batch_size=8), 5)


@pytest.mark.skipif(SANITIZED, reason="a plain program cannot load the instrumented library")
@pytest.mark.parametrize("compiler", ["cc -std=c99 -pedantic", "c++ -x c++"])
def test_the_example_builds_with_pkg_config(daemon, tmp_path, compiler):
    paths = {"PKG_CONFIG_PATH": f"{BUILD}/lib/pkgconfig", "LD_LIBRARY_PATH": f"{BUILD}/lib"}
    env = os.environ | paths | {"FEEDERD_ENDPOINT": daemon.endpoint}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "feeder", env=env).stdout)
    source = ROOT / "docs/examples/count.c"
    built = run(*compiler.split(), "-Wall", "-Werror", source, *flags, "-o", tmp_path / "count")
    assert built.returncode == 0, built.stderr
    counts, state = run(tmp_path / "count", "data", env=env).stdout.splitlines()
    pairs = daemon.info()["rows"]["train"]
    assert counts == f"{5 * pairs} samples, {pairs} positive" and json.loads(state)["epoch"] == 1


@pytest.mark.skipif(SANITIZED, reason="instrumentation adds names")
@pytest.mark.parametrize("library", [["-g", "libfeeder.a"], ["-D", "libfeeder.so"]])
def test_the_library_exports_only_its_own_names(library):
    output = run("nm", "--defined-only", "-j", library[0], BUILD / "lib" / library[1]).stdout
    names = [name for name in output.split() if not name.endswith(":")]
    assert "feeder_next" in names and all(name.startswith("feeder_") for name in names)


def test_ctl_json_equals_python(daemon):
    def answer(*arguments):
        return json.loads(daemon.ctl("--json", *arguments).stdout)

    assert answer("info", "data") == daemon.info()
    assert answer("lookup", "data", "item") == daemon.lookup("item")
    assert answer("status")["datasets"] == daemon.status()["datasets"]
    batch = next(iter(daemon.stream(split="test", batch_size=3, negatives=2)))
    peeked = answer("peek", "data", "split=test", "batch_size=3", "negatives=2")
    assert peeked["columns"] == {name: values.tolist() for name, values in batch.items()}
    rates = answer("bench", "data", "seconds=0.1", "batch_size=10000")
    samples = daemon.stream(batch_size=1).num_samples
    assert rates["samples_per_second"] / rates["batches_per_second"] == pytest.approx(samples)


def test_ctl_text(daemon):
    with daemon.stream(batch_size=33, rank=1, world_size=2):
        rows = [line.split() for line in daemon.ctl("status").stdout.splitlines()]
    (row,) = [row for row in rows if row[:1] == ["1/2"]]
    assert row[1:3] == ["33", "0"]
    assert "num_items: 47\n" in daemon.ctl("info", "data").stdout
    assert "user int32[8]: " in daemon.ctl("peek", "data").stdout
    assert "items int32[8, 100]:\n" in daemon.ctl("peek", "data", "split=test").stdout
    assert "M samples/s" in daemon.ctl("bench", "data", "seconds=0.1").stdout


def test_ctl_keeps_names_as_text_over_many_pages(start, tmp_path):
    names = ["\x1b[31mred\n\u202e", "é", *map(str, range(20_000))]
    (tmp_path / "r.csv").write_text(HEADER + "".join(f'"{name}",1,1,1\n' for name in names))
    daemon = start({"data": keys_for(tmp_path / "r.csv")})
    assert daemon.lookup("user") == names
    assert json.loads(daemon.ctl("--json", "lookup", "data", "user").stdout) == names
    lines = daemon.ctl("lookup", "data", "user").stdout.splitlines()
    assert lines[:2] == ["0\t\\x1b[31mred\\x0a\\u202e", "1\té"] and len(lines) == len(names)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "no command"),
        (["stats"], 2, "the nearest is 'status'"),
        (["lookup", "data"], 2, "name of a lookup"),
        (["peek", "data", "test"], 2, "option=value"),
        (["info", "dta"], 1, "the nearest is 'data'"),
        (["lookup", "data", "users"], 1, "the nearest is 'user'"),
        (["peek", "data", "batch_size=0"], 1, "batch_size must be"),
        (["status", "endpoint=ipc:///nowhere/feederd.sock", "timeout=0.1"], 1, "no answer"),
    ],
)
def test_ctl_exit_status(daemon, arguments, status, message):
    result = daemon.ctl(*arguments)
    assert result.returncode == status and message in result.stderr
