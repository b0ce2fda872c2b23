"""Reads .tiktoken files: on each line, a token in base64 and its rank."""

import binascii
import codecs
import hashlib
import re
from collections.abc import Mapping, Sequence

from kerastok.definition import (
    BPE,
    AddedToken,
    ByteLevel,
    DecodeByteLevel,
    Definition,
    Pattern,
    Split,
    Step,
)
from kerastok.definition.alphabet import spell
from kerastok.errors import TokenizerError
from kerastok.formats.files import damaged
from kerastok.formats.parts import start_or_end_template, with_marker_ids
from kerastok.formats.tiktoken.encodings import ENCODINGS, Encoding
from kerastok.formats.vocabulary import check_size

_KIND = ".tiktoken file"
# Whisper's vocabulary writes an empty token as "=".
_ENTRY = rb"(?:[A-Za-z0-9+/]++={0,2}+|=)[ \t]++\d{1,9}+[ \t]*+"
_FIRST_LINES = re.compile(rb"(?:\s*+" + _ENTRY + rb"[\r\n]){2}")
_BAD_LINE = re.compile(rb"^(?![ \t]*+(?:" + _ENTRY + rb")?$).*", re.MULTILINE)


def looks_like(data: bytes) -> bool:
    r"""
    >>> looks_like(b"IQ== 0\nIg== 1\n"), looks_like(b"t e\nte a\n")
    (True, False)
    """
    lines = _FIRST_LINES.match(data[:4096].removeprefix(codecs.BOM_UTF8))
    # A merges.txt may start with "1 0", but its first words are not whole groups of base64.
    return lines is not None and all(len(token) % 4 == 0 for token in lines[0].split()[::2])


def read(
    data: bytes, *, pattern: str | None = None, special_tokens: Mapping[str, int] | None = None
) -> Definition:
    """`pattern` and `special_tokens` are tiktoken's; they replace those of a known encoding.

    There is no template, unless "<|begin_of_text|>" is a special token, as in Llama 3.
    """
    encoded, ranks = _columns(data)
    tokens = _tokens_by_rank(encoded, ranks)
    known = _recognise(encoded, ranks)
    if pattern is None:
        if known is None:
            names = ", ".join(encoding.name for encoding in ENCODINGS.values())
            raise TokenizerError(
                f"This .tiktoken file of {len(tokens):,} ranks is not a complete copy of a known "
                f"encoding ({names}), and the format doesn't store how to split text. Pass the "
                "model's pattern= and special_tokens=, as you would to tiktoken.Encoding."
            )
        pattern = known.pattern
    if not isinstance(pattern, str):
        raise TokenizerError(f"pattern must be a string, not {type(pattern).__name__}.")
    if special_tokens is None:
        special_tokens = known.special_tokens if known else {}
    definition = Definition(
        byte_pair_model(tokens),
        _added_tokens(special_tokens, tokens),
        splitter=byte_pair_splitter(pattern),
        template=start_or_end_template(special_tokens.get("<|begin_of_text|>")),
        decoder=(DecodeByteLevel(added_tokens_raw=True),),
    )
    return with_marker_ids(definition)


def _columns(data: bytes) -> tuple[list[bytes], list[bytes]]:
    lines = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_size(lines.count(b"\n"))
    if bad := _BAD_LINE.search(lines):
        number = lines.count(b"\n", 0, bad.start()) + 1
        raise TokenizerError(
            f"Line {number} of the .tiktoken file is {bad[0][:40]!r}. Each line must be a token "
            "in base64, a space and a rank."
        )
    fields = lines.split()
    return fields[::2], fields[1::2]


def _recognise(encoded: list[bytes], ranks: list[bytes]) -> Encoding | None:
    published = b"\n".join(map(b" ".join, zip(encoded, ranks, strict=True))) + b"\n"
    return ENCODINGS.get(hashlib.sha256(published).hexdigest())


def _tokens_by_rank(encoded: list[bytes], ranks: list[bytes]) -> list[bytes | None]:
    try:
        decoded = list(map(binascii.a2b_base64, encoded))
    except binascii.Error:
        token = next(token for token in encoded if len(token) % 4 and token != b"=")
        raise damaged(_KIND, f"the token {token[:40]!r} is not valid base64") from None
    ids = list(map(int, ranks))
    size = max(ids, default=-1) + 1
    check_size(size)
    tokens: list[bytes | None] = [None] * size
    # A repeated token takes its last rank, as in tiktoken.
    for data, index in dict(zip(decoded, ids, strict=True)).items():
        if tokens[index] is not None:
            raise damaged(_KIND, f"two tokens have rank {index}")
        tokens[index] = data
    return tokens


def _added_tokens(
    special_tokens: Mapping[str, int], tokens: list[bytes | None]
) -> tuple[AddedToken, ...]:
    if not isinstance(special_tokens, Mapping):
        raise TokenizerError(
            "special_tokens must map texts to ids, such as {'<|endoftext|>': 50256}, but is a "
            f"{type(special_tokens).__name__}."
        )
    added: dict[int, AddedToken] = {}
    for text, token_id in special_tokens.items():
        if not (isinstance(text, str) and text and type(token_id) is int and token_id >= 0):
            raise TokenizerError(
                f"special_tokens must map texts to ids from 0 up, but has {text!r}: {token_id!r}."
            )
        check_size(token_id + 1)
        if token_id < len(tokens) and tokens[token_id] is not None:
            raise TokenizerError(
                f"The special token {text!r} has the id {token_id}, which the file gives to "
                f"{tokens[token_id]!r}. The first id after the file's is {len(tokens)}."
            )
        # o200k_harmony has two names for one id.
        added.setdefault(token_id, AddedToken(text, token_id, matched=False))
    return tuple(added.values())


def byte_pair_model(tokens: Sequence[bytes | None]) -> BPE:
    """tiktoken's BPE, where a token's index is both its id and its rank."""
    present = set(tokens)
    for byte in range(256):
        if bytes([byte]) not in present:
            raise TokenizerError(
                f"The vocabulary has no token for the byte 0x{byte:02X}, so it can't encode every "
                "text. Check that the file is complete."
            )
    text = spell(b"".join(filter(None, tokens)))  # one call, as there may be 200,000 tokens
    end = 0
    return BPE(
        tuple([None if t is None else text[end : (end := end + len(t))] for t in tokens]),
        ranks=tuple([rank if token else None for rank, token in enumerate(tokens)]),
        whole_words=True,
    )


def byte_pair_splitter(pattern: str) -> tuple[Step, ...]:
    """tiktoken's words: the pattern's matches, without the text between them."""
    return Split(Pattern(pattern, "rust"), "removed", invert=True), ByteLevel(use_regex=False)
