"""`kerastok.pack`: documents into full blocks, in `tf.data` and eagerly."""

from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.core import inputs, packing, recycling
from kerastok.core.ragged import Ragged, last_splits, splits_of
from kerastok.errors import check_count

# A call into Python costs as much as tokenizing a small batch, so each takes many elements.
_BATCHES_A_CALL, _DOCUMENTS_A_BATCH = 16, 32


def pack(
    dataset: Any, sequence_length: int, *, batch_size: int | None = None, targets: bool = False
) -> Any:
    """Packs documents end to end into full blocks. The last ids, too few for a block, are dropped.

    A block is a dict of `token_ids`, `position_ids`, which restart at each document, and
    `document_ids`, which number the block's documents from 0.

    Args:
        dataset: A `tf.data.Dataset` of documents' ids or of ragged batches of them, which gives a
            dataset of blocks. Or ragged ids or lists, which give NumPy arrays with a block a row.
        sequence_length: The ids in a block.
        batch_size: For a dataset, gives batches of blocks, faster than `.batch` after it would.
        targets: Gives `(block, targets, weights)`. A target is the next id in the document, and a
            document's last id has the weight 0.

    >>> pack([[1, 2, 3], [4, 5], [6, 7, 8]], 8)["position_ids"].tolist()
    [[0, 1, 2, 0, 1, 0, 1, 2]]
    """
    check_count("sequence_length", sequence_length, 1)
    if isinstance(dataset, tf.data.Dataset):
        return _pack_dataset(dataset, sequence_length, batch_size, targets)
    if batch_size is not None:
        raise ValueError("batch_size is for a tf.data.Dataset. With arrays, give it to fit.")
    stream = _stream_of(dataset)
    if len(stream.ids) < sequence_length:
        raise ValueError(
            f"The documents hold {len(stream.ids)} ids, too few for a block of {sequence_length}; "
            "lower sequence_length."
        )
    return packing.blocks(stream, sequence_length, targets)


def chunk_spec(length: int, batch_size: int | None, targets: bool, packed: bool) -> Any:
    """The form of many blocks or batches, which one call into Python gives to `rows_of`."""
    shape = [None, length] if batch_size is None else [None, None, length]
    ids, weights = tf.TensorSpec(shape, tf.int32), tf.TensorSpec(shape, tf.float32)
    if not packed:
        return (ids, ids) if targets else ids
    fields = dict.fromkeys(("token_ids", "position_ids", "document_ids"), ids)
    return (fields, ids, weights) if targets else fields


def call_numpy(function: Any, arguments: list[tf.Tensor], spec: Any) -> Any:
    """Calls a pure function in a graph. Since it has no state, an iterator over it can be saved."""
    specs = tf.nest.flatten(spec)
    results = tf.numpy_function(
        lambda *values: tf.nest.flatten(function(*values)),
        arguments,
        [each.dtype for each in specs],
        stateful=False,
    )
    results = tf.nest.flatten(results)
    for result, each in zip(results, specs, strict=True):
        result.set_shape(each.shape)
    return tf.nest.pack_sequence_as(spec, results)


def rows_of(chunks: tf.data.Dataset) -> tf.data.Dataset:
    """As `unbatch`, which would copy each row."""
    return chunks.flat_map(
        lambda *chunk: tf.data.Dataset.from_tensor_slices(chunk if len(chunk) > 1 else chunk[0])
    )


def stacked(examples: Any, batch_size: int | None) -> Any:
    """Matrices of whole batches, or of one smaller batch, with a batch in each row."""
    if batch_size is None:
        return examples
    size = min(batch_size, len(tf.nest.flatten(examples)[0])) or 1
    return tf.nest.map_structure(lambda rows: rows.reshape(-1, size, rows.shape[1]), examples)


def _pack_dataset(
    dataset: tf.data.Dataset, length: int, batch_size: int | None, targets: bool
) -> tf.data.Dataset:
    if batch_size is not None:
        check_count("batch_size", batch_size, 1)
    held_spec = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.bool)
    spec = held_spec, chunk_spec(length, batch_size, targets, packed=True)

    def fill(held: Any, held_is_last: Any, padded_ids: Any, padded_splits: Any) -> Any:
        """Gives what is left to hold, and the whole batches; given no rows, the last blocks."""
        sizes = padded_splits.max(axis=1)
        rows = [row[:size] for row, size in zip(padded_ids, sizes, strict=True)]
        ids, starts = recycling.concatenate([held, *rows]), len(held) + splits_of(sizes)[:-1, None]
        is_last = packing.Stream.of(ids, starts + padded_splits).is_last
        is_last[: len(held)] = held_is_last
        unit = (batch_size or 1) if rows else 1
        count = len(ids) // (length * unit) * unit
        blocks = packing.blocks(packing.Stream(ids, is_last), length, targets, slice(count))
        return (ids[count * length :], is_last[count * length :]), stacked(blocks, batch_size)

    def flat(batch: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.cast(batch.flat_values, tf.int32), tf.cast(batch.nested_row_splits[-1], tf.int64)

    # `ragged_batch` would copy one id at a time, which takes longer than packing them.
    groups = _batched(dataset).map(flat).padded_batch(_BATCHES_A_CALL)
    end = tf.zeros([0, 0], tf.int32), tf.zeros([0, 1], tf.int64)
    groups = groups.concatenate(tf.data.Dataset.from_tensors(end))
    nothing = tf.zeros([0], tf.int32), tf.zeros([0], tf.bool)
    return rows_of(groups.scan(nothing, lambda held, new: call_numpy(fill, [*held, *new], spec)))


def _batched(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Ragged batches of documents."""
    spec = dataset.element_spec
    is_ragged = isinstance(spec, tf.RaggedTensorSpec)
    if not (is_ragged or isinstance(spec, tf.TensorSpec)) or not spec.dtype.is_integer:
        raise TypeError(
            f"pack takes a dataset of token ids alone, but its elements are {spec}. Tokenize "
            "first, as in pack(texts.batch(256).map(tokenizer), sequence_length)."
        )
    if is_ragged and spec.ragged_rank and spec.shape.rank == spec.ragged_rank + 1:
        return dataset
    if spec.shape.rank != 1 or spec.shape[0] is not None:
        raise _may_be_padded(spec.shape)
    return dataset.ragged_batch(_DOCUMENTS_A_BATCH)


def _stream_of(documents: Any) -> packing.Stream:
    if isinstance(documents, tf.RaggedTensor):
        ids, splits = documents.flat_values.numpy(), documents.nested_row_splits[-1].numpy()
        documents = Ragged(ids, splits)
    elif hasattr(documents, "shape") and str(documents.dtype) != "object":
        raise _may_be_padded(documents.shape)
    elif isinstance(documents, Ragged) and documents.mask is not None:
        raise _may_be_padded(np.shape(documents))
    ids, axes = inputs.flat_ids(documents)
    return packing.Stream.of(ids.astype(np.int32), last_splits(axes or (1,)))


def _may_be_padded(shape: Any) -> ValueError:
    return ValueError(
        f"pack takes whole documents, but these ids have the fixed shape {shape}, and may be cut "
        "or padded. Tokenize with no sequence_length."
    )
