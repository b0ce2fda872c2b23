"""Looks the common words of string input up whole, which is much cheaper than tokenizing them.

"The oolong, hot" is divided at its seams into "The", " oolong", "," and " hot". A hash table has
the id of each word that is one token. Only the others, here " oolong", go through the encoder.
"""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import EncodeTables
from kerastok.graph.interface import Tokens
from kerastok.graph.portable import texts as raw
from kerastok.graph.portable.arrays import (
    differences,
    indices,
    ints,
    positions,
    put,
    ranges,
    splits_of,
    tally,
)
from kerastok.graph.portable.constants import Constant
from kerastok.graph.portable.double_array import PairIndex
from kerastok.kernel.seams import Seam, Seams, skipped_on_resuming

MOST_WORDS = 1 << 17

# Tokenizes strings, and is told which of them resume at a seam.
Tokenize = Callable[[tf.Tensor, tf.Tensor], Tokens]

_NO_TOKEN, _NOT_KNOWN = -2, -3


class KnownWords:
    """Fills its table by running `tokenize` at once."""

    def __init__(self, encode: EncodeTables, seams: Seams, tokenize: Tokenize) -> None:
        self._starts_differ = bool(skipped_on_resuming(encode.steps))
        cuts = np.zeros((256, 256), np.bool_)
        cuts[:128, :128] = seams.kinds[np.ix_(seams.rows[:128], seams.columns[:128])] >= Seam.RESUME
        cuts[ord(" "), ord(" ") + 1 :] = False  # a space stays with its word: half the look-ups
        self._cuts = Constant(cuts.ravel())

        def ids_of(words: list[bytes]) -> np.ndarray:
            tokens = tokenize(tf.constant(words), tf.ones([len(words)], tf.bool))
            splits, ids = tokens.row_splits.numpy(), np.append(tokens.ids, 0)
            counts = np.diff(splits)
            return np.select([counts == 0, counts == 1], [_NO_TOKEN, ids[splits[:-1]]], _NOT_KNOWN)

        with tf.init_scope():
            words = _candidates(encode, *ids_of([b"a", b" a", b"A"]))
            ids = ids_of(words)
            known = {word: id for word, id in zip(words, ids, strict=True) if id != _NOT_KNOWN}
            self._hash_bits = min(max(len(known).bit_length(), 8), 15)
            halves = np.stack(self._hashed(tf.constant(list(known), tf.string)))
        # A word with the hash of an earlier one is left out.
        halves, first = np.unique(halves, axis=1, return_index=True)
        self._index = PairIndex(halves[0], halves[1], 1 << self._hash_bits)
        self._words = Constant(self._index.by_slot(np.array(list(known), object)[first], b""))
        self._ids = self._index.column(np.array(list(known.values()))[first])

    def _hashed(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        hashes = ints(tf.strings.to_hash_bucket_fast(words, 1 << 2 * self._hash_bits))
        return tf.bitwise.right_shift(hashes, self._hash_bits), hashes % (1 << self._hash_bits)

    def __call__(self, texts: tf.Tensor, resumed: tf.Tensor, tokenize: Tokenize) -> Tokens:
        joined, splits = tf.strings.reduce_join(texts, axis=0), splits_of(raw.sizes(texts))
        data = ints(tf.io.decode_raw(joined, tf.uint8))
        pairs = tf.concat([[0], data * 256], 0) + tf.concat([data, [0]], 0)
        bounds = indices(self._cuts(pairs) | (tally(splits, tf.size(pairs)) > 0))
        words = tf.strings.substr(joined, bounds[:-1], differences(bounds))
        word_splits = tf.searchsorted(bounds, splits)

        _, slots = self._index.find(*self._hashed(words))
        known = tf.equal(self._words(slots), words)
        resumes = tf.ones_like(known)
        if self._starts_differ:  # the table holds what a word gives in the middle of a text
            fresh = tf.gather(word_splits, indices(~resumed & (differences(splits) > 0)))
            resumes = tf.equal(tally(fresh, tf.size(words)), 0)
            known &= resumes
        ids, others = self._ids(slots), indices(~known)
        counts = ints(tf.not_equal(ids, _NO_TOKEN))

        def with_others() -> tuple[tf.Tensor, tf.Tensor]:
            if self._starts_differ:
                distinct, which = tf.gather(words, others), positions(others)
            else:
                distinct, which = tf.unique(tf.gather(words, others))
            tokens = tokenize(distinct, tf.gather(resumes, others))
            begins, ends = (tf.gather(tokens.row_splits, at) for at in (which, which + 1))
            starts = put(positions(ids), others, begins + tf.size(ids))
            all_counts = put(counts, others, ends - begins)
            pool = tf.concat([ids, tokens.ids], 0)
            return tf.gather(pool, ranges(starts, all_counts)), all_counts

        ids, counts = tf.cond(
            tf.size(others) > 0, with_others, lambda: (tf.gather(ids, indices(counts > 0)), counts)
        )
        return Tokens(ids, tf.gather(splits_of(counts), word_splits))


def _candidates(encode: EncodeTables, plain: int, spaced: int, capital: int) -> list[bytes]:
    """Texts that may be one token, the commonest first, given the ids of "a", " a" and "A"."""
    tokens = (token.replace("▁".encode(), b" ") for token in encode.model.tokens.to_list())
    words = [*(bytes([byte]) for byte in range(128)), *(t for t in tokens if t and t.isascii())]
    if plain == capital:
        words = [form for word in words for form in (word, word.title())]
    if plain == spaced:
        words = [form for word in words for form in (b" " + word.lstrip(b" "), word.lstrip(b" "))]
    return [word for word in dict.fromkeys(words) if word and b"##" not in word][:MOST_WORDS]
