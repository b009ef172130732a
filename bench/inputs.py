"""The generated data sets, and feederd's configs for them."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BENCH_DIR, BUILD_DIR, WORK_DIR, Finished, run

DATASET = "data"
"""The name of the one dataset in each config."""


@dataclass
class Input:
    """A generated file, and how feederd is to read it."""

    file: str
    """Its name in WORK_DIR."""
    generator: str
    """The script generate_<generator>.py writes it."""
    generator_arguments: tuple[object, ...]
    dataset_config: dict[str, Any]
    """The dataset's settings, all but its path."""

    @property
    def path(self) -> Path:
        """The file's path. The first use generates the file."""
        path = WORK_DIR / self.file
        if not path.exists():
            partial = path.with_suffix(".partial")
            run(
                sys.executable,
                BENCH_DIR / f"generate_{self.generator}.py",
                *self.generator_arguments,
                partial,
            )
            partial.rename(path)
        return path

    @property
    def cache(self) -> Path:
        return WORK_DIR / "cache" / self.file

    def write_config(self, threads: int | None = None) -> Path:
        server = {"cache_dir": str(self.cache), "log_level": "warning", "threads": threads}
        datasets = {DATASET: self.dataset_config | {"path": str(self.path)}}
        config = WORK_DIR / f"{self.file}.yaml"
        config.write_text(json.dumps({"server": server, "datasets": datasets}))
        return config

    def index(self, threads: int | None = None, build: Path = BUILD_DIR) -> Finished:
        """Runs `feederd --index` on an empty cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        return run(build / "bin/feederd", "-c", self.write_config(threads), "--index")

    def index_file(self) -> Path:
        """The path of the index, which is built unless the cache has it."""
        run(BUILD_DIR / "bin/feederd", "-c", self.write_config(), "--index")
        return max(self.cache.glob("*.index"), key=lambda path: path.stat().st_mtime)


def ratings(shape: str) -> Input:
    return Input(
        f"{shape}.csv", "ratings", (shape,), {"kind": "interactions", "min_user_items": 20}
    )


def distinct_ids(rows: int) -> Input:
    """Interactions in which no user and no item comes twice."""
    dataset_config = {"kind": "interactions", "holdout": "none"}
    return Input(f"distinct-{rows}.csv", "distinct", (rows,), dataset_config)


def graph(shape: str) -> Input:
    return Input(f"{shape}.tsv", "graph", (shape,), {"kind": "triples"})


def clicks(rows: int) -> Input:
    categorical = "C1 banner_pos site_category app_category device_type device_conn_type"
    dataset_config = {
        "kind": "clicks",
        "categorical": categorical.split(),
        "hour": "hour",
        "hashed": dict.fromkeys(("id", "site_id", "app_id", "device_id"), 10_000),
        "crossed": {"device_id*site_id": 10_000_000},
    }
    return Input(f"clicks-{rows}.csv", "clicks", (rows,), dataset_config)


def clicks_with_a_list(rows: int, longest: int = 20) -> Input:
    seen = {"separator": "|", "max_length": longest, "share": "site_id"}
    dataset_config = clicks(rows).dataset_config | {"lists": {"seen": seen}}
    return Input(f"clicks-{rows}-{longest}.csv", "clicks", (rows, longest), dataset_config)


def texts(count: int) -> Input:
    dataset_config = {"kind": "pairs", "text": "text", "category": "category"}
    return Input(f"texts-{count}.csv", "texts", (count,), dataset_config)


def table(file_format: str, megabytes: int) -> Input:
    return Input(
        f"table-{megabytes}.{file_format}", "table", (file_format, megabytes), {"kind": "table"}
    )
