"""The engine's entry points, and its only string ops."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph.interface import ByteTexts, Tokens, Unit
from kerastok.graph.portable.arrays import expand, ints
from kerastok.graph.portable.decoder import Decoder
from kerastok.graph.portable.encoder import Encoder
from kerastok.limits import MAX_TEXT_BYTES


class PortableEngine:
    """Builds its indexes on first use, and traces each mode once."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        self._functions: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @functools.cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self._compiled.encode)

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._compiled.decode)

    def tokenize(
        self, texts: tf.Tensor | ByteTexts, *, template: bool, unit: Unit | None = None
    ) -> Tokens:
        if isinstance(texts, ByteTexts):
            data, row_splits = tf.convert_to_tensor(texts.data, tf.uint8), ints(texts.row_splits)
            return self._run(self._tokenize_bytes, (data, row_splits), template, unit)
        return self._run(self._tokenize, (tf.convert_to_tensor(texts, tf.string),), template, unit)

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        return self._run(self._detokenize, (ints(ids), ints(row_splits)), skip_special_tokens)

    def detokenize_bytes(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> ByteTexts:
        return self._run(self._detokenize_bytes, (ints(ids), ints(row_splits)), skip_special_tokens)

    def _run(self, method: Callable[..., Any], tensors: tuple[tf.Tensor, ...], *mode: Any) -> Any:
        shapes: list[int | None] = [None] * len(tensors)
        # A graph for exactly one text, as on a device, does without the ops that track rows.
        if len(tensors) == 2 and not tf.executing_eagerly() and tensors[1].shape == [2]:
            shapes[1] = 2
        key = (method.__name__, *mode, *shapes)
        if key not in self._functions:
            self._functions[key] = tf.function(
                lambda *tensors: method(*tensors, *mode),
                [tf.TensorSpec([n], part.dtype) for n, part in zip(shapes, tensors, strict=True)],
                autograph=False,
            )
        return self._functions[key](*tensors)

    def _tokenize(self, texts: tf.Tensor, template: bool, unit: Unit | None) -> Tokens:
        tokens = self._encoder(_to_bytes(texts), template=template, unit=unit, for_tflite=False)
        return tokens._replace(row_splits=tf.cast(tokens.row_splits, tf.int64))

    def _tokenize_bytes(
        self, data: tf.Tensor, row_splits: tf.Tensor, template: bool, unit: Unit | None
    ) -> Tokens:
        texts = ByteTexts(data, row_splits)
        return self._encoder(texts, template=template, unit=unit, for_tflite=True)

    def _detokenize(self, ids: tf.Tensor, row_splits: tf.Tensor, skip_special: bool) -> tf.Tensor:
        return _to_strings(self._detokenize_bytes(ids, row_splits, skip_special))

    def _detokenize_bytes(
        self, ids: tf.Tensor, row_splits: tf.Tensor, skip_special: bool
    ) -> ByteTexts:
        return self._decoder(ids, row_splits, skip_special_tokens=skip_special)


def _to_bytes(texts: tf.Tensor) -> ByteTexts:
    sizes = tf.strings.length(texts)
    total = tf.reduce_sum(tf.cast(sizes, tf.int64) + 1) - 1
    message = [
        "The batch has",
        total,
        f"bytes, and the portable engine takes at most {MAX_TEXT_BYTES}. Use smaller batches.",
    ]
    check = tf.raw_ops.Assert(condition=total <= MAX_TEXT_BYTES, data=message)
    with tf.control_dependencies([check]):
        data = tf.io.decode_raw(tf.strings.reduce_join(texts, axis=0), tf.uint8)
    return ByteTexts(data, tf.concat([[0], tf.cumsum(sizes)], 0))


def _to_strings(texts: ByteTexts) -> tf.Tensor:
    sizes = texts.row_splits[1:] - texts.row_splits[:-1]
    rows, _ = expand(tf.concat([sizes, [0]], 0))
    characters = tf.gather([bytes([byte]) for byte in range(256)], ints(texts.data))
    return tf.strings.unsorted_segment_join(characters, rows, tf.size(sizes))
