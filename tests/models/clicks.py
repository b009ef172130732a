"""A plain Python model of clicks, and generated logs."""

import csv
import math
import random
import struct
from collections import Counter
from fractions import Fraction
from itertools import accumulate

import numpy as np
from xxhash import xxh3_64_intdigest

from support.batches import all_rows

ALL_FIELDS = {
    "categorical": ["site", "rare"],
    "hour": "hour",
    "bucketized": {"price": 7},
    "hashed": {"user": 1000, "site": 13},
    "crossed": {"user*site": 100_000, "site*rare*price": 50},
    "dense": ["count", "price"],
    "dense_transform": "log1p",
}

LISTS = {
    "tags": {"separator": "|", "max_length": 3},
    "seen": {"separator": ", ", "max_length": 5, "share": "rare"},
    "friends": {"separator": " ", "max_length": 2, "share": "user"},
    "words": {"separator": "::", "max_length": 4, "size": 11},
    "liked": {"separator": "|", "max_length": 1, "share": "tags"},
}


def clicks_keys(path, **keys):
    return {"kind": "clicks", "path": str(path)} | keys


def synthetic_log(size=450, seed=0):
    rng = random.Random(seed)
    return [
        {
            "user": str(rng.getrandbits(64)),
            "click": str(int(rng.random() < 0.2)),
            "hour": f"141021{rng.randrange(24):02}",
            "site": rng.choice(["", "a", "b", "é", 'a long, "quoted" name', str(row * 5 // size)]),
            "rare": f"v{int(rng.paretovariate(0.4))}",
            "price": rng.choice(["", f"{rng.randrange(-50, 100 + row // 4) / 10}"]),
            "count": rng.choice(["", "-2", "260.0", str(rng.getrandbits(rng.randrange(1, 40)))]),
        }
        for row in range(size)
    ]


def rich_log(size=450, seed=0):
    """synthetic_log with the columns of LISTS, more targets, a weight and a time."""
    rng = random.Random(seed + 1)

    def some(values, separator):
        return separator.join(rng.choices(values, k=rng.choice([0, 1, 2, 3, 7])))

    return [
        row
        | {
            "tags": some(["a", "é", "", " b c ", f"t{number // 9}"], "|"),
            "seen": some([f"v{rng.randrange(60)}" for _ in range(5)], ", "),
            "friends": some(["1", "22", row["user"]], " "),
            "words": some(["x", "y:z", str(number)], "::"),
            "liked": some(["a", "only liked"], "|"),
            "like": rng.choice(["", "0", "1"]),
            "watched": rng.choice(["", "NaN", "0", "-1.5", str(rng.random() * 1e4)]),
            "share": rng.choice(["0", "1", "0.3", "17"]),
            "time": str(rng.randrange(100)),
        }
        for number, row in enumerate(synthetic_log(size, seed))
    ]


def write_log(path, rows, leave_out=()):
    with path.open("w", newline="", encoding="utf-8") as out:
        names = [name for name in rows[0] if name not in leave_out]
        writer = csv.DictWriter(out, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def cut(rows, holdout="tail", valid_rows=0, test_rows=0, train_rows=None, **keys):
    held = valid_rows + test_rows
    if holdout == "time":
        test_from = keys.get("test_from", math.inf)
        valid_from = keys.get("valid_from", test_from)
        train = [row for row in rows if int(row["time"]) < valid_from]
        valid = [row for row in rows if valid_from <= int(row["time"]) < test_from]
        test = [row for row in rows if test_from <= int(row["time"])]
    elif holdout == "head":
        test, valid, train = rows[:test_rows], rows[test_rows:held], rows[held:]
    else:
        train, rest = rows[: len(rows) - held], rows[len(rows) - held :]
        valid, test = rest[:valid_rows], rest[valid_rows:]
    splits = {"train": train[:train_rows], "valid": valid, "test": test}
    return {split: splits[split] for split in splits if splits[split]}


def sample(rows, count):
    """One row from each of count equal runs."""
    count = min(count or len(rows), len(rows))
    runs = [rows[k * len(rows) // count : (k + 1) * len(rows) // count] for k in range(count)]
    return [run[xxh3_64_intdigest(struct.pack("<Q", k)) % len(run)] for k, run in enumerate(runs)]


class Log:
    def __init__(self, rows, label=None, fit_rows=500_000, min_count=1, grown_from=None, **keys):
        """rows are dicts of text. keys are the config's, with runs of names written out.

        grown_from is the Log whose encoder is in encoder_path, with encoder_grow.
        """
        self.splits = cut(rows, **keys)
        self.keys, self.label = keys, label or (None if "targets" in keys else "click")
        fitted = self.splits["train"][: fit_rows or None]
        if keys.get("fit") == "sample":
            fitted = sample(self.splits["train"], fit_rows)
        capacity = keys.get("capacity", {})
        self.lists = keys.get("lists", {})
        self.values = {}
        owners = [name for name in self.lists if not {"size", "share"} & set(self.lists[name])]
        for name in keys.get("categorical", []) + owners:
            users = [name] + [
                user for user, spec in self.lists.items() if spec.get("share") == name
            ]
            counts = Counter(v for row in fitted for user in users for v in self.texts(row, user))
            kept = [value for value in counts if counts[value] >= min_count]
            if grown_from:
                new = [value for value in kept if value not in grown_from.values[name]]
                kept = [*grown_from.values[name], *new * (name in capacity)]
            kept = kept[: capacity[name] - 1] if name in capacity else kept
            self.values[name] = {value: id for id, value in enumerate(kept, 1)}
        self.bounds = {}
        for name in keys.get("bucketized", {}):
            numbers = [Fraction(row[name]) for row in fitted if row[name]] or [0]
            self.bounds[name] = min(numbers), max(numbers)
        self.bounds = grown_from.bounds if grown_from else self.bounds
        self.sizes = {
            "deep": [
                capacity.get(name, len(self.values[name]) + 1)
                for name in keys.get("categorical", [])
            ]
            + [24] * ("hour" in keys)
            + [count + 1 for count in keys.get("bucketized", {}).values()],
            "wide": [*keys.get("hashed", {}).values(), *keys.get("crossed", {}).values()],
        }

    def texts(self, row, name):
        """The values that a row has in a categorical field or a list."""
        if name not in self.lists:
            return [row[name]]
        parts = [part.strip() for part in row[name].split(self.lists[name]["separator"])]
        return [part for part in parts if part][-self.lists[name]["max_length"] :]

    def ids(self, row, name):
        spec = self.lists.get(name, {})
        owner = spec.get("share", name)
        if owner in self.values:
            return [self.values[owner].get(text, 0) for text in self.texts(row, name)]
        size = spec.get("size") or self.keys["hashed"][owner]
        return [xxh3_64_intdigest(text.encode()) % size for text in self.texts(row, name)]

    def padded_lists(self, row):
        for name, spec in self.lists.items():
            ids = self.ids(row, name)
            yield (*ids, *[0] * (spec["max_length"] - len(ids)))
            yield len(ids)

    def bucket(self, name, count, text):
        low, high = self.bounds[name]
        if not text:
            return count
        place = (Fraction(text) - low) * count // (high - low) if high > low else 0
        return min(max(place, 0), count - 1)

    def encode(self, row, offsets=True):
        keys = self.keys
        deep = [self.ids(row, name)[0] for name in keys.get("categorical", [])]
        deep += [int(row[keys["hour"]][-2:])] if "hour" in keys else []
        deep += [self.bucket(name, n, row[name]) for name, n in keys.get("bucketized", {}).items()]
        wide = [xxh3_64_intdigest(row[c].encode()) % n for c, n in keys.get("hashed", {}).items()]
        for name, size in keys.get("crossed", {}).items():
            cells = [row[column].encode() for column in name.split("*")]
            joined = b"".join(struct.pack("<I", len(cell)) + cell for cell in cells)
            wide.append(xxh3_64_intdigest(joined) % size)
        dense = [float(row[name] or 0) for name in keys.get("dense", [])]
        if keys.get("dense_transform") == "log1p":
            dense = [math.log1p(max(value, 0)) for value in dense]
        for ids, sizes in zip((deep, wide), self.sizes.values(), strict=True):
            ids[:] = [
                id + offsets * at for id, at in zip(ids, accumulate([0, *sizes]), strict=False)
            ]
        return tuple(deep), tuple(wide), tuple(np.array(dense, np.float32).tolist())

    def outcome(self, row, scale=None):
        """A row's label, targets, their mask and its weight. scale is that of keep_negatives."""
        if self.label:
            yield float(row[self.label])
        if "targets" in self.keys:
            targets = np.array([row[name] or "nan" for name in self.keys["targets"]], float)
            yield tuple(np.nan_to_num(targets).astype(np.float32).tolist())
            yield tuple((~np.isnan(targets)).tolist())
        if "weight" in self.keys or scale:
            own = float(row[self.keys["weight"]]) if "weight" in self.keys else 1
            yield float(np.float32(own) * np.float32(scale or 1))

    def row(self, split, place, offsets=True, scale=None, layout="padded"):
        """As support.rows_of gives it."""
        row = self.splits[split][place]
        if layout == "jagged":
            deep, wide, dense = self.encode(row, offsets=False)
            ids = [(id,) for id in deep + wide] + [tuple(self.ids(row, n)) for n in self.lists]
            return dense, place, *self.outcome(row, scale), tuple(ids)
        return *self.encode(row, offsets), place, *self.outcome(row, scale), *self.padded_lists(row)

    def rows(self, split="train", **options):
        return [self.row(split, place, **options) for place in range(len(self.splits[split]))]

    def padding(self):
        return {group: sum(sizes) for group, sizes in self.sizes.items()} | {"row": -1}

    def check_epoch(self, rows, split="train", keep_negatives=None, **options):
        at = 1 if options.get("layout") == "jagged" else 3  # where a row has its number
        if keep_negatives is None:
            assert sorted(rows, key=lambda row: row[at]) == self.rows(split, **options)
            return
        labels = [float(row[self.label]) for row in self.splits[split]]
        others = labels.count(0)
        kept = math.ceil(Fraction(str(keep_negatives)) * others)
        places = [row[at] for row in rows]
        assert len(rows) == len(set(places)) == len(labels) - others + kept
        assert sum(labels[place] for place in places) == len(labels) - others
        for row, place in zip(rows, places, strict=True):
            scale = 1 if labels[place] else others / kept
            assert row == self.row(split, place, scale=scale, **options)


def in_order(daemon, name="data", **options):
    return all_rows(daemon.stream(name, batch_size=1000, shuffle=False, **options))


def check_against(model, daemon, name="data"):
    info = daemon.info(name)
    assert info["rows"] == {split: len(rows) for split, rows in model.splits.items()}
    for split in model.splits:
        assert in_order(daemon, name, split=split) == model.rows(split)
    for group, sizes in model.sizes.items():
        fields = [field for field in info["fields"] if field["group"] == group]
        assert [field["size"] for field in fields] == sizes
        assert [field["offset"] for field in fields] == [sum(sizes[:i]) for i in range(len(sizes))]
        assert info[f"{group}_dim"] == sum(sizes) + 1
    assert info["lookups"] == list(model.values)
    for column, ids in model.values.items():
        assert daemon.lookup(column, name) == ["<unk>", *ids]
    for field in info["fields"]:
        column = field["name"]
        if field["type"] in ("categorical", "lists") and field.get("share", column) in model.values:
            for split, rows in model.splits.items():
                ids = [id for row in rows for id in model.ids(row, column)]
                assert field["unknown"][split] == ids.count(0) / max(len(ids), 1)
    bounds = {field["name"]: field["bounds"] for field in info["fields"] if "bounds" in field}
    assert bounds == {column: list(map(float, both)) for column, both in model.bounds.items()}
