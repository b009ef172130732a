"""Public tables against their known counts and XGBoost's own loader, and feederd.xgboost."""

import sys

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xgboost

import feederd
from feederd.xgboost import DataIter, dmatrix
from models.table import as_csv, as_libsvm, assert_table, read, synthetic_table, table_keys
from support.programs import ROOT, run

pytestmark = pytest.mark.filterwarnings("ignore:.*Text file input has been deprecated")

S = "sagemaker-xgboost"
EDGES = f"{S}/data/recordio_protobuf/sparse_edge_cases"
CORNERS = ("bot_left", "bot_right", "center", "top_left", "top_right")
# path: rows, label sum
COUNTS = {
    "agaricus/agaricus.txt.train": (6513, 3140),
    "agaricus/agaricus.txt.test": (1611, 776),
    "mq2008/S4.txt": (2707, 734),
    "mq2008/S5.txt": (2874, 732),
    "ml-io/recordio/complete_records.pr": (5, 15),
    "ml-io/recordio/split_records.pr": (5, 15),
    f"{S}/abalone/data/train": (2922, 14649 + 14321),
    f"{S}/abalone/data/validation": (626, 6232),
    f"{S}/abalone-binary/data/train": (2922, 98 + 74),
    f"{S}/abalone-binary/data/validation": (626, 46),
    f"{S}/abalone-multiclass/data/train": (2922, 1637 + 1607),
    f"{S}/abalone-multiclass/data/validation": (626, 701),
    f"{S}/abalone-subdirs": (2922 + 626, 14649 + 14321 + 6232),
    f"{S}/abalone-subdirs/dir1/dir2": (1461, 14649),
    f"{S}/early_stopping/data/train": (2922, 14649 + 14321),
    f"{S}/data/csv/train.csv": (5, 1),
    f"{S}/data/csv/train.csv.weights": (5, 1),
    f"{S}/data/csv/csv_files": (5, 1),
    f"{S}/data/csv/multiple_files": (10, 2),
    f"{S}/data/csv/weighted_csv_files": (5, 1),
    f"{S}/data/libsvm/train.libsvm": (5, 4),
    f"{S}/data/libsvm/train.libsvm.weights": (5, 4),
    f"{S}/data/libsvm/libsvm_files": (5, 4),
    f"{S}/data/parquet/train.parquet": (5, 1),
    f"{S}/data/parquet/pq_files": (5, 1),
    f"{S}/data/parquet/multiple_files": (10, 20),
    f"{S}/data/recordio_protobuf/train.pb": (5, 1),
    f"{S}/data/recordio_protobuf/pb_files": (5, 1),
    f"{S}/data/recordio_protobuf/sparse": (5, 1),
}
SHAPES = {
    f"{S}/data/recordio_protobuf/single_feature_label.pb": (1, 1),
    f"{EDGES}/dense_as_sparse.pbr": (3, 3),
    f"{EDGES}/diagonal.pbr": (3, 3),
    f"{EDGES}/rectangular_sparse.pbr": (4, 3),
    **{f"{EDGES}/single_value_{corner}.pbr": (3, 3) for corner in CORNERS},
}
UNUSABLE = {
    f"{S}/boston/data": "there is no data in it",
    f"{S}/abalone-subdirs/dir1": "folders past max_depth",
    "agaricus/featmap.txt": "is not a number",
}


def is_weighted_csv(name):
    return "csv" in name and "weight" in name


@pytest.fixture(scope="module")
def public(start_for_module, public_data):
    folder = public_data / "tabular"
    names = [*COUNTS, *SHAPES, *UNUSABLE]
    datasets = {n: table_keys(folder / n, csv_weights=is_weighted_csv(n)) for n in names}
    return start_for_module(datasets)


@pytest.mark.parametrize("name", COUNTS)
def test_rows_and_label_sums(public, name):
    labels = read(public, name)["label"]
    assert (len(labels), labels.sum()) == COUNTS[name]


@pytest.mark.parametrize("name", SHAPES)
def test_recordio_edge_cases(public, name):
    features = read(public, name)["features"]
    assert features.shape == SHAPES[name]
    place = name.partition("single_value_")[2].removesuffix(".pbr")
    if place:
        row, column = (
            ("top" not in place) + ("bot" in place),
            ("left" not in place) + ("right" in place),
        )
        assert np.argwhere(~np.isnan(features)).tolist() == [[row, column]]


@pytest.mark.parametrize("name", UNUSABLE)
def test_files_without_usable_data(public, name):
    assert UNUSABLE[name] in public.error(name)


def test_split_records_equal_whole_ones(public):
    whole, split = (public.info(name) for name in COUNTS if name.startswith("ml-io"))
    assert whole["fingerprint"] == split["fingerprint"] and whole["num_features"] == 3


def test_public_parquet_equals_pyarrow(public, public_data):
    for name in (name for name in COUNTS if "parquet" in name):
        source = pq.read_table(public_data / "tabular" / name)
        columns = [source[column] for column in source.column_names if "index" not in column]
        assert_table(read(public, name), np.stack(columns, 1))


def assert_same(ours, theirs):
    a, b = ours.get_data(), theirs.get_data()
    assert a.shape == b.shape
    assert np.array_equal(a.indptr, b.indptr) and np.array_equal(a.indices, b.indices)
    np.testing.assert_array_max_ulp(a.data, b.data, 2)  # XGBoost's parser does not round exactly
    assert np.array_equal(ours.get_label(), theirs.get_label())
    assert np.array_equal(ours.get_weight(), theirs.get_weight())
    assert np.array_equal(ours.get_group(), theirs.get_group())


TEXT = [n for n in COUNTS if not any(word in n for word in ("parquet", "recordio", "subdirs"))]


@pytest.mark.parametrize("name", TEXT)
def test_values_equal_xgboosts_own_loader(public, public_data, tmp_path, name):
    path = public_data / "tabular" / name
    parts = sorted(path.iterdir()) if path.is_dir() else [path]
    text = b"".join(part.read_bytes().strip() + b"\n" for part in parts)
    # One line of abalone-multiclass ends in "8:". XGBoost makes up a 1 for it; we call it missing.
    (tmp_path / "all").write_bytes(text.replace(b" 8:\n", b"\n"))
    form = "csv&label_column=0" if "csv" in name else "libsvm"
    form += "&weight_column=1" if is_weighted_csv(name) else ""
    theirs = xgboost.DMatrix(f"{tmp_path}/all?format={form}")
    assert_same(dmatrix(name, endpoint=public.endpoint), theirs)


def matrices(daemon, name, **options):
    yield dmatrix(name, endpoint=daemon.endpoint, **options)
    yield xgboost.QuantileDMatrix(DataIter(name, endpoint=daemon.endpoint, **options))


def test_agaricus_gets_35_wrong_either_way(public, public_data):
    parameters = {"objective": "binary:logistic", "max_depth": 2, "eta": 1, "base_score": 0.5}
    paths = [public_data / "tabular/agaricus" / f"agaricus.txt.{s}" for s in ("train", "test")]
    test = dmatrix("agaricus/agaricus.txt.test", endpoint=public.endpoint)
    own = xgboost.DMatrix(f"{paths[0]}?format=libsvm")
    for train in (own, *matrices(public, "agaricus/agaricus.txt.train", batch_size=1000)):
        predictions = xgboost.train(parameters, train, 2).predict(test)
        assert ((predictions > 0.5) != test.get_label()).sum() == 35
    example = run(sys.executable, ROOT / "docs/examples/train_xgboost.py", *paths)
    assert example.stdout == "35 of 1611 test rows wrong\n", example.stderr


@pytest.mark.parametrize("batch_size", [None, 7, 100])
def test_ranking_trains_on_whole_queries(public, public_data, batch_size):
    own = xgboost.DMatrix(f"{public_data}/tabular/mq2008/S4.txt?format=libsvm")
    for train in matrices(public, "mq2008/S4.txt", batch_size=batch_size):
        assert len(train.get_group()) == 157 and np.array_equal(train.get_group(), own.get_group())
        scores = {}
        parameters = {"objective": "rank:ndcg", "eval_metric": "ndcg@10"}
        xgboost.train(parameters, train, 8, evals=[(train, "t")], evals_result=scores)
        assert scores["t"]["ndcg@10"][-1] > scores["t"]["ndcg@10"][0]


def test_matrices_are_whole_and_in_order_on_any_rank(serve_files, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    sparse = synthetic_table()
    dense = np.nan_to_num(sparse)
    sparse[:, 4:-1] = np.nan
    qids = [(999 - row) // 10 for row in range(len(sparse))]  # falling, which XGBoost's qid refuses
    weights = [1 + qid % 3 for qid in qids]
    files = {"dense": (as_csv(dense), {}), "sparse": (as_libsvm(sparse, weights, qids), {})}
    daemon = serve_files(files, table_keys)
    groups = {"group": [10] * 33 + [3], "weight": weights[::10]}
    for name, values, more in (("dense", dense, {}), ("sparse", sparse, groups)):
        expected = xgboost.DMatrix(values[:, 1:], values[:, 0], **more)
        whole, quantised = matrices(daemon, name, batch_size=4)
        assert_same(whole, expected)
        assert quantised.num_nonmissing() == expected.num_nonmissing()
        assert np.array_equal(quantised.get_label(), expected.get_label())
        assert np.array_equal(quantised.get_weight(), expected.get_weight())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1 qid:1 0:1\n1 qid:2 0:1\n1 qid:1 0:1\n", "query 1 are not together"),
        ("1:1 qid:1 0:1\n1:2 qid:1 0:1\n", "query 1 have different weights"),
    ],
)
def test_queries_that_xgboost_would_misread_are_refused(serve_files, content, message):
    endpoint = serve_files({"data": (content, {})}, table_keys).endpoint
    with pytest.raises(feederd.Error, match=message):
        dmatrix("data", endpoint=endpoint)
    with pytest.raises(feederd.Error, match=message):
        xgboost.QuantileDMatrix(DataIter("data", endpoint=endpoint, batch_size=1))


def test_matrices_carry_the_names_that_xgboost_allows(serve_files):
    daemon = serve_files({"good": ("y,a,b\n1,2,3", {}), "odd": ("y,a,b<1\n1,2,3", {})}, table_keys)
    assert [matrix.feature_names for matrix in matrices(daemon, "good")] == [["a", "b"]] * 2
    assert [matrix.feature_names for matrix in matrices(daemon, "odd")] == [None] * 2


@pytest.mark.parametrize("empty_columns", [0, 9], ids=["dense", "sparse"])
def test_matrices_mark_the_categories(serve_files, empty_columns):
    """No threshold separates the classes, so a stump needs a split by category."""
    header = "y,x,colour" + "".join(f",e{i}" for i in range(empty_columns))
    rows = [f"{i % 2},1,c{i % 6}" + "," * empty_columns for i in range(60)]
    daemon = serve_files(
        {"data": ("\n".join([header, *rows]), {"categorical": "colour"})}, table_keys
    )
    for matrix in matrices(daemon, "data", batch_size=7):
        assert matrix.feature_types == ["q", "c"] + ["q"] * empty_columns
        model = xgboost.train({"max_depth": 1, "eta": 1}, matrix, 1)
        assert np.array_equal(model.predict(matrix) > 0.5, matrix.get_label())


def test_adult_gives_the_model_that_its_data_frame_does(start, public_data):
    paths = [public_data / "recsys/adult" / name for name in ("adult.data.gz", "adult.test.gz")]
    frames = [pd.read_csv(path, skipinitialspace=True, na_values="?") for path in paths]
    labels = [frame.pop("target").str.startswith(">") for frame in frames]
    categorical = list(frames[0].select_dtypes(exclude="number"))
    types = {name: pd.CategoricalDtype(frames[0][name].dropna().unique()) for name in categorical}
    theirs = [
        xgboost.DMatrix(frame.astype(types), label, enable_categorical=True)
        for frame, label in zip(frames, labels, strict=True)
    ]

    classes = ["<=50K", ">50K", "<=50K.", ">50K."]
    keys = {"label": "target", "labels": classes, "missing": "?", "categorical": categorical}
    daemon = start({"adult": table_keys(paths[0], test_path=paths[1], **keys)})
    test = dmatrix("adult", "test", endpoint=daemon.endpoint)
    assert np.array_equal(test.get_label() % 2, labels[1])
    parameters = {"objective": "binary:logistic", "nthread": 1}
    expected = xgboost.train(parameters, theirs[0], 10).predict(theirs[1])
    for train in matrices(daemon, "adult"):
        assert np.array_equal(xgboost.train(parameters, train, 10).predict(test), expected)


def test_another_kind_is_refused(daemon):
    with pytest.raises(feederd.Error, match="needs a table"):
        dmatrix("data", endpoint=daemon.endpoint)
