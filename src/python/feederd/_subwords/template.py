"""Renders chats in Jinja's sandbox, with the names that chat templates expect."""

import json
import re
from datetime import datetime
from typing import Any

import jinja2
import jinja2.sandbox

from feederd._subwords.faults import BadChat, Fault
from feederd._subwords.messages import Message
from feederd._subwords.tokenizer import Tokenizer

TEMPLATE_DATE = datetime(2024, 7, 26)
"""What a template is told that today is. The real date would change the data every day."""

# Unicode keeps these code points for a program's own use, so no text should have them.
GENERATION_START = "\ufdd0"
GENERATION_END = "\ufdd1"
GENERATION_TAG = re.compile(r"\{%([-+]?)\s*(end)?generation\s*([-+]?)%\}")


def _raise_exception(message: str) -> None:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter would sort the keys, and escape the text for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _as_filter(tag: re.Match[str]) -> str:
    words = "endfilter" if tag[2] else "filter generation"
    return f"{{%{tag[1]} {words} {tag[3]}%}}"


def list_sources(tokenizer: Tokenizer) -> dict[str, str]:
    """A tokenizer's templates by their names, of which "default" is always one."""
    if "chat_template.jinja" in tokenizer.files:
        try:
            return {"default": tokenizer.files["chat_template.jinja"].decode("utf-8-sig")}
        except UnicodeDecodeError as cause:
            raise Fault("the chat template is not valid UTF-8; save it as that") from cause
    given = tokenizer.config.get("chat_template") or []
    if isinstance(given, str):
        return {"default": given}
    sources = {entry["name"]: entry["template"] for entry in given}
    if "default" not in sources:
        raise Fault(
            "it has no chat template; name the tokenizer of a model for chat, or a Jinja file in"
            " the key chat_template"
        )
    return sources


class Template:
    """What a template has between {% generation %} tags comes between the two marks above."""

    def __init__(self, source: str, roles: dict[str, str], warnings: set[str]) -> None:
        self.warnings = warnings
        self.has_generation_tags = bool(GENERATION_TAG.search(source))
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = _to_json
        sandbox.filters["generation"] = lambda text: GENERATION_START + text + GENERATION_END
        names = roles | {"raise_exception": _raise_exception, "strftime_now": self._format_date}
        try:
            self._template = sandbox.from_string(GENERATION_TAG.sub(_as_filter, source), names)
        except jinja2.TemplateSyntaxError as cause:
            raise Fault(
                f"line {cause.lineno} of the chat template is not valid Jinja: {cause.message};"
                " correct it, or name another in the key chat_template"
            ) from cause

    def _format_date(self, pattern: str) -> str:
        self.warnings.add(
            "the chat template asks for today's date, and is given 26 July 2024, so that the data"
            " stays the same; for another, write it in a chat_template"
        )
        return TEMPLATE_DATE.strftime(pattern)

    def render(self, messages: list[Message], tools: Any = None, prompts: bool = False) -> str:
        """With `prompts`, the text ends with the start of the assistant's next turn."""
        try:
            return self._template.render(
                messages=messages, tools=tools, documents=None, add_generation_prompt=prompts
            )
        except Exception as cause:  # a template is a program, and can fail in any way
            raise BadChat(f"the chat template refuses this chat: {cause}") from cause
