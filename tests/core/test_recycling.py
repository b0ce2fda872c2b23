import subprocess
import sys

import numpy as np

from kerastok.core import recycling


def test_memory_is_used_again_only_once_every_view_is_gone():
    first = recycling.empty((512, 256), np.int32)
    address, view = first.ctypes.data, first[3:].reshape(-1)[5:]
    assert address % 64 == 0 and first.flags.writeable
    del first
    second = recycling.empty([500_000], np.uint8)
    assert not np.shares_memory(second, view)
    del view
    assert recycling.empty([100_000], np.float32).ctypes.data == address


def test_an_array_keeps_its_memory_while_python_exits():
    program = """
import atexit
atexit.register(lambda: print(numpy.shares_memory(kept, recycling.empty([1 << 18], bool))))
import numpy
from kerastok.core import recycling
kept = recycling.empty([1 << 18], bool)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"
