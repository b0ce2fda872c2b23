"""`kerastok.pack`: documents into full blocks, in `tf.data` and eagerly."""

from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.arguments import check_count
from kerastok.core import inputs, packing
from kerastok.core.ragged import Ragged, last_splits

# A call into Python costs as much as tokenizing a small batch, so each takes many elements.
_BATCHES_A_CALL, _DOCUMENTS_A_CALL = 32, 512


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


def block_spec(sequence_length: int, targets: bool) -> Any:
    """The form of a batch of blocks."""
    ids, weights = (tf.TensorSpec([None, sequence_length], kind) for kind in ("int32", "float32"))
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


def in_batches(chunks: tf.data.Dataset, batch_size: int | None) -> tf.data.Dataset:
    return chunks.unbatch() if batch_size is None else chunks.rebatch(batch_size)


def _pack_dataset(
    dataset: tf.data.Dataset, length: int, batch_size: int | None, targets: bool
) -> tf.data.Dataset:
    if batch_size is not None:
        check_count("batch_size", batch_size, 1)

    def fill(
        held: np.ndarray, held_is_last: np.ndarray, ids: np.ndarray, splits: np.ndarray
    ) -> Any:
        new = packing.Stream.of(ids, splits)
        stream = packing.Stream(*map(np.concatenate, [(held, ids), (held_is_last, new.is_last)]))
        used = len(stream.ids) // length * length
        return (stream.ids[used:], stream.is_last[used:]), packing.blocks(stream, length, targets)

    def step(held: tuple[tf.Tensor, tf.Tensor], group: tf.RaggedTensor) -> Any:
        arguments = [*held, tf.cast(group.flat_values, tf.int32), group.nested_row_splits[-1]]
        held_spec = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.bool)
        return call_numpy(fill, arguments, (held_spec, block_spec(length, targets)))

    nothing = tf.zeros([0], tf.int32), tf.zeros([0], tf.bool)
    return in_batches(_grouped(dataset).scan(nothing, step), batch_size)


def _grouped(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Ragged tensors of many documents each."""
    spec = dataset.element_spec
    is_ragged = isinstance(spec, tf.RaggedTensorSpec)
    if not (is_ragged or isinstance(spec, tf.TensorSpec)) or not spec.dtype.is_integer:
        raise TypeError(
            f"pack takes a dataset of token ids alone, but its elements are {spec}. Tokenize "
            "first, as in pack(texts.batch(256).map(tokenizer), sequence_length)."
        )
    if is_ragged and spec.ragged_rank and spec.shape.rank == spec.ragged_rank + 1:
        return dataset.ragged_batch(_BATCHES_A_CALL)
    if spec.shape.rank != 1 or spec.shape[0] is not None:
        raise _may_be_padded(spec.shape)
    return dataset.ragged_batch(_DOCUMENTS_A_CALL)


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
