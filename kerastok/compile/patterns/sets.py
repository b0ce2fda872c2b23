"""Sets of characters, as the sorted code points at which runs of members start and end."""

import functools
import itertools
from bisect import bisect_right
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.tables import CODE_POINTS
from kerastok.compile.unicode import storage

Characters = tuple[int, ...]

EVERYTHING: Characters = (0, CODE_POINTS)


def single(character: str) -> Characters:
    return ord(character), ord(character) + 1


def runs(characters: Characters) -> Iterable[tuple[int, int]]:
    return zip(characters[::2], characters[1::2], strict=True)


def contains(characters: Characters, code_point: int) -> bool:
    return bisect_right(characters, code_point) % 2 == 1


def union(sets: Iterable[Characters]) -> Characters:
    """
    >>> union([(1, 3, 8, 9), (3, 5)])
    (1, 5, 8, 9)
    """
    distinct = set(sets)
    if len(distinct) == 1:
        return distinct.pop()
    bounds: list[int] = []
    for start, end in sorted(itertools.chain.from_iterable(map(runs, distinct))):
        if not bounds or start > bounds[-1]:
            bounds += (start, end)
        elif end > bounds[-1]:
            bounds[-1] = end
    return tuple(bounds)


def complement(characters: Characters) -> Characters:
    bounds = characters[1:] if characters[:1] == (0,) else (0, *characters)
    return bounds[:-1] if bounds[-1:] == (CODE_POINTS,) else (*bounds, CODE_POINTS)


def intersection(sets: Iterable[Characters]) -> Characters:
    return complement(union(map(complement, sets)))


def from_mask(mask: NDArray[np.bool_]) -> Characters:
    return tuple(storage.to_bounds(mask).tolist())


def set_expression(mask: NDArray[np.bool_]) -> str:
    r"""A bracket expression for the code points that are true in `mask`.

    >>> print(set_expression(np.isin(np.arange(CODE_POINTS), [9, 97, 98, 99])))
    [\x{9}\x{61}-\x{63}]
    """
    items = "".join(
        rf"\x{{{start:x}}}" + (rf"-\x{{{end - 1:x}}}" if end - start > 1 else "")
        for start, end in runs(from_mask(mask))
    )
    return f"[{items}]" if items else r"[^\x{0}-\x{10ffff}]"


def named(syntax: str, name: str) -> Characters | None:
    """A pinned class of that syntax's library, such as "escape.word" or "property.lu"."""
    return _read(syntax, name) if name in storage.members(syntax) else None


@functools.cache
def _read(syntax: str, name: str) -> Characters:
    return tuple(storage.read(syntax, name).tolist())


@functools.cache
def folds(syntax: str, name: str) -> dict[int, str]:
    """The map "other_cases", or "long_folds": the characters that match several, as ß does ss."""
    if f"map.{name}" not in storage.members(syntax):
        return {}
    gaps, texts = storage.read(syntax, f"map.{name}"), storage.read(syntax, f"texts.{name}")
    return storage.unpack_map(gaps, texts)


@functools.cache
def _cased(syntax: str) -> list[int]:
    return list(folds(syntax, "other_cases"))


@functools.lru_cache(maxsize=256)
def with_other_cases(syntax: str, characters: Characters) -> Characters:
    """
    >>> [chr(start) for start, _ in runs(with_other_cases("rust", single("s")))]
    ['S', 's', 'ſ']
    """
    other_cases, cased = folds(syntax, "other_cases"), _cased(syntax)
    others = "".join(
        other_cases[member]
        for start, end in runs(characters)
        for member in cased[bisect_right(cased, start - 1) : bisect_right(cased, end - 1)]
    )
    return union([characters, *(single(c) for c in others if not contains(characters, ord(c)))])
