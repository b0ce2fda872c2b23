"""From ids back to bytes."""

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import ByteRepair, DecodeTables, IdFlag, Strings
from kerastok.graph.interface import ByteTexts
from kerastok.graph.portable import utf8
from kerastok.graph.portable.arrays import (
    count_before,
    count_through,
    expand,
    following,
    indices,
    ints,
    keep,
    last_where,
    positions,
    tally,
)
from kerastok.graph.portable.constants import Table, has_flag
from kerastok.graph.portable.failures import require_tokens
from kerastok.graph.portable.text import SEPARATOR


class Decoder:
    """Its entries are the ids' texts, a separator, U+FFFD, and then the texts at the edge."""

    def __init__(self, decode: DecodeTables) -> None:
        self._tables = decode
        self._count = self._separator = len(decode.flags)
        self._replacement, self._first_edge = self._count + 1, self._count + 2
        edge_texts = decode.edge_texts.to_list() if decode.edge_texts else []
        texts = [*decode.texts.to_list(), b" ", "\ufffd".encode()]
        # An edge text is mostly the end of the usual one, and then needs no bytes of its own.
        shared = [text.endswith(edge) for text, edge in zip(texts, edge_texts, strict=False)]
        own = [b"" if is_end else edge for is_end, edge in zip(shared, edge_texts, strict=True)]
        strings = Strings.of(texts + own)
        ends = strings.bounds[1:].copy()
        ends[self._first_edge :] = np.where(shared, ends[: len(own)], ends[self._first_edge :])
        sizes = np.array([len(text) for text in texts + edge_texts])
        self._data, self._starts, self._sizes = map(Table, (strings.data, ends - sizes, sizes))
        self._flags = Table(np.append(decode.flags, [0, IdFlag.UNUSED]))

    def __call__(
        self, ids: tf.Tensor, row_splits: tf.Tensor, *, skip_special_tokens: bool
    ) -> ByteTexts:
        entries = self._known(ids, skip_special_tokens)
        # Separators are the only values from SEPARATOR up, once ids are negated.
        entries = utf8.separated(-entries, row_splits)
        entries = tf.where(entries < SEPARATOR, -entries, self._separator)
        if skip_special_tokens:
            flags = self._flags(entries)
            skipped = has_flag(flags, IdFlag.SPECIAL) | has_flag(flags, IdFlag.UNUSED)
            (entries,) = keep(~skipped, entries)
        flags, separates = self._flags(entries), tf.equal(entries, self._separator)

        written = entries
        if self._tables.edge_texts:
            at_edge = self._at_edge(flags, separates) & ~separates
            written = tf.where(at_edge, entries + self._first_edge, entries)
        if np.any(self._tables.flags & IdFlag.BYTE):
            written = tf.where(self._bad_bytes(entries, flags), self._replacement, written)

        sources, nth = expand(self._sizes(written))
        units = self._data(tf.gather(self._starts(written), sources) + nth)
        units = tf.where(tf.gather(separates, sources), SEPARATOR, units)
        units, _ = utf8.encode(utf8.decode(units)[0])
        separators = indices(units >= SEPARATOR)
        data = tf.cast(keep(units < SEPARATOR, units)[0], tf.uint8)
        return ByteTexts(data, separators - positions(separators))

    def _known(self, ids: tf.Tensor, skips: bool) -> tf.Tensor:
        """The ids as int32. One that has no token is an error, or with `skips` an UNUSED entry."""
        entries = ints(tf.where((ids >= 0) & (ids < self._count), ids, self._replacement))
        if skips:
            return entries
        bad = has_flag(self._flags(entries), IdFlag.UNUSED)
        return require_tokens(entries, ids, bad, self._count)

    def _at_edge(self, flags: tf.Tensor, separates: tf.Tensor) -> tf.Tensor:
        if self._tables.edge_is_last:
            return following(separates, True)
        opaque = count_before(~has_flag(flags, IdFlag.TRANSPARENT))
        return tf.equal(opaque, tf.gather(opaque, last_where(separates)) + 1)

    def _bad_bytes(self, entries: tf.Tensor, flags: tf.Tensor) -> tf.Tensor:
        is_byte = has_flag(flags, IdFlag.BYTE)
        units = self._data(self._starts(tf.where(is_byte, entries, self._separator)))
        begins, whole, _ = utf8.scan(units)
        bad = ~tf.gather(whole, last_where(begins))
        if self._tables.byte_repair == ByteRepair.EACH_BYTE:
            return bad
        runs = count_through(~is_byte)
        return is_byte & (tf.gather(tally(keep(bad, runs)[0], tf.size(runs) + 1), runs) > 0)
