"""Writes one Parquet file from row groups that were encoded apart.

pyarrow's writer encodes and compresses on one thread, and that is nearly half of a job's work, so
it would hold a file to about two cores. Here each thread has pyarrow encode its batch as a small
file, and `Writer` joins those files' pages under one footer.
"""

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.dataset import thrift

_MAGIC = b"PAR1"

# Field ids of parquet.thrift: FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_NUM_ROWS, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_ROWS, _GROUP_OFFSET, _ORDINAL = 1, 3, 5, 7
_CHUNK_OFFSET, _CHUNK_METADATA = 2, 3
_DATA_PAGE_OFFSET, _DICTIONARY_PAGE_OFFSET = 9, 11


def encode(table: pa.Table) -> pa.Buffer:
    """A part for `Writer.append`."""
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="zstd",
        write_statistics=[f.name for f in table.schema if not pa.types.is_nested(f.type)],
        write_page_checksum=True,
        write_batch_size=1 << 16,
        write_page_index=False,  # it would hold offsets outside the footer
    )
    return sink.getvalue()


class Writer:
    def __init__(self, sink: pa.NativeFile) -> None:
        self._sink = sink
        self._row_groups: list[bytes] = []
        self._rows = 0
        self.size = sink.write(_MAGIC)

    def append(self, part: pa.Buffer) -> None:
        pages, footer = _split(part)
        distance = self.size - len(_MAGIC)
        for group in footer[_ROW_GROUPS][1][1]:
            group.pop(_ORDINAL, None)
            _move(group, distance, _GROUP_OFFSET)
            for chunk in group[_COLUMNS][1][1]:
                _move(chunk, distance, _CHUNK_OFFSET)
                column = chunk[_CHUNK_METADATA][1]
                _move(column, distance, _DATA_PAGE_OFFSET, _DICTIONARY_PAGE_OFFSET)
            self._row_groups.append(thrift.encode(group))
            self._rows += group[_GROUP_ROWS][1]
        self.size += self._sink.write(pages)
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


def _move(struct: thrift.Struct, distance: int, *fields: int) -> None:
    for field in fields:
        kind, offset = struct.get(field, (thrift.I64, 0))
        if offset:  # 0 stands for none
            struct[field] = kind, offset + distance
