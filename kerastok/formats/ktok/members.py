"""Pairs of functions that write a value as JSON and read it back, strictly."""

import base64
import dataclasses
import itertools
import math
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.errors import TokenizerError
from kerastok.formats import fields


class Codec(NamedTuple):
    read: Callable[[Any, str], Any]  # takes the JSON value and where it is
    write: Callable[[Any], Any] = lambda value: value
    writes_default: bool = True


def choice(*names: str) -> Codec:
    return Codec(lambda value, where: fields.check_choice(value, where, names))


def optional(codec: Codec) -> Codec:
    return Codec(
        lambda value, where: None if value is None else codec.read(value, where),
        lambda value: None if value is None else codec.write(value),
    )


def sequence(codec: Codec, limit: int = limits.MAX_VOCABULARY_SIZE) -> Codec:
    def read(value: Any, where: str) -> tuple[Any, ...]:
        items = enumerate(_list(value, where, limit))
        return tuple(codec.read(item, f"{where}[{index}]") for index, item in items)

    return Codec(read, lambda values: [codec.write(value) for value in values])


def pair(first: Codec, second: Codec) -> Codec:
    def read(value: Any, where: str) -> tuple[Any, Any]:
        if len(fields.check(value, where, list)) != 2:
            raise fields.wrong(where, "a pair", value)
        return first.read(value[0], f"{where}[0]"), second.read(value[1], f"{where}[1]")

    return Codec(read, lambda value: [first.write(value[0]), second.write(value[1])])


def record(cls: Any, /, **members: Codec) -> Codec:
    """An object with these members. A missing one takes the dataclass's default."""
    required = [f.name for f in dataclasses.fields(cls) if f.default is dataclasses.MISSING]

    def read(value: Any, where: str) -> Any:
        for name in fields.check(value, where, dict):
            if name not in members:
                raise _unknown(f"{where} has the field", name)
        for name in required:
            if name not in value:
                raise TokenizerError(f"{where}.{name} is missing.")
        return cls(**{name: members[name].read(value[name], f"{where}.{name}") for name in value})

    def write(value: Any) -> dict[str, Any]:
        names = [
            field.name
            for field in dataclasses.fields(cls)
            if members[field.name].writes_default or getattr(value, field.name) != field.default
        ]
        return {name: members[name].write(getattr(value, name)) for name in sorted(names)}

    return Codec(read, write)


def later(codec: Codec) -> Codec:
    """A member that is left out while it has its default, so that older files keep their bytes."""
    return Codec(codec.read, codec.write, writes_default=False)


def union(**variants: tuple[type, dict[str, Codec]]) -> Codec:
    """A record whose member "type" names its variant."""
    records = {name: record(cls, **members) for name, (cls, members) in variants.items()}
    names = {cls: name for name, (cls, _) in variants.items()}

    def read(value: Any, where: str) -> Any:
        name = fields.Fields(value, where).text("type")
        if name not in records:
            raise _unknown(f"{where} has the type", name)
        return records[name].read({key: value[key] for key in value if key != "type"}, where)

    def write(value: Any) -> dict[str, Any]:
        name = names[type(value)]
        return {"type": name, **records[name].write(value)}

    return Codec(read, write)


def _unknown(what: str, name: str) -> TokenizerError:
    return TokenizerError(
        f"{what} {name[:40]!r}, which this kerastok doesn't know. "
        "If a newer one wrote it, upgrade kerastok."
    )


def _list(value: Any, where: str, limit: int) -> list[Any]:
    check_limit(f"The number of entries in {where}", len(fields.check(value, where, list)), limit)
    return value


def _read_count(value: Any, where: str) -> int:
    if not 0 <= fields.check(value, where, int) < 1 << 31:
        raise fields.wrong(where, "from 0 to 2**31 - 1", value)
    return value


def _read_number(value: Any, where: str) -> float:
    if not abs(fields.check(value, where, float, int)) <= sys.float_info.max:
        raise fields.wrong(where, "finite", value)
    return float(value)


def _read_bytes(value: Any, where: str) -> bytes:
    fields.check(value, where, str)
    try:
        return base64.b64decode(value, validate=True)
    except ValueError:
        raise fields.wrong(where, "base64", value) from None


def _write_bytes(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _read_tokens(value: Any, where: str) -> tuple[str | None, ...]:
    fields.check_each(_list(value, where, limits.MAX_VOCABULARY_SIZE), where, str, type(None))
    return tuple(value)


def _read_merges(value: Any, where: str) -> tuple[tuple[str, str], ...]:
    fields.check_each(_list(value, where, 2 * limits.MAX_MERGES), where, str)
    if len(value) % 2:
        raise fields.wrong(where, "an even number of tokens", value)
    return tuple(zip(value[::2], value[1::2], strict=True))


def _read_ranks(value: Any, where: str) -> tuple[int | None, ...]:
    fields.check_each(_list(value, where, limits.MAX_VOCABULARY_SIZE), where, int, type(None))
    for extreme in (min, max):
        _read_count(extreme(filter(None, value), default=0), f"Each of {where}")
    return tuple(value)


def _read_scores(value: Any, where: str) -> tuple[float | None, ...]:
    data = _read_bytes(value, where)
    check_limit(f"The number of entries in {where}", len(data) // 8, limits.MAX_VOCABULARY_SIZE)
    if len(data) % 8 or np.isinf(scores := np.frombuffer(data, "<f8")).any():
        raise fields.wrong(where, "finite 8-byte floats", value)
    return tuple([None if math.isnan(score) else score for score in scores.tolist()])


FLAG = Codec(lambda value, where: fields.check(value, where, bool), bool)
TEXT = Codec(lambda value, where: fields.check(value, where, str))
CHARACTER = Codec(fields.check_character)
ID = Codec(fields.check_id, int)
COUNT = Codec(_read_count, int)
NUMBER = Codec(_read_number, float)
BYTES = Codec(_read_bytes, _write_bytes)

# The long lists have their own codecs, which check in bulk.
TOKENS = Codec(_read_tokens)
MERGES = Codec(_read_merges, lambda merges: list(itertools.chain.from_iterable(merges)))
RANKS = Codec(_read_ranks)
SCORES = Codec(_read_scores, lambda scores: _write_bytes(np.array(scores, "<f8").tobytes()))
