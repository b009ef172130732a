"""A plain Python model of the table kind, and writers for each file format."""

import io
import math
import struct

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def table_keys(path, **keys):
    return {"kind": "table", "path": path if isinstance(path, list) else str(path)} | keys


def synthetic_table(rows=333, width=12):
    """Full, half-full and empty rows. Fixed arithmetic, because golden digests rest on them."""
    table = np.full((rows, 1 + width), np.nan)
    for row in range(rows):
        table[row, 0] = row % 3
        for column in range(width):
            mixed = (row * 7919 + column * 104729) % 1009
            if mixed % 4 < row % 5:
                table[row, 1 + column] = (mixed - 500) / 8
    return table


class Table:
    """values has the label first, and NaN for missing."""

    def __init__(self, values, weights, qids):
        self.values, self.weights, self.qids = values, weights, qids

    def queries(self):
        """The numbers of each query's rows, with the queries in order of first appearance."""
        queries = {}
        for number, qid in enumerate(self.qids):
            queries.setdefault(qid, []).append(number)
        return queries

    def group(self, qid, numbers, length):
        """The sample that has these rows of a query, as a row of support.batches.rows_of."""
        rows = [
            tuple(None if math.isnan(x) else x for x in self.values[number].tolist())
            for number in numbers
        ]

        def padded(values, pad):
            return (*values, *[pad] * (length - len(numbers)))

        return (
            padded([row[1:] for row in rows], (0,) * (self.values.shape[1] - 1)),
            padded(numbers, -1),
            padded([row[0] for row in rows], 0),
            padded([self.weights[number] for number in numbers], 0),
            padded([True] * len(numbers), False),
            qid,
        )

    def check_groups(self, groups, max_length=None):
        queries = self.queries()
        length = max_length or max(map(len, queries.values()))
        assert sorted(group[-1] for group in groups) == sorted(queries)
        for group in groups:
            qid = group[-1]
            taken = [number for number in queries[qid] if number in group[1]]
            assert len(taken) == min(len(queries[qid]), length)
            assert group == self.group(qid, taken, length)

    def check_epoch(self, rows, layout="dense", shape="rows", max_length=None):
        if shape == "groups":
            self.check_groups(rows, max_length)
            return
        expected = []
        for number, (label, *features) in enumerate(self.values.tolist()):
            own = (number, label, self.weights[number], self.qids[number])
            present = {i: value for i, value in enumerate(features) if not math.isnan(value)}
            if layout == "dense":
                expected.append((tuple(map(present.get, range(len(features)))), *own))
            else:
                expected.append((*own, tuple(present.values()), tuple(present)))
        assert sorted(rows, key=lambda row: row[layout == "dense"]) == expected


class Categories:
    """The dictionaries of some columns, fitted on rows that are dicts with None for missing."""

    def __init__(self, train, categorical):
        self.lookups = {
            name: list(dict.fromkeys(str(row[name]) for row in train if row[name] is not None))
            for name in categorical
        }
        self._numbers = {
            name: {value: number for number, value in enumerate(values)}
            for name, values in self.lookups.items()
        }

    def encode(self, rows, columns):
        """A number for each of these columns in each row, with NaN for missing."""

        def number(name, value):
            if value is None:
                return math.nan
            return self._numbers[name].get(str(value), math.nan) if name in self.lookups else value

        return np.array([[number(name, row[name]) for name in columns] for row in rows])


def read(daemon, dataset="data", split="train", batch_size=1000):
    """A whole split by column, once it has been checked that both layouts say the same."""
    options = {"split": split, "batch_size": batch_size, "shuffle": False}
    dense = list(daemon.stream(dataset, **options))
    for full, sparse in zip(dense, daemon.stream(dataset, layout="sparse", **options), strict=True):
        present = ~np.isnan(full["features"]) & full["valid"][:, None]
        assert np.array_equal(np.diff(sparse["values_offsets"]), present.sum(1))
        assert np.array_equal(sparse["indices"], present.nonzero()[1])
        assert np.array_equal(sparse["values"], full["features"][present])
    return {name: np.concatenate([b[name][b["valid"]] for b in dense]) for name in dense[0]}


def assert_table(columns, values):
    np.testing.assert_array_equal(columns["label"], np.float32(values)[:, 0])
    np.testing.assert_array_equal(columns["features"], np.float32(values)[:, 1:])


def names_of(values):
    return ["y", *(f"f{i}" for i in range(values.shape[1] - 1))]


def as_csv(values, header=False):
    lines = [",".join("" if math.isnan(x) else repr(x) for x in row) for row in values.tolist()]
    return "".join(line + "\n" for line in [",".join(names_of(values))] * header + lines).encode()


def as_libsvm(values, weights=None, qids=None, base=0):
    lines = []
    for number, (label, *features) in enumerate(values.tolist()):
        head = repr(label) + (f":{weights[number]}" if weights else "")
        head += f" qid:{qids[number]}" if qids else ""
        pairs = [f" {i + base}:{x!r}" for i, x in enumerate(features) if not math.isnan(x)]
        lines.append(head + "".join(pairs) + "\n")
    return "".join(lines).encode()


def as_parquet(values, **options):
    """From an array, a dict of columns or an Arrow table."""
    if isinstance(values, np.ndarray):
        columns = [pa.array(column, from_pandas=True) for column in values.T]
        values = pa.table(columns, names_of(values))
    out = io.BytesIO()
    pq.write_table(pa.table(values), out, **options)
    return out.getvalue()


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number, payload):
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def tensor(values, dtype="float32", keys=(), shape=()):
    packed = (
        b"".join(map(varint, values)) if dtype == "int32" else np.array(values, dtype).tobytes()
    )
    body = field(1, packed) + field(2, b"".join(map(varint, keys)))
    body += field(3, b"".join(map(varint, shape)))
    return field({"float32": 2, "float64": 3, "int32": 7}[dtype], body)


def frame(payload, flag=0):
    head = struct.pack("<II", 0xCED7230A, flag << 29 | len(payload))
    return head + payload + bytes(-len(payload) % 4)


def record(features, label=None, split=False):
    payload = field(1, field(1, b"values") + field(2, features))
    payload += field(2, field(1, b"values") + field(2, label)) if label else b""
    if not split:
        return frame(payload)
    return frame(payload[:3], 1) + frame(payload[3:9], 2) + frame(payload[9:], 3)


def as_recordio(values, dtype="float32", sparse=False):
    records = []
    for number, (label, *features) in enumerate(values.tolist()):
        keys = [i for i, x in enumerate(features) if not math.isnan(x)] if sparse else ()
        shape = [len(features)] if sparse else ()
        own = tensor([features[i] for i in keys] if sparse else features, dtype, keys, shape)
        records.append(record(own, tensor([label], dtype), split=number % 7 == 3))
    return b"".join(records)
