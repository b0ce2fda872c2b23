"""Tables for finding added tokens in text, and for trimming spaces off token spans."""

from functools import cache

import numpy as np

from kerastok.compile.tables import (
    CharacterKind,
    CodePointTable,
    MatchTokens,
    Strings,
    TokenFlag,
    Trim,
)
from kerastok.compile.unicode import character_set
from kerastok.definition import AddedToken, Definition
from kerastok.definition.alphabet import spell
from kerastok.errors import UnsupportedError


def match_tokens(
    tokens: list[tuple[str, AddedToken]], split_special_tokens: bool
) -> tuple[MatchTokens, ...]:
    """The step, if any is needed, that finds each token by the text beside it."""
    by_text = dict(tokens)
    if all(split_special_tokens and token.special for token in by_text.values()):
        return ()
    for text, token in tokens:
        if not text:
            raise UnsupportedError(f"The added token {token.text!r} is empty once normalized.")
        if by_text[text].id != token.id:
            raise UnsupportedError(
                f"The added tokens {token.text!r} and {by_text[text].text!r} match the same text."
            )
    _check_rstrip(by_text)
    has_flags = [
        (token.lstrip, token.rstrip, token.single_word, split_special_tokens and token.special)
        for token in by_text.values()
    ]
    bits = [TokenFlag.LSTRIP, TokenFlag.RSTRIP, TokenFlag.SINGLE_WORD, TokenFlag.IGNORED]
    flags = np.array(has_flags, np.int32) @ np.array(bits, np.int32)
    ids = np.array([token.id for token in by_text.values()], np.int32)
    texts = Strings.of([text.encode() for text in by_text])
    return (MatchTokens(texts, ids, flags, _character_kinds()),)


def _check_rstrip(by_text: dict[str, AddedToken]) -> None:
    # `tokenizers` would give that whitespace to both tokens, and may then repeat text.
    whitespace = character_set("whitespace")
    swallowing = next((text for text, token in by_text.items() if token.rstrip), None)
    spaced = next((text for text in by_text if whitespace[ord(text[0])]), None)
    if swallowing and spaced:
        raise UnsupportedError(
            f"The added token {swallowing!r} has rstrip, and {spaced!r} starts with whitespace."
        )


@cache
def _character_kinds() -> CodePointTable:
    return CodePointTable.from_dense(
        character_set("whitespace") * np.int8(CharacterKind.WHITESPACE)
        + character_set("word") * np.int8(CharacterKind.WORD)
    )


def trim_tables(definition: Definition) -> Trim | None:
    if not definition.template.trim_offsets:
        return None
    spaces = spell(b" ") + "".join(map(chr, np.flatnonzero(character_set("whitespace"))))
    tokens = [token or "" for token in definition.vocabulary()]
    for added in definition.added_tokens:
        tokens[added.id] = added.normalized_text or added.text
    lefts = np.array([len(token) - len(token.lstrip(spaces)) for token in tokens], np.int32)
    rights = np.array([len(token) - len(token.rstrip(spaces)) for token in tokens], np.int32)
    return Trim(lefts, rights, definition.template.trim_keeps_prefix)
