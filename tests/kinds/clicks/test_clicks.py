"""Click logs: encoding, splits and down-sampling."""

import csv
import gzip
import math
import os
import random
import threading
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feederd
from models.clicks import (
    ALL_FIELDS,
    Log,
    check_against,
    clicks_keys,
    in_order,
    synthetic_log,
    write_log,
)
from support.batches import all_rows
from support.distributions import assert_uniform
from support.programs import FEEDERD, SANITIZED, config_error, peak_memory_of

ROWS = synthetic_log()
# Several chunks, so that the fit ends while other threads are reading.
LONG = synthetic_log(40_000, seed=1)
CUTS = {
    "data": {},
    "tail": {"valid_rows": 40, "test_rows": 70, "min_count": 2},
    "head": {"holdout": "head", "valid_rows": 40, "test_rows": 70, "fit_rows": 30},
    "valid-head": {"holdout": "head", "valid_rows": 449},
    "capped": {"test_rows": 1, "train_rows": 25, "dense_transform": "none"},
    "capped-head": {"holdout": "head", "test_rows": 9, "train_rows": 25, "fit_rows": 0},
}
LONG_CUTS = [
    {"fit_rows": 9000, "valid_rows": 3000, "test_rows": 7001, "min_count": 3},
    {"fit_rows": 100, "holdout": "head", "test_rows": 8000, "train_rows": 20_000},
]
NUMBERS = [f"I{i}" for i in range(1, 14)]
CATEGORIES = [f"C{i}" for i in range(1, 27)]
AVAZU = {
    "categorical": "C1 banner_pos site_category app_category device_type device_conn_type".split(),  # noqa: SIM905
    "hour": "hour",
    "hashed": dict.fromkeys(("id", "site_id", "app_id", "device_id"), 10_000),
    "crossed": {"device_id*site_id": 10_000_000},
    "holdout": "head",
    "test_rows": 1000,
}
CRITEO = {"categorical": CATEGORIES, "dense": NUMBERS, "dense_transform": "log1p"}
PUBLIC = {
    "avazu": ("avazu/train", 8999, 1563, AVAZU),
    "criteo": (
        "criteo/train.txt",
        8000,
        1728,
        CRITEO | {"label": "label", "min_count": 5, "test_rows": 1000},
    ),
    "criteo-csv": (
        "criteo/train.csv",
        1999,
        418,
        {
            "label": "Label",
            "hashed": dict.fromkeys(CATEGORIES, 100_000),
            "bucketized": dict.fromkeys(NUMBERS, 32),
        },
    ),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    path = write_log(tmp_path_factory.mktemp("clicks") / "log", ROWS)
    return {name: clicks_keys(path, **ALL_FIELDS | keys) for name, keys in CUTS.items()}


@pytest.mark.parametrize("name", CUTS)
def test_splits_and_fits_equal_the_models(daemon, name):
    model = Log(ROWS, **ALL_FIELDS | CUTS[name])
    check_against(model, daemon, name)
    assert in_order(daemon, name, offsets=False) == model.rows(offsets=False)


@pytest.mark.parametrize("keys", LONG_CUTS)
def test_many_chunks_give_the_models_rows_on_any_threads(start, tmp_path, keys):
    datasets = {"data": clicks_keys(write_log(tmp_path / "log", LONG), **ALL_FIELDS | keys)}
    daemons = [start(datasets, threads=threads) for threads in (4, 1)]
    assert daemons[0].info() == daemons[1].info()
    if not SANITIZED:
        check_against(Log(LONG, **ALL_FIELDS | keys), daemons[0])


@pytest.mark.parametrize("name", PUBLIC)
def test_public_logs_equal_the_model(public_clicks, name):
    daemon, folder = public_clicks
    path, rows, clicks, keys = PUBLIC[name]
    with (folder / path).open(newline="") as file:
        headless = {"fieldnames": ["label", *NUMBERS, *CATEGORIES], "delimiter": "\t"}
        records = list(csv.DictReader(file, **(headless if name == "criteo" else {})))
    info = daemon.info(name)
    assert (sum(info["rows"].values()), sum(info["clicks"].values())) == (rows, clicks)
    check_against(Log(records, **keys), daemon, name)


def test_other_formats_and_split_files_give_the_same_fingerprint(start, daemon, tmp_path):
    keys = ALL_FIELDS | CUTS["tail"]
    columns = {name: [row[name] or None for row in ROWS] for name in ROWS[0]}
    for name, kind in (("click", pa.int8()), ("hour", pa.int64()), ("user", pa.uint64())):
        columns[name] = pa.array(map(int, columns[name]), kind)
    columns["count"] = [cell and float(cell) for cell in columns["count"]]
    pq.write_table(pa.table(columns), tmp_path / "parquet", row_group_size=100)
    parts = {"path": ROWS[:340], "valid_path": ROWS[340:380], "test_path": ROWS[380:]}
    os.mkfifo(tmp_path / "pipe")
    packed = gzip.compress(write_log(tmp_path / "all", ROWS).read_bytes())
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[packed], daemon=True).start()
    datasets = {name: clicks_keys(tmp_path / name, **keys) for name in ("parquet", "pipe")}
    datasets["files"] = {"kind": "clicks"} | keys
    datasets["files"] |= {key: write_log(tmp_path / key, rows) for key, rows in parts.items()}
    other = start(datasets)
    for name in datasets:
        assert other.info(name) | {"warnings": []} == daemon.info("tail"), name
    assert "test_path takes the place of test_rows" in other.log


def test_overlap_counts_whole_rows_of_split_files(start, tmp_path):
    test = [ROWS[0], ROWS[5], ROWS[5], ROWS[6] | {"user": "x"}, ROWS[-1]]
    keys = ALL_FIELDS | {"valid_rows": 1, "test_path": write_log(tmp_path / "test", test)}
    daemon = start({"data": clicks_keys(write_log(tmp_path / "log", ROWS), **keys)})
    assert daemon.info()["overlap"] == 3 and "3 rows of valid_path or test_path" in daemon.log


def test_infer_rows_have_no_label_and_no_part_in_the_fingerprint(start, tmp_path):
    (tmp_path / "log").write_text("1\ta\t5\n0\tb\t\n")
    keys = {"columns": ["label", "site", "n"], "categorical": ["site"], "dense": ["n"]}
    datasets = {"plain": clicks_keys(tmp_path / "log", **keys)}
    for name, text in {"data": "b\t2\n\t\nc\t\n", "other": "a\t1\n"}.items():
        (tmp_path / name).write_text(text)
        datasets[name] = datasets["plain"] | {"infer_path": tmp_path / name}
    daemon = start(datasets)
    assert in_order(daemon, split="infer") == [
        ((2,), (), (2,), 0),
        ((0,), (), (0,), 1),
        ((0,), (), (0,), 2),
    ]
    assert len({daemon.info(name)["fingerprint"] for name in datasets}) == 1
    own, other = (daemon.stream(name, split="infer", batch_size=1) for name in ("data", "other"))
    own.load_state_dict(own.state_dict())
    with pytest.raises(feederd.DataChanged, match="infer_path have changed"):
        own.load_state_dict(other.state_dict())


def test_an_infer_file_that_kept_its_label_is_not_misread(start, tmp_path):
    (tmp_path / "log").write_text("1\ta\t5\n0\tb\t\n")
    keys = {"columns": ["label", "site", "n"], "categorical": ["site"], "dense": ["n"]}
    files = {"kept": "0\tb\t2\n", "header": "label\tsite\tn\n0\tb\t2\n", "doubtful": "0\tb\t\n"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    daemon = start(
        {n: clicks_keys(tmp_path / "log", infer_path=tmp_path / n, **keys) for n in files}
    )
    for name in ("kept", "header"):
        assert in_order(daemon, name, split="infer") == [((2,), (), (2,), 0)]
    assert "there is no telling whether it is the label" in daemon.error("doubtful")


@pytest.mark.parametrize("share", [0.07, 0.1, 0.5, 1, 1e-9])
def test_keep_negatives_keeps_every_click_and_an_exact_number_of_others(daemon, share):
    stream, model = daemon.stream(batch_size=64, keep_negatives=share), Log(ROWS, **ALL_FIELDS)
    for _ in range(3):
        model.check_epoch(all_rows(stream), keep_negatives=share)


def test_the_kept_rows_are_a_fresh_and_uniform_draw(daemon):
    counts = Counter()
    for batch in daemon.stream(batch_size=200, keep_negatives=0.1, shuffle=False).steps(300):
        counts.update(batch["row"][batch["valid"] & (batch["label"] == 0)].tolist())
        assert 0 < batch["label"][:10].sum() < 10  # clicks and others are interleaved
    assert_uniform(counts[place] for place, row in enumerate(ROWS) if row["click"] == "0")
    with pytest.raises(feederd.Error, match="for train only"):
        daemon.stream("tail", split="test", batch_size=8, keep_negatives=0.5)


def log_of(*cells):
    return "click,x\n" + "".join(f"0,{cell}\n" for cell in cells)


def magnitudes():
    rng = random.Random(0)
    return [rng.random() * 10.0 ** rng.randrange(-30, 30) for _ in range(3000)] + [*range(3000)]


TINY = {
    "log1p": (
        log_of(-3, -1, "", 0, 7, "260.0", "NaN", "NA"),
        {"dense": ["x"], "dense_transform": "log1p"},
    ),
    "magnitudes": (log_of(*magnitudes()), {"dense": ["x"], "dense_transform": "log1p"}),
    "three-ids": (log_of("", "a", "unseen", ""), {"categorical": ["x"], "test_rows": 2}),
    "respelt": (log_of("260", "260.0"), {"categorical": ["x"], "test_rows": 1}),
    "crosses": ("click,a,b\n0,1,23\n1,12,3\n", {"crossed": {"a * b": 2**31 - 1}}),
    "constant": (log_of(5, 5, "", 9, 1), {"bucketized": {"x": 4}, "test_rows": 2}),
    "all-missing": (log_of("", 3), {"bucketized": {"x": 4}, "test_rows": 1}),
    "edges": (
        log_of(*(i / 100 for i in range(101)), -4, 7),
        {"bucketized": {"x": 100}, "test_rows": 2},
    ),
    "hours": (log_of("14102100", "09010123", "07", "2014102105", "14102106.0"), {"hour": "x"}),
    "labels": ("label,x\n1.0,a\n0,a\nTrue,a\n", {"categorical": "x", "dense": []}),
    "only-clicks": ("click,x\n1,a\n1,b\n", {"hashed": {"x": 5}}),
    "skips": (log_of("14102100", "14102125"), {"hour": "x", "bad_rows": "skip"}),
}
BAD = {
    "hour-25": (log_of("14102100", "14102125"), {"hour": "x"}, "hour-25:3: the hour '14102125'"),
    "a-date": (log_of("20141021"), {"hour": "x"}, "a-date:2: the hour '20141021' is not"),
    "no-day": (log_of("14023100"), {"hour": "x"}, "no-day:2: the hour '14023100'"),
    "no-hour": (log_of(""), {"hour": "x"}, "no-hour:2: the hour ''"),
    "yes": ("click,x\n0,a\nyes,a\n", {"hashed": {"x": 9}}, "yes:3: the label 'yes' is neither"),
    "two": ("click,x\n2,a\n", {"hashed": {"x": 9}}, "two:2: the label '2'"),
    "no-label": ("click,x\n,a\n", {"hashed": {"x": 9}}, "no-label:2: the label ''"),
    "word": (log_of(1, "many"), {"dense": ["x"]}, "word:3: the x value 'many' is not a plain"),
    "infinite": (log_of("inf"), {"bucketized": {"x": 2}}, "infinite:2: the x value 'inf'"),
    "huge": (log_of("1e39"), {"dense": ["x"]}, "that float32 can hold"),
    "latin": (b"click,x\n0,\xe9\n", {"hashed": {"x": 9}}, "latin:2: the x value", "'encoding'"),
    "short": (log_of(1, 2), {"dense": ["x"], "test_rows": 2}, "it has 2 rows", "hold out 2"),
    "absent": (log_of(1), {"dense": ["y"]}, "no column is named 'y'", "the key 'dense'"),
    "leak": (log_of(1), {"hashed": {"Click": 5}}, "'Click' is both the label and a feature"),
    "fitted-too-large": (
        log_of(1, 2),
        {"categorical": ["x"], "bucketized": {"x": 2**31 - 3}},
        "sum to 2147483649",
    ),
}


@pytest.fixture(scope="module")
def tiny(serve_files):
    return serve_files(TINY | BAD, clicks_keys)


def first_of(daemon, name, column, **options):
    (batch,) = daemon.stream(name, batch_size=8000, shuffle=False, **options)
    return batch[column][batch["valid"], 0].tolist()


def test_log1p(tiny):
    expected = [0, 0, 0, 0, math.log(8), math.log(261), 0, 0]
    assert first_of(tiny, "log1p", "dense") == np.float32(expected).tolist()
    expected = [math.log1p(value) for value in magnitudes()]
    assert first_of(tiny, "magnitudes", "dense") == np.float32(expected).tolist()


def test_unseen_empty_and_padding_have_three_ids(tiny):
    (batch,) = tiny.stream("three-ids", split="test", batch_size=3)
    assert batch["deep"].tolist() == [[0], [1], [3]] and tiny.info("three-ids")["deep_dim"] == 4
    assert batch["wide"].shape == batch["dense"].shape == (3, 0)


def test_a_split_without_any_known_value_is_warned_of(tiny):
    assert tiny.info("respelt")["fields"][0]["unknown"] == {"train": 0, "test": 1}
    assert "in the test split, no value of these fields is in their dictionaries: x" in tiny.log


def test_crosses_keep_their_parts_apart(tiny):
    assert len(set(first_of(tiny, "crosses", "wide"))) == 2
    (batch,) = tiny.stream("crosses", batch_size=3)
    assert batch["wide"][2] == 2**31 - 1


def test_buckets(tiny):
    assert first_of(tiny, "constant", "deep") == [0, 0, 4]
    assert first_of(tiny, "constant", "deep", split="test") == [0, 0]
    assert first_of(tiny, "all-missing", "deep", split="test") == [0]
    assert "'x' has no number in the rows that are fitted on" in tiny.log
    assert first_of(tiny, "edges", "deep") == [*range(100), 99]
    assert first_of(tiny, "edges", "deep", split="test") == [0, 99]


def test_spellings_of_hours_and_labels(tiny):
    assert first_of(tiny, "hours", "deep") == [0, 23, 7, 5, 6]
    assert [row[-1] for row in in_order(tiny, "labels")] == [1, 0, 1]
    assert tiny.info("skips")["bad_rows"] == 1


def test_keep_negatives_with_one_label_only(tiny):
    assert [row[-2:] for row in in_order(tiny, "only-clicks", keep_negatives=0.5)] == [(1, 1)] * 2
    assert [row[-2:] for row in in_order(tiny, "hours", keep_negatives=0.4)] == [(0, 2.5)] * 2


@pytest.mark.parametrize("name", BAD)
def test_a_bad_log_is_explained(tiny, name):
    assert all(part in tiny.error(name) for part in BAD[name][2:]), tiny.error(name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "hashed: {a: 2000000000, b: 147483648}",
            "5: dataset 'x': the sizes of the wide fields sum to 2147483648",
        ),
        ("hashed: {C1..C26: 100000000}", "past 2^31 - 1"),
        ("hashed: {a: 0}", "hashed must be a map such as"),
        ("hashed: [a, b]", "hashed must be a map such as"),
        ("crossed: {a: 5}", "must name two or more columns"),
        ("crossed: {a*: 5}", "must name two or more columns"),
        ("categorical: [a, A]", "'A' is listed twice"),
        ("dense: [I1..I5000]", "more than 4096 fields"),
        ("label: click", "there are no features"),
    ],
)
def test_wrong_keys_are_refused_before_any_reading(keys, message):
    config = f"datasets:\n x:\n  kind: clicks\n  path: log\n  {keys}\n"
    assert message in config_error(config)


def test_the_order_of_a_map_is_part_of_the_caches_key(start, tmp_path):
    path = write_log(tmp_path / "log", ROWS)
    maps = {"a": {"user": 7, "site": 9}, "b": {"site": 9, "user": 7}}
    daemon = start({name: clicks_keys(path, hashed=hashed) for name, hashed in maps.items()})
    for name, hashed in maps.items():
        assert in_order(daemon, name) == Log(ROWS, hashed=hashed).rows()


@pytest.mark.skipif(SANITIZED, reason="the sanitizers hold on to freed memory")
def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(rows):
        with (tmp_path / "log").open("w") as out:
            out.write("click,id\n")
            out.writelines(f"{row % 2},{row:020}\n" for row in range(rows))
        keys = "categorical: [id], hashed: {id: 99}, fit_rows: 9999, test_rows: 9999"
        (tmp_path / "config").write_text(f"datasets: {{x: {{kind: clicks, path: log, {keys}}}}}")
        return peak_memory_of(FEEDERD, "-c", tmp_path / "config", "--index", "--threads", 2)

    assert peak(2_000_000) < peak(300_000) + 8e6
