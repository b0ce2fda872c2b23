"""BPE's merges as the rule has them: round by round, the best pair of every word."""

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import BytePairTables
from kerastok.graph.portable.arrays import (
    count_through,
    following,
    indices,
    keep,
    positions,
    previous,
    scatter,
)
from kerastok.graph.portable.double_array import Integers, PairIndex
from kerastok.graph.portable.loops import State, loop

SHORT_WORD = 128  # units; twice this fits into a key beside any rank
KEYS = 1 << 30  # ranks share these numbers, and leave as many for positions
NEVER = tf.int32.max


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
    """`inert` and `gone` are two more symbols, which merge with nothing.

    Ranks are multiples of `radix`, so that a rank plus a position orders the pairs.
    """

    def __init__(self, model: BytePairTables) -> None:
        self.inert, self.gone = len(model.tokens), len(model.tokens) + 1
        self.pairs = _ranked_pairs(model)
        lefts, rights, results, ranks = self.pairs.T
        self._index = PairIndex(lefts, rights, self.gone + 1)
        self._results = self._index.column(results)
        self.radix = KEYS // (int(ranks.max(initial=0)) + 2)  # so that `idle` is below NEVER
        self._ranks = self._index.column(ranks * self.radix)
        # Pairs of one rank can merge at once, unless a result would merge on before their turn.
        first_use = np.full(self.inert, NEVER)
        np.minimum.at(first_use, np.append(lefts, rights), np.append(ranks, ranks))
        in_turn = np.isin(ranks, ranks[first_use[results] <= ranks])
        self._reach = self._index.column(~in_turn * (SHORT_WORD - 1)) if in_turn.any() else None

    def look_up(self, lefts: tf.Tensor, rights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each pair's rank, or NEVER, and its result."""
        found, slots = self._index.find(lefts, rights)
        return tf.where(found, self._ranks(slots), NEVER), self._results(slots)

    def in_short_words(self, symbols: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """Each token at its first unit, and `gone` at its others. `words` must rise."""
        count = tf.reduce_max(words) + 1

        def body(at: tf.Tensor, symbols: tf.Tensor, words: tf.Tensor, *done: tf.Tensor) -> State:
            merged, there, busy = self.round(symbols, words, count)
            pairs = zip(done, keep(~busy, at, symbols), strict=True)
            return *keep(there & busy, at, merged, words), *(tf.concat(p, 0) for p in pairs)

        state = positions(symbols), symbols, words, symbols[:0], symbols[:0]
        at, tokens = loop(lambda at, *_: tf.size(at) > 0, body, state)[3:]
        return scatter(at, tokens - self.gone, tf.size(symbols)) + self.gone

    def round(self, symbols: tf.Tensor, words: tf.Tensor, count: tf.Tensor) -> State:
        """The new symbols, which of them are still there, and which are in a word that merged.

        Of neighbouring pairs with the best rank, every other merges: "-----" becomes "--" "--" "-".
        """
        here = positions(symbols)
        found, slots = self._index.find(symbols, following(symbols, self.inert))
        found &= tf.equal(words, following(words, -1))
        keys = tf.where(found, self._ranks(slots) + here, NEVER)
        lowest = tf.gather(tf.math.unsorted_segment_min(keys, words, count), words)
        best = found & (keys - lowest <= (self._reach(slots) if self._reach else SHORT_WORD - 1))
        others = tf.gather(tf.concat([[-1], indices(~best)], 0), count_through(~best))
        chosen = (here - others) % 2
        symbols += (self._results(slots) - symbols) * chosen
        return symbols, previous(chosen, 0) < 1, lowest < NEVER

    def in_place(self, symbols: tf.Tensor, begins: tf.Tensor, skip: tf.Tensor) -> State:
        """As `in_short_words` for a few words, and whether it gave up, as on `skip`.

        Each round merges one pair of every word. No tensor changes its size, so LiteRT prepares
        the rounds only once. The first unit must be a word of its own.
        """
        here, words = positions(symbols), count_through(begins) - 1
        count = tf.size(symbols)
        idle = KEYS // self.radix * self.radix + self.radix - 1  # at no unit's position
        gave_up = skip | (count >= self.radix)

        def merge(_lowest: tf.Tensor, symbols: tf.Tensor, nexts: tf.Tensor) -> State:
            found, slots = self._index.find(symbols, tf.gather(symbols, nexts))
            keys = tf.where(found, self._ranks(slots) + nexts, NEVER)
            lowest = tf.gather(tf.math.unsorted_segment_min(keys, words, count), words)
            lowest = tf.minimum(lowest, idle)
            chosen = tf.equal(keys, lowest)
            symbols = tf.where(chosen, self._results(slots), symbols)
            symbols = tf.where(tf.equal(lowest % self.radix, here), self.gone, symbols)
            return tf.reduce_min(lowest), symbols, tf.where(chosen, tf.gather(nexts, nexts), nexts)

        nexts = tf.where(following(begins, True), 0, here + 1)
        state = tf.where(gave_up, idle, 0), symbols, nexts
        return loop(lambda lowest, *_: lowest < idle, merge, state)[1], gave_up
