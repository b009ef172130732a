"""A small dataset of each kind and format, for tests that go through all of them."""

import gzip
import json

from models.clicks import ALL_FIELDS, LISTS, clicks_keys, rich_log, synthetic_log, write_log
from models.events import side_rows, synthetic_events, write_events, write_side_table
from models.interactions import synthetic_rows
from models.pairs import (
    pairs_keys,
    ready_keys,
    synthetic_texts,
    synthetic_triplets,
    write_ready,
    write_texts,
)
from models.table import as_csv, as_libsvm, as_recordio, synthetic_table, table_keys
from models.tokens import synthetic_documents, write_documents
from models.triples import synthetic_graph, write_graph
from support.ratings import keys_for, write_published, write_ratings

ENCODER = {
    "format": "feederd-encoder",
    "version": 2,
    "dense": [],
    "dense_transform": "none",
    "fields": [
        {"name": "rare", "type": "categorical", "offset": 0, "size": 2, "values": ["v1"]},
        {"name": "tags", "type": "lists", "size": 2, "max_length": 3, "values": ["a"]},
        {"name": "seen", "type": "lists", "size": 2, "max_length": 5, "share": "rare"},
    ],
}


def write_samples(folder):
    table = synthetic_table(20, 5)
    for name, content in {
        "table.csv": as_csv(table, header=True),
        "table.libsvm": as_libsvm(table, [1, 2] * 10, sorted([7, 8] * 10)),
        "table.recordio": as_recordio(table),
        "table.jsonl.gz": gzip.compress(b'{"y": "a", "v": [1, 2], "n": {"x": "?"}}\n' * 3),
        "shops.csv": b"y,city,price,shop,q\n1,Oslo,16777217,7,a\n0,,2,8,b\n1,Rome,3,7,a\n",
        "users.json": json.dumps(["u3", "gone"]).encode(),
        "encoder.json": json.dumps(ENCODER).encode(),
    }.items():
        (folder / name).write_bytes(content)
    shops = folder / "shops.csv"
    graph = {split: triples[:30] for split, triples in synthetic_graph().items()}
    log, texts = (
        write_log(folder / "log", synthetic_log(30)),
        write_texts(folder / "texts", synthetic_texts(40)),
    )
    return {
        "interactions": keys_for(
            write_ratings(folder / "ratings", synthetic_rows(users=4)),
            holdout="last2",
            user_map=str(folder / "users.json"),
            test_negatives_path=str(
                write_published(folder / "negatives", [("u0", "i1", ["i2", "i3"])])
            ),
        ),
        "events": keys_for(
            write_events(folder / "events", synthetic_events(60, users=5, items=9)),
            label="liked",
            repeats="keep",
            min_item_users=2,
            holdout="random",
            test_fraction=0.2,
            categorical=["action"],
            item_features=write_side_table(folder / "items", side_rows("item", 9)),
        ),
        "triples": write_graph(folder / "graph", graph),
        "clicks": clicks_keys(log, **ALL_FIELDS, test_rows=5, fit_rows=9, valid_path=str(log)),
        "ranking": clicks_keys(
            write_log(folder / "ranking", rich_log(30)),
            categorical=["rare"],
            lists={name: LISTS[name] for name in ("tags", "seen")},
            targets=["click", "like"],
            label="click",
            weight="share",
            holdout="time",
            test_from="80",
            fit="sample",
            capacity={"rare": 50},
            encoder_path=str(folder / "encoder.json"),
            encoder_grow=True,
            infer_path=str(folder / "ranking"),
        ),
        "pairs": pairs_keys(texts, test_fraction=0.5, lowercase=True, infer_path=str(texts)),
        "tokens": {
            "kind": "tokens",
            "path": str(write_documents(folder / "tokens", synthetic_documents(30, masked=True))),
            "valid_fraction": 0.3,
        },
        "triplets": ready_keys(
            write_ready(folder / "triplets", synthetic_triplets(20)),
            negative="negative",
            test_fraction=0.3,
        ),
        "csv": table_keys(folder / "table.csv", valid_path=str(folder / "table.csv")),
        "shops": table_keys(
            shops, valid_path=str(shops), categorical=["city", "shop"], qid="q", qid_type="text"
        ),
        "libsvm": table_keys(folder / "table.libsvm"),
        "jsonl": table_keys(folder / "table.jsonl.gz", labels=["a", "b"], missing="?"),
        "recordio": table_keys(folder / "table.recordio"),
    }
