"""Prints how many rows RecBole's training loader makes in a second. Each has one target.

usage: peer_recbole.py RATINGS.csv uniform|popularity BATCH_SIZE SECONDS [HISTORY]

The rows are for BPR or, with HISTORY, for SASRec.
"""

import json
import logging
import shutil
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from peer_samplers import ALPHA

# RecBole 1.2 reads these names, which NumPy 2 dropped.
vars(np).update(float_=np.float64, complex_=np.complex128, unicode_=np.str_)


def loader_for(
    ratings: str, folder: Path, sampling: dict[str, Any], batch_size: int, history: int
) -> Any:
    """Copies the ratings into folder, with the header that RecBole wants, and loads them."""
    from recbole.config import Config
    from recbole.data import create_dataset, data_preparation

    (folder / "ratings").mkdir()
    with open(ratings) as source, (folder / "ratings/ratings.inter").open("w") as out:
        source.readline()
        out.write("user_id:token,item_id:token,rating:float,timestamp:float\n")
        shutil.copyfileobj(source, out)
    settings = {
        "data_path": str(folder),
        "field_separator": ",",
        "load_col": {"inter": ["user_id", "item_id"]},
        "eval_args": {"split": {"LS": "test_only"}, "order": "RO", "mode": "full"},
        "train_neg_sample_args": sampling,
        "train_batch_size": batch_size,
        "use_gpu": False,
    }
    if history:
        settings |= {
            "load_col": {"inter": ["user_id", "item_id", "timestamp"]},
            "eval_args": {"split": {"LS": "test_only"}, "order": "TO", "mode": "full"},
            "MAX_ITEM_LIST_LENGTH": history,
            "loss_type": "BPR",
        }
    config = Config(model="SASRec" if history else "BPR", dataset="ratings", config_dict=settings)
    return data_preparation(config, create_dataset(config))[0]


def rows_per_second(loader: Any, seconds: float) -> float:
    start = time.perf_counter()
    rows = 0
    while True:
        for batch in loader:
            rows += len(batch["neg_item_id"])
            elapsed = time.perf_counter() - start
            if elapsed > seconds:
                return rows / elapsed


if __name__ == "__main__":
    _, path, sampler, size, duration, *history = sys.argv
    del sys.argv[1:]  # RecBole would read the arguments as settings of its own
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        sampling = {"distribution": sampler, "sample_num": 1, "alpha": ALPHA}
        loader = loader_for(path, Path(scratch), sampling, int(size), int(*history))
        print(json.dumps({"rate": rows_per_second(loader, float(duration))}))
