"""Unigram: rough sums for most words, and exact ones where rounding decides."""

from kerastok.graph.portable.unigram.model import Unigram

__all__ = ["Unigram"]
