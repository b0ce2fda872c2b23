"""Gives a job's output back as a `tf.data.Dataset`."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.dataset.runtime import usable_cores
from kerastok.dataset.token_source import TokenSource
from kerastok.layers.packing import call_numpy, chunk_spec, stacked

CHUNK_IDS = 1 << 19  # for each call into Python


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
    per_batch = batch_size or 1
    per_chunk = per_batch * (1 + CHUNK_IDS // (per_batch * source.ids_per_example))
    in_epoch = functools.lru_cache(maxsize=2)(source.for_epoch)
    pool = ThreadPoolExecutor(usable_cores())

    # A last, smaller batch is a chunk of its own.
    whole = len(source) // per_batch * per_batch
    bounds = np.unique([*range(0, whole, per_chunk), whole, len(source)])

    def read(epoch: np.ndarray, chunk: np.ndarray) -> Any:
        ordered, (start, stop) = in_epoch(abs(int(epoch))), bounds[chunk : chunk + 2].tolist()
        ordered.read_ahead(start, pool)
        examples = ordered.take(start, stop)
        if sequence_length is None:
            return examples.values, examples.row_splits
        return stacked(examples, batch_size)

    def read_chunk(epoch: tf.Tensor, chunk: tf.Tensor) -> Any:
        if sequence_length is None:
            flat = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
            return _documents(batch_size, *call_numpy(read, [epoch, chunk], flat))
        spec = chunk_spec(sequence_length, batch_size, targets, packed)
        return call_numpy(read, [epoch, chunk], spec)

    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        chunks = tf.data.Dataset.range(len(bounds) - 1).map(lambda chunk: read_chunk(epoch, chunk))
        return chunks.prefetch(2).unbatch()

    if shuffle:
        # Nothing may prefetch from this: once it has run out, a checkpoint loses its state.
        epoch = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        dataset = epoch.flat_map(one_epoch)
    else:
        dataset = one_epoch(tf.constant(0))
    if targets and not sequence_length:
        dataset = dataset.map(lambda ids: (ids[..., :-1], ids[..., 1:]))
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(-(-len(source) // per_batch)))
    options = tf.data.Options()
    if shard[1] > 1:  # or a strategy would shard it once more, and drop the rest
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)


def _documents(batch_size: int | None, ids: tf.Tensor, row_splits: tf.Tensor) -> tf.RaggedTensor:
    """A chunk with a document or a batch of them in each row."""
    documents = tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)
    if batch_size is None:
        return documents
    starts = tf.range(0, documents.nrows(), batch_size)
    return tf.RaggedTensor.from_row_starts(documents, starts, validate=False)
