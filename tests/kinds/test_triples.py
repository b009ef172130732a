"""The batches of knowledge graphs."""

import json
from collections import Counter

import numpy as np
import pytest

import feederd
from models.triples import SPLITS, Graph, read_tsv, split_keys, synthetic_graph, write_graph
from support.batches import all_rows, digest
from support.distributions import assert_uniform

GRAPH = synthetic_graph(sizes=(4000, 40, 500), entities=900)
MODEL = Graph(GRAPH)
TINY = [("a", "r", "b"), ("a", "r", "c")]
GRAPHS = {
    "data": GRAPH,
    "train-only": {"train": GRAPH["train"]},
    "tiny": {"train": TINY},
    "full": {"train": [*TINY, ("a", "r", "a")]},
    "one": {"train": [("a", "r", "a")]},
    "equal": {"train": [(f"e{i}", f"r{i % 4}", f"e{i + 1}") for i in range(24)]},
    "hundred": {"train": TINY, "test": [("a", "r", f"e{i}") for i in range(100)]},
}
# The triples in each split, the entities, those of them that are unseen, and the relations.
PUBLIC = {
    "umls": ((5216, 652, 661), 135, 0, 46),
    "kinships": ((8544, 1068, 1074), 104, 0, 25),
    "nations": ((1592, 199, 201), 14, 0, 55),
    "wn18rr": ((86835, 3034, 3134), 40943, 384, 11),
    "fb15k-237": ((272115, 17535, 20466), 14541, 36, 237),
}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graphs")
    return {name: write_graph(folder / name, splits) for name, splits in GRAPHS.items()}


def paths_of(folder, suffix=".txt"):
    return {split: folder / f"{split}{suffix}" for split in SPLITS}


@pytest.fixture(scope="module")
def public(start_for_module, public_data):
    root = public_data / "triples"
    sets = {name: split_keys(paths_of(root / name)) for name in PUBLIC}
    for name in ("wn18rr", "fb15k-237"):
        maps = {"entity_map": "entities.dict", "relation_map": "relations.dict"}
        sets[f"{name}-mapped"] = sets[name] | {key: root / name / maps[key] for key in maps}
    openke = root / "fb15k-237-openke"
    maps = {key + "_map": openke / f"{key}2id.txt" for key in ("entity", "relation")}
    sets["openke-names"] = sets["fb15k-237"] | maps
    sets["openke"] = split_keys(
        paths_of(openke, "2id.txt"),
        columns=["head", "tail", "relation"],
        skip_rows=1,
        triples_as="ids",
        **maps,
    )
    sets["openke-misread"] = split_keys(paths_of(openke, "2id.txt"), skip_rows=1)
    sets["fb15k-237-train"] = split_keys({"train": root / "fb15k-237/train.txt"})
    return start_for_module(sets)


@pytest.fixture(scope="module")
def models(public_data):
    paths = {name: paths_of(public_data / "triples" / name) for name in ("umls", "fb15k-237")}
    return {name: Graph({s: read_tsv(paths[name][s]) for s in SPLITS}) for name in paths}


def column(batches, name):
    return np.concatenate([batch[name][batch["valid"]] for batch in batches])


def triples_of(batches):
    batches = list(batches)
    return np.stack([column(batches, name) for name in ("head", "relation", "tail")], 1)


@pytest.mark.parametrize("name", [*PUBLIC, "wn18rr-mapped", "fb15k-237-mapped", "openke"])
def test_public_graphs_load_with_their_counts(public, name):
    base = "fb15k-237" if name == "openke" else name.removesuffix("-mapped")
    rows, entities, unseen, relations = PUBLIC[base]
    info = public.info(name)
    assert info["rows"] == dict(zip(SPLITS, rows, strict=True))
    counts = [info[key] for key in ("num_entities", "unseen_entities", "num_relations", "overlap")]
    assert counts == [entities, unseen, relations, 0]
    expected = {"wn18rr": (210, 210), "fb15k-237": (9, 28)}.get(base, (0, 0))
    assert tuple(info["unseen_triples"].values()) == expected
    assert f"{name}: ready" in public.log and "header: true" not in public.log


def test_dictionaries_fix_the_numbering(public, public_data):
    folder = public_data / "triples/wn18rr"
    entities, relations = (public.lookup(name, "wn18rr-mapped") for name in ("entity", "relation"))
    assert entities == [name for _, name in read_tsv(folder / "entities.dict")]
    assert entities[0] == "00260881"
    test = public.stream("wn18rr-mapped", split="test", side="tail", batch_size=1000)
    named = [(entities[h], relations[r], entities[t]) for h, r, t in triples_of(test)]
    assert named == read_tsv(folder / "test.txt")


def test_openke_ids_are_the_named_triples(public):
    assert public.info("openke")["fingerprint"] == public.info("openke-names")["fingerprint"]
    public.info("openke-misread")
    assert "openke-misread: there are 13" in public.log and "[head, tail, relation]" in public.log
    assert "openke: there are" not in public.log


@pytest.mark.parametrize("name", ["umls", "fb15k-237"])
def test_known_mask_and_weight_equal_the_models(public, models, name):
    model = models[name]
    assert public.lookup("entity", name) == model.entities
    assert public.lookup("relation", name) == model.relations
    for side in ("head", "tail"):
        for options in (
            {"split": "test"},
            {"split": "valid", "negatives": 40},
            {"negatives": 33, "mask_known": True, "fraction": 0.03 if name != "umls" else 1},
            {"negatives": "all", "fraction": 0.01 if name != "umls" else 1},
        ):
            options |= {"side": side, "weights": True}
            model.check_epoch(all_rows(public.stream(name, batch_size=1000, **options)), **options)
    batches = list(public.stream(name, batch_size=9000, negatives=0, weights=True, shuffle=False))
    assert column(batches, "weight").tolist() == [model.weight(*t) for t in model.splits["train"]]


TRAINING = [
    {"exclude": "known", "weights": True},
    {"mask_known": True, "chunk_size": 8, "exclude": "positive"},
    {"negatives": "all", "partition": "relation"},
]


@pytest.mark.parametrize("options", TRAINING)
def test_valid_and_test_do_not_influence_training(daemon, options):
    assert daemon.info()["unseen_entities"]
    both = [daemon.stream(name, batch_size=512, **options) for name in ("data", "train-only")]
    assert digest(both[0]) == digest(both[1])


@pytest.mark.parametrize("options", TRAINING)
def test_valid_and_test_do_not_influence_training_on_fb15k_237(public, options):
    names = ("fb15k-237", "fb15k-237-train")
    both = [public.stream(name, batch_size=1024, **options).steps(40) for name in names]
    assert digest(both[0]) == digest(both[1])


def check_partition(daemon, name, world_size, batch_size):
    everything = triples_of(daemon.stream(name, batch_size=9000, negatives=0, shuffle=False))
    options = {"negatives": 1, "partition": "relation", "world_size": world_size}
    parts, steps = [], set()
    for rank in range(world_size):
        with daemon.stream(name, batch_size=batch_size, rank=rank, **options) as stream:
            batches = list(stream)
        steps |= {len(batches), len(stream)}
        parts.append(triples_of(batches))
    sizes = [len(part) for part in parts]
    assert max(sizes) - min(sizes) <= 1 and steps == {-(-max(sizes) // batch_size)}
    joined = np.concatenate(parts)
    assert np.array_equal(joined[np.lexsort(joined.T)], everything[np.lexsort(everything.T)])
    ranks_of = Counter(relation for part in parts for relation in set(part[:, 1].tolist()))
    assert sum(ranks > 1 for ranks in ranks_of.values()) < world_size


@pytest.mark.parametrize("world_size", [2, 8, 64])
@pytest.mark.parametrize("name", ["fb15k-237", "wn18rr"])
def test_relation_partition_of_public_graphs(public, name, world_size):
    check_partition(public, name, world_size, 1024)


@pytest.mark.parametrize(
    ("name", "world_size", "batch_size"),
    [("equal", 4, 3), ("equal", 5, 2), ("equal", 5, 4), ("tiny", 7, 1), ("one", 3, 5)],
)
def test_relation_partition_with_equal_counts_and_more_ranks_than_triples(
    daemon, name, world_size, batch_size
):
    check_partition(daemon, name, world_size, batch_size)


def test_a_partition_is_shuffled_afresh_and_resumes_only_on_its_world_size(daemon):
    def rank_one(world_size=3, batch_size=10, partition="relation"):
        return daemon.stream(
            rank=1, world_size=world_size, batch_size=batch_size, partition=partition
        )

    stream = rank_one()
    first, second = (triples_of(stream).tolist() for _ in range(2))
    assert first != second and sorted(first) == sorted(second)
    list(stream.steps(4))
    state, resumed = stream.state_dict(), rank_one(batch_size=33)
    resumed.load_state_dict(state)
    assert np.array_equal(triples_of(resumed), triples_of(stream.steps(len(stream) - 4)))
    with pytest.raises(feederd.Error, match=r"partition.*world_size=3, but this stream has 4"):
        rank_one(4).load_state_dict(state)
    with pytest.raises(feederd.Error, match='partition="random"'):
        stream.load_state_dict(rank_one(partition="random").state_dict())
    with pytest.raises(feederd.Error, match="not between two steps"):
        stream.load_state_dict(state | {"position": 4})


def test_info_lookups_and_file_order_equal_the_models(daemon):
    assert daemon.info().items() >= MODEL.info().items()
    assert daemon.info()["repeats"] == sum(len(GRAPH[s]) - len(MODEL.splits[s]) for s in SPLITS)
    assert MODEL.info()["overlap"] and "are also in train" in daemon.log
    assert (daemon.lookup("entity"), daemon.lookup("relation")) == (MODEL.entities, MODEL.relations)
    for split in SPLITS:
        stream = daemon.stream(split=split, side="head", shuffle=False, batch_size=700)
        assert list(map(tuple, triples_of(stream).tolist())) == MODEL.splits[split]


@pytest.mark.parametrize(
    "options",
    [
        {"negatives": 0, "mask_known": True},
        {"negatives": 530, "exclude": "known", "mask_known": True, "fraction": 0.1},
        {"negatives": 70, "mask_known": True, "chunk_size": 700},
        {"negatives": 5, "exclude": "positive", "mask_known": True, "weights": True},
        {"negatives": "all", "weights": True, "exclude": "known"},
        {"split": "test", "side": "head", "negatives": 65, "exclude": "known", "mask_known": False},
        {"split": "test", "side": "tail", "negatives": 3, "mask_known": False},
    ],
)
def test_options_equal_the_model(daemon, options):
    MODEL.check_epoch(all_rows(daemon.stream(batch_size=1400, **options)), **options)


def test_sides_alternate_from_the_tail(daemon):
    stream = daemon.stream("equal", batch_size=5)
    for batch in stream.steps(15):
        assert batch.side == ("tail", "head")[(batch.epoch + batch.step) % 2]
    assert {batch.side for batch in daemon.stream("equal", batch_size=5, side="head")} == {"head"}
    peeked = json.loads(daemon.ctl("--json", "peek", "equal", "side=head", "negatives=0").stdout)
    assert peeked["side"] == "head" and peeked["columns"]["negative"] == [[]] * 8


@pytest.mark.parametrize("chunk_size", [1, 3, 100, 600, 1200])
def test_a_chunk_never_draws_one_of_its_positives(daemon, chunk_size):
    options = {"negatives": 50, "exclude": "positive", "chunk_size": chunk_size}
    for batch in daemon.stream(batch_size=1200, **options).steps(4):
        assert batch["negative"].shape == (1200 // chunk_size, 50)
        assert (batch["negative_mask"] == batch["valid"][:, None]).all()
        replaced = np.where(batch["valid"], batch[batch.side], -1).reshape(-1, chunk_size)
        assert not (replaced[:, :, None] == batch["negative"][:, None, :]).any()
        assert not batch["negative"][replaced[:, 0] < 0].any()


@pytest.mark.parametrize("exclude", ["none", "positive", "known"])
def test_negatives_are_uniform_over_what_is_allowed(daemon, exclude):
    options = {"negatives": 40_000, "exclude": exclude, "side": "head", "shuffle": False}
    batch = next(iter(daemon.stream(batch_size=4, **options)))
    for triple, drawn in zip(MODEL.splits["train"], batch["negative"], strict=False):
        banned = {"positive": {triple[0]}, "known": MODEL.answers("train", "head", *triple)}
        counts = Counter(drawn.tolist())
        assert counts.keys() == set(range(len(MODEL.trained))) - banned.get(exclude, set())
        assert_uniform(counts.values())


def test_the_only_false_tail_is_always_drawn(daemon):
    for batch in daemon.stream("tiny", batch_size=2, side="tail", exclude="known").steps(20):
        assert not batch["negative"].any() and batch["negative_mask"].all()
    assert daemon.lookup("entity", "tiny")[0] == "a"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("full", {"exclude": "known"}),
        ("full", {"exclude": "positive", "chunk_size": 3}),
        ("one", {"exclude": "positive"}),
    ],
)
def test_a_slot_with_nothing_to_draw_is_masked(daemon, name, options):
    (batch,) = daemon.stream(name, batch_size=3, side="tail", **options)
    assert batch["valid"].any() and not batch["negative_mask"].any() and not batch["negative"].any()


def test_a_thousand_negatives_on_fourteen_entities(public, public_data):
    paths = paths_of(public_data / "triples/nations")
    model = Graph({split: read_tsv(paths[split]) for split in SPLITS})
    for options in ({"exclude": "known", "fraction": 0.3}, {"split": "test", "side": "head"}):
        options["negatives"] = 1000
        model.check_epoch(all_rows(public.stream("nations", batch_size=64, **options)), **options)


def test_a_fraction_is_an_exact_decimal_and_follows_eval_seed(daemon):
    def subset(fraction=0.07, side="tail", **options):
        options |= {"split": "test", "batch_size": 16, "fraction": fraction, "side": side}
        stream = daemon.stream("hundred", **options)
        stream.set_epoch(options.get("seed", 0))
        return set(column(list(stream), "tail").tolist())

    assert [len(subset(x)) for x in (0.07, "0.07", 0.071, 1e-18, 1 / 3, 1)] == [7, 7, 8, 1, 34, 100]
    assert subset() == subset(side="head", seed=5, shuffle=True) != subset(eval_seed=1)
    counts = Counter(tail for seed in range(60) for tail in subset(0.1, eval_seed=seed))
    assert_uniform(counts[tail] for tail in range(3, 103))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "test"}, 'needs side="head" or side="tail"'),
        ({"split": "valid", "side": "both"}, 'needs side="head" or side="tail"'),
        ({"chunk_size": 3}, "chunk_size 3 does not divide batch_size 8"),
        ({"chunk_size": 2, "exclude": "known"}, "needs chunk_size=1"),
        ({"chunk_size": 2**15, "batch_size": 2**15, "exclude": "positive"}, "at most 16384"),
        ({"partition": "relation", "fraction": 0.5}, "leave out fraction"),
        ({"fraction": 0}, "up to 1 and above 0, not 0"),
        ({"fraction": 10}, "up to 1 and above 0, not 10"),
        ({"negatives": 2**31 - 1}, "larger than 256 MiB"),
    ],
)
def test_wrong_options_are_refused(daemon, options, message):
    with pytest.raises(feederd.Error, match=message):
        daemon.stream(**{"batch_size": 8} | options)
