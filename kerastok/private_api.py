"""Every private name of TensorFlow and Keras that kerastok needs. Each has a test."""

import traceback
from typing import Any

import tensorflow as tf
from keras.src.backend.common import masking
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


def all_layers(model: Any) -> list[Any]:
    """The layer itself and all that are nested in it."""
    return model._flatten_layers()


def symbolic_outputs(layer: Any) -> list[list[Any]]:
    """The tensors that each call of the layer in a functional model gave."""
    return [node.outputs for node in layer._inbound_nodes]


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


def attach_mask(tensor: Any, mask: Any) -> None:
    """Gives a tensor the mask that Keras passes to the next layer."""
    masking.set_keras_mask(tensor, mask)


def attached_mask(tensor: Any) -> Any:
    return masking.get_keras_mask(tensor)
