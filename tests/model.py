"""A plain Python model of the interactions kind, written from docs/interactions.md."""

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


class Interactions:
    """rows, and those of the split files, are (user, item, rating, time)."""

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
    ):
        given = {"train": rows, "valid": valid_rows, "test": test_rows}
        files = {
            split: [row for row in rows if row[2] >= min_rating]
            for split, rows in given.items()
            if rows is not None
        }
        holdout = holdout or ("last" if len(files) == 1 else "none")
        distinct = defaultdict(set)
        for rows in files.values():
            for user, item, *_ in rows:
                distinct[user].add(item)
        for split, rows in files.items():
            files[split] = [row for row in rows if len(distinct[row[0]]) >= min_user_items]
        kept = [row for rows in files.values() for row in rows]
        self.users = list(dict.fromkeys(str(row[0]) for row in kept))
        self.items = list(dict.fromkeys(str(row[1]) for row in kept))
        user_ids = {name: i for i, name in enumerate(self.users)}
        item_ids = {name: i for i, name in enumerate(self.items)}

        starts = {"test": test_from, "valid": valid_from}
        cuts = {"last": ["test"], "last2": ["test", "valid"], "none": []}.get(holdout)
        cuts = [s for s in starts if starts[s] is not None] if cuts is None else cuts
        cuts = [split for split in cuts if split not in files]
        timelines = {split: defaultdict(list) for split in SPLITS}
        for split, rows in files.items():
            for user, item, _, time in sorted(rows, key=lambda row: row[3]):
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
        trained = self.items_of["train"]
        self.saturated = {user for user in trained if len(trained[user]) == len(self.items)}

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

    def check_epoch(self, rows, split="train", negatives=None):
        """Asserts that rows, in any order, are exactly an epoch of such a stream."""
        pairs = self.pairs[split]
        if split == "train":
            assert sorted(row[:2] for row in rows if row[2] == 1) == sorted(pairs)
            drawn = [row[:2] for row in rows if row[2] != 1]
            owed = [user for user, _ in pairs if user not in self.saturated]
            assert Counter(user for user, _ in drawn) == Counter(
                owed * (4 if negatives is None else negatives)
            )
            for user, item in drawn:
                assert 0 <= item < len(self.items) and item not in self.items_of["train"][user]
        elif negatives == "all":
            assert sorted(row[:2] for row in rows) == sorted(pairs)
            for user, _, seen in rows:
                earlier = SPLITS[: SPLITS.index(split)]
                assert list(seen) == [i for s in earlier for i in sorted(self.items_of[s][user])]
        else:
            assert sorted((user, items[-1]) for user, items, _ in rows) == sorted(pairs)
            wanted = 99 if negatives is None else negatives
            for user, items, mask in rows:
                allowed = self.untouched(user)
                count = min(wanted, len(allowed))
                assert mask == (True,) * count + (False,) * (wanted - count) + (True,)
                assert len(set(items[:count]) & allowed) == count
                assert not any(items[count:-1])
