"""Turns a table of documents into a table of tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kerastok.core.ragged import Ragged, splits_of
from kerastok.dataset.sources import plain_type
from kerastok.dataset.tokenizer import Encoder

OWN_COLUMNS = ("tokens", "document_length", "token_count")
_BYTE_TYPES = (pa.null(), pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


@dataclass(frozen=True)
class Columns:
    """The settings that, with the tokenizer, decide an output."""

    id: str
    content: str
    none_substitute: str
    id_is_required: bool  # if not, a file without the column gets ids from its name and rows

    def id_prefix(self, name: str, schema: pa.Schema) -> str | None:
        """What the job puts before a row's number to make its id, or None if the file has ids."""
        return None if self.id_is_required or self.id in schema.names else f"{name}:"

    def check(self, schema: pa.Schema) -> None:
        for name, flag in [(self.content, "content"), (self.id, "id")]:
            count = schema.names.count(name)
            if count > 1 or (count == 0 and (flag == "content" or self.id_is_required)):
                raise ValueError(
                    f"it has {count or 'no'} column{'s' * (count > 1)} named {name!r}; set "
                    f"--tkn_doc_{flag}_column to one of {schema.names}"
                )
        kind = schema.field(self.content).type
        item = plain_type(kind.value_type if isinstance(kind, _LIST_TYPES) else kind)
        item = getattr(item, "storage_type", item)
        if item not in _BYTE_TYPES and not pa.types.is_fixed_size_binary(item):
            raise ValueError(
                f"its column {self.content!r} holds {kind}, not strings, bytes or lists of them"
            )

    def output_schema(self, id_type: pa.DataType) -> pa.Schema:
        return pa.schema(
            [
                ("tokens", pa.list_(pa.int64())),
                (self.id, id_type),
                ("document_length", pa.int64()),
                ("token_count", pa.int64()),
            ]
        )


def made_ids(prefix: str, first_row: int, count: int) -> pa.Array:
    """
    >>> made_ids("a.jsonl:", 7, 2).to_pylist()
    ['a.jsonl:7', 'a.jsonl:8']
    """
    rows = pa.array(np.arange(first_row, first_row + count)).cast(pa.string())
    return pc.binary_join_element_wise(prefix, rows, "")


def tokenize_table(
    table: pa.Table, columns: Columns, id_type: pa.DataType, encoder: Encoder, chunk_size: int
) -> tuple[Ragged, pa.Table]:
    """The output's tokens and its other columns, without the documents that give no tokens."""
    texts = as_texts(table[columns.content], columns.none_substitute)
    lengths = pc.utf8_length(texts).to_numpy()
    rows = np.flatnonzero(lengths)
    if len(rows) < len(texts):
        texts = texts.take(rows)
    names = table[columns.id].cast(plain_type(id_type)).take(rows)
    parts = [
        part
        for start, end in chunks(lengths[rows], chunk_size)
        for part in _encode(encoder, texts[start:end], names[start:end])
    ]
    parts = parts or [(np.empty(0, np.int32), np.empty(0, np.int64))]
    ids, counts = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    kept = np.flatnonzero(counts)
    arrays = [names.take(kept), lengths[rows[kept]], counts[kept]]
    others = pa.Table.from_arrays(arrays, schema=columns.output_schema(names.type).remove(0))
    return Ragged(ids, splits_of(counts[kept])), others


def as_texts(column: pa.ChunkedArray, none_substitute: str) -> pa.LargeStringArray:
    r"""Well-formed texts without nulls.

    >>> as_texts(pa.chunked_array([[["a", None, "b"], None]]), "?").to_pylist()
    ['a\n\n?\n\nb', '']
    """
    binary = pa.large_binary()
    if isinstance(column.type, _LIST_TYPES):
        lists = column.cast(pa.large_list(binary)).combine_chunks()
        items = lists.values.fill_null(none_substitute.encode())
        lists = pa.LargeListArray.from_arrays(lists.offsets, items, mask=lists.is_null())
        data = pc.binary_join(lists, pa.scalar(b"\n\n", binary))
    else:
        data = column.cast(binary).combine_chunks()
    data = data.fill_null(b"") if data.null_count else data
    try:
        return data.cast(pa.large_string())
    except pa.ArrowInvalid:
        texts = [text.decode("utf-8", "replace") for text in data.to_pylist()]
        return pa.array(texts, pa.large_string())


def chunks(lengths: np.ndarray, chunk_size: int) -> Iterator[tuple[int, int]]:
    """Runs of whole documents with at most `chunk_size` characters, or of one longer document.

    >>> list(chunks(np.array([2, 2, 9, 1]), 5))
    [(0, 2), (2, 3), (3, 4)]
    """
    ends, start = lengths.cumsum(), 0
    while start < len(lengths):
        limit = ends[start] - lengths[start] + chunk_size if chunk_size else ends[-1]
        end = max(start + 1, int(ends.searchsorted(limit, side="right")))
        yield start, end
        start = end


def _encode(
    encoder: Encoder, texts: pa.LargeStringArray, names: pa.ChunkedArray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Ids and their counts. Halves a batch that is refused, to name the document at fault."""
    try:
        return [encoder(texts)]
    except ValueError as error:
        if len(texts) == 1:
            raise ValueError(
                f"the tokenizer refuses its document {names[0].as_py()!r}: {error}"
            ) from None
    halves = slice(len(texts) // 2), slice(len(texts) // 2, None)
    return [part for half in halves for part in _encode(encoder, texts[half], names[half])]
