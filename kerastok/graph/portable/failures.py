"""Stops a call, in TensorFlow and in LiteRT."""

import tensorflow as tf


def require(value: tf.Tensor, holds: tf.Tensor, *message: str | tf.Tensor) -> tf.Tensor:
    """`value`, which fails to compute unless all of `holds` is true.

    The converter drops assertions, so the failure is an index out of range too.
    """
    holds = tf.reduce_all(holds)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=list(message))]):
        zero = tf.gather([0], 1 - tf.cast(holds, tf.int32))
    return value + tf.cast(zero, value.dtype)
