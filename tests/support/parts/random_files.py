"""Random datasets of tokens, table and clicks, each cut into several files of mixed formats."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet

from support.token_files import to_llmc, to_megatron, to_npy

WORDS = ["the", "a", "in", "on", "water", "é", "<|eos|>", "\n\n"]


def write_records(path, records, names):
    """The path's suffix gives the format. None is a missing value."""
    records = [{name: record[name] for name in names} for record in records]
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(pa.Table.from_pylist(records), path, row_group_size=7)
        return
    if ".jsonl" in path.suffixes:
        present = [{k: v for k, v in record.items() if v is not None} for record in records]
        lines = list(map(json.dumps, records[:1] + present[1:]))
    else:
        rows = [names] + [["" if v is None else v for v in record.values()] for record in records]
        lines = [",".join(map(str, row)) for row in rows]
    content = "".join(line + "\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


class RandomDataset:
    """Its files are in a folder for each split. Paths are relative to the folder above `folder`."""

    splits = ("valid", "test")

    def __init__(self, random, folder, tokenizer):
        self.random, self.folder, self.tokenizer = random, folder, tokenizer
        self.serial = 0
        self.bad_share = random.choice([0, 0, 0.15])
        self.keys = self.choose_keys()
        if self.bad_share and self.chance(0.8):
            self.keys["bad_rows"] = "skip"
        others = [s for s in self.splits if self.chance(0.3) and f"{s}_from" not in self.keys]
        for split in ["train", *others]:
            key = "path" if split == "train" else f"{split}_path"
            self.keys[key] = f"{folder.name}/{split}"
            for _ in range(random.randint(3, 6) if split == "train" else random.randint(1, 2)):
                self.add_file(split)

    def chance(self, share):
        return self.random.random() < share

    def some_of(self, **keys):
        return {key: value for key, value in keys.items() if self.chance(0.5)}

    def is_bad(self):
        return self.chance(self.bad_share)

    def stems(self):
        """Of the training files, in their order."""
        files = (self.folder / "train").glob("*/*")
        return sorted({path.with_name(path.name.split(".")[0]) for path in files})

    def add_file(self, split="train"):
        """Its place among the others is random."""
        self.serial += 1
        stem = self.folder / split / f"day={self.random.randrange(10, 99)}" / f"f{self.serial:02}"
        stem.parent.mkdir(parents=True, exist_ok=True)
        self.write(stem, split, self.random.choice([1, 3, 20, 40]))

    def remove_file(self, stem):
        for path in stem.parent.glob(f"{stem.name}.*"):
            path.unlink()

    def rewrite_file(self, stem):
        self.remove_file(stem)
        self.write(stem, "train", 25)

    def write_shuffled(self, stem, records, suffixes, first_names=()):
        """With the columns in an order of the file's own."""
        others = [name for name in records[0] if name not in first_names]
        names = [*first_names, *self.random.sample(others, len(others))]
        write_records(stem.with_suffix(self.random.choice(suffixes)), records, names)

    def value(self, count):
        """Later files have values that earlier ones lack, and spell some as floats."""
        number = self.random.randrange(count + self.serial)
        return self.random.choice([f"v{number}", f"é{number}", f"{number}", f"{number}.0", None])


class Clicks(RandomDataset):
    splits = ("valid", "test", "infer")

    def choose_keys(self):
        choose = self.random.choice
        lists = {"max_length": 3, "separator": "|"} | choose([{}, {"size": 9}, {"share": "site"}])
        keys = {"kind": "clicks", "categorical": choose([["site"], ["site", "app", "day"]])}
        keys |= self.some_of(
            bucketized={"price": 4},
            hashed={"device": 11},
            crossed={"site*device": 13},
            dense=["count"],
            lists={"seen": lists},
            fit="sample",
            fit_rows=choose([0, 5, 30]),
            min_count=2,
            train_rows=choose([10, 50]),
            weight="weight",
            capacity={"site": 6},
        )
        by_rows = {
            "holdout": choose(["head", "tail"]),
            "valid_rows": 2,
            "test_rows": choose([0, 5]),
        }
        return keys | choose([{}, by_rows, {"holdout": "time", "valid_from": "1700000800"}])

    def write(self, stem, split, rows):
        number = self.random.randrange
        time_unit = 1000 if self.chance(0.15) else 1
        records = [
            {
                "click": 7 if self.is_bad() else number(2),
                "site": self.value(4),
                "app": self.value(30),
                "device": self.value(9),
                "price": number(100 * self.serial) / 4,
                "count": self.random.choice([number(50), None]),
                "seen": "|".join(f"v{number(9)}" for _ in range(number(6))),
                "weight": number(3),
                "time": (1_700_000_000 + number(1000)) * time_unit,
            }
            for _ in range(rows)
        ]
        self.write_shuffled(stem, records, [".csv", ".csv.gz", ".jsonl", ".parquet"])


class Table(RandomDataset):
    def choose_keys(self):
        self.shape = self.random.choice(["named", "named", "lists", "sparse", "bare"])
        self.qid = 0
        if self.shape == "named":
            qids = {"qid": "query"} | self.some_of(qid_type="text")
            keys = self.some_of(weight="w", features=["x", "shop", "day"], label="target")
            return (
                {"kind": "table", "categorical": ["shop"]}
                | keys
                | (qids if self.chance(0.6) else {})
            )
        return {"kind": "table"} | self.some_of(num_features=40)

    def next_qid(self):
        """A query may go on in the next file, or come back later."""
        self.qid += self.random.choice([0, 0, 0, 1, 1, -1])
        return self.qid + 100

    def write(self, stem, split, rows):
        number = self.random.randrange
        labels = ["bad" if row and self.is_bad() else number(3) for row in range(rows)]
        if self.shape == "sparse":
            indices = [sorted(self.random.sample(range(8 + self.serial), 3)) for _ in labels]
            entries = [" ".join(f"{i}:{number(9) / 2}" for i in row) for row in indices]
            lines = [f"{y} qid:{self.next_qid()} {x}" for y, x in zip(labels, entries, strict=True)]
            stem.with_suffix(".libsvm").write_text("\n".join(lines) + "\n")
        elif self.shape == "bare":
            lines = [f"{y},{number(9)},{number(2**25)}" for y in labels]
            stem.with_suffix(".csv").write_text("\n".join(lines) + "\n")
        else:
            records = [{"target": y, "x": number(99) / 4} | self.more_fields() for y in labels]
            suffixes = [".jsonl", ".jsonl.gz"] + [".parquet"] * ("bad" not in labels)
            self.write_shuffled(
                stem, records, suffixes + [".csv"] * (self.shape == "named"), ["target"]
            )

    def more_fields(self):
        number = self.random.randrange
        if self.shape == "lists":
            return {"vector": [number(9) / 2 for _ in range(3)]}
        return {"shop": self.value(5), "w": number(1, 3), "query": self.next_qid()}


class Tokens(RandomDataset):
    def choose_keys(self):
        contents = ["text", "chats"] if self.tokenizer else ["lists", "files"]
        self.content = self.random.choice(contents)
        keys = {"kind": "tokens"} | self.some_of(
            valid_fraction=0.2, test_fraction=0.1, split_seed=3
        )
        return keys | ({"tokenizer": self.tokenizer} if self.tokenizer else self.some_of(eos=1))

    def text(self):
        return " ".join(self.random.choices(WORDS, k=self.random.randrange(6)))

    def chat(self):
        roles = ["user"] if self.is_bad() else ["user", "assistant"]
        messages = [{"role": role, "content": f"so {self.text()}."} for role in roles]
        return {"messages": messages, "system": self.random.choice(["", "be brief"])}

    def write(self, stem, split, rows):
        is_wide = self.chance(0.2)
        ids = [*range(6), 70_000 if is_wide else 60_000]
        lists = [self.random.choices(ids, k=self.random.randint(2, 9)) for _ in range(rows)]
        if self.content == "files":
            self.write_token_file(stem, lists, "int32" if is_wide else "uint16")
        elif self.content == "lists":
            masked = self.random.choice([0, 0, 1])
            records = [
                {"input_ids": row, "labels": [-100] * (masked + self.is_bad()) + row[masked:]}
                for row in lists
            ]
            self.write_shuffled(stem, records, [".jsonl", ".parquet"])
        else:
            make = self.chat if self.content == "chats" else lambda: {"text": self.text()}
            self.write_shuffled(stem, [make() for _ in lists], [".jsonl", ".jsonl.gz"])

    def write_token_file(self, stem, lists, dtype):
        """Compressed, since a file of ready ids otherwise gets no part in the cache."""
        flat = [token for row in lists for token in row]
        layout = self.random.choice(["megatron", "llmc", "npy"])
        if layout == "megatron":
            index, content = to_megatron([[row] for row in lists], dtype)
            stem.with_suffix(".idx").write_bytes(index)
        else:
            content = (
                to_npy(flat) if layout == "npy" else to_llmc(flat, dtype.replace("int32", "uint32"))
            )
        stem.with_suffix(".npy.gz" if layout == "npy" else ".bin.gz").write_bytes(
            gzip.compress(content)
        )
