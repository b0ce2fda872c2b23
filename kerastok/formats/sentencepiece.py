"""Reads SentencePiece .model files, Unigram and BPE."""

import collections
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
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.parts import with_marker_ids
from kerastok.formats.ranked import check_merges_start_from_tokens, start_or_end_template
from kerastok.formats.sentencepiece_wire import KIND, ModelProto, PieceType, parse
from kerastok.formats.wire import Cursor, damaged
from kerastok.limits import MAX_TOKEN_BYTES

_UNIGRAM, _BPE = 1, 2
_OTHER_MODEL_TYPES = {3: "word", 4: "char"}
_UNKNOWN_PENALTY = 10
_FIRST_PIECE = re.compile(rb"\n[\x80-\xff]?[\x03-\x7f]\n")

Ids = dict[int, list[int]]  # by PieceType


def looks_like(data: bytes) -> bool:
    r"""Whether `data` starts with a piece: a text, then a score or a type.

    >>> looks_like(b"\n\x0e\n\x05<unk>\x15\0\0\0\0\x18\x02"), looks_like(b"\n{\n  }")
    (True, False)
    """
    if not (start := _FIRST_PIECE.match(data)):
        return False
    cursor = Cursor(data, KIND, start.end())
    try:
        cursor.sized()
        return cursor.take(1) in b"\x15\x18"
    except TokenizerError:
        return False


def read(data: bytes) -> Definition:
    """The template puts the start token first or, in a model with none, the end token last."""
    proto = parse(data)
    _refuse_unsupported(proto)
    ids = _ids_by_type(proto)
    controls = {proto.pieces[index]: index for index in ids[PieceType.CONTROL]}
    start, end = controls.get(proto.start_piece), controls.get(proto.end_piece)
    user_symbols = tuple(proto.pieces[index] for index in ids[PieceType.USER_DEFINED])
    definition = Definition(
        _unigram(proto, ids) if proto.model_type == _UNIGRAM else _byte_pairs(proto, ids),
        _added_tokens(proto, ids),
        _normalizer(proto, user_symbols),
        template=start_or_end_template(start, end),
        decoder=(_decoder(proto, ids),),
    )
    return with_marker_ids(definition, start, end, controls.get(proto.pad_piece))


def _unsupported(feature: str) -> UnsupportedError:
    return UnsupportedError(f"kerastok doesn't support a {KIND} with {feature}.")


def _refuse_unsupported(proto: ModelProto) -> None:
    if proto.model_type not in (_UNIGRAM, _BPE):
        name = _OTHER_MODEL_TYPES.get(proto.model_type, proto.model_type)
        raise _unsupported(f"model_type={name}; it reads unigram and bpe")
    if proto.whitespace_as_suffix and proto.add_dummy_prefix:
        raise _unsupported("both treat_whitespace_as_suffix and add_dummy_prefix")
    if proto.has_denormalizer:
        raise _unsupported("denormalization rules (denormalization_rule_tsv)")


def _ids_by_type(proto: ModelProto) -> Ids:
    """Also checks the pieces, as SentencePiece does when it loads them."""
    pieces, types = proto.pieces, np.array(proto.types)
    if proto.byte_fallback and "\0" in pieces:
        types[pieces.index("\0")] = PieceType.UNUSED
    ids: Ids = {kind: np.flatnonzero(types == kind).tolist() for kind in PieceType}
    if sum(map(len, ids.values())) < len(pieces):
        raise damaged(KIND, "a piece has an unknown type")
    if not np.isfinite(proto.scores).all():
        raise damaged(KIND, "a score is not a finite number")
    if "" in pieces:
        raise damaged(KIND, f"piece {pieces.index('')} is empty")
    if len(set(pieces)) < len(pieces):
        repeated = collections.Counter(pieces).most_common(1)[0][0]
        raise damaged(KIND, f"it has the piece {repeated[:40]!r} twice")
    if len(ids[PieceType.UNKNOWN]) != 1:
        raise damaged(KIND, f"it has {len(ids[PieceType.UNKNOWN])} unknown pieces instead of one")
    byte_pieces = {f"<0x{byte:02X}>" for byte in range(256) if proto.byte_fallback}
    if {pieces[index] for index in ids[PieceType.BYTE]} != byte_pieces:
        raise damaged(KIND, f"its byte pieces don't fit byte_fallback={proto.byte_fallback}")
    return ids


def _vocabulary(proto: ModelProto, ids: Ids) -> Vocabulary:
    """Leaves out the pieces that text never gives, even if they are one character."""
    vocabulary: list[str | None] = list(proto.pieces)
    for index in ids[PieceType.UNKNOWN] + ids[PieceType.CONTROL] + ids[PieceType.UNUSED]:
        vocabulary[index] = None
    return tuple(vocabulary)


def _added_tokens(proto: ModelProto, ids: Ids) -> tuple[AddedToken, ...]:
    pieces = proto.pieces
    reserved = ids[PieceType.UNKNOWN] + ids[PieceType.CONTROL]
    tokens = [AddedToken(pieces[index], index, matched=False) for index in reserved]
    for index in ids[PieceType.UNUSED]:
        tokens.append(AddedToken(pieces[index], index, special=False, matched=False))
    if proto.model_type == _BPE:  # Unigram gives user-defined symbols a high score instead
        for index in ids[PieceType.USER_DEFINED]:
            symbol = pieces[index]
            tokens.append(AddedToken(symbol, index, special=False, normalized_text=symbol))
    return tuple(sorted(tokens, key=lambda token: token.id))


def _unigram(proto: ModelProto, ids: Ids) -> Unigram:
    if not ids[PieceType.NORMAL]:
        raise damaged(KIND, "it has no normal piece")
    scores: list[float | None] = list(proto.scores)
    for kind in PieceType.UNKNOWN, PieceType.CONTROL, PieceType.UNUSED, PieceType.BYTE:
        for index in ids[kind]:
            scores[index] = None
    for index in ids[PieceType.USER_DEFINED]:
        scores[index] = float(np.float32(0.1 * (len(proto.pieces[index].encode()) - 1)))
    lowest = min(map(proto.scores.__getitem__, ids[PieceType.NORMAL]))
    return Unigram(
        _vocabulary(proto, ids),
        tuple(scores),
        unknown_id=ids[PieceType.UNKNOWN][0],
        unknown_score=float(np.float32(lowest - _UNKNOWN_PENALTY)),
        byte_fallback=proto.byte_fallback,
        precision="float32",
    )


def _byte_pairs(proto: ModelProto, ids: Ids) -> BPE:
    normal = ids[PieceType.NORMAL]
    tokens = {proto.pieces[index] for index in normal}
    user_symbols = {proto.pieces[index] for index in ids[PieceType.USER_DEFINED]}
    check_merges_start_from_tokens(tokens, tokens | user_symbols)
    for index in ids[PieceType.UNUSED]:
        _refuse_if_merged(proto.pieces[index], tokens)

    # SentencePiece compares the bits of scores, which puts 0.0 before -0.0.
    bits = np.array(proto.scores, np.float32)[normal].view(np.int32)
    order = np.where(bits < 0, bits & 0x7FFFFFFF, ~bits)
    ranks = dict(zip(normal, np.unique(order, return_inverse=True)[1].tolist(), strict=True))
    return BPE(
        _vocabulary(proto, ids),
        ranks=tuple(map(ranks.get, range(len(proto.pieces)))),
        unknown_id=ids[PieceType.UNKNOWN][0],
        fuse_unknown=True,
        byte_fallback=proto.byte_fallback,
    )


def _refuse_if_merged(unused: str, tokens: set[str]) -> None:
    """SentencePiece merges into an unused piece, and takes it apart again at the end."""
    if len(unused) > MAX_TOKEN_BYTES:
        raise damaged(KIND, f"a piece is longer than {MAX_TOKEN_BYTES} bytes")
    for cut in range(1, len(unused)):
        if all(len(part) == 1 or part in tokens for part in (unused[:cut], unused[cut:])):
            raise _unsupported(f"a BPE merge into an UNUSED piece, here {unused[:40]!r}")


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
        raise _unsupported(
            "remove_extra_whitespaces and two spaces in a row inside a normalization rule or a "
            "user-defined symbol"
        )


def _decoder(proto: ModelProto, ids: Ids) -> DecodeSentencePiece:
    surfaces = [(index, "") for index in ids[PieceType.CONTROL]]
    surfaces.append((ids[PieceType.UNKNOWN][0], proto.unknown_surface))
    return DecodeSentencePiece(
        tuple(sorted(surfaces)),
        proto.byte_fallback,
        strip_first=proto.add_dummy_prefix or proto.remove_extra_whitespaces,
        strip_while_empty=proto.remove_extra_whitespaces,
    )
