"""Unicode's canonical ordering and composition."""

import numpy as np
import tensorflow as tf

from kerastok.compile import tables
from kerastok.graph.portable.arrays import (
    count_through,
    following,
    indices,
    ints,
    keep,
    last_where,
    next_where,
    positions,
    previous,
    put,
    run_begins,
    run_ends,
    scatter,
    tally,
)
from kerastok.graph.portable.constants import CharacterTable, Table, numbering
from kerastok.graph.portable.double_array import PairIndex
from kerastok.graph.portable.loops import State, collect, if_any, leftmost
from kerastok.graph.portable.text import Source, Text


def _stable_order(keys: tf.Tensor) -> tf.Tensor:
    return tf.math.top_k(-keys, tf.size(keys)).indices


class ReorderMarks:
    """Sorts the accents on a letter by their combining class, so that equal texts look alike.

    In "a" + acute (class 230) + dot below (class 220), the dot moves before the acute. TFLite has
    one stable sort, `top_k`: sorting all marks by class and then by run sorts each run by class.
    """

    def __init__(self, step: tables.ReorderMarks) -> None:
        self._classes = CharacterTable(step.combining_classes, 0)

    def __call__(self, text: Text, source: Source) -> Text:
        classes = self._classes(text.codes)
        misplaced = (classes > 0) & (classes < previous(classes, 0))
        return if_any(misplaced, lambda: self._reorder(text, classes, misplaced), text)

    def _reorder(self, text: Text, classes: tf.Tensor, misplaced: tf.Tensor) -> Text:
        begins = text.begins
        runs = last_where(tf.equal(classes, 0) | begins)
        unsorted = tally(keep(misplaced & ~begins, runs)[0], tf.size(runs)) > 0
        marks = indices((classes > 0) & tf.gather(unsorted, runs))
        order = tf.gather(marks, _stable_order(tf.gather(classes, marks)))
        order = tf.gather(order, _stable_order(tf.gather(runs, order)))
        text = text._replace(codes=put(text.codes, marks, tf.gather(text.codes, order)))
        if not text.spans:
            return text
        # The spans stay in their old order. A mark with none of its own shares the one before it.
        owns = begins | run_begins(text.spans["starts"])
        owners = tf.concat([[0], keep(tf.gather(owns, marks), marks)[0]], 0)
        sources = tf.gather(owners, count_through(tf.gather(owns, order)))
        sources = tf.maximum(sources, tf.gather(runs, marks))
        return text.take(put(positions(runs), marks, sources), text.codes)


class Compose:
    """Joins a letter (a "starter") with the marks after it: "e" + dot + circumflex becomes "ệ".

    All starters walk to the right together, a character a round. One takes a character in if the
    two have a composite, and no mark that it has passed has the same class or a higher one. Then
    the results of starters that were themselves taken in, as Hangul vowels are, are dropped.
    """

    def __init__(self, step: tables.Compose) -> None:
        pairs = step.pairs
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

    def __call__(self, text: Text, source: Source) -> Text:
        letters = self._letters(text.codes)
        follows = (letters > 0) & (letters <= self._seconds)
        return if_any(follows, lambda: self._compose(text, letters, follows), text)

    def _compose(self, text: Text, letters: tf.Tensor, follows: tf.Tensor) -> Text:
        size, begins = tf.size(letters), text.begins
        classes = self._classes(text.codes)
        next_class = next_where(run_ends(classes) | text.ends()) + 1

        # A lane: its starter, what that has become, the next character, and the last class passed.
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

        # A starter reaches up to the last character that it took in. The leftmost of them count.
        ends = tf.math.unsorted_segment_max(
            tf.concat([positions(letters), taken + 1], 0),
            tf.concat([positions(letters), starters], 0),
            size,
        )
        counts = tf.gather(tally(leftmost(ends), size), starters) > 0
        final = counts & tf.equal(tf.gather(ends, starters), taken + 1)
        codes = put(text.codes, *keep(final, starters, self._codes(composed)))
        starters, taken = keep(counts, starters, taken)
        remaining = indices(tf.equal(tally(taken, size), 0))
        codes = tf.gather(codes, remaining)
        if not text.spans:
            return text.take(remaining, codes)
        # The spans are dealt out again in order, as `tables.Compose` describes.
        owns = begins | run_begins(text.spans["starts"])
        used = ints(owns) + scatter(starters, tf.gather(ints(owns), taken), size)
        used = tf.gather(used, remaining)
        owners = tf.gather(indices(owns), tf.cumsum(used) - tf.maximum(used, 1))
        unmoved = tf.equal(*(tf.gather(text.spans["starts"], at) for at in (owners, remaining)))
        return text.take(tf.where(unmoved, remaining, owners), codes)
