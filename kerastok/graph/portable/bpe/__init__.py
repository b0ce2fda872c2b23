"""BPE. `model.py` chooses among the ways to merge, which all give the same tokens."""

from kerastok.graph.portable.bpe.model import BytePair

__all__ = ["BytePair"]
