"""The C++ kernel, called without TensorFlow."""

from kerastok.kernel.binding import Batch, Kernel
from kerastok.kernel.library import available

__all__ = ["Batch", "Kernel", "available"]
