"""Tables for the models. The engines know three of the four: WordLevel becomes a WordPiece."""

import numpy as np

from kerastok.compile.byte_pairs import byte_pair_tables
from kerastok.compile.checks import utf8
from kerastok.compile.strings import Tokens, fallback_ids
from kerastok.compile.tables import ModelTables, UnigramTables, WordPieceTables
from kerastok.definition import BPE, Model, Unigram, WordLevel, WordPiece
from kerastok.errors import TokenizerError
from kerastok.limits import MAX_TEXT_BYTES


def model_tables(model: Model, byte_level: bool) -> ModelTables:
    if isinstance(model, BPE):
        return byte_pair_tables(model, byte_level)
    if isinstance(model, Unigram):
        return _unigram_tables(model)
    return _wordpiece_tables(_as_word_piece(model) if isinstance(model, WordLevel) else model)


def _as_word_piece(model: WordLevel) -> WordPiece:
    """With a prefix that no token has, a word whose first token is not all of it is unknown."""
    tokens = [token or "" for token in model.vocabulary]
    prefix = "#" * (1 + max(len(token) - len(token.lstrip("#")) for token in tokens))
    return WordPiece(model.vocabulary, model.unknown_id, prefix, max(map(len, tokens)))


def _wordpiece_tables(model: WordPiece) -> WordPieceTables:
    limit = MAX_TEXT_BYTES if model.max_word_length is None else model.max_word_length
    if limit < 0:
        raise TokenizerError(f"The longest word's length can't be {limit}.")
    return WordPieceTables(
        tokens=Tokens(model.vocabulary).as_utf8(),
        prefix=np.frombuffer(utf8(model.prefix), np.uint8),
        unknown_id=model.unknown_id,
        max_length=min(limit, MAX_TEXT_BYTES),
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
