"""A Codec's calls as TensorFlow ops, for tf.function, tf.data and exports."""

import functools
from typing import Any

import tensorflow as tf

from kerastok.core.codec import ASK_FOR_MASK, Codec
from kerastok.graph import private_api, shapes
from kerastok.graph.choice import Engines
from kerastok.graph.portable.arrays import ints, keep, splits_of
from kerastok.graph.portable.failures import require
from kerastok.kernel.layout import Layout, Unit


class GraphCalls:
    """Each method takes the Codec, whose `sequence_length` may differ from that of the first."""

    def __init__(self, codec: Codec) -> None:
        self._first = codec
        self.engines = Engines(codec.compiled, codec.kernel)

    def tokenize(self, codec: Codec, texts: Any, unit: Unit | None) -> list[Any]:
        """Ragged ids and, with a `unit`, their starts and ends."""
        engine, (flat,) = self.engines.choose([shapes.flatten(texts)])
        tokens = engine.tokenize(flat, template=codec.options.add_special_tokens, unit=unit)
        columns = [self._as_out_type(tokens.ids), tokens.starts, tokens.ends][: 3 if unit else 1]
        rows = [shapes.ragged_like(texts, column, tokens.row_splits) for column in columns]
        return list(map(private_api.padded_in_signatures, rows))

    def encode(
        self,
        codec: Codec,
        sides: list[Any],
        layout: Layout,
        fields: tuple[str, ...],
        unit: Unit,
        is_split_into_words: bool,
    ) -> dict[str, Any]:
        """`sides` are the texts, or the texts and their pairs."""
        samples, word_splits = sides, None
        if is_split_into_words:
            codec.check_words(all(side.shape.rank for side in sides))
            samples, word_splits = map(list, zip(*map(shapes.split_last_axis, sides), strict=True))
        shapes.check_paired(samples[0], samples[-1])
        engine, flat = self.engines.choose([shapes.flatten(side) for side in sides])
        found = engine.encode(flat, layout, fields, unit=unit, word_splits=word_splits)
        if "token_ids" in found:
            found["token_ids"] = self._as_out_type(found["token_ids"])
        if layout.stride is not None:
            return found
        return {field: shapes.dense_like(samples[0], rows) for field, rows in found.items()}

    def detokenize(self, codec: Codec, ids: Any, skip_special_tokens: bool, mask: Any) -> Any:
        rows, flat, row_splits = self._kept_ids(codec, ids, mask)
        width = ids.shape[-1] if ids.shape.rank else 1
        texts = self.engines.detokenize(flat, row_splits, skip_special_tokens, width)
        return shapes.dense_like(rows, texts)

    def _kept_ids(self, codec: Codec, ids: Any, mask: Any) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """A tensor with the shape of the rows, and their ids without padding, with row splits."""
        rows, row_splits = shapes.split_last_axis(ids)
        flat = shapes.flatten(ids)
        if mask is not None:
            flags = tf.fill(tf.shape(flat), mask) if mask.shape.rank == 0 else shapes.flatten(mask)
            sizes, message = (tf.size(flags), tf.size(flat)), "mask must have the shape of the ids."
            flat = require(flat, tf.equal(*sizes), message, sizes=sizes)
            return rows, *keep(flags, flat), tf.gather(splits_of(ints(flags)), row_splits)
        dense = ids.flat_values if isinstance(ids, tf.RaggedTensor) else ids
        if dense.shape.rank > (dense is not ids) and codec.may_hold_padding(
            dense.shape[-1], ids.shape.rank
        ):
            message = ASK_FOR_MASK.format(token=codec.pieces[codec.pad_token_id])
            flat = require(flat, ~_looks_padded(codec, dense), message)
        return rows, flat, row_splits

    def _as_out_type(self, ids: tf.Tensor) -> tf.Tensor:
        out_type = self._first.options.token_out_type
        if out_type != "string":
            return tf.cast(ids, out_type)
        return tf.gather(self._pieces, ids % self._pieces.shape[0])  # -1 is the last, as in NumPy

    @functools.cached_property
    def _pieces(self) -> tf.Tensor:
        with tf.init_scope():  # it outlives the function being traced
            return tf.constant(self._first.pieces, tf.string)


def _looks_padded(codec: Codec, ids: tf.Tensor) -> tf.Tensor:
    ends = ids[..., :1] if codec.options.padding_side == "left" else ids[..., -1:]
    padded = tf.reduce_any(tf.cast(ends, tf.int64) == codec.pad_token_id)
    if isinstance(codec.sequence_length, int):
        padded &= tf.shape(ids)[-1] == codec.sequence_length
    return padded
