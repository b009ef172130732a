"""Parquet's types against pyarrow, and interactions from formats other than delimited text."""

import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.interactions import synthetic_rows
from models.table import as_libsvm, as_parquet, as_recordio, read, table_keys
from support.ratings import HEADER, keys_for

D, DAY = decimal.Decimal, datetime.date
MOMENTS = [
    datetime.datetime(2024, 2, 29, 1, 2, 3),
    None,
    datetime.datetime(1969, 12, 31, 23, 59, 58),
]
TYPES = {
    **{
        name: pa.array([np.iinfo(name).min, None, np.iinfo(name).max], name)
        for name in [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    },
    "half": pa.array(np.array([6e-8, np.nan, -65504], np.float16)),
    "float": pa.array([3.1, None, -np.inf], pa.float32()),
    "double": pa.array([0.1, np.nan, 7.0]),
    "decimal": pa.array([D("-0.05"), None, D("12345678901234567890123.40")], pa.decimal128(30, 2)),
    "decimal256": pa.array([D(-(2**64)), None, D(0)], pa.decimal256(50, 0)),
    "bool": pa.array([True, None, False]),
    "string": pa.array(["1.5", None, "007"]),
    "large_string": pa.array(["1e3", None, "-2"], pa.large_string()),
    "string_view": pa.array(["0.12345678901234567", None, "4"], pa.string_view()),
    "binary": pa.array([b"12", None, b"3"]),
    "dictionary": pa.array(["8", None, "9"]).dictionary_encode(),
    **{unit: pa.array(MOMENTS, pa.timestamp(unit, "UTC")) for unit in ("s", "ms", "us", "ns")},
    "date": pa.array([DAY(1970, 1, 3), None, DAY(1969, 12, 31)]),
}


def as_number(value):
    if isinstance(value, datetime.date):
        micros = int(np.datetime64(str(value).removesuffix("+00:00"), "us").astype(int))
        return micros / 10**6 if micros % 10**6 else micros // 10**6
    return np.nan if value is None else value


def as_floats(column):
    return np.array([float(as_number(value)) for value in column.to_pylist()]).astype(np.float32)


def test_every_type_is_a_feature(serve_files):
    columns = TYPES | {"null": pa.nulls(3)}
    daemon = serve_files({"data": (as_parquet(columns), {"label": "none"})}, table_keys)
    for name, ours in zip(columns, read(daemon)["features"].T, strict=True):
        np.testing.assert_array_equal(ours, as_floats(columns[name]), name)


def test_every_type_is_an_id_as_it_would_be_written(serve_files):
    content, common = as_parquet(TYPES), {"holdout": "none", "bad_rows": "skip", "item": "int8"}
    daemon = serve_files({name: (content, common | {"user": name}) for name in TYPES}, keys_for)
    spelt = {"bool": ["1", "0"], "float": ["3.1", "-inf"], "binary": ["12", "3"]}
    for name in TYPES.keys() - {"half"}:
        expected = [str(as_number(value)) for value in TYPES[name].to_pylist()[::2]]
        assert daemon.lookup("user", name) == spelt.get(name, expected)


def test_interactions_have_one_fingerprint_in_any_format(serve_files):
    rows = np.array([(r, int(u[1:]), int(i[1:]), t) for u, i, r, t in synthetic_rows()])
    ratings, users, items, times = rows.T
    text = HEADER + "".join(f"{u},{i},{r}.1,{t}\n" for r, u, i, t in rows)
    typed = {
        "movieId": pa.array(map(str, items)).dictionary_encode(),
        "user_id": users.astype(np.uint16),
        "time": pa.array(times, pa.timestamp("ms")),
        "rating": np.float32(ratings + 0.1),
    }
    listed = {"columns": ["rating", "user", "item", "timestamp"], "min_rating": 3}
    files = {
        "csv": (text, {"min_rating": 3.1}),
        "parquet": (as_parquet(typed), {"min_rating": 3.1}),
        "libsvm": (as_libsvm(rows, base=1), listed | {"index_base": 1}),
        "recordio": (as_recordio(rows, "int32"), listed),
        "unnamed": (as_libsvm(rows), {}),
    }
    daemon = serve_files(files, keys_for)
    assert daemon.info("csv") == daemon.info("parquet") == daemon.info("libsvm")
    assert daemon.info("csv") == daemon.info("recordio")
    assert "in the key 'columns', name the label" in daemon.error("unnamed")


def test_without_the_module_parquet_says_how_to_get_it(serve_files):
    files = {"data": (as_parquet({"y": [1], "x": [2]}), {}), "text": ("1,2", {})}
    daemon = serve_files(files, table_keys, environment={"FEEDERD_PARQUET_MODULE": "/nowhere.so"})
    assert "pip install pyarrow" in daemon.error()
    assert daemon.info("text")["rows"] == {"train": 1}


def test_only_the_indexing_child_loads_arrow(serve_files):
    daemon = serve_files({"data": (as_parquet({"y": [1], "x": [2]}), {})}, table_keys)
    assert read(daemon)["features"].tolist() == [[2]]
    with open(f"/proc/{daemon.process.pid}/maps") as maps:
        assert "libarrow" not in maps.read()


def test_a_damaged_column_matters_only_if_it_is_used(serve_files):
    content = as_parquet(
        {"y": [1], "x": [2], "z": ["7777"]},
        compression="none",
        write_page_checksum=True,
        write_statistics=False,
    ).replace(b"7777", b"7778")
    daemon = serve_files({"data": (content, {"features": "x"}), "all": (content, {})}, table_keys)
    assert read(daemon)["features"].tolist() == [[2]]
    assert "CRC" in daemon.error("all")


def test_movielens_1m_from_parquet(start, public_data):
    path = public_data / "interactions/ml-1m-pairs/ratings.parquet"
    daemon, source = start({"data": keys_for(path, holdout="none")}), pq.read_table(path)
    info = daemon.info()
    assert (info["rows"]["train"], info["num_users"], info["num_items"]) == (1_000_209, 6040, 3706)
    (batch,) = daemon.stream(batch_size=1_000_209, negatives=0, shuffle=False)
    for ours, theirs in (("user", "userID"), ("item", "movieID")):
        assert pa.array(daemon.lookup(ours)).take(batch[ours]) == source[theirs].combine_chunks()


def is_numeric(column):
    try:
        as_floats(column)
    except ValueError:
        return False
    return True


def test_apaches_test_files_equal_pyarrow(start, public_data):
    paths = sorted((public_data / "tabular/parquet-testing").glob("*.parquet"))
    tables, datasets = {path.name: pq.read_table(path) for path in paths}, {}
    assert len(tables) == 20
    for path in paths:
        source = tables[path.name]
        numeric = [name for name in source.column_names if is_numeric(source[name])]
        datasets[path.name] = table_keys(path, label="none", features=numeric or None)
        for name in set(source.column_names) - set(numeric):
            keys = {"user": name, "item": name, "holdout": "none", "bad_rows": "skip"}
            datasets[f"{path.name}/{name}"] = keys_for(path, **keys)
    daemon = start(datasets)
    for dataset, keys in datasets.items():
        source = tables[dataset.partition("/")[0]]
        if keys["kind"] == "interactions":
            texts = source[keys["user"]].cast(pa.string()).to_pylist()
            assert daemon.lookup("user", dataset) == list(dict.fromkeys(filter(None, texts)))
        elif keys["features"]:
            expected = np.stack([as_floats(source[name]) for name in keys["features"]], 1)
            np.testing.assert_array_equal(read(daemon, dataset)["features"], expected, dataset)
        else:
            assert ": row 1: " in daemon.error(dataset) and "not a number" in daemon.error(dataset)


@pytest.mark.parametrize("name", ["delta_binary_packed", "delta_encoding_optional_column"])
def test_apaches_expected_values_have_the_fingerprint_of_their_parquet(start, public_data, name):
    stem = public_data / "tabular/parquet-testing" / name
    features = pq.read_schema(f"{stem}.parquet").names[:9]
    ends = (".parquet", "_expect.csv")
    daemon = start({e: table_keys(f"{stem}{e}", label="none", features=features) for e in ends})
    assert daemon.info(ends[0])["fingerprint"] == daemon.info(ends[1])["fingerprint"]
