"""Turns the merges of a tokenizer.json into ids straight from their JSON text.

Gemma 3 has 515,000 merges, and making Python strings of them would take most of a load. So tokens
are told apart by a hash of their JSON spelling, which NumPy computes for all of them at once.
"""

import msgspec
import numpy as np

from kerastok import limits
from kerastok.compile.strings import hashes
from kerastok.compile.tables import Bytes, Ints
from kerastok.definition import Vocabulary

_QUOTE, _BACKSLASH = b'"\\'


def scan(merges: msgspec.Raw, vocabulary: Vocabulary) -> Ints | None:
    """Rows of each merge's left, right and joined id, or None if they need a closer look.

    That is if a merge is faulty, or a token is escaped otherwise than `tokenizers` escapes it.

    >>> scan(msgspec.Raw(b'[["t", "e"]]'), ("e", "t", "te")).tolist()
    [[1, 0, 2]]
    """
    data = np.frombuffer(msgspec.json.format(merges, indent=-1), np.uint8)
    halves = _halves(data)
    if halves is None or None in vocabulary:
        return None
    starts, ends = halves
    sizes, gap = ends - starts, starts[1] - ends[0]
    # With what is between its halves taken out, a merge reads as its joined token.
    closed = np.delete(data, ends[::2, None] + np.arange(gap))
    joined = hashes(
        closed, starts[::2] - gap * np.arange(len(starts) // 2), sizes[::2] + sizes[1::2]
    )
    wanted = np.column_stack([hashes(data, starts, sizes).reshape(-1, 2), joined])

    data = np.frombuffer(msgspec.json.encode(vocabulary), np.uint8)
    starts, ends = _strings(data)
    ids = _look_up(wanted.ravel(), hashes(data, starts, ends - starts))
    return None if ids is None else ids.reshape(-1, 3)


def _strings(data: Bytes) -> tuple[np.ndarray, np.ndarray]:
    """Where the text of each string starts and ends."""
    is_edge = data == _QUOTE
    backslashes = np.flatnonzero(data == _BACKSLASH)
    # In a run of backslashes, the first escapes the next byte, and so does every other one.
    run_starts = np.maximum.accumulate(backslashes * (data[backslashes - 1] != _BACKSLASH))
    is_edge[backslashes[(backslashes - run_starts) % 2 == 0] + 1] = False
    quotes = np.flatnonzero(is_edge)
    return quotes[::2] + 1, quotes[1::2]


def _halves(data: Bytes) -> tuple[np.ndarray, np.ndarray] | None:
    """Takes well-formed, compact JSON: [["t","e"],["te","a"]], or the older ["t e","te a"]."""
    starts, ends = _strings(data)
    if not 0 < len(starts) <= 2 * limits.MAX_MERGES:
        return None
    # The bytes between the strings' texts, and before the first and after the last.
    gaps = np.append(starts, len(data)) - np.append(0, ends)
    if gaps[0] == gaps[-1] == len('["'):
        spaces = np.flatnonzero(data == ord(" "))
        if len(spaces) != len(starts) or (gaps[1:-1] != len('","')).any():
            return None
        halves = (
            np.column_stack([starts, spaces + 1]).ravel(),
            np.column_stack([spaces, ends]).ravel(),
        )
        return halves if (halves[0] <= halves[1]).all() else None
    are_pairs = (
        len(starts) % 2 == 0
        and gaps[0] == gaps[-1] == len('[["')
        and (gaps[1:-1:2] == len('","')).all()
        and (gaps[2:-1:2] == len('"],["')).all()
        and (data[starts[::2] - 2] == ord("[")).all()
    )
    return (starts, ends) if are_pairs else None


def _look_up(wanted: np.ndarray, known: np.ndarray) -> Ints | None:
    """Each wanted hash's index among the known ones, if all are there and those are distinct."""
    order = np.argsort(known).astype(np.int32)
    known = known[order]
    if not np.diff(known).all() or wanted.max() > known[-1]:
        return None
    # Hashes are spread evenly, so a hash's top bits tell nearly where it is. A search is slower.
    shift = 63 - len(known).bit_length()
    counts = np.bincount((known >> shift).astype(np.intp), minlength=1 << 64 - shift)
    places = (np.cumsum(counts) - counts).astype(np.int32).take((wanted >> shift).view(np.int64))
    missed = np.flatnonzero(known.take(places) != wanted)
    places[missed] += 1
    missed = missed[known.take(places[missed], mode="clip") != wanted[missed]]
    places[missed] = np.searchsorted(known, wanted[missed])
    return order.take(places) if (known[places[missed]] == wanted[missed]).all() else None
