"""Looks the common words of string input up whole, which is much cheaper than tokenizing them.

"The oolong, hot" is divided at its seams into "The", " oolong", "," and " hot". A hash table has
the ids of the vocabulary's words. Only the others, here " oolong", go through the encoder.
"""

import functools
import itertools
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
    splits_of,
    tally,
)
from kerastok.graph.portable.constants import Constant
from kerastok.graph.portable.double_array import HASH_BITS, HashIndex
from kerastok.graph.portable.loops import State
from kerastok.graph.portable.text import SEPARATOR_ID, Starts
from kerastok.kernel.seams import Seam, Seams, cuts_before_words, skipped_on_resuming

MOST_WORDS = 1 << 17
COMMON_WORDS = 3000
ENDED_WORDS = 15_000
GAPS = b"\n", b"\n\n", b"  "
LINE_MARKS = b" #%*+-./=^_~"
LONGEST_LINE = 80

_SPACE = ord(" ")

# Gives the ids of strings, with a SEPARATOR_ID before each string's and after the last.
Tokenize = Callable[[tf.Tensor, Starts], tf.Tensor]


class _Cuts:
    """Marks where words start: at the pairs of bytes in `cuts`, and after an indentation."""

    NO, YES, IF_A_WORD_FOLLOWS, WORD = range(4)

    def __init__(self, cuts: np.ndarray, encode: EncodeTables) -> None:
        kinds = np.full(cuts.shape, self.NO, np.int32)
        before, firsts = cuts_before_words(encode.steps)
        kinds[before, _SPACE], kinds[_SPACE, firsts] = self.IF_A_WORD_FOLLOWS, self.WORD
        kinds[cuts] = self.YES
        self._kinds, self._looks_on = Constant(kinds.ravel()), self.IF_A_WORD_FOLLOWS in kinds

    def __call__(self, pairs: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
        edges = tf.expand_dims(splits, 1), tf.fill(tf.shape(splits), self.YES)
        kinds = tf.tensor_scatter_nd_update(self._kinds.rows(pairs), *edges)
        cuts = tf.equal(kinds, self.YES)
        if self._looks_on:
            before_word = tf.equal(tf.roll(kinds, -1, 0), self.WORD)
            cuts |= tf.equal(kinds, self.IF_A_WORD_FOLLOWS) & before_word
        return cuts


class KnownWords:
    """Fills its table by running `tokenize` at once.

    A word's ids are a range of numbers, which count through the known words' ids and then on
    through those of the call's other words.
    """

    def __init__(self, encode: EncodeTables, seams: Seams, tokenize: Tokenize) -> None:
        self._tokenize = tokenize
        self._starts_differ = bool(skipped_on_resuming(encode.steps))
        cuts = np.zeros((256, 256), np.bool_)
        cuts[:128, :128] = seams.kinds[np.ix_(seams.rows[:128], seams.columns[:128])] >= Seam.RESUME
        # A space stays with its word, which halves the look-ups.
        spaces = np.zeros_like(cuts)
        spaces[_SPACE, _SPACE + 1 :] = cuts[_SPACE, _SPACE + 1 :]
        cuts &= ~spaces
        self._cuts = _Cuts(cuts, encode)

        def tokens_of(words: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
            ids = tokenize(tf.constant(words), Starts(tf.ones([len(words)], tf.bool))).numpy()
            (separators,) = np.nonzero(ids == SEPARATOR_ID)
            splits = separators - np.arange(len(separators))
            return np.delete(ids, separators), splits.astype(np.int32)

        with tf.init_scope():
            drops_spaces = not (self._starts_differ or len(tokens_of([b" "])[0]))
            words = _likely_words(encode, cuts | (spaces & drops_spaces))
            ids, splits = tokens_of(words)
            self._index = HashIndex(_hashed(tf.constant(words)).numpy())
            # As a `Constant`, so many strings would delay the first call by a second.
            self._words = tf.constant(self._index.by_slot(np.array(words, object), b""))
        self._spaces = Constant(spaces.ravel().astype(np.uint8)) if drops_spaces else None
        self._count, self._ids = len(ids), Constant(np.append(ids, np.int32(SEPARATOR_ID)))
        self._ranges = Constant(self._index.by_slot(np.c_[splits[:-1], splits[1:]], 0))

    def __call__(self, texts: tf.Tensor, starts: Starts) -> Tokens:
        words, word_splits = self._divided(texts)
        slots = tf.expand_dims(self._index(_hashed(words)), 1)
        unknown = tf.not_equal(tf.gather_nd(self._words, slots), words)

        def first_words(texts: tf.Tensor) -> tf.Tensor:
            firsts = tf.gather(word_splits, indices(texts & (differences(word_splits) > 0)))
            return tally(firsts, tf.size(words)) > 0

        # The table holds what a word gives in the middle of a text.
        kinds = [~starts.resumed, *starts.inside] if self._starts_differ or starts.inside else []
        apart = [first_words(texts) for texts in kinds]
        unknown = functools.reduce(tf.logical_or, apart, unknown)
        others, ranges = tf.where(unknown), self._ranges.rows(slots)

        def spelled_out(ranges: tf.Tensor) -> State:
            firsts, limits = tf.unstack(ranges, axis=1)
            splits, numbers = tf.raw_ops.RaggedRange(
                starts=firsts, limits=limits, deltas=1, Tsplits=tf.int32
            )
            return tf.expand_dims(numbers, 1), tf.gather(splits, word_splits)

        def all_known() -> State:
            numbers, row_splits = spelled_out(ranges)
            return self._ids.rows(numbers), row_splits

        def with_others() -> State:
            distinct, which = tf.gather_nd(words, others), positions(others)
            if apart:
                fresh, *inside = (tf.gather_nd(marks, others) for marks in apart)
                ids = self._tokenize(distinct, Starts(~fresh, tuple(inside)))
            else:
                distinct, which = tf.unique(distinct)
                ids = self._tokenize(distinct, Starts(tf.ones_like(which, tf.bool)))
            separators = ints(tf.where(tf.equal(ids, SEPARATOR_ID))) + self._count
            new = tf.gather(tf.concat([separators[:-1] + 1, separators[1:]], 1), which)
            numbers, row_splits = spelled_out(tf.tensor_scatter_nd_update(ranges, others, new))
            # A number picks its id from one vector, and a separator from the other.
            known = self._ids.rows(tf.minimum(numbers, self._count))
            other = tf.gather_nd(ids, tf.maximum(numbers - self._count, 0))
            return known + other - SEPARATOR_ID, row_splits

        return Tokens(*tf.cond(tf.size(others) > 0, with_others, all_known))

    def _divided(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The words, and their row splits."""
        joined, splits = tf.strings.reduce_join(texts, axis=0), splits_of(raw.sizes(texts))
        data = tf.concat([ints(tf.io.decode_raw(joined, tf.uint8)), [0]], 0)
        pairs = tf.expand_dims(tf.roll(data, 1, 0) * 256 + data, 1)
        bounds = indices(self._cuts(pairs, splits))
        starts = bounds[:-1]
        if self._spaces:
            starts += ints(self._spaces.rows(tf.gather_nd(pairs, tf.expand_dims(starts + 1, 1))))
        words = tf.strings.substr(joined, starts, bounds[1:] - starts)
        row_splits = tf.raw_ops.LowerBound(
            sorted_inputs=tf.expand_dims(bounds, 0), values=tf.expand_dims(splits, 0)
        )
        return words, tf.reshape(row_splits, [-1])


def _hashed(words: tf.Tensor) -> tf.Tensor:
    return ints(tf.strings.to_hash_bucket_fast(words, 1 << HASH_BITS))


def _likely_words(encode: EncodeTables, cuts: np.ndarray) -> list[bytes]:
    """The tokens, the commonest first, and then their other forms."""
    tokens = (token.replace("▁".encode(), b" ") for token in encode.model.tokens.to_list())
    words = [token for token in tokens if token.isascii() and not token.startswith(b"##")]
    spaced = [word for word in words if word.startswith(b" ")] or words
    forms = (f for word in spaced for f in (word.lstrip(), word.title(), word.lstrip().title()))
    # Most patterns have no seam after a line's end or a second space, so the next word has it.
    common = [word.lstrip() for word in spaced[:COMMON_WORDS]]
    after_gaps = (gap + form for gap in GAPS for word in common for form in (word, word.title()))
    # Lines such as "=====" are common in documents, and take many rounds to merge.
    lines = (bytes([mark]) * n for mark in LINE_MARKS for n in range(1, LONGEST_LINE + 1))
    lines = (before + line for line in lines for before in (b"", b" ", b"\n", b"\n\n"))
    singles = (before + bytes([byte]) for before in (b"", b" ") for byte in range(128))
    # Unigram has no seam inside a word, so a full stop or a comma stays with it.
    ended = (word + mark for word in spaced[:ENDED_WORDS] if word for mark in (b".", b","))
    ended = (word for word in ended if not cuts[word[-2], word[-1]])
    likely = dict.fromkeys(itertools.chain(singles, lines, words, ended, after_gaps, forms))
    whole = (word for word in likely if word and not (word[1:] and cuts[word[0], word[1]]))
    return list(itertools.islice(whole, MOST_WORDS))
