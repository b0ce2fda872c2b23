"""SentencePiece's character map."""

import numpy as np
import tensorflow as tf

from kerastok.compile import tables
from kerastok.graph.portable import utf8
from kerastok.graph.portable.arrays import (
    expand,
    following,
    indices,
    interiors,
    ints,
    last_where,
    next_where,
    positions,
    run_begins,
    tally,
)
from kerastok.graph.portable.automata import Stretches
from kerastok.graph.portable.constants import Table
from kerastok.graph.portable.loops import State, if_any, leftmost, settle
from kerastok.graph.portable.text import Source, Text, code_points
from kerastok.graph.portable.trie import Trie, as_keys


class Rewrite:
    def __init__(self, step: tables.Rewrite) -> None:
        self._root = step.root
        self._labels, self._children = Table(step.labels), Table(step.children)
        self._values = Table(step.values)
        replacements = as_keys(step.replacements)
        sizes = np.array([1, *map(len, replacements)])  # first for a character that is copied
        self._sizes, self._offsets = Table(sizes), Table(np.cumsum(sizes) - sizes)
        self._codes = Table(np.append(-1, code_points("".join(replacements))))
        self._graphemes = step.graphemes and Stretches(step.graphemes)
        protected = as_keys(step.protected)
        self._protected = Trie(protected) if protected else None
        self._protected_lengths = Table([0, *map(len, protected)])

    def __call__(self, text: Text, source: Source) -> Text:
        units, characters = utf8.encode(text.codes)
        here = positions(text.codes)
        offsets = indices(run_begins(characters))
        limits = tf.gather(offsets, tf.minimum(next_where(text.ends()) + 1, here[-1]))
        values, ends = self._match(units, offsets, limits, shortest=bool(self._graphemes))
        ends = tf.gather(characters, ends)

        def by_grapheme() -> Text:
            assert self._graphemes
            begins, _ = self._graphemes(text)
            limits = tf.minimum(next_where(following(begins, True)) + 1, here[-1])
            short = tf.gather(offsets, limits) - offsets <= tables.GRAPHEME_BYTES
            whole = begins & short & (values >= 0) & (ends <= limits)
            alone = tf.where(tf.equal(ends, here + 1), values, -1)
            covered = tf.gather(whole, last_where(begins)) & ~begins
            return self._replace(
                text, tf.where(whole, values, alone), tf.where(whole, limits - 1, here), covered
            )

        def from_the_left() -> Text:
            chosen, limits = values, ends
            if self._protected:
                lengths = self._protected_lengths(
                    self._protected.longest(text.codes, text.begins) + 1
                )
                chosen = tf.where(lengths > 0, -1, values)
                limits = tf.where(lengths > 0, here + lengths, ends)
            starts, size = leftmost(limits), tf.size(here)
            chosen = tf.where(tally(starts, size) > 0, chosen, -1)
            starts = indices(chosen >= 0)
            covered = interiors(starts, tf.gather(limits, starts), size)
            return self._replace(text, chosen, tf.where(chosen >= 0, limits - 1, here), covered)

        return if_any(values >= 0, by_grapheme if self._graphemes else from_the_left, text)

    def _match(
        self, units: tf.Tensor, starts: tf.Tensor, limits: tf.Tensor, shortest: bool
    ) -> State:
        """The value of the key at each of `starts`, or -1, and where it ends, or 0."""
        is_byte = units < 256
        units = tf.where(is_byte, units, 0)
        labels = tf.where(is_byte, units, -2)

        def step(
            values: tf.Tensor, ends: tf.Tensor, at: tf.Tensor, bases: tf.Tensor, limits: tf.Tensor
        ) -> tuple[tf.Tensor, State]:
            nodes = tf.bitwise.bitwise_xor(bases, tf.gather(units, at))
            moved = tf.equal(self._labels(nodes), tf.gather(labels, at)) & (at < limits)
            if shortest:
                moved &= values < 0
            at, found = tf.where(moved, at + 1, at), self._values(nodes)
            is_key = moved & (found >= 0)
            values, ends = tf.where(is_key, found, values), tf.where(is_key, at, ends)
            return ints(moved), (
                values,
                ends,
                at,
                tf.where(moved, self._children(nodes), bases),
                limits,
            )

        zeros = tf.zeros_like(starts)
        return settle(step, (zeros - 1, zeros, starts, zeros + self._root, limits))[:2]

    def _replace(self, text: Text, values: tf.Tensor, lasts: tf.Tensor, covered: tf.Tensor) -> Text:
        """Writes each value's replacement for the characters up to `lasts`, which are `covered`."""
        sources, nth = expand(tf.where(covered, 0, self._sizes(values + 1)))
        codes = self._codes(tf.gather(self._offsets(values + 1), sources) + nth)
        new = text.take(tf.minimum(sources + nth, tf.gather(lasts, sources)))
        new = new._replace(codes=tf.where(codes < 0, new.codes, codes))
        if not (self._graphemes and text.spans):
            return new
        old_firsts = tf.gather(last_where(text.begins), sources)
        old_starts = tf.gather(text.spans["starts"], old_firsts)
        starts = tf.where(new.begins, old_starts, new.spans["starts"])
        return new._replace(spans={**new.spans, "starts": starts})
