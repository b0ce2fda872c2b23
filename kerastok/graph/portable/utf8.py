"""UTF-8 to code points and back. Codes from SEPARATOR up pass through as one unit."""

import functools
import itertools
import math

import numpy as np
import tensorflow as tf

from kerastok.graph.portable.arrays import (
    count_through,
    indices,
    ints,
    is_one_row,
    keep,
    neighbourhood,
    positions,
    tally,
)
from kerastok.graph.portable.constants import Table
from kerastok.graph.portable.loops import if_any
from kerastok.graph.portable.text import SEPARATOR

REPLACEMENT = 0xFFFD

_MARKERS = [0, 0, 0xC0, 0xE0, 0xF0]  # of a first byte, by its character's size
_SIZES = Table(np.repeat([1, 2, 3, 4, 1], [1, 15, 496, 8192, 1]))  # by block of 128 codes
_HAS_BYTE = np.arange(4) < np.arange(5)[:, None]

# For each place in a character, where each kind of byte starts. A kind follows the same rules.
_KINDS = (
    [0, 0x80, 0xC2, 0xE0, 0xE1, 0xED, 0xEE, 0xF0, 0xF1, 0xF4, 0xF5],
    [0, 0x80, 0x90, 0xA0],
    [0, 0x80],
    [0, 0x80],
)
_SHAPES = [bytes(four) for four in itertools.product(*_KINDS)]


def _shares(place: int) -> np.ndarray:
    """What each byte adds to a window of four that has it in this place. A separator comes last.

    The window's low byte is its number in _SHAPES. The rest is the bits that a code is made of.
    """
    units = np.append(np.arange(256), 0)
    kinds = np.searchsorted(_KINDS[place], units, "right") - 1
    if place:
        kinds[units >= 0xC0] = 0  # like ASCII, these continue no character
    bits = units % np.select([place > 0, units < 0xE0, units < 0xF0], [64, 32, 16], 8)
    numbers = kinds * math.prod(map(len, _KINDS[place + 1 :]))
    return ((bits << 26 - 6 * place) + numbers).astype(np.int32)


def _first_character(shape: bytes) -> tuple[int, bool]:
    """How many bytes Python takes for it, and whether they are whole."""
    try:
        return len(shape.decode()[0].encode()), True
    except UnicodeDecodeError as error:
        return _first_character(shape[: error.start]) if error.start else (error.end, False)


def _spelling(size: int, place: int) -> tuple[int, int, int]:
    """How to get a byte from its character's code: a shift, a modulus, and a marker to add."""
    shift = 6 * max(size - place - 1, 0)
    return (shift, 64, 0x80) if place else (shift, tf.int32.max, _MARKERS[size])


def separated(data: tf.Tensor, row_splits: tf.Tensor) -> tf.Tensor:
    """The values of `data` as int32, with a SEPARATOR before each row and after the last."""
    if is_one_row(row_splits):
        return tf.concat([[SEPARATOR], ints(data), [SEPARATOR]], 0)
    size = tf.size(data) + tf.size(row_splits)
    is_data = tf.equal(tally(row_splits + positions(row_splits), size), 0)
    sources = tf.where(is_data, count_through(is_data), 0)
    return tf.gather(tf.concat([[SEPARATOR], ints(data)], 0), sources)


def scan(units: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For each byte: whether a character starts there, whether it is whole, and its code if so."""
    clipped = tf.minimum(units, 256)
    fours = enumerate([clipped, *neighbourhood(clipped, 3, to_the_right=True)])
    windows = functools.reduce(tf.add, (tf.gather(_shares(place), at) for place, at in fours))
    lengths, whole = np.array([*map(_first_character, _SHAPES)], np.int32).T
    shapes = windows % 256
    codes = tf.bitwise.right_shift(windows, tf.gather(32 - 6 * lengths, shapes))
    stays = shapes < len(_SHAPES) // len(_KINDS[0])  # ASCII, and the codes from SEPARATOR up
    earlier = enumerate(neighbourhood(tf.gather(lengths, shapes), 3, to_the_right=False), 1)
    begins = functools.reduce(tf.logical_and, (length <= back for back, length in earlier))
    return begins, tf.gather(whole > 0, shapes), tf.where(stays, units, codes)


def decode(units: tf.Tensor, with_positions: bool = False) -> tuple[tf.Tensor, ...]:
    """The code points, as Python's "replace" reads them, and if asked the position of each."""

    def decoded() -> tuple[tf.Tensor, ...]:
        # LiteRT prepares a branch not taken too, but only up to an op of unknown size.
        begins, whole, codes = scan(*keep(units >= 0, units))
        starts = indices(begins)
        return (tf.gather(tf.where(whole, codes, REPLACEMENT), starts), starts)[:count]

    count = 1 + with_positions
    return if_any(beyond_ascii(units), decoded, (units, positions(units))[:count])


def sizes(codes: tf.Tensor) -> tf.Tensor:
    return _SIZES(tf.bitwise.right_shift(tf.minimum(codes, SEPARATOR), 7))


def encode(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The bytes, and the position of each one's character."""
    return if_any(beyond_ascii(codes), lambda: spread(codes)[:2], (codes, positions(codes)))


def spread(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """As `encode` with no short cut for ASCII, and each byte's place in its character."""
    counts = sizes(codes)
    sources, nth = tf.unstack(ints(tf.where(tf.gather(_HAS_BYTE, counts))), axis=1)
    kinds = tf.gather(counts, sources) * 4 + nth
    table = np.array([_spelling(size, place) for size in range(5) for place in range(4)], np.int32)
    shifts, moduli, markers = (tf.gather(column, kinds) for column in table.T)
    bits = tf.bitwise.right_shift(tf.gather(codes, sources), shifts) % moduli
    return bits + markers, sources, nth


def beyond_ascii(codes: tf.Tensor) -> tf.Tensor:
    return (codes >= 0x80) & (codes < SEPARATOR)
