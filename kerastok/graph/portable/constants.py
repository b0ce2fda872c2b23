"""NumPy tables as constants of a graph."""

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from kerastok.compile.tables import BLOCK, CODE_POINTS, CodePointTable
from kerastok.graph.portable.arrays import ints

SHARED_FROM = 24_000  # above the size of most tables of Unicode
NARROW_FROM = 4096  # a smaller table isn't worth the cast after each look-up


class Constant:
    """A vector to look values up in.

    A large one is an eager tensor, which all functions share, also in a SavedModel. That makes it
    an argument of every call, so a small one is copied into each graph.
    """

    def __init__(self, values: np.ndarray) -> None:
        self._array = values if values.size < SHARED_FROM else None
        with tf.init_scope():
            self._tensor = tf.constant(values)

    def __call__(self, at: tf.Tensor) -> tf.Tensor:
        shared = self._array is None or tf.executing_eagerly()
        return tf.gather(self._tensor if shared else tf.constant(self._array), at)


class Table:
    """An int32 vector, stored in the narrowest type that TFLite can gather from."""

    def __init__(self, values: ArrayLike) -> None:
        array: np.ndarray = np.asarray(values).astype(np.int32).ravel()
        if array.size == 0:
            array = np.zeros(1, np.int32)  # TFLite can't store an empty constant
        if array.size >= NARROW_FROM:
            narrowed = (array.astype(dtype) for dtype in (np.uint8, np.int16, np.int32))
            array = next(narrow for narrow in narrowed if np.array_equal(narrow, array))
        self._values = Constant(array)

    def __call__(self, at: tf.Tensor) -> tf.Tensor:
        return ints(self._values(at))


class CharacterTable:
    """A value for each code point, and `beyond` for the codes above them."""

    def __init__(self, table: CodePointTable, beyond: int) -> None:
        blocks = np.append(table.blocks, len(table.values) // BLOCK)
        self._shifts = Table((blocks - np.arange(len(blocks))) * BLOCK)
        self._values = Table(np.append(table.values, beyond))

    def __call__(self, codes: tf.Tensor) -> tf.Tensor:
        codes = tf.minimum(codes, CODE_POINTS)
        blocks = tf.bitwise.right_shift(codes, BLOCK.bit_length() - 1)
        return self._values(self._shifts(blocks) + codes)


def numbering(code_points: ArrayLike) -> CodePointTable:
    """Numbers distinct code points from 1, and gives all others 0."""
    dense = np.zeros(CODE_POINTS, np.int32)
    dense[np.asarray(code_points, np.int64)] = np.arange(1, np.size(code_points) + 1)
    return CodePointTable.from_dense(dense)


def has_flag(flags: tf.Tensor, flag: int) -> tf.Tensor:
    """TFLite has no bitwise and."""
    return flags % (2 * int(flag)) >= int(flag)
