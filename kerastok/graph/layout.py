"""Lays flat tokens out as dense rows: template, truncation and padding, in TFLite's builtin ops."""

from collections.abc import Collection, Sequence
from typing import Any

import tensorflow as tf

from kerastok.definition import TextSlot, TokenSlot
from kerastok.graph.interface import Tokens
from kerastok.graph.rows import require, row_ids
from kerastok.graph.windows import Windows, cut
from kerastok.kernel.layout import FIELDS, Layout


def group_words(tokens: Tokens, word_splits: tf.Tensor) -> Tokens:
    """Joins rows that each hold one word into the texts that `word_splits` makes of them."""
    row_splits = tf.cast(tokens.row_splits, tf.int32)
    word_splits = tf.cast(word_splits, tf.int32)
    positions = tf.range(word_splits[-1]) - tf.gather(word_splits, row_ids(word_splits))
    return tokens._replace(
        row_splits=tf.gather(tokens.row_splits, word_splits),
        words=tf.gather(positions, row_ids(row_splits)),
    )


def arrange(texts: list[Tokens], layout: Layout, fields: Collection[str]) -> dict[str, tf.Tensor]:
    """The `fields` of one text or a pair, tokenized without the template, as [rows, length].

    Each field is one gather from a pool: the padding, the template's tokens, then each text's.
    """
    windows = _windows(texts, layout)
    sources = _sources(texts, windows, layout)

    def gather(padding: int, template: Sequence[int], values: list[Any]) -> tf.Tensor:
        return tf.gather(tf.concat([[padding, *template], *values], 0), sources)

    slots = layout.token_slots
    zeros, nones = [0] * len(slots), [-1] * len(slots)
    segments = {slot.index: slot.segment for slot in layout.slots if isinstance(slot, TextSlot)}
    makers = {
        "token_ids": lambda: gather(layout.pad_id, [s.id for s in slots], [t.ids for t in texts]),
        "padding_mask": lambda: sources > 0,
        "segment_ids": lambda: gather(
            0,
            [slot.segment for slot in slots],
            [tf.fill(tf.shape(t.ids), segments.get(i, 0)) for i, t in enumerate(texts)],
        ),
        "starts": lambda: gather(0, zeros, [t.starts for t in texts]),
        "ends": lambda: gather(0, zeros, [t.ends for t in texts]),
        "word_ids": lambda: gather(-1, nones, [t.words for t in texts]),
        "sequence_ids": lambda: gather(
            -1, nones, [tf.fill(tf.shape(t.ids), i) for i, t in enumerate(texts)]
        ),
        "sample_index": lambda: (
            tf.range(tf.shape(sources)[0]) if windows.samples is None else windows.samples
        ),
    }
    return {field: makers[field]() for field in FIELDS if field in fields}


def _windows(texts: list[Tokens], layout: Layout) -> Windows:
    builtin = texts[0].row_splits.dtype == tf.int32  # which is to say, they came as `ByteTexts`
    splits = [tf.cast(tokens.row_splits, tf.int32) for tokens in texts]
    if len(splits) == 2:
        # One pair would otherwise be broadcast over all the texts.
        same = tf.equal(tf.size(splits[0]), tf.size(splits[1]))
        splits[1] = require(
            splits[1], same, "There must be as many pairs as texts.", builtin=builtin
        )
    return cut(
        splits,
        layout.room,
        layout.truncation,
        layout.truncation_side,
        layout.stride,
        builtin=builtin,
    )


def _sources(texts: list[Tokens], windows: Windows, layout: Layout) -> tf.Tensor:
    """Where in the pool each position of each row comes from."""
    first_text = 1 + len(layout.token_slots)
    text_bases = [first_text, first_text + tf.size(texts[0].ids)]

    # Each run is a stretch of the pool: where it begins there, and where in the row.
    runs: list[tuple[Any, Any]] = []
    used: Any = 0
    next_token, follows_token = 1, False
    for slot in layout.slots:
        if isinstance(slot, TextSlot):
            runs.append((windows.begins[slot.index][:, None] + text_bases[slot.index], used))
            used += windows.lengths[slot.index][:, None]
        else:
            if not follows_token:
                runs.append((next_token, used))
            next_token += 1
            used += 1
        follows_token = isinstance(slot, TokenSlot)

    length = tf.maximum(tf.reduce_max(used), 0) if layout.length is None else layout.length
    positions = tf.range(length)[None, :]
    if layout.padding_side == "left":
        positions += used - length
    sources: Any = 0
    for in_pool, in_row in runs:
        sources = tf.where(positions >= in_row, positions + (in_pool - in_row), sources)
    sources = tf.where(positions < used, sources, 0)
    sources.set_shape([None, layout.length])
    return sources
