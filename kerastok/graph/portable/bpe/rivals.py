"""BPE in a few rounds, however many merges a word takes.

Every token that stands in a word is a rival for its letters. In "the", "th" (rank 5) would close
the gap t|h, and "he" (rank 2) the gap h|e. A token forms exactly if the gaps at its two ends are
still open at its rank: until then its letters have merged as they do alone. So a gap closes at the
lowest rank of the tokens that form across it. Here h|e closes at 2, so "th" never forms.

Each round works all gaps out from the last round's. What happens at a rank depends only on lower
ranks, so there is one solution, and ordinary words reach it in about five rounds.

That needs a token to rank above its two parts, as in any vocabulary straight from training. A word
that holds an irregular token is in doubt, and `merges.py` takes it. This is not for LiteRT.
"""

import numpy as np
import tensorflow as tf

from kerastok.graph.portable.arrays import (
    count_through,
    indices,
    ints,
    keep,
    positions,
    scatter,
    tally,
)
from kerastok.graph.portable.bpe.merges import Merges
from kerastok.graph.portable.bpe.spellings import Spellings
from kerastok.graph.portable.constants import Constant
from kerastok.graph.portable.loops import State, if_any, loop
from kerastok.graph.portable.paths import MOST_POSITIONS, Paths
from kerastok.graph.portable.trie import Trie

ROUNDS = 10  # a word that still changes then is in doubt too

_OPEN = tf.int32.max


class Rivals:
    """A token's time is its rank and then its position, since the left of two equals is first."""

    def __init__(self, spellings: Spellings, merges: Merges) -> None:
        used = (spellings.ranks >= 0) | spellings.irregular
        trie = Trie([key if used[number] else "" for number, key in enumerate(spellings.keys)])
        self._spellings, self._merges, self._paths = spellings, merges, Paths(trie)
        ranks = np.where(spellings.irregular, -merges.radix, spellings.ranks)
        # A token's number is its id plus one, so that 0 is none.
        rows = np.c_[ranks, spellings.gaps, spellings.lengths, 1 : len(ranks) + 1]
        no_token = [0, -MOST_POSITIONS, 0, 0]  # it closes no gap
        self._rows = Constant(np.vstack([rows, no_token])[trie.slots.keys].astype(np.int32))

    def __call__(self, symbols: tf.Tensor, begins: tf.Tensor) -> State:
        """The result as `merge_words` gives it, and a position in each word that is in doubt."""
        return tf.cond(
            tf.size(symbols) <= MOST_POSITIONS,
            lambda: self._merged(symbols, begins),
            lambda: (symbols, positions(symbols)),
        )

    def _merged(self, symbols: tf.Tensor, begins: tf.Tensor) -> State:
        size, radix = tf.size(symbols), self._merges.radix
        starts, slots = self._paths.matches(self._spellings.letters(symbols), begins)
        times, gaps, lengths, numbers = tf.unstack(self._rows.rows(slots), axis=1)
        gaps, irregular = starts + gaps, times < 0

        def without_those_words() -> State:  # a long line of dashes would use up all rounds
            words = tf.gather(count_through(begins), starts)
            doubts, doubtful = keep(irregular, starts, words)
            is_out = tf.gather(tally(doubtful, size + 1), words) > 0
            return doubts, tf.where(is_out, -1, gaps)

        doubts, gaps = if_any(irregular, without_those_words, (tf.zeros([0], tf.int32), gaps))
        times += starts % radix
        ends = tf.expand_dims(starts, 1), tf.expand_dims(starts + lengths, 1)

        def lifetimes(closed: tf.Tensor) -> tf.Tensor:
            return tf.minimum(*(tf.gather_nd(closed, end) for end in ends))

        def improved(closed: tf.Tensor) -> tf.Tensor:
            too_late = ints(lifetimes(closed) < times) * _OPEN
            return tf.math.unsorted_segment_min(tf.maximum(times, too_late), gaps, size)

        def improve(rounds: tf.Tensor, closed: tf.Tensor, _changed: tf.Tensor) -> State:
            old = improved(closed)
            closed = improved(old)
            return rounds + 2, closed, tf.not_equal(closed, old)

        closed = tf.math.unsorted_segment_min(times, gaps, size)
        _, closed, changed = loop(
            lambda rounds, _, changed: (rounds < ROUNDS) & tf.reduce_any(changed, 0),
            improve,
            improve(0, improved(improved(closed)), begins),
        )
        lasting = tf.equal(lifetimes(closed), _OPEN)
        tokens = scatter(starts, numbers * ints(lasting), size) - 1
        tokens += (symbols + 1) * ints(tokens < 0)
        merged = tf.where(closed < _OPEN, self._merges.gone, tokens)
        # Positions start again at each multiple of the radix, which puts them out of order there.
        wraps = tf.range(radix, tf.maximum(size, radix), radix)
        return merged, tf.concat([doubts, indices(changed), wraps], 0)
