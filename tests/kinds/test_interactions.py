"""The interactions kind against the plain model, on tiny, random and public data."""

import random
from collections import Counter

import pytest

import feederd
from models.interactions import Interactions, random_case, read_ratings, synthetic_rows
from support.batches import all_rows, rows_of
from support.distributions import assert_uniform
from support.ratings import keys_for, write_case


def check_against(daemon, model, dataset="data", batch_size=64):
    info = daemon.info(dataset)
    assert {key: info[key] for key in model.info()} == model.info()
    assert daemon.lookup("user", dataset) == model.users
    assert daemon.lookup("item", dataset) == model.items
    plain = {"dataset": dataset, "batch_size": batch_size}
    in_order = all_rows(daemon.stream(**plain, negatives=0, shuffle=False))
    assert [row[:2] for row in in_order] == sorted(
        model.pairs["train"], key=lambda pair: pair[0] in model.saturated
    )
    model.check_epoch(all_rows(daemon.stream(**plain, negatives=2)), negatives=2)
    for split in ("valid", "test"):
        for negatives in (5, "all") if model.pairs.get(split) else ():
            rows = all_rows(daemon.stream(**plain, split=split, negatives=negatives))
            model.check_epoch(rows, split, negatives)
            assert [row[0] for row in rows] == [user for user, _ in model.pairs[split]]


def test_random_datasets_equal_the_model(start, tmp_path):
    datasets, models = {}, {}
    for seed in range(60):
        rows, files, keys = random_case(seed)
        name = f"seed{seed}"
        models[name] = Interactions(rows, **files, **keys)
        datasets[name] = write_case(tmp_path / name, rows, files, keys)
    daemon = start(datasets)
    for name, model in models.items():
        print(name)
        if model.pairs["train"]:
            check_against(daemon, model, name)
        else:
            assert "no training rows" in daemon.error(name)
    for feature in ("saturated", "cold_users", "overlap"):
        assert any(getattr(model, feature) for model in models.values())


def test_many_chunks_give_one_result_on_any_threads(load):
    """Enough ids that each worker's own table is cleared on the way."""
    r = random.Random(1)
    rows = [(f"user-{r.randrange(3000):06}", r.randrange(10**7), 1, i % 9) for i in range(300_000)]
    daemons = [load(rows, threads=threads) for threads in (1, 4)]
    assert daemons[0].info() == daemons[1].info()
    assert daemons[1].lookup("user") == list(dict.fromkeys(row[0] for row in rows))
    assert daemons[1].lookup("item") == list(dict.fromkeys(str(row[1]) for row in rows))


def test_nine_samples_on_two_ranks_at_batch_two(load):
    daemon = load([(user, user, 1, 0) for user in range(3)], holdout="none")
    ranks = [list(daemon.stream(batch_size=2, negatives=2, rank=r, world_size=2)) for r in (0, 1)]
    assert [len(batches) for batches in ranks] == [3, 3]
    assert sum(int((~batch["valid"]).sum()) for batches in ranks for batch in batches) == 3
    assert [batch.global_valid for batch in ranks[1]] == [4, 4, 1]


def test_evaluation_negatives_are_exactly_the_untouched_items(load):
    daemon = load([("a", i, 1, i) for i in (1, 2, 3)] + [("b", i, 1, i) for i in (4, 5, 6)])
    names = daemon.lookup("item")
    for negatives in (3, 4):
        batch = next(iter(daemon.stream(split="test", batch_size=2, negatives=negatives)))
        _, items, mask = rows_of(batch)[0]
        assert sorted(names[item] for item in items[:3]) == ["4", "5", "6"]
        assert names[items[-1]] == "3"
        assert mask == (True, True, True, *[False] * (negatives - 3), True)


def test_a_user_with_every_item_adds_no_negatives(load):
    rows = [("all", i, 1, i) for i in range(50)] + [("one", 7, 1, 0)]
    daemon = load(rows, holdout="none")
    assert daemon.info()["saturated_users"] == 1
    assert daemon.stream(batch_size=8).num_samples == 50 + 5
    check_against(daemon, Interactions(rows, holdout="none"))
    alone = load(rows[:50], holdout="none")
    assert [row[2] for row in all_rows(alone.stream(batch_size=8))] == [1] * 50


def test_a_user_with_nearly_every_item_draws_only_the_held_out_one(load):
    daemon = load([("a", i, 1, i) for i in range(50_000)])
    for batch in daemon.stream(batch_size=50_000):
        assert (batch["item"][(batch["label"] == 0) & batch["valid"]] == 49_999).all()
    (batch,) = daemon.stream(split="test", batch_size=1)
    assert batch["items_mask"].sum() == 1


@pytest.mark.parametrize("free", [*range(1, 11), 150])
@pytest.mark.parametrize("owned", [1, 60])
def test_negatives_are_uniform(load, free, owned):
    rows = [("a", i, 1, 0) for i in range(owned)] + [(f"b{i}", -1 - i, 1, 0) for i in range(free)]
    daemon = load(rows, holdout="none")
    world_size = (1, 3, 8)[free % 3]
    counts = Counter()
    for rank in range(world_size):
        options = {"negatives": 1200 // owned, "rank": rank, "world_size": world_size}
        stream = daemon.stream(batch_size=512, **options)
        for batch in stream.steps(3 * len(stream)):
            own = (batch["user"] == 0) & (batch["label"] == 0) & batch["valid"]
            counts.update(batch["item"][own].tolist())
    assert sorted(counts) == list(range(owned, owned + free))
    assert_uniform(counts.values())


@pytest.mark.parametrize("free", [2, 9, 100])
def test_evaluation_negatives_are_uniform(load, free):
    rows = [(user, item, 1, time) for user in range(3000) for time, item in enumerate("xy")]
    daemon = load(rows + [("other", i, 1, 0) for i in range(free)])
    (batch,) = daemon.stream(split="test", batch_size=3001, negatives=2)
    for column in batch["items"][:3000, :2].T:
        counts = Counter(column.tolist())
        assert sorted(counts) == list(range(2, 2 + free))
        assert_uniform(counts.values())


def test_training_negatives_are_fresh_and_evaluation_ones_are_fixed(daemon):
    train = daemon.stream(batch_size=64, shuffle=False)
    assert all_rows(train) != all_rows(train)
    options = {"split": "test", "batch_size": 16, "negatives": 5}
    test = daemon.stream(**options)
    first = all_rows(test)
    assert all_rows(test) == first == all_rows(daemon.stream(seed=9, **options))
    assert sorted(all_rows(daemon.stream(shuffle=True, **options))) == sorted(first)
    assert all_rows(daemon.stream(eval_seed=1, **options)) != first


def test_ids_are_text(load):
    names = ["007", "7", "7.0", str(2**70), str(2**70 + 1), "é", "a b"]
    assert load([(name, 1, 1, 0) for name in names]).lookup("user") == names


def latest_item(daemon):
    (batch,) = daemon.stream(split="test", batch_size=1, negatives="all")
    return daemon.lookup("item")[batch["item"][0]]


@pytest.mark.parametrize(
    ("later", "earlier", "keys"),
    [
        ("1700000000000000001", "1700000000000000000", {}),
        ("1.0000001e9", "1000000099.5", {}),
        ("2024-03-01T00:30:00Z", "2024-03-01T02:00:00+02:00", {}),
        ("2024-03-01 00:00:00.002", "2024-03-01T00:00:00.001", {}),
        ("01:00:00.1 PM", "11:00:00.9 AM", {"time_format": "%I:%M:%S.%f %p"}),
        ("13:00:00.25", "13:00:00.125", {"time_format": "%H:%M:%S.%f"}),
        ("01/02/2024", "31/01/2024", {"time_format": "%d/%m/%Y"}),
    ],
)
def test_forms_of_time(load, later, earlier, keys):
    assert latest_item(load([("u", "late", 1, later), ("u", "soon", 1, earlier)], **keys)) == "late"


def test_file_order_as_time(load):
    text = "user,item\nu,b\nu,c\nu,a\n"
    assert "time: file_order" in load(text).error()
    assert latest_item(load(text, time="file_order")) == "a"
    assert load(text, holdout="none").info()["rows"] == {"train": 3}


def test_holdout_by_date(load):
    rows = [("u", month, 1, f"2025-{month:02}-01") for month in range(1, 13)]
    daemon = load(rows, holdout="time", valid_from="2025-10-01", test_from="2025-12-01T00:00Z")
    assert daemon.info()["rows"] == {"train": 9, "valid": 2, "test": 1}
    daemon = load(rows, holdout="time", test_from="2030-01-01")
    with pytest.raises(feederd.Error, match=r"test split .* has no rows"):
        daemon.stream(split="test", batch_size=1)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"min_rating": 6}, "below min_rating (6)"),
        ({"min_user_items": 1000}, "min_user_items (1000)"),
        ({"holdout": "time", "test_from": -1}, "at or after valid_from or test_from"),
        ({"expect_users": 5}, "but expect_users is 5"),
        ({"expect_items": 5}, "found 47 items, but expect_items is 5"),
    ],
)
def test_an_empty_or_unexpected_dataset_names_the_cause(load, keys, cause):
    assert cause in load(synthetic_rows(), **keys).error()


COLUMNS = ["user", "item", "rating", "timestamp"]
PUBLIC = {
    "ml-100k/u.data": ({"columns": COLUMNS}, (100_000, 943, 1682)),
    "recbole-ml-100k/ml-100k.inter": ({}, (100_000, 943, 1682)),
    "ml-latest-small/ratings.csv": ({}, (100_836, 610, 9724)),
    "ml-1m-head/ratings.dat": ({"columns": COLUMNS}, (50_440, 331, 3077)),
}


@pytest.fixture(scope="module")
def movielens(start_for_module, public_data):
    folder = public_data / "interactions"
    return start_for_module({name: keys_for(folder / name, **PUBLIC[name][0]) for name in PUBLIC})


@pytest.mark.parametrize("name", PUBLIC)
def test_movielens_equals_the_model(movielens, public_data, name):
    _, counts = PUBLIC[name]
    info = movielens.info(name)
    assert (sum(info["rows"].values()), info["num_users"], info["num_items"]) == counts
    rows = read_ratings(public_data / "interactions" / name)
    check_against(movielens, Interactions(rows), name, batch_size=4096)


def test_two_spellings_of_ml_100k_have_one_fingerprint(movielens):
    first, second, third = (movielens.info(name)["fingerprint"] for name in list(PUBLIC)[:3])
    assert first == second != third
