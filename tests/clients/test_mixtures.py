"""Mixtures: exact shares, exact passes over each part, and changes of the weights."""

import json
import os
import random
import threading
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pytest

import feederd
from models.clicks import clicks_keys, synthetic_log, write_log
from models.interactions import synthetic_rows
from models.pairs import pairs_keys, synthetic_texts, write_texts
from models.table import as_libsvm, synthetic_table, table_keys
from models.triples import synthetic_graph, write_graph
from support.batches import all_rows, digest
from support.clients import fails
from support.daemons import fetch
from support.programs import free_port, wait_for
from support.ratings import keys_for, write_ratings
from support.tokenizers import write_bytes_bpe, write_wordpiece

SIZES = dict(zip("abcdefghijkl", [1, 2, 3, 7, 10, 33, 64, 65, 100, 257, 700, 5000], strict=True))
"""Each of these datasets has the ids from 0 up to its size, so a row of one token names itself."""
ROW = {"sequence_length": 1, "select": ["input_ids", "source"]}


def write_counting(path, size):
    path.write_text(json.dumps({"input_ids": list(range(size))}))
    return {"kind": "tokens", "path": path}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixtures")
    return {name: write_counting(folder / name, size) for name, size in SIZES.items()}


@pytest.fixture(scope="module")
def daemon(start_for_module, datasets):
    odd = {"x=1": datasets["c"], "y,z": datasets["d"], "hidden": datasets["e"] | {"readers": []}}
    return start_for_module(datasets | odd)


def open_ranks(daemon, weights, world_size=1, batch_size=8, **options):
    options = ROW | {"batch_size": batch_size, "world_size": world_size} | options
    return [daemon.stream(weights, rank=rank, **options) for rank in range(world_size)]


def take(ranks, steps):
    """The (part, id) of each real row of the next steps, in the order of the positions."""
    names = [part["name"] for part in ranks[0].info["parts"]]
    rows = []
    for step in zip(*(stream.steps(steps) for stream in ranks), strict=True):
        for batch in step:
            sources, ids = (batch[name][batch["valid"]] for name in ("source", "input_ids"))
            rows += zip((names[source] for source in sources), ids[:, 0].tolist(), strict=True)
    return rows


def random_weights(rng):
    draw = rng.choice(
        [
            lambda n: rng.randint(0, 5),
            lambda n: round(rng.random(), 2),
            lambda n: rng.random() ** 6,
            lambda n: 1.618**n,  # the deepest tree
            lambda n: 1,
        ]
    )
    names = rng.sample(sorted(SIZES), rng.randint(1, len(SIZES)))
    weights = {name: draw(n) for n, name in enumerate(names)}
    return weights if any(weights.values()) else {names[0]: 1}


def worst_drift(rows, weights):
    names = np.array([name for name, _ in rows])
    total = sum(Fraction(str(weight)) for weight in weights.values())
    assert set(names) <= {name for name in weights if weights[name]}
    prefixes = np.arange(1, len(rows) + 1)
    return max(
        abs((names == name).cumsum() - prefixes * float(Fraction(str(weight)) / total)).max()
        for name, weight in weights.items()
    )


def assert_exact_passes(rows):
    by_part = defaultdict(list)
    for name, token in rows:
        by_part[name].append(token)
    for name, ids in by_part.items():
        for start in range(0, len(ids), SIZES[name]):
            one_pass = ids[start : start + SIZES[name]]
            assert len(set(one_pass)) == len(one_pass) and max(one_pass) < SIZES[name]


def saved(ranks):
    states = [json.loads(json.dumps(stream.state_dict())) for stream in ranks]
    assert all(state == states[0] for state in states)
    return states[0]


@pytest.mark.parametrize("seed", range(25))
def test_shares_passes_and_world_sizes_through_changes(daemon, seed):
    """One run keeps its one rank. The other is resumed on a new world size in each phase."""
    rng = random.Random(seed)
    first = weights = random_weights(rng)
    options = {"seed": seed, "samples": rng.choice([None, 5, 97, 1000])}
    single = open_ranks(daemon, first, 1, 24, **options)
    everything = []
    for _ in range(4):
        world_size = rng.choice([1, 2, 3, 4])
        ranks = open_ranks(daemon, first, world_size, 24 // world_size, **options)
        for stream in ranks:
            stream.load_state_dict(saved(single))
        steps = rng.choice([0, 1, 3, 60])
        rows = take(single, steps)
        assert take(ranks, steps) == rows
        assert not rows or worst_drift(rows, weights) <= 2
        everything += rows
        weights = random_weights(rng)
        for stream in single + ranks:
            stream.set_weights(weights)
        assert saved(ranks) == saved(single)
    assert_exact_passes(everything)


def test_a_part_has_the_order_of_its_own_stream(daemon):
    rows = take(open_ranks(daemon, {"f": 2, "i": 1}, seed=5), 60)
    for name in "fi":
        own = daemon.stream(name, batch_size=1, seed=5, sequence_length=1)
        ids = [token for part, token in rows if part == name]
        assert ids == [batch["input_ids"].item() for batch in own.steps(len(ids))]


@pytest.mark.parametrize(
    ("weights", "world_size"),
    [
        ({"a": 1, "b": 1}, 8),
        ({"a": 1, "b": 1, "c": 1, "d": 1}, 8),
        ({"a": 0.75, "b": 0.125, "c": 0.125}, 8),
        ({"a": 1 / 6, "b": 5 / 6}, 6),
        ({"a": 1_000_001, "b": 1_000_000}, 4),
    ],
)
def test_no_rank_keeps_to_one_part(daemon, weights, world_size):
    for stream in open_ranks(daemon, weights, world_size, 1, samples=2400):
        assert {name for name, _ in take([stream], 300)} == set(weights)


def test_equal_ratios_are_one_mixture(daemon):
    spellings = [{"i": 0.7, "j": 0.1, "k": 0.2}, {"k": 2e9, "j": 1e9, "i": 7e9}, "i=7, j=1,k=2.0"]
    streams = [open_ranks(daemon, weights)[0] for weights in spellings]
    assert saved(streams)["mixture"]["weights"] == [7, 1, 2]
    assert len({digest(stream.steps(5)) for stream in streams}) == 1


def test_a_resume_far_on_reads_nothing_before_it(daemon):
    """Any work for each row would not end. The counts follow from the weights' period of 10."""
    weights = {"i": 0.7, "j": 0.2, "k": 0.1}
    (stream,) = open_ranks(daemon, weights, samples=10**13, shuffle=False)
    stream.load_state_dict(stream.state_dict() | {"position": 10**12})
    rows = take([stream], 100)
    assert worst_drift(rows, weights) <= 2
    for name, count in {"i": 7 * 10**11, "j": 2 * 10**11, "k": 10**11}.items():
        ids = [token for part, token in rows if part == name]
        assert ids == [(count + n) % SIZES[name] for n in range(len(ids))]
    stream.set_weights({"j": 1})
    assert sum(stream.state_dict()["mixture"]["counts"]) == 10**12 + 800


def test_the_info_and_the_size_of_an_epoch(daemon):
    weights = {"k": 0.5, "e": 0.5, "l": 0}
    with pytest.warns(feederd.DataWarning, match=r"part 'e' comes 35\.5 times"):
        (stream,) = open_ranks(daemon, weights)
    assert (stream.num_samples, len(stream)) == (710, 89)
    assert [(p["name"], p["weight"], p["passes"]) for p in stream.info["parts"]] == [
        ("e", 0.5, 35.5),
        ("k", 0.5, 355 / 700),
        ("l", 0, 0),
    ]
    for info in (stream.info, daemon.info(weights)):
        assert (info["kind"], info["vocab_size"]) == ("tokens", 5000)
        assert [p["fingerprint"] for p in info["parts"]] == [daemon.fingerprint(n) for n in "ekl"]
    stream.set_weights({"a": 1})
    assert stream.num_samples == 710
    assert [part["weight"] for part in stream.info["parts"]] == [1, 0, 0, 0]


def test_a_for_loop_goes_on_across_a_change(daemon):
    (stream,) = open_ranks(daemon, {"i": 1}, batch_size=10)
    sources = []
    for batch in stream:
        sources.append(set(batch["source"].tolist()))
        if batch.step == 6:
            stream.set_weights({"j": 1})
    assert sources == [{0}] * 7 + [{1}] * 3
    with pytest.raises(feederd.Error, match="cannot go back to before its weights were set"):
        stream.set_epoch(0)


REFUSED_WEIGHTS = [
    ("i=1,nothing=1", "not_found", "unknown dataset 'nothing'"),
    ("i=1,hidden=1", "not_found", "unknown dataset 'hidden'"),
    ("i=1,j=-1", "invalid", "weight of 'j' must be a number of 0 or more"),
    ("i=1,j=nan", "invalid", "weight of 'j'"),
    ("i=0,j=0", "invalid", "a weight above 0"),
    ("i=1,j", "invalid", "'j' has no weight"),
    ("i=1,i=2", "invalid", "'i' twice"),
    (",".join(f"p{n}=1" for n in range(257)), "too_large", "the limit is 256"),
]


def test_both_clients_change_weights_and_refuse_alike(daemon, client):
    expected = daemon.stream("i=1,j=3", batch_size=3, sequence_length=1)
    stream = client.open(daemon, "i=1,j=3", batch_size=3, sequence_length=1)
    for weights, code, message in REFUSED_WEIGHTS:
        with fails(code, message):
            client.open(daemon, weights, batch_size=3, sequence_length=1)
        with fails(code, message):
            stream.call("set_weights", weights=weights)
        stream.assert_follows(expected, 2)
    expected.set_weights({"j": 1, "k": 1})
    assert stream.call("set_weights", weights="j=1,k=1") == expected.info
    stream.assert_follows(expected, 3)

    resumed = client.open(daemon, "i=1,j=3", batch_size=3, sequence_length=1)
    resumed.load_state(expected.state_dict())
    resumed.assert_follows(expected, 3)
    with fails("invalid", "only a mixture has weights"):
        client.open(daemon, "i", batch_size=3, sequence_length=1).call("set_weights", weights="i=1")


def test_states_that_do_not_fit(daemon):
    (mixed,) = open_ranks(daemon, {"i": 1, "j": 1}, samples=50)
    plain = daemon.stream("i", batch_size=8, sequence_length=1)
    state = mixed.state_dict()
    for stream, wrong, message in [
        (plain, state, "is of a mixture"),
        (mixed, plain.state_dict(), "is of one dataset"),
        (mixed, open_ranks(daemon, {"k": 1})[0].state_dict(), "none of this mixture's parts"),
        (mixed, state | {"seed": 1}, "seed=1"),
        (mixed, state | {"mixture": state["mixture"] | {"samples": 9}}, "samples=9"),
        (mixed, state | {"mixture": state["mixture"] | {"counts": [1, 0]}}, "not as it was saved"),
        (mixed, state | {"epoch": 2**61}, "at most 2\\^62 rows"),
    ]:
        with pytest.raises(feederd.Error, match=message):
            stream.load_state_dict(wrong)
    assert mixed.state_dict() == state
    with pytest.raises(feederd.DataChanged):
        daemon.info("k", fingerprint=state["fingerprint"])


def test_names_that_read_like_a_mixture(daemon):
    assert "parts" not in daemon.info("x=1")
    (stream,) = open_ranks(daemon, {"x=1": 1, "y,z": 1})
    stream.set_weights({"y,z": 1, "a": 1})
    assert {name for name, _ in take([stream], 1)} == {"y,z", "a"}


def test_a_job_refuses_other_weights_and_lets_ranks_change_in_turn(daemon):
    def rank(number, weights):
        options = ROW | {"batch_size": 4, "world_size": 2, "rank": number, "job": "mixing"}
        return daemon.stream(weights, **options)

    weights = {"i": 1, "j": 1}
    ranks = [rank(0, weights)]
    with pytest.raises(feederd.Error, match=r"rank 0 has i=0\.5,j=0\.5, which are other weights"):
        rank(1, {"i": 1, "j": 2})
    ranks.append(rank(1, weights))
    ranks[0].set_weights({"i": 3, "j": 1})  # at position 0, and then later on
    with pytest.raises(feederd.Error, match="other weights"):
        rank(1, {"i": 1, "j": 5})
    ranks[1].set_weights({"i": 3, "j": 1})
    take(ranks, 3)
    early = saved(ranks)
    ranks[0].set_weights({"j": 1, "k": 1})
    with pytest.raises(feederd.Error, match="other weights") as refusal:
        ranks[1].set_weights({"j": 1, "k": 2})
    assert refusal.value.code == "conflict" and ranks[1].state_dict() == early
    ranks[1].set_weights({"j": 1, "k": 1})
    assert {name for name, _ in take(ranks, 3)} == {"j", "k"}

    ranks[1].close()
    late = daemon.stream(
        weights, timeout=0.5, **ROW, batch_size=4, world_size=2, rank=1, job="mixing"
    )
    with pytest.raises(feederd.Error, match="gone past that change"):
        late.load_state_dict(early | {"position": early["position"] + 8})
    late.load_state_dict(ranks[0].state_dict())


def test_a_rank_that_has_reopened_ahead_is_no_obstacle_to_a_change(daemon):
    """A client that keeps its stream alive reopens it after the batches that it holds."""
    ranks = open_ranks(daemon, {"i": 1, "j": 1}, 2, 4, job="ahead")
    take(ranks, 2)
    ranks[1].load_state_dict(saved(ranks) | {"position": 80})
    ranks[0].set_weights({"i": 1})
    assert {name for name, _ in take(ranks[:1], 2)} == {"i"}


def test_a_new_part_has_the_version_of_the_pins_or_the_first_replica(
    start, daemon, datasets, client
):
    other = start({"i": datasets["i"], "j": datasets["k"]})
    options = {"batch_size": 2, "sequence_length": 1, "world_size": 2, "rank": 1}
    other.info("j")
    stream = client.open(daemon, "i=1", endpoint=f"{daemon.endpoint},{other.endpoint}", **options)
    changed = stream.call("set_weights", weights="j=1")  # rank 1 was on the replica whose j differs
    assert changed["parts"][1]["fingerprint"] == daemon.info("j")["fingerprint"]

    pinned = client.open(other, "j", **options).state()["fingerprint"]
    stream = client.open(other, "i=1", **options)
    other.configure({"i": datasets["i"], "j": datasets["j"]})
    other.reload()
    assert stream.call("set_weights", weights="j=1")["parts"][1]["fingerprint"] == pinned


def test_a_kill_a_replica_and_a_reload_change_nothing(start, daemon, datasets, tmp_path, client):
    own = {"i": datasets["i"], "j": write_counting(tmp_path / "j", SIZES["j"]), "k": datasets["k"]}
    first = start(own)
    second = start(own, cache_dir=first.cache)
    options = {"batch_size": 200, "sequence_length": 1, "samples": 1000}
    expected = daemon.stream("i=1,j=2", **options)
    endpoints = f"{first.endpoint},{second.endpoint}"
    stream = client.open(first, "i=1,j=2", endpoint=endpoints, **options)
    stream.assert_follows(expected, 2)
    second.info("j")

    write_counting(tmp_path / "j", 9)
    first.reload(), second.reload()
    assert first.fingerprint("j") != daemon.fingerprint("j")
    assert client.info(first, "j", endpoint=endpoints)["fingerprint"] == daemon.fingerprint("j")
    expected.set_weights({"j": 1, "k": 1})
    stream.call("set_weights", weights="j=1,k=1")
    stream.assert_follows(expected, 2)
    first.kill()
    first.start()
    stream.assert_follows(expected, 40)
    if client.language == "python":  # leaving a replica takes seconds, and both clients do it alike
        first.kill()
        stream.assert_follows(expected, 40)

    state = stream.state()
    with pytest.raises(feederd.DataChanged, match="dataset 'j'"):
        second.stream("i=1,j=2", **options).load_state_dict(state)
    older = second.stream("i=1,j=2", fingerprint=state["fingerprint"], **options)
    older.load_state_dict(state)
    assert digest(older.steps(3)) == digest(expected.steps(3))


def test_a_part_that_is_loading_is_waited_for(start, datasets, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    late = {"kind": "tokens", "path": tmp_path / "pipe", "tokens": "input_ids"}
    daemon = start({"i": datasets["i"], "late": late})
    (stream,) = open_ranks(daemon, {"i": 1})
    threading.Timer(0.2, (tmp_path / "pipe").write_text, ['{"input_ids": [4]}\n']).start()
    stream.set_weights({"late": 1})
    assert set(take([stream], 1)) == {("late", 4)}


def test_losing_the_right_to_a_part_ends_the_stream(start, datasets):
    own = {name: datasets[name] for name in "ij"}
    daemon = start(own)
    (stream,) = open_ranks(daemon, {"i": 1, "j": 1})
    daemon.configure(own | {"j": own["j"] | {"readers": []}})
    assert daemon.reload()["mixtures"] == []
    with pytest.raises(feederd.Error, match="unknown dataset 'j'"):
        take([stream], 100_000)


def test_operators_see_the_rows_of_each_part(start, datasets):
    address = f"127.0.0.1:{free_port()}"
    daemon = start({name: datasets[name] for name in "ek"}, metrics=address)
    ranks = open_ranks(daemon, {"e": 1, "k": 3}, 2, 4, samples=80, job="watched")
    take(ranks, 10)

    def settled():
        status, metrics = daemon.status(), fetch(address, "/metrics")[1]
        top = daemon.ctl("top", "frames=1").stdout
        return status["mixtures"] == daemon.status()["mixtures"] and (status, metrics, top)

    status, metrics, top = wait_for(settled)
    (mixture,) = status["mixtures"]
    rows = {part["name"]: part["samples_sent"] for part in mixture["parts"]}
    assert sum(rows.values()) == sum(stream["samples_sent"] for stream in status["streams"]) >= 80
    assert rows["k"] == 3 * rows["e"]
    assert "job watched, e=0.25,k=0.75 train" in top
    for name, count in rows.items():
        assert f'feederd_samples_total{{dataset="{name}",split="train"}} {count}\n' in metrics
        assert f" {count}  {name}\n" in top

    for options, passes in [([], "17.750"), (["sequence_length=5", "samples=40"], "5.000")]:
        lines = daemon.ctl("info", "e=1,k=3", *options).stdout.splitlines()
        assert lines[-2].split() == ["0", "25.000%", passes, daemon.fingerprint("e"), "e"]
    assert "source" in daemon.ctl("peek", "e=1,k=3", "sequence_length=2").stdout


KIND_OPTIONS = {
    "ratings": {"negatives": 3, "history": 2},
    "graph": {"negatives": 5, "side": "tail", "exclude": "known"},
    "log": {},
    "texts": {"max_length": 6},
    "table": {},
    "k": {"sequence_length": 300},  # whose rows are too wide for the buffer
}
CANNOT_BE_MIXED = [
    ("graph", "graph2", {"negatives": "all"}, "'known' is ragged"),
    ("graph", "graph2", {"chunk_size": 2}, "'negative' is shared by neighbouring rows"),
    ("graph", "graph2", {"partition": "relation"}, "leave out the option partition"),
    ("texts", "texts2", {"pad": "longest"}, "trimmed"),
    ("log", "log2", {"layout": "jagged"}, "ragged"),
    ("k", "k2", {"sequence_length": 4, "cu_seqlens": True}, "'cu_seqlens' is ragged"),
    ("log", "table", {}, "of the kinds clicks and table"),
    ("narrow", "table", {}, "'narrow' and 'table' .* differ in the column"),
    ("log", "other-log", {}, "'log' and 'other-log' .* lookups 'rare' differ"),
    ("log", "other-hash", {}, "infos differ in 'fields'"),
    ("city-names", "city-numbers", {}, "only the first has a lookup 'city'"),
    ("wide", "wide-reversed", {}, "feature_names_hash"),
    ("no-yes", "yes-no", {}, "infos differ in 'labels'"),
    ("bpe", "k", {"sequence_length": 4}, "the second has a greater vocab_size"),
    ("other-ratings", "ratings", {}, "lookups 'user' differ"),
    ("bpe", "wordpiece", {"sequence_length": 4}, "'bpe' and 'wordpiece' .* one tokenizer"),
]


@pytest.fixture(scope="module")
def kinds(start_for_module, datasets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    (folder / "table").write_bytes(as_libsvm(synthetic_table()))
    (folder / "narrow").write_bytes(as_libsvm(synthetic_table(20, 3)))
    log = write_log(folder / "log", synthetic_log())
    fields = {"categorical": ["rare"], "hashed": {"user": 100}}
    each = {
        "ratings": keys_for(write_ratings(folder / "ratings", synthetic_rows())),
        "graph": write_graph(folder / "graph", synthetic_graph()),
        "log": clicks_keys(log, **fields),
        "texts": pairs_keys(write_texts(folder / "texts", synthetic_texts())),
        "table": table_keys(folder / "table"),
        "k": datasets["k"],
    }
    (folder / "cities").write_text("y,city\n1,5\n0,7\n")
    (folder / "ready").write_text("a,b,y\nx,y,no\nz,w,yes\n")
    ready = {"kind": "pairs", "path": folder / "ready", "left": "a", "right": "b", "label": "y"}
    names = [f"f{n}" for n in range(1001)]
    (folder / "wide").write_text(",".join(["y", *names]) + "\n" + "1," * 1001 + "1\n")
    others = {
        "city-names": table_keys(folder / "cities", categorical=["city"]),
        "city-numbers": table_keys(folder / "cities"),
        "wide": table_keys(folder / "wide"),
        "wide-reversed": table_keys(folder / "wide", features=names[::-1]),
        "no-yes": ready | {"labels": ["no", "yes"]},
        "yes-no": ready | {"labels": ["yes", "no"]},
        "narrow": table_keys(folder / "narrow"),
        "other-log": clicks_keys(write_log(folder / "short", synthetic_log(20)), **fields),
        "other-hash": clicks_keys(log, **fields | {"hashed": {"user": 101}}),
        "other-ratings": keys_for(write_ratings(folder / "few", synthetic_rows(users=5))),
        "bpe": datasets["c"] | {"tokenizer": write_bytes_bpe(folder / "bpe")},
        "wordpiece": datasets["c"] | {"tokenizer": write_wordpiece(folder / "wordpiece")},
    }
    return start_for_module(each | {f"{name}2": keys for name, keys in each.items()} | others)


@pytest.mark.parametrize("name", KIND_OPTIONS)
def test_each_kind_gives_the_rows_of_its_own_streams(kinds, name):
    options = KIND_OPTIONS[name] | {"seed": 3, "batch_size": 700}
    mixed = kinds.stream({name: 2, f"{name}2": 1}, **options)
    rows = all_rows(mixed.steps(2 * len(mixed)))
    alone = kinds.stream(name, **options)
    expected = all_rows(alone.steps(3 * len(alone)))
    place = rows[0].names.index("source")
    counts = Counter(row[place] for row in rows)
    assert counts[0] > 2 * alone.num_samples
    for source, count in counts.items():
        own = [row[:place] + row[place + 1 :] for row in rows if row[place] == source]
        assert own == expected[:count]


@pytest.mark.parametrize(("first", "second", "options", "message"), CANNOT_BE_MIXED)
def test_what_cannot_be_mixed(kinds, first, second, options, message):
    with pytest.raises(feederd.Error, match=message):
        kinds.stream({first: 1, second: 1}, batch_size=4, **options)
