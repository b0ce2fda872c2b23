"""The C++ kernel, called without TensorFlow."""

from kerastok.kernel.binding import Batch, Kernel, PackedTexts, Texts, available, library_path

__all__ = ["Batch", "Kernel", "PackedTexts", "Texts", "available", "library_path"]
