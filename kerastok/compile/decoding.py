"""Runs the decoder over the vocabulary once, so that an engine only has to join texts."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np

from kerastok import definition as d
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.tables import ByteRepair, DecodeTables, IdFlag, Strings
from kerastok.definition.alphabet import unspell
from kerastok.errors import UnsupportedError

_MAX_GROWTH = 64
_BYTE_TOKEN = re.compile("<0x([0-9A-Fa-f]{2})>")
_CLEANUP = [
    *((" " + text, text) for text in [".", "?", "!", ","]),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    *((" " + text, text) for text in ["'s", "'ve", "'re"]),
]

_LETTERS = {
    d.DecodeReplace: "t",  # acts on each token alike
    d.DecodeStrip: "t",
    d.DecodeWordPiece: "e",  # treats the token at one edge differently
    d.DecodeSpaced: "e",
    d.DecodeMetaspace: "e",
    d.DecodeSuffix: "e",
    d.DecodeByteFallback: "b",
    d.DecodeByteLevel: "l",
    d.DecodeFuse: "f",
    d.DecodeSentencePiece: "p",
}
# Once tokens are joined, a table by token can only do "s": strip one leading character.
_SUPPORTED_ORDERS = re.compile("p|t*(et*)?[lb]?f*|t*b?f+sf*")


def decode_tables(definition: d.Definition) -> Callable[[], DecodeTables]:
    """Checks the decoder now, and gives a function that makes its tables when they are needed."""
    order, growth = "", 1
    for step in definition.decoder:
        strips_one = isinstance(step, d.DecodeStrip) and (step.start, step.stop) == (1, 0)
        order += "s" if strips_one and "f" in order else _LETTERS[type(step)]
        utf8("".join(field for field in vars(step).values() if isinstance(field, str)))
        if isinstance(step, d.DecodeReplace):
            growth *= len(step.new) + (not step.old) or 1
    check_limit("The factor by which the decoder could lengthen a token", growth, _MAX_GROWTH)
    if not _SUPPORTED_ORDERS.fullmatch(order):
        names = ", ".join(type(step).__name__.removeprefix("Decode") for step in definition.decoder)
        raise UnsupportedError(f"The decoder sequence {names} is not supported.")
    return partial(_tables, definition)


def _tables(definition: d.Definition) -> DecodeTables:
    tokens = list(definition.vocabulary())
    flags = np.array([IdFlag.UNUSED.value if token is None else 0 for token in tokens], np.int32)
    for added in definition.added_tokens:
        flags[added.id] |= IdFlag.SPECIAL * added.special
        tokens[added.id] = added.normalized_text or added.text
    texts = [token or "" for token in tokens]
    match definition.decoder:
        case [d.DecodeSentencePiece() as step]:
            return _sentencepiece_tables(step, texts, flags)
    return _chain_tables(definition, texts, flags)


def _chain_tables(definition: d.Definition, texts: list[str], flags: np.ndarray) -> DecodeTables:
    steps = list(definition.decoder)
    edges = texts
    while steps and _LETTERS[type(steps[0])] in "te":
        step = steps.pop(0)
        texts = [_apply(step, text, at_edge=False) for text in texts]
        edges = [_apply(step, text, at_edge=True) for text in edges]
    raw = {added.id for added in definition.added_tokens}
    middle, edge = (_to_bytes(steps[:1], tokens, raw, flags) for tokens in (texts, edges))
    for step in steps:
        if isinstance(step, d.DecodeStrip):
            flags |= np.array([IdFlag.TRANSPARENT.value * (not text) for text in middle], np.int32)
            edge = [text.removeprefix(step.content.encode()) for text in middle]
            if not step.content.isascii() and (flags & IdFlag.BYTE).any():
                raise UnsupportedError(f"Strip of {step.content!r} can't follow ByteFallback.")
    return DecodeTables(
        texts=Strings.of(middle),
        edge_texts=None if edge == middle else Strings.of(edge),
        edge_is_last=any(isinstance(step, d.DecodeSuffix) for step in definition.decoder),
        flags=flags,
        byte_repair=ByteRepair.WHOLE_RUN,
    )


def _apply(step: d.DecodeStep, text: str, at_edge: bool) -> str:
    match step:
        case d.DecodeReplace(old, new):
            return text.replace(old, new) if text else text
        case d.DecodeStrip(content, start, stop):
            text = text[min(start, len(text) - len(text.lstrip(content))) :]
            return text[: len(text) - min(stop, len(text) - len(text.rstrip(content)))]
        case d.DecodeWordPiece(prefix, cleanup, keeps_bare_prefix):
            if not at_edge:
                glued = text.startswith(prefix) and not (keeps_bare_prefix and text == prefix)
                text = text.removeprefix(prefix) if glued else " " + text
            for old, new in _CLEANUP if cleanup else []:
                text = text.replace(old, new)
        case d.DecodeSpaced() if not at_edge:
            return " " + text
        case d.DecodeMetaspace(replacement, strip_first):
            return text.replace(replacement, "" if at_edge and strip_first else " ")
        case d.DecodeSuffix(suffix):
            return text.replace(suffix, "" if at_edge else " ")
    return text


def _to_bytes(
    steps: list[d.DecodeStep], texts: list[str], added: set[int], flags: np.ndarray
) -> list[bytes]:
    """Each text's bytes, by the step (if any) that reads them. Sets the BYTE flags."""
    encoded = list(map(str.encode, texts))
    match steps:
        case [d.DecodeByteLevel(added_tokens_raw)]:
            for index, text in enumerate(texts):
                if not (added_tokens_raw and index in added):
                    encoded[index] = unspell(text) or encoded[index]
        case [d.DecodeByteFallback()]:
            for index, text in enumerate(texts):
                if byte := _BYTE_TOKEN.fullmatch(text):
                    encoded[index] = bytes.fromhex(byte[1])
                    flags[index] |= IdFlag.BYTE
    return encoded


def _sentencepiece_tables(
    step: d.DecodeSentencePiece, pieces: list[str], flags: np.ndarray
) -> DecodeTables:
    surfaces = dict(step.surfaces)
    byte_step: list[d.DecodeStep] = [d.DecodeByteFallback()] if step.byte_fallback else []

    def written(strip: bool) -> list[bytes]:
        texts = [(p.removeprefix("▁") if strip else p).replace("▁", " ") for p in pieces]
        encoded = _to_bytes(byte_step, pieces, set(), flags)
        return [
            encoded[index] if flags[index] & IdFlag.BYTE else utf8(surfaces.get(index, text))
            for index, text in enumerate(texts)
        ]

    middle = written(strip=False)
    edge = written(strip=step.strip_first or step.strip_while_empty)
    silent = edge if step.strip_while_empty else middle
    flags |= np.array([IdFlag.TRANSPARENT.value * (not text) for text in silent], np.int32)
    return DecodeTables(Strings.of(middle), Strings.of(edge), False, flags, ByteRepair.EACH_BYTE)
