"""Tells a single file's format from its content."""

import re
from typing import Any

from kerastok.definition import Definition, Vocabulary
from kerastok.errors import TokenizerError
from kerastok.formats import (
    families,
    files,
    huggingface,
    kitoken,
    ktok,
    sentencepiece,
    tiktoken,
    vocabulary,
)
from kerastok.formats.fields import Fields
from kerastok.formats.tiktoken import tekken

_KNOWN = (
    "kerastok reads tokenizer.json, SentencePiece, tiktoken, Tekken, kitoken and .ktok files, "
    "and a vocab.txt that has the token [UNK]."
)
_SETTINGS = {"tokenizer_class", "model_type", "model_max_length", "unk_token"}
_USE_FOLDER = "Give the folder that holds it."


def read_file(path: files.FilePath, **options: Any) -> Definition:
    with files.naming(path):
        data = files.read_file(path)
        try:
            return read(data, **options)
        except _UnknownFormatError:
            if str(path).lower().endswith(".ktok"):
                return ktok.from_bytes(data)  # says what is wrong with it
            raise


def read(data: bytes, **options: Any) -> Definition:
    if len(data) < len(b"[UNK]"):
        raise TokenizerError(
            f"The data is too short for a tokenizer: {len(data)} bytes. Copy or download it again."
        )
    for binary, read_binary in [
        (ktok, ktok.from_bytes),
        (kitoken, kitoken.read),
        (sentencepiece, sentencepiece.read),
    ]:
        if binary.looks_like(data):
            check_options(options)
            return read_binary(data)
    if files.starts_as_json(data):
        definition = _read_json(huggingface.parse(data))
        check_options(options)
        return definition
    if tiktoken.looks_like(data):
        return tiktoken.read(data, **check_options(options, "pattern", "special_tokens"))
    if re.search(rb"(^|[\r\n]|\xef\xbb\xbf)\[UNK\][ \t]*([\r\n]|$)", data):
        tokens = vocabulary.parse_vocabulary(data)
        return _bare_word_piece(tokens, **check_options(options, "lowercase"))
    files.refuse_wide_text(data)
    raise _explain(data)


def tokenizer_json(path: files.FilePath) -> Fields | None:
    """The file parsed, if it is a Hugging Face tokenizer.json."""
    with files.naming(path):
        data = files.read_file(path)
        value = huggingface.parse(data) if files.starts_as_json(data) else None
    return Fields(value) if huggingface.looks_like(value) else None


def check_options(options: dict[str, Any], *allowed: str) -> dict[str, Any]:
    given = {name: value for name, value in options.items() if value is not None}
    for name in given:
        if name not in allowed:
            raise TokenizerError(
                f"This tokenizer takes no option {name!r}. `pattern` and `special_tokens` are for "
                "a .tiktoken file, and `lowercase` is for a vocab.txt."
            )
    return given


def _bare_word_piece(tokens: Vocabulary, lowercase: bool | None = None) -> Definition:
    """BERT, if the vocabulary has its special tokens."""
    if lowercase is None:
        lowercase = families.is_uncased(tokens)
    if set(families.BERT_TOKENS) <= set(tokens):
        return families.bert_definition(tokens, lowercase=lowercase)
    return families.word_piece_definition(tokens, lowercase=lowercase, strip_accents=lowercase)


def _read_json(value: Any) -> Definition:
    if huggingface.looks_like(value):
        return huggingface.read(Fields(value))
    if tekken.looks_like(value):
        return tekken.read(value)
    if isinstance(value, dict) and value.keys() & _SETTINGS:
        raise TokenizerError(f"This holds settings, but no vocabulary. {_USE_FOLDER}")
    if isinstance(value, dict) and value and set(map(type, value.values())) == {int}:
        raise TokenizerError(f"This is a vocabulary without its merges. {_USE_FOLDER}")
    raise _UnknownFormatError(f"This JSON is in no known format. {_KNOWN}")


def _explain(data: bytes) -> TokenizerError:
    if b"#version:" in data[:16]:
        return TokenizerError(f"These are merges without their vocabulary. {_USE_FOLDER}")
    return _UnknownFormatError(
        f"The data is in no known format; it starts with {data[:12]!r}. {_KNOWN}"
    )


class _UnknownFormatError(TokenizerError):
    pass
