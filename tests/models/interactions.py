"""A plain Python model of the interactions kind, written from docs/interactions.md."""

import math
import random
import re
from collections import Counter, defaultdict

SPLITS = ("train", "valid", "test")


def synthetic_rows(users=61, items=47):
    """Rows with repeats and ties in time. Fixed arithmetic, because golden digests rest on them."""
    rows, x = [], 1
    for _ in range(users * 14):
        x = (x * 6364136223846793005 + 1442695040888963407) % 2**64
        user = (x >> 20) % users * ((x >> 40) % 5 + 1) // 5
        rows.append((f"u{user}", f"i{(x >> 30) % items}", (x >> 50) % 5 + 1, (x >> 54) % 50))
    return rows


def random_case(seed):
    r = random.Random(seed)
    users, items = r.choice([3, 10, 40]), r.choice([2, 5, 30, 3000])

    def rows(count):
        return [
            (r.randrange(users), r.randrange(items), r.randint(1, 5), r.randrange(-8, 40) / 4)
            for _ in range(count)
        ]

    keys = {"holdout": r.choice([None, "last", "last2", "time", "none"])}
    keys |= r.choice([{}, {"min_rating": 3}]) | r.choice([{}, {"min_user_items": r.randint(2, 5)}])
    files = {f"{split}_rows": rows(40) for split in ("valid", "test") if r.random() < 0.3}
    if keys["holdout"] == "time":
        files.pop("test_rows", None)
        keys["test_from"] = 7.25
        keys |= {} if files else r.choice([{}, {"valid_from": 2}])
    return rows(r.choice([20, 400])), files, keys


def read_ratings(path):
    """The rows of a MovieLens file."""
    lines = [re.split("\t|,|::", line) for line in path.read_text().splitlines()]
    return [(*row[:2], float(row[2]), int(row[3])) for row in lines if row[3].isdigit()]


class Interactions:
    """rows, and those of the split files, are (user, item, rating, time).

    published has (user, item, negatives), by name.
    """

    def __init__(
        self,
        rows,
        valid_rows=None,
        test_rows=None,
        holdout=None,
        min_rating=float("-inf"),
        min_user_items=1,
        valid_from=None,
        test_from=None,
        user_map=(),
        item_map=(),
        published=None,
    ):
        given = {"train": rows, "valid": valid_rows, "test": test_rows}
        files = {
            split: [(*row, order, n) for n, row in enumerate(rows) if row[2] >= min_rating]
            for order, (split, rows) in enumerate(given.items())
            if rows is not None
        }
        holdout = holdout or ("last" if len(files) == 1 and not published else "none")
        distinct = defaultdict(set)
        for rows in files.values():
            for user, item, *_ in rows:
                distinct[user].add(item)
        for split, rows in files.items():
            files[split] = [row for row in rows if len(distinct[row[0]]) >= min_user_items]
        kept = [row for rows in files.values() for row in rows]
        self.users = list(dict.fromkeys([*user_map, *(str(row[0]) for row in kept)]))
        self.items = list(dict.fromkeys([*item_map, *(str(row[1]) for row in kept)]))
        listed = {}
        for user, item, negatives in published or ():
            if len(distinct[user]) >= min_user_items:
                listed.setdefault((user, item), negatives)
        if published:
            named = (str(x) for (_, item), negatives in listed.items() for x in (item, *negatives))
            self.items = list(dict.fromkeys([*self.items, *named]))
            places = defaultdict(list)
            for row in kept:
                places[row[:2]].append(row[3:])
            files = {s: [row for row in rows if row[:2] not in listed] for s, rows in files.items()}
            last = (math.inf, 0, 0)
            files["test"] = [(*pair, 0, *min(places[pair], default=last)) for pair in listed]
        user_ids = {name: i for i, name in enumerate(self.users)}
        item_ids = {name: i for i, name in enumerate(self.items)}
        self.listed = {
            (user_ids[str(user)], item_ids[str(item)]): [item_ids[str(x)] for x in negatives]
            for (user, item), negatives in listed.items()
        }
        self.when = {}  # each pair's earliest row, in the first files that have it
        for rows in files.values():
            for row in sorted(rows, key=lambda row: row[3:]):
                self.when.setdefault((user_ids[str(row[0])], item_ids[str(row[1])]), row[3:])

        starts = {"test": test_from, "valid": valid_from}
        cuts = {"last": ["test"], "last2": ["test", "valid"], "none": []}.get(holdout)
        cuts = [s for s in starts if starts[s] is not None] if cuts is None else cuts
        cuts = [split for split in cuts if split not in files]
        timelines = {split: defaultdict(list) for split in SPLITS}
        for split, rows in files.items():
            for user, item, _, time, *_ in sorted(rows, key=lambda row: row[3:]):
                timelines[split][user_ids[str(user)]].append((item_ids[str(item)], time))

        self.pairs = {split: [] for split in SPLITS if split in files or split in cuts}
        self.cold_users = self.overlap = 0
        for user in range(len(self.users)):
            first_time = {}
            for item, time in timelines["train"][user]:
                first_time.setdefault(item, time)
            own = {"train": list(first_time), "valid": [], "test": []}
            for split in cuts:
                if holdout == "time":
                    own[split] = [i for i in own["train"] if first_time[i] >= starts[split]]
                    own["train"] = [i for i in own["train"] if first_time[i] < starts[split]]
                elif len(own["train"]) > 1:
                    own[split] = [own["train"].pop()]
            if not own["train"]:
                self.cold_users += 1
                continue
            for split in ("valid", "test"):
                for item, _ in timelines[split][user]:
                    self.overlap += item in own["train"]
                    if not any(item in items for items in own.values()):
                        own[split].append(item)
            for split in self.pairs:
                self.pairs[split] += [(user, item) for item in own[split]]

        self.items_of = {split: defaultdict(set) for split in SPLITS}
        for split, pairs in self.pairs.items():
            for user, item in pairs:
                self.items_of[split][user].add(item)
        self.counts = Counter(item for _, item in self.pairs["train"])
        self.saturated = {user for user, total in self.drawable(0).items() if not total}

    def weights(self, alpha):
        return [self.counts[item] ** alpha for item in range(len(self.items))]

    def drawable(self, alpha):
        """The weight that each user with training rows can draw."""
        weights = self.weights(alpha)
        if not alpha:
            return {u: len(weights) - len(own) for u, own in self.items_of["train"].items() if own}
        return {
            user: math.fsum([*weights, *(-weights[item] for item in own)])
            for user, own in self.items_of["train"].items()
            if own
        }

    def histories(self, split, length):
        """The history and the history_length of each pair of a split."""
        timelines, found = defaultdict(list), {}
        for earlier in SPLITS[: SPLITS.index(split) + 1]:
            for pair in self.pairs.get(earlier, ()):
                timelines[pair[0]].append(pair)
        for timeline in timelines.values():
            items = [len(self.items)] * length
            for count, pair in enumerate(sorted(timeline, key=self.when.get)):
                found[pair] = (tuple(items[-length:]), min(count, length))
                items.append(pair[1])
        return found

    def info(self):
        return {
            "rows": {split: len(pairs) for split, pairs in self.pairs.items()},
            "num_users": len(self.users),
            "num_items": len(self.items),
            "cold_users": self.cold_users,
            "saturated_users": len(self.saturated),
            "overlap": self.overlap,
        }

    def untouched(self, user):
        return set(range(len(self.items))).difference(*(self.items_of[s][user] for s in SPLITS))

    def check_epoch(self, rows, split="train", negatives=None, *, shape=None, history=0, **options):
        """Asserts that rows, in any order, are exactly an epoch of such a stream."""
        alpha = options.get("alpha", 0.75) if options.get("sampler") == "popularity" else 0
        if negatives == "all" or options.get("seen"):
            earlier = SPLITS[: SPLITS.index(split)] or ["train"]
            for user, *_, seen in rows:
                assert list(seen) == [i for s in earlier for i in sorted(self.items_of[s][user])]
            rows = [row[:-1] for row in rows]
        if negatives is None:
            negatives = 4 if split == "train" else 99
            if self.listed and split == "test":
                negatives = max(len(self.listed[pair]) for pair in self.pairs["test"])
        pasts = self.histories(split, history) if history else defaultdict(tuple)
        if split == "train" and shape != "pairwise":
            return self.check_pointwise(rows, negatives, alpha, pasts)
        pairs = [(row[0], row[1][-1] if isinstance(row[1], tuple) else row[1]) for row in rows]
        assert sorted(pairs) == sorted(self.pairs[split])
        if history:
            assert [row[-2:] for row in rows] == [pasts[pair] for pair in pairs]
            rows = [row[:-2] for row in rows]
        if split == "train":
            self.check_pairwise(rows, negatives, alpha, options.get("logq"))
        elif negatives != "all":
            self.check_candidates(rows, negatives, alpha, self.listed if split == "test" else {})

    def check_pointwise(self, rows, negatives, alpha, pasts):
        pairs, weights, drawable = self.pairs["train"], self.weights(alpha), self.drawable(alpha)
        assert sorted(row for row in rows if row[2] == 1) == sorted(
            (*p, 1, *pasts[p]) for p in pairs
        )
        drawn = [row for row in rows if row[2] != 1]
        owed = [(pair[0], 0, *pasts[pair]) for pair in pairs if drawable[pair[0]]]
        assert Counter((row[0], *row[2:]) for row in drawn) == Counter(owed * negatives)
        for user, item, *_ in drawn:
            assert item >= 0 and weights[item] and item not in self.items_of["train"][user]

    def check_pairwise(self, rows, negatives, alpha, logq):
        weights, drawable = self.weights(alpha), self.drawable(alpha)
        for user, item, drawn, mask, *logs in rows:
            total = drawable[user]
            assert mask == (total > 0,) * negatives and len(logs) == 3 * bool(logq)
            assert self.items_of["train"][user].isdisjoint(drawn) if total else not any(drawn)
            assert not total or all(x >= 0 and weights[x] for x in drawn)
            if logq:
                shares = [weights[x] / total if total else 1 for x in (*drawn, item)]
                shares.append(self.counts[item] / len(self.pairs["train"]))
                for found, share in zip([*logs[0], *logs[1:]], shares, strict=True):
                    assert abs(found - math.log(share)) < 2e-6

    def check_candidates(self, rows, wanted, alpha, listed):
        present = {item for pairs in self.pairs.values() for _, item in pairs}
        possible = {item for item, weight in enumerate(self.weights(alpha)) if weight} & present
        for user, items, mask in rows:
            allowed = self.untouched(user) & possible
            own = listed[user, items[-1]][:wanted] if listed else items[: min(wanted, len(allowed))]
            missing = wanted - len(own)
            assert items[:-1] == (*own, *[0] * missing)
            assert mask == (*(x != items[-1] for x in own), *[False] * missing, True)
            assert listed or len(set(own) & allowed) == len(own)
