"""Unigram: the path of tokens with the best sum of scores through each word.

The reference adds floats from the left, and their rounding decides ties. Most words have a clear
winner, which rough sums find in a few rounds. Only the others are added up as the reference does.
"""

import functools

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import UnigramTables
from kerastok.graph.portable import utf8
from kerastok.graph.portable.arrays import (
    count_through,
    following,
    indices,
    keep,
    positions,
    previous,
    put,
    run_begins,
    run_ends,
    scatter,
    tally,
)
from kerastok.graph.portable.constants import Table
from kerastok.graph.portable.loops import State, collect, follow, if_any, loop, rarely
from kerastok.graph.portable.rough_paths import RoughPaths
from kerastok.graph.portable.sums import FloatSums, IntegerSums, Sums
from kerastok.graph.portable.text import SEPARATOR, Found, Source, Text, with_finished
from kerastok.graph.portable.trie import Trie, as_keys

BLOCK_CELLS = 1 << 12  # positions per block, over all words
BLOCK_ROUNDS = 256


class Unigram:
    """Its entries are the tokens, then an unknown character, then `absent`."""

    def __init__(self, model: UnigramTables) -> None:
        self._model = model
        keys = as_keys(model.tokens)
        self._unknown, self._absent = len(keys), len(keys) + 1
        self._trie = Trie(keys)
        shorter = np.where(self._trie.shorter < 0, self._unknown, self._trie.shorter)
        self._shorter = Table(np.append(shorter, self._unknown))
        self._lengths = Table([*map(len, keys), 1])
        used = np.diff(model.tokens.bounds) > 0
        self._scores = np.append(np.where(used, model.scores, 0.0), model.unknown_score)
        self._rough = RoughPaths(self._lengths, self._shorter, self._scores, model.single_precision)
        self._fallback = Table(model.fallback)
        name = keys[model.unknown_id] if model.unknown_id < len(keys) else ""
        self._name_length = len(name)
        self._starts_with_name = Table([*(key.startswith(name) for key in keys), False])

    @functools.cached_property
    def _float_sums(self) -> Sums:
        return FloatSums(self._scores, self._model.single_precision)

    @functools.cached_property
    def _integer_sums(self) -> Sums:
        return IntegerSums(self._scores)

    def __call__(self, text: Text, source: Source) -> Found:
        model, begins = self._model, run_begins(text.pieces)
        longest = self._trie.longest(text.codes, text.pieces, source=source)
        longest = tf.where(longest < 0, self._unknown, longest)
        entries, on_path, doubtful = self._rough(longest, begins)

        def exactly() -> State:
            in_floats = model.single_precision or not source.for_tflite  # TFLite has no float64
            sums = self._float_sums if in_floats else self._integer_sums
            bounds = indices(begins), indices(run_ends(text.pieces))
            words = count_through(begins) - 1
            redone = tally(keep(doubtful, words)[0], tf.size(bounds[0])) > 0
            firsts, lasts = keep(redone, *bounds)
            winners = self._winners(longest, firsts, lasts, sums)
            starts = positions(winners) + 1 - self._lengths(winners)
            jumps = tf.where(tf.gather(begins, starts), 0, starts - 1)
            ends = follow(jumps, tally(lasts, tf.size(jumps)) > 0)
            starts, winners = keep(ends, starts, winners)
            path = (on_path & ~tf.gather(redone, words)) | (tally(starts, tf.size(jumps)) > 0)
            return put(entries, starts, winners), path

        in_doubt = tf.reduce_any(doubtful)
        if not source.quick:
            entries, on_path = rarely(in_doubt, exactly, (entries, on_path), source.for_tflite)
        firsts = indices(on_path)
        ids = tf.gather(entries, firsts)
        ids = tf.where(ids < self._unknown, ids, model.unknown_id)
        unknown = tf.equal(ids, model.unknown_id)
        fused = unknown & previous(unknown, False) & ~tf.gather(begins, firsts)
        ids, firsts = keep(~fused, ids, firsts)
        codes = tf.gather(text.codes, firsts)
        found = Found(with_finished(ids, codes), firsts, following(firsts, 1) - 1, in_doubt)
        if not len(model.fallback):
            return found
        named = tf.equal(found.lasts - firsts + 1, self._name_length)
        named &= self._starts_with_name(tf.gather(longest, firsts)) > 0
        spelled = tf.equal(ids, model.unknown_id) & (codes < SEPARATOR) & ~named
        return if_any(spelled, lambda: self._spell(text, found, spelled), found)

    def _spell(self, text: Text, found: Found, spelled: tf.Tensor) -> Found:
        """Replaces the `spelled` tokens by their bytes."""
        begins = scatter(found.firsts, tf.ones_like(found.firsts), tf.size(text.codes)) > 0
        tokens = count_through(begins) - 1
        spelled = tf.gather(spelled, tokens)
        codes, tokens = keep(begins | spelled, tf.where(spelled, text.codes, SEPARATOR), tokens)
        units, at = utf8.encode(codes)
        ids, firsts, lasts = (tf.gather(column, tf.gather(tokens, at)) for column in found[:3])
        ids = tf.where(units < SEPARATOR, self._fallback(tf.minimum(units, 255)), ids)
        return Found(ids, firsts, lasts, found.gave_up)

    def _winners(
        self, longest: tf.Tensor, firsts: tf.Tensor, lasts: tf.Tensor, sums: Sums
    ) -> tf.Tensor:
        """For each character, the last entry of the best path that ends with it.

        A word is a row: its best sum, and the offers to its next `width` positions.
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
            return keep(at <= lasts, at, lasts, *after), keep(inside, cells, won[1:, 0])

        words = tf.size(firsts)
        leaders = tf.fill([words, width], self._unknown)
        rows = leaders, *sums.start([words, 1])[0], *sums.start([words, width])[1]
        at, winners = collect(lambda at, *_: tf.size(at) > 0, block, (firsts, lasts, *rows), 2)
        return scatter(at, winners - self._unknown, tf.size(longest)) + self._unknown

    def _entries(self, longest: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
        """[positions, width]: the entry of each length that starts at a position."""

        def shorten(length: tf.Tensor, entries: tf.Tensor, columns: tf.Tensor) -> State:
            fits = tf.equal(self._lengths(entries), length)
            columns = tf.concat([tf.where(fits, entries, self._absent), columns], 0)
            return length - 1, tf.where(fits, self._shorter(entries), entries), columns

        _, _, columns = loop(lambda length, *_: length > 0, shorten, (width, longest, longest[:0]))
        return tf.transpose(tf.reshape(columns, [width, -1]))
