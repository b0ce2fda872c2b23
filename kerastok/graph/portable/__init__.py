"""The engine made of plain TensorFlow ops that lower to TFLite builtins."""

from kerastok.graph.portable.engine import PortableEngine

__all__ = ["PortableEngine"]
