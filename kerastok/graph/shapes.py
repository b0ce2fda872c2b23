"""Between tensors of any rank and the flat rows that engines work on."""

from typing import Any, TypeAlias

import tensorflow as tf

AnyTensor: TypeAlias = tf.Tensor | tf.RaggedTensor


def flatten(tensor: Any) -> Any:
    if isinstance(tensor, tf.RaggedTensor):
        tensor = tensor.flat_values
    if tensor.shape.rank == 1:
        return tensor
    return tf.reshape(tensor, [-1])


def ragged_like(texts: Any, values: tf.Tensor, row_splits: tf.Tensor) -> AnyTensor:
    """One row of `values` in the place of each text."""
    if isinstance(texts, tf.RaggedTensor):
        rows = ragged_like(texts.flat_values, values, row_splits)
        return texts.with_row_splits_dtype(row_splits.dtype).with_flat_values(rows)
    rank = texts.shape.rank
    if rank == 0:
        return values
    rows = tf.RaggedTensor.from_row_splits(values, row_splits, validate=False)
    if rank == 1:
        return rows
    return tf.RaggedTensor.from_tensor(texts, ragged_rank=rank - 1).with_flat_values(rows)


def dense_like(texts: Any, rows: tf.Tensor) -> AnyTensor:
    """One of `rows` in the place of each text."""
    if isinstance(texts, tf.RaggedTensor):
        return texts.with_flat_values(dense_like(texts.flat_values, rows))
    # A SavedModel forgets set_shape, and LiteRT's converter needs to know a fixed batch size.
    if texts.shape.rank != 1 or texts.shape.is_fully_defined():
        shaped = tf.reshape(rows, tf.concat([tf.shape(texts), tf.shape(rows)[1:]], 0))
    else:
        shaped = rows
    shaped.set_shape(texts.shape + rows.shape[1:])
    return shaped


def split_last_axis(tensor: AnyTensor) -> tuple[AnyTensor, tf.Tensor]:
    """A tensor with the shape of the other axes, and the int32 row splits of the last one."""
    if not isinstance(tensor, tf.RaggedTensor):
        shape = tf.shape(tensor)
        width = shape[-1] if tensor.shape.rank else 1
        row_splits = tf.range(tf.reduce_prod(shape[:-1]) + 1) * width
        count = tensor.shape[:-1].num_elements()
        row_splits.set_shape([None if count is None else count + 1])
        outer = tf.reshape(row_splits[1:], shape[:-1])
        outer.set_shape(tensor.shape[:-1])
        return outer, row_splits
    if tensor.values.shape.rank > 1:
        outer, row_splits = split_last_axis(tensor.values)
        return tensor.with_values(outer), row_splits
    return tensor.row_splits[1:], tf.cast(tensor.row_splits, tf.int32)


def check_paired(texts: Any, pairs: Any) -> None:
    if not texts.shape.is_compatible_with(pairs.shape):
        raise ValueError(f"pairs must have the shape of texts, {texts.shape}, not {pairs.shape}.")
