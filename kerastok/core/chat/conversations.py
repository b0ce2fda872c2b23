"""Copies conversations, tools and variables as plain data, which is all that a template sees."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kerastok.core.chat.meter import size_of
from kerastok.core.inputs import describe

Message = dict[str, Any]

_SCALARS = frozenset({str, int, float, bool, type(None)})
_REASONING_KEYS = ("reasoning_content", "thinking", "reasoning")
_MESSAGE_SIZE = 64  # of the dict and its keys


class Opaque:
    """Stands for an object such as an image, whose methods a template must not reach."""

    def __init__(self, value: Any) -> None:
        self.kind = type(value).__name__

    def __repr__(self) -> str:
        raise TypeError(f"it writes a value of type {self.kind}. Pass that as a string")


def as_batch(conversations: Any) -> tuple[Any, bool]:
    """The conversations, and whether a batch was given and not a single one."""
    if not _is_list(conversations):
        raise _wrong_conversation(conversations)
    is_batch = not len(conversations) or _is_list(next(iter(conversations)))
    return conversations if is_batch else [conversations], is_batch


def plain_messages(conversation: Any) -> tuple[list[Message], int]:
    """The messages as `transformers` 5 gives them to a template, and about how long they are.

    >>> plain_messages([{"role": "user", "content": b"Hi", "tool_calls": None}])[0]
    [{'role': 'user', 'content': 'Hi'}]
    """
    if not _is_list(conversation):
        raise _wrong_conversation(conversation)
    messages, size = [], 0
    for given in conversation:
        fields = given if type(given) is dict else plain(given)
        if type(fields) is not dict:
            raise _wrong_conversation(given)
        message = {}
        for key, value in fields.items():
            if type(value) is str and type(key) is str:
                message[key] = value
                size += len(value)
            elif value is not None:
                message[plain(key)] = value = plain(value)
                size += size_of(value, {})
                if key == "content" and type(value) is Opaque:
                    raise TypeError(
                        "A message's content must be a string or a list of parts, not a value of "
                        f"type {value.kind}. Templates run in Python, so not inside dataset.map."
                    )
        for key in _REASONING_KEYS:
            if key in message:
                message = {"thinking": message[key], **message, "reasoning_content": message[key]}
                break
        messages.append(message)
    return messages, size + _MESSAGE_SIZE * len(messages)


def plain_tools(tools: Any) -> list[Any] | None:
    if tools is None:
        return None
    schemas = [plain(tool) for tool in tools] if _is_list(tools) else None
    if schemas is None or not all(type(schema) is dict for schema in schemas):
        raise TypeError(
            f"tools must be a list of JSON schemas, as dicts, but got {describe(tools)}. "
            "transformers.utils.get_json_schema makes one of a function."
        )
    return schemas


def plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {
            key if type(key) is str else plain(key): item if type(item) is str else plain(item)
            for key, item in value.items()
        }
    if isinstance(value, tuple):
        return tuple(map(plain, value))
    if _is_list(value):
        return list(map(plain, value))
    # A subclass, such as an enum, may have methods of its own.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if isinstance(value, np.bool_):
        return bool(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return plain(value.model_dump()) if hasattr(value, "model_dump") else Opaque(value)


def _is_list(value: Any) -> bool:
    """A table that is read with pandas has arrays of objects in place of lists."""
    if type(value) in (list, dict):
        return type(value) is list
    if isinstance(getattr(value, "dtype", None), np.dtypes.ObjectDType):
        return True
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def _wrong_conversation(found: Any) -> TypeError:
    return TypeError(
        'A conversation is a list of messages such as {"role": "user", "content": "Hi"}, and a '
        f"batch is a list of conversations, but got {describe(found)}."
    )
