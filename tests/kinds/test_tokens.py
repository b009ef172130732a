"""The kind tokens on ready ids: its packings, its splits and its keys."""

import itertools
import json
import random

import numpy as np
import pytest

import feederd
from models.tokens import Documents, split_of, synthetic_documents, write_documents
from support.batches import all_rows
from support.programs import config_error
from support.tokenizers import documents_in

SPLIT_KEYS = {"valid_fraction": 0.2, "test_fraction": 0.1, "split_seed": 5}
DOCUMENTS = {
    "plain": synthetic_documents(),
    "masked": synthetic_documents(masked=True, seed=2),
    # Its first large id and its first label of -100 come after a great many tokens.
    "wide": [[(5, True)] * 300_000, *synthetic_documents(30, highest=200_000, masked=True)],
    "split": synthetic_documents(400, masked=True) * 2,
}
MODELS = {name: Documents(documents) for name, documents in DOCUMENTS.items()}
PACKINGS = [{"packing": "concat"}] + [
    {"packing": packing, "overflow": overflow}
    for packing in ("whole", "none")
    for overflow in ("split", "truncate", "drop")
]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def raw(*ids, dtype="<u2"):
    return np.array(ids, dtype).tobytes()


def short_lengths():
    rng = random.Random(3)
    return [min(int(rng.lognormvariate(4.5, 0.7)) + 1, 512) for _ in range(3000)]


FILES = {
    "padded": (
        lines(
            {"input_ids": [9, 9, 1, 2], "attention_mask": [0, 0, 1, 1], "labels": [0, 0, -100, 2]},
            {"input_ids": [9], "attention_mask": [0], "labels": [-100]},
            {"input_ids": [], "attention_mask": [], "labels": []},
            {"input_ids": [3, 4, 9], "attention_mask": [1, 1, 0], "labels": [3, 4, -100]},
        ),
        {},
    ),
    "completion-mask": (lines({"input_ids": [1, 2, 3], "completion_mask": [0, 0, 1]}), {}),
    "with-text": (lines({"input_ids": [1, 2], "text": "ab"}), {}),
    "class-ignored": (lines({"input_ids": [1, 2], "labels": 1}), {"labels": "none"}),
    "named": (lines({"ids": [1, 2], "y": [-100, 2]}), {"tokens": "ids", "labels": "y"}),
    "skipping": (
        lines({"input_ids": [1]}, {"input_ids": [50]}, {"input_ids": [2]}),
        {"vocab_size": 50, "bad_rows": "skip", "tokens": "input_ids"},
    ),
    "by-eos": (raw(1, 0, 2, 3, 0, 0, 4), {"format": "raw", "dtype": "uint16", "eos": 0}),
    "by-bos": (raw(1, 0, 2, 3, 0, 0), {"format": "raw", "dtype": "uint16", "bos": 0}),
    "one-file": (raw(1, 0, 70_000, dtype="<u4"), {"format": "raw", "dtype": "uint32"}),
    "leading-eos": (raw(8, 1, 8, 2), {"format": "raw", "dtype": "uint16", "eos": 8}),
    "short": (lines(*({"input_ids": [1] * length} for length in short_lengths())), {}),
}
BAD_FILES = {
    "shifted": (lines({"input_ids": [1, 2], "labels": [2, 3]}), {}, ":1: token 1 is 1 and its l"),
    "classes": (lines({"input_ids": [1, 2], "labels": 1}), {}, "length of 1; set labels: none"),
    "past-vocab": (
        lines({"input_ids": [1]}) + "\n" + lines({"input_ids": [50]}),
        {"vocab_size": 50},
        ":3: it has the id 50, and ids must be from 0 to 49",
    ),
    "negative": (lines({"input_ids": [1, -1]}), {}, "it has the id -1"),
    "wrong-dtype": (
        raw(*range(1000, 1100)),
        {"format": "raw", "dtype": "uint32", "bad_rows": "skip"},
        "check dtype",
    ),
    "all-empty": (lines({"input_ids": []}), {}, "every training document is empty"),
    "all-held-out": (lines({"input_ids": [1, 1]}), {"test_fraction": 0.999}, "has been held out"),
    "counts": (lines({"text": "a b", "tokens": 2}) * 2, {}, "the column may hold counts"),
    "no-column": (lines({"body": "a"}), {}, "name the column in the key text"),
    "no-tokenizer": (lines({"text": "a"}), {}, "text needs the key tokenizer"),
    "eos-as-text": (lines({"input_ids": [1]}), {"eos": "</s>"}, "give its id"),
    "eos-too-high": (lines({"input_ids": [1]}), {"eos": 9, "vocab_size": 9}, "from 0 to 8"),
}


def keys_for(path, **keys):
    return {"kind": "tokens", "path": path} | keys


@pytest.fixture(scope="module")
def daemon(start_for_module, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokens")
    datasets = {name: keys_for(write_documents(folder / name, d)) for name, d in DOCUMENTS.items()}
    datasets["split"] |= SPLIT_KEYS
    return start_for_module(datasets, python="/nonexistent")  # ready ids need none


@pytest.fixture(scope="module")
def files(serve_files):
    return serve_files(FILES | BAD_FILES, keys_for)


@pytest.mark.parametrize("packing", PACKINGS, ids=lambda packing: "-".join(packing.values()))
@pytest.mark.parametrize("dataset", ["plain", "masked"])
def test_every_packing_agrees_with_the_model(daemon, dataset, packing):
    rng = random.Random(repr(packing))
    for shift, isolate, length in itertools.product([False, True], [False, True], [1, 8, 19, 64]):
        options = packing | {"shift": shift, "isolate": isolate, "sequence_length": length}
        dtype = rng.choice(["int32", "int64"])
        with daemon.stream(
            dataset, batch_size=600, shuffle=False, dtype=dtype, **options
        ) as stream:
            batches = list(stream)
        assert all_rows(batches) == MODELS[dataset].rows(**options), options
        assert {batches[0][name].dtype.name for name in batches[0]} == {dtype, "bool"}


@pytest.mark.parametrize("packing", ["concat", "whole"])
def test_large_ids_and_long_documents(daemon, packing):
    options = {"sequence_length": 5000, "packing": packing, "shift": True}
    with daemon.stream("wide", batch_size=7, **options) as stream:
        rows = all_rows(stream)
    ids = [token for row in rows for token, n in zip(row[0], row[3], strict=True) if n >= 0]
    assert sorted(ids) == sorted(token for document in DOCUMENTS["wide"] for token, _ in document)
    assert documents_in(daemon, "wide")[1:] == [
        ([token for token, _ in d], [token if target else -100 for token, target in d])
        for d in DOCUMENTS["wide"][1:]
    ]


def test_shifted_windows_have_every_token_but_the_first_as_a_target_once(daemon):
    options = {"shift": True, "isolate": False, "shuffle": False, "select": ["labels"]}
    (batch,) = daemon.stream("plain", batch_size=500, sequence_length=13, **options)
    tokens = [token for document in DOCUMENTS["plain"] for token, _ in document]
    assert batch["labels"][batch["labels"] != -100].tolist() == tokens[1:]


def test_the_padding_of_unpacked_rows(daemon):
    for pad in ("max_length", "longest"):
        options = {"sequence_length": 100, "packing": "none", "pad": pad}
        for batch in daemon.stream("plain", batch_size=4, **options):
            is_padding = batch["attention_mask"] == 0
            longest = batch["attention_mask"].sum(1).max()
            assert is_padding.shape == (4, 100 if pad == "max_length" else longest)
            for name, value in MODELS["plain"].padding().items():
                assert (batch[name][is_padding] == value).all()


@pytest.mark.parametrize("packing", ["concat", "whole", "none"])
@pytest.mark.parametrize("batch_size", [3, 700])
def test_cu_seqlens_has_the_bounds_of_the_pieces(daemon, packing, batch_size):
    options = {"sequence_length": 3, "packing": packing, "cu_seqlens": True, "world_size": 2}
    for rank in range(2):
        for batch in daemon.stream("plain", batch_size=batch_size, rank=rank, **options):
            documents = batch["document"]
            starts = np.ones(documents.shape, bool)
            starts[:, 1:] = documents[:, 1:] != documents[:, :-1]
            assert batch["cu_seqlens"].tolist() == [*np.flatnonzero(starts), documents.size]
            assert batch["cu_seqlens"].dtype == np.int32


def test_whole_fills_97_percent_with_short_documents(files):
    stream = files.stream("short", batch_size=8, sequence_length=512, packing="whole")
    assert sum(short_lengths()) / (stream.num_samples * 512) >= 0.97


def test_documents_are_held_out_by_their_content(daemon):
    info = daemon.info("split")
    for split in ("train", "valid", "test"):
        documents = [d for d in DOCUMENTS["split"] if split_of(d, **SPLIT_KEYS) == split]
        assert info["num_documents"][split] == info["rows"][split] == len(documents) > 40
        assert info["num_tokens"][split] == sum(map(len, documents))
        assert info["num_targets"][split] == sum(target for d in documents for _, target in d)
        for options in ({"packing": "concat"}, {"packing": "whole"}):
            options["sequence_length"] = 16
            stream = daemon.stream("split", split=split, batch_size=50, **options)
            Documents(documents).check_epoch(all_rows(stream), **options)


def test_ids_take_16_bits_where_they_fit(start, tmp_path):
    sizes = []
    for highest in (65535, 65536):
        (tmp_path / "ids").write_text(lines({"input_ids": [highest] * 100_000}))
        daemon = start({"data": keys_for(tmp_path / "ids")})
        assert daemon.info()["vocab_size"] == highest + 1
        sizes.append(next(daemon.cache.glob("*.index")).stat().st_size // 100_000)
    assert sizes == [2, 4]


@pytest.mark.parametrize(
    ("name", "documents"),
    {
        "padded": [([1, 2], [-100, 2]), ([3, 4], [3, 4])],
        "completion-mask": [([1, 2, 3], [-100, -100, 3])],
        "named": [([1, 2], [-100, 2])],
    }.items(),
)
def test_masks_beside_ready_ids(files, name, documents):
    assert documents_in(files, name) == documents


@pytest.mark.parametrize(
    ("name", "documents"),
    {
        "with-text": [[1, 2]],
        "class-ignored": [[1, 2]],
        "skipping": [[1], [2]],
        "by-eos": [[1, 0], [2, 3, 0], [0], [4]],
        "by-bos": [[1], [0, 2, 3], [0], [0]],
        "one-file": [[1, 0, 70_000]],
    }.items(),
)
def test_the_documents_of_ready_ids(files, name, documents):
    assert [ids for ids, _ in documents_in(files, name)] == documents


def test_the_info_and_its_warnings(files):
    info = files.info("padded")
    assert (info["empty_documents"], info["eos_id"], info["tokenizer"]) == (2, None, None)
    assert files.info("skipping")["bad_rows"] == 1
    assert "skipping:2: skipped" in files.warnings("skipping")
    assert "set bos: 8" in files.warnings("leading-eos")
    assert files.info("leading-eos")["pad_id"] == 8


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_data_is_refused(files, name):
    assert BAD_FILES[name][2] in files.error(name)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text": "a", "tokens": "b"}, "text and tokens do not go together"),
        ({"messages": "a", "document": "line"}, "document and messages do not go together"),
        ({"prompt": "a", "tokenizer": "t"}, "add completion"),
        ({"text": "a"}, "text needs the key tokenizer"),
        ({"valid_fraction": 0.5, "test_fraction": 0.5}, "nothing to train on"),
        ({"sequence_length": 8}, "an option of a stream"),
    ],
)
def test_keys_that_do_not_go_together(keys, message):
    assert message in config_error(json.dumps({"datasets": {"data": keys_for("x", **keys)}}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sequence_length": None}, "sequence_length"),
        ({"overflow": "drop"}, "keeps every token"),
        ({"pad": "longest"}, 'only with packing="none"'),
        ({"pad": "longest", "packing": "none", "cu_seqlens": True}, "rows of one length"),
        ({"packing": "none", "overflow": "drop", "sequence_length": 1}, "leaves nothing"),
        ({"sequence_length": 2**24}, "256 MiB"),
    ],
)
def test_options_that_are_refused(files, options, message):
    with pytest.raises(feederd.Error, match=message):
        files.stream("named", batch_size=2, **{"sequence_length": 8} | options)


def test_a_state_of_another_length_or_packing_is_refused(daemon):
    state = daemon.stream("plain", batch_size=2, sequence_length=8).state_dict()
    daemon.stream("plain", batch_size=3, sequence_length=8, packing="concat").load_state_dict(state)
    for options in ({"sequence_length": 9}, {"sequence_length": 8, "packing": "whole"}):
        with pytest.raises(feederd.Error, match="the state has"):
            daemon.stream("plain", batch_size=2, **options).load_state_dict(state)
