"""Tokenizers for tests: small ones that are written here, and real ones that are fetched."""

import functools
import json
import string
from pathlib import Path

import pytest

CHATML = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
MERGES = ["Ġ t", "h e", "Ġt he", "i n", "Ġ a", "e r", "o n", "Ċ Ċ", "s s", "Ġ w", "o r"]


def _added(tokens, first_id):
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return [
        {"id": first_id + n, "content": token, "special": True} | flags
        for n, token in enumerate(tokens)
    ]


def _write(folder, spec, config):
    absent = ["truncation", "padding", "normalizer", "post_processor", "decoder"]
    folder.mkdir(parents=True, exist_ok=True)
    spec = {"version": "1.0"} | dict.fromkeys(absent) | spec
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def write_bytes_bpe(folder, chat_template=CHATML, **spec):
    """Like GPT-2's, with a few merges. Its special tokens are <|eos|>, <|start|> and <|end|>."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    alphabet = [chr(b if b in printable else 256 + others.index(b)) for b in range(256)]
    tokens = alphabet + [merge.replace(" ", "") for merge in MERGES]
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    vocab = {token: n for n, token in enumerate(tokens)}
    usual = {
        "added_tokens": _added(["<|eos|>", "<|start|>", "<|end|>"], len(tokens)),
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocab, "merges": MERGES},
    }
    return _write(folder, usual | spec, {"eos_token": "<|eos|>", "chat_template": chat_template})


def write_wordpiece(folder, **spec):
    """Like BERT's, with a token for each lower-case letter and digit. [PAD] is 3, and not 0."""
    specials = ["[UNK]", "[CLS]", "[SEP]", "[PAD]"]
    letters = string.ascii_lowercase + string.digits
    tokens = [*specials, *letters, *(f"##{letter}" for letter in letters), "the", "##ing"]
    usual = {
        "added_tokens": _added(specials, 0),
        "normalizer": {"type": "Lowercase"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {
            "type": "WordPiece",
            "vocab": {token: n for n, token in enumerate(tokens)},
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
        },
    }
    return _write(folder, usual | spec, {"pad_token": "[PAD]", "unk_token": "[UNK]"})


def write_unigram(folder):
    """Like T5's, with a piece for each printable character."""
    specials = ["<unk>", "</s>"]
    pieces = [[token, 0.0] for token in specials] + [[c, -3.0] for c in string.printable]
    model = {"type": "Unigram", "unk_id": 0, "vocab": pieces}
    spec = {"added_tokens": _added(specials, 0), "pre_tokenizer": None, "model": model}
    return _write(folder, spec, {"eos_token": "</s>"})


class Reference:
    """A folder's tokenizer in this process, through whichever version of the library is here."""

    def __init__(self, folder):
        import tokenizers

        spec = json.loads((folder / "tokenizer.json").read_text())
        spec |= {"truncation": None, "padding": None}
        loaded = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._is_compiled = hasattr(loaded, "compile")
        self.library = loaded.compile() if self._is_compiled else loaded

    def encode(self, text, add_special_tokens=False, specials_are_text=True):
        options = {"add_special_tokens": add_special_tokens}
        if self._is_compiled:
            options["encode_special_tokens"] = specials_are_text
        else:
            self.library.encode_special_tokens = specials_are_text
        return self.library.encode(text, **options).ids

    def decode(self, ids):
        return self.library.decode([int(i) for i in ids], skip_special_tokens=False)


@functools.cache
def fetch(name, weights=False):
    """The folder of a model from the Hugging Face Hub. Skips the test if it cannot be had."""
    hub = pytest.importorskip("huggingface_hub")
    patterns = ["tokenizer*.json", "special_tokens_map.json", "config.json", "chat_template.jinja"]
    try:
        return Path(
            hub.snapshot_download(name, allow_patterns=patterns + ["model.safetensors"] * weights)
        )
    except Exception as cause:
        pytest.skip(f"cannot fetch {name}: {type(cause).__name__}")


def documents_in(daemon, dataset, **options):
    """The ids and the labels of each document of a tokens dataset."""
    longest = daemon.info(dataset)["longest"][options.get("split", "train")]
    options |= {"sequence_length": longest, "packing": "none", "pad": "longest", "isolate": False}
    options["select"] = ["input_ids", "labels", "attention_mask"]
    documents = []
    with daemon.stream(dataset, batch_size=8, shuffle=False, **options) as stream:
        for batch in stream:
            lengths = batch["attention_mask"].sum(1)
            for row in range(batch.global_valid):
                ids, labels = (batch[name][row, : lengths[row]] for name in ("input_ids", "labels"))
                documents.append((ids.tolist(), labels.tolist()))
    return documents
