"""Packs documents end to end into full blocks, for language models."""

from typing import Any, NamedTuple

import numpy as np

# Which blocks to take, by their numbers. A slice copies nothing.
Order = np.ndarray | slice
ALL = slice(None)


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
        follows_end = np.zeros(len(ids) + 1, bool)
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
    fields = {"token_ids": ids, **_numbering(is_last)}
    if not targets:
        return fields
    following = next_ids(stream.ids, ids, order)
    following.ravel()[np.flatnonzero(is_last)] = 0
    return fields, following, (~is_last).astype(np.float32)


def cut(vector: np.ndarray, length: int, order: Order = ALL) -> np.ndarray:
    """
    >>> cut(np.arange(7), 2, np.array([2, 0])).tolist()
    [[4, 5], [0, 1]]
    """
    return vector[: len(vector) // length * length].reshape(-1, length)[order]


def next_ids(vector: np.ndarray, rows: np.ndarray, order: Order = ALL) -> np.ndarray:
    """What follows each id of `rows`, which `cut` took from `vector`.

    >>> next_ids(np.arange(5), np.array([[2, 3]]), np.array([1])).tolist()
    [[3, 4]]
    """
    numbers = np.arange(len(vector) // rows.shape[1])[order] if isinstance(order, slice) else order
    following = np.empty(rows.shape, rows.dtype)
    following.ravel()[:-1] = rows.ravel()[1:]
    following[:, -1] = vector.take((numbers + 1) * rows.shape[1], mode="clip")
    return following


def _numbering(is_last: np.ndarray) -> dict[str, np.ndarray]:
    """Works on runs, the parts of documents that lie in one block: they are few beside the ids."""
    length = is_last.shape[1]
    is_first = np.empty(is_last.shape, bool)
    is_first.ravel()[1:] = is_last.ravel()[:-1]
    is_first[:, 0] = True
    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=is_first.size)
    columns = (starts % length).astype(np.int32)
    positions = columns.repeat(sizes).reshape(is_last.shape)
    np.subtract(np.arange(length, dtype=np.int32), positions, out=positions)
    first_run_of_block = np.flatnonzero(columns == 0)[starts // length]
    documents = (np.arange(len(starts)) - first_run_of_block).astype(np.int32)
    return {"position_ids": positions, "document_ids": documents.repeat(sizes).reshape(-1, length)}
