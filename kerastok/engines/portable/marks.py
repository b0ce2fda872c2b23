"""Unicode's canonical ordering and composition."""

import numpy as np
import tensorflow as tf

from kerastok import tables
from kerastok.engines.portable.arrays import (
    count_through,
    following,
    indices,
    keep,
    next_where,
    positions,
    previous,
    put,
    run_begins,
    run_ends,
    tally,
)
from kerastok.engines.portable.constants import CharacterTable, Table, numbering
from kerastok.engines.portable.double_array import PairIndex
from kerastok.engines.portable.loops import State, collect, if_any, leftmost
from kerastok.engines.portable.text import Text


def _stable_order(keys: tf.Tensor) -> tf.Tensor:
    return tf.math.top_k(-keys, tf.size(keys)).indices


class ReorderMarks:
    def __init__(self, step: tables.ReorderMarks) -> None:
        self._classes = CharacterTable(step.combining_classes, 0)

    def __call__(self, text: Text, source: tf.Tensor) -> Text:
        classes = self._classes(text.codes)

        def reordered() -> tf.Tensor:
            runs = count_through(tf.equal(classes, 0) | run_begins(text.pieces))
            marks = indices(classes > 0)
            order = tf.gather(marks, _stable_order(tf.gather(classes, marks)))
            order = tf.gather(order, _stable_order(tf.gather(runs, order)))
            return put(text.codes, marks, tf.gather(text.codes, order))

        misplaced = (classes > 0) & (classes < previous(classes, 0))
        return text._replace(codes=if_any(misplaced, reordered, text.codes))


def _hangul_pairs() -> tables.Ints:
    syllables = np.arange(19 * 21 * 28)
    lead, vowel, tail = syllables // (21 * 28), syllables // 28 % 21, syllables % 28
    firsts = np.where(tail, 0xAC00 + syllables - tail, 0x1100 + lead)
    seconds = np.where(tail, 0x11A7 + tail, 0x1161 + vowel)
    return np.column_stack([firsts, seconds, 0xAC00 + syllables]).astype(np.int32)


class Compose:
    """Every starter takes in what it can, and those that an earlier one took in are ignored."""

    def __init__(self, step: tables.Compose) -> None:
        pairs = np.unique(np.vstack([step.pairs.reshape(-1, 3), _hangul_pairs()]), axis=0)
        # Following characters get the lowest numbers, so that one comparison finds them.
        seconds = np.unique(pairs[:, 1])
        alphabet = np.append(seconds, np.setdiff1d(pairs, seconds))
        letters = numbering(alphabet)
        lefts, rights, composites = letters.dense()[pairs].T
        self._seconds = len(seconds)
        self._letters, self._codes = CharacterTable(letters, 0), Table(np.append(0, alphabet))
        self._pairs = PairIndex(lefts, rights, len(alphabet) + 1)
        self._composites = self._pairs.column(composites)
        self._classes = CharacterTable(step.combining_classes, 0)

    def __call__(self, text: Text, source: tf.Tensor) -> Text:
        letters = self._letters(text.codes)
        follows = (letters > 0) & (letters <= self._seconds)
        return if_any(follows, lambda: self._compose(text, letters, follows), text)

    def _compose(self, text: Text, letters: tf.Tensor, follows: tf.Tensor) -> Text:
        size, begins = tf.size(letters), run_begins(text.pieces)
        classes = self._classes(text.codes)
        next_class = next_where(run_ends(classes) | run_ends(text.pieces)) + 1

        def step(
            starters: tf.Tensor, composed: tf.Tensor, at: tf.Tensor, blocking: tf.Tensor
        ) -> tuple[State, State]:
            found, slots = self._pairs.find(composed, tf.gather(letters, at))
            own, inside = tf.gather(classes, at), ~tf.gather(begins, at)
            joins = found & inside & (blocking < own)
            composed = tf.where(joins, self._composites(slots), composed)
            onward = tf.where(joins, at + 1, tf.gather(next_class, at))
            lanes = starters, composed, onward, tf.where(joins, blocking, own)
            return keep(joins | (inside & (own > 0)), *lanes), keep(joins, starters, at, composed)

        hopeful = tf.equal(classes, 0) & (letters > 0) & following(follows | (classes > 0), False)
        starters = indices(hopeful)
        lanes = starters, tf.gather(letters, starters), starters + 1, -tf.ones_like(starters)
        starters, taken, composed = collect(lambda at, *_: tf.size(at) > 0, step, lanes, 3)

        ends = tf.math.unsorted_segment_max(
            tf.concat([positions(letters), taken + 1], 0),
            tf.concat([positions(letters), starters], 0),
            size,
        )
        counts = tf.gather(tally(leftmost(ends), size), starters) > 0
        final = counts & tf.equal(tf.gather(ends, starters), taken + 1)
        codes = put(text.codes, *keep(final, starters, self._codes(composed)))
        remains = tf.equal(tally(keep(counts, taken)[0], size), 0)
        return text._replace(codes=codes).take(indices(remains))
