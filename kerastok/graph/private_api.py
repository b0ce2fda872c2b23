"""Every private name of TensorFlow that kerastok needs. Each has a test."""

import traceback

import tensorflow as tf
from tensorflow.python.framework.func_graph import FuncGraph
from tensorflow.python.ops.ragged import row_partition
from tensorflow.python.saved_model import save_context


def is_saving() -> bool:
    """Whether this trace is the one that a SavedModel keeps."""
    return save_context.in_save_context()


def is_converting_to_litert() -> bool:
    """Whether Keras's LiteRT export, or TensorFlow's converter, asked for this trace."""
    converters = ("keras.src.export.litert", "tensorflow.lite.python.lite")
    frames = traceback.walk_stack(None)
    return any(frame.f_globals.get("__name__") in converters for frame, _ in frames)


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
