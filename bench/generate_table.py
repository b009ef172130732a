"""Writes a table of about a given size: generate_table.py csv|jsonl|libsvm MEGABYTES OUT."""

import sys
from pathlib import Path

import numpy as np

# The file repeats one block of rows, which is far more than a cache or a branch predictor holds.
ROWS_PER_BLOCK = 20_000


def make_line(file_format: str, label: str, fields: list[str]) -> str:
    if file_format == "jsonl":
        members = (f'"f{number}":{field}' for number, field in enumerate(fields))
        return f'{{"label":{label},{",".join(members)}}}'
    return ("," if file_format == "csv" else " ").join([label, *fields])


def make_block(file_format: str) -> bytes:
    """CSV and JSON have 50 features of mixed kinds; LIBSVM has about 40 of 100,000 in each row."""
    random = np.random.default_rng(0)
    lines = []
    for _ in range(ROWS_PER_BLOCK):
        if file_format != "libsvm":
            fields = [f"{x:.6f}" for x in random.normal(size=30)]
            fields += [f"{x:.2f}" for x in random.lognormal(3, 2, 10)]
            fields += map(str, random.geometric(0.01, 10))
        else:
            indices = np.unique(random.integers(100_000, size=random.integers(20, 61)))
            fields = [f"{index}:{random.random():.6f}" for index in indices]
        label = str(random.integers(2))
        lines.append(make_line(file_format, label, fields))
    return "\n".join([*lines, ""]).encode()


if __name__ == "__main__":
    block = make_block(sys.argv[1])
    with Path(sys.argv[3]).open("wb") as out:
        for _ in range(round(int(sys.argv[2]) * 1e6 / len(block))):
            out.write(block)
