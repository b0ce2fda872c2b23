"""Checked access to parsed JSON, with errors that say where the bad value is."""

import reprlib
from collections.abc import Collection, Iterable
from typing import Any

from kerastok import limits
from kerastok.errors import TokenizerError

_REQUIRED: Any = object()
_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
    type(None): "null",
}


def wrong(where: str, expected: str, value: object) -> TokenizerError:
    return TokenizerError(f"{where} must be {expected}, not {reprlib.repr(value)}.")


def check(value: Any, where: str, *kinds: type) -> Any:
    """
    >>> check(True, "model.unk_id", int)
    Traceback (most recent call last):
    kerastok.errors.TokenizerError: model.unk_id must be a whole number, not True.
    """
    if type(value) not in kinds:
        raise wrong(where, " or ".join(_KINDS[kind] for kind in kinds), value)
    return value


def check_each(values: Collection[Any], where: str, *kinds: type) -> None:
    if not set(map(type, values)) <= set(kinds):
        for index, value in enumerate(values):
            check(value, f"{where}[{index}]", *kinds)


def check_id(value: Any, where: str) -> int:
    if not 0 <= check(value, where, int) < limits.MAX_VOCABULARY_SIZE:
        raise wrong(where, f"from 0 to the limit of {limits.MAX_VOCABULARY_SIZE - 1:,}", value)
    return value


def check_choice(value: Any, where: str, choices: Iterable[str]) -> Any:
    if check(value, where, str) not in choices:
        raise wrong(where, "one of " + ", ".join(map(repr, choices)), value)
    return value


def check_character(value: Any, where: str) -> str:
    if len(check(value, where, str)) != 1:
        raise wrong(where, "one character", value)
    return value


class Fields:
    """A JSON object. A field that is null counts as missing."""

    def __init__(self, values: Any, where: str = "") -> None:
        self.values: dict[str, Any] = check(values, where or "The JSON", dict)
        self.where = where

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def path(self, key: str) -> str:
        return f"{self.where}.{key}" if self.where else key

    def get(self, key: str, *kinds: type, default: Any = _REQUIRED) -> Any:
        if key in self:
            return check(self.values[key], self.path(key), *kinds)
        if default is _REQUIRED:
            raise TokenizerError(f"{self.path(key)} is missing.")
        return default

    def flag(self, key: str, default: Any = _REQUIRED) -> bool:
        return self.get(key, bool, default=default)

    def text(self, key: str, default: Any = _REQUIRED) -> str:
        return self.get(key, str, default=default)

    def id(self, key: str) -> int:
        return check_id(self.get(key, int), self.path(key))

    def character(self, key: str) -> str:
        return check_character(self.text(key), self.path(key))

    def choice(self, key: str, choices: Iterable[str], default: Any = _REQUIRED) -> Any:
        return check_choice(self.text(key, default), self.path(key), choices)

    def child(self, key: str, default: Any = _REQUIRED) -> "Fields":
        return Fields(self.get(key, dict, default=default), self.path(key))

    def children(self, key: str, default: Any = _REQUIRED) -> list["Fields"]:
        items = self.get(key, list, default=default)
        return [Fields(item, f"{self.path(key)}[{index}]") for index, item in enumerate(items)]
