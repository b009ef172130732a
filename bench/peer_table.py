"""Prints the bytes that a reader takes in a second, without its start and its imports.

usage: peer_table.py pyarrow|polars|XGBoost FILE THREADS
"""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path


def reader_for(name: str, path: Path, threads: int) -> Callable[[], object]:
    os.environ["OMP_NUM_THREADS"] = os.environ["POLARS_MAX_THREADS"] = str(threads)
    if name == "pyarrow":
        import pyarrow.csv
        import pyarrow.json

        pyarrow.set_cpu_count(threads)
        if path.suffix == ".jsonl":
            json_options = pyarrow.json.ReadOptions(use_threads=threads > 1)
            return lambda: pyarrow.json.read_json(path, json_options)
        options = pyarrow.csv.ReadOptions(use_threads=threads > 1, autogenerate_column_names=True)
        return lambda: pyarrow.csv.read_csv(path, options)
    if name == "polars":
        import polars

        if path.suffix == ".jsonl":
            return lambda: polars.read_ndjson(path)
        return lambda: polars.read_csv(path, has_header=False)
    import xgboost

    form = "csv&label_column=0" if path.suffix == ".csv" else "libsvm"
    warnings.simplefilter("ignore")  # that text input is deprecated
    return lambda: xgboost.DMatrix(f"{path}?format={form}", nthread=threads)


if __name__ == "__main__":
    file = Path(sys.argv[2])
    read, start = reader_for(sys.argv[1], file, int(sys.argv[3])), time.perf_counter()
    table = read()
    print(json.dumps({"rate": file.stat().st_size / (time.perf_counter() - start)}))
