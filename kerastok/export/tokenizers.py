"""The signatures of a tokenizer's file."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.definition import TokenSlot
from kerastok.export import texts
from kerastok.export.signature import Arrays, Example, Signature, Tensors
from kerastok.graph.portable import PortableEngine
from kerastok.graph.portable.failures import require
from kerastok.layers import Tokenizer

DEFAULT_NAMES = ("tokenize", "tokenize_with_offsets", "detokenize")
NAMES = (*DEFAULT_NAMES, "tokenize_pair")

_FIELDS = {
    "tokenize": ("token_ids",),
    "tokenize_with_offsets": ("token_ids", "starts", "ends"),
    "tokenize_pair": ("token_ids", "segment_ids"),
}
_PREFIX_TOKENS = 3  # the "▁" before a text, at worst as three byte tokens


def signatures(
    layer: Tokenizer, names: Sequence[str], max_bytes: int | None
) -> dict[str, Signature]:
    if layer.token_out_type != "int32":
        layer = layer.from_config(layer.get_config() | {"token_out_type": "int32"})
    return {
        name: _Decoding(layer, max_bytes).signature()
        if name == "detokenize"
        else _Encoding(layer, name, max_bytes).signature()
        for name in names
    }


def _row_length(layer: Tokenizer, max_bytes: int | None, pair: bool = False) -> int | None:
    """The layer's length; or else, where shapes are fixed, room for a token from every byte."""
    if layer.sequence_length is not None or max_bytes is None:
        return layer.sequence_length
    template = layer.definition.template
    slots = template.pair if pair else template.single
    added = sum(isinstance(slot, TokenSlot) for slot in slots) if layer.add_special_tokens else 0
    return added + (1 + pair) * (max_bytes + _PREFIX_TOKENS)


def _padded(values: tf.Tensor, length: int, fill: int, side: str = "right") -> tf.Tensor:
    """Exactly `length` values. More than that fail the run, as cutting them would hide the loss."""
    size = tf.size(values)
    size = require(size, size <= length, "The result doesn't fit.")
    at = tf.range(length) + (size - length if side == "left" else 0)
    at = tf.where((at >= 0) & (at < size), at + 1, 0)
    return tf.gather(tf.concat([[fill], values], 0), at)


class _Encoding:
    def __init__(self, layer: Tokenizer, name: str, max_bytes: int | None) -> None:
        self._layer, self._max_bytes = layer, max_bytes
        self._inputs = ("text", "pair") if name == "tokenize_pair" else ("text",)
        self._length = _row_length(layer, max_bytes, pair=len(self._inputs) == 2)
        self._fields = _FIELDS[name] + (("padding_mask",) if self._length else ())

    def signature(self) -> Signature:
        inputs = dict.fromkeys(self._inputs, texts.spec(self._max_bytes))
        return Signature(inputs, self._compute, self._examples)

    def _compute(self, inputs: Tensors) -> Tensors:
        rows = self._rows(*(texts.as_batch(inputs[name]) for name in self._inputs))
        if self._length is None:
            return rows
        if self._layer.sequence_length is None:
            side = self._layer.padding_side
            rows["padding_mask"] = tf.ones_like(rows["token_ids"])
            rows = {
                name: _padded(row, self._length, self._fill(name), side)
                for name, row in rows.items()
            }
        return {name: tf.reshape(row, [self._length]) for name, row in rows.items()}

    def _rows(self, *batches: Any) -> Tensors:
        layer = self._layer
        if layer.sequence_length is not None or len(batches) == 2:
            found = layer.encode(*batches, unit="byte", fields=self._fields)
            # Browsers have no bool tensors.
            return {name: tf.cast(tf.reshape(row, [-1]), tf.int32) for name, row in found.items()}
        if "starts" in self._fields:
            columns = layer.tokenize_with_offsets(*batches)
        else:
            columns = (layer.tokenize(*batches),)
        return {name: rows.values for name, rows in zip(self._fields, columns, strict=False)}

    def _fill(self, field: str) -> int:
        return self._layer.pad_token_id if field == "token_ids" else 0

    def _examples(self) -> Iterator[Example]:
        samples = texts.samples([self._layer.definition], self._max_bytes)
        columns = [samples, samples[1:] + samples[:1]][: len(self._inputs)]
        found = self._layer.encode(
            *columns, unit="byte", fields=tuple({*self._fields, "padding_mask"})
        )
        arrays = {name: np.asarray(rows, np.int32) for name, rows in found.items()}
        for index, sample in enumerate(zip(*columns, strict=True)):
            kept = arrays["padding_mask"][index] > 0
            spare = (self._length or kept.sum()) - kept.sum()
            if spare < 0:
                continue  # which the file refuses
            widths = (spare, 0) if self._layer.padding_side == "left" else (0, spare)
            outputs = {
                name: np.pad(arrays[name][index][kept], widths, constant_values=self._fill(name))
                for name in self._fields
            }
            inputs = (texts.as_array(text, self._max_bytes) for text in sample)
            yield Example(sample, dict(zip(self._inputs, inputs, strict=True)), outputs)


class _Decoding:
    def __init__(self, layer: Tokenizer, max_bytes: int | None) -> None:
        self._layer, self._max_bytes = layer, max_bytes
        self._length = max_bytes and _row_length(layer, max_bytes)

    def signature(self) -> Signature:
        names = ("token_ids", "padding_mask") if self._length else ("token_ids",)
        inputs = dict.fromkeys(names, tf.TensorSpec([self._length], tf.int32))
        return Signature(inputs, self._compute, self._examples)

    @functools.cached_property
    def _text_size(self) -> int | None:
        """Room for the longest token in every place, so that any ids fit."""
        if self._length is None:
            return None
        tables = self._layer.compiled.decode
        tokens = tables.texts.to_list() + (tables.edge_texts.to_list() if tables.edge_texts else [])
        sizes = (len(token.decode("utf-8", "replace").encode()) for token in tokens)
        return self._length * max(len("\ufffd".encode()), *sizes)

    def _compute(self, inputs: Tensors) -> Tensors:
        ids = inputs["token_ids"]
        if self._length:
            ids = tf.gather(ids, tf.where(tf.not_equal(inputs["padding_mask"], 0))[:, 0])
        text = PortableEngine(self._layer.compiled).detokenize_bytes(
            ids, tf.stack([0, tf.size(ids)]), skip_special_tokens=False
        )
        if self._text_size is None:
            return {"text": text.data}
        padding = tf.fill([self._text_size - tf.size(text.data)], np.uint8(texts.PADDING))
        return {"text": tf.reshape(tf.concat([text.data, padding], 0), [self._text_size])}

    def _examples(self) -> Iterator[Example]:
        samples = texts.samples([self._layer.definition], self._max_bytes)
        found = self._layer.encode(samples, fields=("token_ids", "padding_mask"))
        for row, mask in zip(*map(np.asarray, found.values()), strict=True):
            ids = row[mask & (row >= 0)][: self._length]  # -1 is a piece with no id
            inputs: Arrays = {"token_ids": ids}
            if self._length:
                inputs["padding_mask"] = np.ones_like(ids)
                inputs = {
                    name: np.pad(values, (0, self._length - len(ids)))
                    for name, values in inputs.items()
                }
            text = self._layer.detokenize(tf.constant(ids)).numpy()
            yield Example(ids.tolist(), inputs, {"text": texts.as_array(text, self._text_size)})
