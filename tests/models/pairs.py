"""Generated texts and ready pairs, and a plain model of the pairs kind on top of NLTK."""

import csv
import functools
import itertools
import json
import math
import random
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import xxhash
from nltk.tokenize import TreebankWordTokenizer

RESERVED = ["<pad>", "<unk>", "<s>", "</s>"]
TOKENIZERS = {"treebank": TreebankWordTokenizer().tokenize, "whitespace": str.split}


def pairs_keys(path, **keys):
    return {"kind": "pairs", "path": str(path), "text": "text", "category": "category"} | keys


def write_texts(path, rows, header=("text", "category")):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header, *rows])
    return path


def synthetic_texts(count=260, seed=0):
    """Categories of very different sizes, texts of very different lengths, and some repeats."""
    rng = random.Random(seed)
    words = [f"w{n}" for n in range(90)] + ["don't", "(é)", "3,5", "end."]
    rows = []
    for _ in range(count):
        text = " ".join(rng.choices(words, k=1 + int(rng.expovariate(0.25))))
        rows.append((text, f"c{int(rng.expovariate(0.3))}"))
    return rows


def ready_keys(path, **keys):
    return {"kind": "pairs", "path": str(path), "left": "left", "right": "right"} | keys


def write_ready(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def synthetic_triplets(count=120, seed=0):
    """Rows that share texts on every side, with lists of any length, empty ones included."""
    rng = random.Random(seed)
    texts = [text for text, _ in synthetic_texts(7 * count, seed)] + [""] * (count // 6)
    return [
        {
            "left": rng.choice(texts),
            "right": rng.choices(texts, k=rng.choice([1, 1, 1, 2, 3])),
            "negative": rng.choices(texts, k=rng.choice([0, 1, 2, 3, 6])),
        }
        for _ in range(count)
    ]


def within_one(counts):
    return max(counts) - min(counts) <= 1


def hash_of(text, split_seed):
    return xxhash.xxh3_128_digest(split_seed.to_bytes(8, "little") + text.encode())


def count_words(texts, max_words=50000, min_count=1):
    """The vocabulary of some tokenized texts, and the id of each word that a text can have."""
    counts = Counter(word for words in texts for word in words if word not in RESERVED)
    ranked = sorted(((n, w) for w, n in counts.items() if n >= min_count), reverse=True)
    vocabulary = RESERVED + sorted(word for _, word in ranked[:max_words])
    return vocabulary, {word: n for n, word in enumerate(vocabulary) if word not in RESERVED}


class Items:
    """What both models have: `tokens` for each item, and `category_of` each outside infer."""

    trailing = 0
    """The number of special tokens at the end of a text."""

    def served(self, item, max_length=128, unknown="unk", **_):
        tokens = [token for token in self.tokens[item] if token != 1 or unknown == "unk"] or [1]
        end = len(tokens) - self.trailing
        return tuple(tokens[:end][: max_length - self.trailing] + tokens[end:])

    def take_side(self, row, side, **options):
        """Checks the columns of one side, takes them out of a row's dict, and returns the items."""
        prefix = "" if side == "tokens" else f"{side}_"
        columns = [side, f"{prefix}length", f"{prefix}item"]
        columns += [f"{prefix}mask"] * options.get("masks", False)
        values = [row.pop(name) for name in columns]
        texts = list(zip(*values, strict=True)) if isinstance(values[2], tuple) else [values]
        for tokens, length, item, *masks in texts:
            assert (tokens, length) == (self.served(item, **options), len(tokens))
            assert all(mask == (1,) * length for mask in masks)
        return [text[2] for text in texts]

    def take_negatives(self, row, negatives=0, **options):
        """The same for the negatives of shape="contrastive"."""
        if not negatives:
            return []
        items = self.take_side(row, "negative", **options)
        assert len(items) == negatives
        assert row.pop("negative_category") == tuple(self.category_of[item] for item in items)
        return items


def as_dicts(rows):
    return [dict(zip(row.names, row, strict=True)) for row in rows]


class Texts(Items):
    def __init__(
        self,
        rows,
        *,
        files=None,
        tokenizer="treebank",
        lowercase=False,
        max_words=50000,
        min_count=1,
        valid_fraction=0,
        test_fraction=0,
        split_seed=0,
    ):
        kept, seen = {"train": [], "valid": [], "test": [], "infer": []}, set()
        for split, source in ({"train": rows} | (files or {})).items():
            for number, (text, *category) in enumerate(source):
                text = text.replace("\r\n", "\n").replace("\r", "\n")
                words = TOKENIZERS[tokenizer](text.lower() if lowercase else text)
                if words and (text not in seen or split == "infer"):
                    seen.add(text)
                    kept[split].append((number, hash_of(text, split_seed), words, *category))
        by_category = {}
        for item in sorted(kept["train"], key=lambda item: item[1]):
            by_category.setdefault(item[3], []).append(item)
        for items in by_category.values():
            for split, share in (("test", test_fraction), ("valid", valid_fraction)):
                if (taken := math.floor(Fraction(str(share)) * len(items))) > 1:
                    kept[split] += items[:taken] if split == "test" else items[-taken:]
        cut = {item[1] for item in kept["valid"] + kept["test"]}
        kept["train"] = [item for item in kept["train"] if item[1] not in cut]

        self.vocabulary, ids = count_words(
            (item[2] for item in kept["train"]), max_words, min_count
        )
        items = [item for split in kept.values() for item in sorted(split)]
        self.names = [str(item[0]) for item in items]
        self.tokens = [[ids.get(word, 1) for word in item[2]] for item in items]
        self.categories = sorted({item[3] for item in items if len(item) > 3}, key=str.encode)
        self.category_of = [self.categories.index(item[3]) for item in items if len(item) > 3]
        self.splits, first = {}, 0
        for split, own in kept.items():
            self.splits[split] = range(first, first := first + len(own))

    def sizes(self, split):
        return Counter(self.category_of[item] for item in self.splits[split])

    def check_info(self, client, dataset="data"):
        info = client.info(dataset)
        assert client.lookup("token", dataset) == self.vocabulary
        assert client.lookup("category", dataset) == self.categories
        assert client.lookup("item", dataset) == self.names
        assert info["rows"] == {split: len(items) for split, items in self.splits.items() if items}
        assert info["vocab_size"] == len(self.vocabulary)
        assert info["num_categories"] == len(self.categories)
        for split, unpaired in info["unpaired_items"].items():
            assert unpaired == list(self.sizes(split).values()).count(1)
        for split in info["rows"]:
            tokens = [self.tokens[item] for item in self.splits[split]]
            assert info["longest"][split] == max(map(len, tokens))
            assert info["unknown"][split] == sum(t.count(1) for t in tokens) / sum(map(len, tokens))

    def check_contrastive(self, rows, split, **options):
        items, sizes, lefts = self.splits[split], self.sizes(split), []
        for row in as_dicts(rows):
            (left,) = self.take_side(row, "left", **options)
            (right,) = self.take_side(row, "right", **options)
            category = self.category_of[left]
            assert right in items and self.category_of[right] == category
            assert (right == left) == (sizes[category] == 1)
            for negative in self.take_negatives(row, **options):
                assert negative in items and self.category_of[negative] != category
            assert row == {"category": category}
            lefts.append(left)
        assert sorted(lefts) == list(items)

    def check_epoch(self, rows, split="train", shape="pairs", pad="max_length", **options):
        """Rows as support.rows_of gives them."""
        if shape == "contrastive":
            self.check_contrastive(rows, split, **options)
            return
        items = self.splits[split]
        if pad == "longest":  # then the tokens come last
            sides = 2 if shape == "pairs" else 1
            rows = [row[-sides:] + row[:-sides] for row in rows]
        if shape == "items":
            expected = [
                (tokens := self.served(item, **options), len(tokens), item)
                + (() if split == "infer" else (self.category_of[item],))
                for item in items
            ]
            assert sorted(rows, key=lambda row: row[2]) == expected
            return
        usable = {category for category, size in self.sizes(split).items() if size > 1}
        lefts = [dict.fromkeys(usable, 0), dict.fromkeys(usable, 0)]
        for *texts, left, right, label in rows:
            served = [self.served(item, **options) for item in (left, right)]
            assert texts == [*served, *map(len, served)]
            assert left in items and right in items and left != right
            assert self.category_of[right] in usable
            assert label == (self.category_of[left] == self.category_of[right])
            lefts[int(label)][self.category_of[left]] += 1
        total = options.get("pairs", 10 * len(items))
        positives = math.ceil(total * Fraction(str(options.get("positive_share", 0.5))))
        assert [sum(counts.values()) for counts in lefts] == [total - positives, positives]
        assert all(within_one(counts.values()) for counts in lefts)


@dataclass
class ReadyRow:
    name: str
    left: str
    rights: list
    """Like negatives, it has (position in the file's list, text)."""
    negatives: list
    label: float

    def matches(self):
        return {self.left, *(text for _, text in self.rights)}


def join_rows(rows):
    """The sets of texts that rows join, in the order of their first rows."""
    joined = {}
    for row in rows:
        texts = row.matches().union(*(joined.get(text, ()) for text in row.matches()))
        joined |= dict.fromkeys(texts, frozenset(texts))
    return list(dict.fromkeys(joined[row.left] for row in rows))


def hold_out(rows, fractions, split_seed):
    """Returns the rows of train, valid and test."""
    sizes = Counter(row.left for row in rows)
    order = sorted(join_rows(rows), key=lambda c: min(hash_of(t, split_seed) for t in c)[7::-1])
    split_of = {}
    for split, categories in (("test", order), ("valid", order[::-1])):
        room = math.floor(Fraction(str(fractions[split])) * len(rows))
        for texts in categories:
            size = sum(sizes[text] for text in texts)
            if size <= room and min(texts) not in split_of:
                split_of |= dict.fromkeys(texts, split)
                room -= size
    splits = {"train": [], "valid": [], "test": []}
    for row in rows:
        splits[split_of.get(row.left, "train")].append(row)
    for row in splits["train"]:
        row.negatives = [listed for listed in row.negatives if listed[1] not in split_of]
    return splits


class ReadyPairs(Items):
    """Rows are dicts of left, right and perhaps label or negative. pretrained is a Reference."""

    def __init__(
        self,
        rows,
        *,
        files=None,
        pretrained=None,
        max_words=50000,
        valid_fraction=0,
        test_fraction=0,
        split_seed=0,
    ):
        self.tokenize = functools.cache(pretrained.encode if pretrained else TOKENIZERS["treebank"])
        self.has_negatives = "negative" in rows[0]
        fractions = {"valid": valid_fraction, "test": test_fraction}
        splits = hold_out(list(self.read(rows, "train")), fractions, split_seed) | {"infer": []}
        splits |= {split: list(self.read(own, split)) for split, own in (files or {}).items()}
        self.rows = {split: own for split, own in splits.items() if own}
        self.texts, self.names, self.category_of, self.item_of, self.largest = [], [], [], {}, {}
        for split in self.rows:
            self.add_items(split)
        if pretrained:
            self.tokens = [pretrained.encode(text, add_special_tokens=True) for text in self.texts]
            self.trailing = 1
            return
        self.vocabulary, ids = count_words(map(self.tokenize, self.item_of["train"]), max_words)
        self.tokens = [[ids.get(word, 1) for word in self.tokenize(text)] for text in self.texts]

    def listed(self, value):
        texts = [value] if isinstance(value, str) else value or []
        return [(position, text) for position, text in enumerate(texts) if self.tokenize(text)]

    def read(self, rows, split):
        for number, row in enumerate(rows):
            rights = self.listed(row["right"]) if self.tokenize(row["left"]) else []
            if split == "infer":
                yield from (ReadyRow(str(number), row["left"], [one], [], 1) for one in rights)
            elif rights:
                negatives = self.listed(row.get("negative"))
                yield ReadyRow(str(number), row["left"], rights, negatives, row.get("label", 1))

    def add_items(self, split):
        rows, first = self.rows[split], max(self.category_of, default=-1) + 1
        category_of = {text: first + n for n, texts in enumerate(join_rows(rows)) for text in texts}
        self.largest[split] = max(Counter(category_of[row.left] for row in rows).values())
        item_of = self.item_of[split] = {}
        for row in rows:
            places = [("left", row.left)]
            places += [(f"right:{position}", text) for position, text in row.rights]
            places += [(f"negative:{position}", text) for position, text in row.negatives]
            for place, text in places:
                if item_of.setdefault(text, len(self.texts)) == len(self.texts):
                    self.texts.append(text)
                    self.names.append(f"{row.name}:{place}")
                    self.category_of += [category_of.get(text, -1)] * (split != "infer")

    def check_info(self, client, dataset="data"):
        info = client.info(dataset)
        labelled = {split: rows for split, rows in self.rows.items() if split != "infer"}
        assert client.lookup("item", dataset) == self.names
        assert client.lookup("row", dataset) == [r.name for own in self.rows.values() for r in own]
        assert info["rows"] == {split: len(rows) for split, rows in self.rows.items()}
        assert info["items"] == {split: len(items) for split, items in self.item_of.items()}
        assert info["num_categories"] == max(self.category_of) + 1
        assert info["largest_category"] == {split: self.largest[split] for split in labelled}
        for split, rows in labelled.items():
            assert info["fewest_negatives"][split] == min(len(row.negatives) for row in rows)
        for split, items in self.item_of.items():
            assert info["longest"][split] == max(len(self.tokens[i]) for i in items.values())

    def check_items(self, rows, split, **options):
        lefts, served = {row.left for row in self.rows[split]}, []
        for row in as_dicts(rows):
            (item,) = self.take_side(row, "tokens", **options)
            category = {} if split == "infer" else {"category": self.category_of[item]}
            assert row == category | {"is_left": self.texts[item] in lefts}
            served.append(item)
        assert sorted(served) == list(self.item_of[split].values())

    def check_negatives(self, items, source, item_of, rights):
        """The row's own come first, each once. The rest are rights of other categories."""
        listed = Counter(item_of[text] for _, text in source.negatives)
        assert Counter(items[: listed.total()]) <= listed
        own = self.category_of[item_of[source.left]]
        assert all(i in rights and self.category_of[i] != own for i in items[listed.total() :])

    def check_epoch(self, rows, split="train", shape="pairs", **options):
        """Rows as support.rows_of gives them."""
        if shape == "items":
            self.check_items(rows, split, **options)
            return
        sources, item_of = self.rows[split], self.item_of[split]
        earlier = itertools.takewhile(lambda other: other != split, self.rows)
        first = sum(len(self.rows[other]) for other in earlier)
        rights = {item_of[text] for source in sources for _, text in source.rights}
        rows = sorted(as_dicts(rows), key=lambda row: row["row"])
        for number, (row, source) in enumerate(zip(rows, sources, strict=True), first):
            (left,) = self.take_side(row, "left", **options)
            (right,) = self.take_side(row, "right", **options)
            assert left == item_of[source.left]
            assert right in [item_of[text] for _, text in source.rights]
            negatives, rest = [], {}
            if shape == "contrastive":
                negatives = self.take_negatives(row, **options)
                rest = {"category": self.category_of[left]}
            elif split != "infer":
                negatives = self.take_side(row, "negative", **options) if self.has_negatives else []
                rest = {"label": float(np.float32(source.label))}
            if negatives:
                self.check_negatives(negatives, source, item_of, rights)
            assert row == rest | {"row": number}
