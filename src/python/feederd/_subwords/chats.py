"""Turns a chat into ids, and says which of them are targets."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from feederd._subwords.faults import BadChat, Fault
from feederd._subwords.messages import find_doubts, read_messages, read_tools
from feederd._subwords.template import Template, list_sources
from feederd._subwords.tokenizer import Tokenizer, any_of
from feederd._subwords.turns import Span, TurnFinder, shared_length

RESERVED = re.compile("[\ufdd0-\ufdd6]")
"""The code points that serve as marks, here and in `template`, `turns` and `tokenizer`."""
BREAK = "\ufdd4"
"""Stands inside a special token that a message spells, until the chat has been rendered."""

Encode = Callable[[list[str]], list[list[int]]]


def _change_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value with each of its texts changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_change_texts(item, change) for item in value]
    if isinstance(value, dict):
        return {change(key): _change_texts(item, change) for key, item in value.items()}
    return value


class _Spelling:
    """One way to write the special tokens in a text, with the encoder that reads them so."""

    def __init__(self, special_ids: Mapping[str, int], encode: Encode, tokens: list[str]) -> None:
        self._tokens = tokens
        self._special_ids = special_ids
        self._pattern = any_of(special_ids)
        self._encode = encode

    def _find_anchors(self, text: str, ids: list[int]) -> list[tuple[int, int]]:
        """The place in the text and the index in the ids of the start and of each special token."""
        spelt = list(self._pattern.finditer(text))
        wanted = {self._special_ids[token[0]] for token in spelt}
        indexes = [index for index, token_id in enumerate(ids) if token_id in wanted]
        if len(indexes) != len(spelt):
            return [(0, 0)]
        return [(0, 0), *zip((token.start() for token in spelt), indexes, strict=True)]

    def _place_end(self, prefix: list[int], ids: list[int], first: int) -> tuple[int, int]:
        """`prefix` encodes a start of the text that the ids have from `first` on. Returns the index
        of the first id that is not wholly within it, and of the first that is wholly after it.
        """
        shared = shared_length(prefix, ids[first : first + len(prefix)])
        index = first + shared
        size_left = sum(len(self._tokens[token_id]) for token_id in prefix[shared:])
        while size_left > 0 and index < len(ids):  # the last word is cut differently
            size_left -= len(self._tokens[ids[index]])
            index += 1
        return index - (size_left < 0), index

    def encode(self, text: str, spans: list[Span]) -> tuple[list[int], bytearray]:
        """An id that lies partly in a span is a target.

        Not every version of `tokenizers` gives offsets. So the text up to each bound is encoded,
        and compared with the ids. It is enough to start at the last special token, since what comes
        before one has no effect on what follows.
        """
        (ids,) = self._encode([text])
        anchors = self._find_anchors(text, ids)
        places = [place for span in spans for place in span]
        starts = [anchors[bisect_right(anchors, (place, len(ids))) - 1] for place in places]
        texts = [text[start:place] for (start, _), place in zip(starts, places, strict=True)]
        bounds = [
            self._place_end(prefix, ids, first)
            for prefix, (_, first) in zip(self._encode(texts), starts, strict=True)
        ]
        targets = bytearray(len(ids))
        for (first, _), (_, end) in zip(bounds[::2], bounds[1::2], strict=True):
            targets[first:end] = b"\1" * (end - first)
        return ids, targets


class ChatEncoder:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self.warnings: set[str] = set()
        self._special = tokenizer.any_special
        self._tokens = tokenizer.tokens
        encode = partial(tokenizer.encode, specials_are_text=False)
        self._usual = _Spelling(tokenizer.specials, encode, self._tokens)
        sources = list_sources(tokenizer)
        self._finder = self._make_finder(sources["default"])
        self._tools_finder = self._finder
        if "tool_use" in sources:
            self._tools_finder = self._make_finder(sources["tool_use"])

    def _make_finder(self, source: str) -> TurnFinder:
        roles = self._tokenizer.roles
        try:
            return TurnFinder(
                Template(source, roles, self.warnings), self._special, roles.get("eos_token")
            )
        except BadChat as cause:
            raise Fault(f"on a trial with two questions and answers, {cause}") from cause

    @cached_property
    def _aliased(self) -> _Spelling:
        """Here the special tokens go by aliases, and their own spellings are text."""
        tokenizer = self._tokenizer
        ids = {alias: tokenizer.specials[token] for token, alias in tokenizer.aliases.items()}
        return _Spelling(ids, tokenizer.encode_with_aliases, self._tokens)

    def _break_specials(self, text: str) -> str:
        if RESERVED.search(text):
            raise BadChat("this chat has one of the noncharacters U+FDD0 to U+FDD6; remove it")
        return self._special.sub(lambda token: BREAK.join(token[0]), text)

    def _respell(self, text: str, spans: list[Span]) -> tuple[str, list[Span]]:
        """Gives the template's special tokens their aliases, and mends those of the messages."""
        places = [0, *(place for span in spans for place in span), len(text)]
        aliases = self._tokenizer.aliases
        pieces = []
        ends = [0]
        for start, end in pairwise(places):
            piece = self._special.sub(lambda token: aliases[token[0]], text[start:end])
            pieces.append(piece.replace(BREAK, ""))
            ends.append(ends[-1] + len(pieces[-1]))
        return "".join(pieces), [Span(*pair) for pair in zip(ends[1::2], ends[2::2], strict=False)]

    def encode(self, chat: bytes, tools_text: bytes) -> tuple[list[int], bytearray]:
        """Returns the ids, and a byte for each that is 1 for a target."""
        messages = _change_texts(read_messages(chat), self._break_specials)
        if not messages:
            return [], bytearray()
        tools = _change_texts(read_tools(tools_text), self._break_specials)
        text, spans = (self._tools_finder if tools else self._finder).render(messages, tools)
        self.warnings.update(find_doubts(messages, text))
        if BREAK in text:
            ids, targets = self._aliased.encode(*self._respell(text, spans))
        else:
            ids, targets = self._usual.encode(text, spans)
        if not any(targets):
            raise BadChat("the chat template renders nothing of this chat's answers")
        return ids, targets
