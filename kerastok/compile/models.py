"""Tables for the models. The engines know three of the four: WordLevel becomes a WordPiece."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.neighbours import mask_of, neighbour_automaton
from kerastok.compile.strings import Tokens, fallback_ids
from kerastok.compile.tables import (
    CODE_POINTS,
    Automaton,
    BytePairTables,
    CodePointTable,
    Ints,
    ModelTables,
    UnigramTables,
    WordPieceTables,
)
from kerastok.definition import BPE, Model, NumberedMerges, Unigram, WordLevel, WordPiece
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError, UnsupportedError


def model_tables(model: Model, byte_level: bool) -> ModelTables:
    if isinstance(model, BPE):
        return _byte_pair_tables(model, byte_level)
    if isinstance(model, Unigram):
        return _unigram_tables(model)
    return _wordpiece_tables(_as_word_piece(model) if isinstance(model, WordLevel) else model)


def _as_word_piece(model: WordLevel) -> WordPiece:
    """With a prefix that no token has, a word whose first token is not all of it is unknown."""
    tokens = [token or "" for token in model.vocabulary]
    prefix = "#" * (1 + max(len(token) - len(token.lstrip("#")) for token in tokens))
    return WordPiece(model.vocabulary, model.unknown_id, prefix, max(map(len, tokens)))


def _wordpiece_tables(model: WordPiece) -> WordPieceTables:
    limit = limits.MAX_TEXT_BYTES if model.max_word_length is None else model.max_word_length
    if limit < 0:
        raise TokenizerError(f"The longest word's length can't be {limit}.")
    return WordPieceTables(
        tokens=Tokens(model.vocabulary).as_utf8(),
        prefix=np.frombuffer(utf8(model.prefix), np.uint8),
        unknown_id=model.unknown_id,
        max_length=min(limit, limits.MAX_TEXT_BYTES),
        length_in_bytes=model.length_unit == "byte",
    )


def _unigram_tables(model: Unigram) -> UnigramTables:
    return UnigramTables(
        tokens=Tokens(model.vocabulary, only=model.scores).as_utf8(),
        scores=np.array([score or 0.0 for score in model.scores], np.float64),
        unknown_id=model.unknown_id,
        unknown_score=float(model.unknown_score),
        fallback=fallback_ids(model),
        single_precision=model.precision == "float32",
    )


def _byte_pair_tables(model: BPE, byte_level: bool) -> BytePairTables:
    _check_options(model, byte_level)
    vocabulary = model.vocabulary
    if model.keep_missing:
        named = [*ALPHABET, *(part for pair in model.merges for part in (*pair, "".join(pair)))]
        present = set(vocabulary)
        vocabulary += tuple(token for token in dict.fromkeys(named) if token not in present)
        check_limit("The vocabulary's size", len(vocabulary), limits.MAX_VOCABULARY_SIZE)
    symbols = Tokens(vocabulary, only=model.ranks)
    unknown = -1 if model.unknown_id is None else model.unknown_id
    merges = _merges(model, symbols)
    fallback = fallback_ids(model)
    suffix = model.end_of_word_suffix
    return BytePairTables(
        tokens=symbols.as_bytes() if byte_level else symbols.as_utf8(),
        id_count=len(model.vocabulary),
        missing_id=unknown,
        byte_level=byte_level,
        symbols=_unit_symbols(symbols, "", byte_level),
        final_symbols=_unit_symbols(symbols, suffix, byte_level) if suffix else None,
        fallback=fallback,
        unknown=unknown,
        fuse_unknown=model.fuse_unknown,
        merges=merges,
        ranks=_dense_ranks(model.ranks or ()),
        whole_words=model.whole_words,
        cuts=None if byte_level else _cuts(model, symbols, merges, fallback),
    )


def _check_options(model: BPE, byte_level: bool) -> None:
    if model.keep_missing and (not byte_level or model.whole_words or model.ranks is not None):
        raise UnsupportedError("keep_missing needs byte-level BPE with merges alone.")
    if model.end_of_word_suffix and (model.byte_fallback or model.ranks is not None):
        raise UnsupportedError("BPE can't have an end_of_word_suffix with byte_fallback or ranks.")
    if byte_level and model.byte_fallback and not set(ALPHABET) <= set(model.vocabulary):
        raise UnsupportedError("Byte-level BPE that lacks some bytes can't have byte_fallback.")
    if model.merges and model.ranks is not None:
        raise TokenizerError("A BPE model has merges or ranks, not both.")


def _unit_symbols(symbols: Tokens, suffix: str, byte_level: bool) -> CodePointTable:
    candidates = np.flatnonzero(symbols.sizes == 1 + len(suffix)).tolist()
    units = {symbols.texts[id][0]: id for id in candidates if symbols.texts[id].endswith(suffix)}
    dense = np.full(CODE_POINTS, -1, np.int32)
    if byte_level:
        dense[:256] = [units.get(unit, -1) for unit in ALPHABET]
    else:
        dense[list(map(ord, units))] = list(units.values())
    return CodePointTable.from_dense(dense)


def merge_ids(merges: Sequence[Sequence[str]], ids: Mapping[str, int]) -> Ints:
    """Rows of each pair's left, right and joined token.

    >>> merge_ids([("t", "e")], {"e": 0, "t": 1, "te": 2}).tolist()
    [[1, 0, 2]]
    """
    try:
        halves = np.fromiter(map(ids.__getitem__, itertools.chain.from_iterable(merges)), np.int32)
        joined = np.fromiter(map(ids.__getitem__, map("".join, merges)), np.int32)
    except KeyError as error:
        token = error.args[0]
        merge = next(pair for pair in merges if token in (*pair, "".join(pair)))
        raise TokenizerError(
            f"The vocabulary and the merges don't belong together: the merge "
            f"{' '.join(merge)[:80]!r} needs the token {token[:80]!r}, which the vocabulary lacks. "
            "Take both from the same model."
        ) from None
    return np.column_stack([halves.reshape(-1, 2), joined])


def _merges(model: BPE, symbols: Tokens) -> Ints:
    if isinstance(model.merges, NumberedMerges) and model.merges.vocabulary is model.vocabulary:
        merges = model.merges.ids
        left, right, joined = symbols.sizes[merges.T]
        if not (left.all() and right.all() and np.array_equal(left + right, joined)):
            raise TokenizerError("A merge has an empty token, or its tokens don't make its result.")
    else:
        merges = merge_ids(model.merges, symbols.ids() if model.merges else {})
    # Merges come nearly in the order of their results, which makes this sort a quick one.
    if np.diff(np.sort(merges[:, 2].astype(np.int64) << 32 | merges[:, 0], kind="stable")).all():
        return merges
    # A pair that is listed twice takes its last rank, as in `tokenizers`.
    pairs = merges[::-1, 0].astype(np.int64) << 32 | merges[::-1, 1]
    return merges[np.sort(len(merges) - 1 - np.unique(pairs, return_index=True)[1])]


def _dense_ranks(ranks: tuple[int | None, ...]) -> Ints:
    """
    >>> _dense_ranks((70, None, 5, 70)).tolist()
    [1, -1, 0, 1]
    """
    numbers = np.nan_to_num(np.array((None, *ranks), np.float64), nan=-1)
    return np.unique(numbers, return_inverse=True)[1][1:].astype(np.int32) - 1


def _cuts(model: BPE, symbols: Tokens, merges: Ints, fallback: Ints) -> Automaton | None:
    """Where no token can cross, for models such as Llama that take a whole text as one word.

    That is before a "▁", unless a token has one after the same character, and around a character
    that is in no longer token. So "▁green▁tea" is merged as "▁green" and "▁tea", which the kernel
    can then keep in its cache.
    """
    stand_ins = [*fallback.tolist(), model.unknown_id or 0]
    drops = not len(fallback) and model.unknown_id is None
    if drops or model.whole_words or model.end_of_word_suffix or "▁" not in symbols.texts:
        return None
    if np.isin(merges[:, :2], stand_ins).any():
        return None
    codes, in_longer = symbols.codes, np.repeat(symbols.sizes > 1, symbols.sizes)
    inner_space = codes == ord("▁")
    inner_space[symbols.bounds[:-1][symbols.sizes > 0]] = False
    alone = ~mask_of(codes[in_longer])
    if model.fuse_unknown and not len(fallback):
        alone &= mask_of(codes[~in_longer])
    return neighbour_automaton(
        [alone, mask_of([ord("▁")]), mask_of(codes[np.flatnonzero(inner_space) - 1])],
        lambda left, right: left[0] or right[0] or (right[1] and not left[2]),
    )
