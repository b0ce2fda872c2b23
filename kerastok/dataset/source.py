"""Reads columns of a Parquet file in batches of bounded size."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.dataset.parquet import without_arrow_schema

BATCH_BYTES = 4 << 20
# pyarrow counts a batch in rows, and rows can be of any size, so ask for few at a time.
_MAX_ROWS = 256


def batches(
    file: pa.NativeFile, columns: Sequence[str], row_groups: Sequence[int] | None = None
) -> Iterator[pa.Table]:
    """Tables of about BATCH_BYTES, however large the row groups are.

    Where they end depends on the file alone. Dictionary columns come as plain ones: pyarrow
    would otherwise copy the whole dictionary for every few rows.
    """
    described = pq.ParquetFile(file)
    metadata = described.metadata
    if any("dictionary<" in str(described.schema_arrow.field(c).type) for c in columns):
        metadata = without_arrow_schema(metadata)
    reader = pq.ParquetFile(
        file,
        metadata=metadata,
        pre_buffer=False,
        buffer_size=BATCH_BYTES,
        page_checksum_verification=True,
    )
    held, size = [], 0
    for group in range(metadata.num_row_groups) if row_groups is None else row_groups:
        info = metadata.row_group(group)
        rows = min(_MAX_ROWS, 1 + info.num_rows * (BATCH_BYTES // 4) // (info.total_byte_size + 1))
        for batch in reader.iter_batches(rows, [group], list(columns), use_threads=False):
            held.append(batch)
            size += batch.get_total_buffer_size()
            if size >= BATCH_BYTES:
                yield pa.Table.from_batches(held)
                held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type that Parquet stores like `kind`, and that Arrow can filter."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind
