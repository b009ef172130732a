"""Saved numberings in every kind, and the published test sets of interactions."""

import csv
import gzip
import io
import json
import os
import random
import threading

import pytest

import feederd
from models.interactions import Interactions, random_case, read_ratings, synthetic_rows
from models.pairs import pairs_keys, synthetic_texts, write_texts
from models.triples import as_tsv, synthetic_graph, triples_keys
from support.batches import all_rows
from support.programs import config_error
from support.ratings import keys_for, write_case, write_published, write_ratings

ROWS = synthetic_rows()
LINES = [("u1", "i2", ["i3", "i2", "i4"]), ("u0", "i9", ["i5"])]
MAPS = ("user", "item")


def check(daemon, model, name):
    info = daemon.info(name)
    assert {key: info[key] for key in model.info()} == model.info()
    assert [daemon.lookup(side, name) for side in MAPS] == [model.users, model.items]
    for split in (split for split, pairs in model.pairs.items() if pairs):
        for options in ({"history": 5}, {"negatives": 2}):
            rows = all_rows(daemon.stream(name, split=split, batch_size=64, **options))
            model.check_epoch(rows, split, **options)


def test_random_maps_and_test_sets_equal_the_model(start, tmp_path):
    datasets, models = {}, {}
    for seed in range(200, 280):
        (rows, files, keys), r, name = random_case(seed), random.Random(seed), f"seed{seed}"
        extra, own = {}, {}
        for side in (side for side in MAPS if r.random() < 0.5):
            extra[f"{side}_map"] = [str(n) for n in r.sample(range(45), r.randrange(20))]
            own[f"{side}_map"] = tmp_path / f"{name}-{side}"
            own[f"{side}_map"].write_text(json.dumps(extra[f"{side}_map"]))
        if "test_rows" not in files and "test_from" not in keys:
            rated = [row[:2] for row in rows if row[2] >= keys.get("min_rating", 0)]
            pairs = [*r.choices(rated, k=9), (rated[0][0], 1), (rated[0][0], "new")]
            extra["published"] = [(*pair, r.choices(range(8), k=r.randrange(5))) for pair in pairs]
            own["test_negatives_path"] = write_published(tmp_path / f"{name}-n", extra["published"])
        datasets[name] = write_case(tmp_path / name, rows, files, keys) | own
        models[name] = Interactions(rows, **files, **keys, **extra)
    daemon = start(datasets)
    for name, model in models.items():
        if model.pairs["train"]:
            check(daemon, model, name)
        else:
            assert "no training rows" in daemon.error(name)


def test_a_refresh_of_ml_100k_renumbers_nobody(start, public_data, tmp_path):
    rows = read_ratings(public_data / "interactions/ml-100k/u.data")
    old = start({"data": keys_for(write_ratings(tmp_path / "old", rows))})
    maps = {f"{side}_map": tmp_path / side for side in MAPS}
    for side in MAPS:
        (tmp_path / side).write_text(old.ctl("--json", "lookup", "data", side).stdout)
    cut = sorted(row[3] for row in rows)[len(rows) // 100]
    added = [(f"new{n % 5}", item, 5, 10**9) for n, item in enumerate(["fresh", *range(1, 30)])]
    path = write_ratings(tmp_path / "new", [row for row in rows if row[3] >= cut] + added)
    new = start(
        {
            "data": keys_for(path, **maps),
            "plain": keys_for(path),
            "same": keys_for(tmp_path / "old", **maps),
        }
    )
    assert new.lookup("user") == [*old.lookup("user"), *(f"new{n}" for n in range(5))]
    assert new.lookup("item") == [*old.lookup("item"), "fresh"]
    assert new.lookup("user", "plain")[:900] != old.lookup("user")[:900]
    assert new.info("same") == old.info() and new.info()["cold_users"] > 0


def test_a_map_saved_by_a_windows_editor_gives_the_same_numbers(start, ratings, tmp_path):
    text = json.dumps(["u7", "Zoë", "u2"], indent=1, ensure_ascii=False)
    (tmp_path / "clean").write_text(text, encoding="utf-8")
    (tmp_path / "saved").write_text(text, encoding="utf-8-sig", newline="\r\n")
    names = ["clean", "saved"]
    daemon = start({name: keys_for(ratings, user_map=tmp_path / name) for name in names})
    assert daemon.lookup("user", "saved")[:3] == ["u7", "Zoë", "u2"]
    assert daemon.info("saved") == daemon.info("clean")


def test_a_wrong_map_is_explained(start, ratings, tmp_path):
    maps = {"swapped": '["i1"]', "twice": '["u1", "u1"]', "numbers": "[1]", "lines": "u1\nu2\n"}
    for name, text in maps.items():
        (tmp_path / name).write_text(text)
    daemon = start({name: keys_for(ratings, user_map=tmp_path / name) for name in maps})
    assert daemon.lookup("user", "swapped")[0] == "i1" and "no name of user_map" in daemon.log
    assert "'u1' has two ids, 0 and 1" in daemon.error("twice")
    assert "names are text in quotes" in daemon.error("numbers")
    assert "this line is 'u1'; user_map needs a name and an id on each line" in daemon.error(
        "lines"
    )


LOOKUP_OF_KEY = {
    "user_map": "user",
    "item_map": "item",
    "entity_map": "entity",
    "relation_map": "relation",
    "vocab_path": "token",
}


@pytest.fixture(scope="module")
def datasets(ratings, tmp_path_factory):
    """For each key, a dataset that takes it."""
    folder = tmp_path_factory.mktemp("datasets")
    (folder / "graph").write_text(as_tsv(synthetic_graph(sizes=(200,))["train"]))
    return {
        "user_map": keys_for(ratings),
        "item_map": keys_for(ratings),
        "entity_map": triples_keys(folder / "graph"),
        "relation_map": triples_keys(folder / "graph"),
        "vocab_path": pairs_keys(write_texts(folder / "texts", synthetic_texts())),
    }


@pytest.fixture(scope="module")
def unmapped(start_for_module, datasets):
    return start_for_module(datasets)


@pytest.fixture
def serve_maps(start, datasets, tmp_path):
    """Serves a key's dataset once for each of {name: the text of its map}."""

    def serve_maps(key, maps):
        for name, text in maps.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return start({name: datasets[key] | {key: tmp_path / name} for name in maps})

    return serve_maps


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def as_text(names):
    return "".join(f"{name}\t{id}\n" for id, name in enumerate(names))


@pytest.mark.parametrize("key", LOOKUP_OF_KEY)
def test_every_key_takes_both_forms(unmapped, serve_maps, key):
    lookup = LOOKUP_OF_KEY[key]
    printed = unmapped.ctl("--json", "lookup", key, lookup).stdout
    names = json.loads(printed)
    same = {"printed": printed, "printed-as-text": as_text(names)}
    names[-2:] = [names[-1], names[-2], "Zoë"]
    changed = {
        "list": "\ufeff\n " + json.dumps(names, indent=1),
        "object": json.dumps({name: id for id, name in enumerate(names)}, sort_keys=True),
        "name-first": as_text(names),
        "id-first": as_csv(enumerate(names)),
    }
    daemon = serve_maps(key, same | changed)
    for name in same:
        assert daemon.info(name)["fingerprint"] == unmapped.info(key)["fingerprint"], name
    for name in changed:
        assert daemon.lookup(lookup, name) == names, name
        assert daemon.info(name)["fingerprint"] == daemon.info("list")["fingerprint"], name


@pytest.mark.parametrize("key", LOOKUP_OF_KEY)
def test_a_bad_map_of_either_form_is_explained(serve_maps, tmp_path, key):
    cases = {
        "cut-short": ('[\n"a",\n"b', ":3: not valid JSON"),
        "python-list": ("['a', 'b']", ":1: not valid JSON"),
        "gap": ('{"a": 0, "b": 2}', ": 'b' has the id 2, but the ids must be 0 to 1"),
        "twice": ('["a", "a"]', ": 'a' has two ids, 0 and 1"),
        "ragged": (as_text(range(30)) + "a\tb\t30\n", ":31: expected 2 fields but found 3"),
        "miscounted": ("3\n" + as_text("ab"), ":1: the count line says 3"),
        "bracketed": ("[PAD]\t0\na\t2\n", ": neither column holds the ids 0 to 1"),
        "empty": ("", f": the {key} has no entries"),
    }
    daemon = serve_maps(key, {name: text for name, (text, _) in cases.items()})
    for name, (_, message) in cases.items():
        assert f"{tmp_path / name}{message}" in daemon.error(name)


@pytest.mark.parametrize("key", ["user_map", "entity_map"])
def test_text_may_start_like_json(unmapped, serve_maps, key):
    names = unmapped.lookup(LOOKUP_OF_KEY[key], key)
    firsts = {"word": "[PAD]", "list": '["a"]', "object": "{}"}
    daemon = serve_maps(key, {name: as_text([first, *names]) for name, first in firsts.items()})
    for name, first in firsts.items():
        assert daemon.lookup(LOOKUP_OF_KEY[key], name) == [first, *names]


def test_a_map_that_could_be_read_either_way_round_does_not_pass_in_silence(
    serve_maps, start, tmp_path
):
    either_way = "user,id\n2,0\n0,1\n1,2\n"
    daemon = serve_maps("user_map", {"rotated": either_way, "swapped": "1,0\n0,1\n2,2\n"})
    assert "rotated: both columns hold numbers from 0 to 2" in daemon.error("rotated")
    assert daemon.lookup("user", "swapped")[:3] == ["1", "0", "2"]

    (tmp_path / "graph").write_text("0\tr\t1\n1\tr\t2\n")
    daemon = start({"data": triples_keys(tmp_path / "graph", entity_map=tmp_path / "rotated")})
    assert daemon.lookup("entity") == ["1", "2", "0"]
    assert "and the first is taken; give entity_map as JSON" in daemon.log


def test_names_that_a_kind_needs_are_checked_in_the_other_form_too(serve_maps):
    daemon = serve_maps("vocab_path", {"unreserved": as_text("abcde")})
    assert "unreserved: id 0 must be '<pad>'" in daemon.error("unreserved")
    daemon = serve_maps("relation_map", {"none": "[]", "unnamed": '["r", ""]'})
    assert "none: the relation_map has no entries" in daemon.error("none")
    assert "unnamed: id 1 has no name" in daemon.error("unnamed")


@pytest.mark.parametrize(("key", "form"), [("user_map", json.dumps), ("entity_map", as_text)])
def test_a_map_may_come_from_a_fifo(unmapped, start, datasets, tmp_path, key, form):
    names = unmapped.lookup(LOOKUP_OF_KEY[key], key)[::-1]
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    threading.Thread(target=fifo.write_text, args=[form(names)], daemon=True).start()
    daemon = start({"data": datasets[key] | {key: fifo}})
    assert daemon.lookup(LOOKUP_OF_KEY[key]) == names


def test_the_ncf_papers_test_set(start, public_data):
    folder = public_data / "interactions"
    path = folder / "ml-1m-ncf/ml-1m.test.negative"
    keys = keys_for(folder / "ml-1m-pairs/ratings.parquet", test_negatives_path=path)
    daemon = start({"data": keys | {"test_ids": "index"}, "names": keys})
    assert daemon.info()["rows"] == {"train": 1_000_209 - 6040, "test": 6040}
    lines = [json.loads(line) for line in as_lists(path.read_text())]
    found = all_rows(daemon.stream(split="test", batch_size=1000))
    assert [row[:2] for row in found] == [(user, (*rest, item)) for user, item, *rest in lines]
    assert all(mask == (*(x != items[-1] for x in items[:-1]), True) for _, items, mask in found)
    assert "negative:1: the dataset has no user '0'" in daemon.error("names")
    assert "belong together" not in daemon.log


def as_lists(text):
    return text.replace("(", "[").replace(")", "").replace("\t", ",").replace("\n", "]\n").split()


SPELLINGS = {
    "crlf": b"\xef\xbb\xbf(u1,i2)\ti3\ti2\ti4\r\n\r\n(u0,i9)\ti5\t\t",
    "blanks": b"(u1, i2) i3  i2 i4\n ('u0', 'i9') i5\n",
    "spreadsheet": b'"(u1,i2)",i3,i2,i4\n"(u0,i9)",i5,,\n,,,\n',
    "gzip": gzip.compress(b"(u0,i9)\ti5\n(u1,i2)\ti3\ti2\ti4\n(u0,i9)\ti6\n"),
}
BAD = {
    "ratings": (b"0\t25\t5\t978824351\n", {}, "does not start with a pair"),
    "stranger": (b"(u1,i2)\ti3\n(x,i2)\ti3\n", {}, "stranger:2: the dataset has no user 'x'"),
    "past": (
        b"(0,1)\t47\n",
        {"test_ids": "index"},
        "past:1: the item '47' is not a number below 47",
    ),
    "mixed": (b"(u1,i2)\ti3 i4\n", {}, "mixed:1: the dataset has no item 'i3 i4'"),
    "float": (b"(u1,i2.0)\ti3\n", {}, "float:1: the dataset has no item 'i2.0'"),
    "latin": (b"\n(u1,\xe9)\ti3\n", {}, "latin:2: this line is not valid UTF-8"),
}


@pytest.fixture(scope="module")
def spelt(serve_files, ratings):
    files = {name: (text, {}) for name, text in SPELLINGS.items()} | BAD
    return serve_files(
        files, lambda path, **keys: keys_for(ratings, test_negatives_path=path, **keys)
    )


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_test_set_as_people_save_it(spelt, name):
    check(spelt, Interactions(ROWS, published=LINES), name)
    assert spelt.info(name) == spelt.info("crlf")


def test_a_negative_that_is_the_positive_is_masked(spelt):
    masks = [row[2] for row in all_rows(spelt.stream("crlf", split="test", batch_size=2))]
    assert sorted(masks) == [(True, False, False, True), (True, False, True, True)]
    with pytest.raises(feederd.Error, match="no negatives are drawn with test_negatives_path"):
        spelt.stream("crlf", split="test", batch_size=2, sampler="popularity")


@pytest.mark.parametrize("name", BAD)
def test_a_bad_test_set_is_explained(spelt, name):
    assert BAD[name][2] in spelt.error(name)


def test_a_pair_keeps_its_place_in_file_order(load, tmp_path):
    path = write_published(tmp_path / "negatives", [("u", "b", []), ("u", "new", [])])
    daemon = load("user,item\nu,a\nu,b\nu,c\n", time="file_order", test_negatives_path=path)
    rows = all_rows(daemon.stream(split="test", batch_size=2, history=3))
    assert [row[-2] for row in rows] == [(4, 4, 0), (0, 1, 2)]


def test_ids_that_are_read_the_wrong_way_are_warned_of(load, tmp_path):
    rows = [(user, item, 1, 0) for user in (1, 0) for item in (2, user, 3)]
    path = write_published(tmp_path / "negatives", [(0, 1, [2]), (1, 2, [1])])
    daemon = load(rows, test_negatives_path=path)
    assert daemon.info()["rows"] == {"train": 5, "test": 2}
    assert "only 1 of the 2 pairs" in daemon.log and "2 negatives of" in daemon.log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"test_negatives_path": "n", "test_path": "t"}, "both define the split"),
        ({"test_negatives_path": "n", "holdout": "time", "test_from": 5}, "both define the split"),
        ({"test_ids": "index"}, "test_ids is about test_negatives_path"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(keys, message):
    config = json.dumps({"datasets": {"x": keys_for("x", **keys)}})
    assert message in config_error(config)
