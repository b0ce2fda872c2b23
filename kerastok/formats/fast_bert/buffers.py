"""Reads the two flatbuffers that tensorflow-text builds for its FastBertTokenizer."""

import contextlib
import struct
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table
from numpy.typing import NDArray

from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.definition import WordPiece
from kerastok.errors import TokenizerError
from kerastok.formats.files import damaged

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
    return model, bool(table.number(_END_TO_END, number_types.BoolFlags))


def _listed_tokens(table: "_Table", indicator: bytes) -> Iterator[str]:
    is_suffix = table.vector(_IS_SUFFIX, "u1").tolist()
    if len(is_suffix) != len(table.vector(_TOKENS, "<u4")):
        raise table.damaged("its lists of tokens differ in length")
    for index, suffix in enumerate(is_suffix):
        token = table.listed_string(_TOKENS, index)
        if len(token) > _MAX_TOKEN_BYTES + len(indicator):
            raise table.damaged("a token is too long")
        yield table.decode(indicator * bool(suffix) + token)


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


class _Table:
    """A flatbuffer's root table. The library doesn't verify, so a bad position fails on reading."""

    def __init__(self, data: bytes, kind: str) -> None:
        check_limit(f"The size of {kind} in bytes", len(data), limits.MAX_FILE_BYTES)
        self._kind = kind
        self._table = Table(data, int.from_bytes(data[:4], "little"))

    def damaged(self, cause: str) -> TokenizerError:
        return damaged(self._kind, cause)

    @contextlib.contextmanager
    def _field(self, field: int) -> Iterator[int]:
        """The field's offset in the table, or 0 if it is absent."""
        try:
            yield self._table.Offset(4 + 2 * field)
        except (struct.error, TypeError, ValueError):
            raise self.damaged("it is cut short, or is another kind of data") from None

    def number(self, field: int, flags: type = number_types.Uint32Flags) -> int:
        with self._field(field) as offset:
            return offset and self._table.Get(flags, self._table.Pos + offset)

    def vector(self, field: int, dtype: str) -> NDArray:
        with self._field(field) as offset:
            table = self._table
            count, start = (table.VectorLen(offset), table.Vector(offset)) if offset else (0, 0)
            return np.frombuffer(table.Bytes, dtype, count, start)

    def string(self, field: int) -> bytes:
        return self.vector(field, "u1").tobytes()

    def listed_string(self, field: int, index: int) -> bytes:
        with self._field(field) as offset:
            return self._table.String(self._table.Vector(offset) + 4 * index)

    def decode(self, data: bytes) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError:
            raise self.damaged(f"the text {data[:40]!r} is not UTF-8") from None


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
