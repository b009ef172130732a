"""Reads a table with another loader: read_table.py xgboost|pyarrow FILE THREADS.

Prints the seconds that the reading alone took, without starting Python or importing the loader.
"""

import sys
import time
import warnings
from pathlib import Path

import pyarrow
import pyarrow.csv
import xgboost


def read(loader: str, path: Path, threads: int) -> None:
    if loader == "pyarrow":
        pyarrow.set_cpu_count(threads)
        options = pyarrow.csv.ReadOptions(use_threads=threads > 1, autogenerate_column_names=True)
        pyarrow.csv.read_csv(path, options)
        return
    form = "csv&label_column=0" if path.suffix == ".csv" else "libsvm"
    with warnings.catch_warnings(), xgboost.config_context(nthread=threads):
        warnings.simplefilter("ignore")  # that text input is deprecated
        xgboost.DMatrix(f"{path}?format={form}", nthread=threads)


if __name__ == "__main__":
    start = time.perf_counter()
    read(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
    print(time.perf_counter() - start)
