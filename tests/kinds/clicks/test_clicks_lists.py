"""Click logs with fields of several values."""

import csv
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.clicks import (
    ALL_FIELDS,
    LISTS,
    Log,
    check_against,
    clicks_keys,
    in_order,
    rich_log,
    write_log,
)
from support.programs import ROOT, config_error, run

ROWS = rich_log()
KEYS = ALL_FIELDS | {"lists": LISTS}
CUTS = {
    "data": {"test_rows": 70},
    "rare": {"holdout": "head", "valid_rows": 40, "fit_rows": 90, "min_count": 3},
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    path = write_log(tmp_path_factory.mktemp("lists") / "log", ROWS)
    return {name: clicks_keys(path, **KEYS | keys) for name, keys in CUTS.items()}


@pytest.mark.parametrize("name", CUTS)
def test_lists_equal_the_models(daemon, name):
    model = Log(ROWS, **KEYS | CUTS[name])
    check_against(model, daemon, name)
    tags, rare = (len(model.values[owner]) + 1 for owner in ("tags", "rare"))
    fields = daemon.info(name)["fields"][-5:]
    assert [field["size"] for field in fields] == [tags, rare, 1000, 11, tags]
    assert {field["offset"] for field in fields} == {0}


def test_a_list_can_be_selected_without_its_length(daemon):
    rows = in_order(daemon, select=["list_seen", "list_tags_length"])
    assert rows == [row[6:8] for row in Log(ROWS, **KEYS | CUTS["data"]).rows()]


def test_a_fit_that_ends_between_chunks_is_the_same_on_any_threads(start, tmp_path):
    rows, keys = rich_log(15_000, seed=2), {"categorical": ["rare"], "fit_rows": 4000}
    keys["lists"] = {name: LISTS[name] for name in ("tags", "seen")}
    datasets = {"data": clicks_keys(write_log(tmp_path / "log", rows), **keys)}
    daemons = [start(datasets, threads=threads) for threads in (4, 1)]
    assert daemons[0].info() == daemons[1].info()
    assert in_order(daemons[0]) == Log(rows, **keys).rows()


def test_real_lists_give_the_same_fingerprint_as_text(start, daemon, tmp_path):
    rows = [
        row
        | {
            name: [part.strip() or None for part in row[name].split(spec["separator"])]
            for name, spec in LISTS.items()
        }
        for row in ROWS
    ]
    rows = [row | {"tags": row["tags"] if any(row["tags"]) else None} for row in rows]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "parquet", row_group_size=100)
    (tmp_path / "jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    lists = {name: spec | {"separator": None} for name, spec in LISTS.items()}
    keys = KEYS | CUTS["data"] | {"lists": lists}
    other = start({name: clicks_keys(tmp_path / name, **keys) for name in ("parquet", "jsonl")})
    for name in ("parquet", "jsonl"):
        assert other.info(name)["fingerprint"] == daemon.info()["fingerprint"]


def test_an_exported_encoder_keeps_the_lists_ids(start, daemon, datasets, tmp_path):
    daemon.ctl("export", "data", "--format", "encoder", "--out", tmp_path)
    saved = {"encoder_path": tmp_path / "encoder.json"}
    assert json.loads(saved["encoder_path"].read_text())["version"] == 2
    new_rows = rich_log(100, seed=9)
    new = write_log(tmp_path / "new", new_rows)
    longer = LISTS | {"tags": LISTS["tags"] | {"max_length": 4}}
    later = start(
        {
            "same": datasets["data"] | saved,
            "unlisted": clicks_keys(new, **saved),
            "longer": clicks_keys(new, **KEYS | saved | {"lists": longer}),
        }
    )
    assert later.info("same") == daemon.info()
    assert "'tags' with max_length 3 where the config has" in later.error("longer")
    model = Log(ROWS, **KEYS | CUTS["data"])
    model.splits["train"] = new_rows
    assert in_order(later, "unlisted") == model.rows()

    with new.open() as rows:
        script = ROOT / "docs/examples/serving_encoder.py"
        printed = run(sys.executable, script, saved["encoder_path"], stdin=rows).stdout
    for line, row in zip(printed.splitlines(), new_rows, strict=True):
        encoded = json.loads(line)
        assert all(encoded[f"list_{name}"] == model.ids(row, name) for name in LISTS)


def test_paddle_warns_that_it_leaves_lists_out(daemon, tmp_path):
    result = daemon.ctl("export", "data", "--format", "paddle", "--out", tmp_path)
    assert result.returncode == 0 and "no place for the list 'seen'" in result.stderr


def test_the_order_of_the_lists_is_part_of_the_caches_key(start, datasets):
    orders = {"a": ("tags", "words"), "b": ("words", "tags")}
    maps = {name: {column: LISTS[column] for column in order} for name, order in orders.items()}
    path = datasets["data"]["path"]
    daemon = start({name: clicks_keys(path, lists=lists) for name, lists in maps.items()})
    for name, lists in maps.items():
        assert in_order(daemon, name) == Log(ROWS, lists=lists).rows()


def test_overlap_tells_lists_apart(start, tmp_path):
    (tmp_path / "log").write_text("click,a,b\n1,x|y,z\n")
    (tmp_path / "test").write_text("click,a,b\n1,x,y|z\n1,x|y,z\n1,y|x,z\n")
    lists = dict.fromkeys("ab", LISTS["tags"])
    daemon = start(
        {"data": clicks_keys(tmp_path / "log", lists=lists, test_path=tmp_path / "test")}
    )
    assert daemon.info()["overlap"] == 1


def test_the_genres_of_movielens(start, public_data, tmp_path):
    path = public_data / "recsys/recbole-ml-100k/ml-100k.item"
    with path.open(encoding="utf-8") as file:
        records = list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]
    rows = [{"click": "0", "genres": record[-1]} for record in records]
    keys = {"lists": {"genres": {"separator": " ", "max_length": 4}}}
    daemon = start({"data": clicks_keys(write_log(tmp_path / "log", rows), **keys)})
    check_against(Log(rows, **keys), daemon)


def one_list(separator="|", **keys):
    return {"lists": {"x": {"separator": separator, "max_length": 3}}} | keys


TINY = {
    "missing": ("click,x\n0,a/?/b\n0,N/A\n", one_list("/", missing=["?", "N/A"])),
    "numbers": ("click;x\n0;7.0,007,1\n0;1,234\n", one_list(",", ids="numbers", decimal="point")),
    "whole": ('{"click": 0, "x": [5, 6]}\n{"click": 0, "x": 6}\n{"click": 0}\n', one_list()),
    "empty": ("click,x\n0,\n0,||\n", one_list()),
    "skips": (b"click,x\n0,a|b|\xe9\n0,b\n", one_list(bad_rows="skip")),
    "brackets": ('click,x\n0,"[1, 2]"\n', one_list(",")),
}
BAD = {
    "text": ("click,x\n0,\n0,a|b\n", one_list(None, bad_rows="skip"), "text:3: the x value 'a|b'"),
    "latin": (b"click,x\n0,a|\xe9\n", one_list(), "latin:2: the x value"),
    "object": ('{"click": 0, "x": [{"a": 1}]}\n', one_list(), "object:1: the x value is"),
    "absent": ("click,y\n0,a\n", one_list(), "the key 'lists'"),
}


@pytest.fixture(scope="module")
def tiny(serve_files):
    return serve_files(TINY | BAD, clicks_keys)


def values_of(daemon, name):
    names = daemon.lookup("x", name)
    return [[names[id] for id in ids[:length]] for *_, ids, length in in_order(daemon, name)]


def test_the_input_keys_apply_to_each_value(tiny):
    assert values_of(tiny, "missing") == [["a", "b"], []]
    assert values_of(tiny, "numbers") == [["7", "7", "1"], ["1", "234"]]
    assert values_of(tiny, "whole") == [["5", "6"], ["6"], []]
    assert values_of(tiny, "empty") == [[], []]
    assert values_of(tiny, "skips") == [["b"]]


def test_a_list_that_was_saved_as_text_is_warned_of(tiny):
    assert "brackets:2: the brackets of the x value" in tiny.info("brackets")["warnings"][0]


@pytest.mark.parametrize("name", BAD)
def test_a_bad_list_is_explained(tiny, name):
    assert BAD[name][2] in tiny.error(name)


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ("[a]", "lists must be a map"),
        ("{a: 5}", "the list 'a' must be a map such as"),
        ("{a: {separator: x}}", "6: dataset 'x': the list 'a': the key 'max_length' is required"),
        ("{a: {max_length: 2, seperator: x}}", "the nearest is 'separator'"),
        ("{a: {max_length: 2, size: 5, share: c}}", "size and share both"),
        ("{a: {max_length: 2, share: a}}", "there is no field 'a' to share"),
        ("{c: {max_length: 2}}", "also under categorical"),
        ("{a: {max_length: 2}, a_length: {max_length: 2}}", "both make the column list_a_length"),
        ("{a1..a300: {max_length: 2}}", "more than 256 lists"),
        ("{a1..a2: {max_length: 40000}}", "sum to 80000"),
    ],
)
def test_wrong_lists_are_refused_before_any_reading(lists, message):
    config = f"datasets:\n x:\n  kind: clicks\n  path: log\n  categorical: c\n  lists: {lists}\n"
    assert message in config_error(config)
