"""The generated data sets, and feederd's configs for them."""

import contextlib
import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import token_files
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
    server_config: dict[str, Any] = field(default_factory=dict)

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

    def datasets(self) -> dict[str, dict[str, Any]]:
        return {DATASET: self.dataset_config | {"path": str(self.path)}}

    def write_config(self, threads: int | None = None) -> Path:
        server = {"cache_dir": str(self.cache), "log_level": "warning", "threads": threads}
        config = WORK_DIR / f"{self.file}.yaml"
        sections = {"server": server | self.server_config, "datasets": self.datasets()}
        config.write_text(json.dumps(sections))
        return config

    def index(self, threads: int | None = None, build: Path = BUILD_DIR) -> Finished:
        """Runs `feederd --index` on an empty cache."""
        shutil.rmtree(self.cache, ignore_errors=True)
        return run(build / "bin/feederd", "-c", self.write_config(threads), "--index")

    def index_file(self) -> Path:
        """The path of the index, which is built unless the cache has it."""
        run(BUILD_DIR / "bin/feederd", "-c", self.write_config(), "--index")
        return max(self.cache.glob("*.index"), key=lambda path: path.stat().st_mtime)


class TokenSets(Input):
    """A folder of Megatron's files, with a dataset for each pair of them."""

    def prefixes(self) -> list[Path]:
        return [path.with_suffix("") for path in sorted(self.path.glob("*.idx"))]

    def datasets(self) -> dict[str, dict[str, Any]]:
        """In the bytewise order of their names."""
        prefixes = self.prefixes()
        names = [DATASET] if len(prefixes) == 1 else [f"part{path.name}" for path in prefixes]
        return {
            name: self.dataset_config | {"path": f"{prefix}.idx"}
            for name, prefix in zip(names, prefixes, strict=True)
        }


@contextlib.contextmanager
def removed_afterwards(*large_inputs: Input) -> Iterator[None]:
    """For data that takes much of the disk, and only seconds to generate again."""
    try:
        yield
    finally:
        for data in large_inputs:
            shutil.rmtree(data.cache, ignore_errors=True)
            path = WORK_DIR / data.file
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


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


def token_sets(tokens: int, mean_document_length: int = 600, sets: int = 1) -> TokenSets:
    """The sets share the tokens equally."""
    dataset_config = {
        "kind": "tokens",
        "format": "megatron",
        "vocab_size": token_files.VOCABULARY_SIZE,
        "eos": token_files.EOS,
    }
    name = f"tokens-{tokens}-{mean_document_length}-{sets}"
    return TokenSets(name, "tokens", (tokens, mean_document_length, sets), dataset_config)


def documents(megabytes: int, tokenizer: str) -> Input:
    dataset_config = {"kind": "tokens", "text": "text", "tokenizer": f"hf://{tokenizer}"}
    name = f"documents-{megabytes}.jsonl"
    return Input(name, "documents", (megabytes,), dataset_config, {"python": sys.executable})


def table(file_format: str, megabytes: int) -> Input:
    return Input(
        f"table-{megabytes}.{file_format}", "table", (file_format, megabytes), {"kind": "table"}
    )
