"""Packs documents end to end into full blocks, for language models."""

from typing import Any, NamedTuple

import numpy as np

from kerastok.core import recycling

# Which blocks to take, by their numbers. A slice copies nothing.
Order = np.ndarray | slice
ALL = slice(None)
_IDS_AT_ONCE = 1 << 18  # `repeat` makes a new array, and a small one costs no page faults


class Stream(NamedTuple):
    """Documents end to end. Any slice of both vectors is a stream too."""

    ids: np.ndarray
    is_last: np.ndarray  # whether each id ends its document

    @classmethod
    def of(cls, ids: np.ndarray, row_splits: np.ndarray) -> "Stream":
        """
        >>> Stream.of(np.array([7, 8, 9]), np.array([0, 2, 2, 3])).is_last.tolist()
        [False, True, True]
        """
        follows_end = recycling.empty([len(ids) + 1], bool)
        follows_end.fill(False)
        follows_end[row_splits] = True
        return cls(ids, follows_end[1:])


def blocks(stream: Stream, length: int, targets: bool, order: Order = ALL) -> Any:
    """The stream's full blocks, or those that `order` numbers, as a dict of matrices.

    Positions and documents are counted within each block. With `targets` this gives
    `(dict, targets, weights)`, where a document's last id has the weight 0. The ids after the last
    full block are used only as its last target.

    >>> stream = Stream.of(np.arange(1, 10), np.array([0, 3, 5, 9]))
    >>> fields, targets, weights = blocks(stream, 4, targets=True)
    >>> fields["position_ids"].tolist(), fields["document_ids"].tolist()
    ([[0, 1, 2, 0], [0, 0, 1, 2]], [[0, 0, 0, 1], [0, 1, 1, 1]])
    >>> targets.tolist(), weights.astype(int).tolist()
    ([[2, 3, 0, 5], [0, 7, 8, 9]], [[1, 1, 0, 1], [0, 1, 1, 1]])
    """
    ids, is_last = (cut(vector, length, order) for vector in stream)
    lasts = np.flatnonzero(is_last)
    fields = {"token_ids": ids, **_numbering(lasts, *ids.shape)}
    if not targets:
        return fields
    following, weights = next_ids(stream.ids, ids, order), recycling.empty(ids.shape, np.float32)
    weights.fill(1)
    following.ravel()[lasts] = weights.ravel()[lasts] = 0
    return fields, following, weights


def cut(vector: np.ndarray, length: int, order: Order = ALL) -> np.ndarray:
    """
    >>> cut(np.arange(7), 2, np.array([2, 0])).tolist()
    [[4, 5], [0, 1]]
    """
    rows = vector[: len(vector) // length * length].reshape(-1, length)
    if isinstance(order, slice):
        return rows[order]
    # In its default mode, `take` would fill a temporary array first.
    return rows.take(order, 0, recycling.empty((len(order), length), rows.dtype), mode="clip")


def next_ids(vector: np.ndarray, rows: np.ndarray, order: Order = ALL) -> np.ndarray:
    """What follows each id of `rows`, which `cut` took from `vector`.

    >>> next_ids(np.arange(5), np.array([[2, 3]]), np.array([1])).tolist()
    [[3, 4]]
    """
    numbers = np.arange(len(vector) // rows.shape[1])[order] if isinstance(order, slice) else order
    following = recycling.empty(rows.shape, rows.dtype)
    following.ravel()[:-1] = rows.ravel()[1:]
    following[:, -1] = vector.take((numbers + 1) * rows.shape[1], mode="clip")
    return following


def _numbering(lasts: np.ndarray, count: int, length: int) -> dict[str, np.ndarray]:
    """Works on runs, the parts of documents that lie in one block: they are few beside the ids."""
    block_starts = np.arange(count + 1) * length
    starts = np.sort(np.concatenate([block_starts, lasts[(lasts + 1) % length > 0] + 1]))
    sizes, columns = np.diff(starts), (starts % length).astype(np.int32)
    first_runs = np.flatnonzero(columns == 0)
    numbers = (np.arange(len(sizes)) - first_runs[:-1].repeat(np.diff(first_runs))).astype(np.int32)
    positions, documents = (recycling.empty((count, length), np.int32) for _ in range(2))
    step, counting = 1 + _IDS_AT_ONCE // length, np.arange(length, dtype=np.int32)
    for first in range(0, count, step):
        rows = slice(first, min(first + step, count))
        runs = slice(first_runs[rows.start], first_runs[rows.stop])
        np.subtract(
            counting, columns[runs].repeat(sizes[runs]).reshape(-1, length), positions[rows]
        )
        documents[rows] = numbers[runs].repeat(sizes[runs]).reshape(-1, length)
    return {"position_ids": positions, "document_ids": documents}
