"""The kind tokens against real tokenizers and Transformers, on public corpora."""

import gzip
import json
import sys

import pytest

import feederd
from support.daemons import Client
from support.programs import ROOT
from support.tokenizers import Reference, documents_in, fetch

transformers = pytest.importorskip("transformers")

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
PYTHONS = {"with-transformers": sys.executable, "newest": ROOT / "build/venv/bin/python"}
"""Transformers holds `tokenizers` at an older version than the other tests have."""
# The GPT-2 tokens that tiktoken counts in the whole text, and in its lines that are not blank.
PLAIN = {
    "wikitext-2/valid.txt.gz": (258_659, 253_600),
    "wikitext-2/test.txt.gz": (295_877, 290_052),
    "tiny-shakespeare/input.txt.gz": (338_025, 298_027),
    "tinystories/tinystories_sample.txt": (953, 928),
    "debian-reference-ja/debian-reference.ja.txt.gz": (474_023, 458_074),
}
COLUMNS = {
    "c4/c4_demo.jsonl": ("text", 158_835),
    "alpaca-zh/alpaca_zh_demo.json.gz": ("output", 357_723),
    "triplets/msmarco.jsonl": ("query", None),
}
COMPLETIONS = "sciq-prompt-completion/sciq_Direct_Question.jsonl"
CHATS = [
    "gsm8k-chat/chat_train.jsonl",
    "gsm8k-chat/chat_validation.jsonl",
    "coqa-chat/small_coqa_10.jsonl",
    "alpaca-parts-chat/v1_sft_demo.jsonl.gz",
]
# SmolLM2's format, with the answers marked so that Transformers gives their mask.
MARKED_TEMPLATE = (
    "{% if messages[0].role != 'system' %}<|im_start|>system\nYou are a helpful AI assistant named"
    " SmolLM, trained by Hugging Face<|im_end|>\n{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{% if m.role == 'assistant' %}"
    "{% generation %}{{ m.content }}<|im_end|>{% endgeneration %}"
    "{% else %}{{ m.content }}<|im_end|>{% endif %}{{ '\n' }}{% endfor %}"
)


def dataset_name(path, suffix=""):
    return path.replace("/", "-") + suffix


def read_text(path):
    return (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()


def read_records(path):
    text = read_text(path)
    return json.loads(text) if text[0] == "[" else [json.loads(x) for x in text.split("\n") if x]


@pytest.fixture(scope="module")
def corpora(public_data):
    return public_data / "text"


@pytest.fixture(scope="module", params=PYTHONS)
def daemon(request, corpora, tmp_path_factory):
    def keys(path, tokenizer=GPT2, **more):
        return {"kind": "tokens", "path": corpora / path, "tokenizer": fetch(tokenizer)} | more

    datasets = {"completions": keys(COMPLETIONS) | {"tokenizer": f"hf://{GPT2}"}}
    for path in PLAIN:
        datasets[dataset_name(path)] = keys(path, format="text", eos="none")
        datasets[dataset_name(path, "-lines")] = keys(path, document="line", eos="none")
    for path, (column, _) in COLUMNS.items():
        datasets[dataset_name(path)] = keys(path, text=column)
    for path in CHATS:
        datasets[dataset_name(path)] = keys(path, SMOL)
    datasets["minilm"] = keys(
        "c4/c4_demo.jsonl", "sentence-transformers/all-MiniLM-L6-v2", eos="[SEP]"
    )
    cache_dir = tmp_path_factory.mktemp("cache")
    with feederd.serve(
        datasets=datasets, python=PYTHONS[request.param], cache_dir=cache_dir
    ) as own:
        yield Client(own.endpoint)


@pytest.fixture(scope="module")
def gpt2():
    return Reference(fetch(GPT2))


def ids_in(daemon, dataset):
    return [ids for ids, _ in documents_in(daemon, dataset)]


@pytest.mark.parametrize("path", PLAIN)
def test_plain_text(daemon, corpora, gpt2, path):
    text = read_text(corpora / path)
    whole, by_line = (
        ids_in(daemon, dataset_name(path)),
        ids_in(daemon, dataset_name(path, "-lines")),
    )
    assert whole == [gpt2.encode(text)]
    assert by_line == [gpt2.encode(line) for line in text.split("\n") if line.strip()]
    assert (len(whole[0]), sum(map(len, by_line))) == PLAIN[path]


@pytest.mark.parametrize("path", COLUMNS)
def test_a_column_of_text(daemon, corpora, gpt2, path):
    column, count = COLUMNS[path]
    expected = [gpt2.encode(record[column]) for record in read_records(corpora / path)]
    assert ids_in(daemon, dataset_name(path)) == [[*ids, 50256] for ids in expected]
    assert count in (None, sum(map(len, expected)))


def test_stored_truncation_and_padding_are_off(daemon, corpora):
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch("google-bert/bert-base-uncased"))
    texts = [record["text"] for record in read_records(corpora / "c4/c4_demo.jsonl")]
    assert ids_in(daemon, "minilm") == [ids[1:] for ids in tokenizer(texts)["input_ids"]]


def test_completions(daemon, corpora, gpt2):
    expected = []
    for record in read_records(corpora / COMPLETIONS):
        prompt, answer = gpt2.encode(record["prompt"]), [*gpt2.encode(record["completion"]), 50256]
        expected.append((prompt + answer, [-100] * len(prompt) + answer))
    assert documents_in(daemon, "completions") == expected
    assert daemon.info("completions")["num_targets"]["train"] == 1925 + 200


def test_a_tokenizer_that_transformers_has_saved(corpora, tmp_path):
    """AutoTokenizer drops SmolLM2's rule for digits, and saves it without that."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(fetch(SMOL))
    tokenizer.save_pretrained(tmp_path)
    keys = {"kind": "tokens", "path": corpora / CHATS[0], "tokenizer": tmp_path}
    chats = [record["messages"] for record in read_records(keys["path"])]
    with feederd.serve(datasets={"chats": keys}) as own:
        ids = ids_in(Client(own.endpoint), "chats")
    assert ids == tokenizer.apply_chat_template(chats)["input_ids"]


@pytest.mark.parametrize("path", CHATS)
def test_chats_equal_apply_chat_template(daemon, corpora, path):
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(fetch(SMOL))
    chats = [record["messages"] for record in read_records(corpora / path)]
    for message in (message for messages in chats for message in messages):
        if isinstance(message["content"], list):
            message["content"] = "".join(part["value"] for part in message["content"])
    marked = tokenizer.apply_chat_template(
        chats, chat_template=MARKED_TEMPLATE, return_assistant_tokens_mask=True
    )
    assert marked["input_ids"] == tokenizer.apply_chat_template(chats)["input_ids"]
    documents = documents_in(daemon, dataset_name(path))
    assert [ids for ids, _ in documents] == marked["input_ids"]
    assert [[int(n >= 0) for n in labels] for _, labels in documents] == marked["assistant_masks"]
