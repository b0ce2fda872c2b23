"""BPE's merges, for many short words at once.

Merging keeps the vector's length: a token stands at its first unit, and its other units are GONE.
Position 0 must hold a word of its own.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import BytePairTables
from kerastok.graph.portable.arrays import (
    count_through,
    indices,
    keep,
    positions,
    run_begins,
    run_ends,
    scatter,
)
from kerastok.graph.portable.double_array import Integers, PairIndex
from kerastok.graph.portable.loops import State, collect, loop

RADIX = 256  # a rank and a position share one int32 key, so a short word has fewer units than this
NEVER = 1 << 30  # above every rank times RADIX
ROUNDS_PER_SWEEP = 3

_IDLE = tf.int32.max + 1 - 2 * RADIX


def _ranked_pairs(model: BytePairTables) -> Integers:
    """The rows (left, right, result, rank)."""
    if not len(model.ranks):
        return np.column_stack([model.merges.reshape(-1, 3), np.arange(len(model.merges))])
    tokens = model.tokens.to_list()
    symbols = {token: symbol for symbol, token in enumerate(tokens) if token}
    rows = [
        (symbols[token[:cut]], symbols[token[cut:]], result, rank)
        for result, (token, rank) in enumerate(zip(tokens, model.ranks.tolist(), strict=False))
        if rank >= 0
        for cut in range(1, len(token))
        if token[:cut] in symbols and token[cut:] in symbols
    ]
    return np.array(rows, np.int64).reshape(-1, 4)


class Merges:
    """`inert` and `gone` are two more symbols, which merge with nothing."""

    def __init__(self, model: BytePairTables) -> None:
        self.inert, self.gone = len(model.tokens), len(model.tokens) + 1
        lefts, rights, results, ranks = _ranked_pairs(model).T
        self._pairs = PairIndex(lefts, rights, self.gone + 1)
        self._results = self._pairs.column(results)
        self._ranks = self._pairs.column(ranks * RADIX)

    def look_up(self, lefts: tf.Tensor, rights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each pair's rank, or NEVER, and its result."""
        found, slots = self._pairs.find(lefts, rights)
        return tf.where(found, self._ranks(slots), NEVER), self._results(slots)

    def in_few_words(self, symbols: tf.Tensor, words: tf.Tensor, skip: tf.Tensor) -> tf.Tensor:
        merge, state = self._rounds(symbols, words)
        return loop(
            lambda best, *_: tf.reduce_min(best) < _IDLE,
            lambda *state: merge(*merge(*state)),
            (tf.where(skip, [_IDLE], [0]), *state[1:]),
        )[1]

    def in_many_words(self, symbols: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        def sweep(symbols: tf.Tensor, words: tf.Tensor) -> State:
            merge, state = self._rounds(symbols, words)
            for _ in range(ROUNDS_PER_SWEEP):
                state = merge(*state)
            return state[1], tf.gather(state[0] < _IDLE, count_through(run_begins(words)) - 1)

        return self.in_sweeps(sweep, symbols, words)

    def in_sweeps(
        self, sweep: Callable[[tf.Tensor, tf.Tensor], State], symbols: tf.Tensor, words: tf.Tensor
    ) -> tf.Tensor:
        """Repeats `sweep`, which also marks the words that may merge further, on those alone."""

        def body(at: tf.Tensor, symbols: tf.Tensor, words: tf.Tensor) -> tuple[State, State]:
            symbols, busy = sweep(symbols, words)
            there = tf.not_equal(symbols, self.gone)
            state = keep((there & busy) | tf.equal(at, 0), at, symbols, words)
            return state, keep(there & ~busy & (at > 0), at, symbols)

        state = positions(symbols), symbols, words
        at, tokens = collect(lambda at, *_: tf.size(at) > 1, body, state, 2)
        at, tokens = tf.concat([[0], at], 0), tf.concat([symbols[:1], tokens], 0)
        return scatter(at, tokens - self.gone, tf.size(symbols)) + self.gone

    def _rounds(self, symbols: tf.Tensor, words: tf.Tensor) -> tuple[Callable[..., State], State]:
        """A round, in which every word merges its best pair, and the state before the first.

        The state is each word's best key, the symbols, and the position of each one's neighbour.
        """
        here, begins = positions(symbols), run_begins(words)
        nexts = tf.where(run_ends(words), 0, here + 1)
        words, firsts = count_through(begins) - 1, indices(begins)
        count, places = tf.size(firsts), here % RADIX
        # Above every pair's key, and with the place before the word, so that nothing in it goes.
        idle = (firsts - 1) % RADIX + _IDLE

        def merge(_best: tf.Tensor, symbols: tf.Tensor, nexts: tf.Tensor) -> State:
            found, slots = self._pairs.find(symbols, tf.gather(symbols, nexts))
            keys = tf.where(found, self._ranks(slots) + nexts, tf.int32.max)
            best = tf.minimum(tf.math.unsorted_segment_min(keys, words, count), idle)
            own = tf.gather(best, words)
            chosen = tf.equal(keys, own)
            symbols = tf.where(chosen, self._results(slots), symbols)
            symbols = tf.where(tf.equal(own % RADIX, places), self.gone, symbols)
            return best, symbols, tf.where(chosen, tf.gather(nexts, nexts), nexts)

        return merge, (idle, symbols, nexts)
