"""A plain Python model of interactions as events: repeats, the k-core, labels, random holdouts,
values, side tables and sequences. It is written from docs/interactions.md and docs/recommenders.md.
"""

import math
import random
from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

import xxhash

SPLITS = ("train", "valid", "test")
WORD = 2**64


class Event(NamedTuple):
    user: str
    item: str
    rating: int
    timestamp: float
    liked: int
    action: str


def synthetic_events(count=700, users=50, items=30, seed=1):
    """Fixed arithmetic, because golden digests rest on them."""
    events, x = [], seed
    for _ in range(count):
        x = (x * 6364136223846793005 + 1442695040888963407) % WORD
        user = (x >> 20) % users * ((x >> 40) % 5 + 1) // 5
        item = (x >> 30) % items * ((x >> 44) % 3 + 1) // 3
        liked = int((x >> 47) % 4 > 0)
        action = ("view", "cart", "buy", "")[(x >> 60) % 4]
        events.append(
            Event(f"u{user}", f"i{item}", (x >> 50) % 5 + 1, (x >> 54) % 90 / 4, liked, action)
        )
    return events


def write_events(path, events):
    lines = [Event._fields, *events]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return str(path)


def side_rows(noun, count):
    """Rows of (id, group, code, age, tags). Every seventh id has none."""
    tags = ["a", "b", "c", "d", "e"]
    return [
        (f"{noun[0]}{n}", f"g{n % 3}", f"c{n}", n / 2, tags[n % 5 : n % 5 + n % 4])
        for n in reversed(range(count))
        if n % 7 != 3
    ]


def write_side_table(path, rows):
    lines = (
        f"{name};{group};{code};{age};{'|'.join(tags)}\n" for name, group, code, age, tags in rows
    )
    path.write_text("".join(lines))
    return {
        "path": str(path),
        "columns": ["key", "group", "code", "age", "tags"],
        "delimiter": "semicolon",
        "id": "key",
        "categorical": ["group"],
        "hashed": {"code": 5},
        "dense": ["age"],
        "lists": {"tags": {"separator": "|", "max_length": 2}},
    }


def random_case(seed):
    """The events of each split's files, and config keys."""
    r = random.Random(seed)
    sizes = {"users": r.choice([3, 12, 40]), "items": r.choice([2, 6, 30, 400])}
    files = {"train": synthetic_events(r.choice([30, 300]), **sizes, seed=seed)}
    keys = {"holdout": r.choice(["last", "last2", "time", "random", "none"])}
    for choices in (
        [{"repeats": "last"}, {"repeats": "keep"}, {"repeats": "keep"}],
        [{"min_user_items": r.randint(2, 4)}],
        [{"min_item_users": r.randint(2, 4)}],
        [{"keep_cold_users": True}],
        [{"label": "liked"}],
        [{"min_rating": 2}],
        [{"dense": ["rating"], "categorical": ["action"]}, {"dense": []}],
    ):
        keys |= r.choice([{}, *choices])
    if keys["holdout"] == "time":
        keys |= r.choice([{"test_from": 12}, {"valid_from": 6.5, "test_from": 15}])
    elif keys["holdout"] == "random":
        keys |= r.choice([{"test_fraction": 0.3}, {"folds": 3, "fold": r.randrange(3)}])
        keys |= r.choice([{}, {"valid_fraction": 0.15, "split_seed": seed}])
    elif keys["holdout"] == "none":
        for number, split in enumerate(["valid", "test"], 1):
            files[split] = (
                synthetic_events(40, **sizes, seed=seed + 1000 * number) + files["train"][:3]
            )
        files["test"] += files["valid"][:3]
    return files, keys


def draw_key(key, part):
    def mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % WORD
        x = (x ^ x >> 27) * 0x94D049BB133111EB % WORD
        return x ^ x >> 31

    step = 0x9E3779B97F4A7C15
    return mix((mix((key + step) % WORD) + part * step) % WORD)


def hash_of(text):
    return xxhash.xxh3_64_intdigest(text.encode())


def numbered(names):
    return {name: number for number, name in enumerate(dict.fromkeys(names))}


class SideTable:
    """For the keys that write_side_table gives."""

    def __init__(self, rows, names):
        groups = numbered(["<unk>", *(row[1] for row in rows)])
        tags = numbered(["<unk>", *(tag for row in rows for tag in row[4][-2:])])
        self.lookups = {"group": list(groups), "tags": list(tags)}
        encoded = {}
        for name, group, code, age, own in rows:
            ids = tuple(tags[tag] for tag in own[-2:])
            deep = (groups[group], len(groups) + hash_of(code) % 5)
            encoded[name] = (deep, (age,), (*ids, 0, 0)[:2], len(ids))
        self.pad = len(groups) + 6
        unknown = ((0, len(groups) + 5), (0,), (0, 0), 0)
        self.rows = [encoded.get(name, unknown) for name in names]
        self.rows.append(((self.pad, self.pad), (0,), (0, 0), 0))
        self.missing = len(set(names) - set(encoded))

    def columns(self, noun, number):
        names = (f"{noun}_{name}" for name in ("deep", "dense", "list_tags", "list_tags_length"))
        return dict(zip(names, self.rows[number], strict=True))


class Row(NamedTuple):
    order: tuple
    """By time, and then by file and line."""
    event: Event
    split: str


class Events:
    def __init__(self, files, side_tables=None, item_map=(), **keys):
        self.keys = keys
        self.keeps = keys.get("repeats") == "keep"
        self.actions = numbered(["<unk>", *(event.action for event in files["train"])])
        rows = [
            Row((event.timestamp, SPLITS.index(split), line), event, split)
            for split, events in files.items()
            for line, event in enumerate(events)
            if event.rating >= keys.get("min_rating", 0)
        ]
        zeros = [row for row in rows if "label" in keys and not row.event.liked]
        rows = self.core([row for row in rows if "label" not in keys or row.event.liked])

        self.users = numbered(row.event.user for row in rows)
        first_cut = keys.get("valid_from", keys.get("test_from", math.inf))
        shown = [row.event for row in zeros if row.split == "train" and row.order[0] < first_cut]
        shown = [event for event in shown if event.user in self.users]
        only_shown = [] if "min_item_users" in keys else [event.item for event in shown]
        self.items = numbered([*item_map, *(row.event.item for row in rows), *only_shown])

        in_path = [row.event for row in rows if row.split == "train"]
        self.repeats = len(in_path) - len({event[:2] for event in in_path})
        self.splits = {"train", *files}
        self.overlap = 0
        self.timelines = [[] for _ in self.users]
        for row in sorted(rows):
            self.timelines[self.users[row.event.user]].append(row)
        self.timelines = [self.hold_out_repeats(timeline) for timeline in self.timelines]
        if keys.get("holdout") == "random":
            self.hold_out_at_random()
        self.cold = {user for user in self.users.values() if not self.of(user, "train")}
        self.cold_rows = 0
        for user in () if keys.get("keep_cold_users") else self.cold:
            self.cold_rows += len(self.timelines[user])
            self.timelines[user] = []

        self.logged = defaultdict(set)
        for event in shown:
            user, item = self.users[event.user], self.items.get(event.item)
            if item is not None and item not in self.items_of(user, "train"):
                self.logged[user].add(item)
        names = {"user": self.users, "item": self.items}
        self.sides = {
            noun: SideTable(own, names[noun]) for noun, own in (side_tables or {}).items()
        }

    def core(self, rows):
        while True:
            pairs = {row.event[:2] for row in rows}
            of_user, of_item = (
                Counter(pair[0] for pair in pairs),
                Counter(pair[1] for pair in pairs),
            )
            kept = [
                row
                for row in rows
                if of_user[row.event.user] >= self.keys.get("min_user_items", 1)
                and of_item[row.event.item] >= self.keys.get("min_item_users", 1)
            ]
            if kept == rows:
                return rows
            rows = kept

    def without_repeats(self, rows, taken):
        """Of one split's files, without the items in taken."""
        if self.keeps:
            return rows
        chosen = {}
        for row in reversed(rows) if self.keys.get("repeats") == "last" else rows:
            if row.event.item not in taken:
                chosen.setdefault(row.event.item, row)
        return sorted(chosen.values())

    def hold_out_repeats(self, timeline):
        """One user's rows, after repeats and every holdout but the random one."""
        train = self.without_repeats([row for row in timeline if row.split == "train"], ())
        held = []
        holdout = self.keys.get("holdout", "last")
        for split in ("test", "valid"):
            if f"{split}_from" in self.keys:
                taken = [row for row in train if row.order[0] >= self.keys[f"{split}_from"]]
            elif holdout == "last2" or (holdout, split) == ("last", "test"):
                taken = train[1:][-1:]
            else:
                continue
            self.splits.add(split)
            train = train[: len(train) - len(taken)]
            held += [row._replace(split=split) for row in taken]

        def identity(row):
            return (row.event.item, row.order[0]) if self.keeps else row.event.item

        trained = set(map(identity, train))
        for split in ("valid", "test"):
            own = [row for row in timeline if row.split == split]
            self.overlap += sum(identity(row) in trained for row in own)
            own = [row for row in own if identity(row) not in trained | set(map(identity, held))]
            held += self.without_repeats(own, {row.event.item for row in held})
        return sorted(train + held)

    def hold_out_at_random(self):
        keys, hashes, earlier = self.keys, [], Counter()
        for row in (row for timeline in self.timelines for row in timeline):
            value = keys.get("split_seed", 0)
            for part in (*map(hash_of, row.event[:2]), earlier[row.event[:2]]):
                value = draw_key(value, part)
            earlier[row.event[:2]] += 1
            hashes.append((value, row))
        count = len(hashes)
        start, end = 0, int(count * Fraction(str(keys.get("test_fraction", 0))))
        if "folds" in keys:
            start, end = (count * (keys["fold"] + i) // keys["folds"] for i in (0, 1))
        circle = [row for _, row in sorted(hashes)] * 2
        valid = int(count * Fraction(str(keys.get("valid_fraction", 0))))
        split_of = dict.fromkeys(circle[start:end], "test") | dict.fromkeys(
            circle[end : end + valid], "valid"
        )
        self.splits |= {"test", "valid"} if "valid_fraction" in keys else {"test"}
        self.timelines = [
            [row._replace(split=split_of.get(row, "train")) for row in timeline]
            for timeline in self.timelines
        ]

    def of(self, user, *splits):
        return [row for row in self.timelines[user] if row.split in splits]

    def item(self, row):
        return self.items[row.event.item]

    def items_of(self, user, *splits):
        return {self.item(row) for row in self.of(user, *splits)}

    def rows_in(self, split):
        return [(user, row) for user in self.users.values() for row in self.of(user, split)]

    def candidates(self, which):
        splits = {"train": ["train"], "present": SPLITS}.get(which)
        if not splits:
            return set(self.items.values())
        return {item for user in self.users.values() for item in self.items_of(user, *splits)}

    def info(self):
        trained = [self.items_of(user, "train") for user in self.users.values()]
        return {
            "rows": {split: len(self.rows_in(split)) for split in SPLITS if split in self.splits},
            "num_users": len(self.users),
            "num_items": len(self.items),
            "cold_users": len(self.cold),
            "cold_rows": self.cold_rows,
            "repeats": self.repeats,
            "overlap": self.overlap,
            "saturated_users": sum(len(own) == len(self.items) for own in trained),
            "absent_items": len(self.items) - len(self.candidates("present")),
        }

    def values_of(self, row):
        """The time, dense and categorical of a row, or of padding for None."""
        dense = (row.event.rating if row else 0,) * len(self.keys["dense"])
        action = self.actions.get(row.event.action, 0) if row else len(self.actions)
        return (
            row.order[0] if row else 0,
            dense,
            (action,) * len(self.keys.get("categorical", ())),
        )

    def history_columns(self, rows, options, hidden=()):
        """rows has the real places. Those whose numbers are in hidden are masked."""
        places = [None] * (options["history"] - len(rows)) + rows
        items = [self.item(row) if row else len(self.items) for row in places]
        for place in hidden:
            places[place], items[place] = None, len(self.items) + 1
        columns = {"history": tuple(items), "history_length": len(rows)}
        if options.get("values"):
            names = ("history_time", "history_dense", "history_categorical")
            columns |= zip(names, zip(*map(self.values_of, places), strict=True), strict=True)
        return columns

    def features_of(self, options, **ids):
        tables = self.sides if options.get("features") else {}
        found = (tables[noun].columns(noun, ids[noun]) for noun in ids if noun in tables)
        return {name: value for columns in found for name, value in columns.items()}

    def columns_about(self, user, row, options):
        """The columns that follow from a row's pair, whichever item the row has."""
        columns = {"user": user} | self.features_of(options, user=user)
        earlier_splits = SPLITS[: SPLITS.index(row.split) + 1]
        if options.get("history"):
            earlier = [other for other in self.of(user, *earlier_splits) if other < row]
            columns |= self.history_columns(earlier[-options["history"] :], options)
        if options.get("values"):
            columns |= zip(("time", "dense", "categorical"), self.values_of(row), strict=True)
        if options.get("seen") or options.get("negatives") == "all":
            seen = [
                item
                for split in earlier_splits[:-1] or ["train"]
                for item in sorted(self.items_of(user, split))
            ]
            own = self.item(row) if self.keeps else None
            columns["seen"] = tuple(item for item in dict.fromkeys(seen) if item != own)
        return columns

    def pools(self, split="train", sampler="uniform", candidates=None, **_):
        """The items that each user's negatives come from."""
        which = "train" if sampler == "popularity" else candidates
        allowed = self.candidates(which or ("all" if split == "train" else "present"))
        own_splits = ["train"] if split == "train" else SPLITS
        pools = [allowed - self.items_of(user, *own_splits) for user in self.users.values()]
        if sampler == "logged":
            return [self.logged[user] or pool for user, pool in enumerate(pools)]
        return pools

    def check_epoch(self, rows, **options):
        """Asserts that rows, from support.batches, are exactly an epoch of such a stream."""
        rows = [dict(zip(row.names, row, strict=True)) for row in rows]
        split, shape = options.get("split", "train"), options.get("shape", "pointwise")
        pools = self.pools(**options)
        for row in rows if options.get("sampler") == "logged" else ():
            is_logged = bool(self.logged[row["user"]]) and not row.get("label")
            assert row.pop("negative_logged") == is_logged
        if shape == "sequence":
            return self.check_sequences(rows, pools, options)

        for row in rows:
            item = row["items"][-1] if "items" in row else row["item"]
            for name, value in self.features_of(options, item=item).items():
                assert row.pop(name) == value
        expected = []
        for user, pair in self.rows_in(split):
            about = self.columns_about(user, pair, options)
            if split == "train" and shape == "pointwise":
                expected += [about | {"label": 0}] * options.get("negatives", 4) * bool(pools[user])
                about = about | {"label": 1}
            expected.append(about | {"item": self.item(pair)})
        for row in rows:
            self.take_negatives(row, pools[row["user"]], options)
        assert as_multiset(rows) == as_multiset(expected)

    def take_negatives(self, row, pool, options):
        """Checks a row's negatives, and takes them out."""
        if row.get("label") == 0:
            assert row.pop("item") in pool
        if "negative" in row:
            drawn, mask = row.pop("negative"), row.pop("negative_mask")
            assert mask == (bool(pool),) * options.get("negatives", 4)
            assert set(drawn) <= (pool or {0})
        if "items" in row:
            (*drawn, row["item"]), mask = row.pop("items"), row.pop("items_mask")
            count = min(len(pool), options["negatives"])
            assert mask == (*[True] * count, *[False] * (options["negatives"] - count), True)
            assert len(set(drawn[:count]) & pool) == count and not any(drawn[count:])

    def windows(self, options):
        """Each has its user, its inputs and its targets."""
        length, shift = options["history"], 0 if "mask" in options else 1
        for user in self.users.values():
            rows = self.of(user, "train")
            ends = range(len(rows) - shift, 0, -length)
            for end in ends[:1] if options.get("windows") == "last" else ends:
                start = max(end - length, 0)
                yield user, rows[start:end], rows[start + shift : end + shift]

    def check_sequences(self, rows, pools, options):
        length = options["history"]
        found = defaultdict(list)
        for row in rows:
            pool, mask = pools[row["user"]], row["target_mask"]
            assert row.pop("has_negatives") == bool(pool)
            for drawn, is_target in zip(row.pop("negative"), mask, strict=True):
                assert len(drawn) == options.get("negatives", 1)
                assert set(drawn) <= (pool if pool and is_target else {0})
            found[row["user"]].append(row)

        for user, inputs, targets in self.windows(options):
            padding = length - len(inputs)
            items = [0] * padding + [self.item(row) for row in targets]

            def columns(places, user=user, inputs=inputs, items=items):
                return {
                    "user": user,
                    "target": tuple(item * (place in places) for place, item in enumerate(items)),
                    "target_mask": tuple(place in places for place in range(length)),
                    **self.history_columns(inputs, options, places if "mask" in options else ()),
                    **self.features_of(options, user=user),
                }

            def places_of(row):
                return [place for place, is_target in enumerate(row["target_mask"]) if is_target]

            row = next(row for row in found[user] if row == columns(places_of(row)))
            found[user].remove(row)
            share = Fraction(str(options.get("mask", 1)))
            assert len(places_of(row)) == max(1, int(share * len(inputs) + Fraction(1, 2)))
            assert min(places_of(row)) >= padding
        assert not any(found.values())


def as_multiset(rows):
    return Counter(tuple(sorted(row.items())) for row in rows)
