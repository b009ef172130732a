"""Tables as groups, with a query in each sample, and qids that are text."""

import itertools
import json
import random
import re
import sys
from collections import Counter

import numpy as np
import pytest

import feederd
from models.table import Table, as_libsvm, as_parquet, read, synthetic_table, table_keys
from support.batches import all_rows
from support.distributions import assert_uniform
from support.programs import ROOT, run

ROWS = 333
GROUPS = {"shape": "groups"}


def qids_in_order(order):
    draw = random.Random(0)
    qids = sorted(draw.randrange(-20, 40) * 10**12 for _ in range(ROWS))
    if order == "falling":
        qids.reverse()
    if order == "scattered":
        draw.shuffle(qids)
    return qids


ORDERS = ["rising", "falling", "scattered"]
WEIGHTS = [1 + row % 3 for row in range(ROWS)]
MODELS = {order: Table(synthetic_table(), WEIGHTS, qids_in_order(order)) for order in ORDERS}
TEXT = {"qid": "q", "qid_type": "text"}
SMALL = {
    "five": ("1 qid:1 0:1\n" * 5 + "1 qid:2 0:1\n" * 5, {}),
    "unlabelled": ("q,a\n3,1\n3,\n4,5\n", {"qid": "q", "label": "none"}),
    "no-qids": ("1,2\n", {}),
    "csv": ("y,q,a\n1,red shoes,5\n0,7,6\n2,red shoes,7\n", TEXT),
    "parquet": (
        as_parquet({"y": [1, 0, 2], "q": ["red shoes", "7", "red shoes"], "a": [5, 6, 7]}),
        TEXT,
    ),
    "libsvm": ("1 qid:a-1 0:5\n0 qid:7 0:6\n2 qid:a-1 0:7\n", {"qid_type": "text"}),
    "both": ("y,q,a\n1,x,u\n0,z,v\n2,x,v\n", TEXT | {"categorical": "a"}),
}
FAULTS = {
    "undeclared": (
        "y,q,a\n1,7,5\n1,x,5\n",
        {"qid": "q"},
        ":3: the qid 'x' is not a whole number; correct it, or set qid_type: text",
    ),
    "empty": ("y,q,a\n1,x,5\n1,,5\n", TEXT, ":3: the qid is empty"),
    "absent": ("1 qid:x 0:5\n1 0:5\n", {"qid_type": "text"}, ":2: the qid is empty"),
    "unnamed": (
        "y,q\n1,7\n",
        {"qid_type": "text"},
        "unnamed: qid_type is text, but the rows have no qid",
    ),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("groups")
    datasets = {}
    for order, model in MODELS.items():
        (folder / order).write_bytes(as_libsvm(model.values, model.weights, model.qids))
        datasets[order] = table_keys(folder / order, test_path=folder / "scattered")
    for name, (content, keys, *_) in (SMALL | FAULTS).items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        datasets[name] = table_keys(folder / name, **keys)
    (folder / "later").write_text("y,q,a\n1,new,5\n0,7,5\n")
    (folder / "header").write_text("y,q,a\n")
    more = {"valid_path": folder / "header", "test_path": folder / "later"}
    return datasets | {"splits": datasets["csv"] | more}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("max_length", [None, 1, 6, 50])
def test_a_sample_is_a_query(daemon, order, max_length):
    model = MODELS[order]
    options = GROUPS | ({"max_length": max_length} if max_length else {})
    groups = all_rows(daemon.stream(order, batch_size=7, shuffle=False, **options))
    model.check_groups(groups, max_length)
    assert [group[-1] for group in groups] == list(model.queries())


def test_evaluation_has_every_row_or_is_refused(daemon):
    model = MODELS["scattered"]
    sizes = [len(rows) for rows in model.queries().values()]
    info = daemon.info("rising")
    assert info["queries"] == {"train": len(sizes), "test": len(sizes)}
    assert info["longest_query"] == {"train": max(sizes), "test": max(sizes)}
    options = GROUPS | {"split": "test", "batch_size": 7}
    model.check_groups(all_rows(daemon.stream("rising", max_length=max(sizes), **options)))
    with pytest.raises(feederd.Error, match=f"has {max(sizes)} rows.*raise max_length"):
        daemon.stream("rising", max_length=max(sizes) - 1, **options)


def test_each_subset_is_equally_likely_and_queries_draw_their_own(daemon):
    stream = daemon.stream("five", batch_size=2, shuffle=False, max_length=2, **GROUPS)
    counts = Counter(tuple((batch["row"] % 5).ravel().tolist()) for batch in stream.steps(3000))
    subsets = list(itertools.combinations(range(5), 2))
    assert_uniform(counts[first + second] for first in subsets for second in subsets)


def test_many_queries_in_many_chunks(serve_files):
    """There are more runs than are read back at a time, and some go on in the next chunk."""
    draw = random.Random(1)
    qids = [qid for qid in draw.choices(range(3000), k=6000) for _ in range(3)]
    text = "".join(f"1 qid:q{qid} 0:1 #{'x' * 200}\n" for qid in qids)
    daemon = serve_files({"data": (text, {"qid_type": "text"})}, table_keys, threads=4)
    expected = Table(None, None, qids).queries()
    assert daemon.lookup("qid") == [f"q{qid}" for qid in expected]
    (batch,) = daemon.stream(batch_size=len(expected), shuffle=False, **GROUPS)
    assert [rows[rows >= 0].tolist() for rows in batch["row"]] == list(expected.values())


def test_groups_have_only_the_columns_that_the_table_has(daemon):
    (batch,) = daemon.stream("unlabelled", batch_size=3, shuffle=False, **GROUPS)
    assert list(batch) == ["features", "row", "items_mask", "qid", "valid"]
    expected = [[[1], [np.nan]], [[5], [0]], [[0], [0]]]
    np.testing.assert_array_equal(batch["features"], expected)


def test_peek_shows_three_dimensions(daemon):
    arguments = ["peek", "unlabelled", "batch_size=2", "shape=groups", "shuffle=false"]
    assert "features float32[2, 2, 1]:" in daemon.ctl(*arguments).stdout
    shown = json.loads(daemon.ctl("--json", *arguments).stdout)
    assert shown["columns"]["features"] == [[[1], [None]], [[5], [0]]]


@pytest.mark.parametrize(
    ("dataset", "options", "message"),
    [
        ("no-qids", GROUPS, "name their column in the config key 'qid'"),
        ("five", {"max_length": 3}, 'max_length needs shape="groups"'),
        ("five", GROUPS | {"layout": "sparse"}, "always dense"),
        ("five", GROUPS | {"max_length": 2**28}, "larger than 256 MiB"),
    ],
)
def test_options_that_do_not_go_together_are_refused(daemon, dataset, options, message):
    with pytest.raises(feederd.Error, match=message):
        daemon.stream(dataset, batch_size=2, **options)


def test_only_the_state_of_groups_has_their_options(daemon):
    rows = daemon.stream("five", batch_size=2)
    groups = daemon.stream("five", batch_size=2, **GROUPS)
    assert rows.state_dict()["options"] == {"layout": "dense"}
    assert groups.state_dict()["options"] == {"layout": "dense", "shape": "groups", "max_length": 5}
    with pytest.raises(feederd.Error, match="the state has shape="):
        groups.load_state_dict(rows.state_dict())


@pytest.mark.parametrize("name", ["csv", "parquet", "libsvm", "both"])
def test_text_qids_are_numbered_by_first_appearance(daemon, name):
    assert read(daemon, name)["qid"].tolist() == [0, 1, 0]
    (batch,) = daemon.stream(name, batch_size=2, shuffle=False, **GROUPS)
    assert batch["qid"].tolist() == [0, 1]
    assert batch["label"].tolist() == [[1, 2], [0, 0]]


def test_all_splits_share_the_numbers_of_text_qids(daemon):
    assert daemon.fingerprint("csv") == daemon.fingerprint("parquet")
    assert daemon.lookup("qid", "splits") == ["red shoes", "7", "new"]
    assert read(daemon, "splits", "test")["qid"].tolist() == [2, 1]
    assert daemon.info("splits")["queries"] == {"train": 2, "valid": 0, "test": 2}


@pytest.mark.parametrize("name", FAULTS)
def test_bad_qids_are_explained(daemon, name):
    assert FAULTS[name][2] in daemon.error(name)


def test_text_qids_and_a_category_cannot_share_a_lookup(datasets):
    keys = datasets["csv"] | {"path": str(datasets["csv"]["path"]), "categorical": "qid"}
    with (
        pytest.raises(feederd.Error, match="the lookup 'qid'"),
        feederd.serve(datasets={"x": keys}),
    ):
        pass


def test_the_listwise_example_learns_on_mq2008(public_data):
    paths = [public_data / "tabular/mq2008" / name for name in ("S4.txt", "S5.txt")]
    example = run(sys.executable, ROOT / "docs/examples/listwise.py", *paths)
    scores = [float(score) for score in re.findall(r"NDCG@10 (\S+)", example.stdout)]
    assert len(scores) == 2 and scores[1] > scores[0] + 0.1, example.stderr
