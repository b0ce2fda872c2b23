"""String tensors that carry their bytes, because LiteRT's builtin ops can't read strings.

Keras passes only tensors from layer to layer, so the bytes travel in the graph: one op takes both
the strings and their bytes, and gives the strings back. A tokenizer that gets its texts from that
op reads the bytes instead, and so does an export that gets a Detokenizer's texts. Nothing then
needs the strings, and the converter drops them.
"""

from typing import NamedTuple

import tensorflow as tf

from kerastok.graph.interface import ByteTexts

_NAME = "kerastok_stand_in"
_RESHAPE = {"EnsureShape", "ExpandDims", "Identity", "Reshape", "Squeeze"}
_READ_THE_SHAPE = {"Rank", "Shape", "Size"}


class Carried(NamedTuple):
    texts: ByteTexts
    width: int | None  # the most ids or bytes that a text was made of, if that is fixed


def stand_in(strings: tf.Tensor, texts: ByteTexts, width: int | None) -> tf.Tensor:
    return tf.identity_n([strings, *texts, tf.constant(width or 0)], name=_NAME)[0]


def carried_by(strings: tf.Tensor) -> Carried | None:
    """None unless the strings are those of a stand-in, in any shape."""
    op = strings.op
    while _only_reshapes(op):
        op = op.inputs[0].op
    if not _is_stand_in(op):
        return None
    _, data, row_splits, width = op.inputs
    return Carried(ByteTexts(data, row_splits), int(tf.get_static_value(width)) or None)


def string_readers() -> list[tf.Operation]:
    """The ops of the function being traced that need a stand-in's strings, and not its bytes."""
    pending = list(filter(_is_stand_in, tf.compat.v1.get_default_graph().get_operations()))
    readers = []
    while pending:
        for op in pending.pop().outputs[0].consumers():
            if _only_reshapes(op):
                pending.append(op)
            elif op.type not in _READ_THE_SHAPE:
                readers.append(op)
    return readers


def _is_stand_in(op: tf.Operation) -> bool:
    return op.type == "IdentityN" and _NAME in op.name


def _only_reshapes(op: tf.Operation) -> bool:
    if op.type != "StridedSlice":
        return op.type in _RESHAPE
    # As texts[:, 0] does to the shape (batch, 1). A step would change the order.
    count = op.inputs[0].shape.num_elements()
    steps = tf.get_static_value(op.inputs[3])
    in_order = steps is not None and (steps == 1).all()
    return in_order and count is not None and count == op.outputs[0].shape.num_elements()
