"""Text pairs: items, splits, the vocabulary and the pairs of an epoch."""

import csv
import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feederd
from models.pairs import RESERVED, Texts, pairs_keys, synthetic_texts, write_texts
from support.batches import all_rows
from support.distributions import assert_uniform
from support.programs import SANITIZED, config_error

ROWS = synthetic_texts()
FRACTIONS = {"valid_fraction": 0.2, "test_fraction": 0.25}
KEYS = {
    "data": FRACTIONS | {"max_words": 60},
    "whole": {},
    "other-seed": FRACTIONS | {"split_seed": 2**40, "min_count": 9},
    "only-test": {"test_fraction": 0.25, "tokenizer": "whitespace", "max_words": 1},
}
MODEL = Texts(ROWS, **KEYS["data"])
PUBLIC = {
    "banking77": ("banking77/train.csv", ["text"], "category", {"max_words": 1500}),
    "lazada": ("*/lazada-products.csv", ["title", "product_description"], "breadcrumb", {}),
    "shein": ("*/shein-products.csv", ["product_name"], "category", {"lowercase": True}),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    path = write_texts(tmp_path_factory.mktemp("pairs") / "texts", ROWS)
    return {name: pairs_keys(path, **keys) for name, keys in KEYS.items()}


def items_of(daemon, name="data", split="train"):
    """The words of each item, by its name."""
    words, names = daemon.lookup("token", name), daemon.lookup("item", name)
    rows = all_rows(daemon.stream(name, split=split, shape="items", batch_size=64))
    return {names[row[2]]: [words[id] for id in row[0]] for row in rows}


def check_epochs(daemon, name, model, world_size=3, **options):
    ranks = [
        daemon.stream(name, batch_size=50, rank=rank, world_size=world_size, **options)
        for rank in range(world_size)
    ]
    for _ in range(2):
        model.check_epoch([row for stream in ranks for row in all_rows(stream)], **options)


@pytest.mark.parametrize("name", KEYS)
def test_items_splits_and_vocabulary_equal_the_models(daemon, name):
    model = Texts(ROWS, **KEYS[name])
    model.check_info(daemon, name)
    for split in daemon.info(name)["rows"]:
        check_epochs(daemon, name, model, split=split)
        check_epochs(daemon, name, model, split=split, shape="items", pad="longest")


def test_no_text_is_in_two_splits_and_a_fraction_moves_no_other_split(daemon):
    splits = [items_of(daemon, "other-seed", split) for split in ("train", "valid", "test")]
    texts = [ROWS[int(name)][0] for items in splits for name in items]
    assert sorted(texts) == sorted({text for text, _ in ROWS})
    tests = [set(items_of(daemon, name, "test")) for name in ("data", "only-test", "other-seed")]
    assert tests[0] == tests[1] != tests[2]


@pytest.mark.parametrize(
    "options",
    [
        {"pairs": 100, "positive_share": 0.07},
        {"pairs": 1},
        {"pairs": 777, "positive_share": 0},
        {"pairs": 778, "positive_share": 1, "unknown": "drop"},
        {"max_length": 1},
        {"max_length": 1, "pad": "longest", "unknown": "drop"},
        {"max_length": 2**31 - 1, "pad": "longest"},
        {"shape": "contrastive", "split": "test"},
        {
            "shape": "contrastive",
            "negatives": 2,
            "pad": "longest",
            "unknown": "drop",
            "masks": True,
        },
    ],
    ids=str,
)
def test_options(daemon, options):
    check_epochs(daemon, "data", MODEL, **options)


def test_a_batch_is_as_wide_as_its_longest_text(daemon):
    widths = set()
    for batch in daemon.stream(batch_size=3, pad="longest", max_length=12):
        longest = max(batch["left_length"].max(), batch["right_length"].max())
        assert batch["left"].shape == batch["right"].shape == (3, longest)
        widths.add(longest)
    assert len(widths) > 5 and max(widths) == 12
    batch = next(iter(daemon.stream(batch_size=3)))
    assert batch["left"].shape == (3, 128)
    assert not batch["left"][:, -1].any()


def test_unshuffled_labels_are_interleaved(daemon):
    rows = all_rows(daemon.stream(batch_size=64, pairs=400, positive_share=0.25, shuffle=False))
    assert {sum(row[-1] for row in rows[i : i + 4]) for i in range(397)} == {1}


def test_both_sides_of_both_labels_are_uniform_over_categories_and_their_items(daemon):
    """With so few pairs, every epoch is a last, partial round of the categories."""
    sizes = {category: size for category, size in MODEL.sizes("train").items() if size > 1}
    stream = daemon.stream(batch_size=6, pairs=6, max_length=1)
    rows = all_rows(stream.steps(3000))
    for side in (-3, -2):
        for label in (0, 1):
            items = Counter(row[side] for row in rows if row[-1] == label)
            counts = Counter(MODEL.category_of[item] for item in items.elements())
            assert max(abs(counts[c] * len(sizes) / 9000 - 1) for c in sizes) < 0.2
            assert_uniform(items[i] for i in MODEL.splits["train"] if MODEL.category_of[i] == 0)


def test_contrastive_rights_and_negatives_are_uniform(daemon):
    items, sizes = MODEL.splits["train"], MODEL.sizes("train")
    select = ["right_item", "negative_item"]
    options = {"shape": "contrastive", "negatives": 20, "shuffle": False, "max_length": 1}
    stream = daemon.stream(batch_size=len(items), select=select, **options)
    epochs = [[batch[name].tolist() for name in select] for batch in stream.steps(300)]
    for size in (1, max(sizes.values())):
        left = next(item for item in items if sizes[MODEL.category_of[item]] == size)
        own = [item for item in items if MODEL.category_of[item] == MODEL.category_of[left]]
        rights = Counter(epoch[0][left] for epoch in epochs)
        negatives = Counter(item for epoch in epochs for item in epoch[1][left])
        assert_uniform(rights[item] for item in own if item != left or size == 1)
        assert_uniform(negatives[item] for item in items if item not in own)


def test_evaluation_pairs_are_the_same_for_every_epoch_and_seed(daemon):
    def rows(**options):
        return all_rows(daemon.stream(split="test", batch_size=64, **options).steps(3))

    assert rows() == rows(seed=5) != rows(eval_seed=1)


def read_public(path, columns, category):
    with open(path, newline="", encoding="utf-8") as file:
        return [(" ".join(row[c] for c in columns), row[category]) for row in csv.DictReader(file)]


@pytest.mark.skipif(SANITIZED, reason="the time goes to NLTK")
@pytest.mark.parametrize("name", PUBLIC)
def test_public_texts_equal_the_model(start, public_data, name):
    pattern, columns, category, keys = PUBLIC[name]
    (path,) = (public_data / "pairs").glob(pattern)
    keys, files = keys | {"valid_fraction": 0.3}, {}
    own = pairs_keys(path, text=columns, category=category, **keys)
    if name == "banking77":
        own["test_path"] = path.with_name("test.csv")
        files["test"] = read_public(own["test_path"], columns, category)
    model = Texts(read_public(path, columns, category), files=files, **keys)
    daemon = start({"data": own})
    model.check_info(daemon)
    for split in daemon.info()["rows"]:
        check_epochs(daemon, "data", model, split=split, pairs=3001, pad="longest")


def test_neither_side_alone_predicts_the_label(start, public_data):
    path = public_data / "pairs/shein-products/shein-products.csv"
    daemon = start({"data": pairs_keys(path, text="product_name")})
    assert daemon.info()["unpaired_items"]["train"] > 300
    stream = daemon.stream(batch_size=1024, max_length=1)
    seen, fresh = all_rows(stream.steps(5 * len(stream))), all_rows(stream)
    for side in (-3, -2):
        votes = Counter()
        for row in seen:
            votes[row[side]] += 2 * row[-1] - 1
        assert sum((votes[row[side]] > 0) == row[-1] for row in fresh) < 0.55 * len(fresh)


def test_split_files_lose_the_texts_of_earlier_splits(start, tmp_path):
    files = {
        "valid": [ROWS[0], ("new", "c0"), ("new", "c1"), ("w1 new", "later")],
        "test": [("new", "c0"), ("w1 w2 w3 w4 w5 w1", "c1")],
        "infer": [ROWS[0][:1], ("",), ("new w1",), ("new w1",)],
    }
    keys = pairs_keys(write_texts(tmp_path / "train", ROWS), test_fraction=0.5)
    for split, rows in files.items():
        header = ("text", "category")[: len(rows[0])]
        keys[f"{split}_path"] = write_texts(tmp_path / split, rows, header)
    daemon, model = (
        start({"data": keys, "plain": keys | {"infer_path": None}}),
        Texts(ROWS, files=files),
    )
    model.check_info(daemon)
    check_epochs(daemon, "data", model, split="infer", shape="items")
    info = daemon.info()
    assert (info["overlap"], info["empty_texts"]) == (2, 1)
    assert info["fingerprint"] == daemon.info("plain")["fingerprint"]
    assert "test_path takes the place" in daemon.log and "another category" in daemon.log
    assert list(next(iter(daemon.stream(split="infer", batch_size=1)))) == [
        *("tokens", "length", "item", "valid")
    ]
    with pytest.raises(feederd.Error, match="infer has no categories"):
        daemon.stream(split="infer", shape="pairs", batch_size=1)


def test_lookalikes_stay_and_are_counted(start, tmp_path):
    train = write_texts(tmp_path / "train", [("red shoe", "a"), ("blue hat", "b")])
    test = write_texts(tmp_path / "test", [("Red  shoe ", "a"), ("red hat", "b")])
    daemon = start({"data": pairs_keys(train, test_path=test, lowercase=True)})
    assert (daemon.info()["rows"]["test"], daemon.info()["lookalikes"]) == (2, 1)
    assert "1 held-out items have the tokens of a training item" in daemon.log


def test_parquet_and_any_threads_give_the_same_fingerprint(start, tmp_path):
    rows = synthetic_texts(60_000, seed=1)
    table = pa.table(dict(zip(("text", "category"), zip(*rows, strict=True), strict=True)))
    pq.write_table(table, tmp_path / "parquet", row_group_size=7000)
    write_texts(tmp_path / "csv", rows)
    datasets = {name: pairs_keys(tmp_path / name, **KEYS["data"]) for name in ("csv", "parquet")}
    infos = [start(datasets, threads=n).info(name) for n in (1, 4) for name in datasets]
    assert all(info == infos[0] for info in infos)


LAST_LINE = "category,text\na,one\nb,The end."
TINY = {
    "paragraph": ("text,category\na\u2029b\u2028c\x85d,x\n", {}),
    "lf": (LAST_LINE + "\n", {}),
    "crlf": (LAST_LINE.replace("\n", "\r\n") + "\r\n", {}),
    "no-end": (LAST_LINE, {}),
    "reserved": ("text,category\n<pad> <s> a,x\n", {"tokenizer": "whitespace"}),
    "brackets": ("text,category\n<pad>,x\n", {}),
    "single": ("text,category\na,x\nb,x\nc,y\n", {}),
    "ties": ("text,category\nb a é Z c c,x\n", {"max_words": 3}),
    "named": (
        "sku,a,b,category\n007,one,,x\n7,,two,x\n8, ,,x\n",
        {"id": "sku", "text": ["a", "b"]},
    ),
    "clock": ("1\t10:30\n2\t16:9\n", {"columns": ["category", "text"]}),
    "two-lines": ('text,category\n"a, b\nc",x\n', {}),
    "rare": ("text,category\na b,x\n", {"min_count": 9, "text": ["text", "category"]}),
    "skips": ("text,category\na,x\nb,\nc,x,x\nd,x\n", {"bad_rows": "skip"}),
}
BAD = {
    "blank": ("text,category\n ,x\n", {}, "no text has a token"),
    "no-category": ("text,category\na,x\nb,\n", {}, "no-category:3: the category is empty"),
    "latin": (b"text,category\n\xe9,x\n", {}, "latin:2: the text", "'encoding'"),
    "blanks": ("category text\nred shoe\n", {}, "'text'"),
    "absent": ("text,category\na,x\n", {"id": "sku"}, "no column is named 'sku'"),
}


@pytest.fixture(scope="module")
def tiny(serve_files):
    return serve_files(TINY | BAD, pairs_keys)


def test_only_line_ends_end_a_row(tiny):
    assert items_of(tiny, "paragraph") == {"0": ["a", "b", "c", "d"]}
    for name in ("lf", "crlf", "no-end"):
        assert items_of(tiny, name) == {"0": ["one"], "1": ["The", "end", "."]}


def test_prose_is_not_taken_for_another_layout(tiny):
    assert items_of(tiny, "clock") == {"0": ["10:30"], "1": ["16:9"]}
    assert items_of(tiny, "two-lines") == {"0": ["a", ",", "b", "c"]}
    assert "quotes join" not in tiny.log


def test_likely_mistakes_are_warned_of(tiny):
    assert tiny.info("rare")["unknown"] == {"train": 1}
    assert (
        "100% of the training tokens are unknown" in tiny.log and "gives the label away" in tiny.log
    )


def test_a_text_never_spells_a_reserved_id(tiny):
    assert items_of(tiny, "reserved") == {"0": ["<unk>", "<unk>", "a"]}
    assert items_of(tiny, "brackets") == {"0": ["<", "pad", ">"]}


def test_ties_at_the_cut_off_go_to_the_later_code_points(tiny):
    assert tiny.lookup("token", "ties") == [*RESERVED, "b", "c", "é"]


def test_items_are_named_by_their_id_or_their_row_in_the_source(tiny):
    assert items_of(tiny, "named") == {"007": ["one"], "7": ["two"]}
    assert items_of(tiny, "skips") == {"0": ["a"], "3": ["d"]}


def test_a_single_category_cannot_be_paired(tiny):
    with pytest.raises(feederd.Error, match=r"two categories with two items or more.* has 1"):
        tiny.stream("single", batch_size=1)
    assert "the train split cannot be paired" in tiny.log


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_explained(tiny, name):
    assert all(part in tiny.error(name) for part in BAD[name][2:]), tiny.error(name)


def test_fractions_must_leave_something_to_train_on():
    keys = pairs_keys("x", valid_fraction=0.3, test_fraction=0.7)
    assert "leave nothing to train on" in config_error(json.dumps({"datasets": {"x": keys}}))


def test_jsonl_holds_whole_texts_and_a_vocabulary_that_loads(start, daemon, tmp_path):
    long = ("w1 " * 500, "c0")
    keys = pairs_keys(write_texts(tmp_path / "texts", [*ROWS, long]), **KEYS["data"])
    own = start(
        {"data": keys | {"infer_path": write_texts(tmp_path / "new", [("w1 ?",)], ["text"])}}
    )
    out = tmp_path / "out"
    assert (
        own.ctl(
            "export", "data", "--format", "jsonl", "--out", out, "pairs=5000", "shape=pairs"
        ).returncode
        == 0
    )
    written = {
        path.stem: [json.loads(line) for line in path.read_text().splitlines()]
        for path in out.glob("*.jsonl")
    }
    words = own.lookup("token")
    assert written.pop("infer") == [{"in0": [words.index("w1"), 1]}]
    assert sorted(written) == ["test", "train", "valid"]
    for split, lines in written.items():
        options = {"pairs": 5000} if split == "train" else {}
        stream = own.stream(split=split, batch_size=99, shuffle=False, max_length=500, **options)
        expected = [(list(row[0]), list(row[1]), row[-1]) for row in all_rows(stream)]
        assert [(line["in0"], line["in1"], line["label"]) for line in lines] == expected
    assert max(len(line["in0"]) for lines in written.values() for line in lines) == 500
    assert json.loads((out / "vocab.json").read_text()) == {w: id for id, w in enumerate(words)}

    (tmp_path / "list").write_text(own.ctl("--json", "lookup", "data", "token").stdout)
    saved = {"map": out / "vocab.json", "list": tmp_path / "list"}
    path = write_texts(tmp_path / "later", [("w1 unseen", "c")])
    later = start({name: pairs_keys(path, vocab_path=file) for name, file in saved.items()})
    for name in saved:
        assert later.lookup("token", name) == words
        assert items_of(later, name) == {"0": ["w1", "<unk>"]}


def test_jsonl_neither_replaces_other_files_nor_leaves_stale_ones(daemon, tmp_path):
    def export(name, *options):
        return daemon.ctl("export", name, "--format", "jsonl", "--out", tmp_path, *options)

    assert "leave out negatives" in export("data", "shape=contrastive", "negatives=2").stderr
    (tmp_path / "vocab.json").write_text('{"mine": 0}')
    assert "vocab.json exists, and is not from an earlier export" in export("data").stderr
    (tmp_path / "vocab.json").unlink()
    assert export("data").returncode == export("other-seed").returncode == 0
    assert "valid.jsonl exists, and would not match" in export("whole").stderr


VOCABULARIES = {
    "twice": ([*RESERVED, "a", "a"], "'a'"),
    "unreserved": (["a", "b", "c", "d"], "<pad>"),
    "gap": ({word: id for id, word in enumerate(RESERVED)} | {"a": 5}, "'a'"),
    "numbers": ([*RESERVED, 7], "4"),
}


def test_a_saved_vocabulary_is_checked(start, tmp_path):
    path, datasets = write_texts(tmp_path / "texts", ROWS), {}
    for name, (saved, _) in VOCABULARIES.items():
        (tmp_path / name).write_text(json.dumps(saved))
        datasets[name] = pairs_keys(path, vocab_path=tmp_path / name)
    daemon = start(datasets)
    for name, (_, message) in VOCABULARIES.items():
        assert message in daemon.error(name).partition(f"{tmp_path}/{name}")[2]
