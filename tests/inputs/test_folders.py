"""Which files of a folder are read, and in what order."""

import json

import pytest

from models.table import read
from support.saving import to_jsonl, to_parquet


def parts(*names):
    """Files of one row each, whose label is their place among the names."""
    return {name: f"{place},1\n" for place, name in enumerate(names)}


def labels_of(daemon, split="train"):
    return read(daemon, split=split)["label"].tolist()


def test_part_order(serve):
    files = parts("m=2/day_09", "m=2/day_9", "m=2/day_10", "m=2/day_a", "m=10/day_1")
    natural = serve(files, "table", part_order="natural", label="none")
    assert read(natural)["features"][:, 0].tolist() == [0, 1, 2, 3, 4]
    files = parts("day_9", "day_10")
    assert "day_10 is read before " in serve(files, "table").warnings()
    settled = serve(files, "table", part_order="bytes")
    assert (labels_of(settled), settled.warnings()) == ([1, 0], "")
    assert serve(parts("09", "10", "10a", "9f"), "table").warnings() == ""


@pytest.mark.parametrize(
    "name", ["README.md", "b.tmp", "a.csv~", "a.csv.bak", "a.csv.query", "a.csv.weight"]
)
def test_a_stray_file_is_skipped_with_a_warning_unless_it_is_meant(serve, name):
    files = parts("a.csv", name)
    for path in (".", "*"):
        daemon = serve(files, "table", path=path)
        assert labels_of(daemon) == [0] and f"{name}: not read" in daemon.warnings()
    assert labels_of(serve(files, "table", path=["a.csv", name])) == [0, 1]
    assert labels_of(serve(parts(name), "table")) == [0]


def test_warnings_about_a_folder_follow_it_through_the_cache(start, tmp_path):
    (tmp_path / "a.csv").write_text("0,1\n")
    daemon = start({"data": {"kind": "table", "path": tmp_path}})
    assert daemon.warnings() == ""
    (tmp_path / "b.partial").write_text("1,1\n")
    daemon.reload()
    assert "b.partial: not read" in daemon.warnings()
    (tmp_path / "b.partial").unlink()
    daemon.reload()
    assert daemon.warnings() == ""


def test_a_file_of_another_key_is_not_read_for_a_folder_too(serve):
    files = parts("a", "test", "valid/1")
    daemon = serve(files, "table", test_path="test", valid_path="valid")
    assert [labels_of(daemon, split) for split in ("train", "valid", "test")] == [[0], [2], [1]]
    assert "test: not read for path, as test_path has it too" in daemon.warnings()
    assert labels_of(serve(files, "table", path="a", test_path="."), "test") == [1, 2]
    assert labels_of(serve(files, "table", valid_path=".")) == [0, 1, 2]
    assert labels_of(serve(files, "table", path=["a", "test"], test_path="test")) == [0, 1]

    files = {"ratings": "user,item\na,1\n", "users": json.dumps(["b", "a"])}
    assert serve(files, user_map="users", holdout="none").lookup("user") == ["b", "a"]


def delta_table(*commits):
    names = ["p=a b/0.parquet", "p=a b/1.parquet", "p=c/2.parquet", "never-committed.parquet"]
    files = {name: to_parquet([{"y": y, "x": 1}]) for y, name in enumerate(names)}
    for number, actions in enumerate(commits):
        files[f"_delta_log/{number:020}.json"] = to_jsonl([{"commitInfo": {}}, *actions])
    return files


ADD = [{"add": {"path": p}} for p in ("p=a%20b/0.parquet", "p=a%20b/1.parquet", "p=c/2.parquet")]
REMOVE = {"remove": {"path": "p=a%20b/0.parquet"}}


def test_a_delta_table_is_its_current_files(serve):
    files = delta_table(ADD[:2], [REMOVE, ADD[2]])
    assert labels_of(serve(files, "table")) == [1, 2]
    assert labels_of(serve(files, "table", path="p=a b")) == [1]
    assert labels_of(serve(files, "table", path="*/*.parquet")) == [1, 2]
    assert labels_of(serve({f"env=a/{n}": c for n, c in files.items()}, "table", path="env=a")) == [
        1,
        2,
    ]
    assert labels_of(serve(delta_table(ADD, [REMOVE], ADD[:1]), "table")) == [0, 1, 2]


def test_tables_whose_current_rows_are_unknown_are_refused(serve):
    def error(files, **keys):
        return serve(files, "table", **keys).error()

    vector = {"add": ADD[0]["add"] | {"deletionVector": {"cardinality": 1}}}
    assert "has a deletion vector" in error(delta_table(ADD, [vector, REMOVE]))
    assert "lists gone, which is missing" in error(delta_table([{"add": {"path": "gone"}}]))
    files = delta_table(ADD, [REMOVE])
    first = f"_delta_log/{0:020}.json"
    assert "damaged _delta_log" in error(files | {first: files[first][:-9]})
    assert "no longer has all" in error(files | {f"_delta_log/{3:020}.checkpoint.parquet": ""})
    mapping = {"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}
    assert "maps its column names" in error(delta_table([mapping, *ADD]))
    del files[first]
    assert "no longer has all of its log" in error(files)
    assert "Hudi" in error(parts("a", ".hoodie/hoodie.properties"))
    assert "Iceberg" in error(parts("data/d=1/a", "metadata/v1.metadata.json"), path="data")


def test_lightgbms_example_is_read_without_its_side_files(public_data, start):
    folder = public_data / "recsys/lightgbm-rank"
    daemon = start({"data": {"kind": "table", "path": folder, "test_path": folder / "*test*"}})
    sizes = {s: (folder / f"rank.{s}.query").read_text().split() for s in ("train", "test")}
    assert daemon.info()["rows"] == {s: sum(map(int, groups)) for s, groups in sizes.items()}
