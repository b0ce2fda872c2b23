"""Lays flat tokens out as rows: the template around them, truncation and padding.

A field is one gather from a pool, which holds the padding, the template's tokens and then each
text's. With the pool [PAD, CLS, SEP, a, b], the row "CLS a b SEP PAD" gathers [1, 3, 4, 2, 0].
"""

import itertools
from collections.abc import Collection
from typing import Any

import tensorflow as tf

from kerastok.definition import Slot, TextSlot, TokenSlot
from kerastok.graph.interface import Tokens
from kerastok.graph.portable.arrays import (
    differences,
    expand,
    ints,
    is_one_row,
    positions,
    row_ids,
    splits_of_one,
)
from kerastok.graph.portable.windows import Windows, cut
from kerastok.kernel.layout import Layout

_COLUMNS = {"token_ids": "ids", "starts": "starts", "ends": "ends", "word_ids": "words"}


def group_words(tokens: Tokens, word_splits: tf.Tensor) -> Tokens:
    """Joins rows that each hold one word into the texts that `word_splits` makes of them."""
    _, numbers = expand(differences(word_splits))
    return tokens._replace(
        row_splits=tf.gather(tokens.row_splits, word_splits),
        words=tf.gather(numbers, row_ids(tokens.row_splits)),
    )


def with_template(tokens: Tokens, slots: tuple[Slot, ...]) -> Tokens:
    """Ragged rows with the template's tokens around each text's."""
    layout, splits = Layout(slots, None, 0), tokens.row_splits
    if not layout.token_slots:
        return tokens
    fields = list(_COLUMNS)[: 1 if tokens.starts is None else None]
    if is_one_row(splits):
        parts = (
            (_around_text(field, layout), getattr(tokens, _COLUMNS[field])) for field in fields
        )
        ids, *offsets = (tf.concat([before, text, after], 0) for (before, after), text in parts)
        return Tokens(ids, splits_of_one(ids), *offsets)
    pools = [_pool(field, tokens, [splits], layout) for field in fields]
    row_splits = splits + positions(splits) * len(layout.token_slots)
    rows = row_ids(row_splits)
    windows = Windows([tf.gather(splits, rows)], [tf.gather(differences(splits), rows)])
    sources = _sources(windows, layout, positions(rows) - tf.gather(row_splits, rows))
    ids, *offsets = (tf.gather(pool, sources) for pool in pools)
    return Tokens(ids, row_splits, *offsets)


def arrange(
    tokens: Tokens,
    layout: Layout,
    fields: Collection[str],
    for_tflite: bool,
    first_pair: tf.Tensor | None = None,
) -> dict[str, tf.Tensor]:
    """The `fields` as [rows, length]. From the row `first_pair` on, the tokens are the pairs'."""
    splits = [tokens.row_splits]
    if first_pair is not None:
        splits = [splits[0][: first_pair + 1], splits[0][first_pair:]]
    begins, lengths, samples = cut(
        splits, layout.room, layout.truncation, layout.truncation_side, layout.stride
    )
    windows = Windows(*([tf.expand_dims(v, 1) for v in values] for values in (begins, lengths)))
    used = sum(windows.lengths, len(layout.token_slots))
    length = tf.maximum(tf.reduce_max(used), 0) if layout.length is None else layout.length
    places = tf.range(length)
    if layout.padding_side == "left":
        places += used - length
        is_used = places >= 0
    else:
        is_used = places < used
    is_used.set_shape([None, layout.length])
    sources = _sources(windows, layout, places) * ints(is_used)
    on_the_right = layout.truncation_side == layout.padding_side == "right"
    has_room = layout.room is not None and layout.room > 0
    is_simple = on_the_right and has_room and samples is None and first_pair is None

    def field(name: str) -> tf.Tensor:
        if name == "padding_mask":
            return is_used
        if name == "sample_index":
            return positions(used) if samples is None else samples
        if name == "token_ids" and is_simple and not for_tflite:
            return _padded_ids(tokens, layout, lengths[0])
        # In TensorFlow, this takes half the time of `gather`.
        return tf.gather_nd(_pool(name, tokens, splits, layout), tf.expand_dims(sources, 2))

    return {name: field(name) for name in fields}


def _padded_ids(tokens: Tokens, layout: Layout, lengths: tf.Tensor) -> tf.Tensor:
    """TensorFlow has an op that cuts and pads on the right, several times as fast as a gather."""
    before, after = _around_text("token_ids", layout)
    texts = tf.raw_ops.RaggedTensorToTensor(
        shape=[-1, layout.room],
        values=tokens.ids,
        default_value=ints(layout.pad_id),
        row_partition_tensors=[tokens.row_splits],
        row_partition_types=["ROW_SPLITS"],
    )

    def column(id: int) -> tf.Tensor:
        return tf.fill([tf.size(lengths), 1], ints(id))

    rows = tf.concat([*map(column, before), texts, *[column(layout.pad_id)] * len(after)], 1)
    for place, id in enumerate(after, len(before)):
        rows += tf.one_hot(lengths + place, ints(layout.length), ints(id - layout.pad_id), 0)
    rows.set_shape([None, layout.length])
    return rows


def _around_text(field: str, layout: Layout) -> tuple[list[int], list[int]]:
    """The field's values for the template's tokens before its one text, and after it."""
    before = 1 + next(n for n, slot in enumerate(layout.slots) if isinstance(slot, TextSlot))
    values = _fixed(field, layout)
    return values[1:before], values[before:]


def _pool(field: str, tokens: Tokens, splits: list[tf.Tensor], layout: Layout) -> tf.Tensor:
    if field in _COLUMNS:
        return tf.concat([_fixed(field, layout), getattr(tokens, _COLUMNS[field])], 0)
    by_side = [0, 1]
    if field == "segment_ids":
        segments = {s.index: s.segment for s in layout.slots if isinstance(s, TextSlot)}
        by_side = [segments[0], segments.get(1, 0)]
    column = tf.where(positions(tokens.ids) < splits[0][-1], *by_side)
    return tf.concat([_fixed(field, layout), column], 0)


def _fixed(field: str, layout: Layout) -> list[int]:
    """The field's values for the padding and for the template's tokens."""
    slots = layout.token_slots
    if field == "token_ids":
        return [layout.pad_id, *(slot.id for slot in slots)]
    if field == "segment_ids":
        return [0, *(slot.segment for slot in slots)]
    return [-1 if field in ("word_ids", "sequence_ids") else 0] * (1 + len(slots))


def _sources(windows: Windows, layout: Layout, places: tf.Tensor) -> tf.Tensor:
    """Where in the pool each of the `places` in a row comes from.

    Sources lie at one distance from their places until the next part of the row begins.
    """
    parts: list[tuple[Any, Any]] = []  # where each begins, and its distance
    in_row: Any = 0
    next_token, follows_token = 1, False
    for slot in layout.slots:
        if isinstance(slot, TextSlot):
            parts.append(
                (in_row, windows.begins[slot.index] + (1 + len(layout.token_slots) - in_row))
            )
            in_row += windows.lengths[slot.index]
        else:
            if not follows_token:  # neighbours in the template are neighbours in the pool
                parts.append((in_row, next_token - in_row))
            next_token += 1
            in_row += 1
        follows_token = isinstance(slot, TokenSlot)
    sources = places + parts[0][1]
    for (_, before), (begin, distance) in itertools.pairwise(parts):
        sources += ints(places >= begin) * (distance - before)
    return sources
