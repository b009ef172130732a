"""Answers the indexer's requests, which come over the socket that is standard input.

A message has two sizes of 64 bits, and then so many bytes of a JSON object and of a payload.
src/source/subwords/subwords.c is the other end, and has the requests. A reply that has "error"
fails the load.
"""

import json
import os
import select
import socket
import struct
import sys
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from feederd._subwords.faults import BadChat, Fault

if TYPE_CHECKING:
    from feederd._subwords.chats import ChatEncoder
    from feederd._subwords.tokenizer import Tokenizer

SIZES = struct.Struct("<QQ")

Header = dict[str, Any]
Reply = tuple[Header, Sequence[Any]]
"""The second part has the buffers that make up the payload."""


def _starts(lengths: Sequence[int]) -> Any:
    return np.cumsum([0, *lengths], dtype=np.uint64)


def _split(payload: bytes, count: int) -> list[memoryview]:
    """A payload of texts has count + 1 offsets into itself, and then the texts."""
    offsets = np.frombuffer(payload, np.uint64, count + 1).tolist()
    view = memoryview(payload)
    return [view[start:end] for start, end in pairwise(offsets)]


class Service:
    """Has a method for each request. Each imports what it needs, so that a lack is its error."""

    _tokenizer: "Tokenizer"

    def fetch(self, request: Header, texts: list[memoryview]) -> Reply:
        from feederd._subwords.hub import fetch

        return {"folder": fetch(request["name"], request["files"])}, []

    def load(self, request: Header, texts: list[memoryview]) -> Reply:
        from feederd._subwords.tokenizer import Tokenizer

        self._tokenizer = Tokenizer(dict(zip(request["files"], map(bytes, texts), strict=True)))
        return {}, []

    def describe(self, request: Header, texts: list[memoryview]) -> Reply:
        tokens = [token.encode() for token in self._tokenizer.tokens]
        header = {"count": len(tokens)} | self._tokenizer.describe()
        return header, [_starts([len(token) for token in tokens]), b"".join(tokens)]

    def encode(self, request: Header, texts: list[memoryview]) -> Reply:
        lengths, ids = self._tokenizer.encode_joined([str(text, "utf-8") for text in texts])
        return {}, [_starts(lengths), ids]

    @cached_property
    def _chat_encoder(self) -> "ChatEncoder":
        from feederd._subwords.chats import ChatEncoder

        return ChatEncoder(self._tokenizer)

    def encode_chats(self, request: Header, texts: list[memoryview]) -> Reply:
        """The first half of the texts are the chats, and the second their tools."""
        count = len(texts) // 2
        all_ids: list[int] = []
        all_targets = bytearray()
        lengths = [0] * count
        refused = []
        for index in range(count):
            chat, tools = bytes(texts[index]), bytes(texts[count + index])
            try:
                ids, targets = self._chat_encoder.encode(chat, tools)
            except BadChat as cause:
                refused.append([index, str(cause)])
                continue
            all_ids += ids
            all_targets += targets
            lengths[index] = len(ids)
        header = {"refused": refused, "warnings": sorted(self._chat_encoder.warnings)}
        return header, [_starts(lengths), np.array(all_ids, np.uint32), all_targets]


def _answer(service: Service, request: Header, payload: bytes) -> Reply:
    try:
        reply: Reply = getattr(service, request["op"])(request, _split(payload, request["count"]))
    except ModuleNotFoundError as lack:
        remedy = f"run {sys.executable} -m pip install 'feederd[tokens]'"
        return {"error": f"Python lacks the module {lack.name}; {remedy}"}, []
    except Fault as fault:
        return {"error": str(fault)}, []
    return reply


def _exit_with_indexer(connection: socket.socket) -> None:
    """Ends the process when the indexer does, even in the middle of a long request."""
    poller = select.poll()
    poller.register(connection, select.POLLRDHUP)
    poller.poll()
    os._exit(0)


def main() -> None:
    connection = socket.socket(fileno=sys.stdin.fileno())
    threading.Thread(target=_exit_with_indexer, args=(connection,), daemon=True).start()
    service = Service()
    incoming = connection.makefile("rb")
    while sizes := incoming.read(SIZES.size):
        header_size, payload_size = SIZES.unpack(sizes)
        request = json.loads(incoming.read(header_size))
        header, buffers = _answer(service, request, incoming.read(payload_size))
        text = json.dumps(header, ensure_ascii=False).encode(errors="backslashreplace")
        payload = b"".join(buffers)
        connection.sendall(SIZES.pack(len(text), len(payload)) + text)
        connection.sendall(payload)
