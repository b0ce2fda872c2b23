"""Reads documents from Parquet and JSON Lines files, in batches of bounded size."""

import codecs
import io
import json
import re
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from kerastok.core.inputs import well_formed

BATCH_BYTES = 2 << 20
# pyarrow counts a batch in rows, and rows can be of any size, so ask for few at a time.
_MAX_ROWS = 256
_SAMPLE_LINES = 100
_PARQUET_NAME = re.compile(r"\.(parquet|parq|pq)(\.(gz|gzip|snappy|zstd?|lz4|br|brotli))?$", re.I)
_JSON_NAME = re.compile(r"\.(jsonl|ndjson|json)(\.(gz|gzip|zstd?))?$", re.I)
_CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd"}
_TEXT, _TEXTS = pa.large_string(), pa.list_(pa.large_string())


class Batch(NamedTuple):
    table: pa.Table
    share: float  # of the file, that has been read


class Source(Protocol):
    """An open input."""

    is_empty: bool
    schema: pa.Schema

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]: ...


def ending(name: str) -> str:
    """The end of a name that tells its format.

    >>> ending("a.snappy.parquet"), ending("b.jsonl.zst"), ending("000000_0")
    ('.parquet', '.jsonl.zst', '')
    """
    found = _PARQUET_NAME.search(name) or _JSON_NAME.search(name)
    return found[0] if found else ""


def starts_as_parquet(file: pa.NativeFile) -> bool:
    return file.size() >= 4 and file.read_at(4, 0) in (b"PAR1", b"PARE")


def open_source(name: str, file: pa.NativeFile, id_column: str, content_column: str) -> Source:
    if _PARQUET_NAME.search(name) or starts_as_parquet(file):
        return Parquet(file)
    return JsonLines(name, file, id_column, content_column)


class Parquet:
    def __init__(self, file: pa.NativeFile) -> None:
        described = pq.ParquetFile(file)
        self._file, self._metadata = file, described.metadata
        self.is_empty, self.schema = self._metadata.num_rows == 0, described.schema_arrow

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Tables of about BATCH_BYTES, however large the row groups are.

        Where they end depends on the file alone. Dictionary columns come as plain ones: pyarrow
        would otherwise copy the whole dictionary for every few rows.
        """
        metadata = self._metadata
        if any("dictionary<" in str(self.schema.field(name).type) for name in columns):
            metadata = _without_arrow_types(metadata)
        reader = parquet_reader(self._file, metadata)
        held, size, done = [], 0, 0
        for group in range(metadata.num_row_groups):
            info = metadata.row_group(group)
            rows = 1 + info.num_rows * (BATCH_BYTES // 4) // (info.total_byte_size + 1)
            for batch in reader.iter_batches(
                min(rows, _MAX_ROWS), [group], list(columns), use_threads=False
            ):
                held.append(batch)
                size, done = size + batch.get_total_buffer_size(), done + len(batch)
                if size >= BATCH_BYTES:
                    yield Batch(pa.Table.from_batches(held), done / metadata.num_rows)
                    held, size = [], 0
        if done != metadata.num_rows:
            raise OSError("it holds fewer rows than its footer says")
        if held:
            yield Batch(pa.Table.from_batches(held), 1)


def parquet_reader(file: pa.NativeFile, metadata: pq.FileMetaData) -> pq.ParquetFile:
    """Reads a column a buffer at a time, and checks its pages."""
    return pq.ParquetFile(
        file,
        metadata=metadata,
        pre_buffer=False,
        buffer_size=BATCH_BYTES,
        page_checksum_verification=True,
    )


def _without_arrow_types(metadata: pq.FileMetaData) -> pq.FileMetaData:
    """pyarrow can't be told to ignore the types that it stored, so their key gets another name."""
    sink = pa.BufferOutputStream()
    metadata.write_metadata_file(sink)
    footer = sink.getvalue().to_pybytes().replace(b"ARROW:schema", b"ARROW:unused")
    return pq.read_metadata(pa.BufferReader(footer))


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type that Parquet stores like `kind`, and that Arrow can filter."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind


class _Cursor(io.RawIOBase):
    """Reads a file from its start and leaves the file's own position alone, for other threads."""

    def __init__(self, file: pa.NativeFile) -> None:
        self._file, self.position = file, 0

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        size = min(size, self._file.size() - self.position)
        data = self._file.read_at(size, self.position) if size else b""
        self.position += len(data)
        return data


class JsonLines:
    """A JSON object on each line. The first lines tell which columns there are, and their types."""

    def __init__(self, name: str, file: pa.NativeFile, id_column: str, content_column: str) -> None:
        self._file, self._id_column = file, id_column
        self._codec = _CODECS.get(name.rpartition(".")[2].lower())
        columns: dict[str, list[Any]] = {}
        records = (
            record for block in self._blocks(_Cursor(file)) for _, record in _records(*block)
        )
        for count, record in enumerate(records, 1):
            for key, value in record.items():
                values = columns.setdefault(well_formed(key), [])
                values += [] if value is None else [value]
            # A long run of lines with no text may come before the first that has one.
            if count >= _SAMPLE_LINES * (1 if columns.get(content_column) else 100):
                break
        types = dict.fromkeys(columns, _TEXT)
        if columns.get(id_column) and all(map(_is_int64, columns[id_column])):
            types[id_column] = pa.int64()
        if any(isinstance(value, list) for value in columns.get(content_column, [])):
            types[content_column] = _TEXTS
        self.is_empty, self.schema = not columns, pa.schema(types)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        schema = pa.schema(map(self.schema.field, columns))
        options = pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        cursor = _Cursor(self._file)
        for first_line, data in self._blocks(cursor):
            whole = pa.json.ReadOptions(use_threads=False, block_size=min(len(data), 2**31 - 1))
            try:
                table = pa.json.read_json(pa.BufferReader(data), whole, options)
            except pa.ArrowInvalid:
                table = self._read_by_line(first_line, data, schema)
            if len(table):
                yield Batch(table, cursor.position / self._file.size())

    def _blocks(self, cursor: _Cursor) -> Iterator[tuple[int, bytes]]:
        """Runs of whole lines, each with the number of its first."""
        text = pa.input_stream(cursor, self._codec, buffer_size=BATCH_BYTES)
        line, held = 1, list[bytes]()
        while data := text.read(BATCH_BYTES):
            end = data.rfind(b"\n") + 1
            if end:
                yield line, b"".join([*held, memoryview(data)[:end]])
                line, held = line + data.count(b"\n"), []
            held.append(data[end:])
        if rest := b"".join(held):
            yield line, rest

    def _read_by_line(self, first_line: int, data: bytes, schema: pa.Schema) -> pa.Table:
        """Names the broken line, which pyarrow doesn't.

        There may be none: pyarrow also refuses NaN, lone surrogates and lines of over 1 MB.
        """
        rows = [
            {field.name: self._cell(line, field, record.get(field.name)) for field in schema}
            for line, record in _records(first_line, data)
        ]
        return pa.Table.from_pylist(rows, schema)

    def _cell(self, line: int, field: pa.Field, value: Any) -> Any:
        if value is None or (field.type == pa.int64() and _is_int64(value)):
            return value
        if field.type == _TEXT and isinstance(value, str):
            return well_formed(value)
        if field.type == _TEXT and field.name == self._id_column:
            return json.dumps(value)
        is_list = field.type == _TEXTS and isinstance(value, list)
        if is_list and all(isinstance(item, str | None) for item in value):
            return [item and well_formed(item) for item in value]
        wanted = {_TEXT: "a string", _TEXTS: "a list of strings"}.get(field.type, "an integer")
        raise ValueError(
            f"line {line} has {reprlib.repr(value)} as its {field.name!r}, which must be {wanted} "
            "in this file"
        )


def holds_json_lines(file: pa.NativeFile, content_column: str) -> bool:
    """Tells a .json file of records from one of settings, which holds one value."""
    start = _Cursor(file).read(BATCH_BYTES)
    try:
        _, first = next(_records(1, start), (1, {}))
    except ValueError:  # perhaps only because the first line is longer than this
        return len(start) == BATCH_BYTES and b"\n" not in start and start.startswith(b"{")
    return content_column in first or b"\n" in start.strip()


def _records(first_line: int, data: bytes) -> Iterator[tuple[int, dict[str, Any]]]:
    r"""
    >>> list(_records(7, b'{"a": 1}\r\n\r\n{}'))
    [(7, {'a': 1}), (9, {})]
    """
    for line, text in enumerate(data.split(b"\n"), first_line):
        if not (text := text.removeprefix(codecs.BOM_UTF8)).strip():
            continue
        try:
            record = json.loads(text.decode())
        except UnicodeDecodeError:
            raise ValueError(f"line {line} is not UTF-8 text; save the file as that") from None
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {line} is not a JSON object: {error.msg.removesuffix(' at')} at character "
                f"{error.pos + 1}"
            ) from None
        if not isinstance(record, dict):
            raise ValueError(f"line {line} is not a JSON object, but {reprlib.repr(record)}")
        yield line, record


def _is_int64(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63
