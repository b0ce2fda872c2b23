"""Reads SentencePiece .model files, Unigram and BPE."""

import re

import numpy as np

from kerastok.definition import (
    BPE,
    AddedToken,
    DecodeSentencePiece,
    Definition,
    Pattern,
    Precompiled,
    Prepend,
    Replace,
    Step,
    Unigram,
    Vocabulary,
)
from kerastok.formats.files import damaged
from kerastok.formats.parts import (
    check_merges_start_from_tokens,
    start_or_end_template,
    with_marker_ids,
)
from kerastok.formats.sentencepiece.proto import (
    KIND,
    ModelProto,
    ModelType,
    PieceType,
    parse,
    unsupported,
)
from kerastok.limits import MAX_TOKEN_BYTES

_UNKNOWN_PENALTY = 10
# A piece's key and size, then its text's key and size. A size takes seven bits from each byte.
_FIRST_PIECE = re.compile(rb"\n[\x80-\xff]?[\x03-\x7f]\n([\x80-\xff]?[\x00-\x7f])")


def looks_like(data: bytes) -> bool:
    r"""Whether `data` starts with a piece: a text, then a score or a type.

    >>> looks_like(b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02"), looks_like(b"\n{\n  }")
    (True, False)
    """
    if not (start := _FIRST_PIECE.match(data)):
        return False
    end = start.end() + sum((byte & 0x7F) << 7 * place for place, byte in enumerate(start[1]))
    return data[end : end + 1] in (b"\x15", b"\x18")


def read(data: bytes) -> Definition:
    """The template puts the start token first or, in a model with none, the end token last."""
    proto = parse(data)
    _refuse_unsupported(proto)
    controls = {proto.pieces[index]: index for index in proto.ids[PieceType.CONTROL]}
    start, end = controls.get(proto.start_piece), controls.get(proto.end_piece)
    user_symbols = tuple(proto.pieces[index] for index in proto.ids[PieceType.USER_DEFINED])
    definition = Definition(
        _unigram(proto) if proto.model_type == ModelType.UNIGRAM else _byte_pairs(proto),
        _added_tokens(proto),
        _normalizer(proto, user_symbols),
        template=start_or_end_template(start, end),
        decoder=(_decoder(proto),),
    )
    return with_marker_ids(definition, start, end, controls.get(proto.pad_piece))


def _refuse_unsupported(proto: ModelProto) -> None:
    if proto.whitespace_as_suffix and proto.add_dummy_prefix:
        raise unsupported("both treat_whitespace_as_suffix and add_dummy_prefix")
    if proto.has_denormalizer:
        raise unsupported("denormalization rules (denormalization_rule_tsv)")


def _vocabulary(proto: ModelProto) -> Vocabulary:
    """Leaves out the pieces that text never gives, even if they are one character."""
    vocabulary: list[str | None] = list(proto.pieces)
    for index in (
        proto.ids[PieceType.UNKNOWN] + proto.ids[PieceType.CONTROL] + proto.ids[PieceType.UNUSED]
    ):
        vocabulary[index] = None
    return tuple(vocabulary)


def _added_tokens(proto: ModelProto) -> tuple[AddedToken, ...]:
    pieces = proto.pieces
    reserved = proto.ids[PieceType.UNKNOWN] + proto.ids[PieceType.CONTROL]
    tokens = [AddedToken(pieces[index], index, matched=False) for index in reserved]
    for index in proto.ids[PieceType.UNUSED]:
        tokens.append(AddedToken(pieces[index], index, special=False, matched=False))
    if proto.model_type == ModelType.BPE:  # Unigram gives user-defined symbols a high score instead
        for index in proto.ids[PieceType.USER_DEFINED]:
            symbol = pieces[index]
            tokens.append(AddedToken(symbol, index, special=False, normalized_text=symbol))
    return tuple(sorted(tokens, key=lambda token: token.id))


def _unigram(proto: ModelProto) -> Unigram:
    if not proto.ids[PieceType.NORMAL]:
        raise damaged(KIND, "it has no normal piece")
    scores: list[float | None] = list(proto.scores)
    for kind in PieceType.UNKNOWN, PieceType.CONTROL, PieceType.UNUSED, PieceType.BYTE:
        for index in proto.ids[kind]:
            scores[index] = None
    for index in proto.ids[PieceType.USER_DEFINED]:
        scores[index] = float(np.float32(0.1 * (len(proto.pieces[index].encode()) - 1)))
    lowest = min(map(proto.scores.__getitem__, proto.ids[PieceType.NORMAL]))
    return Unigram(
        _vocabulary(proto),
        tuple(scores),
        unknown_id=proto.ids[PieceType.UNKNOWN][0],
        unknown_score=float(np.float32(lowest - _UNKNOWN_PENALTY)),
        byte_fallback=proto.byte_fallback,
        precision="float32",
    )


def _byte_pairs(proto: ModelProto) -> BPE:
    normal = proto.ids[PieceType.NORMAL]
    tokens = {proto.pieces[index] for index in normal}
    user_symbols = {proto.pieces[index] for index in proto.ids[PieceType.USER_DEFINED]}
    check_merges_start_from_tokens(tokens, tokens | user_symbols)
    for index in proto.ids[PieceType.UNUSED]:
        _refuse_if_merged(proto.pieces[index], tokens)

    # SentencePiece compares the bits of scores, which puts 0.0 before -0.0.
    bits = np.array(proto.scores, np.float32)[normal].view(np.int32)
    order = np.where(bits < 0, bits & 0x7FFFFFFF, ~bits)
    ranks = dict(zip(normal, np.unique(order, return_inverse=True)[1].tolist(), strict=True))
    return BPE(
        _vocabulary(proto),
        ranks=tuple(map(ranks.get, range(len(proto.pieces)))),
        unknown_id=proto.ids[PieceType.UNKNOWN][0],
        fuse_unknown=True,
        byte_fallback=proto.byte_fallback,
    )


def _refuse_if_merged(unused: str, tokens: set[str]) -> None:
    """SentencePiece merges into an unused piece, and takes it apart again at the end."""
    if len(unused) > MAX_TOKEN_BYTES:
        raise damaged(KIND, f"a piece is longer than {MAX_TOKEN_BYTES} bytes")
    for cut in range(1, len(unused)):
        if all(len(part) == 1 or part in tokens for part in (unused[:cut], unused[cut:])):
            raise unsupported(f"a BPE merge into an UNUSED piece, here {unused[:40]!r}")


def _normalizer(proto: ModelProto, user_symbols: tuple[str, ...]) -> tuple[Step, ...]:
    space = "▁" if proto.escape_whitespaces else " "
    mapping: tuple[Step, ...] = ()
    if proto.charsmap:
        mapping = (Precompiled(proto.charsmap, by_grapheme=False, protected=user_symbols),)
    prefix = (Prepend(space),) if proto.add_dummy_prefix else ()

    if proto.remove_extra_whitespaces:
        _refuse_double_spaces(proto.charsmap, user_symbols)
        # The end is trimmed after escaping, so a "▁" that the text itself has goes too.
        trim = Replace(Pattern(rf"\A +|[ {space}]+\z", "rust"), "")
        return *mapping, trim, Replace(Pattern(" +", "rust"), space), *prefix
    if mapping and prefix:
        # A text that the map deletes still gets the prefix. NUL holds its place, since no rule
        # or user-defined symbol can include one.
        return Prepend("\0"), *mapping, Replace(Pattern(r"\A\x00| ", "rust"), space)
    return *mapping, Replace(Pattern(" ", "literal"), space), *prefix


def _refuse_double_spaces(charsmap: bytes, user_symbols: tuple[str, ...]) -> None:
    """SentencePiece keeps these, and removes the extra spaces everywhere else."""
    replacements = charsmap[4 + int.from_bytes(charsmap[:4], "little") :]
    if b"  " in replacements or any("  " in symbol for symbol in user_symbols):
        raise unsupported(
            "remove_extra_whitespaces and two spaces in a row inside a normalization rule or a "
            "user-defined symbol"
        )


def _decoder(proto: ModelProto) -> DecodeSentencePiece:
    surfaces = [(index, "") for index in proto.ids[PieceType.CONTROL]]
    surfaces.append((proto.ids[PieceType.UNKNOWN][0], proto.unknown_surface))
    return DecodeSentencePiece(
        tuple(sorted(surfaces)),
        proto.byte_fallback,
        strip_first=proto.add_dummy_prefix or proto.remove_extra_whitespaces,
        strip_while_empty=proto.remove_extra_whitespaces,
    )
