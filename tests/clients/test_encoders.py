"""Pairs with real pretrained tokenizers and a real encoder. Run by `make test-torch`."""

import csv
import gzip
import json
import re
import sys

import pytest
import torch
import transformers

import feederd.torch
from support.programs import ROOT, succeed
from support.tokenizers import fetch

BERT = "google-bert/bert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"  # its file asks for truncation and padding
ROBERTA = "FacebookAI/roberta-base"  # its pad id is not 0
BY_CATEGORY = {"text": "text", "category": "category"}


def pairs_keys(path, **keys):
    return {"kind": "pairs", "path": path} | keys


def write_texts(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("text", "category"), *rows])
    return path


def read_csv(path):
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8") as file:
        return list(csv.reader(file))


def name_texts(rows):
    """Each text of some rows of (left, rights, negatives), by the name that its item would have."""
    texts = {}
    for number, (left, rights, negatives) in enumerate(rows):
        texts[f"{number}:left"] = left
        texts |= {f"{number}:right:{n}": text for n, text in enumerate(rights)}
        texts |= {f"{number}:negative:{n}": text for n, text in enumerate(negatives)}
    return texts


@pytest.fixture(scope="module")
def sources(public_data):
    """For each dataset: its keys, its texts by name, and the options of a stream."""
    path = public_data / "pairs/banking77/train.csv"
    texts = {str(number): row[0] for number, row in enumerate(read_csv(path)[1:])}
    keys = pairs_keys(path, **BY_CATEGORY)
    sources = {"banking77": (keys, texts, {"shape": "contrastive", "max_length": 16})}

    path = public_data / "text/stsb/stsb-en-train.csv.gz"
    keys = pairs_keys(path, columns=["a", "b", "score"], left="a", right="b", label="score")
    texts = name_texts((left, [right], []) for left, right, _ in read_csv(path))
    sources["stsb"] = keys, texts, {"max_length": 24}

    for name in ("nli", "msmarco"):
        path = public_data / f"text/triplets/{name}.jsonl"
        keys = pairs_keys(path, left="query", right="pos", negative="neg")
        records = map(json.loads, path.read_text().splitlines())
        texts = name_texts((r["query"], r["pos"], r["neg"]) for r in records)
        sources[name] = keys, texts, {"shape": "contrastive", "negatives": 25, "max_length": 160}
    return sources


@pytest.mark.parametrize("model", [BERT, MINILM, ROBERTA])
def test_ids_and_masks_equal_those_of_transformers(start, sources, model):
    folder = fetch(model)
    sources = {"msmarco": sources["msmarco"]} if model == ROBERTA else sources
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    daemon = start({name: keys | {"tokenizer": folder} for name, (keys, *_) in sources.items()})
    for name, (_, texts, options) in sources.items():
        info, names = daemon.info(name), daemon.lookup("item", name)
        assert (info["vocab_size"], info["pad_id"]) == (len(tokenizer), tokenizer.pad_token_id)
        assert daemon.lookup("token", name) == tokenizer.convert_ids_to_tokens(
            range(len(tokenizer))
        )
        width = options["max_length"]
        (batch,) = daemon.stream(name, batch_size=info["rows"]["train"], masks=True, **options)
        for side in batch.keys() & {"left", "right", "negative"}:
            served = [texts[names[item]] for item in batch[f"{side}_item"].flat]
            expected = tokenizer(served, truncation=True, padding="max_length", max_length=width)
            assert batch[side].reshape(-1, width).tolist() == expected["input_ids"]
            assert batch[f"{side}_mask"].reshape(-1, width).tolist() == expected["attention_mask"]


def test_an_encoder_takes_a_batch_with_padding_rows_as_it_is(start, tmp_path):
    folder = fetch(MINILM, weights=True)
    texts = ["Where is my card?", "My card has still not arrived in the post."]
    path = write_texts(tmp_path / "texts", [(text, "card") for text in texts])
    daemon = start({"data": pairs_keys(path, tokenizer=folder, **BY_CATEGORY)})
    options = {"shape": "items", "pad": "longest", "masks": True, "shuffle": False}
    (batch,) = feederd.torch.Stream("data", endpoint=daemon.endpoint, batch_size=3, **options)
    model = transformers.AutoModel.from_pretrained(folder)
    states = model(input_ids=batch["tokens"], attention_mask=batch["mask"]).last_hidden_state
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    expected = model(**tokenizer(texts, padding=True, return_tensors="pt")).last_hidden_state
    torch.testing.assert_close(states[:2], expected, atol=1e-4, rtol=0)
    assert states[2].isfinite().all()


def test_the_example_tunes_minilm(public_data, tmp_path):
    """Its test texts are among those that it trains on, so that a few steps show."""
    fetch(MINILM, weights=True)
    rows = read_csv(public_data / "pairs/banking77/train.csv")[1:]
    categories = list(dict.fromkeys(category for _, category in rows))[:10]
    rows = [row for name in categories for row in [r for r in rows if r[1] == name][:4]]
    write_texts(tmp_path / "train.csv", rows)
    write_texts(tmp_path / "test.csv", [(f"{text} ", category) for text, category in rows])
    output = succeed(sys.executable, ROOT / "docs/examples/minilm.py", tmp_path, 4)
    before, after = map(float, re.findall(r"accuracy \w+ +(\S+)", output))
    assert 0.5 < before < after
