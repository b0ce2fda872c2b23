"""The signatures of a tokenizer's file."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from kerastok.core.codec import Codec
from kerastok.export.signature import Signature, Tensors
from kerastok.graph.portable.arrays import ints
from kerastok.graph.portable.failures import require
from kerastok.kernel.layout import SPAN_FIELDS, Unit
from kerastok.layers.graph_calls import GraphCalls

DEFAULT_NAMES = ("tokenize", "tokenize_with_offsets", "detokenize")
NAMES = (*DEFAULT_NAMES, "tokenize_pair")

_FIELDS = {
    "tokenize": ("token_ids",),
    "tokenize_with_offsets": SPAN_FIELDS,
    "tokenize_pair": ("token_ids", "segment_ids"),
}
_SPACE_TOKENS = 3  # the "▁" before a text, at worst as three byte tokens
_NO_ROOM = "has more ids than the file has room for. Export with a larger max_bytes."


class Signatures:
    def __init__(self, codec: Codec, max_bytes: int | None, batch_size: int) -> None:
        if codec.options.token_out_type != "int32":
            options = dataclasses.replace(codec.options, token_out_type="int32")
            codec = Codec(codec.definition, **vars(options))
        self._codec, self._graph, self._max_bytes = codec, GraphCalls(codec), max_bytes
        self._batch = [batch_size] if batch_size > 1 else []
        self._is_padded = bool(codec.sequence_length or max_bytes or self._batch)

    def named(self, names: Sequence[str], skip_special_tokens: bool) -> dict[str, Signature]:
        return {
            name: self._encoding(name) if name in _FIELDS else self._decoding(skip_special_tokens)
            for name in names
        }

    def fits(self, text: bytes) -> bool:
        room = self._room(pair=False)
        return room is None or len(self._codec.tokenize(text)) <= room

    def _room(self, pair: bool) -> int | None:
        """Where shapes are fixed and nothing may be cut, a row has a place for every byte."""
        layout, prefix = self._codec.layout(pair), self._codec.definition.prefix.encode()
        if self._max_bytes is None or layout.length is not None:
            return None
        of_prefix = len(self._codec.kernel.tokenize_texts([b""], template=False).ids)
        of_texts = (1 + pair) * (self._max_bytes + _SPACE_TOKENS)
        return len(layout.token_slots) + max(len(prefix), of_prefix) + of_texts

    def _encoding(self, name: str) -> Signature:
        codec, pair = self._codec, name == "tokenize_pair"
        fields = _FIELDS[name] + (("padding_mask",) if self._is_padded else ())
        room = self._room(pair)
        # One spare place shows whether a row had to be cut.
        layout = codec.layout(pair, sequence_length=room and room + 1)
        spare, kept = (0, slice(1, None)) if layout.padding_side == "left" else (room, slice(room))

        def call(inputs: Tensors) -> Tensors:
            if not (self._is_padded or pair):
                unit: Unit | None = "byte" if "starts" in fields else None
                columns = self._graph.tokenize(codec, inputs["text"], unit)
                return dict(zip(fields, columns, strict=True))
            found = self._graph.encode(codec, list(inputs.values()), layout, fields, "byte", False)
            found = {field: ints(rows) for field, rows in found.items()}  # browsers have no bool
            if room is None:
                return found
            fits = found["padding_mask"][..., spare] < 1
            ids, sizes = found["token_ids"], (room + 1, room)
            found["token_ids"] = require(ids, fits, f"A text {_NO_ROOM}", sizes=sizes)
            return {field: rows[..., kept] for field, rows in found.items()}

        names = ("text", "pair") if pair else ("text",)
        inputs = dict.fromkeys(names, tf.TensorSpec(self._batch, tf.string))
        description = f"Turns {' and '.join(names)} into token ids."
        if room is not None:
            description += f' It fails with "{room + 1} != {room}" if a text {_NO_ROOM}'
        return Signature(description, inputs, call, [codec], self._max_bytes)

    def _decoding(self, skip_special_tokens: bool) -> Signature:
        codec, encoding = self._codec, self._encoding("tokenize")
        length = self._max_bytes and (codec.layout().length or self._room(pair=False))
        has_mask = bool(length or self._batch or codec.may_hold_padding(None, 1))
        names = ("token_ids", "padding_mask") if has_mask else ("token_ids",)
        inputs = dict.fromkeys(names, tf.TensorSpec([*self._batch, length], tf.int32))

        def call(inputs: Tensors) -> Tensors:
            mask = tf.not_equal(inputs["padding_mask"], 0) if has_mask else None
            ids = inputs["token_ids"]
            return {"text": self._graph.detokenize(codec, ids, skip_special_tokens, mask)}

        def sample_ids(inputs: Tensors) -> Tensors:
            found = encoding.call(inputs)
            return {name: tf.maximum(found[name], 0) for name in names}  # -1: a piece with no id

        description = "Turns token ids into text" + (
            ", without special tokens and ids that no token has."
            if skip_special_tokens
            else ". It fails on an id that no token has."
        )
        follows = dataclasses.replace(encoding, call=sample_ids)
        return Signature(description, inputs, call, [codec], self._max_bytes, follows)
