"""A plain Python model of triples, and generated graphs."""

import math
import random
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np

SPLITS = ("train", "valid", "test")
PATH_KEYS = dict(zip(SPLITS, ("path", "valid_path", "test_path"), strict=True))


def as_tsv(triples):
    return "".join("\t".join(triple) + "\n" for triple in triples)


def read_tsv(path):
    return [tuple(line.split("\t")) for line in path.read_text().splitlines()]


def triples_keys(path, **keys):
    return {"kind": "triples", "path": str(path)} | keys


def split_keys(paths, **keys):
    return {"kind": "triples"} | {PATH_KEYS[split]: str(paths[split]) for split in paths} | keys


def write_graph(folder, splits, **keys):
    folder.mkdir(exist_ok=True)
    for split, triples in splits.items():
        (folder / split).write_text(as_tsv(triples))
    return split_keys({split: folder / split for split in splits}, **keys)


def synthetic_graph(sizes=(301, 40, 143), entities=160, seed=0):
    """It has repeats, overlap, unseen entities, and a query with more than a hundred answers."""
    rng = random.Random(seed)

    def triple(most):
        if rng.random() < 0.55:
            return f"e{rng.randrange(most)}", "is", "e0"
        return f"e{rng.randrange(12)}", f"r{rng.randrange(4)}", f"e{rng.randrange(most) % 30}"

    return {
        split: [triple(entities + 20 * (split != "train")) for _ in range(size)]
        for split, size in zip(SPLITS, sizes, strict=False)
    }


class Graph:
    def __init__(self, splits, entities=None, relations=None):
        """splits holds triples of names. entities and relations are maps, as lists of names."""
        everything = [triple for triples in splits.values() for triple in triples]
        self.entities = entities or list(dict.fromkeys(e for t in everything for e in t[::2]))
        self.relations = relations or list(dict.fromkeys(t[1] for t in everything))
        entity, relation = (
            {name: i for i, name in enumerate(names)} for names in (self.entities, self.relations)
        )
        self.splits = {
            split: list(dict.fromkeys((entity[h], relation[r], entity[t]) for h, r, t in triples))
            for split, triples in splits.items()
        }
        self.trained = {e for triple in self.splits["train"] for e in triple[::2]}
        self.drawn_in_training = len(entities or self.trained)
        self._answers = {True: defaultdict(set), False: defaultdict(set)}
        for split, triples in self.splits.items():
            for h, r, t in triples:
                for training in {False, split == "train"}:
                    self._answers[training]["tail", h, r].add(t)
                    self._answers[training]["head", t, r].add(h)

    def info(self):
        train = set(self.splits["train"])
        held_out = {split: self.splits[split] for split in self.splits if split != "train"}
        return {
            "rows": {split: len(triples) for split, triples in self.splits.items()},
            "num_entities": len(self.entities),
            "num_relations": len(self.relations),
            "unseen_entities": len(self.entities) - len(self.trained),
            "unseen_triples": {
                split: sum(not {h, t} <= self.trained for h, _, t in triples)
                for split, triples in held_out.items()
            },
            "overlap": sum(t in train for triples in held_out.values() for t in triples),
        }

    def answers(self, split, side, h, r, t):
        return self._answers[split == "train"][side, h if side == "tail" else t, r]

    def weight(self, h, r, t):
        counts = (3 + len(self.answers("train", side, h, r, t)) for side in ("head", "tail"))
        return float(np.float32(1 / math.sqrt(sum(counts))))

    def check_row(self, row, split, negatives, exclude, mask_known, weights):
        h, r, t, drawn, *rest, side = row
        answers, own = self.answers(split, side, h, r, t), t if side == "tail" else h
        if negatives == "all":  # a ragged column comes last
            *rest, known = drawn, *rest
        if weights:
            assert rest.pop() == self.weight(h, r, t)
        if negatives == "all":
            assert (list(known), rest) == (sorted(answers - {own}), [])
            return
        bound = self.drawn_in_training if split == "train" else len(self.entities)
        assert len(drawn) == negatives and all(0 <= entity < bound for entity in drawn)
        if exclude == "known" and len(answers) == bound:
            assert not any(rest.pop())
        elif mask_known or exclude != "none":
            assert rest.pop() == tuple(not (mask_known and e in answers) for e in drawn)
            assert {"none": set(), "positive": {own}, "known": answers}[exclude].isdisjoint(drawn)
        assert not rest

    def check_epoch(self, rows, split="train", fraction=1, **options):
        training, triples = split == "train", self.splits[split]
        counts = Counter(row[:3] for row in rows)
        assert len(rows) == len(counts) == math.ceil(Fraction(str(fraction)) * len(triples))
        assert counts.keys() <= set(triples)
        settings = {
            "negatives": 64 if training else "all",
            "exclude": "none",
            "mask_known": not training,
            "weights": False,
        }
        for row in rows:
            self.check_row(row, split, **{key: options.get(key, settings[key]) for key in settings})
