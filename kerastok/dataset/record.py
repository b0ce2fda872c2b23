"""The record, in an output's footer, that says what it was made from."""

import hashlib
import json
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

KEY = "kerastok.dataset"
VERSION = 1
_HASH_BYTES = 4 << 20


@dataclass(frozen=True)
class Record:
    """A stored format: docs/dataset.md describes it, and every later release reads it."""

    tokenizer_sha256: str
    doc_id_column: str
    doc_content_column: str
    none_substitute: str
    input_size: int
    input_sha256: str
    num_rows: int
    num_tokenized_rows: int
    num_tokens: int
    num_chars: int
    id_prefix: str | None = None  # what the ids start with, if the job made them

    def key_values(self) -> dict[str, str]:
        fields = {name: value for name, value in vars(self).items() if value is not None}
        return {KEY: json.dumps({"version": VERSION, **fields})}


class Outcome(NamedTuple):
    """What became of an input. With neither a record nor an error, it has no rows."""

    record: Record | None = None
    result_size: int = 0
    error: str | None = None


def read_record(metadata: pq.FileMetaData) -> Record | None:
    """None if the file has no record, or one that this release doesn't know."""
    try:
        fields = json.loads(metadata.metadata[KEY.encode()])
        return Record(**fields) if fields.pop("version") == VERSION else None
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def holds_tokens(metadata: pq.FileMetaData) -> bool:
    """Whether this is an output, of kerastok or of data-prep-kit."""
    return {"tokens", "token_count"} <= set(metadata.schema.to_arrow_schema().names)


def file_sha256(file: pa.NativeFile) -> str:
    """Leaves the file's position alone, so that another thread can read it meanwhile."""
    digest, size = hashlib.sha256(), file.size()
    for offset in range(0, size, _HASH_BYTES):
        digest.update(file.read_at(min(_HASH_BYTES, size - offset), offset))
    return digest.hexdigest()
