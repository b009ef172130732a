"""Every stream option that `feederd --help` lists for a split is of use there."""

import pytest

from models.clicks import ALL_FIELDS, clicks_keys, synthetic_log, write_log
from models.events import side_rows, write_side_table
from models.pairs import pairs_keys, synthetic_texts, write_texts
from models.table import as_libsvm, synthetic_table, table_keys
from models.tokens import synthetic_documents, write_documents
from models.triples import synthetic_graph, write_graph
from support.programs import FEEDERD, help_entries
from support.ratings import keys_for

# A value other than the default for each option, with the options that its help says it needs.
USES = {
    "interactions": {
        "negatives": {"negatives": 2},
        "shape": {"shape": "pairwise"},
        "sampler": {"sampler": "popularity"},
        "alpha": {"alpha": 0.5, "sampler": "popularity"},
        "logq": {"logq": True, "shape": "pairwise"},
        "seen": {"seen": True, "shape": "pairwise"},
        "history": {"history": 2},
        "candidates": {"candidates": "train"},
        "values": {"values": True},
        "features": {"features": True},
        "windows": {"windows": "last", "shape": "sequence", "history": 2},
        "mask": {"mask": 0.2, "shape": "sequence", "history": 2},
    },
    "triples": {
        "negatives": {"negatives": 2},
        "side": {"side": "tail"},
        "chunk_size": {"chunk_size": 2},
        "exclude": {"exclude": "known"},
        "mask_known": {"mask_known": True},
        "weights": {"weights": True},
        "partition": {"partition": "relation"},
        "fraction": {"fraction": 0.5},
    },
    "clicks": {
        "offsets": {"offsets": False},
        "keep_negatives": {"keep_negatives": 0.5},
        "layout": {"layout": "jagged"},
    },
    "pairs": {
        "shape": {"shape": "items"},
        "pairs": {"pairs": 7},
        "positive_share": {"positive_share": 0.1},
        "max_length": {"max_length": 3},
        "pad": {"pad": "longest"},
        "unknown": {"unknown": "drop"},
        "negatives": {"negatives": 2, "shape": "contrastive"},
        "masks": {"masks": True},
    },
    "table": {
        "layout": {"layout": "sparse"},
        "shape": {"shape": "groups"},
        "max_length": {"max_length": 20, "shape": "groups"},
    },
    "tokens": {
        "sequence_length": {},
        "packing": {"packing": "whole"},
        "overflow": {"overflow": "drop", "packing": "whole"},
        "pad": {"pad": "longest", "packing": "none"},
        "shift": {"shift": True},
        "isolate": {"isolate": False},
        "cu_seqlens": {"cu_seqlens": True},
        "dtype": {"dtype": "int32"},
    },
}
REQUIRED = {"triples": {"side": "head"}, "tokens": {"sequence_length": 8}}


@pytest.fixture(scope="module")
def datasets(tmp_path_factory, ratings):
    folder = tmp_path_factory.mktemp("help")
    users = write_side_table(folder / "users", side_rows("user", 9))
    table = folder / "table"
    table.write_bytes(as_libsvm(synthetic_table(), None, [row // 9 for row in range(333)]))
    log = write_log(folder / "log", synthetic_log())
    texts = write_texts(folder / "texts", synthetic_texts())
    ids = write_documents(folder / "ids", synthetic_documents())
    return {
        "interactions": keys_for(ratings, holdout="last2", dense=["rating"], user_features=users),
        "triples": write_graph(folder / "graph", synthetic_graph()),
        "clicks": clicks_keys(log, **ALL_FIELDS, valid_rows=9, test_rows=9, infer_path=log),
        "pairs": pairs_keys(texts, valid_fraction=0.3, test_fraction=0.3, infer_path=texts),
        "table": table_keys(table, valid_path=table, test_path=table),
        "tokens": {"kind": "tokens", "path": ids, "valid_fraction": 0.3, "test_fraction": 0.3},
    }


def test_no_listed_option_is_refused(daemon):
    listed = [entry for entry in help_entries(FEEDERD) if entry.split]
    assert len(listed) > 50
    for entry in listed:
        kind = entry.heading.removeprefix("Keys of kind ").removesuffix(":")
        options = REQUIRED.get(kind, {}) | USES[kind][entry.name]
        with daemon.stream(kind, split=entry.split, batch_size=4, **options) as stream:
            assert next(stream.steps(1))["valid"].any()
