"""Small index files that have every array of every kind between them."""

import json
import shutil

from models.events import side_rows, synthetic_events, write_events, write_side_table
from models.pairs import pairs_keys, ready_keys, synthetic_texts, write_ready, write_texts
from models.table import table_keys
from support.daemons import Daemon
from support.ratings import keys_for
from support.samples import write_samples
from support.tokenizers import write_wordpiece


def _variants(folder):
    """What the samples lack."""

    def file(name, lines):
        (folder / name).write_text("".join(f"{line}\n" for line in lines))
        return folder / name

    def ratings(name, pairs):
        return file(name, ["user,item,time", *(f"u{u},i{i},{i}" for u, i in pairs)])

    sparse = (f"{n % 2} qid:{n % 3} {n % 4}:1 {20 + n}:2" for n in range(12))
    ready = write_ready(
        folder / "labelled.jsonl",
        [{"left": f"a {n % 5}", "right": f"b {n}", "label": "xy"[n % 2]} for n in range(9)],
    )
    wide_ids = (json.dumps({"input_ids": [70_000 + n] * 900}) for n in range(3))
    return {
        "hash_set": keys_for(ratings("many.csv", ((n % 40, n) for n in range(500)))),
        "saturated": keys_for(
            ratings("full.csv", ((u, i) for u in range(9) for i in range(u % 4 + 1))),
            holdout="none",
        ),
        "cold_users": keys_for(
            ratings("cold.csv", [(0, 1), (0, 2), (1, 9), (2, 1), (2, 8), (3, 1), (3, 2)]),
            holdout="time",
            test_from="5",
            keep_cold_users=True,
        ),
        "user_features": keys_for(
            write_events(folder / "visits", synthetic_events(40, users=5, items=9)),
            holdout="last2",
            dense=[],
            user_features=write_side_table(folder / "users", side_rows("user", 5)),
        ),
        "sparse_queries": table_keys(file("sparse.libsvm", sparse)),
        "labelled_pairs": ready_keys(
            ready, label="label", labels=["x", "y"], infer_path=str(ready)
        ),
        "subword_pairs": pairs_keys(
            write_texts(folder / "subword-texts", synthetic_texts(12)),
            tokenizer=str(write_wordpiece(folder / "wordpiece")),
        ),
        "wide_tokens": {"kind": "tokens", "path": str(file("wide.jsonl", wide_ids))},
    }


def write_indexes(folder, datasets):
    """Indexes each dataset as NAME.index, and gives {name: path}."""
    daemon = Daemon(datasets, cache_dir=folder / "cache")
    try:
        for name in datasets:
            version = next(daemon.cache.glob(f"*-{daemon.fingerprint(name)}.version"))
            shutil.copy(version, folder / f"{name}.index")
    finally:
        daemon.close()
    return {name: folder / f"{name}.index" for name in datasets}


def write_sample_indexes(folder):
    sources = folder / "sources"
    sources.mkdir()
    datasets = write_samples(sources) | _variants(sources)
    del datasets["recordio"]  # whose index is like that of csv
    return write_indexes(folder, datasets)
