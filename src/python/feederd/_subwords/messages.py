"""Checks a chat's JSON, and brings it to the form that chat templates take."""

import json
from typing import Any

from feederd._subwords.faults import BadChat

Message = dict[str, Any]

SHAPE = 'write a list such as [{"role": "user", "content": "Hi"}, {"role": "assistant", ...}]'
TEXT_PART_TYPES = ("text", "input_text", "output_text")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
WEIGHT_KEYS = ("weight", "loss_weight")


def _without_nulls(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parquet gives every object the keys of all the others, as nulls."""
    return {key: value for key, value in pairs if value is not None}


def _parse(text: bytes, noun: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_without_nulls)
        json.dumps(value, ensure_ascii=False).encode()  # JSON can spell half of a surrogate pair
    except (ValueError, RecursionError) as cause:
        raise BadChat(f"the {noun} are not valid JSON text: {cause}") from cause
    return value


def _text_of_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, dict) and part.get("type", "text") in TEXT_PART_TYPES:
        text = part.get("text", part.get("value"))
        if isinstance(text, str):
            return text
    raise BadChat(f"a message has the part {json.dumps(part)[:80]}; only text can be encoded")


def _check_message(message: Any) -> Message:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        raise BadChat(f"the message {json.dumps(message)[:80]} has no role; {SHAPE}")
    content = message.get("content")
    if isinstance(content, list):
        message["content"] = "".join(map(_text_of_part, content))
    elif not isinstance(content, str) and not (content is None and "tool_calls" in message):
        raise BadChat(f"the message {json.dumps(message)[:80]} has no text as content; {SHAPE}")
    if any(message.get(key, 1) not in (0, 1) for key in WEIGHT_KEYS):
        raise BadChat("a message has a weight besides 0 and 1, which labels cannot hold")
    reasoning = next((message[key] for key in REASONING_KEYS if key in message), None)
    if reasoning is not None:  # templates differ in the key that they read
        message = {"thinking": reasoning} | message | {"reasoning_content": reasoning}
    return dict(message)


def is_target(message: Message) -> bool:
    """A weight of 0 marks an assistant's message that is there only as context."""
    return message["role"] == "assistant" and all(message.get(key, 1) for key in WEIGHT_KEYS)


def read_messages(text: bytes) -> list[Message]:
    """A missing or empty list gives an empty one."""
    messages = _parse(text, "messages") if text.strip() else []
    if not isinstance(messages, list):
        raise BadChat(f"the messages are not a list; {SHAPE}")
    messages = [_check_message(message) for message in messages]
    if messages and not any(map(is_target, messages)):
        roles = ", ".join(sorted({message["role"] for message in messages}))
        raise BadChat(
            f"this chat has nothing to learn: its roles are {roles[:80]}, and only messages of the"
            " role assistant, with a weight other than 0, are targets"
        )
    return messages


def read_tools(text: bytes) -> list[Any] | None:
    tools = _parse(text, "tools") if text.strip() else None
    if tools is not None and not isinstance(tools, list):
        raise BadChat("the tools are not a list; write a list of JSON schemas")
    return tools or None
