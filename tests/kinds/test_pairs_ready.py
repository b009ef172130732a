"""Ready pairs and triplets, and the ids of a pretrained tokenizer."""

import csv
import gzip
import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feederd
from models.pairs import (
    ReadyPairs,
    as_dicts,
    pairs_keys,
    ready_keys,
    synthetic_triplets,
    write_ready,
    write_texts,
)
from support.batches import all_rows
from support.distributions import assert_uniform
from support.programs import config_error
from support.tokenizers import Reference, write_wordpiece

TRIPLETS = synthetic_triplets()
SCORED = [
    {"left": row["left"], "right": row["right"][0], "label": number / 7 - 3}
    for number, row in enumerate(TRIPLETS)
]
FILES = {
    "test": [*SCORED[5:8], {"left": "new", "right": "w1 newer", "label": 0}],
    "infer": [{"left": "w1", "right": ["w2", "", "unseen"]}, {"left": "w1", "right": ["w2"]}],
}
FRACTIONS = {"valid_fraction": 0.2, "test_fraction": 0.25, "split_seed": 3}
PAD, CLS, SEP = 3, 1, 2  # of write_wordpiece

NAMES = {"label": "label", "labels": ["no", "maybe", "yes"]}
LONG_LIST = [{"left": "q", "right": list("abc"), "negative": [f"n{n}" for n in range(70)]}]
TINY = {
    "names": ("left,right,label\na,b,yes\nc,d,no\n", NAMES),
    "named": ("key,left,right\nx,a,b\ny, ,c\nz,d,\nw,b,e\n", {"id": "key"}),
    "skips": ("left,right,label\na,b,1\nc,d,\ne,f,0\n", {"label": "label", "bad_rows": "skip"}),
    "columns": ("left,right,n1,n2\na,b,c,d\ne,f,,g\n", {"negative": "n1..n2"}),
    "long-list": (json.dumps(LONG_LIST[0]), {"negative": "negative"}),
    "unread": ("left,right,score\na,b,5.0\nc,d,0.2\n", {}),
    "spelt-list": ("left,right\na,\"['b', 'c']\"\n", {}),
    "hub": ("left,right\n" + "".join(f"q{n},yes\n" for n in range(9)), {"test_fraction": 0.5}),
    "upper-case": ("left,right\ndon't,b\n", {"tokenizer": "WhiteSpace"}),
}
BAD = {
    "word": ("left,right,label\na,b,1\nc,d,yes\n", {"label": "label"}, "word:3:", "'labels'"),
    "no-label": ("left,right,label\na,b,\n", {"label": "label"}, "no-label:2:", "label"),
    "unlisted": ("left,right,label\na,b,perhaps\n", NAMES, "unlisted:2:", "perhaps"),
    "left-list": ('{"left": ["a", "b"], "right": "c"}\n', {}, "left-list:1:", "list"),
    "misspelt": ('{"left": "a", "right": "b", "neg": []}\n', {"negative": "negs"}, "'negs'"),
    "blank": ("left,right\na, \n", {}, "no row has a token in both"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ready")


@pytest.fixture(scope="module")
def datasets(folder):
    """The tokenizer's file asks for truncation and padding, as that of MiniLM does."""
    truncation = {"max_length": 4, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    tokenizer = write_wordpiece(folder / "wordpiece", truncation=truncation)
    triplets = ready_keys(write_ready(folder / "triplets", TRIPLETS), negative="negative")
    scored = ready_keys(write_ready(folder / "scored", SCORED), label="label")
    files = {f"{split}_path": write_ready(folder / split, rows) for split, rows in FILES.items()}
    pq.write_table(pa.Table.from_pylist(TRIPLETS), folder / "parquet", row_group_size=7)
    rows = [("the sing [SEP]", "x"), ("é", "x"), (" ", "x")]
    return {
        "data": triplets | FRACTIONS,
        "parquet": triplets | FRACTIONS | {"path": folder / "parquet"},
        "reversed": triplets | FRACTIONS | {"path": write_ready(folder / "back", TRIPLETS[::-1])},
        "subwords": triplets | FRACTIONS | {"tokenizer": tokenizer, "infer_path": folder / "infer"},
        "scored": scored | files,
        "no-infer": scored | files | {"infer_path": None},
        "categories": pairs_keys(write_texts(folder / "texts", rows), tokenizer=tokenizer),
    }


@pytest.fixture(scope="module")
def models(datasets, folder):
    reference = Reference(folder / "wordpiece")
    infer = {"infer": FILES["infer"]}
    return {
        "data": ReadyPairs(TRIPLETS, **FRACTIONS),
        "scored": ReadyPairs(SCORED, files=FILES),
        "subwords": ReadyPairs(TRIPLETS, files=infer, pretrained=reference, **FRACTIONS),
    }


@pytest.fixture(scope="module")
def tiny(serve_files):
    return serve_files(TINY | BAD, ready_keys)


def check_epoch(daemon, name, model, **options):
    model.check_epoch(all_rows(daemon.stream(name, batch_size=32, **options)), **options)


def texts_of(daemon, name, **options):
    """The rows of an epoch in file order, with words in place of ids."""
    words = daemon.lookup("token", name)
    rows = as_dicts(all_rows(daemon.stream(name, batch_size=64, shuffle=False, **options)))
    for row in rows:
        for side in row.keys() & {"left", "right", "tokens"}:
            row[side] = " ".join(words[token] for token in row[side])
    return rows


@pytest.mark.parametrize("name", ["data", "scored", "subwords"])
def test_every_split_and_shape_equals_the_model(daemon, models, name):
    model = models[name]
    model.check_info(daemon, name)
    for split in model.rows:
        check_epoch(daemon, name, model, split=split, masks=True, pad="longest")
        check_epoch(daemon, name, model, split=split, shape="items", max_length=3, masks=True)
        for negatives in (0, 4) if model.has_negatives and split != "infer" else ():
            options = {"shape": "contrastive", "negatives": negatives, "max_length": 6}
            check_epoch(daemon, name, model, split=split, masks=True, **options)


def test_training_sees_no_left_or_right_of_a_held_out_row(daemon, models):
    assert daemon.lookup("token") == models["data"].vocabulary
    texts = {}
    for split in ("train", "valid", "test"):
        rows = as_dicts(all_rows(daemon.stream(split=split, shape="items", batch_size=64)))
        kept = [row for row in rows if split == "train" or row["category"] >= 0]
        texts[split] = {models["data"].texts[row["item"]] for row in kept}
    assert sum(map(len, texts.values())) == len(set().union(*texts.values()))
    assert "negatives of training rows are held-out texts" in daemon.log
    assert daemon.info()["overlap"] == daemon.info()["lookalikes"] == 0


def test_the_splits_depend_on_neither_the_order_of_the_rows_nor_their_format(daemon):
    assert daemon.fingerprint("parquet") == daemon.fingerprint()
    held_out = daemon.info()["rows"]["test"]
    forwards, backwards = (daemon.lookup("row", name)[-held_out:] for name in ("data", "reversed"))
    assert [len(TRIPLETS) - 1 - int(name) for name in backwards[::-1]] == list(map(int, forwards))


def test_split_files_keep_their_rows_and_infer_is_no_part_of_the_fingerprint(daemon):
    assert daemon.info("scored")["overlap"] == 3
    assert "3 rows of valid or test share a left or right" in daemon.warnings("scored")
    assert daemon.fingerprint("scored") == daemon.fingerprint("no-infer")
    state = daemon.stream("scored", split="infer", batch_size=1).state_dict()
    assert state["options"]["shape"] == "pairs"


def test_each_epoch_draws_uniformly_from_the_lists(tiny):
    stream = tiny.stream("long-list", batch_size=1, shape="contrastive", negatives=9, max_length=1)
    rows = as_dicts(all_rows(stream.steps(400)))
    rights = Counter(row["right_item"] for row in rows)
    negatives = Counter(item for row in rows for item in row["negative_item"])
    assert all(len(set(row["negative_item"])) == 9 for row in rows)
    assert_uniform(rights[item] for item in range(1, 4))
    assert_uniform(negatives[item] for item in range(4, 74))


def test_evaluation_draws_the_same_in_every_epoch(daemon):
    stream = daemon.stream(split="test", shape="contrastive", negatives=2, batch_size=64)
    assert all_rows(stream) == all_rows(stream)


def test_labels_may_be_names_and_negatives_may_be_columns(tiny):
    assert [row["label"] for row in texts_of(tiny, "names")] == [2, 0]
    names = tiny.lookup("item", "columns")
    rows = texts_of(tiny, "columns", shape="contrastive", negatives=2)
    assert [sorted(names[item] for item in row["negative_item"]) for row in rows] == [
        ["0:negative:0", "0:negative:1"],
        ["0:right:0", "1:negative:1"],
    ]


def test_rows_are_named_by_their_id_or_their_number_in_the_source(tiny):
    assert tiny.lookup("row", "named") == ["x", "w"]
    assert tiny.info("named")["empty_texts"] == 2
    assert tiny.lookup("row", "skips") == ["0", "2"]


def test_the_word_tokenizers_may_be_spelt_in_any_case(tiny):
    assert texts_of(tiny, "upper-case")[0]["left"] == "don't"


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("unread", "set label: score"),
        ("spelt-list", "looks like a list, but is read as one text"),
        ("hub", "test_fraction asks for 4 rows and gets 0"),
        ("hub", "shared texts join 9 of the 9 rows"),
    ],
)
def test_likely_mistakes_are_warned_of(tiny, name, warning):
    assert warning in tiny.warnings(name)
    assert tiny.warnings("names") == ""


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_explained(tiny, name):
    assert all(part in tiny.error(name) for part in BAD[name][2:]), tiny.error(name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text": "a"}, "keep one way"),
        ({"right": None}, "'right' is required"),
        ({"left": None, "right": None}, "'text' is required"),
        ({"left": None, "right": None, "label": "a"}, "'label' is for ready pairs"),
        ({"label": "a", "negative": "b"}, "remove 'label' or 'negative'"),
        ({"labels": ["a", "b"]}, "name that in the key 'label'"),
        ({"tokenizer": "t", "vocab_path": "v"}, "own vocabulary; remove 'vocab_path'"),
        ({"tokenizer": "t", "max_words": 50000}, "own vocabulary; remove 'max_words'"),
        ({"tokenizer": "t", "min_count": 1}, "own vocabulary; remove 'min_count'"),
        ({"tokenizer": "t", "lowercase": True}, "lowers the case itself"),
    ],
)
def test_keys_that_make_no_sense_are_refused(keys, message):
    assert message in config_error(json.dumps({"datasets": {"x": ready_keys("x", **keys)}}))


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("data", {"pairs": 9}, "gives each row once; leave out pairs"),
        ("data", {"positive_share": 0.2}, "leave out positive_share"),
        ("data", {"negatives": 2}, 'negatives is for shape="contrastive"'),
        ("data", {"shape": "contrastive", "negatives": 1025}, "from 0 to 1024"),
        ("scored", {"shape": "contrastive"}, "these rows have labels"),
        ("subwords", {"shape": "contrastive", "split": "infer"}, "infer has no categories"),
        ("subwords", {"unknown": "drop"}, "is for a vocabulary of words"),
        ("subwords", {"max_length": 2}, "no room for text beside the tokenizer's 2 special"),
        ("categories", {"shape": "contrastive", "pairs": 9}, "leave out pairs"),
        ("categories", {"shape": "contrastive", "negatives": 1}, "split has only one"),
    ],
)
def test_options_that_make_no_sense_are_refused(daemon, name, options, message):
    with pytest.raises(feederd.Error, match=message):
        daemon.stream(name, batch_size=1, **options)


def test_negatives_that_cannot_be_drawn_are_refused(tiny):
    with pytest.raises(feederd.Error, match="lists only 70 negatives"):
        tiny.stream("long-list", batch_size=1, shape="contrastive", negatives=71)


def test_a_pretrained_tokenizer_gives_the_lookup_and_the_info(daemon):
    assert [row["tokens"] for row in texts_of(daemon, "categories", shape="items")] == [
        "[CLS] the s ##ing [UNK] s ##e ##p [UNK] [SEP]",
        "[CLS] [UNK] [SEP]",
    ]
    info = daemon.info("categories")
    assert (info["pad_id"], info["vocab_size"], info["empty_texts"]) == (PAD, 78, 1)
    assert info["unknown"] == {"train": 3 / 9}
    assert info["tokenizer"] == daemon.info("subwords")["tokenizer"] != daemon.info()["tokenizer"]


def test_a_vocabulary_of_words_has_a_hash_of_its_own(tiny):
    hashes = [tiny.info(name)["tokenizer"] for name in ("names", "unread", "skips")]
    assert hashes[0] == hashes[1] != hashes[2]


def test_texts_and_padding_rows_are_padded_with_the_pad_id(daemon):
    options = {"shape": "contrastive", "negatives": 2, "max_length": 12, "masks": True}
    (batch,) = daemon.stream("subwords", batch_size=100, **options)
    valid = batch["valid"]
    assert batch["negative"].shape == batch["negative_mask"].shape == (100, 2, 12)
    for side in ("left", "right", "negative"):
        tokens, length, mask = (batch[side + suffix] for suffix in ("", "_length", "_mask"))
        assert np.array_equal(tokens[valid] != PAD, mask[valid]) and not mask.all()
        assert (tokens[valid][..., 0] == CLS).all()
        assert (np.take_along_axis(tokens, length[..., None] - 1, -1)[valid] == SEP).all()
        assert set(tokens[~valid].flat) == {PAD}
        assert mask[~valid].all() and (length[~valid] == 1).all()


def test_jsonl_has_labels_and_negatives(daemon, tmp_path):
    for name in ("scored", "data"):
        assert daemon.ctl("export", name, "--format=jsonl", "--out", tmp_path / name).stdout
        lines = (tmp_path / name / "train.jsonl").read_text().splitlines()
        rows = as_dicts(all_rows(daemon.stream(name, batch_size=64, shuffle=False)))
        for line, row in zip(map(json.loads, lines), rows, strict=True):
            assert line.pop("label") == pytest.approx(row["label"], 1e-6)
            sides = {"in0": "left", "in1": "right", "negative": "negative"}
            assert line == {key: list(row[side]) for key, side in sides.items() if side in row}


def read_scored(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [{"left": a, "right": b, "label": float(score)} for a, b, score in csv.reader(file)]


def test_public_pairs_and_triplets_equal_the_model(start, public_data):
    stsb = public_data / "text/stsb/stsb-en-dev.csv"
    msmarco = public_data / "text/triplets/msmarco.jsonl"
    columns = ["left", "right", "label"]
    daemon = start(
        {
            "stsb": ready_keys(stsb, columns=columns, label="label", test_fraction=0.1),
            "msmarco": ready_keys(msmarco, left="query", right="pos", negative="neg"),
        }
    )
    records = map(json.loads, msmarco.read_text().splitlines())
    triplets = [{"left": r["query"], "right": r["pos"], "negative": r["neg"]} for r in records]
    for name, model, options in [
        ("stsb", ReadyPairs(read_scored(stsb), test_fraction=0.1), {"split": "test"}),
        ("msmarco", ReadyPairs(triplets), {"shape": "contrastive", "negatives": 30}),
    ]:
        model.check_info(daemon, name)
        check_epoch(daemon, name, model, **options)
