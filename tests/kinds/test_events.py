"""Interactions as events, with side tables and sequences, against the plain model."""

import random
from collections import Counter

import numpy as np
import pytest

import feederd
from models.events import (
    SPLITS,
    Event,
    Events,
    random_case,
    side_rows,
    synthetic_events,
    write_events,
    write_side_table,
)
from support.batches import all_rows
from support.clients import assert_same, c_stream
from support.distributions import assert_uniform
from support.programs import config_error
from support.ratings import keys_for

SIDES = {"user": side_rows("user", 40), "item": side_rows("item", 400)}


def write_files(folder, files, sides=()):
    folder.mkdir(exist_ok=True)
    keys = {"kind": "interactions"}
    for split, events in files.items():
        keys["path" if split == "train" else f"{split}_path"] = write_events(folder / split, events)
    return keys | {
        f"{noun}_features": write_side_table(folder / noun, SIDES[noun]) for noun in sides
    }


def random_streams(r, model):
    """Options for each shape of batch that the dataset has."""

    def extras():
        options = {"values": True} if "dense" in model.keys else {}
        options |= {"features": True} if "user" in model.sides else {}
        return options | r.choice([{}, {"history": r.choice([1, 3, 20])}])

    samplers = [{}, {"candidates": "train"}, {"candidates": "present"}, {"sampler": "popularity"}]
    logged = [{"sampler": "logged"}] * 4 if "label" in model.keys else []
    shapes = [{"negatives": 2}, {"shape": "pairwise", "seen": True}]
    shapes += [{"shape": "sequence", "mask": r.choice([0.01, 0.5]), "history": 4, "negatives": 2}]
    if any(len(model.of(user, "train")) > 1 for user in model.users.values()):
        shapes += [
            {"shape": "sequence", "history": r.choice([1, 5]), "windows": r.choice(["all", "last"])}
        ]
    for shape in shapes:
        yield extras() | r.choice(samplers + logged) | shape
    for split in (split for split in SPLITS[1:] if model.rows_in(split)):
        yield extras() | {"split": split, "negatives": "all"}
        yield (
            extras()
            | r.choice([*samplers, {"candidates": "all"}])
            | {"split": split, "negatives": r.choice([0, 4])}
        )


def test_random_datasets_and_options_equal_the_model(start, tmp_path):
    datasets, models = {}, {}
    for seed in range(50):
        files, keys = random_case(seed)
        sides = [[], ["user"], ["user", "item"]][seed % 3]
        models[f"seed{seed}"] = Events(files, {noun: SIDES[noun] for noun in sides}, **keys)
        datasets[f"seed{seed}"] = write_files(tmp_path / str(seed), files, sides) | keys
    daemon = start(datasets)
    for name, model in models.items():
        print(name, model.keys)
        if not model.rows_in("train"):
            assert "no training rows" in daemon.error(name)
            continue
        info = daemon.info(name)
        assert {key: info[key] for key in model.info()} == model.info()
        assert daemon.lookup("user", name) == list(model.users)
        assert daemon.lookup("item", name) == list(model.items)
        for options in random_streams(random.Random(name), model):
            print(options)
            with daemon.stream(name, batch_size=600, **options) as stream:
                model.check_epoch(all_rows(stream), **options)
    for count in ("cold_rows", "overlap", "saturated_users", "absent_items"):
        assert any(model.keeps and model.info()[count] for model in models.values())


def visits(*sessions):
    return [
        Event(f"u{user}", item, 1, time, 1, "view")
        for user, session in enumerate(sessions)
        for time, item in enumerate(session)
    ]


@pytest.fixture
def serve_events(start, tmp_path):
    def serve_events(events, sides=(), **keys):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        return start({"data": write_files(folder, {"train": events}, sides) | keys})

    return serve_events


@pytest.mark.parametrize(
    ("repeats", "target", "history", "seen"),
    [(None, "C", "AB", "AB"), ("last", "A", "BC", "BC"), ("keep", "A", "ABAC", "BC")],
)
def test_a_b_a_c_a(serve_events, repeats, target, history, seen):
    daemon = serve_events(visits("ABACA"), repeats=repeats)
    names = [*daemon.lookup("item"), ""]
    (batch,) = daemon.stream(split="test", batch_size=1, negatives="all", history=9)
    spelt = [
        "".join(names[item] for item in batch[name].flat) for name in ("item", "history", "seen")
    ]
    assert spelt == [target, history, seen]
    assert ("2 of 5 rows repeat" in daemon.warnings()) == (repeats is None)


def test_a_repeat_in_test_is_excluded_once_from_popularity_negatives(load):
    """The first user has the item in valid, and the second in train and in test."""
    rows = [("a", "Y", 1, 1), ("a", "X", 1, 5), *(("b", "X", 1, time) for time in (1, 2, 9))]
    daemon = load(rows, repeats="keep", holdout="time", valid_from=5, test_from=9)
    stream = daemon.stream(split="test", batch_size=1, sampler="popularity", negatives=2)
    assert all_rows(stream) == [(1, (0, 0, 1), (True, False, True))]


def test_kept_repeats_in_split_files_without_times_are_warned_of(serve):
    files = dict.fromkeys(["train", "test"], "user,item\nu,a\n")
    daemon = serve(files, path="train", test_path="test", repeats="keep")
    assert "cannot be told from a repeat" in daemon.warnings()


@pytest.mark.parametrize("keys", [{"dense": ["x"]}, {"categorical": ["x"]}, {"label": "x"}])
def test_a_list_of_values_needs_a_list_of_items(serve, keys):
    in_step = '{"user": "u", "item": ["A", "B"], "x": [1, 1]}\n'
    assert serve(in_step, holdout="none", **keys).info()["rows"] == {"train": 2}
    for values in ([1, 1], []):
        alone = f'{{"user": "u", "item": "C", "x": {values}}}\n'
        error = serve(in_step + alone, holdout="none", **keys).error()
        assert "file:2: " in error and "the column 'x' has a list" in error


def test_the_k_core_follows_a_long_chain(serve_events):
    """Each user of the chain shares an item with the next, so they drop out one after another."""
    chain = [[f"c{n}", f"c{n + 1}"] for n in range(20_000)]
    daemon = serve_events(visits(*chain, "AB", "BA"), min_user_items=2, min_item_users=2)
    assert daemon.lookup("item") == ["A", "B"] and daemon.lookup("user") == ["u20000", "u20001"]


def named_pairs(daemon, split):
    users, items = daemon.lookup("user"), daemon.lookup("item")
    rows = all_rows(daemon.stream(split=split, batch_size=900, negatives="all"))
    return {(users[user], items[item]) for user, item, _ in rows}


def test_folds_divide_the_pairs_whatever_the_order_of_the_rows(serve_events):
    events = synthetic_events()
    keys = {"holdout": "random", "folds": 3, "keep_cold_users": True}
    folds = [named_pairs(serve_events(events, fold=n, **keys), "test") for n in range(3)]
    assert sum(map(len, folds)) == len(set.union(*folds)) == len({event[:2] for event in events})
    assert max(map(len, folds)) - min(map(len, folds)) <= 1
    assert named_pairs(serve_events(events[::-1], fold=1, **keys), "test") == folds[1]
    assert named_pairs(serve_events(events, fold=1, split_seed=1, **keys), "test") != folds[1]


def test_departed_items_are_no_candidates_in_evaluation(serve_events, tmp_path):
    (tmp_path / "items.json").write_text(str([f"gone{n}" for n in range(50)]).replace("'", '"'))
    daemon = serve_events(visits("AB", "CD", "EF"), item_map=tmp_path / "items.json")
    assert daemon.info()["absent_items"] == 50

    def drawn(**options):
        (batch,) = daemon.stream(split="test", batch_size=3, negatives=60, **options)
        return set(batch["items"][0, :-1][batch["items_mask"][0, :-1]])

    assert drawn() == {52, 53, 54, 55} and drawn(candidates="train") == {52, 54}
    assert drawn(candidates="all") == {*range(50), 52, 53, 54, 55}


def test_masks_and_logged_negatives_are_uniform_and_fresh(serve_events):
    zeros = [Event("u0", f"z{n}", 1, 0, 0, "view") for n in range(6)]
    daemon = serve_events(
        visits("ABCDE") + zeros * 2 + zeros[:1] * 9, label="liked", holdout="none"
    )
    options = {"shape": "sequence", "history": 6, "mask": 0.4, "sampler": "logged"}
    masks, negatives = Counter(), Counter()
    for batch in daemon.stream(batch_size=1, **options).steps(1500):
        masks[batch["target_mask"].tobytes()] += 1
        negatives.update(batch["negative"][batch["target_mask"]].flat)
    assert len(masks) == 10 and sorted(negatives) == list(range(5, 11))
    assert_uniform(masks.values())
    assert_uniform(negatives.values())


FULL = {"dense": ["rating"], "categorical": ["action"], "repeats": "keep", "label": "liked"}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("events")
    files = {"train": synthetic_events()}
    return {"data": write_files(folder, files, SIDES) | FULL, "plain": write_files(folder, files)}


@pytest.mark.parametrize("noun", SIDES)
def test_features_gives_a_row_for_each_id_and_for_padding(daemon, noun):
    table = Events({"train": synthetic_events()}, SIDES, **FULL).sides[noun]
    arrays = feederd.features("data", noun, **daemon.connection)
    assert list(arrays) == list(table.columns(noun, 0))
    for array, expected in zip(arrays.values(), zip(*table.rows, strict=True), strict=True):
        assert np.array_equal(array, expected)
    about = daemon.info()[f"{noun}_features"]
    assert (about["num_ids"], about["missing"]) == (table.pad + 1, table.missing)
    assert f"{table.missing} of {len(table.rows) - 1} {noun}s" in daemon.warnings()
    assert {name: daemon.lookup(f"{noun}.{name}") for name in table.lookups} == table.lookups


@pytest.mark.parametrize("shape", [{}, {"shape": "sequence", "mask": 0.3}])
def test_select_and_the_c_client_give_the_same_columns(daemon, shape):
    options = {
        "batch_size": 70,
        "history": 3,
        "values": True,
        "features": True,
        "sampler": "logged",
    } | shape
    (whole,) = daemon.stream(**options).steps(1)
    for name in set(whole) - {"valid"}:
        with daemon.stream(**options, select=[name]) as stream:
            assert np.array_equal(next(stream.steps(1))[name], whole[name]), name
    with c_stream(daemon, **options) as ask:
        assert_same(ask, daemon.stream(**options), 3)


def test_a_state_holds_a_new_option_only_if_it_is_set(daemon):
    plain = daemon.stream(batch_size=8).state_dict()
    assert set(plain["options"]) == {
        "negatives",
        "shape",
        "sampler",
        "alpha",
        "logq",
        "seen",
        "history",
    }
    with pytest.raises(feederd.Error, match="the state has values=false"):
        daemon.stream(batch_size=8, values=True).load_state_dict(plain)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shape": "sequence"}, "needs history=L"),
        ({"mask": 0.2}, 'mask needs shape="sequence"'),
        ({"windows": "last"}, 'windows needs shape="sequence"'),
        ({"shape": "sequence", "split": "test"}, '"sequence" is for train only'),
        ({"sampler": "logged"}, "needs a dataset with the key 'label'"),
        ({"sampler": "logged", "split": "test"}, "is for train only"),
        ({"sampler": "logged", "shape": "pairwise", "logq": True}, "leave out logq"),
        ({"split": "test", "negatives": "all", "candidates": "train"}, "leave out candidates"),
        ({"values": True}, r"set dense: \[\]"),
        ({"features": True}, "user_features or item_features"),
        ({"shape": "items"}, "has no item_features"),
        ({"shape": "sequence", "history": 2**31 - 1, "negatives": 10000}, "larger than 256 MiB"),
    ],
)
def test_options_that_do_not_fit_are_refused(daemon, options, message):
    with pytest.raises(feederd.Error, match=message):
        daemon.stream("plain", batch_size=8, **options)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("test_fraction: 0.1", "test_fraction needs holdout: random"),
        ("holdout: random", "needs test_fraction, valid_fraction or folds"),
        ("holdout: random, folds: 5", "folds and fold go together"),
        ("holdout: random, folds: 5, fold: 5", "must be below 5"),
        ("holdout: random, folds: 2, fold: 0, test_fraction: 0.5", "keep one"),
        ("holdout: random, test_fraction: 0.5, valid_fraction: 0.5", "would take every event"),
        ("holdout: random, test_fraction: 0.5, valid_path: v", "random and valid_path"),
        ("repeats: keep, test_negatives_path: n", "lists pairs, and not events"),
        ("user_features: u.csv", "user_features must be a map"),
        ("user_features: {dense: [a]}", "in user_features, the key 'path' is required"),
        ("user_features: {path: u}", "in user_features, there are no fields"),
        ("item_features: {path: u, denze: [a]}", "unknown key 'denze'; the nearest is 'dense'"),
        ("item_features: {path: u, dense: [a], test_path: t}", "remove test_path"),
        ("item_features: {path: u, lists: {a: {}}}", "max_length"),
        (
            "item_features: {path: u, lists: {a: &a {max_length: 1}, a_length: *a}}",
            "would both make",
        ),
    ],
)
def test_keys_that_do_not_fit_are_refused(keys, message):
    config = f"datasets:\n  a: {{kind: interactions, path: r.csv, {keys}}}"
    error = config_error(config)
    assert "config:2: dataset 'a'" in error and message in error


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("user,age\nu0,1\nu1,old\n", "users.csv:3: "),
        (
            "user,age\nu0,1\nu1,2\nu0,3\n",
            "users.csv: row 3 of its data is a second one for the user 'u0'",
        ),
        ("user,age\nv0,1\n", "it has a row for no user of the dataset, such as 'u0'"),
        ("user,age\n", "it has a row for no user"),
        ("who,age\nu0,1\n", "the key 'id'"),
    ],
)
def test_a_bad_side_table_names_its_file(serve_events, tmp_path, content, message):
    (tmp_path / "users.csv").write_text(content)
    table = {"path": tmp_path / "users.csv", "dense": ["age"]}
    error = serve_events(visits("AB", "BA"), user_features=table).error()
    assert "user_features: " in error and message in error


def test_a_side_table_is_part_of_the_version(start, tmp_path):
    (tmp_path / "users.csv").write_text("user,age\n7.0,1\n")
    (tmp_path / "r.csv").write_text("user,item\n7,1\n")
    table = {"path": "${HERE}/users.csv", "dense": ["age"]}
    keys = keys_for(tmp_path / "r.csv", holdout="none", ids="numbers", user_features=table)
    daemon = start({"data": keys}, environment={"HERE": str(tmp_path)})
    before = daemon.fingerprint()
    (tmp_path / "users.csv").write_text("user,age\n7.0,22\n")
    daemon.reload()
    assert daemon.fingerprint() != before
    assert feederd.features("data", "user", **daemon.connection)["user_dense"].tolist() == [
        [22],
        [0],
    ]


@pytest.mark.parametrize(
    ("header", "values", "keys", "warns"),
    [
        ("label", "10", {}, True),
        ("click", ["true", "false"], {}, True),
        ("label", "11", {}, False),
        ("label", "ab", {}, False),
        ("label", "10", {"label": "label"}, False),
        ("label", "10", {"rating": "label", "min_rating": 1}, False),
    ],
)
def test_an_unread_label_with_zeros_is_warned_of(load, header, values, keys, warns):
    rows = "".join(f"u,{number},{value}\n" for number, value in enumerate(values))
    daemon = load(f"user,item,{header}\n{rows}", holdout="none", **keys)
    assert (f"set label: {header}" in daemon.warnings()) == warns


def test_a_label_must_be_0_or_1(load):
    error = load("user,item,y\nu,a,1\nu,b,2\n", holdout="none", label="y").error()
    assert ".csv:3: " in error and "neither 0 nor 1" in error
    assert "no label is 1" in load("user,item,y\nu,a,0\n", holdout="none", label="y").error()


def test_a_reload_that_moves_ids_warns_and_one_that_adds_ids_does_not(start, tmp_path):
    daemon = start(
        {"data": write_files(tmp_path, {"train": visits("A", "AB")}) | {"min_user_items": 2}}
    )
    daemon.info()
    write_events(tmp_path / "train", visits("A", "AB", "BC"))
    daemon.reload()
    assert "_map" not in daemon.log
    write_events(tmp_path / "train", visits("AB", "AB", "BC"))
    daemon.reload()
    assert "set user_map" in daemon.log and "item_map" not in daemon.log


def test_the_sessions_of_diginetica(start, public_data):
    path = public_data / "recsys/diginetica/sample_train-item-views.csv"
    keys = keys_for(path, user="session_id", time="timeframe")
    daemon = start({"data": keys, "kept": keys | {"repeats": "keep"}})
    assert daemon.info()["repeats"] == 2205 and "2205 of 12391 rows repeat" in daemon.warnings()
    assert sum(daemon.info("kept")["rows"].values()) == 12391


def test_ml_100k_by_time_and_with_side_tables(start, public_data):
    ratings = keys_for(public_data / "interactions/recbole-ml-100k/ml-100k.inter")
    by_time = ratings | {"holdout": "time", "test_from": 889237269}
    items = {
        "path": public_data / "recsys/recbole-ml-100k/ml-100k.item",
        "lists": {"class": {"max_length": 6, "separator": " "}},
    }
    users = {"path": public_data / "recsys/recbole-ml-100k/ml-100k.user", "dense": ["age"]}
    all_keys = by_time | {"keep_cold_users": True, "item_features": items, "user_features": users}
    daemon = start({"data": by_time, "all": all_keys})
    assert daemon.info()["rows"]["test"] == 2953 and daemon.info("all")["rows"]["test"] == 20001
    assert "17048 of 20001 held-out rows" in daemon.warnings()
    assert (
        feederd.features("all", "item", **daemon.connection)["item_list_class_length"].sum() == 2893
    )
    assert feederd.features("all", "user", **daemon.connection)["user_dense"].sum() == 32111
