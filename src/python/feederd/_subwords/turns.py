"""Finds the assistant's turns in a rendered chat.

Few templates mark those themselves. For the others, the chat is rendered a second time with marks
around each message's content. A turn starts after the header that the template puts before an
answer, so reasoning and tool calls belong to it, and it ends with its end-of-turn token.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from feederd._subwords.faults import BadChat
from feederd._subwords.messages import Message, is_target
from feederd._subwords.template import GENERATION_END, GENERATION_START, Template

MARK = re.compile("\ufdd2([0-9]+)\ufdd3")
"""Mark 2n is at the start of the content of message n, and mark 2n + 1 at its end."""
GENERATION_MARK = re.compile(f"[{GENERATION_START}{GENERATION_END}]")
UNFINISHED_TAG = re.compile("<[^>]*$")
SKIPPED = "the chat template leaves out some messages; check their roles, or name another template"
UNCLEAR = (
    "the assistant's part of this chat cannot be told from the rest; name a chat_template that has"
    " {% generation %} and {% endgeneration %} around it"
)


class Span(NamedTuple):
    start: int
    end: int


def shared_length(first: Sequence[Any], second: Sequence[Any]) -> int:
    """The length of the longest start that both have."""
    if first == second:
        return len(first)
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _marked(message: Message, number: int, even_if_empty: bool) -> Message:
    """The marks go inside any white space, so that a template that trims it still does."""
    content = message.get("content", "")
    core = content.strip()
    if not core and not (even_if_empty and message["role"] != "assistant"):
        return message
    before, _, after = content.partition(core) if core else (content, "", "")
    marked = f"{before}\ufdd2{2 * number}\ufdd3{core}\ufdd2{2 * number + 1}\ufdd3{after}"
    return message | {"content": marked}


def _remove_marks(marked: str) -> tuple[str, dict[int, int]]:
    """Returns the text, and the last place in it of each mark."""
    pieces = MARK.split(marked)
    places = {}
    place = 0
    for text, number in zip(pieces[::2], pieces[1::2], strict=False):
        place += len(text)
        places[int(number)] = place
    return "".join(pieces[::2]), places


def _tagged_turns(marked: str, messages: list[Message]) -> tuple[str, list[Span]]:
    places = [mark.start() - n for n, mark in enumerate(GENERATION_MARK.finditer(marked))]
    spans = [Span(*pair) for pair in zip(places[::2], places[1::2], strict=True)]
    are_targets = [is_target(message) for message in messages if message["role"] == "assistant"]
    if not all(are_targets):
        if len(spans) != len(are_targets):
            raise BadChat("the template's {% generation %} blocks do not match the weights")
        spans = [span for span, is_kept in zip(spans, are_targets, strict=True) if is_kept]
    return GENERATION_MARK.sub("", marked), spans


class TurnFinder:
    def __init__(self, template: Template, special: re.Pattern[str], eos: str | None) -> None:
        """`special` matches any special token."""
        self.template = template
        self._special = special
        self._header = ""
        """The text that comes before an answer."""
        self._closing = ""
        """The text that comes after an answer, whether or not another message follows."""
        self._eos = eos or ""
        self._stops = {eos} if eos else set()
        """The tokens that end an assistant's turn."""
        self._opener = ""
        """The token that starts the message after that, if there is one."""
        if not template.has_generation_tags:
            self._study_template()

    def _find_contents(self, messages: list[Message], tools: Any, text: str) -> dict[int, int]:
        """The place in the text of each mark. Some templates treat an empty message apart."""
        for even_if_empty in (True, False):
            marked = [_marked(message, n, even_if_empty) for n, message in enumerate(messages)]
            unmarked, places = _remove_marks(self.template.render(marked, tools))
            if unmarked == text:
                return places
        raise BadChat(UNCLEAR)

    def _study_template(self) -> None:
        chat = [{"role": role, "content": "x"} for role in ("user", "assistant") * 2]
        text = self.template.render(chat)
        places = self._find_contents(chat, None, text)
        if len(places) < 2 * len(chat):
            raise BadChat(UNCLEAR)
        inner, last = text[places[3] : places[4]], text[places[7] :]
        self._closing = inner[: shared_length(inner, last)]
        after_question = text[places[1] : places[2]].removeprefix(self._closing)
        self._header = self._find_header(chat[:1], text[: places[2]]) or after_question
        inner_tokens, last_tokens = self._special.findall(inner), self._special.findall(last)
        if last_tokens:
            self._stops.update(last_tokens[:1] + inner_tokens[:1])
            self._opener = "".join(inner_tokens[1:2])
        elif not last and self._special.match(inner):  # only the next speaker's token ends a turn
            self._stops.add(inner_tokens[0])

    def _find_header(self, question: list[Message], up_to_answer: str) -> str:
        """The template's prompt for an answer, as far as a finished answer has it too. A prompt may
        go further, such as by opening a thought.
        """
        asked = self.template.render(question)
        prompt = self.template.render(question, prompts=True)
        if not prompt.startswith(asked) or not up_to_answer.startswith(asked):
            return ""
        end = shared_length(prompt, up_to_answer)
        header = prompt[len(asked) : end]
        return header if end == len(prompt) else UNFINISHED_TAG.sub("", header)

    def _find_start(self, text: str, earliest: int, latest: int, content: int | None) -> int:
        for header in (self._header, self._header.rstrip()):
            found = text.find(header, earliest, latest) if header else -1
            if found >= 0:
                return found + len(header)
        if content is None:
            raise BadChat(UNCLEAR)
        return content

    def _find_last_token(self, text: str, earliest: int, latest: int, has_calls: bool) -> int:
        """The end of the special token that ends a turn, or 0. Calls have such tokens within."""
        tokens = list(self._special.finditer(text, earliest, latest))
        stops = [token.end() for token in tokens if token[0] in self._stops]
        if not has_calls:
            return min(stops, default=0)
        if latest == len(text):
            return max(stops or [token.end() for token in tokens], default=0)
        openers = [at for at, token in enumerate(tokens) if token[0] == self._opener]
        if openers and openers[-1]:
            return tokens[openers[-1] - 1].end()
        return max(stops or [t.end() for t in tokens if t.start() > earliest][:1], default=0)

    def _limit_calls(self, text: str, earliest: int, latest: int) -> int:
        """Where calls end at the latest if the next message has no mark: after the first stop."""
        return self._find_last_token(text, earliest, latest, has_calls=False) or latest

    def _find_end(self, text: str, earliest: int, latest: int, has_calls: bool) -> int:
        end = self._find_last_token(text, earliest, latest, has_calls)
        if end:
            return end + len(self._eos) * text.startswith(self._eos, end, latest)
        found = text.find(self._closing, earliest, latest)
        if found < 0 or (has_calls and not self._closing):
            raise BadChat(UNCLEAR)
        return found + len(self._closing)

    def render(self, messages: list[Message], tools: Any) -> tuple[str, list[Span]]:
        """Returns the chat's text, and the spans of it that are targets, in order."""
        text = self.template.render(messages, tools)
        if self.template.has_generation_tags:
            return _tagged_turns(text, messages)
        places = self._find_contents(messages, tools, text)
        spans = []
        earliest = 0
        for number, message in enumerate(messages):
            content_start, content_end = places.get(2 * number), places.get(2 * number + 1)
            if message["role"] != "assistant":
                if content_end is None and message.get("content", "").strip():
                    self.template.warnings.add(SKIPPED)
                earliest = max(earliest, content_end or 0)
                continue
            later = (places[n] for n in range(2 * number + 2, 2 * len(messages)) if n in places)
            latest = next((place for place in later if place >= (content_end or 0)), len(text))
            own = content_start if content_start is not None else content_end
            start = self._find_start(text, earliest, latest if own is None else own, content_start)
            has_calls = bool(message.get("tool_calls"))
            if has_calls and number + 1 < len(messages) and latest != places.get(2 * number + 2):
                latest = self._limit_calls(text, content_end or start, latest)
            earliest = self._find_end(text, content_end or start, latest, has_calls)
            if is_target(message):
                spans.append(Span(start, earliest))
        return text, spans
