"""Translates kitoken's three models, where ours give the same ids."""

import re

import numpy as np

from kerastok.definition import BPE, Unigram, Vocabulary, WordPiece
from kerastok.definition.alphabet import UTF8_BYTES, spell
from kerastok.formats.files import damaged
from kerastok.formats.kitoken.wire import KIND, Kit, unsupported
from kerastok.formats.parts import check_merges_start_from_tokens
from kerastok.formats.vocabulary import check_size

_BYTE_NAME = re.compile(rb"<0x[0-9A-Fa-f]{2}>")
# Scores that are multiples of this add up without rounding, in kitoken's order and in ours.
_SCORE_STEP = 2.0**-28


def tokens_by_id(kit: Kit) -> list[bytes | None]:
    listed = kit.model.fields[0]
    ids = [token_id for token_id, _ in listed] + [kit.unknown.id if kit.unknown else 0]
    size = max(ids) + 1
    check_size(size)
    tokens: list[bytes | None] = [None] * size
    for token_id, token in listed:
        tokens[token_id] = token
    if not listed or len(set(tokens) - {None}) < len(listed):
        raise damaged(KIND, "its vocabulary is empty, or has a token or an id twice")
    return tokens


def over_bytes(kit: Kit, tokens: list[bytes | None]) -> BPE:
    if missing := _missing_bytes(tokens):
        raise unsupported(f"BytePair model that has no token for the byte 0x{missing[0]:02X}")
    vocabulary = tuple([None if token is None else spell(token) for token in tokens])
    return BPE(vocabulary, ranks=_ranks(kit, len(tokens)), whole_words=True)


def over_characters(kit: Kit, tokens: list[bytes | None], fuse_unknown: bool) -> BPE:
    byte_fallback = kit.first_fallback == "Bytes"
    if byte_fallback and (missing := _missing_bytes(tokens)):
        raise unsupported(f"Bytes fallback with no token for the byte 0x{missing[0]:02X}")
    vocabulary = _texts(tokens, byte_fallback)
    ranks = list(_ranks(kit, len(tokens)))
    for index, token in enumerate(tokens):
        if token and len(token) == 1 and not token.isascii():
            ranks[index] = None
    texts = {
        text for text, rank in zip(vocabulary, ranks, strict=True) if text and rank is not None
    }
    check_merges_start_from_tokens(texts, texts)
    return BPE(
        vocabulary,
        ranks=tuple(ranks),
        unknown_id=None if byte_fallback else _unknown_id(kit),
        fuse_unknown=fuse_unknown,
        byte_fallback=byte_fallback,
        whole_words=True,
    )


def unigram(kit: Kit, tokens: list[bytes | None], fuse_unknown: bool) -> Unigram:
    listed, scores = kit.model.fields
    if len(scores) != len(listed) or not np.isfinite(scores).all():
        raise damaged(KIND, "its tokens don't have one finite score each")
    unknown_id = _unknown_id(kit)
    if not fuse_unknown:
        raise unsupported("Unigram model that doesn't collapse unknown tokens")
    if (np.array(scores) % _SCORE_STEP).any():
        raise unsupported("rounding of Unigram scores that are nearly 0")
    vocabulary = _texts(tokens, byte_fallback=False)
    # kitoken has no score for the unknown token, so it must never compete with another.
    if partial := set("".join(filter(None, vocabulary))).difference(vocabulary):
        raise unsupported(f"Unigram model that has {min(partial)!r} only inside longer tokens")
    by_id = {token_id: score for (token_id, _), score in zip(listed, scores, strict=True)}
    return Unigram(vocabulary, tuple(map(by_id.get, range(len(tokens)))), unknown_id, 0.0)


def word_piece(kit: Kit, tokens: list[bytes | None]) -> WordPiece:
    longest = kit.model.fields[1] or None
    return WordPiece(_texts(tokens, byte_fallback=False), _unknown_id(kit), "##", longest)


def _missing_bytes(tokens: list[bytes | None]) -> list[int]:
    present = set(tokens)
    return [byte for byte in UTF8_BYTES if bytes([byte]) not in present]


def _ranks(kit: Kit, size: int) -> tuple[int | None, ...]:
    ranks = {token_id: rank for rank, (token_id, _) in enumerate(kit.model.fields[0])}
    return tuple(map(ranks.get, range(size)))


def _unknown_id(kit: Kit) -> int:
    if kit.first_fallback != "Unknown" or kit.unknown is None:
        raise unsupported(f"{kit.model.name} model with the fallback {kit.first_fallback}")
    return kit.unknown.id


def _texts(tokens: list[bytes | None], byte_fallback: bool) -> Vocabulary:
    def text(token: bytes) -> str:
        if byte_fallback and _BYTE_NAME.fullmatch(token):
            raise unsupported(f"Bytes fallback beside the token {token.decode()!r}")
        try:
            return token.decode()
        except UnicodeDecodeError:
            if byte_fallback and len(token) == 1:
                return f"<0x{token[0]:02X}>"
            raise unsupported(f"token {token[:40]!r}, which holds part of a character") from None

    return tuple([None if token is None else text(token) for token in tokens])
