"""Decoding and encoding agree with Python's."""

import itertools

import numpy as np
import tensorflow as tf

from kerastok.graph.portable import texts as raw
from kerastok.graph.portable import utf8
from kerastok.graph.portable.text import SEPARATOR, code_points

# The bytes on both sides of each limit in UTF-8's rules.
EDGES = bytes.fromhex("00 7f 80 8f 90 9f a0 bf c0 c1 c2 df e0 e1 ec ed ee ef f0 f1 f3 f4 f5 ff")
ALL = np.r_[:0xD800, 0xE000:0x110000].astype(np.int32)


def test_ill_formed_bytes_are_replaced_as_python_does():
    texts = [bytes(some) for size in range(5) for some in itertools.product(EDGES, repeat=size)]
    (codes,) = utf8.decode(raw.separated(tf.constant(texts)))
    expected = code_points("\ud800".join(["", *(t.decode(errors="replace") for t in texts), ""]))
    assert np.array_equal(codes, np.where(expected == 0xD800, SEPARATOR, expected))


def test_every_character_and_back():
    data = np.frombuffer("".join(map(chr, ALL)).encode(), np.uint8)
    units, characters = utf8.encode(tf.constant(ALL))
    codes, starts = utf8.decode(units, with_positions=True)
    assert np.array_equal(units, data)
    assert np.array_equal(codes, ALL)
    assert np.array_equal(characters.numpy()[starts], np.arange(len(ALL)))
