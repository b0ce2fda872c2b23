"""Finds the built libraries, and declares the functions of src/api.h."""

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_void_p
from functools import cache
from pathlib import Path

ERROR_SIZE = 256
UNITS = {None: 0, "byte": 1, "char": 2}

Allocate = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_int, c_int64)


def library_path(name: str) -> Path | None:
    """Where the install put "_kernel" or "_ops"; None if it had no compiler."""
    return next(Path(__file__).parent.glob(f"{name}.*so"), None)


def available() -> bool:
    return all(map(library_path, ["_kernel", "_ops"]))


@cache
def library() -> ctypes.CDLL:
    if not available():
        raise ImportError(
            "kerastok's C++ kernel was not built. Install a C++ compiler, then kerastok again."
        )
    # Global, so that the library of ops finds these functions.
    loaded = ctypes.CDLL(str(library_path("_kernel")), ctypes.RTLD_GLOBAL)
    array, results = (c_void_p, c_int64), (Allocate, c_void_p, c_char_p)
    loaded.kerastok_open.argtypes = [*array, c_char_p]
    loaded.kerastok_open.restype = c_void_p
    loaded.kerastok_close.argtypes = [c_void_p]
    loaded.kerastok_close.restype = None
    loaded.kerastok_tokenize.argtypes = [c_void_p, *array, c_int, c_int, c_int, *results]
    loaded.kerastok_detokenize.argtypes = [c_void_p, *array, *array, c_int, *results]
    return loaded
