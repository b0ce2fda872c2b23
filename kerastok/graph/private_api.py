"""Every private name of TensorFlow that kerastok needs. Each has a test."""

from typing import Any

import tensorflow as tf
from tensorflow.python.framework.func_graph import FuncGraph
from tensorflow.python.ops.ragged import row_partition
from tensorflow.python.saved_model import save_context


def is_saving() -> bool:
    """Whether this trace is the one that a SavedModel keeps."""
    return save_context.in_save_context()


def forbid_saving(message: str) -> None:
    """Makes saving the function being traced fail with `message`."""
    graph = tf.compat.v1.get_default_graph()
    # TensorFlow doesn't pass the mark on from the body of a loop, a branch or a dataset's map.
    while isinstance(graph, FuncGraph):
        graph.mark_as_unsaveable(message)
        graph = graph.outer_graph


def ragged_rows(values: tf.Tensor, row_splits: tf.Tensor) -> tf.RaggedTensor:
    """`from_row_splits` without its conversions, which take longer than tokenizing a sentence."""
    rows = row_partition.RowPartition(row_splits, internal=row_partition._row_partition_factory_key)
    return tf.RaggedTensor(values, rows, internal=True)


def padded_in_signatures(rows: Any) -> Any:
    """The same rows. If they are ragged, a SavedModel's signature gives them padded with -1 or "".

    TensorFlow Serving can't fetch a ragged output. TensorFlow makes a signature by calling the
    saved function once more, and lets each result's spec put that result together. So the function
    itself, which Python programs call, stays ragged.
    """
    if isinstance(rows, tf.RaggedTensor) and is_saving():
        return _Servable(rows.values, rows._row_partition, internal=True)
    return rows


class _Servable(tf.RaggedTensor):
    @property
    def _type_spec(self) -> tf.RaggedTensorSpec:
        spec = tf.RaggedTensorSpec.from_value(self)  # a subclass would match no other ragged spec
        assemble = spec._from_components

        def assemble_or_pad(components: Any) -> Any:
            rows = assemble(components)
            name = getattr(tf.compat.v1.get_default_graph(), "name", "")
            if name.startswith("signature_wrapper"):
                return rows.to_tensor("" if rows.dtype == tf.string else -1)
            return padded_in_signatures(rows)

        spec._from_components = assemble_or_pad
        return spec
