"""Learns vocabularies. The same texts, in any order, always give the same result."""

from kerastok.core.learn.vocabularies import learn_byte_pairs, learn_wordpiece

__all__ = ["learn_byte_pairs", "learn_wordpiece"]
