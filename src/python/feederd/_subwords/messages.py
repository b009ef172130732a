"""Checks a chat's JSON, and brings it to the form that chat templates take."""

import json
from collections.abc import Iterator
from typing import Any

from feederd._subwords.faults import BadChat

Message = dict[str, Any]

SHAPE = 'write a list such as [{"role": "user", "content": "Hi"}, {"role": "assistant", ...}]'
USUAL_ROLES = ("system", "developer", "user", "assistant", "tool", "function", "ipython")
TEXT_PART_TYPES = ("text", "input_text", "output_text")
REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
WEIGHT_KEYS = ("weight", "loss_weight")


def _without_nulls(value: Any) -> Any:
    """Parquet gives every object the keys of all the others, as nulls."""
    if not isinstance(value, dict):
        return value
    return {key: item for key, item in value.items() if item is not None}


def _parse(text: bytes, noun: str) -> Any:
    try:
        value = json.loads(text)
        json.dumps(value, ensure_ascii=False).encode()  # JSON can spell half of a surrogate pair
    except (ValueError, RecursionError) as cause:
        raise BadChat(f"the {noun} are not valid JSON text: {cause}") from cause
    return value


def _text_of_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if isinstance(part, dict) and part.get("type", "text") in TEXT_PART_TYPES:
        if any(part.get(key, 1) != 1 for key in WEIGHT_KEYS):
            raise BadChat("a part of a message has a weight; give that to a whole message")
        text = part.get("text", part.get("value"))
        if isinstance(text, str):
            return text
    raise BadChat(f"a message has the part {json.dumps(part)[:80]}; only text can be encoded")


def _check_message(message: Any) -> Message:
    if not isinstance(message, dict) or not isinstance(message.get("role"), str):
        is_sharegpt = isinstance(message, dict) and "from" in message
        remedy = "rename from and value to role and content, and gpt to assistant"
        shown = json.dumps(message)[:80]
        raise BadChat(f"the message {shown} has no role; {remedy if is_sharegpt else SHAPE}")
    content = message.get("content")
    if isinstance(content, list):
        message["content"] = "".join(_text_of_part(_without_nulls(part)) for part in content)
    elif not isinstance(content, str) and not (content is None and "tool_calls" in message):
        raise BadChat(f"the message {json.dumps(message)[:80]} has no text as content; {SHAPE}")
    if not isinstance(message.get("tool_calls", []), list):
        raise BadChat("a message's tool_calls are not a list; write them as one")
    if any(message.get(key, 1) not in (0, 1) for key in WEIGHT_KEYS):
        raise BadChat("a message has a weight besides 0 and 1, which labels cannot hold")
    reasoning = next((message[key] for key in REASONING_KEYS if key in message), None)
    if reasoning is not None:  # templates differ in the key that they read
        message = {"thinking": reasoning} | message | {"reasoning_content": reasoning}
    return dict(message)


def is_target(message: Message) -> bool:
    """Each trainer has its way to mark an assistant's message that is there only as context."""
    is_wanted = all(message.get(key, 1) for key in (*WEIGHT_KEYS, "train"))
    return message["role"] == "assistant" and is_wanted and not message.get("masked")


def find_doubts(messages: list[Message], text: str) -> Iterator[str]:
    """Warnings about a chat, given its rendered text. They are few, whatever the data is."""
    for message in messages:
        if message["role"] not in USUAL_ROLES:
            yield f"some messages have a role besides {', '.join(USUAL_ROLES)}, and are no targets"
        calls = message.get("tool_calls") or []
        names = [call["function"].get("name") for call in calls if _is_function_call(call)]
        if "function_call" in message or any(str(name) not in text for name in names):
            yield "the chat template leaves out some calls of tools; name one that renders them"


def _is_function_call(call: Any) -> bool:
    return isinstance(call, dict) and isinstance(call.get("function"), dict)


def read_messages(text: bytes) -> list[Message]:
    """A missing or empty list gives an empty one."""
    messages = _parse(text, "messages") if text.strip() else []
    if not isinstance(messages, list):
        raise BadChat(f"the messages are not a list; {SHAPE}")
    messages = [_check_message(_without_nulls(message)) for message in messages]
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
