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
from kerastok.graph.portable.constants import constant
from kerastok.kernel.seams import Seam, Seams, skipped_on_resuming

MOST_WORDS = 1 << 17
SLOTS_PER_WORD = 4  # a word whose slot an earlier one has is left out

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
        self._cuts = constant(cuts.ravel())

        def ids_of(words: list[bytes]) -> np.ndarray:
            tokens = tokenize(tf.constant(words), tf.ones([len(words)], tf.bool))
            splits, ids = tokens.row_splits.numpy(), np.append(tokens.ids, 0)
            counts = np.diff(splits)
            return np.select([counts == 0, counts == 1], [_NO_TOKEN, ids[splits[:-1]]], _NOT_KNOWN)

        with tf.init_scope():
            words = _candidates(encode, *ids_of([b"a", b" a", b"A"]))
            ids = ids_of(words)
            self._slot_count = SLOTS_PER_WORD * max(int(np.sum(ids != _NOT_KNOWN)), 1)
            slots = tf.strings.to_hash_bucket_fast(words, self._slot_count).numpy()
        (known,) = np.nonzero(ids != _NOT_KNOWN)
        known = np.sort(known[np.unique(slots[known], return_index=True)[1]])
        entries = np.zeros(self._slot_count, np.int32)
        entries[slots[known]] = np.arange(1, len(known) + 1)
        self._entries = constant(entries)
        self._words = constant([b"", *(words[index] for index in known)])
        self._ids = constant(np.append(_NOT_KNOWN, ids[known]).astype(np.int32))

    def __call__(self, texts: tf.Tensor, resumed: tf.Tensor, tokenize: Tokenize) -> Tokens:
        joined, splits = tf.strings.reduce_join(texts, axis=0), splits_of(raw.sizes(texts))
        data = ints(tf.io.decode_raw(joined, tf.uint8))
        pairs = tf.concat([[0], data * 256], 0) + tf.concat([data, [0]], 0)
        bounds = indices(tf.gather(self._cuts, pairs) | (tally(splits, tf.size(pairs)) > 0))
        words = tf.strings.substr(joined, bounds[:-1], differences(bounds))
        word_splits = tf.searchsorted(bounds, splits)

        entries = tf.gather(self._entries, tf.strings.to_hash_bucket_fast(words, self._slot_count))
        known = tf.equal(tf.gather(self._words, entries), words)
        resumes = tf.ones_like(known)
        if self._starts_differ:  # the table holds what a word gives in the middle of a text
            fresh = tf.gather(word_splits, indices(~resumed & (differences(splits) > 0)))
            resumes = tf.equal(tally(fresh, tf.size(words)), 0)
            known &= resumes
        ids, others = tf.gather(self._ids, entries), indices(~known)
        counts = ints(tf.not_equal(ids, _NO_TOKEN))

        def with_others() -> tuple[tf.Tensor, tf.Tensor]:
            tokens = tokenize(tf.gather(words, others), tf.gather(resumes, others))
            starts = put(positions(ids), others, tokens.row_splits[:-1] + tf.size(ids))
            all_counts = put(counts, others, differences(tokens.row_splits))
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
