"""Arrow's own formats, and the types and metadata of Parquet, against pyarrow."""

import datetime
import json
import re
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from models.table import read
from support.saving import Unreadable, dump, to_csv, to_ipc, to_parquet, to_stream

RECORDS = [{"user": f"u{i % 9}", "item": i % 13, "time": i} for i in range(200)]
TABLE = pa.Table.from_pylist(RECORDS)
ENCODED = TABLE.set_column(0, "user", TABLE["user"].dictionary_encode())
EMPTY = pa.table({"user": pa.nulls(0), "other": pa.nulls(0)})
FILE, STREAM = to_ipc(TABLE, rows=50), to_stream(TABLE, rows=50)


@pytest.mark.parametrize(
    "content",
    [
        to_ipc(ENCODED, rows=7, compression="lz4"),
        to_stream(ENCODED, rows=7, compression="zstd"),
        to_ipc(TABLE[:33]) + to_ipc(TABLE[33:90]) + to_ipc(ENCODED[90:]),
        to_stream(TABLE[:33]) + to_stream(EMPTY) + to_stream(ENCODED[33:]),
        pa.compress(STREAM, "gzip", asbytes=True),
        {"0": to_parquet(pa.table({})), "1": to_parquet(EMPTY), "2": '""\n', "3": FILE},
    ],
    ids=["lz4", "zstd", "joined-files", "joined-streams", "gzip", "empty-parts"],
)
def test_same_result_as_csv(serve, content):
    assert serve(content).info() == serve(to_csv(RECORDS)).info()


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_a_part_with_only_an_empty_batch_is_skipped(serve, new_writer):
    out = pa.BufferOutputStream()
    with new_writer(out, EMPTY.schema) as writer:
        writer.write_batch(pa.record_batch([pa.nulls(0)] * 2, schema=EMPTY.schema))
    assert serve({"0": out.getvalue().to_pybytes(), "1": FILE}).info() == serve(FILE).info()


def test_markers_match_float32_dates_and_large_integers_exactly(serve):
    columns = {
        "f": pa.array([1e20, -3.4028235e38, np.inf, 1], pa.float32()),
        "d": [datetime.date(9999, 12, 31)] * 3 + [datetime.date(1970, 1, 2)],
        "i": [2**63 - 1, 2**63 - 1, 2**63 - 1, 2**63 - 2],
    }
    missing = ["1e20", "-3.4028235e38", "inf", "9999-12-31", str(2**63 - 1)]
    features = read(serve(to_ipc(pa.table(columns)), "table", label="none", missing=missing))[
        "features"
    ]
    assert np.isnan(features[:3]).all() and features[3].tolist() == [1, 86400, 2.0**63]


def test_a_stream_from_before_arrow_had_a_magic_needs_its_format(serve):
    content = to_stream(TABLE, use_legacy_format=True)
    assert serve(content, format="arrow").info() == serve(STREAM).info()


def with_wild_offset(content):
    offsets = np.int32([0, 2, 4, 6]).tobytes()
    assert offsets in content
    return content.replace(offsets, np.int32([0, 2, 2**30, 6]).tobytes())


@pytest.mark.parametrize(
    "content",
    [FILE[:-9], STREAM[:-99], STREAM + b"1,2,3\n", FILE + b"1,2,3\n", with_wild_offset(STREAM)],
    ids=["cut-file", "cut-stream", "after-stream", "after-file", "offset"],
)
def test_damage_is_refused(serve, content):
    assert "cannot read it as Arrow" in serve(content, bad_rows="skip").error()


def test_a_stream_without_its_end_is_warned_of_and_the_first_feather_is_named(serve):
    assert "lacks the marker of its end" in serve(STREAM[:-8]).warnings()
    assert "Feather version 1" in serve(b"FEA1\0\0\0\0FEA1").error()


def test_one_large_batch_is_read_in_order(tmp_path):
    values = pa.array(np.arange(600_000))
    lists = pa.FixedSizeListArray.from_arrays(values, 4)
    (tmp_path / "file").write_bytes(to_ipc(pa.table({"v": lists})))
    assert np.array_equal(np.int64(dump(tmp_path / "file", "v[]")).ravel(), values)


def saved_dataset(folder, table):
    names = [f"data-0000{i}-of-00002.arrow" for i in range(2)]
    return {
        f"{folder}/state.json": json.dumps({"_data_files": [{"filename": n} for n in names]}),
        f"{folder}/dataset_info.json": "{}",
        f"{folder}/{names[0]}": to_stream(table[:20]),
        f"{folder}/{names[1]}": to_stream(table[20:]),
        f"{folder}/cache-1234.arrow": to_stream(table.slice(5, 1).set_column(0, "user", [["x"]])),
    }


def test_a_saved_dataset_is_the_files_that_its_state_lists(serve):
    files = (
        saved_dataset("train", TABLE) | saved_dataset("test", TABLE) | {"dataset_dict.json": "{}"}
    )
    assert serve(files, path="train").info() == serve(STREAM).info()
    assert serve(files, path="train/*.arrow").info() == serve(STREAM).info()
    assert "several splits of a saved DatasetDict" in serve(files).error()
    assert serve(saved_dataset("fold=0", TABLE), path="fold=0").info() == serve(STREAM).info()
    unrelated = {"state.json": "{}", "dataset_info.json": "{}", "a.arrow": STREAM}
    assert serve(unrelated, path="*.arrow").info() == serve(STREAM).info()
    del files["train/data-00001-of-00002.arrow"]
    assert "data-00001-of-00002.arrow, which is missing" in serve(files, path="train").error()


@pytest.mark.parametrize("save", [to_ipc, lambda table: to_parquet(table, store_schema=False)])
def test_uuids_are_spelt_as_usual(serve, save):
    ids = [uuid.UUID(int=number * 0xFEDCBA9876543210F) for number in (0, 1, 2**59)]
    table = pa.table({"user": pa.array([i.bytes for i in ids], pa.uuid()), "item": [1, 2, 3]})
    assert serve(save(table), holdout="none").lookup("user") == list(map(str, ids))


def test_int96_keeps_nanoseconds_or_else_distant_years(tmp_path):
    def read_back(times):
        content = to_parquet(pa.table({"t": times}), use_deprecated_int96_timestamps=True)
        (tmp_path / "file").write_bytes(content)
        return [text for (text,) in dump(tmp_path / "file", "t")]

    assert read_back(pa.array([5_000_000_001], pa.timestamp("ns"))) == ["5.000000001"]
    times = [datetime.datetime(9999, 12, 31), None, datetime.datetime(1, 1, 1, 0, 0, 0, 7)]
    assert read_back(pa.array(times)) == ["253402214400", "", "-62135596800.000007000"]


def test_a_pandas_index_is_no_feature_whatever_else_the_metadata_holds(serve):
    pandas = {"attributes": {"x": float("nan")}, "index_columns": ["id"]}
    table = pa.table({"y": [1], "x": [2], "id": [3]}, metadata={"pandas": json.dumps(pandas)})
    for save in (to_parquet, to_ipc):
        assert read(serve(save(table), "table"))["features"].tolist() == [[2]]


def read_with_pyarrow(path):
    if path.suffix == ".parquet":
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
    else:
        opener = pa.ipc.open_stream if path.suffix == ".stream" else pa.ipc.open_file
        table = opener(path).read_all()
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def is_spelling_of(text, scalar):
    """Whether feederd's text for a value is pyarrow's value."""
    kind = scalar.type
    if not scalar.is_valid:
        return text in ("", [])
    if pa.types.is_dictionary(kind):
        return is_spelling_of(text, scalar.value)
    if isinstance(text, list):
        return len(text) == len(scalar) and all(map(is_spelling_of, text, scalar))
    if pa.types.is_temporal(kind):
        unit = getattr(kind, "unit", "D" if pa.types.is_date32(kind) else "ms")
        nanoseconds = {"D": 86400 * 10**9, "s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[unit]
        whole, _, fraction = text.partition(".")
        return int(whole) * 10**9 + int(fraction or 0) == scalar.value * nanoseconds
    value = scalar.as_py()
    if pa.types.is_floating(kind):
        return kind.to_pandas_dtype()(text) == value
    if isinstance(value, bytes):
        return text.encode() == value
    return text == str(int(value)) if isinstance(value, bool) else type(value)(text) == value


def test_public_test_files_give_pyarrows_values_or_name_the_type(public_data):
    suffixes = {".parquet", ".stream", ".arrow_file"}
    paths = [path for path in (public_data / "formats").rglob("*") if path.suffix in suffixes]
    refused = set()
    for path in sorted(paths):
        table = read_with_pyarrow(path)
        for name, column in zip(table.column_names, table.columns, strict=True):
            is_list = re.match("(large_|fixed_size_)?list<", str(column.type))
            try:
                rows = dump(path, f"{name}[]" if is_list else name)
            except Unreadable as error:
                assert f"column '{name}' has the type {str(column.type)[:9]}" in str(error), path
                refused.add(re.match(r"[a-z_]+", str(column.type)).group())
                continue
            assert len(rows) == len(column), (path, name)
            for (text,), scalar in zip(rows, column, strict=True):
                assert is_spelling_of(text, scalar), (path, name, text, scalar)
    assert len(paths) == 34
    # The lists are those of lists, maps or structs, and the binary values are not text.
    # The timestamp is one in the year 290,000, which Spark has let overflow.
    assert refused == {
        "binary",
        "binary_view",
        "fixed_size_binary",
        "list",
        "map",
        "time",
        "timestamp",
    }
