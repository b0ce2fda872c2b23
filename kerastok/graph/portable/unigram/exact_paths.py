"""Unigram's best paths with every sum rounded as the reference rounds it, a character a round.

A sum depends on all of its word before it, so a doubtful word is added up from its start. With real
scores, rounding stops once the sum is large (see `sums.exact_length`). From there on, the stretches
between joints depend on nothing before them, and the doubtful ones are done side by side.
"""

import functools

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from kerastok.graph.portable.arrays import (
    count_through,
    following,
    indices,
    keep,
    next_where,
    positions,
    scatter,
    tally,
)
from kerastok.graph.portable.constants import Table
from kerastok.graph.portable.loops import State, collect, follow, loop
from kerastok.graph.portable.unigram.sums import LARGE, FloatSums, IntegerSums, Sums, exact_length

BLOCK_CELLS = 1 << 12  # positions per block, over all words
BLOCK_ROUNDS = 256


class ExactPaths:
    """Takes what `RoughPaths` does. Three more entries are two sums to start from, and `absent`."""

    def __init__(
        self, lengths: Table, shorter: Table, scores: NDArray[np.float64], single_precision: bool
    ) -> None:
        self._lengths, self._shorter, self._single = lengths, shorter, single_precision
        self._exact_length = 0 if single_precision else exact_length(scores)
        self._scores = np.append(scores, [0.0, LARGE if self._exact_length else 0.0])
        self._unknown, self._zero = len(scores) - 1, len(scores)
        self._large, self._absent = len(scores) + 1, len(scores) + 2

    @functools.cached_property
    def _float_sums(self) -> Sums:
        return FloatSums(self._scores, self._single)

    @functools.cached_property
    def _integer_sums(self) -> Sums:
        return IntegerSums(self._scores)

    def __call__(
        self,
        longest: tf.Tensor,
        begins: tf.Tensor,
        joints: tf.Tensor,
        doubtful: tf.Tensor,
        for_tflite: bool,
    ) -> State:
        """Which positions were done again, and the start and the entry of each token there."""
        # TFLite has no float64.
        sums = self._integer_sums if for_tflite and not self._single else self._float_sums
        size, before_joint = tf.size(longest), following(joints, True)
        firsts, lasts = _around(doubtful, begins)
        # Where each position's stretch ends, unless a word is too long to stay exact.
        too_long = tf.reduce_max(lasts - firsts) >= self._exact_length
        stops = tf.where(too_long, size, next_where(before_joint))

        def add_up(firsts: tf.Tensor, lasts: tf.Tensor, start: tf.Tensor, old: tf.Tensor) -> State:
            winners = tf.maximum(old, self._winners(longest, firsts, lasts, start, stops, sums))
            return *_around(doubtful & (winners < 0), joints), self._large, winners

        state = firsts, lasts, self._zero, tf.fill([size], -1)
        winners = loop(lambda firsts, *_: tf.size(firsts) > 0, add_up, state)[3]
        redone = winners >= 0
        winners = tf.where(redone, winners, self._unknown)
        starts = positions(winners) + 1 - self._lengths(winners)
        jumps = tf.where(tf.gather(joints, starts), 0, starts - 1)
        return redone, *keep(follow(jumps, redone & before_joint) & redone, starts, winners)

    def _winners(
        self,
        longest: tf.Tensor,
        firsts: tf.Tensor,
        lasts: tf.Tensor,
        start: tf.Tensor,
        stops: tf.Tensor,
        sums: Sums,
    ) -> tf.Tensor:
        """For each character, the last entry of the best path that ends with it, or -1.

        A word is a row: its best sum, and the offers to its next `width` positions. It starts
        from the score of the entry `start`, and once its sums are exact, ends at one of `stops`.
        """
        width = tf.reduce_max(self._lengths(longest))
        digits = len(sums.start([1, 1])[0])

        def block(at: tf.Tensor, lasts: tf.Tensor, *rows: tf.Tensor) -> tuple[State, State]:
            words = tf.size(at)
            rounds = tf.minimum(BLOCK_CELLS // words, BLOCK_ROUNDS)
            # LiteRT fails in `_entries` if its first block has one cell, as in an empty batch.
            rounds = tf.maximum(tf.minimum(rounds, tf.reduce_max(lasts - at) + 1), 2)
            cells = tf.range(rounds)[:, None] + at
            inside = tf.reshape(cells <= lasts, [-1])
            cells = tf.reshape(tf.minimum(cells, lasts), [-1])
            entries = self._entries(tf.gather(longest, cells), width)
            entries = tf.reshape(entries, [rounds, words, width])
            scores = sums.scores(entries)
            _, vacant = sums.start([words, 1])

            def advance(
                nth: tf.Tensor, won: tf.Tensor, leaders: tf.Tensor, *parts: tf.Tensor
            ) -> State:
                best, offers = sums.rebase(parts[:digits], parts[digits:])
                new = sums.add(tuple(tf.gather(score, nth) for score in scores), best)
                wins = sums.greater(new, offers)
                offers = tuple(tf.where(wins, *pair) for pair in zip(new, offers, strict=True))
                leaders = tf.where(wins, tf.gather(entries, nth), leaders)
                winner = leaders[:, :1]
                return (
                    nth + 1,
                    tf.concat([won, winner], 0),
                    tf.concat([leaders[:, 1:], winner], 1),
                    *(offer[:, :1] for offer in offers),
                    *(tf.concat([o[:, 1:], v], 1) for o, v in zip(offers, vacant, strict=True)),
                )

            state = 0, tf.zeros([1, 1], tf.int32), *rows
            _, won, *after = loop(lambda nth, *_: nth < rounds, advance, state)
            at += rounds
            if self._exact_length:
                pending = tuple(tf.concat(after[1 + n :: digits], 1) for n in range(digits))
                large = sums.scores(tf.reshape(self._large, [1, 1]))
                is_exact = tf.reduce_all(sums.is_on_grid(pending) & sums.greater(large, pending), 1)
                stop = tf.minimum(lasts, tf.gather(stops, tf.minimum(at - 1, lasts)))
                lasts = tf.where(is_exact, stop, lasts)
            return keep(at <= lasts, at, lasts, *after), keep(inside, cells, won[1:, 0])

        words = tf.size(firsts)
        leaders = tf.fill([words, width], self._unknown)
        rows = leaders, *sums.scores(tf.fill([words, 1], start)), *sums.start([words, width])[1]
        at, winners = collect(lambda at, *_: tf.size(at) > 0, block, (firsts, lasts, *rows), 2)
        return scatter(at, winners + 1, tf.size(longest)) - 1

    def _entries(self, longest: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        """[positions, width]: the entry of each length that starts at a position."""

        def shorten(length: tf.Tensor, entries: tf.Tensor, columns: tf.Tensor) -> State:
            fits = tf.equal(self._lengths(entries), length)
            columns = tf.concat([tf.where(fits, entries, self._absent), columns], 0)
            return length - 1, tf.where(fits, self._shorter(entries), entries), columns

        _, _, columns = loop(lambda length, *_: length > 0, shorten, (width, longest, longest[:0]))
        return tf.transpose(tf.reshape(columns, [width, -1]))


def _around(marked: tf.Tensor, begins: tf.Tensor) -> State:
    """The first and the last position of each run that holds a `marked` one."""
    bounds = indices(begins), indices(following(begins, True))
    runs = keep(marked, count_through(begins) - 1)[0]
    return keep(tally(runs, tf.size(bounds[0])) > 0, *bounds)
