"""Small steps on flat rows, in ops that lower to TFLite builtins."""

import tensorflow as tf


def row_ids(row_splits: tf.Tensor) -> tf.Tensor:
    """
    >>> row_ids(tf.constant([0, 2, 2, 3])).numpy().tolist()
    [0, 0, 2]
    """
    begun = tf.scatter_nd(row_splits[:, None], tf.ones_like(row_splits), row_splits[-1:] + 1)
    return tf.cumsum(begun)[:-1] - 1


def drop_masked(
    values: tf.Tensor, row_splits: tf.Tensor, mask: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    fits = tf.equal(tf.size(mask), tf.size(values))
    with tf.control_dependencies(
        [tf.debugging.Assert(fits, ["mask must have the shape of the ids."])]
    ):
        mask = tf.identity(mask)
    kept_before = tf.concat([[0], tf.cumsum(tf.cast(mask, row_splits.dtype))], 0)
    return tf.boolean_mask(values, mask), tf.gather(kept_before, row_splits)


def narrow_ids(ids: tf.Tensor) -> tf.Tensor:
    """The ids as int32. One that doesn't fit must not wrap around into the vocabulary."""
    narrow = tf.cast(ids, tf.int32)
    if ids.dtype.max <= tf.int32.max:
        return narrow
    strays = tf.boolean_mask(ids, tf.cast(narrow, ids.dtype) != ids)
    check = tf.debugging.Assert(tf.size(strays) == 0, ["No token has the id", strays[:1]])
    with tf.control_dependencies([check]):
        return tf.identity(narrow)
