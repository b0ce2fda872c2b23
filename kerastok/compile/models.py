"""Tables for the three models."""

import numpy as np

from kerastok.compile.byte_pairs import byte_pair_tables
from kerastok.compile.checks import utf8
from kerastok.compile.tables import ModelTables, UnigramTables, WordPieceTables
from kerastok.compile.vocabulary import fallback_ids, ids_by_token, token_strings
from kerastok.definition import BPE, Model, Unigram, WordPiece
from kerastok.errors import TokenizerError
from kerastok.limits import MAX_TEXT_BYTES


def model_tables(model: Model, byte_level: bool) -> ModelTables:
    if isinstance(model, BPE):
        return byte_pair_tables(model, byte_level)
    if isinstance(model, Unigram):
        return _unigram_tables(model)
    return _wordpiece_tables(model)


def _wordpiece_tables(model: WordPiece) -> WordPieceTables:
    limit = MAX_TEXT_BYTES if model.max_word_length is None else model.max_word_length
    if limit < 0:
        raise TokenizerError(f"The longest word's length can't be {limit}.")
    return WordPieceTables(
        tokens=token_strings(ids_by_token(model.vocabulary), len(model.vocabulary)),
        prefix=np.frombuffer(utf8(model.prefix), np.uint8),
        unknown_id=model.unknown_id,
        max_length=min(limit, MAX_TEXT_BYTES),
        length_in_bytes=model.length_unit == "byte",
    )


def _unigram_tables(model: Unigram) -> UnigramTables:
    matched = ids_by_token(model.vocabulary, only=model.scores)
    return UnigramTables(
        tokens=token_strings(matched, len(model.vocabulary)),
        scores=np.array([score or 0.0 for score in model.scores], np.float64),
        unknown_id=model.unknown_id,
        unknown_score=float(model.unknown_score),
        fallback=fallback_ids(model),
        single_precision=model.precision == "float32",
    )
