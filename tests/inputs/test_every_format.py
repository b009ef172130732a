"""The same records give the same dataset in every format, for every kind and with every key."""

import datetime
import random
import re

import numpy as np
import pyarrow as pa
import pytest

from models.table import read
from support.saving import FORMATS, NESTING_FORMATS, dump, to_csv, to_parquet

every_format = pytest.mark.parametrize("save", FORMATS.values(), ids=FORMATS)
nesting_format = pytest.mark.parametrize("save", NESTING_FORMATS.values(), ids=NESTING_FORMATS)

RANDOM = random.Random(0)
RECORDS = [
    {
        "label": RANDOM.randrange(2),
        "user": f'é"\\{RANDOM.randrange(40)}\U0001f600',
        "item": RANDOM.randrange(90),
        "time": 1_600_000_000 + RANDOM.randrange(10**6),
        "price": RANDOM.choice([None, RANDOM.random(), -1e-7, 3.0]),
        "text": RANDOM.choice(["nan", "null", "a, b\n{c}", "[d"]) + f" {number % 50}",
    }
    for number in range(300)
]
KINDS = {
    "interactions": {},
    "triples": {"head": "user", "relation": "label", "tail": "item"},
    "clicks": {"categorical": ["user", "item", "price"], "dense": ["time", "price"]},
    "pairs": {"text": ["text", "price"], "category": "user", "id": "time"},
    "table": {"label": "label", "features": ["price", "item"]},
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_has_one_fingerprint(serve_files, kind):
    files = {name: (save(RECORDS), KINDS[kind]) for name, save in FORMATS.items()}
    daemon = serve_files(files, lambda path, **keys: {"kind": kind, "path": path} | keys)
    assert len({daemon.fingerprint(name) for name in FORMATS}) == 1
    without_paths = (re.sub(r"/\S+", "", daemon.warnings(name)) for name in FORMATS)
    assert len(set(without_paths)) == 1


@every_format
def test_missing_markers_match_text_and_any_spelling_of_a_number(serve, save):
    rows = [(1, "?", -999.0, "?"), (0, "2.5", 4.0, "a"), (1, "N/A", -99.0, "")]
    records = [dict(zip(["label", "x", "y", "site"], row, strict=True)) for row in rows]
    missing = {"missing": ["?", "N/A", "-999"]}
    table = read(serve(save(records), "table", features=["x", "y"], **missing))
    np.testing.assert_array_equal(table["features"], [[np.nan, np.nan], [2.5, 4], [np.nan, -99]])
    keys = {"categorical": ["site"], "dense": ["x", "y"]}
    clean = serve("label,x,y,site\n1,,,\n0,2.5,4,a\n1,,-99,\n", "clicks", **keys)
    assert serve(save(records), "clicks", **keys, **missing).fingerprint() == clean.fingerprint()


def test_missing_markers_in_sparse_rows_and_in_a_first_row_without_a_header(serve):
    for content in ("1 0:? 1:2\n0 0:3 1:?\n", "1,?,2\n0,3,?\n"):
        table = read(serve(content, "table", missing="?"))
        np.testing.assert_array_equal(table["features"], [[np.nan, 2], [3, np.nan]])


@every_format
def test_labels_number_the_classes_of_each_kind(serve, save):
    records = [{"y": y, "x": x} for x, y in enumerate(["yes", "no", "no", "yes"])]
    keys = {"label": "y", "labels": ["no", "yes"]}
    table = serve(save(records), "table", **keys)
    assert read(table)["label"].tolist() == [1, 0, 0, 1]
    assert table.info()["labels"] == ["no", "yes"]
    (batch,) = serve(save(records), "clicks", dense="x", **keys).stream(batch_size=4, shuffle=False)
    assert batch["label"].tolist() == [1, 0, 0, 1]
    pairs = serve(save(records), "pairs", text="x", category="y", labels=["yes", "unused", "no"])
    (batch,) = pairs.stream(batch_size=4, shape="items", shuffle=False)
    assert batch["category"].tolist() == [0, 2, 2, 0]
    assert pairs.lookup("category") == ["yes", "unused", "no"]
    error = serve(save(records), "table", label="y", labels=["yes", "No"]).error()
    assert "the label 'no' is not in 'labels'" in error


@every_format
@pytest.mark.parametrize(
    ("values", "labels"), [([1.0, -1.0], ["-1", "+1"]), ([True, False], ["false", "true"])]
)
def test_labels_match_any_spelling_of_their_value(serve, save, values, labels):
    daemon = serve(save([{"y": y, "x": 5} for y in values]), "table", label="y", labels=labels)
    assert read(daemon)["label"].tolist() == [1, 0]


def test_labels_in_libsvm_and_in_a_first_row_without_a_header(serve):
    assert read(serve("+1 0:2\n-1 0:3\n", "table", labels=["-1", "1"]))["label"].tolist() == [1, 0]
    assert read(serve("b,2\na,3\n", "table", labels=["a", "b"]))["label"].tolist() == [1, 0]


def test_numbered_categories_in_bytewise_order_are_warned_of(serve):
    def warnings(count, **keys):
        texts = "text,y\n" + "".join(f"word {i},{i // 2}\n" for i in range(2 * count))
        return serve(texts, "pairs", text="text", category="y", **keys).warnings()

    assert "so '2' has the id 4; list them in 'labels'" in warnings(12)
    assert warnings(10) == warnings(12, labels=list(map(str, range(12)))) == ""


ID_KINDS = {
    "interactions": {"user": "a", "item": "b", "holdout": "none"},
    "triples": {"head": "a", "relation": "label", "tail": "b"},
    "clicks": {"categorical": ["a"], "hashed": {"b": 50}, "crossed": {"a*b": 50}},
    "pairs": {"text": "label", "category": "a", "id": "b"},
}


@pytest.mark.parametrize("kind", ID_KINDS)
@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet"])
def test_ids_that_went_through_floats_are_warned_of_and_can_be_numbers(serve, name, kind):
    def parts(number):
        first = [{"label": 0, "a": 7, "b": 8}, {"label": 0, "a": 9, "b": 7}]
        second = [{"label": 1, "a": number(7), "b": number(9)}]
        return {"0": FORMATS[name](first), "1": FORMATS[name](second)}

    keys = ID_KINDS[kind]
    whole = serve(parts(int), kind, **keys)
    assert "floats" not in whole.warnings()
    assert serve(parts(float), kind, ids="numbers", **keys).fingerprint() == whole.fingerprint()
    assert "spelt as floats, such as 7.0 in " in serve(parts(float), kind, **keys).warnings()
    as_text = serve(parts(float), kind, ids="text", **keys)
    assert as_text.fingerprint() != whole.fingerprint() and "floats" not in as_text.warnings()


def test_what_ids_as_numbers_changes(serve):
    users = ["007", "+7", "7.00", "0.7e1", "1e+3", "12e3", "7.5", "nan", "null", "9" * 30, "-0"]
    content = "user,item\n" + "".join(f"{user},1\n" for user in users)
    daemon = serve(content, holdout="none", ids="numbers", repeats="first")
    assert daemon.lookup("user") == ["7", "1000", "12e3", "7.5", "nan", "null", "9" * 30, "0"]
    assert daemon.warnings() == ""


@pytest.mark.parametrize(
    "content",
    [
        "user,item\n1.2345678901234568e+18,1\n",
        "user,item\n9007199254740993.0,1\n",
        to_parquet(pa.table({"user": pa.array([2.0**24], pa.float32()), "item": [1]})),
    ],
    ids=["exponent", "point", "float32"],
)
def test_a_float_that_may_have_lost_digits_is_no_id(serve, content):
    assert "may have lost digits" in serve(content, holdout="none", ids="numbers").error()


@pytest.mark.parametrize("saved", ['["5.0", "4.0"]', "5.0,0.0\n4.0,1.0\n"])
def test_ids_as_numbers_applies_to_maps_and_published_test_sets(serve, saved):
    files = {"r": "user,item\n4,1\n5,2\n5,1\n", "map": saved, "test": "(5.0,1.0)\t2.0\n"}
    keys = {"path": "r", "user_map": "map", "test_negatives_path": "test", "ids": "numbers"}
    daemon = serve(files, **keys)
    assert (daemon.lookup("user"), daemon.lookup("item")) == (["5", "4"], ["1", "2"])
    assert daemon.info()["rows"] == {"train": 2, "test": 1}


def test_a_map_whose_ids_are_floats_says_so(serve):
    files = {"r": "user,item\na,1\n", "map": "a,0.0\nb,1.0\nc,2.0\n"}
    error = serve(files, path="r", user_map="map", holdout="none").error()
    assert "write the ids of user_map without a decimal point" in error


@every_format
@pytest.mark.parametrize("word", ["\\N", "NULL", "NA", "<NA>"])
def test_a_word_for_null_is_warned_of_as_an_id(serve, save, word):
    content = save([{"user": user, "item": "i"} for user in ("a", word, "b")])
    daemon = serve(content, holdout="none")
    assert f"the user '{word}' is read as an id" in daemon.warnings()
    assert serve(content, holdout="none", missing=[]).info() == daemon.info() | {"warnings": []}
    skipping = serve(content, holdout="none", missing=word, bad_rows="skip")
    assert skipping.lookup("user") == ["a", "b"]


@every_format
def test_times_in_two_units_are_warned_of(serve, save):
    def warnings(*times):
        files = {str(i): save([{"user": 1, "item": i, "time": t}]) for i, t in enumerate(times)}
        return serve(files, holdout="none").warnings()

    mixed = warnings(1_700_000_000_000_000, 1_700_000_001_000)
    assert "/0 looks like microseconds" in mixed and "/1 like milliseconds" in mixed
    assert warnings(1_700_000_000_000, 5, 900_000_000_000) == ""


def hours_of(daemon):
    (batch,) = daemon.stream(batch_size=3, shuffle=False)
    return batch["deep"][:, 0].tolist()


def test_the_hour_of_full_dates_is_that_in_utc(serve):
    texts = ["2024-03-05 14:32:10", "1969-12-31T23:59:59.5", "2024-03-05T01:00+02:00"]
    as_text = to_csv([{"click": 1, "at": text} for text in texts])
    assert hours_of(serve(as_text, "clicks", hour="at")) == [14, 23, 23]
    times = [datetime.datetime.fromisoformat(text) for text in texts]
    typed = pa.table({"click": [1] * 3, "at": pa.array(times, pa.timestamp("ms", "UTC"))})
    assert hours_of(serve(to_parquet(typed), "clicks", hour="at")) == [14, 23, 23]
    for text in ("2024-03-05", "1709649130"):
        assert "is not a time" in serve(f"click,at\n1,{text}\n", "clicks", hour="at").error()


@every_format
def test_a_named_column_that_is_not_read_must_still_be_there(serve, save):
    assert "no column is named 'nope'" in serve(save(RECORDS), rating="nope").warnings()
    assert serve(save(RECORDS), rating="price", label="label", repeats="first").warnings() == ""


# Lists and nested fields


@nesting_format
def test_lists_of_one_length_are_features(serve, save):
    vectors = [None, [0.5, None, 2], [1, 2, 3]]
    daemon = serve(save([{"y": 1, "v": v, "z": 9} for v in vectors]), "table")
    flat = serve("1,,,,9\n1,0.5,,2,9\n1,1,2,3,9\n", "table")
    assert daemon.fingerprint() == flat.fingerprint()
    assert daemon.info()["feature_names"] == ["v[0]", "v[1]", "v[2]", "z"]


@nesting_format
def test_a_list_of_another_length_is_a_bad_row_even_in_another_file(serve, save):
    files = {
        "0": save([{"y": 1, "a": [1, 2], "b": [3]}]),
        "1": save([{"y": 1, "a": [1], "b": [2, 3]}]),
    }
    assert "column 2 ('a') is not a list of 2 values" in serve(files, "table").error()
    assert serve(files, "table", bad_rows="skip").info()["bad_rows"] == 1


@nesting_format
def test_lists_of_items_make_a_row_each(serve, save):
    records = [
        {"user": "a", "item": [3, 1, 2], "time": [30, 10, 20], "rating": 5},
        {"user": "b", "item": [], "time": [], "rating": 5},
        {"user": "c", "item": [1, None], "time": [1, 2], "rating": 5},
        {"user": "d", "item": [1], "time": [1, 2], "rating": 5},
        {"user": "e", "item": [4], "time": [1], "rating": 1},
    ]
    daemon = serve(save(records), min_rating=3, bad_rows="skip")
    flat = serve("user,item,time\na,3,30\na,1,10\na,2,20\n")
    assert (daemon.fingerprint(), daemon.info()["bad_rows"]) == (flat.fingerprint(), 2)
    assert "the item is a list of 1, and the time a list of 2" in daemon.warnings()


def test_recboles_lists_make_a_row_each_and_pythons_are_warned_of(serve):
    content = "user_id:token\titem_id:token_seq\ttimestamp:float_seq\na\t3 1  2\t30 10 20\nb\t\t\n"
    flat = serve("user,item,time\na,3,30\na,1,10\na,2,20\n")
    assert serve(content).fingerprint() == flat.fingerprint()
    daemon = serve(to_csv([{"user": "a", "item": [1, 2]}]), holdout="none")
    assert "the item '[1, 2]' looks like a list" in daemon.warnings()


@nesting_format
def test_a_text_may_be_a_list_and_a_user_may_not(serve, save):
    content = save([{"t": ["a b", "c"], "y": "p"}, {"t": None, "y": "p"}, {"t": ["d"], "y": "q"}])
    flat = serve("t,y\na b c,p\n,p\nd,q\n", "pairs", text="t", category="y")
    assert serve(content, "pairs", text="t", category="y").fingerprint() == flat.fingerprint()
    assert "the user is a list" in serve(content, user="t", item="y", holdout="none").error()
    assert "is a list" in serve(content, "clicks", label="y", categorical="t").error()


@nesting_format
def test_nested_fields_and_lists_of_any_length(tmp_path, save):
    generator = random.Random(1)
    lists = [[f"é{i}"] * generator.choice([0, 1, 9]) for i in range(30_000)]
    records = [
        {"a": None if i % 7 == 3 else {"b": {"c": i}, "d": items}} for i, items in enumerate(lists)
    ]
    content = save(records)
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    expected = [["", []] if i % 7 == 3 else [str(i), items] for i, items in enumerate(lists)]
    assert dump(tmp_path / "file", "A.b.c", "a.d[]") == expected


# Partitions


@every_format
def test_partitions_are_columns(serve, save):
    files = {
        "shop=a%2Fb/dt=2024-01-01/part": save([{"item": 1}, {"item": 2}]),
        "shop=a%2Fb/dt=2023-01-01 10%3A00/part": save([{"item": 3}]),
        "shop=ignored/dt=2025-01-01/part": save([{"item": 1, "shop": "c"}]),
    }
    rows = "a/b,3,2023-01-01 10:00\na/b,1,2024-01-01\na/b,2,2024-01-01\nc,1,2025-01-01\n"
    flat = serve("user,item,time\n" + rows)
    assert serve(files, user="shop", time="dt").fingerprint() == flat.fingerprint()


@every_format
def test_a_table_reads_only_the_partitions_that_it_names(serve, save):
    files = {
        "y=1/n=5/part": save([{"x": 2, "z": 0}]),
        "y=0/n=__HIVE_DEFAULT_PARTITION__/part": save([{"x": 3, "z": 0}]),
    }
    assert serve(files, "table", label="y").info()["feature_names"] == ["x", "z"]
    table = read(serve(files, "table", label="y", features=["n", "x"]))
    assert table["label"].tolist() == [0, 1]
    np.testing.assert_array_equal(table["features"], [[np.nan, 3], [5, 2]])
    assert "a partition column" in serve(files, "table").warnings()


def test_partitions_join_rows_without_names(serve):
    table = read(serve({"y=5/part": "1,2\n"}, "table", label="y"))
    assert (table["label"].tolist(), table["features"].tolist()) == ([5], [[1, 2]])
    keys = {"columns": ["y", "a", "b"], "features": ["n", "b"], "label": "y"}
    assert read(serve({"n=5/part": "1 1:2\n"}, "table", **keys))["features"].tolist() == [[5, 2]]


def test_a_files_own_header_comes_before_a_partition(serve):
    table = read(serve({"_p=1/y=5/part": "2020,2021,y\n1,2,3\n"}, "table", label="y"))
    assert (table["label"].tolist(), table["features"].tolist()) == ([3], [[1, 2]])


def test_a_folder_does_not_become_an_optional_column_by_chance(serve):
    parts = ["user,item\na,1\n", "user,item\na,2\n"]
    by_chance = serve({"time=b/part": parts[0], "time=c/part": parts[1]}, holdout="none")
    assert by_chance.info() == serve({"0": parts[0], "1": parts[1]}, holdout="none").info()
