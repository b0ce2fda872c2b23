"""Lays flat tokens out as rows: the template around them, truncation and padding.

Each field is one gather from a pool, which holds the padding, the template's tokens and then each
text's. With the pool [PAD, CLS, SEP, a, b], the row "CLS a b SEP PAD" gathers [1, 3, 4, 2, 0].
"""

from collections.abc import Collection, Sequence
from typing import Any

import tensorflow as tf

from kerastok.definition import Slot, TextSlot, TokenSlot
from kerastok.graph.interface import Tokens
from kerastok.graph.portable.arrays import ints
from kerastok.graph.portable.failures import require
from kerastok.graph.portable.rows import row_ids
from kerastok.graph.portable.windows import Windows, cut
from kerastok.kernel.layout import FIELDS, Layout


def group_words(tokens: Tokens, word_splits: tf.Tensor) -> Tokens:
    """Joins rows that each hold one word into the texts that `word_splits` makes of them."""
    word_splits = ints(word_splits)
    positions = tf.range(word_splits[-1]) - tf.gather(word_splits, row_ids(word_splits))
    return tokens._replace(
        row_splits=tf.gather(tokens.row_splits, word_splits),
        words=tf.gather(positions, row_ids(ints(tokens.row_splits))),
    )


def with_template(tokens: Tokens, slots: tuple[Slot, ...]) -> Tokens:
    """Ragged rows with the template's tokens around each text's."""
    layout, splits = Layout(slots, None, 0), tokens.row_splits
    if not layout.token_slots:
        return tokens
    row_splits = splits + tf.range(tf.size(splits)) * len(layout.token_slots)
    rows = row_ids(row_splits)
    begins = tf.gather(splits, rows)
    windows = Windows([begins], [tf.gather(splits, rows + 1) - begins])
    positions = tf.range(tf.size(rows)) - tf.gather(row_splits, rows)
    sources = _sources([tokens], windows, layout, positions)
    names = ("token_ids", "starts", "ends", "word_ids")[: 1 if tokens.starts is None else 4]
    ids, *offsets = (tf.gather(_pool(name, [tokens], layout), sources) for name in names)
    return Tokens(ids, row_splits, *offsets)


def arrange(texts: list[Tokens], layout: Layout, fields: Collection[str]) -> dict[str, tf.Tensor]:
    """The `fields` of one text or a pair, tokenized without the template, as [rows, length]."""
    splits = [ints(tokens.row_splits) for tokens in texts]
    if len(splits) == 2:
        # One pair would otherwise be broadcast over all the texts.
        same = tf.equal(tf.size(splits[0]), tf.size(splits[1]))
        splits[1] = require(splits[1], same, "There must be as many pairs as texts.")
    begins, lengths, samples = cut(
        splits, layout.room, layout.truncation, layout.truncation_side, layout.stride
    )
    windows = Windows(*([tf.expand_dims(v, 1) for v in values] for values in (begins, lengths)))
    used = sum(windows.lengths, len(layout.token_slots))
    length = tf.maximum(tf.reduce_max(used), 0) if layout.length is None else layout.length
    positions = tf.range(length)
    if layout.padding_side == "left":
        positions += used - length
    sources = tf.where(positions < used, _sources(texts, windows, layout, positions), 0)
    sources.set_shape([None, layout.length])

    def field(name: str) -> tf.Tensor:
        if name == "padding_mask":
            return sources > 0
        if name == "sample_index":
            return tf.range(tf.size(used)) if samples is None else samples
        return tf.gather(_pool(name, texts, layout), sources)

    return {name: field(name) for name in FIELDS if name in fields}


def _pool(field: str, texts: Sequence[Tokens], layout: Layout) -> tf.Tensor:
    slots = layout.token_slots
    fixed = [-1 if field in ("word_ids", "sequence_ids") else 0] * (1 + len(slots))
    match field:
        case "token_ids":
            fixed, columns = [layout.pad_id, *(s.id for s in slots)], [t.ids for t in texts]
        case "segment_ids":
            segments = {s.index: s.segment for s in layout.slots if isinstance(s, TextSlot)}
            fixed = [0, *(slot.segment for slot in slots)]
            columns = [tf.fill(tf.shape(t.ids), segments.get(i, 0)) for i, t in enumerate(texts)]
        case "sequence_ids":
            columns = [tf.fill(tf.shape(t.ids), i) for i, t in enumerate(texts)]
        case _:
            columns = [getattr(t, "words" if field == "word_ids" else field) for t in texts]
    return tf.concat([fixed, *columns], 0)


def _sources(
    texts: Sequence[Tokens], windows: Windows, layout: Layout, positions: tf.Tensor
) -> tf.Tensor:
    """Where in the pool each of `positions` in a row comes from; 0 for one before the row."""
    first_text = 1 + len(layout.token_slots)
    text_bases = [first_text, first_text + tf.size(texts[0].ids)]
    sources: Any = 0
    in_row: Any = 0
    next_token, follows_token = 1, False
    for slot in layout.slots:
        if isinstance(slot, TextSlot):
            in_pool = windows.begins[slot.index] + text_bases[slot.index]
            sources = tf.where(positions >= in_row, positions + (in_pool - in_row), sources)
            in_row += windows.lengths[slot.index]
        else:
            if not follows_token:  # neighbours in the template are neighbours in the pool
                sources = tf.where(positions >= in_row, positions + (next_token - in_row), sources)
            next_token += 1
            in_row += 1
        follows_token = isinstance(slot, TokenSlot)
    return sources
