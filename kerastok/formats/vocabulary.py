"""Vocabularies and merges from lists, dicts and files."""

import itertools
import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.definition import Vocabulary
from kerastok.errors import TokenizerError
from kerastok.formats import files
from kerastok.formats.fields import check, check_each, check_id, wrong

Merges = tuple[tuple[str, str], ...]
VocabularySource = files.FilePath | Mapping[str, int] | Iterable[str | None]
MergesSource = files.FilePath | Iterable[str] | Iterable[Sequence[str]]

# Unicode's White_Space, which `tokenizers` takes off a line's end. str.rstrip() takes more.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_SWAPPED = "Are the vocabulary and the merges swapped?"


def read_vocabulary(source: VocabularySource) -> Vocabulary:
    """The tokens in order of id, from a list, a dict, a JSON file or a file of lines.

    >>> read_vocabulary({"tea": 0, "cup": 2})
    ('tea', None, 'cup')
    """
    if isinstance(source, str | os.PathLike):
        with files.naming(source):
            return parse_vocabulary(files.read_file(source), os.fspath(source).endswith(".json"))
    if isinstance(source, Mapping):
        return from_ids({_text(token): _integer(token, id) for token, id in source.items()})
    if isinstance(source, bytes | set | frozenset) or not isinstance(source, Iterable):
        raise TypeError(
            "The vocabulary must be a list of tokens, a dict from token to id, or a path, "
            f"not {type(source).__name__}."
        )
    return _from_list([None if token is None else _text(token) for token in source])


def parse_vocabulary(data: bytes, is_json: bool = False) -> Vocabulary:
    if is_json or files.starts_as_json(data):
        value = files.parse_json(data)
        if isinstance(value, list):
            check_each(value, "vocabulary", str)
            return _from_list(value)
        check(value, "vocabulary", dict)
        if isinstance(value.get("model"), dict):
            raise TokenizerError("This is a whole tokenizer.json. Open it with kerastok.load.")
        return from_ids(value)
    return _from_list([line.rstrip(_WHITESPACE) or line for line in files.lines(data)])


def from_ids(ids: dict[str, Any], where: str = "vocabulary") -> Vocabulary:
    values = ids.values()
    if not ids:
        raise TokenizerError("The vocabulary is empty.")
    are_numbers = set(map(type, values)) == {int}
    if (
        are_numbers
        and len(ids) <= limits.MAX_VOCABULARY_SIZE
        and list(values) == list(range(len(ids)))
    ):
        return tuple(ids)
    if not are_numbers or min(values) < 0 or max(values) >= limits.MAX_VOCABULARY_SIZE:
        for token, id in ids.items():
            check_id(id, f"{where}[{token[:40]!r}]")
    tokens: list[str | None] = [None] * (max(values) + 1)
    for token, id in ids.items():
        if tokens[id] is not None:
            raise TokenizerError(
                f"The tokens {tokens[id]!r} and {token!r} both have the id {id}. Give each its own."
            )
        tokens[id] = token
    return tuple(tokens)


def check_size(size: int) -> None:
    if size > limits.MAX_VOCABULARY_SIZE:
        raise TokenizerError(
            f"The vocabulary has {size:,} ids or more, "
            f"and the limit is {limits.MAX_VOCABULARY_SIZE:,}."
        )


def token_ids(vocabulary: Vocabulary) -> dict[str, int]:
    """A repeated token takes its last id."""
    return {token: id for id, token in enumerate(vocabulary) if token is not None}


def token_list(tokens: Iterable[str] | None, argument: str) -> list[str]:
    if isinstance(tokens, str):
        raise TypeError(f"`{argument}` must be a list of tokens, such as [{tokens!r}].")
    return [] if tokens is None else list(map(_text, tokens))


def _from_list(tokens: list[str | None]) -> Vocabulary:
    if not tokens:
        raise TokenizerError("The vocabulary is empty.")
    check_limit("The number of tokens", len(tokens), limits.MAX_VOCABULARY_SIZE)
    if _are_merges(tokens[:100]):
        raise TokenizerError(f"The vocabulary's entries are merges, not tokens. {_SWAPPED}")
    return tuple(tokens)


def _are_merges(entries: list[str | None]) -> bool:
    if (entries[0] or "").startswith("#version:"):
        return True
    return all(entry and entry.strip(" ").count(" ") == 1 for entry in entries)


def _text(token: object) -> str:
    try:
        if isinstance(token, bytes):
            return token.decode()
        if isinstance(token, str):
            return token.encode().decode()  # drops subclasses, and finds lone surrogates
    except UnicodeError:
        raise wrong("A token", "well-formed UTF-8", token) from None
    hint = f" {_SWAPPED}" if isinstance(token, tuple | list) else ""
    raise TokenizerError(f"{wrong('A token', 'a string', token)}{hint}")


def _integer(token: object, id: Any) -> int:
    try:
        return operator.index(id)
    except TypeError:
        raise wrong(f"The id of {token!r}", "a whole number", id) from None


def read_merges(source: MergesSource) -> Merges:
    """The merges in order, from a file or a list of "left right" strings or of pairs.

    >>> read_merges(["#version: 0.2", "# #", ("t", "ea")])
    (('#', '#'), ('t', 'ea'))
    """
    if isinstance(source, str | os.PathLike):
        with files.naming(source):
            return parse_merges(files.read_file(source))
    if isinstance(source, Mapping):
        raise TokenizerError(f"The merges must be a list or a path, not a dict. {_SWAPPED}")
    if isinstance(source, bytes | set | frozenset) or not isinstance(source, Iterable):
        raise TypeError(f"The merges must be a list or a path, not {type(source).__name__}.")
    return _from_lines(
        " ".join(map(_text, entry)) if isinstance(entry, tuple | list) else _text(entry)
        for entry in source
    )


def parse_merges(data: bytes) -> Merges:
    if files.starts_as_json(data) and b'":' in data[:200]:
        raise TokenizerError(f"This is JSON, not lines of merges. {_SWAPPED}")
    if not (lines := files.lines(data)):
        raise TokenizerError("The file of merges is empty. Copy or download it again.")
    return _from_lines(lines)


def _from_lines(lines: Iterable[str]) -> Merges:
    merges: list[tuple[str, str]] = []
    for number, line in enumerate(lines, 1):
        parts = line.strip(" \t\r\n").split(" ")
        if parts == [""] or line.startswith("#version"):
            continue
        if len(parts) != 2:
            error = wrong(f"Line {number} of the merges", "two tokens with a space between", line)
            raise TokenizerError(str(error) if merges else f"{error} {_SWAPPED}")
        merges.append((parts[0], parts[1]))
        check_limit("The number of merges", len(merges), limits.MAX_MERGES)
    return tuple(merges)


def merges_from_json(entries: list[Any], where: str) -> list[list[str]]:
    """Reads a list of pairs, or the older list of "left right" strings."""
    check_limit("The number of merges", len(entries), limits.MAX_MERGES)
    if entries and isinstance(entries[0], str):
        check_each(entries, where, str)
        entries = [line.split(" ") for line in entries if not line.startswith("#version")]
    else:
        check_each(entries, where, list)
        check_each(list(itertools.chain.from_iterable(entries)), f"A token of {where}", str)
    if set(map(len, entries)) - {2}:
        index = next(index for index, merge in enumerate(entries) if len(merge) != 2)
        raise wrong(f"{where}[{index}]", "two tokens", entries[index])
    return entries
