"""How the pinned data is kept: one NumPy archive for each source, read a member at a time."""

import functools
import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.strings import code_points
from kerastok.compile.tables import CODE_POINTS, ITSELF, Bytes, Ints

FOLDER = Path(__file__).parent / "data"

# Two noncharacters, which no map writes.
_SEPARATOR = "\ufffe"
_ITSELF = "\uffff"


@functools.cache
def _opened(archive: str) -> Mapping[str, NDArray]:
    return np.load(io.BytesIO((FOLDER / f"{archive}.npz").read_bytes()))


@functools.cache
def members(archive: str) -> frozenset[str]:
    return frozenset(_opened(archive))


def read(archive: str, member: str) -> NDArray:
    array = _opened(archive)[member]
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
    """Finds the runs of neighbouring keys that change alike, such as all that are deleted.

    Gives the gaps between the runs' starts and ends, which compress well, and each run's text.
    """
    edges: list[int] = []
    texts: list[str] = []
    for key in sorted(mapping):
        text = mapping[key].replace(chr(key), _ITSELF)
        if edges[-1:] == [key] and texts[-1] == text:
            edges[-1] += 1
        else:
            edges += key, key + 1
            texts.append(text)
    joined = "".join(text + _SEPARATOR for text in texts)
    return np.diff(edges, prepend=0).astype(np.int32), np.frombuffer(joined.encode(), np.uint8)


def unpack_runs(gaps: Ints, texts: Bytes) -> tuple[Ints, Ints, Ints, Ints]:
    """Each run's start, end and text's size, and all texts' code points, with ITSELF among them."""
    edges, codes = np.cumsum(gaps, dtype=np.int32), code_points(texts.tobytes().decode())
    is_end = codes == ord(_SEPARATOR)
    sizes = np.diff(np.flatnonzero(is_end), prepend=-1) - 1
    return edges[::2], edges[1::2], sizes, np.where(codes == ord(_ITSELF), ITSELF, codes)[~is_end]


def unpack_map(gaps: Ints, texts: Bytes) -> dict[int, str]:
    """
    >>> unpack_map(*pack_map({0: "", 1: "", 33: " ! ", 65: "a"}))
    {0: '', 1: '', 33: ' ! ', 65: 'a'}
    """
    edges = np.cumsum(gaps).reshape(-1, 2).tolist()
    return {
        key: text and text.replace(_ITSELF, chr(key))
        for (start, end), text in zip(
            edges, texts.tobytes().decode().split(_SEPARATOR), strict=False
        )
        for key in range(start, end)
    }
