"""BPE: from characters to first symbols, and from merged symbols to ids."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import BytePairTables, CodePointTable
from kerastok.graph.portable import utf8
from kerastok.graph.portable.arrays import (
    count_through,
    differences,
    following,
    indices,
    keep,
    positions,
    previous,
    run_begins,
    run_ends,
)
from kerastok.graph.portable.automata import Stretches
from kerastok.graph.portable.constants import CharacterTable, Table
from kerastok.graph.portable.long_words import merge_words
from kerastok.graph.portable.loops import if_any, rarely
from kerastok.graph.portable.merges import RADIX, Merges
from kerastok.graph.portable.text import SEPARATOR, Found, Source, Text, with_finished
from kerastok.graph.portable.trie import Trie, as_keys

FEW_CELLS = 1 << 14  # up to this many units times rounds, finished words aren't worth taking out


class _Units(NamedTuple):
    symbols: tf.Tensor
    firsts: tf.Tensor  # characters
    lasts: tf.Tensor


class BytePair:
    def __init__(self, model: BytePairTables) -> None:
        self._model = model
        self._merges = Merges(model)
        self._cuts = model.cuts and Stretches(model.cuts)
        self._fallback = Table(model.fallback)
        self._lacks_symbols = False
        self._symbols = self._symbol_table(model.symbols)
        self._final_symbols = model.final_symbols and self._symbol_table(model.final_symbols)
        if model.whole_words:
            keys = as_keys(model.tokens)
            if model.byte_level:
                keys = [token.decode("latin-1") for token in model.tokens.to_list()]
            self._trie, self._lengths = Trie(keys), Table([0, *map(len, keys)])

    def _symbol_table(self, symbols: CodePointTable) -> Table | CharacterTable:
        if not self._model.byte_level:
            self._lacks_symbols = True
            return CharacterTable(symbols, self._merges.inert)
        by_byte = [symbols[byte] for byte in range(256)]
        self._lacks_symbols |= min(by_byte) < 0
        return Table(np.array([*by_byte, self._merges.inert]))

    def __call__(self, text: Text, source: Source) -> Found:
        merges, model = self._merges, self._model
        units = self._units(text)
        words = count_through(self._cuts(text)[0]) if self._cuts else text.pieces
        words = tf.gather(words, units.firsts)
        longest = tf.reduce_max(differences(indices(run_begins(words))))
        many = longest > tf.minimum(FEW_CELLS // tf.size(words), RADIX - 1)
        merged = merges.in_few_words(units.symbols, words, skip=many)
        if not source.quick:
            merged = rarely(
                many, lambda: merge_words(merges, units.symbols, words), merged, source.for_tflite
            )
        starts = indices(tf.not_equal(merged, merges.gone))
        ids, firsts = tf.gather(merged, starts), tf.gather(units.firsts, starts)
        if model.id_count < len(model.tokens):
            ids = tf.where(ids < model.id_count, ids, model.missing_id)
        lasts = tf.gather(units.lasts, following(starts, 1) - 1)
        return Found(with_finished(ids, tf.gather(text.codes, firsts)), firsts, lasts, many)

    def _units(self, text: Text) -> _Units:
        codes, characters, pieces = text.codes, positions(text.codes), text.pieces
        if self._model.byte_level:
            codes, characters = utf8.encode(codes)
            pieces = tf.gather(pieces, characters)
        keys = tf.minimum(codes, 256) if self._model.byte_level else codes
        symbols = self._symbols(keys)
        if self._final_symbols:
            symbols = tf.where(run_ends(pieces), self._final_symbols(keys), symbols)
        units = _Units(symbols, characters, characters)
        if self._model.whole_words:
            units, codes, pieces = self._take_whole_words(units, codes, pieces)
        if self._lacks_symbols:
            return if_any(units.symbols < 0, lambda: self._fill_gaps(units, codes, pieces), units)
        return units

    def _take_whole_words(
        self, units: _Units, codes: tf.Tensor, pieces: tf.Tensor
    ) -> tuple[_Units, tf.Tensor, tf.Tensor]:
        begins = run_begins(pieces)
        starts, words = indices(begins), count_through(begins) - 1
        ends = following(starts, 1)
        tokens = self._trie.longest(codes, pieces, starts)
        whole = tf.equal(self._lengths(tokens + 1), ends - starts) & (tokens >= 0)
        whole = tf.gather(whole, words)
        symbols = tf.where(whole, tf.gather(tokens, words), units.symbols)
        lasts = tf.where(whole, tf.gather(tf.gather(units.lasts, ends - 1), words), units.lasts)
        *columns, codes, pieces = keep(begins | ~whole, symbols, units.firsts, lasts, codes, pieces)
        return _Units(*columns), codes, pieces

    def _fill_gaps(self, units: _Units, codes: tf.Tensor, pieces: tf.Tensor) -> _Units:
        """Deals with the units that have no symbol."""
        model, missing = self._model, units.symbols < 0
        if len(model.fallback):
            if not model.byte_level:
                codes, at = utf8.encode(tf.where(missing, codes, SEPARATOR))
                units = _Units(*(tf.gather(column, at) for column in units))
            spelled = self._fallback(tf.minimum(codes, 255))
            return units._replace(symbols=tf.where(units.symbols < 0, spelled, units.symbols))
        if model.unknown < 0:
            return _Units(*keep(~missing, *units))
        symbols = tf.where(missing, model.unknown, units.symbols)
        if not model.fuse_unknown:
            return units._replace(symbols=symbols)
        starts = indices(~(missing & previous(missing, False)) | run_begins(pieces))
        lasts = tf.gather(units.lasts, following(starts, 1) - 1)
        return _Units(tf.gather(symbols, starts), tf.gather(units.firsts, starts), lasts)
