"""Memory for the large arrays that a stream of batches makes and drops again and again.

`malloc` hands such blocks back to the system, and faulting one in anew takes longer than filling
it. These are kept, and aligned so that TensorFlow takes them without a copy.
"""

import collections
import math
import weakref
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

_ALIGNMENT = 64
# The blocks that no array uses, by their size in bits: 256 kB to 64 MB. A deque needs no lock,
# which matters because an array can die at any moment, on any thread.
_spare: dict[int, collections.deque[memoryview]] = {
    bits: collections.deque(maxlen=min(32, 1 << 27 - bits)) for bits in range(18, 27)
}


def empty(shape: Sequence[int], dtype: npt.DTypeLike) -> np.ndarray:
    """As `np.empty`. The memory is used again once the array and all views of it are gone."""
    count = math.prod(shape)
    bits = (int(count) * np.dtype(dtype).itemsize - 1).bit_length()
    if bits not in _spare:
        return np.empty(shape, dtype)
    try:
        block = _spare[bits].pop()
    except IndexError:
        memory = np.empty((1 << bits) + _ALIGNMENT, np.uint8)
        block = memory[-memory.ctypes.data % _ALIGNMENT :].data
    # NumPy has every view refer to the first array over a buffer, which is this one.
    array = np.frombuffer(block, dtype, count)
    # By default it would also run at exit, and hand out the block of an array that is still in use.
    weakref.finalize(array, _spare[bits].append, block).atexit = False
    return array.reshape(shape)


def concatenate(parts: Sequence[np.ndarray]) -> np.ndarray:
    shape = sum(map(len, parts)), *parts[0].shape[1:]
    return np.concatenate(parts, out=empty(shape, parts[0].dtype))
