"""Encodes a click log as a clicks dataset's settings say, and prints the rows a second.

usage: peer_clicks.py "row by row"|polars SETTINGS_AS_JSON LOG.csv OUT
"""

import csv
import json
import sys
import time
from array import array
from itertools import islice
from typing import Any

import polars as pl
from xxhash import xxh3_64_intdigest

FIT_ROWS = 500_000  # the default of feederd's fit_rows


def row_by_row(settings: dict[str, Any], path: str, out_path: str) -> int:
    """Encodes the first FIT_ROWS rows in plain Python, growing the dictionaries as it goes."""
    ids: dict[str, dict[str, int]] = {name: {} for name in settings["categorical"]}
    crossed = [(name.split("*"), size) for name, size in settings["crossed"].items()]
    with open(path, newline="") as log, open(out_path, "wb") as out:
        for row in islice(csv.DictReader(log), FIT_ROWS):
            encoded = [known.setdefault(row[name], len(known) + 1) for name, known in ids.items()]
            encoded.append(int(row[settings["hour"]][-2:]))
            for name, size in settings["hashed"].items():
                encoded.append(xxh3_64_intdigest(row[name].encode()) % size)
            for names, size in crossed:
                cells = [row[name].encode() for name in names]
                joined = b"".join(len(cell).to_bytes(4, "little") + cell for cell in cells)
                encoded.append(xxh3_64_intdigest(joined) % size)
            encoded.append(int(row["click"]))
            out.write(array("i", encoded))
    return FIT_ROWS


def with_polars(settings: dict[str, Any], path: str, out_path: str) -> int:
    """Encodes all rows in one streaming query. It hashes with polars' built-in hash, not XXH3."""
    numeric_columns = {"click": pl.Float32, settings["hour"]: pl.Int32}
    log = pl.scan_csv(path, infer_schema=False, schema_overrides=numeric_columns)
    fitted = log.head(FIT_ROWS).select(settings["categorical"]).collect()
    columns = [
        pl.col(name)
        .cast(pl.Enum(fitted[name].unique(maintain_order=True)), strict=False)
        .to_physical()
        .cast(pl.Int32)
        .add(1)
        .fill_null(0)
        for name in settings["categorical"]
    ]
    columns.append(pl.col(settings["hour"]) % 100)
    columns += [
        (pl.col(name).hash() % size).cast(pl.Int32) for name, size in settings["hashed"].items()
    ]
    columns += [
        (pl.struct(name.split("*")).hash() % size).cast(pl.Int32).alias(name)
        for name, size in settings["crossed"].items()
    ]
    log.select(*columns, "click").sink_ipc(
        out_path, compression="uncompressed", sync_on_close="all"
    )
    return int(pl.scan_ipc(out_path).select(pl.len()).collect().item())


if __name__ == "__main__":
    encode = with_polars if sys.argv[1] == "polars" else row_by_row
    start = time.perf_counter()
    rows = encode(json.loads(sys.argv[2]), sys.argv[3], sys.argv[4])
    print(json.dumps({"rate": rows / (time.perf_counter() - start)}))
