"""The promises that hold for every kind of stream. A new kind adds its rows to CASES.

Each test runs over shared memory and over the socket.
"""

import itertools
import json
from collections import Counter
from dataclasses import dataclass, field

import pytest

import feederd
from models.clicks import ALL_FIELDS, LISTS, Log, clicks_keys, rich_log, synthetic_log, write_log
from models.events import Events, side_rows, synthetic_events, write_events, write_side_table
from models.interactions import Interactions, synthetic_rows
from models.pairs import (
    ReadyPairs,
    Texts,
    pairs_keys,
    ready_keys,
    synthetic_texts,
    synthetic_triplets,
    write_ready,
    write_texts,
)
from models.table import Table, as_libsvm, synthetic_table, table_keys
from models.tokens import Documents, synthetic_documents, write_documents
from models.triples import Graph, synthetic_graph, write_graph
from support.batches import LENGTHS, all_rows, digest, offsets_of, rows_of
from support.clients import SharingPeer
from support.distributions import assert_uniform
from support.programs import free_port
from support.ratings import keys_for, write_published, write_ratings

pytestmark = pytest.mark.usefixtures("transport")

# The pair set of the first is a bitmap, and that of the second a hash set.
ROWS = {"dense": synthetic_rows(), "sparse": synthetic_rows(users=150, items=100_000)}
MODELS = {name: Interactions(rows, holdout="last2") for name, rows in ROWS.items()}
PUBLISHED = [(*row[:2], [f"i{n}" for n in range(row[3] % 7)]) for row in ROWS["dense"][::9]]
MODELS["published"] = Interactions(ROWS["dense"], published=PUBLISHED)
TABLE = synthetic_table(), [1 + row % 2 for row in range(333)], [row // 9 for row in range(333)]
MODELS["table"] = Table(*TABLE)
# Its queries differ in length, and their rows are not adjacent.
QUERIES = (
    synthetic_table(900, 4),
    [1 + row % 2 for row in range(900)],
    [row % (100 + row // 9) for row in range(900)],
)
MODELS["queries"] = Table(*QUERIES)
GRAPH = synthetic_graph()
MODELS["graph"] = Graph(GRAPH)
LOG, LOG_KEYS = synthetic_log(), ALL_FIELDS | {"test_rows": 130}
MODELS["log"] = Log(LOG, **LOG_KEYS)
RANKING = rich_log(260)
RANKING_KEYS = {
    "categorical": ["rare"],
    "hashed": {"user": 1000},
    "dense": ["count"],
    "lists": {name: LISTS[name] for name in ("tags", "seen")},
    "label": "click",
    "targets": ["like", "watched"],
    "weight": "share",
}
MODELS["ranking"] = Log(RANKING, **RANKING_KEYS)
TEXTS, TEXT_KEYS = synthetic_texts(), {"test_fraction": 0.25, "max_words": 60}
MODELS["texts"] = Texts(TEXTS, **TEXT_KEYS)
TRIPLETS = synthetic_triplets()
MODELS["triplets"] = ReadyPairs(TRIPLETS, **TEXT_KEYS)
EVENTS, SIDES = synthetic_events(), {noun: side_rows(noun, 40) for noun in ("user", "item")}
EVENT_KEYS = {"repeats": "keep", "label": "liked", "dense": ["rating"], "categorical": ["action"]}
EVENT_KEYS |= {"holdout": "random", "test_fraction": 0.3, "min_item_users": 2}
MODELS["events"] = Events({"train": EVENTS}, SIDES, **EVENT_KEYS)
DOCUMENTS = synthetic_documents(masked=True)
MODELS["documents"] = Documents(DOCUMENTS, pad_id=7)
TOKEN_PADDING = MODELS["documents"].padding()
MORE_DOCUMENTS = synthetic_documents(60, seed=2)
MODELS["more"] = Documents(MORE_DOCUMENTS, pad_id=7)


class OnePassOfEach:
    """A mixture whose weights are its parts' sizes."""

    parts = ("documents", "more")
    name = ",".join(f"{part}={len(MODELS[part].rows(8))}" for part in parts)

    def check_epoch(self, rows, **options):
        for source, part in enumerate(self.parts):
            MODELS[part].check_epoch([row[:-1] for row in rows if row[-1] == source], **options)


MODELS[OnePassOfEach.name] = OnePassOfEach()
LENGTHS_OF_PADDING = dict.fromkeys(LENGTHS.values(), 1)


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promises")
    (folder / "table").write_bytes(as_libsvm(*TABLE))
    (folder / "queries").write_bytes(as_libsvm(*QUERIES))
    return {
        "table": table_keys(folder / "table"),
        "queries": table_keys(folder / "queries"),
        "log": clicks_keys(write_log(folder / "log", LOG), **LOG_KEYS),
        "ranking": clicks_keys(write_log(folder / "ranking", RANKING), **RANKING_KEYS),
        "texts": pairs_keys(write_texts(folder / "texts", TEXTS), **TEXT_KEYS),
        "triplets": ready_keys(
            write_ready(folder / "triplets", TRIPLETS), negative="negative", **TEXT_KEYS
        ),
        "published": keys_for(
            folder / "dense", test_negatives_path=write_published(folder / "negatives", PUBLISHED)
        ),
        "events": keys_for(write_events(folder / "events", EVENTS), **EVENT_KEYS)
        | {f"{noun}_features": write_side_table(folder / noun, SIDES[noun]) for noun in SIDES},
        "documents": {
            "kind": "tokens",
            "path": write_documents(folder / "documents", DOCUMENTS),
            "eos": 7,
        },
        "more": {
            "kind": "tokens",
            "path": write_documents(folder / "more", MORE_DOCUMENTS),
            "eos": 7,
        },
        "graph": write_graph(folder / "graph", GRAPH),
    } | {
        name: keys_for(write_ratings(folder / name, rows), holdout="last2")
        for name, rows in ROWS.items()
    }


@dataclass
class Case:
    dataset: str
    options: dict
    golden: str
    """Of three shuffled epochs. Checkpoints depend on these bytes: never change one."""
    padding: dict = field(default_factory=dict)

    def ranks(self, daemon, world_size, batch_size, **options):
        batch_size *= self.options.get("chunk_size", 1)
        options = {"seed": 7, "shuffle": True, "batch_size": batch_size} | self.options | options
        return [
            daemon.stream(self.dataset, rank=rank, world_size=world_size, **options)
            for rank in range(world_size)
        ]

    @property
    def partitioned(self):
        return self.options.get("partition") == "relation"

    @property
    def alternates(self):
        """Whether a row's negatives depend on the number of its step."""
        return self.dataset == "graph" and "side" not in self.options

    def check_epoch(self, rows):
        options = {k: v for k, v in self.options.items() if not k.startswith("shuffle_")}
        MODELS[self.dataset].check_epoch(rows, **options)


def history_padding(dataset):
    return {"history": len(MODELS[dataset].items), "history_length": 1}


EVENT_PADDING = history_padding("events") | {
    f"{noun}_deep": table.pad for noun, table in MODELS["events"].sides.items()
}
EVENT_PADDING |= dict.fromkeys(
    ["categorical", "history_categorical"], len(MODELS["events"].actions)
)
EVERYTHING = {"history": 3, "values": True, "features": True}

CASES = {
    "sequence": Case(
        "events", {"shape": "sequence", "history": 2}, "a4353b34e596b8ec", EVENT_PADDING
    ),
    "masked": Case(
        "events",
        EVERYTHING | {"shape": "sequence", "mask": 0.5, "sampler": "logged"},
        "ba0bb6f5b2fc2963",
        EVENT_PADDING,
    ),
    "events": Case(
        "events", EVERYTHING | {"split": "test", "negatives": 3}, "76dd4daae9a685b2", EVENT_PADDING
    ),
    "concat": Case(
        "documents", {"sequence_length": 8, "shift": True}, "f4cd595adc2c3dfd", TOKEN_PADDING
    ),
    "whole": Case(
        "documents",
        {"sequence_length": 8, "packing": "whole", "cu_seqlens": True},
        "bea53ab0eb49f03b",
        TOKEN_PADDING,
    ),
    "unpacked": Case(
        "documents",
        {"sequence_length": 12, "packing": "none", "pad": "longest", "dtype": "int32"},
        "c5edeba0124813db",
        TOKEN_PADDING,
    ),
    "mixture": Case(OnePassOfEach.name, {"sequence_length": 8}, "a6c9aa77a0391923", TOKEN_PADDING),
    # It has over 64 blocks, and over 64 samples in a window, so both shuffles take vectors.
    "blocks": Case(
        "table", {"shuffle_block": 4, "shuffle_window": 25}, "c6b240af286581fd", {"row": -1}
    ),
    "train": Case("dense", {}, "ffc8028c6dc966d6"),
    "positives": Case("dense", {"negatives": 0}, "b77227a78208183b"),
    "sparse": Case("sparse", {"negatives": 1}, "4cae06de4b3c915d"),
    "candidates": Case("dense", {"split": "test", "negatives": 30}, "293f7949e840306a"),
    "full-ranking": Case("dense", {"split": "test", "negatives": "all"}, "4257a7cac42ad82d"),
    "valid-full-ranking": Case("dense", {"split": "valid", "negatives": "all"}, "5f245b032aeaa62f"),
    "pairwise": Case(
        "dense", {"shape": "pairwise", "logq": True, "seen": True}, "603c13f432fcd437"
    ),
    "popularity": Case(
        "sparse",
        {"negatives": 1, "sampler": "popularity", "history": 3},
        "dd8286a4dacf821c",
        history_padding("sparse"),
    ),
    "popular-pairwise": Case(
        "dense",
        {"shape": "pairwise", "sampler": "popularity", "alpha": 2, "logq": True, "history": 5},
        "6d304e623550afa6",
        history_padding("dense"),
    ),
    "popular-candidates": Case(
        "dense",
        {"split": "test", "negatives": 20, "sampler": "popularity", "history": 9},
        "0f6de79825ab646a",
        history_padding("dense"),
    ),
    "published": Case(
        "published",
        {"split": "test", "history": 4},
        "6cbcb100a4ddcead",
        history_padding("published"),
    ),
    "table": Case("table", {}, "2d9cf7d3225bf5ff", {"row": -1}),
    "sparse-table": Case("table", {"layout": "sparse"}, "709697743a892fd6", {"row": -1}),
    "groups": Case(
        "queries", {"shape": "groups", "max_length": 5}, "407c5cbf23145663", {"row": -1}
    ),
    "triples": Case(
        "graph", {"negatives": 35, "exclude": "known", "weights": True}, "8b9138cb769ab1ed"
    ),
    "chunks": Case(
        "graph",
        {
            "negatives": 4,
            "side": "head",
            "chunk_size": 2,
            "exclude": "positive",
            "mask_known": True,
        },
        "18c66046bffcc295",
    ),
    "by-relation": Case("graph", {"negatives": "all", "partition": "relation"}, "90d03fe8ab82c164"),
    "triples-fraction": Case(
        "graph",
        {"split": "test", "side": "head", "negatives": 33, "fraction": 0.9},
        "c48d243580d842f8",
    ),
    "clicks": Case("log", {}, "02d9822e64b6cbd5", MODELS["log"].padding()),
    "sampled-clicks": Case(
        "log", {"keep_negatives": 0.3, "offsets": False}, "1f0d0749dfe420de", {"row": -1}
    ),
    "lists-and-targets": Case("ranking", {}, "17e4e4459cdd3b6a", MODELS["ranking"].padding()),
    "jagged": Case(
        "ranking", {"layout": "jagged", "keep_negatives": 0.8}, "92204b61a977e821", {"row": -1}
    ),
    "pairs": Case("texts", {"pairs": 401, "max_length": 9}, "4e0eefedb12f686e", LENGTHS_OF_PADDING),
    "contrastive": Case(
        "texts",
        {"shape": "contrastive", "negatives": 2, "max_length": 4},
        "44dc7da151907700",
        LENGTHS_OF_PADDING,
    ),
    "triplets": Case("triplets", {"pad": "longest"}, "1c2732d1ac14d53f", LENGTHS_OF_PADDING),
    "contrastive-triplets": Case(
        "triplets",
        {"shape": "contrastive", "negatives": 3, "pad": "longest", "max_length": 6},
        "3083d52060788631",
        LENGTHS_OF_PADDING,
    ),
    "longest-pairs": Case(
        "texts",
        {"split": "test", "pad": "longest", "unknown": "drop"},
        "7dfe328993a8c70d",
        LENGTHS_OF_PADDING,
    ),
    "items": Case(
        "texts", {"shape": "items", "pad": "longest"}, "05c52a38a3a88cc2", LENGTHS_OF_PADDING
    ),
}
FINGERPRINTS = {
    OnePassOfEach.name: "documents=54f6de4f5334143ddbe633ee769c9dea,"
    "more=ce8bfeeb3def9f75146fe9cd041e8963",
    "documents": "54f6de4f5334143ddbe633ee769c9dea",
    "events": "b907df9f662032b5db99de7e267743a4",
    "published": "ca790c1a829449650213d5232fe582d3",
    "texts": "0fd55062a502893872d8a7589b4a9392",
    "triplets": "fa679f58365c684c04fc4b11c4fffe59",
    "log": "2eaaf9d30f7595420d1e1f46bc9b9845",
    "ranking": "e28f37fe23ee626c82ef5ba72ff81595",
    "graph": "f797a5d23e62e4fd9bac6cdec72552c5",
    "table": "c282eabad797e4a3761bf7dc3adce0d3",
    "queries": "27253171456ef3c8d160604fe1c0db9c",
    "dense": "5ee2d612b1fb25f808c63865ccad24b4",
    "sparse": "d725739dca229dd878a85b0401fc64a5",
}

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
each_unpartitioned_case = pytest.mark.parametrize(
    "case", [pytest.param(case, id=name) for name, case in CASES.items() if not case.partitioned]
)


def each_with_a_transport(name, values):
    """The values take the transports in turn, since trying each with both would take too long."""
    pairs = zip(values, itertools.cycle(["shm", "socket"]))
    return pytest.mark.parametrize((name, "transport"), list(pairs), indirect=["transport"])


each_world = each_with_a_transport("world_size", [1, 3, 8])


def steps_of(ranks, count=None):
    """For each step, to the end of the epoch unless count is given, all ranks' batches."""
    return list(zip(*(s if count is None else s.steps(count) for s in ranks), strict=True))


def joined(steps):
    return [row for step in steps for row in all_rows(step)]


def saved(ranks):
    states = [json.loads(json.dumps(stream.state_dict())) for stream in ranks]
    assert all(state == states[0] for state in states)
    return states[0]


def resumed(case, daemon, state, world_size, batch_size):
    ranks = case.ranks(daemon, world_size, batch_size)
    for stream in ranks:
        stream.load_state_dict(state)
    return ranks


@each_case
@each_world
def test_exact_cover(daemon, case, world_size):
    ranks = case.ranks(daemon, world_size, 5)
    epochs = []
    for epoch in range(3):
        steps = steps_of(ranks)
        assert len(steps) == len(ranks[0])
        for number, step in enumerate(steps):
            real = len(all_rows(step))
            assert {(b.epoch, b.step, b.global_valid) for b in step} == {(epoch, number, real)}
            assert real == ranks[0].batch_size * world_size or number == len(steps) - 1
        epochs.append(joined(steps))
        assert len(epochs[-1]) == ranks[0].num_samples
        case.check_epoch(epochs[-1])
    assert epochs[0] != epochs[1] != epochs[2]


@each_case
def test_padding_rows_are_safe_to_look_up(daemon, case):
    ranks = case.ranks(daemon, 2, 4000)
    (step,) = steps_of(ranks)
    assert step[1]["valid"].any() == case.partitioned
    for batch in step:
        real = int(batch["valid"].sum())
        assert batch["valid"][:real].all()
        for name, values in batch.items():
            if name.endswith("_offsets"):
                assert (values[real:] == len(batch[name.removesuffix("_offsets")])).all()
            elif name == "cu_seqlens":
                rows, width = batch["input_ids"].shape
                assert values[real - rows - 1 :].tolist() == [
                    n * width for n in range(real, rows + 1)
                ]
            elif name == "lengths":
                assert not values.reshape(-1, ranks[0].batch_size)[:, real:].any()
            elif name == "values" and "lengths" in batch:
                assert len(values) == batch["lengths"].sum()
            elif offsets_of(batch, name) is None:
                shared_by = case.options.get("chunk_size", 1) if name == "negative" else 1
                assert len(values) * shared_by == ranks[0].batch_size
                assert (values[-(-real // shared_by) :] == case.padding.get(name, 0)).all()


@each_case
@each_world
def test_drop_last_drops_only_the_last_uneven_step(daemon, case, world_size):
    whole, dropping = (case.ranks(daemon, world_size, 4, drop_last=flag) for flag in (False, True))
    size = whole[0].batch_size * world_size
    for _ in range(2):
        rows, steps = joined(steps_of(whole)), steps_of(dropping)
        assert len(steps) == len(dropping[0]) == len(rows) // size
        assert joined(steps) == rows[: len(steps) * size]
    with pytest.raises(feederd.Error, match="no steps"):
        case.ranks(daemon, world_size, 5000, drop_last=True)


@each_unpartitioned_case
@each_with_a_transport("sizes", [(4, 64), (3, 4), (8, 3), (2, 700)])
def test_any_world_size(daemon, case, sizes):
    world_size, batch_size = sizes
    (single,) = case.ranks(daemon, 1, world_size * batch_size)
    steps = steps_of(case.ranks(daemon, world_size, batch_size), 2 * len(single))
    assert [all_rows(step) for step in steps] == [rows_of(b) for b in single.steps(len(steps))]


@pytest.fixture(scope="module")
def other_daemons(start_for_module, datasets):
    return [
        start_for_module(datasets, threads=1),
        start_for_module(datasets, threads=4, environment={"FEEDERD_SIMD": "avx2"}),
        start_for_module(datasets, environment={"FEEDERD_SIMD": "scalar", "LC_ALL": "de_DE.UTF-8"}),
        start_for_module(datasets, listen=f"tcp://127.0.0.1:{free_port()}"),
        start_for_module(datasets, ring_memory="4M", index_memory="8K"),  # so it reads ahead
    ]


@each_case
@each_world
def test_same_bytes_for_any_threads_cpu_and_transport(other_daemons, case, world_size):
    digests = set()
    for daemon in other_daemons:
        ranks = case.ranks(daemon, world_size, 100)
        digests.add(tuple(digest(stream.steps(3 * len(stream))) for stream in ranks))
    assert len(digests) == 1
    assert other_daemons[2].status()["simd"] == "scalar"


@each_case
def test_the_order_is_the_stored_one(daemon, case):
    (stream,) = case.ranks(daemon, 1, 50, eval_seed=3)
    assert stream.info["fingerprint"] == FINGERPRINTS[case.dataset]
    assert digest(stream.steps(3 * len(stream))) == case.golden


@each_case
@pytest.mark.parametrize(
    ("place", "world_size", "transport"),
    [
        ("mid-epoch", 1, "socket"),
        ("mid-epoch", 8, "shm"),
        ("last step", 3, "shm"),
        ("very end", 8, "socket"),
        ("later epoch", 3, "socket"),
    ],
    indirect=["transport"],
)
def test_resume_twice_in_a_row(daemon, case, world_size, place):
    ranks = case.ranks(daemon, world_size, 2)
    length = len(ranks[0])
    taken = {"mid-epoch": 1, "last step": length - 1, "very end": length}.get(place, 2 * length + 1)
    steps_of(ranks, taken)
    first = resumed(case, daemon, saved(ranks), world_size, 2)
    assert first[0].epoch == taken // length
    assert saved(first) == saved(ranks)
    assert joined(steps_of(first, 1)) == joined(steps_of(ranks, 1))
    second = resumed(case, daemon, saved(first), world_size, 2)
    for _ in range(2):
        steps = steps_of(second)
        expected = steps_of(ranks, len(steps))
        assert list(map(digest, steps)) == list(map(digest, expected))
        assert saved(second)["position"] == 0


@each_unpartitioned_case
@each_with_a_transport("worlds", [(1, 3, 8), (8, 1, 3), (3, 8, 1)])
def test_resume_on_another_world_size_covers_the_rest_once(daemon, case, worlds):
    ranks = case.ranks(daemon, worlds[0], 2)
    steps_of(ranks)
    rows = joined(steps_of(ranks, 1))
    ranks = resumed(case, daemon, saved(ranks), worlds[1], 3)
    rows += joined(steps_of(ranks, 1))
    ranks = resumed(case, daemon, saved(ranks), worlds[2], 7)
    steps = steps_of(ranks)
    assert steps[0][0].step == len(rows) // (ranks[0].batch_size * worlds[2])
    rows += joined(steps)
    case.check_epoch(rows)
    (single,) = case.ranks(daemon, 1, 64)
    single.set_epoch(1)
    kept = 3 if case.alternates else None
    assert [row[:kept] for row in rows] == [row[:kept] for row in all_rows(single)]
    assert saved(ranks) == single.state_dict()


@each_case
@each_world
def test_a_killed_daemon_loses_and_repeats_nothing(start, datasets, daemon, case, world_size):
    names = getattr(MODELS[case.dataset], "parts", [case.dataset])
    victim = start({name: datasets[name] for name in names}, cache_dir=daemon.cache)
    ranks, expected = case.ranks(victim, world_size, 5), case.ranks(daemon, world_size, 5)
    count = 12 * len(ranks[0]) // world_size + 1  # more than any client has fetched ahead
    for taken in (1, count, count):
        assert list(map(digest, steps_of(ranks, taken))) == list(
            map(digest, steps_of(expected, taken))
        )
        victim.kill()
        victim.start()
    victim.status()


@each_case
def test_select_gives_the_same_columns_and_no_others(daemon, case):
    """A kind that read one column to fill another would fail here, as the first is not there."""
    (whole,) = case.ranks(daemon, 1, 600)
    expected = list(whole.steps(2))
    names = list(expected[0])
    for select in [*([name] for name in names), names[::-2]]:
        (stream,) = case.ranks(daemon, 1, 600, select=select)
        for batch, whole_batch in zip(stream.steps(2), expected, strict=True):
            offsets = [offsets_of(whole_batch, name) for name in select]
            brought = [name for name in names if any(whole_batch[name] is o for o in offsets)]
            brought += ["lengths"] * ("values" in select)
            assert list(batch) == [name for name in names if name in [*select, *brought, "valid"]]
            for name, values in batch.items():
                assert values.shape == whole_batch[name].shape
                assert values.tobytes() == whole_batch[name].tobytes(), (select, name)
        assert stream.state_dict() == whole.state_dict()


@each_case
@pytest.mark.parametrize("transport", ["shm"], indirect=True)
def test_a_trainer_that_overwrites_its_whole_mapping_harms_nobody(daemon, case):
    (honest,) = case.ranks(daemon, 1, 50, eval_seed=3)
    options = {"shuffle": True, "batch_size": 600} | case.options
    with SharingPeer(daemon, case.dataset, **options) as vandal, vandal.scribbling():
        for _ in range(60):
            vandal.return_slot(vandal.receive())
        assert digest(honest.steps(3 * len(honest))) == case.golden
    assert daemon.process.poll() is None


def test_keys_are_hashed_not_added(daemon):
    """With seed + epoch as the key, two runs would share all epochs but one."""
    first, second = (daemon.stream("dense", batch_size=64, seed=seed) for seed in (1, 2))
    first.set_epoch(1)
    assert all_rows(first) != all_rows(second)


@each_with_a_transport("size", [*range(1, 11), 70])
def test_the_order_is_uniform(start, tmp_path, size):
    path = write_ratings(tmp_path / "r.csv", [(user, 0, 1, 0) for user in range(size)])
    daemon = start({"data": keys_for(path, holdout="none")})
    world_size = (1, 3, 8)[size % 3]
    ranks = Case("data", {"negatives": 0}, "").ranks(daemon, world_size, size)
    orders = [tuple(batch["user"].tolist()) for batch in ranks[0].steps(2500)]
    assert all(sorted(order) == list(range(size)) for order in orders)
    for position in {0, size // 2, size - 1}:
        counts = Counter(order[position] for order in orders)
        assert_uniform(counts[user] for user in range(size))
    if size <= 10:
        counts = Counter(order[:2] for order in orders)
        assert len(counts) == max(size * (size - 1), 1)
        assert_uniform(counts.values())
