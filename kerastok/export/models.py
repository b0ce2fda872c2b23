"""The signature of a whole Keras model, and which of its layers made an op."""

import contextlib
import functools
import re
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from kerastok.export import ExportError, precision
from kerastok.export.signature import Signature, Tensors
from kerastok.layers import Tokenizer
from kerastok.layers.keras_internals import all_layers

NAME = "predict"


def signature(model: keras.Model, max_bytes: int | None, batch_size: int) -> Signature:
    if not model.built:
        raise ValueError(f"The model {model.name!r} has no weights yet. Fit it or call it first.")
    codecs = [layer.codec for layer in all_layers(model) if isinstance(layer, Tokenizer)]
    if not codecs:
        raise ValueError(
            f"The model {model.name!r} has no kerastok tokenizer. Put one in front of it, or "
            'export it with model.export(path, format="litert").'
        )
    structure = _input_structure(model)
    specs = _named_inputs(structure, max_bytes, batch_size)

    def predict(inputs: Tensors) -> Tensors:
        packed = keras.tree.pack_sequence_as(structure, [inputs[name] for name in specs])
        return _named_outputs(model(packed, training=False), batch_size)

    @functools.cache
    def reference() -> Callable[[Tensors], Tensors]:
        """What the file must agree with. Results in 16 bits would hide an error of several %."""
        if any(layer.compute_dtype in precision.HALF for layer in all_layers(model)):
            return precision.in_float32(predict, specs, model.variables)
        return predict

    def call(inputs: Tensors) -> Tensors:
        if tf.executing_eagerly():
            return reference()(inputs)
        with _frozen(model):
            return predict(inputs)

    return Signature(f"Runs the Keras model {model.name}.", specs, call, codecs, max_bytes)


def blame(model: keras.Model, report: str) -> str:
    """Names the layers whose ops `report` mentions, or else the model.

    An op's name is a path, such as "model/block/dense/MatMul". TensorFlow numbers a name that comes
    again, as in a layer's second call. Some versions of Keras use each name up before the first.
    """
    layers = {layer.name: layer for layer in all_layers(model)}
    all_numbered = f"{model.name}_1/" in report

    def layer_of(scope: str) -> keras.Layer | None:
        names = [scope, re.sub(r"_\d+$", "", scope)][:: -1 if all_numbered else 1]
        return next((layers[name] for name in names if name in layers), None)

    found = []
    for path in re.findall(r"([\w./-]+)/", report):
        found += [layer for layer in map(layer_of, path.split("/")) if layer is not None][-1:]
    return " and the ".join(dict.fromkeys(map(_name, found or [model])))


def _name(layer: keras.Layer) -> str:
    if isinstance(layer, keras.Model):
        return f"model {layer.name!r}"
    return f"layer {layer.name!r} ({type(layer).__name__})"


def _input_structure(model: keras.Model) -> Any:
    """The model's symbolic inputs. A subclassed model has none, and is taken to read one text."""
    with contextlib.suppress(AttributeError):
        return model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    return keras.Input((), dtype="string")


def _named_inputs(
    structure: Any, max_bytes: int | None, batch_size: int
) -> dict[str, tf.TensorSpec]:
    """Each input's spec, by its key or name. Unnamed texts are `text` and `pair`."""
    entries = keras.tree.flatten_with_path(structure)
    spare_names = iter(("text", "pair") if len(entries) > 1 else ())
    specs = {}
    for path, tensor in entries:
        name = path[-1] if path and isinstance(path[-1], str) else tensor.name
        shape = tf.TensorShape([batch_size, *tensor.shape[1:]])
        if tensor.dtype == "string":
            if not shape.is_fully_defined():
                raise ExportError(
                    f"A file takes a fixed number of texts, but {name!r} has the shape "
                    f'{tensor.shape}. Use keras.Input(shape=(), dtype="string") for one text.'
                )
            if len(entries) == 1:
                name = "text"
            elif re.fullmatch(r"(input_layer|keras_tensor)(_\d+)?", name):
                name = next((spare for spare in spare_names if spare not in specs), name)
        elif max_bytes is not None and not shape.is_fully_defined():
            raise ExportError(
                f"With max_bytes, shapes must be fixed, but the input {name!r} has the shape "
                f"{tensor.shape}. Give it a length, or leave max_bytes out."
            )
        if name in specs:
            raise ExportError(f"Two inputs are called {name!r}. Give each a name of its own.")
        dtype = "float32" if tensor.dtype in precision.HALF else tensor.dtype
        specs[name] = tf.TensorSpec(shape, dtype)
    return specs


def _named_outputs(outputs: Any, batch_size: int) -> Tensors:
    named = {}
    for path, output in keras.tree.flatten_with_path(outputs):
        parts = path if path and isinstance(path[0], str) else ("predictions", *path)
        name = "_".join(map(str, parts))
        if isinstance(output, tf.RaggedTensor) and output.ragged_rank == batch_size == 1:
            output = output.values[None]
        if not isinstance(output, tf.Tensor):
            raise ExportError(
                f"The output {name!r} must be a dense tensor. If it is ragged, give the tokenizer "
                'sequence_length="longest", and make its padding_mask an output too.'
            )
        if output.dtype == tf.bool:  # which browsers lack
            output = tf.cast(output, tf.int32)
        named[name] = precision.widened(output)
    return named


def _frozen(model: keras.Model) -> keras.StatelessScope:
    """Weights as constants: the converter would keep a loop's variables as variables."""
    with tf.init_scope():
        return keras.StatelessScope([(v, tf.constant(v.numpy())) for v in model.variables])
