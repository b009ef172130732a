"""The generated data sets, and feederd's configs for them."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, HERE, WORK, run

NAME = "data"
"""Of the one dataset in each config."""


@dataclass
class Input:
    file: str
    generator: str
    arguments: tuple[object, ...]
    keys: dict[str, Any]

    @property
    def path(self) -> Path:
        """The file, which generate_<generator>.py writes unless it is there already."""
        if not (path := WORK / self.file).exists():
            partial = path.with_suffix(".partial")
            run(sys.executable, HERE / f"generate_{self.generator}.py", *self.arguments, partial)
            partial.rename(path)
        return path

    @property
    def cache(self) -> Path:
        return WORK / "cache" / self.file

    def config(self, threads: int | None = None) -> Path:
        server = {"cache_dir": str(self.cache), "log_level": "warning", "threads": threads}
        datasets = {NAME: self.keys | {"path": str(self.path)}}
        config = WORK / f"{self.file}.yaml"
        config.write_text(json.dumps({"server": server, "datasets": datasets}))
        return config

    def index(self, threads: int | None = None) -> tuple[float, float]:
        """The seconds and the peak memory of `feederd --index`, without a cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        return run(BUILD / "bin/feederd", "-c", self.config(threads), "--index")[1:]


def ratings(shape: str) -> Input:
    return Input(
        f"{shape}.csv", "ratings", (shape,), {"kind": "interactions", "min_user_items": 20}
    )


def graph(shape: str) -> Input:
    return Input(f"{shape}.tsv", "graph", (shape,), {"kind": "triples"})


def clicks(rows: int) -> Input:
    categorical = "C1 banner_pos site_category app_category device_type device_conn_type"
    keys = {
        "kind": "clicks",
        "categorical": categorical.split(),
        "hour": "hour",
        "hashed": dict.fromkeys(("id", "site_id", "app_id", "device_id"), 10_000),
        "crossed": {"device_id*site_id": 10_000_000},
    }
    return Input(f"clicks-{rows}.csv", "clicks", (rows,), keys)


def texts(count: int) -> Input:
    keys = {"kind": "pairs", "text": "text", "category": "category"}
    return Input(f"texts-{count}.csv", "texts", (count,), keys)


def table(form: str, megabytes: int) -> Input:
    return Input(f"table-{megabytes}.{form}", "table", (form, megabytes), {"kind": "table"})
