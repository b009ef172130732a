"""Writes a click log with the columns of Avazu's: generate_clicks.py ROWS [LONGEST] OUT.csv.

With LONGEST, a last column `seen` has from 0 to that many site ids in each row.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

# The number of distinct values in each column. A negative number stands for so many random values
# of eight hex digits, and a positive one for that many small integers.
COLUMNS = {
    "C1": 7,
    "banner_pos": 7,
    "site_id": -4737,
    "site_domain": -7745,
    "site_category": -26,
    "app_id": -8552,
    "app_domain": -559,
    "app_category": -36,
    "device_id": -1_000_000,
    "device_ip": -1_000_000,
    "device_model": -8251,
    "device_type": 5,
    "device_conn_type": 4,
    "C14": 22000,
    "C15": 320,
    "C16": 250,
    "C17": 2400,
    "C18": 4,
    "C19": 800,
    "C20": 100_000,
    "C21": 250,
}
ROWS_PER_WRITE = 500_000


def generate(rows: int, path: Path, longest: int = 0) -> None:
    def draw(choices: pa.Array, count: int) -> pa.Array:
        """A log-uniform rank makes the frequencies Zipf-like."""
        return choices.take(((len(choices) + 1) ** random.random(count)).astype(int) - 1)

    random = np.random.default_rng(0)
    values = {
        name: pa.array(
            [f"{n:08x}" for n in random.integers(0, 2**32, -count)]
            if count < 0
            else np.arange(count)[::-1]
        )
        for name, count in COLUMNS.items()
    }
    with path.open("wb") as out:
        names = ["id", "click", "hour", *COLUMNS] + (["seen"] if longest else [])
        out.write(",".join(names).encode() + b"\n")
        for first in range(0, rows, ROWS_PER_WRITE):
            size = min(ROWS_PER_WRITE, rows - first)
            # The log covers 240 hours, from the start of 21 October 2014.
            hours = (first + np.arange(size)) * 240 // rows
            part = {
                "id": random.integers(0, 2**64, size, np.uint64),
                "click": (random.random(size) < 0.17).astype(np.int8),
                "hour": 14102100 + hours // 24 * 100 + hours % 24,
            }
            for name, choices in values.items():
                part[name] = draw(choices, size)
            if longest:
                ends = random.integers(0, longest + 1, size).cumsum()
                lists = pa.ListArray.from_arrays(np.r_[0, ends], draw(values["site_id"], ends[-1]))
                part["seen"] = pyarrow.compute.binary_join(lists, "|")
            options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(part), out, options)


if __name__ == "__main__":
    generate(int(sys.argv[1]), Path(sys.argv[-1]), *map(int, sys.argv[2:-1]))
