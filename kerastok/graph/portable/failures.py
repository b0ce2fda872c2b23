"""Stops a call, in TensorFlow with a message, and in LiteRT with the numbers at fault.

The converter drops assertions, and no LiteRT builtin prints a text of ours. Two of them do print
their operands when they fail, so those ops stand in for the assertion.
"""

import tensorflow as tf

from kerastok.graph.portable.arrays import ints, keep


def require(
    value: tf.Tensor,
    holds: tf.Tensor,
    *message: str | tf.Tensor,
    sizes: tuple[tf.Tensor | int, tf.Tensor | int] = (1, 0),
) -> tf.Tensor:
    """`value`, which fails to compute unless all of `holds` is true.

    `sizes` are how many of something there are, and how many there may be. For (130, 128), LiteRT
    says "num_input_elements != num_output_elements (130 != 128)".
    """
    holds = tf.reduce_all(holds)
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=list(message))]):
        found, allowed = (tf.where(holds, 1, size) for size in sizes)
    found += ints(tf.equal(found, allowed) & ~holds)
    zero = tf.reduce_min(tf.reshape(tf.range(found), [allowed]))
    return value + tf.cast(zero, value.dtype)


def require_tokens(value: tf.Tensor, ids: tf.Tensor, bad: tf.Tensor, count: int) -> tf.Tensor:
    """`value`, unless one of the `ids` is `bad`. The vocabulary has `count` ids.

    LiteRT says "Embedding Lookup: index out of bounds. Got 60000, and bounds are [0, 50256]".
    """
    named = keep(bad, ids)[0][:1]
    reason = f"because no token has it. The vocabulary's ids are below {count}."
    holds = tf.equal(tf.size(named), 0)
    message = ["Can't detokenize the id", named, reason]
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=message)]):
        first = tf.concat([named, tf.zeros([1], ids.dtype)], 0)[:1]
    first = ints(tf.minimum(tf.maximum(first, tf.int32.min), tf.int32.max))
    # For a gap inside the vocabulary, the table ends before the id. No table can end before 0.
    rows = tf.where(holds, 1, tf.where((first[0] > 0) & (first[0] < count), first[0], count))
    zero = ints(tf.reduce_max(_look_up(tf.fill([rows, 1], 0.0), first)))
    return require(value, holds | (zero > 0), *message)


@tf.function(
    input_signature=[tf.TensorSpec([None, 1]), tf.TensorSpec([1], tf.int32)],
    autograph=False,
    experimental_implements="embedding_matmul",  # which the converter makes an EMBEDDING_LOOKUP
)
def _look_up(table: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
    return tf.gather(table, ids)
