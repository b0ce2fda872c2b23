"""An entry point of a file: a function of Keras's tensors, with bytes in the place of strings.

One text is a vector of UTF-8 bytes. Several are rows, padded to one size: "hi" and "a" are
[[104, 105], [97, 255]].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.core.codec import Codec
from kerastok.definition import TextSlot
from kerastok.export import ExportError
from kerastok.graph import stand_ins
from kerastok.graph.interface import ByteTexts, Tokens
from kerastok.graph.portable.arrays import ints, keep, splits_of, splits_of_one
from kerastok.graph.portable.layout import arrange
from kerastok.kernel.layout import Layout

Tensors = dict[str, tf.Tensor]
Arrays = dict[str, np.ndarray]

FILL = 0xFF  # pads the texts that a file gives, and never occurs in UTF-8
PADDING = bytes([0, FILL])  # either pads the texts that it takes


class ReadsStringsError(Exception):
    """Its arguments are the name and the type of the op."""


@dataclass(frozen=True)
class Signature:
    """
    Attributes:
        inputs: As `call` takes them.
        call: Runs eagerly, for the results to expect, and is traced, for the file.
        codecs: The tokenizers that `call` uses.
        follows: A signature whose outputs make sample inputs for this one.
    """

    description: str
    inputs: dict[str, tf.TensorSpec]
    call: Callable[[Tensors], Tensors]
    codecs: Sequence[Codec]
    max_bytes: int | None
    follows: "Signature | None" = None

    def function(self) -> Any:
        """To be traced while it is saved, so that tokenizers choose the portable engine."""
        specs = [
            tf.TensorSpec([*_text_axes(spec.shape), self.max_bytes], tf.uint8, name)
            if spec.dtype == tf.string
            else tf.TensorSpec(spec.shape, spec.dtype, name)
            for name, spec in self.inputs.items()
        ]
        return tf.function(lambda *tensors: self._on_bytes(tensors), specs, autograph=False)

    def pads(self, shape: Sequence[int]) -> bool:
        """Whether the file holds texts of this shape with padding."""
        return self.max_bytes is not None or bool(_text_axes(shape))

    def file_inputs(self, inputs: Arrays) -> Arrays:
        return {
            name: _padded(array, self.max_bytes) if array.dtype == object else array
            for name, array in inputs.items()
        }

    def _on_bytes(self, tensors: Sequence[tf.Tensor]) -> Tensors:
        inputs = {
            name: self._as_strings(tensor, spec.shape) if spec.dtype == tf.string else tensor
            for (name, spec), tensor in zip(self.inputs.items(), tensors, strict=True)
        }
        outputs = self.call(inputs)
        for op in stand_ins.string_readers():
            raise ReadsStringsError(op.name, op.type)
        for name, output in outputs.items():
            if output.dtype == tf.string:
                output = outputs[name] = self._as_bytes(name, output)
            if output.shape.is_fully_defined():
                outputs[name] = tf.reshape(output, output.shape)  # which tells the converter
            elif self.max_bytes is not None:
                raise ExportError(
                    f"With max_bytes, shapes must be fixed, but {name!r} has the shape "
                    f"{output.shape}. Give the tokenizer a sequence_length that is a number, and "
                    "no stride, or leave max_bytes out."
                )
            elif output.shape.rank > 1:
                # Python's Interpreter can't read a reshape's result if it is empty. A copy it can.
                outputs[name] = tf.gather(output, tf.range(tf.shape(output)[0]))
        return outputs

    def _as_strings(self, data: tf.Tensor, shape: tf.TensorShape) -> tf.Tensor:
        texts = _unpadded(data) if self.pads(shape) else _one_text(data)
        return stand_ins.stand_in(tf.constant("", shape=shape), texts, self.max_bytes)

    def _as_bytes(self, name: str, strings: tf.Tensor) -> tf.Tensor:
        carried = stand_ins.carried_by(strings)
        if carried is None or not strings.shape.is_fully_defined():
            raise ExportError(
                f"The output {name!r} must be a dense tensor of numbers, or a fixed number of "
                "texts straight from a Detokenizer."
            )
        (data, row_splits), axes = carried.texts, _text_axes(strings.shape)
        if axes:
            layout = Layout((TextSlot(0),), None, FILL)
            (rows,) = arrange(
                Tokens(ints(data), row_splits), layout, ["token_ids"], for_tflite=True
            ).values()
            data = tf.reshape(tf.cast(rows, tf.uint8), [*axes, tf.shape(rows)[1]])
        if self.max_bytes is None or carried.width is None:
            return data
        size = carried.width * max(map(_longest_token, self.codecs))  # so that any ids fit
        spare = tf.fill([*axes, size - tf.shape(data)[-1]], np.uint8(FILL))
        return tf.reshape(tf.concat([data, spare], -1), [*axes, size])


def file_outputs(found: Arrays, expected: Arrays) -> Arrays:
    """What a file gave, with texts where Keras gave texts."""

    def texts(data: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        rows = (data[at].tobytes().rstrip(bytes([FILL])) for at in np.ndindex(data.shape[:-1]))
        return np.array(list(rows), object).reshape(shape)

    return {
        name: texts(found[name], array.shape) if array.dtype == object else found[name]
        for name, array in expected.items()
    }


def _text_axes(shape: Sequence[int]) -> list[int]:
    return list(shape) if np.prod(list(shape)) > 1 else []


def _padded(texts: np.ndarray, size: int | None) -> np.ndarray:
    r"""The kind of padding varies with the text, so that the check tries both.

    >>> _padded(np.array([b"a", b"b"], object), 2).tolist()
    [[97, 255], [98, 0]]
    """
    size = size or max(map(len, texts.flat))
    rows = (text.ljust(size, bytes([PADDING[sum(text) % 2]])) for text in texts.flat)
    return np.frombuffer(b"".join(rows), np.uint8).reshape(*_text_axes(texts.shape), size)


def _one_text(data: tf.Tensor) -> ByteTexts:
    return ByteTexts(data, splits_of_one(data))


def _unpadded(rows: tf.Tensor) -> ByteTexts:
    values = ints(rows)
    ends = tf.range(1, tf.shape(rows)[-1] + 1)
    sizes = tf.reduce_max(tf.where((values > 0) & (values < FILL), ends, 0), -1)
    if rows.shape.rank == 1:
        return _one_text(rows[:sizes])
    sizes = tf.maximum(tf.reshape(sizes, [-1]), 0)  # the largest of no values is negative
    (data,) = keep(tf.reshape(ends <= sizes[:, None], [-1]), tf.reshape(rows, [-1]))
    return ByteTexts(data, splits_of(sizes))


def _longest_token(codec: Codec) -> int:
    """The most bytes that one id gives. An ill-formed byte becomes U+FFFD."""
    tables = codec.compiled.decode
    tokens = tables.texts.to_list() + (tables.edge_texts.to_list() if tables.edge_texts else [])
    return max(len(token.decode("utf-8", "replace").encode()) for token in [b"\xff", *tokens])
