"""The work on one input file, wherever it runs."""

import collections
import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.dataset import parquet
from kerastok.dataset.documents import Columns, tokenize_table
from kerastok.dataset.encoders import JobTokenizer
from kerastok.dataset.folders import Folder
from kerastok.dataset.record import Record, file_sha256, holds_tokens, read_record
from kerastok.dataset.redaction import describe
from kerastok.dataset.source import batches

# Told the share of a file that is done, and its tokens so far.
Report = Callable[[float, int], None]


class Outcome(NamedTuple):
    """With neither a record nor an error, the input has no rows."""

    record: Record | None = None
    result_size: int = 0
    error: str | None = None


class Pool(ThreadPoolExecutor):
    """The threads that do all the heavy work: pyarrow and the tokenizers release the GIL."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


class _Part(NamedTuple):
    data: pa.Buffer | None
    totals: dict[str, int]


@dataclass(frozen=True)
class FileJob:
    """Its public methods report a file's failure in their result, and never raise it."""

    input: Folder
    output: Folder
    tokenizer: JobTokenizer
    columns: Columns
    chunk_size: int

    def check(self, name: str, pool: Pool, report: Report) -> Outcome | None:
        """The outcome of a file that needs no tokenizing, or None."""
        try:
            with self.input.open(name) as file:
                if self._inspect(name, file) is None:
                    return Outcome()
                previous = previous_output(self.output, name)
                record = previous and read_record(previous)
                if (
                    record
                    and record.tokenizer_sha256 == self.tokenizer.sha256
                    and self.columns == _columns_of(record)
                    and record.input_size == file.size()
                    and record.input_sha256 == file_sha256(file)
                ):
                    return Outcome(record, self.output.info(name).size)
                return None
        except Exception as error:
            return self.failure(error)

    def tokenize(self, name: str, pool: Pool, report: Report) -> Outcome:
        try:
            before = self._stamp(name)
            with self.input.open(name) as file:
                source = self._inspect(name, file)
                if source is None:
                    return Outcome()
                id_type = source.schema_arrow.field(self.columns.id).type
                digest = pool.submit(file_sha256, file)
                totals: collections.Counter[str] = collections.Counter()
                with self.output.create(name) as sink:
                    writer = parquet.Writer(sink)
                    for part in self._parts(file, id_type, pool):
                        if part.data is not None:
                            writer.append(part.data)
                        totals.update(part.totals)
                        report(totals["num_rows"] / source.metadata.num_rows, totals["num_tokens"])
                    record = Record(
                        tokenizer_sha256=self.tokenizer.sha256,
                        doc_id_column=self.columns.id,
                        doc_content_column=self.columns.content,
                        none_substitute=self.columns.none_substitute,
                        input_size=file.size(),
                        input_sha256=digest.result(),
                        **totals,
                    )
                    if self._stamp(name) != before:
                        raise OSError("it changed while it was read")
                    if record.num_rows != source.metadata.num_rows:
                        raise OSError("it holds fewer rows than its footer says")
                    writer.finish(self.columns.output_schema(id_type), record.key_values())
            return Outcome(record, writer.size)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Outcome:
        return Outcome(error=describe(error, self.input.secrets + self.output.secrets))

    def _stamp(self, name: str) -> tuple[int, int]:
        info = self.input.info(name)
        return info.size, info.mtime_ns

    def _inspect(self, name: str, file: pa.NativeFile) -> pq.ParquetFile | None:
        """Checks the input and what its output would replace. None if it has no rows."""
        source, previous = pq.ParquetFile(file), previous_output(self.output, name)
        if source.metadata.num_rows == 0:
            if previous:
                self.output.remove(name)
            return None
        self.columns.check(source.schema_arrow)
        return source

    def _parts(self, file: pa.NativeFile, id_type: pa.DataType, pool: Pool) -> Iterator[_Part]:
        tables = batches(file, self.columns.names)
        pending: collections.deque[Future[_Part]] = collections.deque()
        # A read waits its turn in the pool, so a file never has more than one batch queued.
        while (table := pool.submit(next, tables, None).result()) is not None:
            pending.append(pool.submit(self._part, table, id_type))
            while pending and (pending[0].done() or len(pending) > 2 * pool.size):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _part(self, table: pa.Table, id_type: pa.DataType) -> _Part:
        encoder = self.tokenizer.encode
        result = tokenize_table(table, self.columns, id_type, encoder, self.chunk_size)
        totals = {
            "num_rows": len(table),
            "num_tokenized_rows": len(result),
            "num_tokens": int(result["token_count"].to_numpy().sum()),
            "num_chars": int(result["document_length"].to_numpy().sum()),
        }
        return _Part(parquet.encode(result) if len(result) else None, totals)


def previous_output(folder: Folder, name: str) -> pq.FileMetaData | None:
    """None if it is absent or cut short. Raises if it may be a table that no job has written."""
    metadata = None
    if folder.info(name).is_file:
        try:
            with folder.open(name) as file, contextlib.suppress(pa.ArrowInvalid):
                metadata = pq.read_metadata(file)
        except OSError as error:
            raise FileExistsError(
                f"{name!r} is already there, and can't be read "
                f"({describe(error, folder.secrets)}); try again, or remove it"
            ) from None
    if metadata and not holds_tokens(metadata):
        raise FileExistsError(
            f"{name!r} is already there, holds no tokens and may be an input; move it, or choose "
            "another output folder"
        )
    return metadata


def _columns_of(record: Record) -> Columns:
    return Columns(record.doc_id_column, record.doc_content_column, record.none_substitute)


# FileJob.check or FileJob.tokenize.
Step = Callable[[FileJob, str, Pool, Report], Outcome | None]
