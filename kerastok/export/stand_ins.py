"""Gets bytes to a model's tokenizers through Keras, which passes only string tensors along."""

import contextlib
from collections.abc import Iterator

import keras
import tensorflow as tf

from kerastok.export import scopes
from kerastok.export.errors import ExportError
from kerastok.graph.choice import bytes_behind
from kerastok.graph.interface import ByteTexts

_KEEP_THE_TEXT = {"EnsureShape", "ExpandDims", "Identity", "Reshape", "Squeeze", "StridedSlice"}
_IGNORE_THE_TEXT = {"Rank", "Shape", "Size"}


class StandIns:
    """String tensors that stand for the file's byte inputs. Only tokenizers may read them."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._texts: dict[tf.Operation, ByteTexts] = {}

    def add(self, text: ByteTexts, shape: tf.TensorShape) -> tf.Tensor:
        stand_in = tf.constant("", shape=shape)
        self._texts[stand_in.op] = text
        return stand_in

    @contextlib.contextmanager
    def in_place(self) -> Iterator[None]:
        previous = bytes_behind.set(self._find)
        try:
            yield
        finally:
            bytes_behind.reset(previous)
        # Any other reader would take the stand-in for the text.
        pending = list(self._texts)
        while pending:
            for reader in pending.pop().outputs[0].consumers():
                if reader.type in _KEEP_THE_TEXT:
                    pending.append(reader)
                elif reader.type not in _IGNORE_THE_TEXT:
                    raise self._refusal(reader)

    def _find(self, strings: tf.Tensor) -> ByteTexts:
        op = strings.op
        while op.type in _KEEP_THE_TEXT:
            op = op.inputs[0].op
        if op not in self._texts:
            raise self._refusal(op)
        return self._texts[op]

    def _refusal(self, op: tf.Operation) -> ExportError:
        return ExportError(
            f"The {scopes.describe(self._model, op.name)} works on strings ({op.type}), which "
            "stock LiteRT can't. Each text must go straight from its input to a tokenizer."
        )
