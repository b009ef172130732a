"""The table kind, from every format."""

import gzip
import lzma
import os
import random
import time

import numpy as np
import pyarrow as pa
import pytest

import feederd
from models.table import (
    as_csv,
    as_libsvm,
    as_parquet,
    as_recordio,
    assert_table,
    field,
    frame,
    names_of,
    read,
    record,
    synthetic_table,
    table_keys,
    tensor,
)
from support.programs import FEEDERD, SANITIZED, peak_memory_of, wait_for

NAN, INF = np.nan, np.inf
VALUES = synthetic_table()
CSV, HEADED, LIBSVM = as_csv(VALUES), as_csv(VALUES, header=True), as_libsvm(VALUES)
PARQUET, RECORDIO = as_parquet(VALUES), as_recordio(VALUES)
ONE = tensor([1])


def joined_parquet(**options):
    return b"".join(as_parquet(part, **options) for part in np.split(VALUES, [200, 200, 230]))


def with_index(text, name):
    lines = text.splitlines(keepends=True)
    return b"".join((b"%d" % i if i else name) + b"," + line for i, line in enumerate(lines))


def shuffled_tokens(text):
    r, lines = random.Random(0), map(bytes.split, text.splitlines())
    return b"".join(
        b"\t".join([label, *r.sample(rest, len(rest))]) + b"\n" for label, *rest in lines
    )


def named_columns(**more):
    return dict(zip(names_of(VALUES), VALUES.T, strict=True)) | more


def bad_dictionary():
    """Its one run of 500 indices points past the two entries."""
    column = pa.array(["5"] * 500 + ["6"] * 500).dictionary_encode()
    content = as_parquet({"y": range(1000), "x": column}, compression="none", use_dictionary=["x"])
    return content.replace(b"\xe8\x07\x00\xe8\x07\x01", b"\xe8\x07\x00\xe8\x07\xc8")


ORDER = np.arange(len(VALUES))
PANDAS = {"pandas": '{"index_columns": ["key", {"kind": "range"}]}'}
SPELLINGS = {
    "csv": (CSV, {}),
    "header": (HEADED, {}),
    "gzip": (gzip.compress(HEADED), {}),
    "tabs-crlf-bom": (b"\xef\xbb\xbf" + CSV.replace(b",", b"\t").replace(b"\n", b"\r\n"), {}),
    "decimal-comma": (CSV.replace(b",", b";").replace(b".", b","), {}),
    "na": (CSV.replace(b",,", b",NA,").replace(b",\n", b",NaN\n"), {}),
    "title": (b"My data, exported\n\n" + HEADED, {}),
    "padded-title": (b"My data" + b"," * 12 + b"\n" + HEADED, {}),
    "numpy-header": (b"# " + HEADED, {"label": "y"}),
    "pandas-multi-index": (with_index(with_index(HEADED, b""), b""), {}),
    "header-twice": (HEADED.splitlines(keepends=True)[0] + HEADED, {}),
    "pandas-index": (with_index(HEADED, b""), {}),
    "pandas-index-saved-twice": (with_index(HEADED, b"Unnamed: 0"), {}),
    "pandas-default-names": (as_csv(np.arange(13)[None]) + CSV, {"header": True}),
    "named-label": (with_index(HEADED, b"id"), {"label": "y", "features": "f0..f11"}),
    "columns": (CSV, {"columns": ["y", "f0..f11"], "label": "y"}),
    "libsvm": (LIBSVM, {}),
    "libsvm-from-1": (as_libsvm(VALUES, base=1), {"index_base": 1}),
    "libsvm-any-order": (shuffled_tokens(LIBSVM), {"format": "text/x-libsvm; charset=utf8"}),
    "libsvm-comments": (b"# 1,2\n\n" + LIBSVM.replace(b"\n", b" #a:b 3:4\r\n\r\n")[:-4], {}),
    "libsvm-xz": (lzma.compress(LIBSVM), {}),
    "libsvm-columns": (LIBSVM, {"columns": ["y", "f0..f11"], "features": "f0..f11"}),
    "parquet": (PARQUET, {}),
    "parquet-row-groups": (as_parquet(VALUES, row_group_size=50, write_page_index=True), {}),
    "parquet-nans": (as_parquet(named_columns()), {"format": "application/x-parquet"}),
    "parquet-gzip": (gzip.compress(PARQUET), {}),
    "parquet-joined": (joined_parquet(), {}),
    "parquet-dask-index": (as_parquet({"__null_dask_index__": ORDER} | named_columns()), {}),
    "parquet-named-index": (as_parquet(pa.table(named_columns(key=ORDER), metadata=PANDAS)), {}),
    "parquet-unused-list": (
        as_parquet({"y": VALUES[:, 0], "tags": [{"a": 1, "b": [2]}] * 333} | named_columns()),
        {"features": "f0..f11"},
    ),
    "parquet-seam-in-text": (
        as_parquet(named_columns(note=["PAR1PAR1"] * 333), compression="none")
        + as_parquet(VALUES[:0]),
        {"features": "f0..f11"},
    ),
    "recordio": (RECORDIO, {}),
    "recordio-sparse": (as_recordio(VALUES, "float64", sparse=True), {}),
    "recordio-gzip": (gzip.compress(RECORDIO), {"format": "application/x-recordio-protobuf"}),
}

FAULTS = {
    "word": (b"1,2,3\n1,abc,3\n", {}, ":2: 'abc' in column 2 is not a number"),
    "word-on-line-1": (b"1,abc,3\n1,2,3\n", {}, ":1: 'abc' in column 2 is not"),
    "word-under-header": (b"y,a,b\n1,2,abc\n", {}, ":2: 'abc' in column 3 ('b') is not"),
    "overflow": (b"1,1e39\n", {}, ":1: '1e39' in column 2 is too large for float32"),
    "no-label": (b"1,2\n,3\n", {}, ":2: the label is empty"),
    "nan-label": (b"1,2\nnan,3\n", {}, ":2: the label 'nan' is not"),
    "short-first-row": (b"1,2\n1,2,3\n1,2,3\n", {}, ":1: expected 3 fields but found 2"),
    "counting": (b"0,1,2,3\n1,5,5,5\n", {}, ":1: the first row could be data"),
    "counting-with-index": (b",0,1,2\n0,5,5,5\n", {}, "set header: true or header: false"),
    "title-without-header": (b"My data,,\n1,2,3\n4,5,6\n", {}, "set skip_rows if it is a title"),
    "half-numeric-header": (b"y,0,1\n1,2,3\n", {}, "header: true if it names"),
    "label-as-a-place": (b"0,5,6\n1,7,8\n", {"label": 0}, ":1: this row of numbers"),
    "unknown-label": (HEADED, {"label": "z"}, "(label: z)"),
    "libsvm-without-labels": (b"0:5 1:6\n", {"label": "none"}, ":1: the first token could be"),
    "parquet-cut-before-its-twin": (PARQUET[:-30] + PARQUET, {}, "follows bytes that are not one"),
    "parquet-dictionary": (bad_dictionary(), {}, "damaged"),
    "recordio-one-hot": (record(ONE, tensor([1], keys=[3], shape=[9])), {}, "label is a vector"),
    "label-not-first": (b"a,b,Label\n1,2,0\n", {}, "'a', but column 3 is named 'Label'"),
    "one-column": (b"1\n2\n", {}, "no column left to be a feature"),
    "label-as-feature": (HEADED, {"features": ["y", "f1"]}, "'y' is also the label"),
    "unknown-feature": (HEADED, {"features": ["f1", "g"]}, "no column is named 'g'"),
    "too-wide": (CSV, {"num_features": 3}, "more than num_features (3)"),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\r", {}, "no format that feederd reads"),
    "libsvm-word": (b"1 1:2\n1 4:abc\n", {}, ":2: 'abc' in index 4 is not"),
    "libsvm-token": (b"1 1:2\n\n1 2:3 7\n", {}, ":3: expected index:value"),
    "libsvm-negative": (b"1 1:2\n1 -2:3\n", {}, ":2: expected index:value"),
    "libsvm-labels": (b"1 1:2\n1,2 2:3\n", {}, ":2: the line starts with '1,2'"),
    "libsvm-repeat": (b"1 3:1 1:2 3:1\n", {}, ":1: index 3 is repeated"),
    "libsvm-zero": (b"1 0:5\n", {"index_base": 1}, ":1: index 0 is below index_base"),
    "libsvm-huge": (b"1 4294967297:5\n", {}, "2^31 - 1 features, the limit"),
    "libsvm-past-width": (b"1 3:5\n", {"num_features": 3}, ":1: index 3 is past num_features"),
    "libsvm-some-qids": (b"1 qid:1 1:1\n1 1:1\n", {}, "rows without a qid"),
    "libsvm-qid": (b"1 qid:x 1:1\n", {}, ":1: the qid 'x' is not a whole number"),
    "libsvm-names": (LIBSVM, {"label": "y"}, "libsvm has no column names"),
    "libsvm-late": (LIBSVM * 100 + b"1 x\n", {}, ":33301: expected index:value"),
    "parquet-cut": (PARQUET[:-20], {}, "if it is damaged or cut short"),
    "parquet-joined-and-cut": (joined_parquet()[:-9], {}, "if it is damaged or cut short"),
    "parquet-cut-and-joined": (PARQUET[:900] + PARQUET, {}, "if it is damaged or cut short"),
    "parquet-list": (as_parquet({"y": [1], "tags": [[[1]]]}), {}, "'tags' has the type list<"),
    "parquet-word": (
        as_parquet({"y": [1, 1], "a": ["2", "abc"]}),
        {},
        ": row 2: 'abc' in column 2 ('a')",
    ),
    "not-parquet": (CSV, {"format": "parquet"}, "cannot read it as Parquet"),
    "recordio-cut": (RECORDIO[:-5], {}, ": record 333: the data ends in the middle"),
    "recordio-junk": (RECORDIO + b"junk" * 4, {}, ": record 334: no RecordIO frame"),
    "recordio-parts": (frame(b"a", 1) + frame(b"b"), {}, ": record 1: the parts of a split"),
    "recordio-long": (frame(b"")[:4] + b"\xff\xff\xff\x1f", {}, "64 MiB, the limit"),
    "recordio-payload": (frame(b"\xff" * 9), {}, "not a protobuf Record"),
    "recordio-bytes": (record(field(9, b"x"), ONE), {}, "features are bytes"),
    "recordio-no-label": (record(ONE), {}, "set label: none"),
    "recordio-labels": (record(ONE, tensor([1, 2])), {}, "its label has 2 values"),
    "recordio-keys": (record(tensor([1], keys=[0, 1]), ONE), {}, "1 values, 2 keys"),
    "recordio-shape": (record(tensor([1], keys=[5], shape=[5]), ONE), {}, "outside the record's"),
    "recordio-widths": (
        record(ONE, ONE) + record(tensor([1, 2]), ONE),
        {"bad_rows": "skip"},
        ": record 2: ",
    ),
}


@pytest.fixture(scope="module")
def spellings(serve_files):
    return serve_files(SPELLINGS, table_keys)


@pytest.fixture(scope="module")
def faults(serve_files):
    return serve_files(FAULTS, table_keys)


@pytest.fixture
def table(serve_files):
    return lambda content, **keys: serve_files({"data": (content, keys)}, table_keys)


@pytest.mark.parametrize("name", SPELLINGS)
def test_one_table_has_the_same_rows_and_fingerprint_in_any_format(spellings, name):
    assert_table(read(spellings, name), VALUES)
    assert spellings.info(name)["fingerprint"] == spellings.info("csv")["fingerprint"]
    assert spellings.info(name)["bytes"] == len(SPELLINGS[name][0])


@pytest.mark.parametrize("name", FAULTS)
def test_bad_input_is_explained(faults, name):
    message = faults.error(name)
    assert f"/{name}:" in message and FAULTS[name][2] in message


@pytest.mark.parametrize("text", ["1,0,,5", "1 0:0 2:5"])
def test_zero_is_a_value_and_a_gap_is_missing(table, text):
    assert_table(read(table(text)), [[1, 0, NAN, 5]])


def test_an_index_without_a_value_is_missing_and_warned_of(table):
    daemon = table("1 0:2 1:3\n1 0: 1:4\n")
    assert_table(read(daemon), [[1, 2, 3], [1, NAN, 4]])
    assert "data:2: '0:' has no value" in daemon.log


def test_the_width_follows_index_base_and_num_features(table):
    assert_table(read(table("1 0: 1:5")), [[1, NAN, 5]])
    assert_table(read(table("1 1:5 3:7")), [[1, NAN, 5, NAN, 7]])
    assert_table(read(table("1 1:5 3:7", index_base=1)), [[1, 5, NAN, 7]])
    assert_table(
        read(table("1 1:inf\n-1\n", num_features=3)), [[1, NAN, INF, NAN], [-1] + [NAN] * 3]
    )


def test_a_huge_index_is_free_when_sparse_and_refused_when_dense(table):
    daemon = table("1 7:1 2000000000:2\n")
    (batch,) = daemon.stream(batch_size=1000, layout="sparse")
    assert batch["indices"].tolist() == [7, 2_000_000_000]
    assert daemon.info()["num_features"] == 2_000_000_001
    assert sum(path.stat().st_size for path in daemon.cache.iterdir()) < 4096
    assert daemon.status()["ring_memory"]["reserved"] < 100_000
    with pytest.raises(feederd.Error, match='256 MiB, the limit; use layout="sparse"'):
        daemon.stream(batch_size=1)


@pytest.mark.parametrize(
    ("content", "keys", "expected"),
    [
        ("1,0.5,7\n0,2,8\n", {"csv_weights": True}, {"weight": [0.5, 2]}),
        (
            "a,w,q,y\n7,1,5,1\n8,1,9,0\n",
            {"label": "y", "weight": "w", "qid": "q"},
            {"weight": [1, 1], "qid": [5, 9]},
        ),
        (
            "1:0.5 qid:4 0:7\n0 qid:9000000000 0:8\n",
            {},
            {"weight": [0.5, 1], "qid": [4, 9 * 10**9]},
        ),
        ("1 0:7\n0 0:8\n", {"csv_weights": True}, {}),
    ],
)
def test_weights_and_qids_where_the_source_has_them(table, content, keys, expected):
    columns = {name: values.tolist() for name, values in read(table(content, **keys)).items()}
    common = {"features": [[7], [8]], "label": [1, 0], "row": [0, 1], "valid": [True, True]}
    assert columns == common | expected


def test_a_table_without_labels(table):
    for content in ("4,5\n", record(tensor([4, 5], "int32")), "9 0:4 1:5"):
        columns = read(table(content, label="none"))
        assert "label" not in columns and columns["features"].tolist() == [[4, 5]]


def test_without_labels_an_empty_row_is_a_row(table):
    features = read(table(",\n1,2\n\n,\n3,4\n", label=None))["features"]
    np.testing.assert_array_equal(features, [[NAN, NAN], [1, 2], [NAN, NAN], [3, 4]])


def test_named_indices_are_picked_and_stay_sparse(table):
    keys = {"columns": ["w", "y", "f1..f20000"], "label": "y", "features": ["f9", "w", "f2..f3"]}
    daemon = table("7 0:1 2:5 9:6 20000:8\n", num_features=4, **keys)
    assert_table(read(daemon), [[1, 6, 7, 5, NAN]])


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [("y=1/part", "1,2\n", "a partition column"), ("part", "1,2,\n", "the last feature has no")],
)
def test_what_is_valid_but_suspect_is_warned_of(start, tmp_path, name, text, warning):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text)
    daemon = start({"data": table_keys(tmp_path)})
    daemon.info()
    assert warning in daemon.log


def test_text_becomes_the_float32_that_numpy_makes(table):
    r = np.random.default_rng(0)
    floats = r.integers(0, 0x7F000000, 30_000, np.uint32).view(np.float32)
    halfway = (floats.astype(float) + np.nextafter(floats, np.float32(INF))) / 2
    values = [
        *halfway,
        *np.nextafter(halfway, 0),
        *r.normal(size=30_000) * 10.0 ** r.integers(-9, 9),
    ]
    forms = ["%r", "%.18e", "%.3f", "%.9g", "%.25f"]
    texts = [forms[i % 5] % float(value) for i, value in enumerate(values)] + ["-0", ".5", "+2."]
    features = read(table("".join(f"0,{text}\n" for text in texts)))["features"]
    assert features.tobytes() == np.float32(list(map(float, texts))).tobytes()


def test_skipped_rows_leave_no_trace_in_any_format(table):
    good = record(tensor([2, 3]), ONE)
    for content in (
        "1,2,3\n1,7,x\n1,2,3\n",
        "1 0:2 1:3\n1 0:7 5:x\n1 0:2 1:3\n",
        as_parquet({"y": [1, 1, 1], "a": [2, 7, 2], "b": ["3", "x", "3"]}),
        good + record(tensor([7, 1e300], "float64"), ONE) + good,
    ):
        daemon = table(content, bad_rows="skip")
        assert_table(read(daemon), [[1, 2, 3]] * 2)
        assert daemon.info()["bad_rows"] == 1


def write_folder(folder, files):
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def test_parts_are_matched_by_name_across_formats(start, tmp_path):
    parts = {
        "0.csv": b"y,a,b\n1,2,3\n1,2,3\n1,2,3\n",
        "1.csv": b"b,y,a\n3,1,2\n3,1,2\n3,1,2\n",
        "2.csv": b"y,a,b\n",
        "3.parquet": as_parquet({"A": [2], "B": [3], "Y": [1]}),
        "_SUCCESS": b"done",
    }
    two = dict(list(parts.items())[:2])
    daemon = start(
        {
            "two": table_keys(write_folder(tmp_path / "two", two)),
            "data": table_keys(write_folder(tmp_path / "all", parts)),
        }
    )
    assert daemon.info("two")["rows"] == {"train": 6}
    assert_table(read(daemon), [[1, 2, 3]] * 7)
    assert daemon.info()["feature_names"] == ["a", "b"]


def test_a_repeated_name_does_not_stand_for_another(start, tmp_path):
    folder = write_folder(tmp_path / "d", {"0": b"y,a,a\n1,2,3\n", "1": b"y,a,b\n1,2,3\n"})
    assert "are not those of" in start({"data": table_keys(folder)}).error()


def test_a_stray_file_in_a_folder_is_named(start, tmp_path):
    junks = [b"junk\n", b"some junk here", b"a b\nc d\n", b"\x00\x01\xfe" * 99, b"12345"]
    data = {"csv": CSV, "headed": HEADED, "libsvm": LIBSVM, "parquet": PARQUET, "pb": RECORDIO}
    datasets = {}
    for kind, content in data.items():
        for number, junk in enumerate(junks):
            for part in ("a-part", "z-part"):
                name = f"{kind}{number}{part}"
                folder = write_folder(tmp_path / name, {part: content, "junk.txt": junk})
                datasets[name] = table_keys(folder)
    daemon = start(datasets)
    for name in datasets:
        assert "junk.txt" in daemon.error(name)


def test_splits_share_one_width_and_overlap_compares_whole_records(start, tmp_path):
    files = {"train": b"1 0:1\n0 0:2 1:3\n1 0:1\n", "valid": b"1 0:1\n0 0:1\n1 0:1.0\n0 9:1\n"}
    folder = write_folder(tmp_path / "d", files | {"narrow": b"1,2\n", "wide": b"1,2,3\n"})
    daemon = start(
        {
            "data": table_keys(folder / "train", valid_path=folder / "valid"),
            "widths": table_keys(folder / "wide", test_path=folder / "narrow"),
        }
    )
    assert (daemon.info()["overlap"], daemon.info()["rows"]) == (2, {"train": 3, "valid": 4})
    assert read(daemon)["features"].shape == (3, 10)
    assert read(daemon, split="valid")["row"].tolist() == [0, 1, 2, 3]
    assert "2 rows of valid_path or test_path are also in train" in daemon.log
    assert "narrow: it has rows of 1 features, but" in daemon.error("widths")


PIPED = {"csv": CSV, "libsvm": LIBSVM, "recordio": RECORDIO, "parquet": joined_parquet()}


def feed_pipe(start, tmp_path, content):
    daemon = start({"data": table_keys(tmp_path / "train", pipe=True)})
    wait_for(lambda: list(daemon.cache.glob("*.tmp")))
    os.mkfifo(tmp_path / "train_0")
    with open(tmp_path / "train_0", "wb", buffering=0) as pipe:
        for at in range(0, len(content), 997):
            pipe.write(content[at : at + 997])
            time.sleep(0.002)
    return daemon


@pytest.mark.parametrize("name", PIPED)
def test_a_late_and_slow_pipe(start, tmp_path, name):
    daemon = feed_pipe(start, tmp_path, PIPED[name])
    assert_table(read(daemon), VALUES)
    assert daemon.info()["bytes"] == len(PIPED[name])
    assert sorted(path.suffix for path in daemon.cache.iterdir()) == [".index", ".version"]


@pytest.mark.parametrize("name", PIPED)
def test_a_writer_that_dies_mid_record_is_an_error(start, tmp_path, name):
    message = feed_pipe(start, tmp_path, PIPED[name][:-3]).error()
    assert "train_0" in message and ("in the middle" in message or "cut short" in message)


def test_many_chunks_give_one_result_on_any_threads(serve_files):
    values = np.tile(VALUES, (130, 1))
    big = {
        "csv": (CSV * 130, {}),
        "libsvm": (LIBSVM * 130, {}),
        "recordio": (RECORDIO * 130, {}),
        "parquet": (as_parquet(values, row_group_size=15_000), {}),
    }
    daemons = [serve_files(big, table_keys, threads=threads) for threads in (1, 4)]
    assert len({daemon.info(name)["fingerprint"] for daemon in daemons for name in big}) == 1
    assert_table(read(daemons[1], "parquet"), values)


@pytest.mark.skipif(SANITIZED, reason="the sanitizers keep freed memory")
def test_ten_times_the_rows_need_about_the_same_memory(tmp_path):
    peaks = []
    for copies in (300, 3000):
        (tmp_path / "t.csv").write_bytes(CSV * copies)
        (tmp_path / "c.yaml").write_text("datasets: {t: {kind: table, path: t.csv}}")
        flags = ["--index", "--threads", 2, "--set", f"cache_dir={tmp_path}"]
        peaks.append(peak_memory_of(FEEDERD, "-c", tmp_path / "c.yaml", *flags))
    assert peaks[1] < 1.5 * peaks[0]
