"""Interactions for today's recommenders: pairwise rows, popularity, logQ and histories."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest

import feederd
from models.interactions import Interactions, random_case, read_ratings, synthetic_rows
from support.batches import all_rows, digest
from support.distributions import assert_proportional
from support.programs import SANITIZED
from support.ratings import keys_for, write_case, write_ratings

POPULAR = {"sampler": "popularity"}
PAIRWISE = {"shape": "pairwise"}
MODEL = Interactions(synthetic_rows(), holdout="last2")


def check(daemon, model, dataset="data", **options):
    model.check_epoch(all_rows(daemon.stream(dataset, batch_size=700, **options)), **options)


def test_random_datasets_and_options_equal_the_model(start, tmp_path):
    """Among them are saturated users, and split files that overlap with train in time."""
    cases = {f"seed{seed}": random_case(seed) for seed in range(100, 170)}
    daemon = start({name: write_case(tmp_path / name, *case) for name, case in cases.items()})
    for name, (rows, files, keys) in cases.items():
        model, r = Interactions(rows, **files, **keys), random.Random(name)
        for split in [s for s in model.pairs if model.pairs[s]] * 3:
            options = {"history": r.choice([0, 1, 4, 50]), "negatives": r.choice([0, 1, 7])}
            options |= r.choice([{}, POPULAR, POPULAR | {"alpha": r.choice([0, 1, 2.5])}])
            if split == "train" and r.random() < 0.6:
                options |= PAIRWISE | {"logq": r.random() < 0.7, "seen": r.random() < 0.5}
            elif split != "train" and "sampler" not in options:
                options["negatives"] = r.choice([3, "all"])
            check(daemon, model, name, split=split, **options)


def test_a_row_may_have_more_negatives_than_a_block(daemon):
    check(daemon, MODEL, **PAIRWISE, **POPULAR, negatives=700)


@pytest.mark.skipif(SANITIZED, reason="the time goes to the model")
@pytest.mark.parametrize("name", ["ml-100k/u.data", "ml-latest-small/ratings.csv"])
def test_movielens_equals_the_model(start, public_data, name):
    path = public_data / "interactions" / name
    keys = keys_for(path, columns=["userId", "movieId", "rating", "timestamp"], holdout="last2")
    daemon, model = start({"data": keys}), Interactions(read_ratings(path), holdout="last2")
    check(daemon, model, **PAIRWISE, **POPULAR, negatives=2, logq=True, history=6)
    check(daemon, model, **PAIRWISE, negatives=1, logq=True)
    check(daemon, model, **POPULAR, alpha=1, negatives=1, history=2)
    check(daemon, model, **POPULAR, split="valid", history=200)
    check(daemon, model, split="test", negatives="all", history=50)
    for row in all_rows(daemon.stream(batch_size=500, **PAIRWISE, seen=True).steps(2)):
        assert list(row[-1]) == sorted(model.items_of["train"][row[0]])

    by_size = sorted(model.items_of["train"], key=lambda user: len(model.items_of["train"][user]))
    counts = {user: np.zeros(len(model.items), int) for user in (by_size[0], by_size[-1])}
    for batch in daemon.stream(batch_size=512, **PAIRWISE, **POPULAR, negatives=2000):
        for user, own in counts.items():
            drawn = batch["negative"][(batch["user"] == user) & batch["valid"]]
            own += np.bincount(drawn.ravel(), minlength=len(own))
    for user, own in counts.items():
        assert_proportional(own, weights_for(model, user, 0.75))


def weights_for(model, user, alpha):
    return [
        w * (i not in model.items_of["train"][user]) for i, w in enumerate(model.weights(alpha))
    ]


@pytest.mark.parametrize("options", [{}, POPULAR, POPULAR | {"alpha": 0}], ids=str)
def test_the_chances_of_what_a_user_can_draw_sum_to_one(daemon, options):
    chances = {}
    stream = daemon.stream(batch_size=99, **PAIRWISE, negatives=3000, logq=True, **options)
    for batch in stream:
        for row in batch["valid"].nonzero()[0]:
            own = chances.setdefault(batch["user"][row], np.zeros(len(MODEL.items)))
            own[batch["negative"][row]] = np.exp(batch["negative_logq"][row])
    assert [own.sum() for own in chances.values()] == pytest.approx([1] * len(chances), abs=1e-6)


def test_a_user_with_nearly_all_the_popularity_gets_exact_negatives(start, tmp_path):
    """Of 60,000 items it lacks 8, so rejection alone would take thousands of draws for each."""
    rows = [("whale", item, 1, 0) for item in range(60_008) if item % 7501]
    rows += [(f"u{n}", 7501 * item, 1, 0) for item in range(8) for n in range(item + 1)]
    random.Random(0).shuffle(rows)
    daemon = start({"data": keys_for(write_ratings(tmp_path / "r", rows), holdout="none")})
    model = Interactions(rows, holdout="none")
    whale = model.users.index("whale")
    assert model.drawable(0.75)[whale] < 0.001 * sum(model.weights(0.75))
    for options, column in ((PAIRWISE, "negative"), ({}, "item")):
        counts = Counter()
        for batch in daemon.stream(batch_size=4096, **POPULAR, **options):
            drawn = (batch["user"] == whale) & batch["valid"] & (batch.get("label", 0) == 0)
            counts.update(batch[column][drawn].ravel().tolist())
        assert counts.total() == 4 * 60_000
        assert_proportional(map(counts.__getitem__, range(60_008)), weights_for(model, whale, 0.75))


def test_popular_candidates_are_drawn_one_after_another(start, tmp_path):
    users = 6000
    rows = [(f"fan{n}", item, 1, 0) for item in range(1, 7) for n in range(item)]
    rows += [(user, item, 1, time) for user in range(users) for time, item in enumerate((0, 2, 5))]
    keys = {"holdout": "time", "valid_from": 1, "test_from": 2}
    daemon = start({"data": keys_for(write_ratings(tmp_path / "r", rows), **keys)})
    names = list(map(int, daemon.lookup("item")))
    stream = daemon.stream(split="test", batch_size=999, negatives=2, **POPULAR, alpha=1)
    counts = Counter(tuple(sorted(names[x] for x in row[1][:2])) for row in all_rows(stream))
    pairs, total = list(itertools.combinations((1, 3, 4, 6), 2)), 14
    assert sum(counts[pair] for pair in pairs) == users
    chances = [a * b * (1 / (total - a) + 1 / (total - b)) for a, b in pairs]
    assert_proportional((counts[pair] for pair in pairs), chances)


def test_a_history_is_padded_at_the_left_and_ends_before_its_pair(load):
    daemon = load(
        [("u", item, 1, time) for item, time in zip("dbca", (4, 2, 2, 1), strict=True)],
        holdout="last2",
    )
    d, b, c, a, pad = range(5)

    def rows(split, **options):
        return all_rows(
            daemon.stream(split=split, batch_size=9, shuffle=False, history=2, **options)
        )

    assert rows("train", negatives=0) == [(0, a, 1, (pad, pad), 0), (0, b, 1, (pad, a), 1)]
    assert [row[1:4] for row in rows("valid", negatives="all")] == [(c, (a, b), 2)]
    assert [row[1:4] for row in rows("test", negatives="all")] == [(d, (b, c), 2)]


def test_split_files_without_times_come_after_train(load, tmp_path):
    (tmp_path / "test").write_text("user,item\nu,c\n")
    daemon = load([("u", "a", 1, 5), ("u", "b", 1, 6)], test_path=tmp_path / "test")
    (row,) = all_rows(daemon.stream(split="test", batch_size=1, negatives="all", history=3))
    assert row[2:4] == ((3, 0, 1), 2)


def test_streams_share_weights_only_for_the_same_alpha(daemon):
    def first_batches(*alphas):
        streams = [daemon.stream(batch_size=500, **POPULAR, alpha=alpha) for alpha in alphas]
        found = []
        for stream in streams:
            found.append(digest(stream))
            stream.close()
        return found

    one, two, again = first_batches(1, 2, 1)
    assert one == again != two == first_batches(2)[0]


def test_a_state_does_not_tell_a_default_from_its_value(daemon):
    default, given = (
        daemon.stream(split="test", batch_size=8, **o) for o in ({}, {"negatives": 99})
    )
    assert default.state_dict() == given.state_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"logq": True}, 'logq needs shape="pairwise"'),
        ({"seen": True, "split": "test"}, 'seen needs shape="pairwise"'),
        (PAIRWISE | {"split": "valid"}, "is for train only"),
        ({"alpha": 1}, 'alpha needs sampler="popularity"'),
        (POPULAR | {"alpha": -1}, "alpha must be from 0 to 10"),
        (POPULAR | {"split": "test", "negatives": "all"}, "no negatives are drawn"),
        (POPULAR | {"split": "test", "negatives": 1001}, "at most 1000 negatives by popularity"),
        ({"history": 2**31 - 1}, "larger than 256 MiB"),
    ],
    ids=str,
)
def test_options_that_do_not_go_together_are_refused(daemon, options, message):
    with pytest.raises(feederd.Error, match=message):
        daemon.stream(batch_size=8, **options)


def test_an_alpha_that_rounding_would_spoil_is_refused(load):
    daemon = load([(user, user > 0, 1, 0) for user in range(100)], holdout="none")
    with pytest.raises(feederd.Error, match="weigh too little to be drawn exactly"):
        daemon.stream(batch_size=8, **POPULAR, alpha=10)
