"""Texts with categories: generated ones, and a plain model of the pairs kind on top of NLTK."""

import csv
import math
import random
from collections import Counter
from fractions import Fraction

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


def within_one(counts):
    return max(counts) - min(counts) <= 1


class Texts:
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
                    salted = split_seed.to_bytes(8, "little") + text.encode()
                    kept[split].append((number, xxhash.xxh3_128_digest(salted), words, *category))
        by_category = {}
        for item in sorted(kept["train"], key=lambda item: item[1]):
            by_category.setdefault(item[3], []).append(item)
        for items in by_category.values():
            for split, share in (("test", test_fraction), ("valid", valid_fraction)):
                if (taken := math.floor(Fraction(str(share)) * len(items))) > 1:
                    kept[split] += items[:taken] if split == "test" else items[-taken:]
        cut = {item[1] for item in kept["valid"] + kept["test"]}
        kept["train"] = [item for item in kept["train"] if item[1] not in cut]

        counts = Counter(w for item in kept["train"] for w in item[2] if w not in RESERVED)
        ranked = sorted(((n, w) for w, n in counts.items() if n >= min_count), reverse=True)
        self.vocabulary = RESERVED + sorted(word for _, word in ranked[:max_words])
        ids = {word: n for n, word in enumerate(self.vocabulary) if word not in RESERVED}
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

    def served(self, item, max_length=128, unknown="unk", **_):
        tokens = [token for token in self.tokens[item] if token != 1 or unknown == "unk"] or [1]
        return tuple(tokens[:max_length])

    def check_epoch(self, rows, split="train", shape="pairs", pad="max_length", **options):
        """Rows as support.rows_of gives them."""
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
