"""Click logs: fitting on a sample, and encoders that grow from night to night."""

import json

import pytest

import feederd
from models.clicks import ALL_FIELDS, LISTS, Log, check_against, clicks_keys, rich_log, write_log
from support.programs import BUILD, blocks, config_error, run

ROWS = rich_log()
FIELDS = ALL_FIELDS | {"lists": LISTS}
SAMPLE = {"fit": "sample", "fit_rows": 70}
KEYS = {
    "tail": SAMPLE | {"test_rows": 99},
    "head": SAMPLE | {"holdout": "head", "test_rows": 99, "train_rows": 200, "min_count": 2},
    "time": SAMPLE | {"holdout": "time", "test_from": 50},
    "all": SAMPLE | {"fit_rows": 0},
    "data": {"capacity": {"rare": 500, "tags": 80}},
    "full": {"capacity": {"site": 3}},
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    path = write_log(tmp_path_factory.mktemp("fitting") / "log", ROWS)
    return {name: clicks_keys(path, **FIELDS | keys) for name, keys in KEYS.items()}


@pytest.mark.parametrize("name", KEYS)
def test_fits_equal_the_models(daemon, name):
    check_against(Log(ROWS, **FIELDS | KEYS[name]), daemon, name)


def test_a_full_dictionary_is_warned_of(daemon):
    (warning,) = daemon.info("full")["warnings"]
    assert "'site' has used its capacity of 3 ids, so 8 more values are unknown" in warning


def test_a_sample_knows_the_values_that_the_first_rows_lack(start, tmp_path):
    """The turn comes round with the period of the sample, which a fixed step would not survive."""
    rows = [{"click": "0", "day": f"{n // 2000:040}", "turn": str(n % 20)} for n in range(20_000)]
    keys = {"categorical": ["day", "turn"], "fit_rows": 1000}
    path = write_log(tmp_path / "log", rows)
    variants = {"first": {}, "data": {"fit": "sample"}, "few": {"fit": "sample", "fit_rows": 7}}
    daemon = start({n: clicks_keys(path, **keys | more) for n, more in variants.items()}, threads=4)
    (warning,) = daemon.info("first")["warnings"]
    assert "unknown: day (90%);" in warning and "set fit: sample" in warning
    assert "raise fit_rows, or hash" in daemon.info("few")["warnings"][0]
    assert daemon.info()["warnings"] == []
    assert [field["unknown"]["train"] for field in daemon.info()["fields"]] == [0, 0]
    check_against(Log(rows, **keys, fit="sample"), daemon)


def exported(daemon, folder):
    assert daemon.ctl("export", "data", "--format", "encoder", "--out", folder).returncode == 0
    return folder / "encoder.json"


def test_a_growing_encoder_moves_no_id_and_no_offset(start, daemon, tmp_path):
    model = Log(ROWS, **FIELDS | KEYS["data"])
    places = [(field["offset"], field["size"]) for field in daemon.info()["fields"]]
    for night, fit in enumerate([{"min_count": 2, "fit_rows": 500, "test_rows": 50}, SAMPLE], 1):
        rows = rich_log(700 * night, seed=10 * night)
        rows[0] |= {"site": "new", "price": "1000"}  # neither has room to grow
        saved = {"encoder_path": exported(daemon, tmp_path / str(night)), "encoder_grow": True}
        daemon = start({"data": clicks_keys(write_log(tmp_path / "log", rows), **saved | fit)})
        before, model = model, Log(rows, grown_from=model, **FIELDS | KEYS["data"] | fit)
        check_against(model, daemon)
        assert len(model.values["rare"]) > len(before.values["rare"])
        assert [(field["offset"], field["size"]) for field in daemon.info()["fields"]] == places
        assert daemon.info()["fields"][1]["used"] == len(model.values["rare"]) + 1


def test_capacities_and_saved_encoders(start, tmp_path):
    (tmp_path / "old").write_text("click,x\n0,a\n0,b\n")
    (tmp_path / "new").write_text("click,x\n0,c\n0,b\n")
    first = start({"data": clicks_keys(tmp_path / "old", categorical="x")})
    plain = json.loads(exported(first, tmp_path).read_text())
    assert plain["version"] == 1
    (field,) = plain["fields"]
    grow = {"encoder_grow": True}
    variants = {
        "data": ({}, grow | {"capacity": {"x": 9}}),
        "frozen": ({"size": 9, "capacity": 9}, {}),
        "no-room": ({}, grow),
        "too-small": ({}, {"capacity": {"x": 2}}),
        "no-field": ({}, {"capacity": {"y": 9}}),
        "damaged": ({"size": 2, "capacity": 2}, {}),
    }
    datasets = {}
    for name, (changes, keys) in variants.items():
        (tmp_path / name).write_text(json.dumps(plain | {"fields": [field | changes]}))
        datasets[name] = clicks_keys(tmp_path / "new", encoder_path=tmp_path / name, **keys)
    daemon = start(datasets)
    assert daemon.lookup("x") == ["<unk>", "a", "b", "c"]
    assert "changes the size of 'x' from 3 in encoder_path to 9" in daemon.info()["warnings"][0]
    assert json.loads(exported(daemon, tmp_path / "grown").read_text())["version"] == 2
    assert daemon.lookup("x", "frozen") == ["<unk>", "a", "b"]
    assert daemon.info("frozen")["deep_dim"] == 10
    assert "x (50%); fit a new encoder" in daemon.info("frozen")["warnings"][0]
    assert "no field to grow" in daemon.error("no-room")
    assert "'x' has 3 ids already" in daemon.error("too-small")
    assert "capacity names 'y'" in daemon.error("no-field")
    assert "too small for its values" in daemon.error("damaged")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("fit: some", "fit must be one of first, sample"),
        ("encoder_grow: true", "encoder_grow needs encoder_path"),
        ("capacity: {h: 9}", "capacity names 'h', which has no dictionary"),
        ("capacity: {c1..c2: 2000000000}", "past 2^31 - 1"),
    ],
)
def test_wrong_keys_are_refused_before_any_reading(keys, message):
    fields = "categorical: [c1..c2], hashed: {h: 5}"
    config = f"datasets: {{x: {{kind: clicks, path: log, {fields}, {keys}}}}}"
    assert message in config_error(config)


def test_the_docs_configs_run(tmp_path):
    (tmp_path / "films.csv").write_text("click,item,genres,seen\n1,a,x|y,b c\n")
    (tmp_path / "monday.csv").write_text("click,site,user\n1,s,ann\n")
    (tmp_path / "tuesday.csv").write_text("click,site,user\n1,s,bob\n")
    checks = [
        ("films", "item", "a b c"),
        ("nightly", "user", "ann"),
        ("nightly", "user", "ann bob"),
    ]
    for config, (name, field, values) in zip(
        blocks("docs/clicks.md", "yaml")[1:], checks, strict=True
    ):
        (tmp_path / "config.yaml").write_text(config)
        with feederd.serve(tmp_path / "config.yaml", cache_dir=tmp_path / "cache") as daemon:
            assert feederd.lookup(name, field, endpoint=daemon.endpoint)[1:] == values.split()
            export = ["export", name, "--format", "encoder", "--out", tmp_path / "export"]
            assert run(BUILD / "bin/feederctl", "-e", daemon.endpoint, *export).returncode == 0
