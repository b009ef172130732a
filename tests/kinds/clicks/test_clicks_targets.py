"""Click logs with several targets, weights and a holdout by time."""

import pytest

import feederd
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
from support.batches import all_rows
from support.programs import config_error

ROWS = rich_log()
TARGETS = {"targets": ["click", "like", "watched"]}
BY_TIME = {"holdout": "time", "valid_from": 60, "test_from": 85}
KEYS = {
    "data": TARGETS | BY_TIME | {"label": "click", "weight": "share", "lists": LISTS},
    "no-label": TARGETS | {"test_rows": 50},
    "weighted": {"weight": "share", "holdout": "head", "valid_rows": 50},
    "test-only": {"holdout": "time", "test_from": 30, "fit_rows": 40, "train_rows": 100},
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    path = write_log(tmp_path_factory.mktemp("targets") / "log", ROWS)
    return {name: clicks_keys(path, **ALL_FIELDS | keys) for name, keys in KEYS.items()}


@pytest.mark.parametrize("name", KEYS)
def test_rows_equal_the_models(daemon, name):
    check_against(Log(ROWS, **ALL_FIELDS | KEYS[name]), daemon, name)
    assert daemon.info(name).get("targets") == KEYS[name].get("targets")


@pytest.mark.parametrize("name", ["data", "weighted"])
def test_a_rows_weight_multiplies_that_of_keep_negatives(daemon, name):
    rows = all_rows(daemon.stream(name, batch_size=64, keep_negatives=0.3))
    Log(ROWS, **ALL_FIELDS | KEYS[name]).check_epoch(rows, keep_negatives=0.3)


def test_what_needs_a_label_says_so(daemon, tmp_path):
    assert daemon.info("no-label")["clicks"] == {}
    with pytest.raises(feederd.Error, match="keep_negatives needs a label"):
        daemon.stream("no-label", batch_size=8, keep_negatives=0.5)
    result = daemon.ctl("export", "no-label", "--format", "paddle", "--out", tmp_path)
    assert result.returncode == 1 and "paddle needs a label" in result.stderr
    result = daemon.ctl("export", "data", "--format", "paddle", "--out", tmp_path)
    assert "no place for targets" in result.stderr and "the rows' weights" in result.stderr


def test_held_out_rows_are_not_fitted_on_in_any_chunk(start, tmp_path):
    rows = [
        {"click": "0", "x": f"{n % 9001:040}", "time": str(n * 37 % 100)} for n in range(30_000)
    ]
    keys = BY_TIME | {"categorical": ["x"], "fit_rows": 7000}
    daemon = start({"data": clicks_keys(write_log(tmp_path / "log", rows), **keys)}, threads=4)
    check_against(Log(rows, **keys), daemon)


def test_the_time_may_be_a_partition_or_have_a_format(start, tmp_path):
    for day, text in {"2024-03-01": "0,a\n1,b\n", "2024-03-02": "1,c\n"}.items():
        (tmp_path / f"days/day={day}").mkdir(parents=True)
        (tmp_path / f"days/day={day}/part.csv").write_text("click,x\n" + text)
    (tmp_path / "log").write_text("click,x,day\n1,c,02/03/24\n0,a,01/03/24\n1,b,29/02/24\n")
    keys = {"categorical": "x", "holdout": "time", "time": "day", "test_from": "2024-03-02"}
    daemon = start(
        {
            "data": clicks_keys(tmp_path / "days", **keys),
            "format": clicks_keys(tmp_path / "log", time_format="%d/%m/%y", **keys),
        }
    )
    assert daemon.info()["rows"] == {"train": 2, "test": 1}
    assert daemon.info()["fingerprint"] == daemon.info("format")["fingerprint"]


def test_a_split_of_files_goes_with_one_by_time(start, tmp_path):
    row = next(row for row in ROWS if int(row["time"]) < 85)
    valid = write_log(tmp_path / "valid", [row, row | {"time": "99"}])
    keys = ALL_FIELDS | TARGETS | {"holdout": "time", "test_from": 85}
    daemon = start(
        {"data": clicks_keys(write_log(tmp_path / "log", ROWS), valid_path=valid, **keys)}
    )
    model = Log(ROWS, **keys)
    model.splits["valid"] = [row, row]
    check_against(model, daemon)
    assert daemon.info()["overlap"] == 1


def test_infer_rows_have_no_targets_and_need_no_weight_or_time(start, tmp_path):
    (tmp_path / "log").write_text("1,a,5,2,1\n0,b,,1,2\n1,b,3,1,9\n")
    keys = {"columns": ["click", "x", "y", "w", "time"], "categorical": "x", "weight": "w"}
    keys |= {"targets": ["click", "y"], "label": "click", "holdout": "time", "test_from": 9}
    files = {
        "bare": "b,,\n",
        "kept": "0,b,1,1,1\n",
        "doubtful": "0,b,1,1,\n",
        "between": "0,b,1,1\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    daemon = start(
        {n: clicks_keys(tmp_path / "log", infer_path=tmp_path / n, **keys) for n in files}
    )
    for name in ("bare", "kept"):
        assert in_order(daemon, name, split="infer") == [((2,), (), (), 0)]
    assert "no telling whether those are the labels" in daemon.error("doubtful")
    assert "between:1:" in daemon.error("between")


def log_of(*cells):
    return "click,x,y\n" + "".join(f"0,a,{cell}\n" for cell in cells)


TIMED = {"holdout": "time", "time": "y", "test_from": 5}
TINY = {
    "spellings": (log_of("true", "-0", "?", "NA"), {"targets": "y", "missing": "?"}),
    "comma": ("click;x;y\n0;a;1.234,5\n", {"weight": "y", "decimal": "comma"}),
    "early": (log_of(1), TIMED),
}
BAD = {
    "word": (log_of(1, "yes"), {"targets": "y"}, "word:3: the y value 'yes' is not a plain number"),
    "infinite": (log_of("inf"), {"targets": "y"}, "infinite:2: the y value 'inf'"),
    "negative": (log_of(1, -1), {"weight": "y"}, "negative:3: the weight '-1' is not"),
    "no-weight": (log_of(""), {"weight": "y"}, "no-weight:2: the weight '' is not"),
    "leak": (log_of(1), {"targets": "X"}, "'x' is both a target and a feature"),
    "twice": (
        log_of(1),
        {"targets": "y", "dense": "y", "hashed": {"y": 5}},
        "'y' is both a target",
    ),
    "absent": (log_of(1), {"targets": "z"}, "the key 'targets'"),
    "no-time": (log_of(1, "soon"), TIMED, "no-time:3: the time 'soon'"),
    "late": (log_of(5, 6), TIMED, "no training rows: all are at or after"),
}


@pytest.fixture(scope="module")
def tiny(serve_files):
    return serve_files(TINY | BAD, lambda path, **keys: clicks_keys(path, categorical="x", **keys))


def test_spellings_of_targets_and_weights(tiny):
    (batch,) = tiny.stream("spellings", batch_size=4, shuffle=False)
    assert batch["targets"].view("int32").ravel().tolist() == [0x3F800000, 0, 0, 0]
    assert batch["targets_mask"].ravel().tolist() == [True, True, False, False]
    assert in_order(tiny, "comma")[0][-1] == 1234.5


def test_a_time_that_no_row_reaches_is_warned_of(tiny):
    assert "the test split has no rows" in tiny.info("early")["warnings"][0]


@pytest.mark.parametrize("name", BAD)
def test_a_bad_log_is_explained(tiny, name):
    assert BAD[name][2] in tiny.error(name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("targets: [a, A]", "'A' is listed twice under targets"),
        ("targets: [t1..t2000]", "more than 1024 targets"),
        ("test_from: 5", "test_from needs holdout: time"),
        ("time: day", "time needs holdout: time"),
        ("holdout: time", "needs test_from, valid_from or both"),
        ("holdout: time, test_from: soon", "test_from must be a number"),
        ("holdout: time, test_from: 5, valid_from: 5", "must be earlier than test_from"),
        ("holdout: time, test_from: 5, valid_rows: 5", "valid_rows does not go with"),
        ("holdout: time, test_from: 5, test_path: log", "both define the split"),
    ],
)
def test_wrong_keys_are_refused_before_any_reading(keys, message):
    config = f"datasets: {{x: {{kind: clicks, path: log, categorical: c, {keys}}}}}"
    assert message in config_error(config)
