"""How the pinned data is kept: one NumPy archive for each source, read a member at a time."""

import functools
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.tables import CODE_POINTS, Bytes, Ints

FOLDER = Path(__file__).parent / "data"

# Two noncharacters, which no map writes.
_SEPARATOR = "\ufffe"
_ITSELF = "\uffff"


@functools.cache
def members(archive: str) -> frozenset[str]:
    with np.load(FOLDER / f"{archive}.npz") as arrays:
        return frozenset(arrays.files)


def read(archive: str, member: str) -> NDArray:
    with np.load(FOLDER / f"{archive}.npz") as arrays:
        array = arrays[member]
    array.flags.writeable = False
    return array


def to_bounds(mask: NDArray[np.bool_]) -> Ints:
    """Where each run of members starts and ends.

    >>> to_bounds(np.array([False, True, True, False, True])).tolist()
    [1, 3, 4, 5]
    """
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).astype(np.int32)


def to_mask(bounds: Ints) -> NDArray[np.bool_]:
    lengths = np.diff(bounds, prepend=0, append=CODE_POINTS)
    return np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)


def pack_map(mapping: dict[int, str]) -> tuple[Ints, Bytes]:
    """The gaps between the keys, and the texts, in a form that compresses well."""
    keys = sorted(mapping)
    texts = _SEPARATOR.join(mapping[key].replace(chr(key), _ITSELF) for key in keys)
    return np.diff(keys, prepend=0).astype(np.int32), np.frombuffer(texts.encode(), np.uint8)


def unpack_map(gaps: Ints, texts: Bytes) -> dict[int, str]:
    """
    >>> unpack_map(*pack_map({0: "", 33: " ! ", 65: "a"}))
    {0: '', 33: ' ! ', 65: 'a'}
    """
    pairs = zip(np.cumsum(gaps).tolist(), texts.tobytes().decode().split(_SEPARATOR), strict=True)
    return {key: text and text.replace(_ITSELF, chr(key)) for key, text in pairs}
