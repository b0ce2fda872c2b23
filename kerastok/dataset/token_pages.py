"""The `tokens` column of a row group, as Parquet pages that are quick to write and to read.

Parquet stores a column as a dictionary, and for each value its index there. pyarrow finds an index
by hashing, and packs it into the fewest bits, such as 14. Ids are small numbers, so here a table
gives the index, and it takes whole bytes. That is as valid, zstd makes it a quarter smaller, and
the indices of a page are a plain array.

The names and numbers below are those of parquet.thrift.
"""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.core.ragged import Ragged
from kerastok.dataset import thrift
from kerastok.dataset.thrift import BINARY, I32, I64, LIST, STRUCT
from kerastok.kernel.binding import distinct, look_up

PAGE_IDS = 1 << 21
# In a column's own metadata, which no rewriting of a file keeps. For each page it holds
# [start, end, size once decompressed, checksum, number of values].
_KEY = b"kerastok.pages"
_INT64, _ZSTD = 2, 6
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
_PRESENT = 3  # the definition level of an id in a list, where neither is null


@dataclass(frozen=True)
class StoredIds:
    """Ids that are looked up only where they are to go, which saves a copy and half the memory."""

    indices: np.ndarray  # or with no dictionary, the ids themselves
    dictionary: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, part: slice) -> "StoredIds":
        return StoredIds(self.indices[part], self.dictionary)

    def insert(self, places: np.ndarray, id: int) -> "StoredIds":
        if self.dictionary is None:
            return StoredIds(np.insert(self.indices, places, id))
        dictionary = np.append(self.dictionary, np.int32(id))
        indices = self.indices.astype(_index_type(len(dictionary)), copy=False)
        return StoredIds(np.insert(indices, places, len(dictionary) - 1), dictionary)

    def copy_to(self, out: np.ndarray) -> None:
        if self.dictionary is None:
            out[:] = self.indices
        else:
            look_up(self.dictionary, self.indices, out)


def encode(documents: Ragged) -> tuple[bytes, thrift.Struct]:
    """The pages of documents that each have ids, and their ColumnMetaData, with offsets from 0."""
    pieces: list[Any] = []
    pages: list[list[int]] = []
    end = plain_size = 0
    for kind, count, plain in _plain_pages(documents):
        data = pa.compress(plain, "zstd")
        checksum = zlib.crc32(data)
        header = _page_header(kind, count, len(plain), len(data), checksum)
        pieces += header, data
        end, plain_size = end + len(header) + len(data), plain_size + len(header) + len(plain)
        pages.append([end - len(data), end, len(plain), checksum, count])
    note = {1: (BINARY, _KEY), 2: (BINARY, json.dumps(pages, separators=(",", ":")).encode())}
    return b"".join(pieces), {
        1: (I32, _INT64),  # type
        2: (LIST, (I32, [_PLAIN, _RLE, _RLE_DICTIONARY])),  # encodings
        3: (LIST, (BINARY, [b"tokens", b"list", b"element"])),  # path_in_schema
        4: (I32, _ZSTD),  # codec
        5: (I64, len(documents.values)),  # num_values
        6: (I64, plain_size),  # total_uncompressed_size
        7: (I64, end),  # total_compressed_size
        8: (LIST, (STRUCT, [note])),  # key_value_metadata
        9: (I64, pages[0][1]),  # data_page_offset
        11: (I64, 0),  # dictionary_page_offset
    }


def decode(file: pa.NativeFile, column: pq.ColumnChunkMetaData) -> StoredIds | None:
    """A column's ids, end to end. None unless `encode` wrote it."""
    if _KEY not in (column.metadata or {}):
        return None
    chunk = memoryview(file.read_at(column.total_compressed_size, column.dictionary_page_offset))
    pages = []
    for start, end, size, checksum, count in json.loads(column.metadata[_KEY]):
        if zlib.crc32(chunk[start:end]) != checksum:
            raise OSError("a page's checksum is wrong, so it is damaged")
        pages.append((pa.decompress(chunk[start:end], size, "zstd"), count))
    dictionary = np.frombuffer(pages[0][0], "<i8").astype(np.int32)
    kind = _index_type(len(dictionary))
    parts = [
        np.frombuffer(page, kind, count, len(page) - _in_eights(count) * kind.itemsize)
        for page, count in pages[1:]
    ]
    return StoredIds(parts[0] if len(parts) == 1 else np.concatenate(parts), dictionary)


def _plain_pages(documents: Ragged) -> Iterator[tuple[int, int, bytes]]:
    """Each page's type, number of values and content."""
    dictionary, indices = distinct(documents.values)
    indices = indices.astype(_index_type(len(dictionary)), copy=False)
    yield _DICTIONARY_PAGE, len(dictionary), dictionary.astype("<i8").tobytes()
    firsts = documents.row_splits[:-1]
    for start in range(0, len(indices), PAGE_IDS):
        page = indices[start : start + PAGE_IDS]
        count, padded = len(page), _in_eights(len(page))
        # The repetition level is 0 at a document's first id, and 1 at the others.
        here = firsts[firsts.searchsorted(start) : firsts.searchsorted(start + count)] - start
        lengths = np.diff(np.c_[here, here + 1].ravel(), prepend=0, append=count)
        repetition = _levels(lengths, 1 - np.arange(len(lengths)) % 2)
        definition = _levels(np.array([count]), np.array([_PRESENT]))
        # The bits of an index, and the head of one packed run, which counts its groups of eight.
        head = bytes([8 * page.itemsize]) + thrift.varint(padded // 8 << 1 | 1)
        padding = bytes((padded - count) * page.itemsize)
        yield _DATA_PAGE, count, b"".join([repetition, definition, head, page.data, padding])


def _index_type(dictionary_size: int) -> np.dtype:
    return np.min_scalar_type(dictionary_size - 1).newbyteorder("<")


def _in_eights(count: int) -> int:
    return -(-count // 8) * 8


def _levels(lengths: np.ndarray, levels: np.ndarray) -> bytes:
    """Their size in bytes, and then for each run twice its length as a varint, and its level.

    >>> _levels(np.array([0, 1, 200]), np.array([1, 0, 1])).hex(" ")
    '05 00 00 00 02 00 90 03 01'
    """
    rest = 2 * lengths[:, None] >> [0, 7, 14, 21]
    cells = np.c_[rest & 127 | (rest > 127) << 7, levels]
    runs = cells[np.c_[rest, lengths] > 0].astype(np.uint8).tobytes()
    return len(runs).to_bytes(4, "little") + runs


def _page_header(kind: int, count: int, plain_size: int, size: int, checksum: int) -> bytes:
    def numbers(*values: int) -> thrift.Struct:
        return {field: (I32, value) for field, value in enumerate(values, 1)}

    header = numbers(kind, plain_size, size, checksum - (checksum >> 31 << 32))  # it is signed
    if kind == _DICTIONARY_PAGE:
        header[7] = STRUCT, numbers(count, _PLAIN)  # dictionary_page_header
    else:
        header[5] = STRUCT, numbers(count, _RLE_DICTIONARY, _RLE, _RLE)  # data_page_header
    return thrift.encode(header)
