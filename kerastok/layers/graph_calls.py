"""A Codec's calls as TensorFlow ops, for tf.function, tf.data and exports."""

import functools
from typing import Any

import tensorflow as tf

from kerastok.core.codec import ASK_FOR_MASK, Codec
from kerastok.graph import shapes
from kerastok.graph.choice import Engines
from kerastok.graph.interface import ByteTexts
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
        return [shapes.ragged_like(texts, column, tokens.row_splits) for column in columns]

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
            codec.check_words(all(isinstance(s, ByteTexts) or s.shape.rank for s in sides))
            samples, word_splits = map(list, zip(*map(_group_words, sides), strict=True))
        shapes.check_paired(samples[0], samples[-1])
        engine, flat = self.engines.choose([shapes.flatten(side) for side in sides])
        found = engine.encode(flat, layout, fields, unit=unit, word_splits=word_splits)
        if "token_ids" in found:
            found["token_ids"] = self._as_out_type(found["token_ids"])
        if layout.stride is not None:
            return found
        return {field: shapes.dense_like(samples[0], rows) for field, rows in found.items()}

    def detokenize(self, codec: Codec, ids: Any, skip_special_tokens: bool, mask: Any) -> Any:
        rows, flat, row_splits = self.kept_ids(codec, ids, mask)
        engine, _ = self.engines.choose()
        texts = engine.detokenize(flat, row_splits, skip_special_tokens=skip_special_tokens)
        return shapes.dense_like(rows, texts)

    def kept_ids(self, codec: Codec, ids: Any, mask: Any) -> tuple[Any, tf.Tensor, tf.Tensor]:
        """A tensor with the shape of the rows, and their ids without padding, with row splits."""
        rows, row_splits = shapes.split_last_axis(ids)
        flat = shapes.flatten(ids)
        if mask is not None:
            flags = tf.fill(tf.shape(flat), mask) if mask.shape.rank == 0 else shapes.flatten(mask)
            fits = tf.size(flags) == tf.size(flat)
            with tf.control_dependencies(
                [tf.Assert(fits, ["mask must have the shape of the ids."])]
            ):
                kept_before = tf.concat([[0], tf.cumsum(tf.cast(flags, row_splits.dtype))], 0)
                return rows, tf.boolean_mask(flat, flags), tf.gather(kept_before, row_splits)
        dense = ids.flat_values if isinstance(ids, tf.RaggedTensor) else ids
        if dense.shape.rank > (dense is not ids) and codec.may_hold_padding(
            dense.shape[-1], ids.shape.rank
        ):
            with tf.control_dependencies([_assert_no_padding(codec, dense)]):
                flat = tf.identity(flat)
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


def _group_words(words: Any) -> tuple[Any, tf.Tensor]:
    if isinstance(words, ByteTexts):
        return words, tf.stack([0, tf.size(words.row_splits) - 1])
    samples, splits = shapes.split_last_axis(words)
    return samples, tf.cast(splits, tf.int32)


def _assert_no_padding(codec: Codec, ids: tf.Tensor) -> Any:
    ends = ids[..., :1] if codec.options.padding_side == "left" else ids[..., -1:]
    padded = tf.reduce_any(tf.cast(ends, tf.int64) == codec.pad_token_id)
    if isinstance(codec.sequence_length, int):
        padded &= tf.shape(ids)[-1] == codec.sequence_length
    return tf.Assert(~padded, [ASK_FOR_MASK.format(token=codec.pieces[codec.pad_token_id])])
