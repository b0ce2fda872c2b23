"""Turns the 16-bit floats of mixed precision into float32, which builtin ops take.

It edits graphs, and never the user's layers.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from kerastok.export.signature import Tensors

HALF = ("float16", "bfloat16")
_HALF_CODES = [tf.as_dtype(name).as_datatype_enum for name in HALF]
_FLOAT_CODE = tf.float32.as_datatype_enum


def widened(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32) if tensor.dtype.name in HALF else tensor


def widen(graph: tf.compat.v1.GraphDef) -> None:
    for function in graph.library.function:
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.type = _wide(argument.type)
    for node in _nodes(graph):
        for value in node.attr.values():
            if value.type:
                value.type = _wide(value.type)
            elif value.list.type:
                value.list.type[:] = list(map(_wide, value.list.type))
            elif value.tensor.dtype in _HALF_CODES:
                floats = tf.make_ndarray(value.tensor).astype("float32")
                value.tensor.CopyFrom(tf.make_tensor_proto(floats))


def in_float32(
    call: Callable[[Tensors], Tensors],
    specs: dict[str, tf.TensorSpec],
    variables: Sequence[keras.Variable],
) -> Callable[[Tensors], Tensors]:
    """`call` as TensorFlow computes it once its graph is widened.

    The variables are inputs of that graph, so that a `keras.StatelessScope` can still move them.
    """

    def with_weights(inputs: Tensors, weights: list[tf.Tensor]) -> Tensors:
        with keras.StatelessScope(list(zip(variables, weights, strict=True))):
            return call(inputs)

    weight_specs = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
    traced = tf.function(with_weights, autograph=False).get_concrete_function(specs, weight_specs)
    graph = traced.graph.as_graph_def()
    widen(graph)
    _rename_functions(graph)

    def imported(*tensors: tf.Tensor) -> Tensors:
        given = [*tensors, *traced.captured_inputs]
        fed = {
            place.name: widened(tf.identity(tensor))
            for place, tensor in zip(traced.inputs, given, strict=True)
        }
        outputs = tf.graph_util.import_graph_def(graph, fed, [one.name for one in traced.outputs])
        return tf.nest.pack_sequence_as(traced.structured_outputs, outputs)

    function = tf.compat.v1.wrap_function(imported, tf.nest.flatten([specs, weight_specs]))
    return lambda inputs: function(
        *tf.nest.flatten(inputs), *(tf.convert_to_tensor(variable.value) for variable in variables)
    )


def _rename_functions(graph: tf.compat.v1.GraphDef) -> None:
    """TensorFlow finds a loop's body by its name, and would take the 16-bit one that it knows."""
    for function in graph.library.function:
        function.signature.name += "_widened"
    for node in _nodes(graph):
        for value in node.attr.values():
            for called in (value.func, *value.list.func):
                if called.name:
                    called.name += "_widened"


def _nodes(graph: tf.compat.v1.GraphDef) -> Iterator[Any]:
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def _wide(type_code: int) -> int:
    return _FLOAT_CODE if type_code in _HALF_CODES else type_code
