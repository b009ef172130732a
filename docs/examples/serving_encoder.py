"""Encodes rows as feederd does, from an exported encoder.json and without the daemon.

usage: serving_encoder.py encoder.json < rows.csv

The CSV header must spell the column names as the config does, and no cell may have blanks around
it. A list that has no separator in the config is given as a JSON array.
"""

import csv
import json
import math
import sys
from collections.abc import Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from xxhash import xxh3_64_intdigest

Row = Mapping[str, str]


def parse_number(text: str) -> float:
    return math.nan if text.strip().lower() in ("", "na") else float(text)


def parse_hour(text: str) -> int:
    """The hour of YYMMDDHH, or that in UTC of a date and time in ISO 8601."""
    try:
        return int(float(text)) % 100
    except ValueError:
        time = datetime.fromisoformat(text.strip())
        return (time.astimezone(timezone.utc) if time.tzinfo else time).hour


class Encoder:
    def __init__(self, path: Path) -> None:
        self.saved = json.loads(path.read_text())
        for field in self.saved["fields"]:
            field["ids"] = {value: i for i, value in enumerate(field.get("values", []), 1)}

    def ids_of_list(self, field: dict[str, Any], text: str) -> list[float]:
        parts = text.split(field["separator"]) if "separator" in field else json.loads(text or "[]")
        values = [str(part).strip(" \t") for part in parts if part is not None]
        kept = [value for value in values if value][-field["max_length"] :]
        while "share" in field:
            field = next(
                other
                for other in self.saved["fields"]
                if other["name"] == field["share"]
                and other["type"] in ("categorical", "hashed", "lists")
            )
        if "values" in field:
            return [field["ids"].get(value, 0) for value in kept]
        return [xxh3_64_intdigest(value.encode()) % field["size"] for value in kept]

    def id_within_field(self, field: dict[str, Any], row: Row) -> int:
        size: int = field["size"]
        if field["type"] == "crossed":
            cells = [row[column].encode() for column in field["columns"]]
            joined = b"".join(len(cell).to_bytes(4, "little") + cell for cell in cells)
            return xxh3_64_intdigest(joined) % size
        text = row[field["name"]]
        if field["type"] == "categorical":
            return int(field["ids"].get(text, 0))
        if field["type"] == "hashed":
            return xxh3_64_intdigest(text.encode()) % size
        if field["type"] == "hour":
            return parse_hour(text)
        # The remaining type is "bucketized", whose last id stands for a missing value.
        value = parse_number(text)
        low, high = field["bounds"]
        buckets = size - 1
        if math.isnan(value):
            return buckets
        if value <= low or high == low:
            return 0
        return min(int((value - low) * buckets / (high - low) + 1e-9), buckets - 1)

    def encode(self, row: Row) -> dict[str, list[float]]:
        """Returns a row's `deep`, `wide`, `dense` and `list_` values, given its cells as text."""
        encoded: dict[str, list[float]] = {"deep": [], "wide": [], "dense": []}
        for field in self.saved["fields"]:
            if field["type"] == "lists":
                encoded["list_" + field["name"]] = self.ids_of_list(field, row[field["name"]])
            else:
                encoded[field["group"]].append(field["offset"] + self.id_within_field(field, row))
        for name in self.saved["dense"]:
            value = 0 if math.isnan(parse_number(row[name])) else parse_number(row[name])
            log1p = self.saved["dense_transform"] == "log1p"
            encoded["dense"].append(math.log1p(max(value, 0)) if log1p else value)
        return encoded


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    encoder = Encoder(Path(sys.argv[1]))
    for record in csv.DictReader(sys.stdin):
        print(json.dumps(encoder.encode(record)))
