"""A job's output as a sequence of training examples, with no framework.

The row groups, end to end, make one stream of documents, and an example is a document or a block
of that stream. Any example can be computed from its number and the epoch, so a reader has no
state to lose. Shuffling has two steps, so that reading stays sequential: the row groups are put in
a random order, and then the examples within each window of a few million ids.
"""

import copy
import functools
import operator
import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Self

import numpy as np
import pyarrow as pa

from kerastok.core import packing, recycling
from kerastok.core.ragged import Ragged, splits_of
from kerastok.dataset.folders import Folder
from kerastok.dataset.token_files import TokenFiles
from kerastok.dataset.token_pages import StoredIds
from kerastok.errors import check_count

WINDOW_IDS = 8 << 20


class TokenSource:
    """The output of `kerastok dataset` as a random-access source, for Grain and PyTorch.

    Its items are NumPy arrays: the examples of `read_tokens(..., batch_size=None)`, whose other
    arguments it takes. With `shuffle`, it holds one epoch's order, and `for_epoch` gives the next.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        sequence_length: int | None = None,
        *,
        targets: bool = False,
        packed: bool = False,
        separator_id: int | None = None,
        shuffle: bool = False,
        seed: int | None = None,
        shard: tuple[int, int] = (0, 1),
    ) -> None:
        if sequence_length is not None and sequence_length < 1:
            raise ValueError(
                f"sequence_length is {sequence_length}; it must be None or at least 1."
            )
        if packed and sequence_length is None:
            raise ValueError("packed=True needs a sequence_length.")
        if len(shard) != 2 or not 0 <= shard[0] < shard[1]:
            raise ValueError(f"shard is {shard}; it must be (index, count), as (0, 2) and (1, 2).")
        place = Folder.at(folder)
        self._files = TokenFiles(place, separator_id)
        self._length, self._targets, self._packed = sequence_length, targets, packed
        self._seed = np.random.SeedSequence(seed).entropy if shuffle else None
        # The stream is measured in documents or in ids, and an example takes `_step` of them.
        self._step = sequence_length or 1
        self._counts = self._files.ids if sequence_length else self._files.documents
        total = int(self._counts.sum())
        count = (total - bool(sequence_length and targets and not packed)) // self._step
        if sequence_length and count < 1:
            raise ValueError(
                f"{place.label} holds {total} tokens, too few for a block of {sequence_length}; "
                "lower sequence_length."
            )
        self._examples = range(count * shard[0] // shard[1], count * (shard[0] + 1) // shard[1])
        self._end = total if shard[0] + 1 == shard[1] else self._examples.stop * self._step
        self.ids_per_example = sequence_length or 1 + int(self._files.ids.sum()) // (count or 1)
        self._window_size = 1 + WINDOW_IDS // self.ids_per_example
        self._description = (
            f"{place.label!r}, {sequence_length}, {targets=}, {packed=}, {separator_id=}, "
            f"{shuffle=}, {seed=}, {shard=}"
        )
        self._start_epoch(0)

    def for_epoch(self, epoch: int) -> Self:
        """The source in another epoch's order. Without `shuffle`, all epochs are alike."""
        check_count("epoch", epoch, 0)
        other = copy.copy(self)
        other._start_epoch(int(epoch))
        return other

    def _start_epoch(self, epoch: int) -> None:
        self._epoch, self._order = epoch, np.arange(len(self._counts))
        # Its number, itself, and the next one if that is under way.
        self._last_window: tuple[int, Any, Future[Any] | None] | None = None
        if self._seed is not None:
            # Only the groups that lie wholly in this shard move, so no other shard need know.
            bounds = splits_of(self._counts)
            first = bounds.searchsorted(self._examples.start * self._step)
            self._random(0).shuffle(
                self._order[first : bounds.searchsorted(self._end, "right") - 1]
            )
        self._bounds = splits_of(self._counts[self._order])

    def _random(self, purpose: int) -> np.random.Generator:
        key = self._epoch, self._examples.start, purpose
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=key))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last_window": None}

    def __repr__(self) -> str:  # Grain compares it when it restores a checkpoint
        return f"TokenSource({self._description}).for_epoch({self._epoch})"

    def __len__(self) -> int:
        return len(self._examples)

    def __getitem__(self, index: int) -> Any:
        index = range(len(self))[operator.index(index)]
        return map_arrays(lambda rows: rows[0].copy(), self.take(index, index + 1))

    def take(self, start: int, stop: int, pool: Executor | None = None) -> Any:
        """A run of examples as one batch. Documents come as `Ragged` rows.

        A `pool` is for taking one run after another. It reads ahead, and what is passed is dropped.
        """
        if self._seed is None:
            return self._examples_of(self._read(start, stop, pool), slice(stop - start))
        size, parts = self._window_size, []
        for number in range(start // size, (stop - 1) // size + 1):
            chosen = slice(max(start - number * size, 0), stop - number * size)
            parts.append(self._from_window(number, chosen, pool))
        if pool is not None and stop == len(self):
            self._last_window = None
        return parts[0] if len(parts) == 1 else map_arrays(_join, *parts)

    def _from_window(self, number: int, chosen: slice, pool: Executor | None) -> Any:
        last = self._last_window
        if last is None or last[0] != number:
            coming = last[2] if last and last[0] + 1 == number else None
            last = self._last_window = None  # so that a new one can have its memory
            window, coming = coming.result() if coming else self._window(number, pool), None
            if pool is not None and (number + 1) * self._window_size < len(self):
                thread = ThreadPoolExecutor(1)  # not one of the pool's, since it waits for those
                coming = thread.submit(self._window, number + 1, pool)
                thread.shutdown(wait=False)
            last = self._last_window = number, window, coming
        part, order = last[1]
        return self._examples_of(part, order[chosen])

    def _window(self, number: int, pool: Executor | None) -> tuple[Any, np.ndarray]:
        start = number * self._window_size
        stop = min(start + self._window_size, len(self))
        return self._read(start, stop, pool), self._random(1 + number).permutation(stop - start)

    def _pieces(self, start: int, stop: int) -> list[tuple[int, int, int]]:
        """Each row group that these examples need, and the start and end of their part in it."""
        first, end = ((self._examples.start + each) * self._step for each in (start, stop))
        end = min(end + bool(self._length and self._targets), self._bounds[-1])
        places = range(
            self._bounds.searchsorted(first, "right") - 1, self._bounds.searchsorted(end)
        )
        return [
            (int(self._order[i]), max(first - self._bounds[i], 0), end - self._bounds[i])
            for i in places
        ]

    def _read(self, start: int, stop: int, pool: Executor | None) -> Any:
        """The part of the stream that holds these examples: documents, ids, or a `Stream`."""
        pieces = wanted = self._pieces(start, stop)
        if pool is not None:
            # A window ahead, and into the next row group, which may take long if it is large.
            group, _, end = pieces[-1]
            ahead = max(self._window_size, (self._counts[group] - end) // self._step + 2)
            wanted = self._pieces(start, min(stop + ahead, len(self)))
        futures = self._files.groups([group for group, _, _ in wanted], pool)
        parts = []
        for (group, first, end), future in zip(pieces, futures, strict=False):
            parts.append(self._part(future.result(), first, end))
            if pool is not None and end >= self._counts[group]:
                self._files.forget(group)
        return map_arrays(_join, *parts)

    def _part(self, documents: Ragged, first: int, end: int) -> Any:
        if self._length is None:
            return documents[first:end]
        ids, splits = documents.values[first:end], documents.row_splits
        if not self._packed:
            return ids
        within = splits[splits.searchsorted(first) : splits.searchsorted(end, "right")]
        return packing.Stream.of(ids, within - first)

    def _examples_of(self, part: Any, order: packing.Order) -> Any:
        if self._length is None:
            documents = part[order] if isinstance(order, slice) else _take_rows(part, order)
            return _with_targets(documents) if self._targets else documents
        if self._packed:
            return packing.blocks(packing.Stream(*part), self._length, self._targets, order)
        ids = packing.cut(part, self._length, order)
        return (ids, packing.next_ids(part, ids, order)) if self._targets else ids


def map_arrays(function: Any, *nests: Any) -> Any:
    """Calls a function on the matching arrays of tuples and dicts that have one form."""
    if isinstance(nests[0], dict):
        return {key: map_arrays(function, *(nest[key] for nest in nests)) for key in nests[0]}
    if isinstance(nests[0], tuple):
        return tuple(map(functools.partial(map_arrays, function), *nests))
    return function(*nests)


def _take_rows(documents: Ragged, order: np.ndarray) -> Ragged:
    """Arrow copies a string in one piece, so each document is shown to it as one."""
    splits, size = documents.row_splits, documents.values.itemsize
    buffers = [None, pa.py_buffer(splits * size), pa.py_buffer(documents.values)]
    strings = pa.Array.from_buffers(pa.large_binary(), len(documents), buffers).take(order)
    splits = splits_of(splits[order + 1] - splits[order])
    return Ragged(np.frombuffer(strings.buffers()[2], documents.values.dtype, splits[-1]), splits)


def _with_targets(documents: Ragged) -> tuple[Ragged, Ragged]:
    """
    >>> _with_targets(Ragged(np.array([7, 8, 9, 5]), np.array([0, 3, 3, 4])))
    (<Ragged [[7, 8], [], []]>, <Ragged [[8, 9], [], []]>)
    """
    lengths, bounds = documents.row_lengths(), documents.row_splits
    has_ids = lengths > 0
    firsts, lasts = bounds[:-1][has_ids], bounds[1:][has_ids] - 1
    splits = splits_of(lengths - has_ids)
    inputs, targets = (np.delete(documents.values, places) for places in (lasts, firsts))
    return Ragged(inputs, splits), Ragged(targets, splits)


def _join(*parts: Any) -> Any:
    if isinstance(parts[0], Ragged):
        lengths = np.concatenate([part.row_lengths() for part in parts])
        return Ragged(_join(*(part.values for part in parts)), splits_of(lengths))
    if not isinstance(parts[0], StoredIds):
        return recycling.concatenate(parts)
    ids, filled = recycling.empty([sum(map(len, parts))], np.int32), 0
    for part in parts:
        part.copy_to(ids[filled : filled + len(part)])
        filled += len(part)
    return ids
