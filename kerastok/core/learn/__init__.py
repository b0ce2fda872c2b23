"""Learns vocabularies. The same texts, in any order, always give the same result."""

from kerastok.core.learn.families import learn
from kerastok.core.learn.vocabularies import learn_byte_pairs, learn_wordpiece

__all__ = ["learn", "learn_byte_pairs", "learn_wordpiece"]
