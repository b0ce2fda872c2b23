"""Gives a job's output back as a `tf.data.Dataset`."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.dataset.iterator import EpochDataset
from kerastok.dataset.runtime import usable_cores
from kerastok.dataset.token_source import TokenSource, map_arrays
from kerastok.layers.packing import call_numpy, chunk_spec, rows_of, stacked
from kerastok.layers.tensors import to_tensorflow

CHUNK_IDS = 1 << 20  # the batches of this many ids are made together


def read_tokens(
    folder: str | os.PathLike[str],
    sequence_length: int | None = None,
    *,
    batch_size: int | None = 32,
    targets: bool = False,
    packed: bool = False,
    separator_id: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    shard: tuple[int, int] = (0, 1),
) -> tf.data.Dataset:
    """Streams the output of `kerastok dataset` as int32 ids, in order of path and row.

    An iterator over it resumes from a `tf.train.Checkpoint` where it was.

    Args:
        folder: A path or a URI.
        sequence_length: None gives ragged documents. A number packs them end to end into blocks
            of that length; the last ids, too few for a block, are dropped.
        batch_size: None gives single documents or blocks.
        targets: Gives `(inputs, targets)`, where each target is the id that follows its input.
        packed: Gives what `kerastok.pack` does: a dict with each block's positions and documents,
            and with `targets`, also weights that leave out the targets across documents.
        separator_id: An id to put after each document, for a tokenizer that adds none.
        shuffle: Shuffles row groups, and the examples of a few at a time, anew in each epoch.
        seed: Makes the shuffling repeatable.
        shard: `(index, count)` gives one worker's part, which shares nothing with the others'.
    """
    if batch_size is not None and batch_size < 1:
        raise ValueError(f"batch_size is {batch_size}; it must be None or at least 1.")
    source = TokenSource(
        folder,
        sequence_length,
        targets=targets,
        packed=packed,
        separator_id=separator_id,
        shuffle=shuffle,
        seed=0,  # the epoch's number is drawn at random below, and a checkpoint holds it
        shard=shard,
    )
    epochs = tf.data.Dataset.from_tensors(tf.constant(0, tf.int64))
    if shuffle:
        # Nothing may prefetch from this: once it has run out, a checkpoint loses its state.
        epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
    options = tf.data.Options()
    if shard[1] > 1:  # or a strategy would shard it once more, and drop the rest
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    spec = chunk_spec(sequence_length, batch_size, targets, packed) if sequence_length else None
    return EpochDataset(epochs, _Batches(source, batch_size, spec, targets), options)


class _Batches:
    """A source's examples in batches, which are made a chunk of many at a time."""

    def __init__(self, source: TokenSource, size: int | None, spec: Any, targets: bool) -> None:
        """`spec` is that of a chunk of blocks, or None for documents."""
        self._source, self._size, self._spec, self._targets = source, size, spec, targets
        self._examples, self._per_batch = len(source), size or 1
        self._per_chunk = max(1, CHUNK_IDS // (self._per_batch * source.ids_per_example))
        self._in_epoch = functools.lru_cache(maxsize=2)(source.for_epoch)
        self._pool = ThreadPoolExecutor(usable_cores())

    def __len__(self) -> int:
        return -(-self._examples // self._per_batch)

    def _read(self, source: TokenSource, first: int, end: int) -> Any:
        start, stop = (min(batch * self._per_batch, self._examples) for batch in (first, end))
        return source.take(start, stop, self._pool)

    def in_python(self, epoch: int) -> Callable[[int], Any]:
        source = self._source.for_epoch(abs(epoch))

        @functools.lru_cache(maxsize=1)
        def chunk(number: int) -> Any:
            return self._read(source, number * self._per_chunk, (number + 1) * self._per_chunk)

        def batch(number: int) -> Any:
            number, row = divmod(number, self._per_chunk)
            rows = slice(row * self._size, (row + 1) * self._size) if self._size else row
            return map_arrays(lambda array: to_tensorflow(array[rows]), chunk(number))

        return batch

    @tf.autograph.experimental.do_not_convert
    def in_graph(self, epoch: tf.Tensor, first: tf.Tensor) -> tf.data.Dataset:
        whole = self._examples // self._per_batch  # a last, smaller batch is a chunk of its own
        starts = tf.data.Dataset.range(first, whole, self._per_chunk)
        starts = starts.concatenate(tf.data.Dataset.range(tf.maximum(first, whole), len(self)))

        def read(epoch: np.ndarray, start: np.ndarray) -> Any:
            end = min(int(start) + self._per_chunk, whole) if start < whole else len(self)
            examples = self._read(self._in_epoch(abs(int(epoch))), int(start), end)
            if self._spec is not None:
                return stacked(examples, self._size)
            return map_arrays(lambda rows: (rows.values, rows.row_splits), examples)

        def read_chunk(start: tf.Tensor) -> Any:
            if self._spec is not None:
                return call_numpy(read, [epoch, start], self._spec)
            flat = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
            sides = call_numpy(read, [epoch, start], [flat] * (1 + self._targets))
            documents = tuple(self._documents(*side) for side in sides)
            return documents if self._targets else documents[0]

        return rows_of(starts.map(read_chunk).prefetch(2))

    def _documents(self, ids: tf.Tensor, row_splits: tf.Tensor) -> tf.RaggedTensor:
        """A chunk with a document or a batch of them in each row."""
        documents = tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)
        if self._size is None:
            return documents
        starts = tf.range(0, documents.nrows(), self._size)
        return tf.RaggedTensor.from_row_starts(documents, starts, validate=False)
