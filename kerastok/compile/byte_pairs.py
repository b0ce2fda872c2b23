"""Tables for BPE."""

import re

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.compile.neighbours import mask_of, neighbour_automaton
from kerastok.compile.tables import CODE_POINTS, Automaton, BytePairTables, CodePointTable, Ints
from kerastok.compile.vocabulary import fallback_ids, ids_by_token, token_strings
from kerastok.definition import BPE
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError, UnsupportedError


def byte_pair_tables(model: BPE, byte_level: bool) -> BytePairTables:
    _check_options(model, byte_level)
    symbols = ids_by_token(model.vocabulary, only=model.ranks)
    count = len(model.vocabulary)
    if model.keep_missing:
        named = [*ALPHABET, *(part for pair in model.merges for part in (*pair, "".join(pair)))]
        missing = [token for token in dict.fromkeys(named) if token not in symbols]
        symbols.update({token: count + index for index, token in enumerate(missing)})
        count += len(missing)
        check_limit("The vocabulary's size", count, limits.MAX_VOCABULARY_SIZE)
    unknown = -1 if model.unknown_id is None else model.unknown_id
    merges = _merges(model, symbols)
    fallback = fallback_ids(model)
    suffix = model.end_of_word_suffix
    return BytePairTables(
        tokens=token_strings(symbols, count, byte_level),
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


def _unit_symbols(symbols: dict[str, int], suffix: str, byte_level: bool) -> CodePointTable:
    dense = np.full(CODE_POINTS, -1, np.int32)
    if byte_level:
        dense[:256] = [symbols.get(unit + suffix, -1) for unit in ALPHABET]
    else:
        for token, symbol in symbols.items():
            if token[1:] == suffix:
                dense[ord(token[0])] = symbol
    return CodePointTable.from_dense(dense)


def _merges(model: BPE, symbols: dict[str, int]) -> Ints:
    try:
        rows = [symbols[t] for left, right in model.merges for t in (left, right, left + right)]
    except KeyError as error:
        raise TokenizerError(
            f"A merge needs the token {error.args[0][:80]!r}, which is not in the vocabulary. "
            "Use the vocabulary and the merges of one model."
        ) from None
    merges = np.array(rows, np.int32).reshape(-1, 3)
    # A pair that is listed twice takes its last rank, as in `tokenizers`.
    pairs = merges[::-1, 0].astype(np.int64) << 32 | merges[::-1, 1]
    return merges[np.sort(len(merges) - 1 - np.unique(pairs, return_index=True)[1])]


def _dense_ranks(ranks: tuple[int | None, ...]) -> Ints:
    order = {rank: index for index, rank in enumerate(sorted({r for r in ranks if r is not None}))}
    return np.array([-1 if rank is None else order[rank] for rank in ranks], np.int32)


def _cuts(model: BPE, symbols: dict[str, int], merges: Ints, fallback: Ints) -> Automaton | None:
    """Where no token can cross, for models such as Llama that take a whole text as one word.

    That is before a "▁", unless a token has one after the same character, and around a character
    that is in no longer token.
    """
    stand_ins = [*fallback.tolist(), model.unknown_id or 0]
    drops = not len(fallback) and model.unknown_id is None
    if drops or model.whole_words or model.end_of_word_suffix or "▁" not in symbols:
        return None
    if np.isin(merges[:, :2], stand_ins).any():
        return None
    longer = [token for token in symbols if len(token) > 1]
    before_space = {
        c for token in longer if "▁" in token[1:] for c in re.findall("(?s).(?=▁)", token)
    }
    alone = ~mask_of("".join(set("".join(longer))))
    if model.fuse_unknown and not len(fallback):
        alone &= mask_of("".join(token for token in symbols if len(token) == 1))
    return neighbour_automaton(
        [alone, mask_of("▁"), mask_of("".join(before_space))],
        lambda left, right: left[0] or right[0] or (right[1] and not left[2]),
    )
