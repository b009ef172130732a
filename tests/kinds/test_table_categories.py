"""The categorical features of tables, and the warning about ids that are left as numbers."""

import json
import random

import numpy as np
import pytest

from models.table import Categories, as_parquet, assert_table, read, table_keys

COLUMNS = ["y", "city", "price", "shop", "size", "tag"]
CATEGORICAL = ["tag", "city", "shop"]


def random_rows(count, seed, variety):
    """Some are full and some nearly empty, so the index has records of both forms."""
    draw = random.Random(seed)
    rows = []
    for _ in range(count):
        features = {
            "city": draw.choice(["NA", "Zürich", "1.234", *(f"c{i}" for i in range(variety))]),
            "price": draw.randrange(100) / 4,
            "shop": 2**24 + draw.randrange(variety),
            "size": draw.randrange(5),
            "tag": f"t{draw.randrange(variety)}",
        }
        share = draw.choice([0.2, 1])
        kept = {name: x if draw.random() < share else None for name, x in features.items()}
        rows.append({"y": draw.randrange(2)} | kept)
    return rows


def as_text(rows, missing=""):
    lines = [[missing if row[name] is None else str(row[name]) for name in COLUMNS] for row in rows]
    return "".join(",".join(line) + "\n" for line in [COLUMNS, *lines]).encode()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def as_named_libsvm(rows):
    lines = []
    for row in rows:
        values = enumerate(row[name] for name in COLUMNS[1:])
        lines.append(" ".join([str(row["y"]), *(f"{i}:{x}" for i, x in values if x is not None)]))
    return "".join(line + "\n" for line in lines).encode()


FORMATS = {
    "csv": (as_text, {}),
    "marked": (lambda rows: as_text(rows, missing="?"), {"missing": "?"}),
    "listed": (as_text, {"label": "y", "features": COLUMNS[1:]}),
    "jsonl": (as_json_lines, {}),
    "parquet": (lambda rows: as_parquet({n: [row[n] for row in rows] for n in COLUMNS}), {}),
    "libsvm": (as_named_libsvm, {"columns": COLUMNS, "format": "libsvm"}),
}
SPLITS = {"train": random_rows(300, 0, variety=20), "valid": random_rows(200, 1, variety=30)}


@pytest.fixture(scope="module")
def formats(start_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("categories")
    datasets = {}
    for name, (write, keys) in FORMATS.items():
        for split, rows in SPLITS.items():
            (folder / f"{name}-{split}").write_bytes(write(rows))
        keys = keys | {"valid_path": folder / f"{name}-valid", "categorical": CATEGORICAL}
        datasets[name] = table_keys(folder / f"{name}-train", **keys)
    return start_for_module(datasets)


@pytest.mark.parametrize("name", FORMATS)
def test_categories_are_fitted_on_train_and_the_same_in_any_format(formats, name):
    model = Categories(SPLITS["train"], CATEGORICAL)
    for split, rows in SPLITS.items():
        assert_table(read(formats, name, split), model.encode(rows, COLUMNS))
    assert {column: formats.lookup(column, name) for column in CATEGORICAL} == model.lookups
    info = formats.info(name)
    assert info["feature_names"] == COLUMNS[1:]
    assert info["categorical"] == [
        {"name": column, "feature": COLUMNS.index(column) - 1, "size": len(values)}
        for column, values in model.lookups.items()
    ]
    assert info["fingerprint"] == formats.fingerprint("csv")
    assert "float32" not in formats.warnings(name)


def test_many_chunks_give_one_numbering_on_any_threads(serve_files):
    rows = random_rows(4000, 2, variety=300)
    rows = [row | {"tag": f"{number // 3:0900}"} for number, row in enumerate(rows)]
    expected = Categories(rows, CATEGORICAL).encode(rows, COLUMNS)
    files = {"data": (as_text(rows), {"categorical": CATEGORICAL})}
    for threads in (1, 4):
        assert_table(read(serve_files(files, table_keys, threads=threads)), expected)


# content, keys, the features
PLACES = {
    "reordered": ("y,a,b,c\n1,x,5,u\n", {"categorical": "A", "features": ["b", "a"]}, [[5, 0]]),
    "only-categories": (
        "c1,c2\nx,u\nz,u\n",
        {"categorical": "c1..c2", "label": "none"},
        [[0, 0], [1, 0]],
    ),
    "after-a-list": (
        '{"y": 1, "v": [7, 8], "a": "x", "b": 9}\n' * 2,
        {"categorical": "a"},
        [[7, 8, 0, 9]] * 2,
    ),
    "spellings": (
        "y,a\n1,7\n1,7.0\n1,8\n",
        {"categorical": "a", "ids": "numbers"},
        [[0], [0], [1]],
    ),
    "decimal-comma": (
        "y;a;b\n1;1.5;2,5\n1;1,5;3\n",
        {"categorical": "a", "decimal": "comma"},
        [[0, 2.5], [1, 3]],
    ),
    "skipped-row": ("y,a,b\n1,x,bad\n1,z,2\n", {"categorical": "a", "bad_rows": "skip"}, [[0, 2]]),
}
# content, keys, a part of the error
FAULTS = {
    "undeclared": ("y,a\n1,2\n1,x\n", {}, "or name the column in 'categorical'"),
    "unknown": ("y,a\n1,x\n", {"categorical": ["a", "b"]}, "no column is named 'b'"),
    "unlisted": ("y,a,b\n1,x,2\n", {"categorical": "a", "features": "b"}, "is not a feature"),
    "label": ("y,a\n1,2\n", {"categorical": "y", "label": "y"}, "is not a feature"),
    "first": ("y,a\n1,2\n", {"categorical": "y"}, "both the label and the categorical"),
    "list": ('{"y": 1, "a": [1]}\n' * 2, {"categorical": "a"}, ":1: the a value is a list"),
    "encoding": (b"y,a\n1,x\n1,\xff\n", {"categorical": "a"}, ":3: the a value"),
    "nameless": ("1 0:1\n", {"categorical": "a"}, "libsvm has no column names"),
}
# content, keys, a part of the warning about rounding or None
ROUNDINGS = {
    "ids": (
        "y,a,b\n1,2,16777216\n1,2,16777217\n",
        {},
        ":3: '16777217' in column 3 ('b') becomes 16777216",
    ),
    "negative": ("1,-9007199254740993\n", {"missing": "?"}, ":1: '-9007199254740993' in column 2"),
    "sparse": ("1 0:1\n1 4:16777219\n", {}, ":2: '16777219' in index 4 becomes 16777220"),
    "typed": (as_parquet({"y": [1, 1], "a": [1, 2**24 + 1]}), {}, "row 2: '16777217' in column 2"),
    "beside-others": ("y,a,b\n1,x,16777217\n", {"categorical": "a"}, "'16777217' in column 3"),
    "exact": (f"1,16777216,16777218,{2**62},{-(2**63)}\n", {}, None),
    "measures": ("1,16777217.5,1.2345678e20,inf\n", {}, None),
    "accepted": ("y,a\n1,16777217\n", {"categorical": []}, None),
}
UNUSED = {"misspelt": ('{"y": 1, "shop": 7}\n' * 2, {"categorical": "shops"})}


@pytest.fixture(scope="module")
def small(serve_files):
    return serve_files(PLACES | FAULTS | ROUNDINGS | UNUSED, table_keys)


@pytest.mark.parametrize("name", PLACES)
def test_a_category_keeps_its_place_among_the_features(small, name):
    assert read(small, name)["features"].tolist() == PLACES[name][2]


@pytest.mark.parametrize("name", FAULTS)
def test_bad_categories_are_explained(small, name):
    assert FAULTS[name][2] in small.error(name)


@pytest.mark.parametrize("name", ROUNDINGS)
def test_an_integer_that_float32_changes_is_warned_of(small, name):
    expected = ROUNDINGS[name][2]
    warnings = small.warnings(name)
    if expected is None:
        assert not warnings
    else:
        assert expected in warnings and "'categorical'" in warnings


def test_a_column_without_a_value_is_warned_of(small):
    assert "'shops' has no value in any training row" in small.warnings("misspelt")


def test_a_partition_can_be_a_category(start, tmp_path):
    for city in ("Oslo", "Rome"):
        (tmp_path / "parts" / f"city={city}").mkdir(parents=True)
        (tmp_path / "parts" / f"city={city}" / "rows.csv").write_text("y,price\n1,5\n")
    keys = table_keys(tmp_path / "parts", label="y", categorical="city")
    daemon = start({"data": keys | {"features": ["city", "price"]}, "unlisted": keys})
    assert np.array_equal(read(daemon)["features"], [[0, 5], [1, 5]])
    assert daemon.lookup("city") == ["Oslo", "Rome"]
    assert "list it in 'features'" in daemon.error("unlisted")
