"""Rows of different lengths in NumPy, and the way from nested values to flat ones and back."""

import itertools
import operator
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

# For each axis of a batch, its length; or the row splits of an axis whose rows differ in length.
Axes = tuple[int | np.ndarray, ...]

# An array takes no attributes, so its mask is kept by its id, for as long as the array lives.
_masks: dict[int, tuple[np.ndarray, Any]] = {}


def with_mask(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
    key = id(ids)
    _masks[key] = mask, weakref.ref(ids, lambda _, masks=_masks: masks.pop(key, None))  # type: ignore[misc]
    return ids


def mask_of(ids: Any) -> np.ndarray | None:
    """The mask that these very rows were given. A copy or a part of an array has none."""
    if isinstance(ids, Ragged):
        return mask_of(ids.values) if ids.mask is None else ids.mask
    return _masks[id(ids)][0] if id(ids) in _masks else None


class Ragged:
    """Row `i` is `values[row_splits[i]:row_splits[i + 1]]`, as in TensorFlow and Arrow.

    `mask` is None, or tells the tokens among `values` from padding.

    >>> rows = Ragged(np.array([7, 8, 9]), np.array([0, 2, 2, 3]))
    >>> rows.to_list(), rows[-1], len(rows)
    ([[7, 8], [], [9]], array([9]), 3)
    """

    __slots__ = ("mask", "row_splits", "values")

    def __init__(self, values: Any, row_splits: np.ndarray, mask: np.ndarray | None = None) -> None:
        self.values = values
        self.row_splits = row_splits
        self.mask = mask

    @property
    def ids(self) -> np.ndarray:
        """All values in one vector."""
        return self.values.ids if isinstance(self.values, Ragged) else self.values.ravel()

    def astype(self, dtype: Any) -> "Ragged":
        return Ragged(self.values.astype(dtype), self.row_splits, self.mask)

    def row_lengths(self) -> np.ndarray:
        return np.diff(self.row_splits)

    def to_list(self) -> list[Any]:
        values = self.values.tolist()
        return [values[a:b] for a, b in itertools.pairwise(self.row_splits.tolist())]

    tolist = to_list

    def __len__(self) -> int:
        return len(self.row_splits) - 1

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            row = range(len(self))[operator.index(index)]
            return self._part(self.row_splits[row], self.row_splits[row + 1])
        rows = range(len(self))[index]
        if rows.step != 1:
            raise IndexError("Ragged rows can be sliced only with a step of 1.")
        splits = self.row_splits[rows.start : rows.start + len(rows) + 1]
        part = slice(splits[0], splits[-1])
        mask = None if self.mask is None else self.mask[part]
        return Ragged(self.values[part], splits - splits[0], mask)

    def __iter__(self) -> Iterator[Any]:
        return itertools.starmap(self._part, itertools.pairwise(self.row_splits.tolist()))

    def _part(self, start: int, end: int) -> Any:
        values = self.values[start:end]
        return values if self.mask is None else with_mask(values, self.mask[start:end])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        lengths = self.row_lengths()
        if (lengths != lengths[:1]).any():
            raise ValueError(
                "The rows differ in length, so they make no array. Use to_list(), or load the "
                'tokenizer with a sequence_length, such as "longest".'
            )
        values = np.array(self.values, dtype, copy=copy)
        return values.reshape(len(self), lengths.max(initial=0), *values.shape[1:])

    def __repr__(self) -> str:
        shown = self[:6].to_list()
        return f"<Ragged {shown}{'' if len(self) <= 6 else f' and {len(self) - 6:,} more rows'}>"


def splits_of(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """
    >>> splits_of([2, 0, 1])
    array([0, 2, 2, 3])
    """
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def item_count(axes: Axes) -> int:
    count = 1
    for axis in axes:
        count = count * axis if isinstance(axis, int) else int(axis[-1])
    return count


def last_splits(axes: Axes) -> np.ndarray:
    """The row splits of the last axis.

    >>> last_splits((2, 3))
    array([0, 3, 6])
    """
    last = axes[-1]
    if not isinstance(last, int):
        return last
    return np.arange(item_count(axes[:-1]) + 1) * last if len(axes) > 1 else np.array((0, last))


def nest(values: Any, axes: Axes) -> Any:
    """One of `values` in the place of each item of a batch: an array, as far as that can hold them.

    >>> nest(np.arange(4), (2, 2)).tolist(), nest(np.arange(3), (2, np.array([0, 1, 3])))
    ([[0, 1], [2, 3]], <Ragged [[0], [1, 2]]>)
    """
    if not axes:
        return values[0]
    while len(axes) > 1:
        outer, last = axes[:-1], axes[-1]
        if isinstance(values, np.ndarray) and isinstance(last, int):
            values = values.reshape(item_count(outer), last, *values.shape[1:])
        else:
            values = Ragged(values, last_splits(axes))
        axes = outer
    return values
