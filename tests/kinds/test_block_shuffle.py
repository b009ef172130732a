"""shuffle_block and shuffle_window, against the model. test_promises.py has the six promises."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import feederd
from models.clicks import ALL_FIELDS, clicks_keys, synthetic_log, write_log
from models.interactions import synthetic_rows
from models.order import order
from models.pairs import (
    pairs_keys,
    ready_keys,
    synthetic_texts,
    synthetic_triplets,
    write_ready,
    write_texts,
)
from models.table import as_libsvm, synthetic_table, table_keys
from models.tokens import synthetic_documents, write_documents
from models.triples import synthetic_graph, write_graph
from support.batches import all_rows
from support.distributions import assert_uniform
from support.ratings import keys_for, write_ratings

SIZES = [1, 23, 600, 5003]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blocks")
    for size in SIZES:
        (folder / f"{size}.csv").write_text("".join(f"{row % 2},{row}\n" for row in range(size)))
    for name, qids in {"sorted": sorted, "unsorted": list}.items():
        table = synthetic_table(90, 4), [1] * 90, qids(row % 30 for row in range(90))
        (folder / name).write_bytes(as_libsvm(*table))
    documents = write_documents(folder / "documents", synthetic_documents(masked=True))
    triplets = write_ready(folder / "triplets", synthetic_triplets())
    return {f"rows{size}": table_keys(folder / f"{size}.csv") for size in SIZES} | {
        "sorted": table_keys(folder / "sorted"),
        "unsorted": table_keys(folder / "unsorted"),
        "log": clicks_keys(write_log(folder / "log", synthetic_log()), **ALL_FIELDS),
        "texts": pairs_keys(write_texts(folder / "texts", synthetic_texts())),
        "triplets": ready_keys(triplets, negative="negative"),
        "documents": {"kind": "tokens", "path": documents, "eos": 7},
        "graph": write_graph(folder / "graph", synthetic_graph()),
        "ratings": keys_for(write_ratings(folder / "ratings", synthetic_rows())),
    }


@pytest.fixture(scope="module")
def daemon(start_for_module, datasets):
    """It takes the larger indexes to be beyond memory, and so reads ahead."""
    return start_for_module(datasets, index_memory="12K")


def column(batches, name="row"):
    return np.concatenate([batch[name][batch["valid"]] for batch in batches]).tolist()


def test_the_model_has_the_released_order(daemon):
    for size in SIZES:
        with daemon.stream(f"rows{size}", batch_size=100, seed=5) as stream:
            assert column(stream) == order(size, 5, 0)


def test_the_order_is_the_models(daemon):
    rng = random.Random(0)
    edges = [(600, 1, 1), (600, 600, 1), (600, 601, 9), (600, 25, 24), (600, 7, 1), (1, 1, 1)]
    edges += [(5003, 2, 2000), (5003, 2**32, 2**24), (5003, 50, 100), (23, 22, 1)]
    drawn = [(rng.choice([23, 600]), rng.randint(1, 40), rng.randint(1, 80)) for _ in range(12)]
    for seed, (size, block, window) in enumerate(edges + drawn):
        blocks = {"shuffle_block": block, "shuffle_window": window}
        batch_size = rng.choice([3, 64, 700])
        with daemon.stream(f"rows{size}", batch_size=batch_size, seed=seed, **blocks) as stream:
            epoch = rng.choice([0, 1, 2**40])
            stream.set_epoch(epoch)
            assert column(stream) == order(size, seed, epoch, **blocks), (seed, size, blocks)


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("sorted", {"shape": "groups"}),
        ("log", {"layout": "jagged"}),
        ("texts", {"shape": "items"}),
        ("triplets", {"shape": "contrastive"}),
        ("documents", {"sequence_length": 8, "shift": True}),
        ("documents", {"sequence_length": 8, "packing": "none"}),
        ("graph", {"negatives": 3, "side": "tail"}),
        ("ratings", {"negatives": 1}),
    ],
)
def test_every_kind_gives_its_own_rows_in_that_order(daemon, dataset, options):
    blocks = {"shuffle_block": 4, "shuffle_window": 3}
    with daemon.stream(dataset, batch_size=50, shuffle=False, **options) as stream:
        rows = all_rows(stream)
    with daemon.stream(dataset, batch_size=50, **options, **blocks) as stream:
        assert all_rows(stream) == [rows[sample] for sample in order(len(rows), 0, 0, **blocks)]


def test_each_part_of_a_mixture_goes_through_its_own_blocks(daemon):
    blocks = {"shuffle_block": 5, "shuffle_window": 4}
    weights = {"rows23": 1, "rows600": 4, "rows5003": 0}
    with daemon.stream(weights, batch_size=32, **blocks) as stream:
        batches = list(stream.steps(10))
        stream.set_weights({"rows23": 1, "rows600": 9})
        state = stream.state_dict()
    ranks = [
        daemon.stream(weights, batch_size=12, rank=rank, world_size=3, **blocks)
        for rank in range(3)
    ]
    for rank in ranks:
        rank.load_state_dict(state)
    batches += itertools.chain(*zip(*(rank.steps(30) for rank in ranks), strict=True))
    sources, rows = np.array(column(batches, "source")), np.array(column(batches))
    for source, size in (0, 23), (2, 600):
        given = rows[sources == source].tolist()
        epochs = range(len(given) // size + 1)
        expected = [row for epoch in epochs for row in order(size, 0, epoch, **blocks)]
        assert len(given) > size and given == expected[: len(given)]


def test_a_window_has_whole_blocks_from_all_over_the_data(daemon):
    """There are 24 blocks, in 4 windows."""
    with daemon.stream("rows600", batch_size=150, shuffle_block=25, shuffle_window=7) as stream:
        windows = [Counter((batch["row"] // 25).tolist()) for batch in stream.steps(4 * 300)]
    assert all(list(window.values()) == [25] * 6 for window in windows)
    for number in range(4):
        counts = Counter(block for window in windows[number::4] for block in window)
        assert_uniform(counts[block] for block in range(24))


def test_the_short_block_comes_anywhere(daemon):
    with daemon.stream("rows23", batch_size=23, shuffle_block=2, shuffle_window=1) as stream:
        places = Counter(batch["row"].tolist().index(22) for batch in stream.steps(1200))
    assert_uniform(places[place] for place in range(0, 23, 2))


def test_a_state_has_the_options_only_if_they_are_used(daemon):
    choices = [{}, {"shuffle_block": 8}, {"shuffle_block": 8, "shuffle_window": 2}]
    streams = [daemon.stream("rows600", batch_size=9, **options) for options in choices]
    for stream, options in zip(streams, choices, strict=True):
        saved = stream.state_dict()["options"]
        assert {name: saved[name] for name in saved if "shuffle" in name} == options
        assert not [name for name in stream.state_dict() if name.startswith("shuffle_")]
    for own, other, name in (0, 1, "block"), (1, 0, "block"), (1, 2, "window"), (2, 1, "window"):
        with pytest.raises(feederd.Error, match=f"the state has shuffle_{name}="):
            streams[own].load_state_dict(streams[other].state_dict())
    with daemon.stream("rows600", batch_size=9, shuffle_block=8, shuffle_window=256) as explicit:
        assert explicit.state_dict() == streams[1].state_dict()


def test_the_ranks_of_a_job_must_agree(daemon):
    def rank(number, **options):
        return daemon.stream("rows600", batch_size=9, job="j", rank=number, world_size=2, **options)

    with rank(0, shuffle_block=8), rank(1, shuffle_block=8, shuffle_window=256):
        for options, difference in (
            ({}, "shuffle_block 8, not unset"),
            ({"shuffle_block": 9}, "shuffle_block 8, not 9"),
            ({"shuffle_block": 8, "shuffle_window": 4}, "shuffle_window unset, not 4"),
        ):
            with pytest.raises(feederd.Error, match=difference):
                rank(1, **options)


@pytest.mark.parametrize(
    ("dataset", "options", "reason"),
    [
        ("rows600", {"shuffle": False}, "is not shuffled"),
        ("rows600", {"shuffle_block": None, "shuffle_window": 4}, "give that too"),
        ("rows600", {"shuffle_block": 0}, "shuffle_block.* from 1"),
        ("rows600", {"shuffle_window": 0}, "shuffle_window.* from 1"),
        ("unsorted", {"shape": "groups"}, "rows of a query are not next to each other"),
        ({"sorted": 1, "unsorted": 1}, {"shape": "groups"}, "in 'unsorted' the rows of a query"),
        ("log", {"keep_negatives": 0.5}, "keep_negatives draws"),
        ("texts", {}, "drawn by category"),
        ("texts", {"shape": "contrastive"}, "drawn by category"),
        ("triplets", {"shape": "contrastive", "negatives": 9}, "that a row does not list"),
        ("documents", {"sequence_length": 8, "packing": "whole"}, 'packing="whole"'),
        ("graph", {"fraction": 0.5}, "fraction draws"),
        ("graph", {"partition": "relation"}, 'partition="relation"'),
    ],
)
def test_it_is_refused_where_it_cannot_apply(daemon, dataset, options, reason):
    with pytest.raises(feederd.Error, match=reason):
        daemon.stream(dataset, batch_size=4, **{"shuffle_block": 4} | options)
