"""Gives a job's output back as a `tf.data.Dataset`."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.dataset.runtime import usable_cores
from kerastok.dataset.token_source import TokenSource
from kerastok.layers.packing import block_spec, call_numpy, in_batches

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

    def read(epoch: np.ndarray, start: np.ndarray) -> Any:
        ordered = in_epoch(abs(int(epoch)))
        ordered.read_ahead(int(start), pool)
        examples = ordered.take(int(start), min(int(start) + per_chunk, len(source)))
        return examples if sequence_length else (examples.values, examples.row_splits)

    def one_epoch(epoch: tf.Tensor) -> tf.data.Dataset:
        spec = _chunk_spec(sequence_length, targets, packed)
        starts = tf.data.Dataset.range(0, len(source), per_chunk)
        chunks = starts.map(lambda start: call_numpy(read, [epoch, start], spec)).prefetch(2)
        if sequence_length:
            return in_batches(chunks, batch_size)
        return chunks.map(functools.partial(_documents, batch_size)).unbatch()

    # Nothing may prefetch from this: once it has run out, a checkpoint no longer holds its state.
    epochs = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    dataset = (epochs if shuffle else tf.data.Dataset.range(1)).take(1).flat_map(one_epoch)
    if targets and not sequence_length:
        dataset = dataset.map(lambda ids: (ids[..., :-1], ids[..., 1:]))
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(-(-len(source) // per_batch)))
    options = tf.data.Options()
    if shard[1] > 1:  # or a strategy would shard it once more, and drop the rest
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)


def _chunk_spec(sequence_length: int | None, targets: bool, packed: bool) -> Any:
    if sequence_length is None:
        return tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
    if packed:
        return block_spec(sequence_length, targets)
    ids = tf.TensorSpec([None, sequence_length], tf.int32)
    return (ids, ids) if targets else ids


def _documents(batch_size: int | None, ids: tf.Tensor, row_splits: tf.Tensor) -> tf.RaggedTensor:
    """A chunk with a document or a batch of them in each row."""
    documents = tf.RaggedTensor.from_row_splits(ids, row_splits, validate=False)
    if batch_size is None:
        return documents
    starts = tf.range(0, documents.nrows(), batch_size)
    return tf.RaggedTensor.from_row_starts(documents, starts, validate=False)
