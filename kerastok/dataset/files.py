"""The work on one input file, wherever it runs."""

import collections
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.dataset.documents import Columns, made_ids, tokenize_table
from kerastok.dataset.folders import Folder
from kerastok.dataset.inputs import output_name
from kerastok.dataset.messages import describe
from kerastok.dataset.outputs import previous_output
from kerastok.dataset.record import Outcome, Record, file_sha256, read_record
from kerastok.dataset.sources import Batch, Source, open_source
from kerastok.dataset.tokenizer import JobTokenizer

# Told the share of a file that is done, and its tokens so far.
Report = Callable[[float, int], None]
_TOTALS = ("num_rows", "num_tokenized_rows", "num_tokens", "num_chars")
_MOST_AHEAD = 8  # batches; the writer of one file can't keep up with more threads than that


class Pool(ThreadPoolExecutor):
    """The threads that do all the heavy work: pyarrow and the tokenizers release the GIL."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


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
                if (source := self._inspect(name, file)) is None:
                    return Outcome()
                previous = previous_output(self.output, output_name(name))
                record = previous and read_record(previous)
                if (
                    record
                    and self._settings(name, source).items() <= vars(record).items()
                    and record.input_size == file.size()
                    and record.input_sha256 == file_sha256(file)
                ):
                    return Outcome(record, self.output.info(output_name(name)).size)
                return None
        except Exception as error:
            return self.failure(error)

    def tokenize(self, name: str, pool: Pool, report: Report) -> Outcome:
        try:
            before = self._stamp(name)
            with self.input.open(name) as file:
                if (source := self._inspect(name, file)) is None:
                    return Outcome()
                settings = self._settings(name, source)
                digest = pool.submit(file_sha256, file)
                with self.output.create(output_name(name)) as sink:
                    with _writer(sink, self._output_schema(source)) as writer:
                        totals = self._write(source, settings["id_prefix"], writer, pool, report)
                        record = Record(
                            input_size=file.size(),
                            input_sha256=digest.result(),
                            **settings,
                            **totals,
                        )
                        writer.add_key_value_metadata(record.key_values())
                    # One that is gone was read whole all the same, through the open file.
                    if self._stamp(name) not in (before, (None, None)):
                        raise OSError("it changed while it was read")
                    size = sink.tell()
            return Outcome(record, size)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Outcome:
        return Outcome(error=describe(error, self.input.secrets + self.output.secrets))

    def _stamp(self, name: str) -> tuple[int | None, int | None]:
        info = self.input.info(name)
        return info.size, info.mtime_ns

    def _inspect(self, name: str, file: pa.NativeFile) -> Source | None:
        """Checks the input and what its output would replace. None if it has no rows."""
        source = open_source(name, file, self.columns.id, self.columns.content)
        previous = previous_output(self.output, output_name(name))
        if source.is_empty:
            if previous:
                self.output.remove(output_name(name))
            return None
        self.columns.check(source.schema)
        return source

    def _settings(self, name: str, source: Source) -> dict[str, Any]:
        """The fields of a record that, with the input, decide an output."""
        return {
            "tokenizer_sha256": self.tokenizer.sha256,
            "doc_id_column": self.columns.id,
            "doc_content_column": self.columns.content,
            "none_substitute": self.columns.none_substitute,
            "id_prefix": self.columns.id_prefix(name, source.schema),
        }

    def _output_schema(self, source: Source) -> pa.Schema:
        has_ids = self.columns.id in source.schema.names
        id_type = source.schema.field(self.columns.id).type if has_ids else pa.string()
        return self.columns.output_schema(id_type)

    def _write(
        self,
        source: Source,
        id_prefix: str | None,
        writer: pq.ParquetWriter,
        pool: Pool,
        report: Report,
    ) -> dict[str, Any]:
        """One thread at a time reads and one writes, while any number tokenize."""
        totals = collections.Counter(dict.fromkeys(_TOTALS, 0))
        writing: list[Future[None]] = []
        try:
            for batch, result in self._tokenized(source, id_prefix, writer.schema, pool):
                if writing:
                    writing.pop().result()
                    writer.where.flush()  # or a slow network would queue the file in memory
                if len(result):
                    writing.append(pool.submit(writer.write_table, result, len(result)))
                totals.update(
                    num_rows=len(batch.table),
                    num_tokenized_rows=len(result),
                    num_tokens=int(result["token_count"].to_numpy().sum()),
                    num_chars=int(result["document_length"].to_numpy().sum()),
                )
                report(batch.share, totals["num_tokens"])
            if writing:
                writing[0].result()
        finally:
            wait(writing)  # the writer must not be closed under it
        return totals

    def _tokenized(
        self, source: Source, id_prefix: str | None, schema: pa.Schema, pool: Pool
    ) -> Iterator[tuple[Batch, pa.Table]]:
        names = dict.fromkeys([self.columns.id, self.columns.content])
        batches = source.batches([name for name in names if name in source.schema.names])
        pending: collections.deque[tuple[Batch, Future[pa.Table]]] = collections.deque()
        ahead, rows = min(pool.size, _MOST_AHEAD), 0
        while True:
            # A read waits its turn in the pool, so a file never has more than one batch queued.
            if batch := pool.submit(next, batches, None).result():
                table = batch.table
                if id_prefix is not None:
                    ids = made_ids(id_prefix, rows, len(table))
                    table, rows = table.append_column(self.columns.id, ids), rows + len(table)
                arguments = table, self.columns, schema, self.tokenizer.encode, self.chunk_size
                pending.append((batch, pool.submit(tokenize_table, *arguments)))
            while pending and (not batch or pending[0][1].done() or len(pending) > ahead):
                done, result = pending.popleft()
                yield done, result.result()
            if not batch:
                return


def _writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        sink,
        schema,
        compression="zstd",
        write_statistics=[field.name for field in schema if not pa.types.is_nested(field.type)],
        write_page_checksum=True,
        write_batch_size=1 << 16,
    )


# FileJob.check or FileJob.tokenize.
Step = Callable[[FileJob, str, Pool, Report], Outcome | None]
