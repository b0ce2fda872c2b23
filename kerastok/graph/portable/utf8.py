"""UTF-8 to code points and back. Codes from SEPARATOR up pass through as one unit."""

import tensorflow as tf

from kerastok.graph.portable.arrays import (
    count_through,
    expand,
    following,
    indices,
    ints,
    is_one_row,
    keep,
    positions,
    previous,
    tally,
)
from kerastok.graph.portable.loops import if_any
from kerastok.graph.portable.text import SEPARATOR

REPLACEMENT = 0xFFFD

# By first byte, and last for a separator: the character's size, and the range of its second byte.
_SIZES = [1] * 0x80 + [0] * 0x42 + [2] * 0x1E + [3] * 0x10 + [4] * 5 + [0] * 0x0B + [1]
_LOWEST = [
    {0xE0: 0xA0, 0xF0: 0x90}.get(byte, 0x80) if size > 1 else 0xFF
    for byte, size in enumerate(_SIZES)
]
_HIGHEST = [{0xED: 0x9F, 0xF4: 0x8F}.get(byte, 0xBF) for byte in range(len(_SIZES))]
_MARKERS = [0, 0, 0xC0, 0xE0, 0xF0]  # by size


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
    kinds = tf.minimum(units, 256)
    sizes = tf.gather(_SIZES, kinds)
    second = following(units, 0)
    has_more = (second >= tf.gather(_LOWEST, kinds)) & (second <= tf.gather(_HIGHEST, kinds))
    codes = units - tf.gather([_MARKERS[size] for size in _SIZES], kinds)
    lengths, continues = ints(has_more) + 1, previous(has_more, False)
    codes = tf.where(has_more, codes * 64 + (second - 0x80), codes)
    for distance in (2, 3):
        bits = following(units, 0, distance) - 0x80
        has_more &= (sizes > distance) & (bits >= 0) & (bits < 64)
        codes = tf.where(has_more, codes * 64 + bits, codes)
        lengths += ints(has_more)
        continues |= previous(has_more, False, distance)
    return ~continues, tf.equal(lengths, sizes), codes


def decode(units: tf.Tensor, with_positions: bool = False) -> tuple[tf.Tensor, ...]:
    """The code points, as Python's "replace" reads them, and if asked the position of each."""

    def decoded() -> tuple[tf.Tensor, ...]:
        # LiteRT prepares a branch not taken too, but only up to an op of unknown size.
        begins, whole, codes = scan(*keep(units >= 0, units))
        starts = indices(begins)
        return (tf.gather(tf.where(whole, codes, REPLACEMENT), starts), starts)[
            : 1 + with_positions
        ]

    return if_any(_beyond_ascii(units), decoded, (units, positions(units))[: 1 + with_positions])


def sizes(codes: tf.Tensor) -> tf.Tensor:
    more = ints(codes >= 0x80) + ints(codes >= 0x800) + ints(codes >= 0x10000)
    return tf.where(codes < SEPARATOR, more + 1, 1)


def encode(codes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The bytes, and the position of each one's character."""

    def encoded() -> tuple[tf.Tensor, tf.Tensor]:
        counts = sizes(codes)
        sources, nth = expand(counts)
        counts = tf.gather(counts, sources)
        bits = tf.bitwise.right_shift(tf.gather(codes, sources), (counts - nth - 1) * 6)
        return tf.where(nth > 0, bits % 64 + 0x80, bits + tf.gather(_MARKERS, counts)), sources

    return if_any(_beyond_ascii(codes), encoded, (codes, positions(codes)))


def _beyond_ascii(codes: tf.Tensor) -> tf.Tensor:
    return (codes >= 0x80) & (codes < SEPARATOR)
