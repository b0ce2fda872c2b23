"""Writes one Parquet file from row groups that were encoded apart.

pyarrow's writer works on one thread, and takes longer than tokenizing does, so it would hold a file
to about two cores. Here each thread encodes its own batch, the tokens with `token_pages` and the
other columns with pyarrow, and `Writer` joins the pages under one footer.
"""

from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.core.ragged import Ragged
from kerastok.dataset import thrift, token_pages

_MAGIC = b"PAR1"

# Field ids of parquet.thrift: FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_NUM_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_PLAIN_SIZE, _GROUP_ROWS = 1, 2, 3
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_PLAIN_SIZE, _DATA_PAGE_OFFSET, _DICTIONARY_PAGE_OFFSET = 6, 9, 11


class RowGroup(NamedTuple):
    rows: int
    pages: list[bytes | memoryview]
    columns: list[thrift.Struct]  # whose offsets count from the first page


def encode(tokens: Ragged, others: pa.Table) -> RowGroup:
    sink = pa.BufferOutputStream()
    pq.write_table(
        others,
        sink,
        len(others),
        compression="zstd",
        write_statistics=[f.name for f in others.schema if not pa.types.is_nested(f.type)],
        write_page_checksum=True,
        write_page_index=False,  # it would hold offsets outside the footer
    )
    other_pages, footer = _split(sink.getvalue())
    [group] = footer[_ROW_GROUPS][1][1]
    pages, column = token_pages.encode(tokens)
    other_columns = [
        _moved(chunk[_CHUNK_METADATA][1], len(pages) - len(_MAGIC))
        for chunk in group[_COLUMNS][1][1]
    ]
    return RowGroup(len(others), [pages, other_pages], [column, *other_columns])


class Writer:
    def __init__(self, sink: pa.NativeFile) -> None:
        self._sink = sink
        self._row_groups: list[bytes] = []
        self._rows = 0
        self.size = sink.write(_MAGIC)

    def append(self, group: RowGroup) -> None:
        columns = [_moved(column, self.size) for column in group.columns]
        chunks = [
            {_CHUNK_OFFSET: (thrift.I64, 0), _CHUNK_METADATA: (thrift.STRUCT, column)}
            for column in columns
        ]
        fields = {
            _COLUMNS: (thrift.LIST, (thrift.STRUCT, chunks)),
            _GROUP_PLAIN_SIZE: (thrift.I64, sum(column[_PLAIN_SIZE][1] for column in columns)),
            _GROUP_ROWS: (thrift.I64, group.rows),
        }
        self._row_groups.append(thrift.encode(fields))
        self._rows += group.rows
        self.size += sum(map(self._sink.write, group.pages))
        self._sink.flush()  # or a slow network would queue the file in memory

    def finish(self, schema: pa.Schema, key_values: dict[str, str]) -> None:
        empty = pa.BufferOutputStream()
        with pq.ParquetWriter(empty, schema) as writer:
            writer.add_key_value_metadata(key_values)
        _, footer = _split(empty.getvalue())
        footer[_NUM_ROWS] = thrift.I64, self._rows
        footer[_ROW_GROUPS] = thrift.LIST, (thrift.STRUCT, self._row_groups)
        data = thrift.encode(footer)
        self.size += self._sink.write(data + len(data).to_bytes(4, "little") + _MAGIC)


def _split(file: pa.Buffer) -> tuple[memoryview, thrift.Struct]:
    data = memoryview(file)
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    return data[len(_MAGIC) : start], thrift.decode(bytes(data[start:-8]))


def _moved(column: thrift.Struct, distance: int) -> thrift.Struct:
    offsets = column.keys() & {_DATA_PAGE_OFFSET, _DICTIONARY_PAGE_OFFSET}
    return column | {field: (thrift.I64, column[field][1] + distance) for field in offsets}
