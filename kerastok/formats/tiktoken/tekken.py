"""Reads Mistral's Tekken JSON: tiktoken's BPE, after a block of special ids."""

import binascii
import functools
import re
import reprlib
from typing import Any

from kerastok.definition import AddedToken, DecodeByteLevel, Definition
from kerastok.formats.fields import Fields, check_each
from kerastok.formats.files import damaged
from kerastok.formats.parts import start_or_end_template, with_marker_ids
from kerastok.formats.tiktoken import byte_pair_model, byte_pair_splitter
from kerastok.formats.vocabulary import check_size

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
    file = Fields(document)
    config = file.child("config")
    size = config.get("default_vocab_size", int)
    special_count = config.get("default_num_special_tokens", int)
    check_size(size)
    if not 0 <= special_count <= size:
        raise _damaged(f"it has {special_count} special tokens among {size} ids")

    tokens = _tokens(file.get("vocab", list), size - special_count)
    ids = _special_ids(_named_special_tokens(file), special_count)
    definition = Definition(
        byte_pair_model([None] * special_count + tokens),
        tuple(AddedToken(text, token_id, matched=False) for text, token_id in ids.items()),
        splitter=byte_pair_splitter(config.text("pattern")),
        template=start_or_end_template(ids.get("<s>")),
        decoder=(DecodeByteLevel(added_tokens_raw=True),),
    )
    return with_marker_ids(definition)


def _ranked_texts(entries: list[Any], where: str, key: str) -> list[str]:
    check_each(entries, where, dict)
    for index, entry in enumerate(entries):
        if entry.get("rank") != index:
            rank = reprlib.repr(entry.get("rank"))
            raise _damaged(f"in {where!r}, the token at position {index} has the rank {rank}")
    texts = [entry.get(key) for entry in entries]
    check_each(texts, f"The {key} of {where}", str)
    return texts


def _tokens(entries: list[Any], count: int) -> list[bytes | None]:
    """The first `count` tokens; the file lists more than its model uses."""
    if len(entries) < count:
        raise _damaged(f"'vocab' has {len(entries)} tokens, and its config needs {count}")
    tokens: list[bytes | None] = []
    for text in _ranked_texts(entries[:count], "vocab", "token_bytes"):
        try:
            tokens.append(binascii.a2b_base64(text, strict_mode=True))
        except ValueError:
            raise _damaged(f"the token {text[:40]!r} is not valid base64") from None
    if len(set(tokens)) < count:
        raise _damaged("'vocab' has a token twice")
    return tokens


def _named_special_tokens(file: Fields) -> list[str]:
    if "special_tokens" in file:
        return _ranked_texts(file.get("special_tokens", list), "special_tokens", "token_str")
    version = file.child("config").text("version")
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
