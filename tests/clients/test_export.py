"""feederctl export, and what is done with its files."""

import json
import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

from models.clicks import ALL_FIELDS, Log, clicks_keys, synthetic_log, write_log
from support.batches import all_rows
from support.programs import BUILD, ROOT, run, wait_for
from support.ratings import keys_for

ROWS, NEW_ROWS = synthetic_log(), synthetic_log(200, seed=5)
KEYS = ALL_FIELDS | {"test_rows": 50}
MODEL = Log(ROWS, **KEYS)
PADDLE_FILES = ["data.meta.txt", "infer.txt", "test.txt", "train.txt"]
# An export of the first version, which must always load.
SAVED = {
    "format": "feederd-encoder",
    "version": 1,
    "dense": ["count"],
    "dense_transform": "none",
    "fields": [
        {"name": "site", "type": "categorical", "offset": 0, "size": 3, "values": ["b", ""]},
        {"name": "price", "type": "bucketized", "offset": 3, "size": 3, "bounds": [0, 8.0]},
        {"name": "user*site", "type": "crossed", "offset": 0, "size": 11},
    ],
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory, ratings):
    folder = tmp_path_factory.mktemp("export")
    log, infer = write_log(folder / "log", ROWS), write_log(folder / "infer", NEW_ROWS, ["click"])
    return {
        "data": clicks_keys(log, **KEYS),
        "with-infer": clicks_keys(log, infer_path=infer, **KEYS),
        "ratings": keys_for(ratings),
    }


def export(daemon, form, folder, *options, dataset="data"):
    return daemon.ctl("export", dataset, "--format", form, "--out", folder, *options)


def paddle_text(records, labelled=True):
    lines = []
    for record in records:
        deep, wide, _ = MODEL.encode(record)
        cells = [" ".join(map(str, deep)), " ".join(f"{id}:1" for id in wide)]
        lines.append("\t".join(cells + [record.get("click")] * labelled) + "\n")
    return "".join(lines)


@pytest.mark.parametrize(("name", "infer"), [("data", ROWS[-50:]), ("with-infer", NEW_ROWS)])
def test_paddle_has_the_layout_of_its_example(daemon, tmp_path, monkeypatch, name, infer):
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setenv("RANK", "3")
    result = export(daemon, "paddle", tmp_path / "a/b", dataset=name)
    assert result.returncode == 0 and "no place for dense features" in result.stderr
    deep, wide = (sum(sizes) + 1 for sizes in MODEL.sizes.values())
    assert {path.name: path.read_text() for path in (tmp_path / "a/b").iterdir()} == {
        "train.txt": paddle_text(ROWS[:-50]),
        "test.txt": paddle_text(ROWS[-50:]),
        "infer.txt": paddle_text(infer, labelled=False),
        "data.meta.txt": f"dnn_input_dim: {deep}\nlr_input_dim: {wide}",
    }
    assert os.listdir(tmp_path / "a") == ["b"]


def test_options_are_for_train_and_other_files_in_the_folder_stay(daemon, tmp_path):
    assert export(daemon, "encoder", tmp_path).stdout == f"{tmp_path}/encoder.json\n"
    result = export(daemon, "paddle", tmp_path, "keep_negatives=0.01", "shuffle=true", "--json")
    assert sorted(json.loads(result.stdout)["files"]) == PADDLE_FILES
    assert sorted(os.listdir(tmp_path)) == sorted([*PADDLE_FILES, "encoder.json"])
    assert (tmp_path / "train.txt").read_text().count("\t0\n") == 4
    assert (tmp_path / "test.txt").read_text() == paddle_text(ROWS[-50:])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("data --format padle --out OUT", 2, "the nearest is 'paddle'"),
        ("data --format paddle", 2, "needs --format and --out"),
        ("ratings --format paddle --out OUT", 1, "is for clicks, and dataset 'ratings'"),
        ("data --format paddle --out OUT offsets=false", 1, "sets offsets=true itself"),
        ("data --format paddle --out OUT layout=jagged", 1, "leave out layout"),
        ("data --format paddle --out OUT select=label", 1, "leave out select"),
        ("data --format paddle --out OUT negatives=1", 1, "unknown option 'negatives'"),
        ("data --format encoder --out OUT seed=1", 1, "takes no option"),
        ("data --format encoder --out /dev/null", 1, "is not a folder"),
    ],
)
def test_a_refused_export_leaves_nothing(daemon, tmp_path, arguments, status, message):
    result = daemon.ctl("export", *arguments.replace("OUT", str(tmp_path / "out")).split())
    assert (result.returncode, os.listdir(tmp_path)) == (status, []) and message in result.stderr


@pytest.mark.parametrize("folder", [".", "new", "new/parents/too"])
def test_an_export_that_cannot_be_written_changes_nothing(daemon, tmp_path, folder):
    before = dict.fromkeys(("train.txt", "data.meta.txt"), "dnn_input_dim: 1")
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    result = run(
        *(BUILD / "bin/feederctl", "-e", daemon.endpoint, "export", "with-infer"),
        *("--format", "paddle", "--out", tmp_path / folder, "keep_negatives=0.01"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
    )
    assert result.returncode == 1 and "infer.txt: File too large" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before


def test_missing_parents_are_made_only_for_an_export_that_succeeds(daemon, tmp_path):
    assert export(daemon, "encoder", tmp_path / "a/b" / ("c" * 300)).returncode == 1
    assert os.listdir(tmp_path) == []
    assert export(daemon, "encoder", tmp_path / "a/b/c").returncode == 0
    assert os.listdir(tmp_path) == ["a"] and os.listdir(tmp_path / "a/b/c") == ["encoder.json"]


def test_an_export_replaces_only_an_earlier_export(daemon, tmp_path):
    """Criteo's own file is called train.txt."""
    (tmp_path / "train.txt").write_text("the source")
    result = export(daemon, "paddle", tmp_path)
    assert result.returncode == 1 and "is not from an earlier export" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the source"]
    for name in ("data", "with-infer"):
        assert export(daemon, "paddle", f"{tmp_path}/out/.", dataset=name).returncode == 0
    assert (tmp_path / "out/infer.txt").read_text() == paddle_text(NEW_ROWS, labelled=False)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "the daemon dies"])
def test_an_interrupted_export_leaves_nothing(start, tmp_path, ending):
    (tmp_path / "log").write_text("click,x\n" + "0,a\n" * 300_000)
    keys = {"crossed": {"*".join("x" * n): 10**7 for n in range(2, 14)}}
    daemon = start({"data": clicks_keys(tmp_path / "log", **keys)})
    command = [BUILD / "bin/feederctl", "-e", daemon.endpoint, "export", "data", "timeout=1"]
    command += ["--format", "paddle", "--out", tmp_path / "out", "batch_size=1"]
    # A shell's background jobs inherit an ignored SIGINT.
    with subprocess.Popen(["env", "--default-signal", *command], stderr=subprocess.PIPE) as process:
        wait_for(lambda: list(tmp_path.glob(".feederctl-*/train.txt")))
        if isinstance(ending, str):
            daemon.kill()
        else:
            process.send_signal(ending)
        assert process.wait(20) == 1
    assert os.listdir(tmp_path) == ["log"]


def test_the_serving_encoder_reproduces_the_batches(daemon, datasets, tmp_path):
    export(daemon, "encoder", tmp_path)
    with open(datasets["with-infer"]["infer_path"]) as rows:
        script = ROOT / "docs/examples/serving_encoder.py"
        printed = run(sys.executable, script, tmp_path / "encoder.json", stdin=rows).stdout
    encoded = [json.loads(line) for line in printed.splitlines()]
    (batch,) = daemon.stream("with-infer", split="infer", batch_size=len(NEW_ROWS))
    for name in ("deep", "wide", "dense"):
        assert np.array_equal(
            np.array([row[name] for row in encoded], batch[name].dtype), batch[name]
        )


def test_with_encoder_path_new_data_keeps_the_old_ids(start, daemon, datasets, tmp_path):
    export(daemon, "encoder", tmp_path)
    saved, new = {"encoder_path": tmp_path / "encoder.json"}, write_log(tmp_path / "new", NEW_ROWS)
    later = start(
        {
            "listed": clicks_keys(new, **ALL_FIELDS | saved),
            "unlisted": clicks_keys(new, **saved),
            "same": datasets["data"] | saved,
            "refitted": clicks_keys(new, **ALL_FIELDS),
        }
    )
    for name in ("listed", "unlisted", "refitted"):
        rows = [row[:3] for row in all_rows(later.stream(name, batch_size=64, shuffle=False))]
        assert (rows == list(map(MODEL.encode, NEW_ROWS))) == (name != "refitted")
    assert later.info("same") == daemon.info()


def changed(place, **changes):
    fields = [field | changes if i == place else field for i, field in enumerate(SAVED["fields"])]
    return SAVED | {"fields": fields}


ENCODERS = {
    "first-version": (SAVED, {}, None),
    "cut-short": (json.dumps(SAVED, indent=1)[:70], {}, "cut-short:6: not valid JSON"),
    "other-json": ([1], {}, "this is not an encoder"),
    "later": (SAVED | {"version": 3}, {}, "upgrade feederd"),
    "size": (changed(0, size=9), {}, "field 1: its size is not"),
    "twice": (changed(0, values=["a", "a"]), {}, "a value is there twice"),
    "offset": (changed(1, offset=4), {}, "field 2: its offset"),
    "bounds": (changed(1, bounds=[2, 1]), {}, "its bounds"),
    "order": (changed(2, type="hour"), {}, "out of order"),
    "no-ids": (changed(2, size=0), {}, "its size is impossible"),
    "other-fields": (
        SAVED,
        {"categorical": ["site"], "bucketized": {"price": 3}},
        "it has bucketized 'price' of size 2 where the config has bucketized 'price' of size 3",
    ),
    "other-transform": (SAVED, {"dense_transform": "log1p"}, "it has dense_transform: none"),
}


def test_encoders_are_checked(start, tmp_path):
    (tmp_path / "log").write_text("click,user,site,price,count\n1,u,,4,2\n")
    datasets = {}
    for name, (saved, keys, _) in ENCODERS.items():
        (tmp_path / name).write_text(saved if isinstance(saved, str) else json.dumps(saved))
        datasets[name] = clicks_keys(tmp_path / "log", encoder_path=tmp_path / name, **keys)
    daemon = start(datasets)
    (row,) = all_rows(daemon.stream("first-version", batch_size=1))
    assert (row[0], row[2]) == ((2, 4), (2,))
    for name, (*_, message) in ENCODERS.items():
        assert not message or message in daemon.error(name)
