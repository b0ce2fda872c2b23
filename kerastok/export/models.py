"""The signature of a whole Keras model: bytes in, predictions out."""

import contextlib
import re
import reprlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerastok.export import scopes, texts
from kerastok.export.errors import ExportError
from kerastok.export.signature import Arrays, Example, Signature, Tensors
from kerastok.export.stand_ins import StandIns
from kerastok.layers import Tokenizer, keras_internals

NAME = "predict"


def signature(model: keras.Model, max_bytes: int | None) -> Signature:
    if not model.built:
        raise ValueError(f"The model {model.name!r} has no weights yet. Fit it or call it first.")
    if not any(isinstance(layer, Tokenizer) for layer in keras_internals.all_layers(model)):
        raise ValueError(
            f"The model {model.name!r} has no kerastok tokenizer. Put one in front of it, or "
            'export it with model.export(path, format="litert").'
        )
    return _Prediction(model, max_bytes).signature()


class _Prediction:
    def __init__(self, model: keras.Model, max_bytes: int | None) -> None:
        self._model, self._max_bytes = model, max_bytes
        self._structure = _input_structure(model)
        self._inputs = _named_inputs(self._structure)

    def signature(self) -> Signature:
        specs = {
            name: texts.spec(self._max_bytes) if spec.dtype == tf.string else spec
            for name, spec in self._inputs.items()
        }
        return Signature(specs, self._compute, self._examples)

    def _call(self, inputs: list[Any]) -> Tensors:
        outputs = self._model(keras.tree.pack_sequence_as(self._structure, inputs), training=False)
        return _named_outputs(outputs)

    def _compute(self, inputs: Tensors) -> Tensors:
        stand_ins = StandIns(self._model)
        tensors = [
            stand_ins.add(texts.as_batch(inputs[name]), spec.shape)
            if spec.dtype == tf.string
            else inputs[name]
            for name, spec in self._inputs.items()
        ]
        with _frozen(self._model), scopes.marked(self._model), stand_ins.in_place():
            outputs = self._call(tensors)
        for name, output in outputs.items():
            if self._max_bytes is not None and not output.shape.is_fully_defined():
                raise ExportError(
                    f"With max_bytes, shapes must be fixed, but {name!r} has the shape "
                    f"{output.shape}. Give the tokenizer a sequence_length and no stride, or "
                    "leave max_bytes out."
                )
        return outputs

    def _examples(self) -> Iterator[Example]:
        layers = keras_internals.all_layers(self._model)
        definitions = [layer.definition for layer in layers if isinstance(layer, Tokenizer)]
        samples = texts.samples(definitions, self._max_bytes)
        random = np.random.default_rng(0)
        for first in range(len(samples)):
            source: list[Any] = []
            tensors = []
            inputs: Arrays = {}
            for name, spec in self._inputs.items():
                if spec.dtype == tf.string:
                    source.append(samples[(first + len(source)) % len(samples)])
                    tensors.append(tf.fill(spec.shape, source[-1]))
                    inputs[name] = texts.as_array(source[-1], self._max_bytes)
                else:
                    inputs[name] = random.random(spec.shape).astype(spec.dtype.as_numpy_dtype)
                    tensors.append(tf.constant(inputs[name]))
            try:
                outputs = self._call(tensors)
            except tf.errors.InvalidArgumentError as error:
                raise ExportError(
                    f"The model fails in Keras on the sample {reprlib.repr(source)}, so a file "
                    f"would too: {error.message}"
                ) from error
            yield Example(source, inputs, {name: row.numpy() for name, row in outputs.items()})


def _input_structure(model: keras.Model) -> Any:
    """The model's symbolic inputs. A subclassed model has none, and is taken to read one text."""
    with contextlib.suppress(AttributeError):
        return model.inputs[0] if isinstance(model, keras.Sequential) else model.input
    return keras.Input((), dtype="string")


def _named_inputs(structure: Any) -> dict[str, tf.TensorSpec]:
    """Each input's spec for one sample, by its key or name. Unnamed texts are `text` and `pair`."""
    entries = keras.tree.flatten_with_path(structure)
    spare_names = iter(("text", "pair") if len(entries) > 1 else ())
    specs = {}
    for path, tensor in entries:
        name = path[-1] if path and isinstance(path[-1], str) else tensor.name
        shape = tf.TensorShape([1, *tensor.shape[1:]])
        if tensor.dtype == "string":
            if shape.num_elements() != 1:
                raise ExportError(
                    f"A file takes one text for each input, but {name!r} has the shape "
                    f'{tensor.shape}. Use keras.Input(shape=(), dtype="string") for each text.'
                )
            if len(entries) == 1:
                name = "text"
            elif re.fullmatch(r"(input_layer|keras_tensor)(_\d+)?", name):
                name = next((spare for spare in spare_names if spare not in specs), name)
        elif not shape.is_fully_defined():
            raise ExportError(f"The input {name!r} needs a fixed shape, not {tensor.shape}.")
        if name in specs:
            raise ExportError(f"Two inputs are called {name!r}. Give each a name of its own.")
        specs[name] = tf.TensorSpec(shape, tensor.dtype)
    return specs


def _named_outputs(outputs: Any) -> Tensors:
    named = {}
    for path, output in keras.tree.flatten_with_path(outputs):
        parts = path if path and isinstance(path[0], str) else ("predictions", *path)
        name = "_".join(map(str, parts))
        if isinstance(output, tf.RaggedTensor) and output.ragged_rank == 1:
            output = output.values[None]
        if not isinstance(output, tf.Tensor) or output.dtype == tf.string:
            raise ExportError(f"The output {name!r} must be a dense tensor of numbers.")
        # Browsers have no bool tensors.
        named[name] = tf.cast(output, tf.int32) if output.dtype == tf.bool else output
    return named


def _frozen(model: keras.Model) -> keras.StatelessScope:
    """Weights as constants: the converter would keep a loop's variables as variables."""
    with tf.init_scope():
        return keras.StatelessScope([(v, tf.constant(v.numpy())) for v in model.variables])
