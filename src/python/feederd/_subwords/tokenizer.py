"""A pretrained tokenizer, through either interface of Hugging Face's `tokenizers`."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import tokenizers

from feederd._subwords.faults import Fault

USUAL_TOKENS = {
    "eos_token": ["<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"],
    "pad_token": ["[PAD]", "<pad>"],
    "unk_token": ["[UNK]", "<unk>"],
}
"""For a role that no file names: the special tokens that are taken to have it."""
LONG_TEXT_TOKENS = 64
"""From this mean length on, it is quicker to take ids as arrays than as lists."""


class _Version0:
    def __init__(self, spec: str) -> None:
        self.library: Any = tokenizers.Tokenizer.from_str(spec)

    def encode(self, texts: list[str], specials_are_text: bool, add: bool = False) -> Any:
        self.library.encode_special_tokens = specials_are_text
        return self.library.encode_batch_fast(texts, add_special_tokens=add)


class _Version1:
    def __init__(self, spec: str) -> None:
        module: Any = tokenizers
        module.set_max_threads(1)
        self.library: Any = module.Tokenizer.from_str(spec).compile()

    def encode(self, texts: list[str], specials_are_text: bool, add: bool = False) -> Any:
        return self.library.encode_batch(
            texts, add_special_tokens=add, encode_special_tokens=specials_are_text
        )


def any_of(tokens: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(tokens, key=len, reverse=True)
    return re.compile("|".join(map(re.escape, longest_first)) or "(?!)")


def _parse(files: Mapping[str, bytes], name: str) -> dict[str, Any]:
    try:
        value = json.loads(files.get(name, b"{}"))
    except ValueError as cause:
        raise Fault(f"{name} is not valid JSON: {cause}; copy the file again") from cause
    if not isinstance(value, dict):
        raise Fault(f"{name} is not a JSON object; copy the file again")
    return value


def _load(spec: dict[str, Any]) -> _Version0 | _Version1:
    version = _Version1 if hasattr(tokenizers, "CompiledTokenizer") else _Version0
    try:
        return version(json.dumps(spec))
    except Exception as cause:
        raise Fault(
            f"tokenizers {tokenizers.__version__} cannot load it: {cause}; name a tokenizer.json,"
            " as save_pretrained writes it, or upgrade tokenizers"
        ) from cause


class Tokenizer:
    """It never truncates, pads or draws, whatever its file says."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._spec = _parse(files, "tokenizer.json")
        self._spec.update(truncation=None, padding=None)
        model = self._spec.get("model")
        if isinstance(model, dict) and model.get("dropout"):
            model["dropout"] = None
        self._version = _load(self._spec)
        self.config = _parse(files, "special_tokens_map.json")
        self.config |= _parse(files, "tokenizer_config.json")
        added = self._spec.get("added_tokens") or []
        self.specials: dict[str, int] = {
            token["content"]: self._find(token["content"]) for token in added if token["special"]
        }
        """The id of each special token."""
        self.any_special = any_of(self.specials)
        self.aliases = {token: f"\ufdd5{n}\ufdd6" for token, n in self.specials.items()}
        """Other spellings of those, which no text has."""
        self._is_unigram = isinstance(self._spec["model"].get("vocab"), list)
        """Such a model has the special tokens among its pieces, and would find them in a text."""
        self.roles = self._find_roles()
        """The tokens that have names, such as eos_token, by those names."""

    def _find(self, token: str) -> Any:
        return self._version.library.token_to_id(token)

    def _find_roles(self) -> dict[str, str]:
        """The tokenizer's config comes first, then the model's, and then the usual spellings."""
        roles = {}
        for role, spellings in USUAL_TOKENS.items():
            found = [token for token in spellings if token in self.specials]
            if len(found) == 1:
                roles[role] = found[0]
        model_config = _parse(self.files, "config.json")
        for role in ("bos_token", "eos_token", "pad_token"):
            token_id = model_config.get(f"{role}_id")
            if token_id in list(self.specials.values()):
                roles[role] = self._version.library.id_to_token(token_id)
        for role, value in self.config.items():
            token = value.get("content") if isinstance(value, dict) else value
            if role.endswith("_token") and isinstance(token, str):
                roles[role] = token
        return roles

    @cached_property
    def tokens(self) -> list[str]:
        """The token of each id, or "" for an id that has none."""
        vocabulary = self._version.library.get_vocab()
        tokens = [""] * (max(vocabulary.values(), default=-1) + 1)
        for token, token_id in vocabulary.items():
            tokens[token_id] = max(
                tokens[token_id], token
            )  # whatever the order, if two have one id
        return tokens

    def describe(self) -> dict[str, Any]:
        """The ids of the tokens that have roles, and of those that go around a text."""
        facts = {role: self._find(token) for role, token in self.roles.items()}
        ordinary = next(t for t in self.tokens if t.isalnum() and t not in self.specials)
        (bare,) = self.encode([ordinary], specials_are_text=True)
        whole = self._version.encode([ordinary], specials_are_text=True, add=True)[0].ids
        start = next(at for at in range(len(whole) + 1) if whole[at : at + len(bare)] == bare)
        return facts | {"leading": whole[:start], "trailing": whole[start + len(bare) :]}

    def _encodings(self, texts: list[str], specials_are_text: bool) -> Any:
        try:
            return self._version.encode(texts, specials_are_text)
        except Exception as cause:
            raise Fault(f"it cannot encode a text: {cause}; check the tokenizer") from cause

    def encode(self, texts: list[str], specials_are_text: bool) -> list[list[int]]:
        return [encoding.ids for encoding in self._encodings(texts, specials_are_text)]

    def encode_joined(self, texts: list[str]) -> tuple[Sequence[int], Any]:
        """Returns each text's number of ids, and an array of them all. Special tokens are text."""
        if self._is_unigram and any(map(self.any_special.search, texts)):
            lists = self.encode_with_aliases(texts)
            return list(map(len, lists)), np.fromiter(chain.from_iterable(lists), np.uint32)
        encodings = self._encodings(texts, specials_are_text=True)
        lengths = [len(encoding) for encoding in encodings]
        if isinstance(self._version, _Version1) and sum(lengths) > LONG_TEXT_TOKENS * len(texts):
            arrays = [np.from_dlpack(encoding.ids_dlpack) for encoding in encodings]
            return lengths, np.concatenate(arrays, dtype=np.uint32, casting="unsafe")
        ids = []
        for encoding in encodings:
            ids += encoding.ids
        return lengths, np.fromiter(ids, np.uint32, len(ids))

    @cached_property
    def _with_aliases(self) -> tuple["Tokenizer", dict[int, int]]:
        """A tokenizer that knows each special token only by its alias, as an ordinary added token.

        It may number its added tokens anew, so the second value has our id for each of those.
        """
        model = self._spec["model"]
        if self._is_unigram:
            pieces = [[self.aliases.get(piece, piece), score] for piece, score in model["vocab"]]
            model = model | {"vocab": pieces}
        own = self._spec["added_tokens"]
        ordinary = {"special": False, "normalized": False}
        added = [
            token | ordinary | {"content": self.aliases[token["content"]]}
            if token["special"]
            else token
            for token in own
        ]
        spec = json.dumps(self._spec | {"model": model, "added_tokens": added})
        other = Tokenizer({"tokenizer.json": spec.encode()})
        pairs = zip(added, own, strict=True)
        return other, {
            other._find(new["content"]): self._find(old["content"]) for new, old in pairs
        }

    def encode_with_aliases(self, texts: list[str]) -> list[list[int]]:
        """An alias becomes its special token, whose own spelling is text."""
        other, own_ids = self._with_aliases
        return [[own_ids.get(n, n) for n in ids] for ids in other.encode(texts, False)]
