"""Reads Mistral's Tekken JSON: tiktoken's BPE, after a block of special ids."""

import binascii
import functools
import re
from typing import Any, TypeVar

from kerastok.definition import AddedToken, DecodeByteLevel, Definition
from kerastok.formats.parts import with_marker_ids
from kerastok.formats.ranked import (
    byte_pair_model,
    byte_pair_splitter,
    check_size,
    start_or_end_template,
)
from kerastok.formats.wire import damaged

T = TypeVar("T")

_damaged = functools.partial(damaged, "Tekken file")

# Files up to version 7 may leave these out.
_EARLY_VERSIONS = re.compile("v[1-7]")
_EARLY_SPECIAL_TOKENS = (
    *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
    *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "[IMG]", "<pad>", "[IMG_BREAK]"),
    *("[IMG_END]", "[PREFIX]", "[MIDDLE]", "[SUFFIX]", "[SYSTEM_PROMPT]", "[/SYSTEM_PROMPT]"),
    "[TOOL_CONTENT]",
)


def looks_like(document: object) -> bool:
    """
    >>> looks_like({"config": {}, "vocab": []}), looks_like({"config": 0, "vocab": 1})
    (True, False)
    """
    return (
        isinstance(document, dict)
        and isinstance(document.get("config"), dict)
        and isinstance(document.get("vocab"), list)
    )


def read(document: object) -> Definition:
    """Takes the parsed JSON. The template puts "<s>" first."""
    config = _field(document, "config", dict)
    size = _field(config, "default_vocab_size", int)
    special_count = _field(config, "default_num_special_tokens", int)
    check_size(size)
    if not 0 <= special_count <= size:
        raise _damaged(f"it has {special_count} special tokens among {size} ids")

    tokens = _tokens(_field(document, "vocab", list), size - special_count)
    ids = _special_ids(_named_special_tokens(document), special_count)
    definition = Definition(
        byte_pair_model([None] * special_count + tokens),
        tuple(AddedToken(text, token_id, matched=False) for text, token_id in ids.items()),
        splitter=byte_pair_splitter(_field(config, "pattern", str)),
        template=start_or_end_template(ids.get("<s>")),
        decoder=(DecodeByteLevel(added_tokens_raw=True),),
    )
    return with_marker_ids(definition)


def _field(parent: object, name: str, kind: type[T]) -> T:
    value = parent.get(name) if isinstance(parent, dict) else None
    if type(value) is not kind:
        raise _damaged(f"{name!r} is missing or not of type {kind.__name__}")
    return value


def _ranked_texts(entries: list[Any], name: str) -> list[str]:
    for index, entry in enumerate(entries):
        if _field(entry, "rank", int) != index:
            raise _damaged(f"the token at position {index} has the rank {entry['rank']}")
    return [_field(entry, name, str) for entry in entries]


def _tokens(entries: list[Any], count: int) -> list[bytes | None]:
    """The first `count` tokens; the file lists more than its model uses."""
    if len(entries) < count:
        raise _damaged(f"'vocab' has {len(entries)} tokens, and its config needs {count}")
    tokens: list[bytes | None] = []
    for text in _ranked_texts(entries[:count], "token_bytes"):
        try:
            tokens.append(binascii.a2b_base64(text, strict_mode=True))
        except ValueError:
            raise _damaged(f"the token {text[:40]!r} is not valid base64") from None
    if len(set(tokens)) < count:
        raise _damaged("'vocab' has a token twice")
    return tokens


def _named_special_tokens(document: Any) -> list[str]:
    if document.get("special_tokens") is not None:
        return _ranked_texts(_field(document, "special_tokens", list), "token_str")
    version = _field(document["config"], "version", str)
    if not _EARLY_VERSIONS.fullmatch(version):
        raise _damaged(f"version {version[:40]!r} must list its 'special_tokens'")
    return list(_EARLY_SPECIAL_TOKENS)


def _special_ids(named: list[str], count: int) -> dict[str, int]:
    if len(named) > count:
        raise _damaged(f"it names {len(named)} special tokens, and its config allows {count}")
    texts = named + [f"<SPECIAL_{index}>" for index in range(len(named), count)]
    ids = {text: index for index, text in enumerate(texts)}
    if len(ids) < count:
        raise _damaged("it has a special token twice")
    return ids
