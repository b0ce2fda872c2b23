"""Finds added tokens in the text."""

import numpy as np
import tensorflow as tf

from kerastok.compile import tables
from kerastok.compile.tables import CharacterKind, TokenFlag
from kerastok.graph.portable.arrays import (
    indices,
    interiors,
    keep,
    last_where,
    next_where,
    previous,
    put,
    scatter,
    tally,
)
from kerastok.graph.portable.constants import CharacterTable, Table, has_flag, numbering
from kerastok.graph.portable.loops import State, leftmost, rarely
from kerastok.graph.portable.text import FINISHED, Source, Text
from kerastok.graph.portable.trie import Trie, as_keys


class MatchTokens:
    def __init__(self, step: tables.MatchTokens) -> None:
        keys = as_keys(step.tokens)
        self._trie = Trie(keys)
        self._initials = sorted({ord(key[0]) for key in keys})
        self._is_initial = CharacterTable(numbering(self._initials), 0)
        self._lengths = Table([0, *map(len, keys)])
        self._codes = Table(step.ids + FINISHED)
        self._flags = Table(step.flags)
        self._used_flags = int(np.bitwise_or.reduce(step.flags, initial=0))
        self._kinds = CharacterTable(step.kinds, 0)

    def __call__(self, text: Text, source: Source) -> Text:
        if len(self._initials) == 1:
            possible = tf.equal(text.codes, self._initials[0])
        else:
            possible = self._is_initial(text.codes) > 0
        return rarely(
            tf.reduce_any(possible),
            lambda: self._match(text, indices(possible)),
            text,
            source.for_tflite,
        )

    def _match(self, text: Text, candidates: tf.Tensor) -> Text:
        size = tf.size(text.codes)
        found = self._trie.longest(text.codes, text.begins, candidates) + 1
        ends = scatter(candidates, candidates + self._lengths(found), size)
        starts = leftmost(ends)
        ends = tf.gather(ends, starts)
        tokens = tf.gather(scatter(candidates, found - 1, size), starts)
        if self._used_flags & (TokenFlag.IGNORED | TokenFlag.SINGLE_WORD):
            starts, ends, tokens = keep(
                self._count(text, starts, ends, tokens), starts, ends, tokens
            )
        firsts, limits = starts, ends
        if self._used_flags & (TokenFlag.LSTRIP | TokenFlag.RSTRIP):
            firsts, limits = self._widen(text, starts, ends, tokens)

        spans = dict(text.spans)
        if "ends" in spans:
            spans["ends"] = put(spans["ends"], firsts, tf.gather(spans["ends"], limits - 1))
        if "before" in spans:
            spans["before"] = put(spans["before"], firsts, starts - firsts)
            spans["after"] = put(spans["after"], firsts, limits - ends)
        begins = text.begins | (tally(tf.concat([firsts, limits], 0), size) > 0)
        marked = Text(put(text.codes, firsts, self._codes(tokens)), begins, spans)
        return marked.take(indices(~interiors(firsts, limits, size)))

    def _count(
        self, text: Text, starts: tf.Tensor, ends: tf.Tensor, tokens: tf.Tensor
    ) -> tf.Tensor:
        """Which matches become tokens."""

        def is_word(beside: tf.Tensor, edge: tf.Tensor) -> tf.Tensor:
            inside = ~tf.gather(text.begins, edge)
            return inside & has_flag(self._kinds(tf.gather(text.codes, beside)), CharacterKind.WORD)

        flags = self._flags(tokens)
        touched = is_word(starts - 1, starts) | is_word(ends, ends)
        touched &= has_flag(flags, TokenFlag.SINGLE_WORD)
        return ~(has_flag(flags, TokenFlag.IGNORED) | touched)

    def _widen(self, text: Text, starts: tf.Tensor, ends: tf.Tensor, tokens: tf.Tensor) -> State:
        """The matches with the whitespace that they take in."""
        flags, begins = self._flags(tokens), text.begins
        solid = ~has_flag(self._kinds(text.codes), CharacterKind.WHITESPACE)
        limits = tf.gather(next_where(solid | begins), ends)
        limits = tf.where(has_flag(flags, TokenFlag.RSTRIP), limits, ends)
        firsts = tf.gather(last_where(previous(solid, True) | begins), starts)
        firsts = tf.maximum(firsts, previous(limits, 0))
        return tf.where(has_flag(flags, TokenFlag.LSTRIP), firsts, starts), limits
