"""Reads the two flatbuffers that tensorflow-text builds for its FastBertTokenizer."""

import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.definition import WordPiece
from kerastok.formats.wire import Cursor

# The field numbers of FastWordpieceTokenizerConfig.
_TRIE, _SUFFIX_ROOT, _MAX_BYTES, _INDICATOR, _UNKNOWN, _UNKNOWN_ID = 0, 3, 4, 5, 6, 7
_INDICATOR_TOKENS, _END_TO_END, _TOKENS, _IS_SUFFIX = 8, 10, 12, 13
# The field numbers of FastBertNormalizerModel.
_MAP_TRIE, _NUL_VALUE, _POOL = 1, 2, 3

_FLAG = 1 << 30  # in a trie's value: a suffix token, or a character that changes
_MAX_TOKEN_BYTES = 256
# Keys share nodes only if they share values, as unknown punctuation and deleted characters do.
_MAX_SHARED_NODES = 300_000


def read_wordpiece(data: bytes) -> tuple[WordPiece, bool]:
    """The model, and whether it splits text into words.

    A buffer built without `support_detokenization` holds only the tokens that can be produced.
    """
    table = _Table(data, "fast_wordpiece_model_buffer")
    indicator, unknown_id = table.string(_INDICATOR), table.number(_UNKNOWN_ID)
    tokens = {unknown_id: table.decode(table.string(_UNKNOWN))}

    def add(key: bytes, value: int) -> None:
        token_id, size = (value & _FLAG - 1) >> 8, (value & 0xFF) + 1
        if token_id == unknown_id:  # also the stand-ins for punctuation that has no token
            return
        token = table.decode(key)
        if len(key) != size + len(indicator) * bool(value & _FLAG):
            raise table.damaged(f"the token {token!r} has the wrong length")
        if tokens.setdefault(token_id, token) != token:
            raise table.damaged(f"two tokens have the id {token_id}")

    trie = _Trie(table, _TRIE, len(indicator) + _MAX_TOKEN_BYTES)
    # The link to the suffix tokens is cut if the indicator holds punctuation.
    for key, value in (*trie.items(0, b""), *trie.items(table.number(_SUFFIX_ROOT), indicator)):
        add(key, value)
    indicator_tokens = table.vector(_INDICATOR_TOKENS, "<u4").tolist()
    if len(indicator_tokens) == 1:
        add(indicator, indicator_tokens[0])
    for token_id, token in enumerate(_listed_tokens(table, indicator)):
        if tokens.setdefault(token_id, token) != token:
            raise table.damaged(f"two tokens have the id {token_id}")
    check_limit("The vocabulary's size", max(tokens) + 1, limits.MAX_VOCABULARY_SIZE)
    vocabulary = tuple(map(tokens.get, range(max(tokens) + 1)))
    model = WordPiece(
        vocabulary, unknown_id, table.decode(indicator), table.number(_MAX_BYTES), "byte"
    )
    return model, bool(table.number(_END_TO_END, "<B"))


def _listed_tokens(table: "_Table", indicator: bytes) -> Iterator[str]:
    start, count = table.extent(_TOKENS, 4)
    is_suffix = table.vector(_IS_SUFFIX, "u1").tolist()
    if len(is_suffix) != count:
        raise table.damaged("its lists of tokens differ in length")
    for index in range(count):
        position = table.follow(start + 4 * index)
        size = table.unpack("<I", position)
        if size > _MAX_TOKEN_BYTES + len(indicator):
            raise table.damaged("a token is too long")
        table.position = position + 4
        yield table.decode(indicator * bool(is_suffix[index]) + table.take(size))


def read_normalizer(data: bytes) -> dict[int, str]:
    """The new text of each code point that changes."""
    table = _Table(data, "fast_bert_normalizer_model_buffer")
    pool = table.string(_POOL)
    changes = {}
    entries = [(b"\0", table.number(_NUL_VALUE)), *_Trie(table, _MAP_TRIE, 4).items(0, b"")]
    for key, value in entries:
        if value & _FLAG:
            start, size = (value & _FLAG - 1) >> 6, value & 63
            character = table.decode(key)
            if len(character) != 1 or (size and start + size > len(pool)):
                raise table.damaged(f"the entry for {character!r} is impossible")
            changes[ord(character)] = table.decode(pool[start : start + size])
    return changes


class _Table(Cursor):
    """A flatbuffer's root table, with every position checked."""

    def __init__(self, data: bytes, kind: str) -> None:
        super().__init__(data, kind)
        check_limit(f"The size of {kind} in bytes", len(data), limits.MAX_FILE_BYTES)
        self._root = self.follow(0)
        self._fields = self._root - self.unpack("<i", self._root)

    def unpack(self, layout: str, position: int) -> int:
        if not 0 <= position <= len(self.data) - struct.calcsize(layout):
            raise self.damaged("it is cut short, or is another kind of data")
        return int(struct.unpack_from(layout, self.data, position)[0])

    def follow(self, position: int) -> int:
        return position + self.unpack("<I", position)

    def _field(self, field: int) -> int | None:
        slot = 4 + 2 * field
        offset = slot < self.unpack("<H", self._fields) and self.unpack("<H", self._fields + slot)
        return self._root + offset if offset else None

    def number(self, field: int, layout: str = "<I") -> int:
        position = self._field(field)
        return 0 if position is None else self.unpack(layout, position)

    def extent(self, field: int, item_size: int) -> tuple[int, int]:
        """Where a vector's items start, and how many there are."""
        position = self._field(field)
        if position is None:
            return 0, 0
        start = self.follow(position)
        count = self.unpack("<I", start)
        if start + 4 + count * item_size > len(self.data):
            raise self.damaged("it is cut short, or is another kind of data")
        return start + 4, count

    def vector(self, field: int, dtype: str) -> NDArray:
        start, count = self.extent(field, np.dtype(dtype).itemsize)
        return np.frombuffer(self.data, dtype, count, start)

    def string(self, field: int) -> bytes:
        return self.vector(field, "u1").tobytes()


class _Trie:
    """A darts-clone double array."""

    def __init__(self, table: _Table, field: int, longest_key: int) -> None:
        self._table, self._longest_key = table, longest_key
        self._units: list[int] = table.vector(field, "<u4").tolist()
        if not self._units or len(self._units) % 256:
            raise table.damaged("its trie is missing, or it is another kind of data")
        self._children = defaultdict(list)
        for node, unit in enumerate(self._units):
            if 0 < (label := unit & 0x800000FF) < 256:
                self._children[node ^ label].append((node, bytes([label])))

    def items(self, root: int, prefix: bytes) -> Iterator[tuple[bytes, int]]:
        """The keys below a node, and their values."""
        units = self._units
        if root >= len(units):
            raise self._table.damaged("its trie points outside itself")
        pending = [(root, prefix)]
        for _ in range(len(units) + _MAX_SHARED_NODES):
            if not pending:
                return
            node, key = pending.pop()
            unit = units[node]
            base = node ^ (unit >> 10 << (unit >> 6 & 8))
            if base >= len(units) or len(key) > self._longest_key:
                break
            if unit & 0x100:
                yield key, units[base] & 0x7FFFFFFF
            pending += [(child, key + label) for child, label in self._children.get(base, ())]
        raise self._table.damaged("its trie has a loop, or points outside itself")
