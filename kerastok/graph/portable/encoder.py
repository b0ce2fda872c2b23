"""From bytes to ids and offsets: the steps and the model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.compile import tables
from kerastok.graph.interface import ByteTexts, Tokens, Unit
from kerastok.graph.portable import added_tokens, marks, rewrite, steps, utf8
from kerastok.graph.portable.arrays import (
    count_through,
    indices,
    ints,
    keep,
    last_where,
    positions,
    previous,
    run_begins,
)
from kerastok.graph.portable.bpe import BytePair
from kerastok.graph.portable.constants import Table
from kerastok.graph.portable.text import SEPARATOR_ID, Found, Model, Step, Text, text_bounds
from kerastok.graph.portable.unigram import Unigram
from kerastok.graph.portable.wordpiece import WordPiece

_STEPS: dict[type, Callable[[Any], Step]] = {
    tables.MatchTokens: added_tokens.MatchTokens,
    tables.MapCharacters: steps.MapCharacters,
    tables.ReorderMarks: marks.ReorderMarks,
    tables.Compose: marks.Compose,
    tables.ReplaceMatches: steps.ReplaceMatches,
    tables.PrependText: steps.PrependText,
    tables.Rewrite: rewrite.Rewrite,
    tables.SpellBytes: steps.SpellBytes,
    tables.TileSpans: steps.TileSpans,
    tables.SplitPieces: steps.SplitPieces,
}
_MODELS: dict[type, Callable[[Any], Model]] = {
    tables.WordPieceTables: WordPiece,
    tables.BytePairTables: BytePair,
    tables.UnigramTables: Unigram,
}


class Encoder:
    def __init__(self, encode: tables.EncodeTables) -> None:
        self._tables = encode
        self._steps = [_STEPS[type(step)](step) for step in encode.steps]
        self._model = _MODELS[type(encode.model)](encode.model)
        self._needs_starts = any(
            isinstance(step, tables.PrependText) and step.first_only for step in encode.steps
        )
        if encode.trim:
            padding = np.zeros(-SEPARATOR_ID, np.int32)
            self._lefts = Table(np.append(padding, encode.trim.lefts))
            self._rights = Table(np.append(padding, encode.trim.rights))

    def __call__(self, texts: ByteTexts, *, unit: Unit | None, for_tflite: bool) -> Tokens:
        source, byte_positions = utf8.decode(utf8.separated(*texts))
        text = self._first_text(source, offsets=unit is not None)
        for step in self._steps:
            text = step(text, source)
        model = self._model
        found = (
            model(text) if for_tflite or not isinstance(model, Unigram) else model.in_floats(text)
        )

        columns = [found.ids]
        if unit:
            starts, ends, origins = self._spans(text, found, source)
            if unit == "byte":
                starts, ends, origins = (
                    tf.gather(byte_positions, at) for at in (starts, ends, origins)
                )
            words = tf.gather(count_through(run_begins(text.pieces)), found.firsts)
            words -= tf.gather(words, last_where(tf.equal(found.ids, SEPARATOR_ID))) + 1
            columns += [starts - origins, ends - origins, words]
        single = texts.row_splits.shape[0] == 2
        row_splits, (ids, *offsets) = _into_rows(columns, single)
        return Tokens(ids, row_splits, *offsets)

    def _first_text(self, source: tf.Tensor, offsets: bool) -> Text:
        spans = {}
        if offsets or self._needs_starts:
            spans["starts"] = positions(source)
        if offsets:
            spans["ends"] = spans["starts"] + 1
        if offsets and self._tables.trim:
            spans["before"] = spans["after"] = tf.zeros_like(source)
        separates = ints(source >= tables.CODE_POINTS)
        return Text(source, tf.cumsum(separates) * 2 - separates, spans)

    def _spans(
        self, text: Text, found: Found, source: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The source positions of each token's start and end, and of its text's start."""
        separates = tf.equal(found.ids, SEPARATOR_ID)
        starts = tf.gather(text.spans["starts"], found.firsts)
        ends = tf.gather(text.spans["ends"], found.lasts)
        origins, _ = text_bounds(source, starts)
        if trim := self._tables.trim:
            entries = found.ids - SEPARATOR_ID
            left = self._lefts(entries) + tf.gather(text.spans["before"], found.firsts)
            right = self._rights(entries) + tf.gather(text.spans["after"], found.firsts)
            if trim.keeps_prefix:
                first = previous(separates, True) | tf.equal(starts, origins)
                left = tf.where(first & tf.equal(left, 1), 0, left)
            starts = tf.minimum(starts + left, ends)
            ends = tf.where(ends - origins >= right, tf.maximum(ends - right, starts), ends)
        starts, ends, origins = (tf.where(separates, 0, at) for at in (starts, ends, origins))
        return starts, ends, origins


def _into_rows(columns: list[tf.Tensor], single: bool) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Takes the separators out. Returns the row splits and the columns."""
    if single:
        columns = [column[1:-1] for column in columns]
        return tf.stack([0, tf.size(columns[0])]), columns
    separates = tf.equal(columns[0], SEPARATOR_ID)
    separators = indices(separates)
    return separators - positions(separators), list(keep(~separates, *columns))
