"""The engine's entry points, and its only string ops."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.compile import Compiled
from kerastok.graph.interface import ByteTexts, Tokens, Unit
from kerastok.graph.portable.arrays import expand, ints, positions
from kerastok.graph.portable.decoder import Decoder
from kerastok.graph.portable.encoder import Encoder
from kerastok.graph.portable.layout import arrange, group_words, with_template
from kerastok.graph.portable.rows import row_ids
from kerastok.kernel.layout import FIELDS, OFFSET_FIELDS, Layout
from kerastok.limits import MAX_TEXT_BYTES

Texts = tf.Tensor | ByteTexts  # a string vector, or the bytes that TFLite takes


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

    def tokenize(self, texts: Texts, *, template: bool, unit: Unit | None = None) -> Tokens:
        """Flat tokens. `template` adds the model's tokens around each text."""
        return self._traced(self._tokenize, _as_tensors(texts), mode=(template, unit))

    def encode(
        self,
        texts: Sequence[Texts],
        layout: Layout,
        fields: Collection[str],
        *,
        unit: Unit | None = None,
        word_splits: Sequence[tf.Tensor] | None = None,
    ) -> dict[str, tf.Tensor]:
        """The `fields` of texts, or of texts and their pairs, as dense rows.

        With `word_splits`, the strings are words, which those splits group into samples.
        """
        wanted = tuple(field for field in FIELDS if field in fields)
        counted = OFFSET_FIELDS if word_splits is None else ("starts", "ends")
        unit = (unit or "byte") if any(field in counted for field in wanted) else None
        tensors = [_as_tensors(part) for part in texts], [ints(s) for s in word_splits or ()]
        found = self._traced(self._encode, *tensors, mode=(layout, wanted, unit))
        return {field: found[field] for field in wanted}

    def detokenize(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> tf.Tensor:
        tensors = _as_ids(ids), ints(row_splits)
        return self._traced(self._detokenize, *tensors, mode=(skip_special_tokens,))

    def detokenize_bytes(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> ByteTexts:
        tensors = _as_ids(ids), ints(row_splits)
        return self._traced(self._detokenize_bytes, *tensors, mode=(skip_special_tokens,))

    def _traced(self, method: Callable[..., Any], *tensors: Any, mode: tuple[Any, ...]) -> Any:
        """Calls `method(*tensors, *mode)` as a function that is traced once for all sizes."""

        def spec(vector: tf.Tensor) -> tf.TensorSpec:
            # A graph for exactly one text, as on a device, does without the ops that track rows.
            one_row = vector.dtype == tf.int32 and vector.shape == [2]
            return tf.TensorSpec([2 if one_row and not eager else None], vector.dtype)

        eager = tf.executing_eagerly()
        specs = tf.nest.map_structure(spec, tensors)
        key = (method.__name__, mode, repr(specs))
        if key not in self._functions:
            self._functions[key] = tf.function(
                lambda *tensors: method(*tensors, *mode), specs, autograph=False
            )
        return self._functions[key](*tensors)

    def _tokenize(self, texts: Texts, template: bool, unit: Unit | None) -> Tokens:
        tokens = self._tokens(texts, self._compiled.definition.prefix, unit)
        if template:
            tokens = with_template(tokens, self._compiled.definition.template.single)
        if isinstance(texts, ByteTexts):
            return tokens
        return tokens._replace(row_splits=tf.cast(tokens.row_splits, tf.int64))

    def _encode(
        self,
        texts: list[Texts],
        word_splits: list[tf.Tensor],
        layout: Layout,
        fields: tuple[str, ...],
        unit: Unit | None,
    ) -> dict[str, tf.Tensor]:
        prefixes = self._compiled.definition.prefix, ""
        tokens = [self._tokens(*pair, unit) for pair in zip(texts, prefixes, strict=False)]
        if word_splits:
            tokens = [group_words(*pair) for pair in zip(tokens, word_splits, strict=True)]
        return arrange(tokens, layout, fields)

    def _tokens(self, texts: Texts, prefix: str, unit: Unit | None) -> Tokens:
        """The tokens of `prefix` and each text, joined, with offsets into the text."""
        for_tflite = isinstance(texts, ByteTexts)
        joined = _after(prefix, texts) if prefix else texts
        joined = joined if for_tflite else _to_bytes(joined)
        tokens = self._traced(self._run_encoder, joined, mode=(unit, for_tflite))
        if not (prefix and unit):
            return tokens
        size = len(prefix.encode() if unit == "byte" else prefix)
        starts, ends = (tf.maximum(at - size, 0) for at in (tokens.starts, tokens.ends))
        return tokens._replace(starts=starts, ends=ends)

    def _run_encoder(self, texts: ByteTexts, unit: Unit | None, for_tflite: bool) -> Tokens:
        return self._encoder(texts, unit=unit, for_tflite=for_tflite)

    def _detokenize(self, ids: tf.Tensor, row_splits: tf.Tensor, skip_special: bool) -> tf.Tensor:
        return _to_strings(self._detokenize_bytes(ids, row_splits, skip_special))

    def _detokenize_bytes(
        self, ids: tf.Tensor, row_splits: tf.Tensor, skip_special: bool
    ) -> ByteTexts:
        return self._decoder(ids, row_splits, skip_special_tokens=skip_special)


def _as_tensors(texts: Texts) -> Texts:
    if isinstance(texts, ByteTexts):
        return ByteTexts(tf.convert_to_tensor(texts.data, tf.uint8), ints(texts.row_splits))
    return tf.convert_to_tensor(texts, tf.string)


def _as_ids(ids: tf.Tensor) -> tf.Tensor:
    """Wide ids stay wide, so that none wraps around into the vocabulary."""
    ids = tf.convert_to_tensor(ids, dtype_hint=None if hasattr(ids, "dtype") else tf.int64)
    return ids if ids.dtype == tf.int32 else tf.cast(ids, tf.int64)


def _after(prefix: str, texts: Texts) -> Texts:
    if not isinstance(texts, ByteTexts):
        return tf.strings.join([prefix, texts])
    front, splits = np.frombuffer(prefix.encode(), np.uint8), texts.row_splits
    row_splits = splits + positions(splits) * len(front)
    rows = row_ids(row_splits)
    nth = positions(rows) - tf.gather(row_splits, rows)
    sources = tf.where(nth < len(front), nth, nth + tf.gather(splits, rows))
    data = tf.gather(tf.concat([front, texts.data], 0), sources)
    return ByteTexts(data, tf.ensure_shape(row_splits, splits.shape))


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
