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

ALL_FIELDS = {
    "categorical": ["site", "rare"],
    "hour": "hour",
    "bucketized": {"price": 7},
    "hashed": {"user": 1000, "site": 13},
    "crossed": {"user*site": 100_000, "site*rare*price": 50},
    "dense": ["count", "price"],
    "dense_transform": "log1p",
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


def write_log(path, rows, leave_out=()):
    with path.open("w", newline="", encoding="utf-8") as out:
        names = [name for name in rows[0] if name not in leave_out]
        writer = csv.DictWriter(out, names, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def cut(rows, holdout="tail", valid_rows=0, test_rows=0, train_rows=None):
    held = valid_rows + test_rows
    if holdout == "head":
        test, valid, train = rows[:test_rows], rows[test_rows:held], rows[held:]
    else:
        train, rest = rows[: len(rows) - held], rows[len(rows) - held :]
        valid, test = rest[:valid_rows], rest[valid_rows:]
    splits = {"train": train[:train_rows], "valid": valid, "test": test}
    return {split: splits[split] for split in splits if splits[split]}


class Log:
    def __init__(self, rows, label="click", fit_rows=500_000, min_count=1, **keys):
        """rows are dicts of text. keys are the config's, with runs of names written out."""
        cuts = ("holdout", "valid_rows", "test_rows", "train_rows")
        self.splits = cut(rows, **{key: keys[key] for key in cuts if key in keys})
        self.keys, self.label = keys, label
        fitted = self.splits["train"][: fit_rows or None]
        self.values = {}
        for name in keys.get("categorical", []):
            counts = Counter(row[name] for row in fitted)
            kept = [value for value in counts if counts[value] >= min_count]
            self.values[name] = {value: id for id, value in enumerate(kept, 1)}
        self.bounds = {}
        for name in keys.get("bucketized", {}):
            numbers = [Fraction(row[name]) for row in fitted if row[name]] or [0]
            self.bounds[name] = min(numbers), max(numbers)
        self.sizes = {
            "deep": [len(ids) + 1 for ids in self.values.values()]
            + [24] * ("hour" in keys)
            + [count + 1 for count in keys.get("bucketized", {}).values()],
            "wide": [*keys.get("hashed", {}).values(), *keys.get("crossed", {}).values()],
        }

    def bucket(self, name, count, text):
        low, high = self.bounds[name]
        if not text:
            return count
        place = (Fraction(text) - low) * count // (high - low) if high > low else 0
        return min(max(place, 0), count - 1)

    def encode(self, row, offsets=True):
        keys = self.keys
        deep = [ids.get(row[name], 0) for name, ids in self.values.items()]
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

    def rows(self, split="train", offsets=True):
        """As support.rows_of gives them."""
        return [
            (*self.encode(row, offsets), place, float(row[self.label]))
            for place, row in enumerate(self.splits[split])
        ]

    def padding(self):
        return {group: sum(sizes) for group, sizes in self.sizes.items()} | {"row": -1}

    def check_epoch(self, rows, split="train", offsets=True, keep_negatives=None):
        expected = self.rows(split, offsets)
        if keep_negatives is None:
            assert sorted(rows, key=lambda row: row[3]) == expected
            return
        others = sum(not row[-1] for row in expected)
        kept = math.ceil(Fraction(str(keep_negatives)) * others)
        assert len(rows) == len({row[3] for row in rows}) == len(expected) - others + kept
        assert sum(row[4] for row in rows) == len(expected) - others
        for *row, weight in rows:
            assert tuple(row) == expected[row[3]]
            assert weight == (1 if row[4] else np.float32(others / kept))
        assert math.isclose(sum(row[-1] for row in rows), len(expected), rel_tol=1e-6)
