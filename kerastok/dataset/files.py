"""The work on one input file, wherever it runs."""

import collections
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from kerastok.dataset import parquet
from kerastok.dataset.documents import Columns, made_ids, tokenize_table
from kerastok.dataset.folders import Folder
from kerastok.dataset.inputs import output_name
from kerastok.dataset.messages import describe
from kerastok.dataset.outputs import previous_output
from kerastok.dataset.record import Outcome, Record, file_sha256, read_record
from kerastok.dataset.sources import Source, open_source
from kerastok.dataset.tokenizer import JobTokenizer

# Told the share of a file that is done, and its tokens so far.
Report = Callable[[float, int], None]
_TOTALS = ("num_rows", "num_tokenized_rows", "num_tokens", "num_chars")


class Pool(ThreadPoolExecutor):
    """The threads that do all the heavy work: pyarrow and the tokenizers release the GIL."""

    def __init__(self, size: int) -> None:
        super().__init__(size)
        self.size = size


class _Part(NamedTuple):
    group: parquet.RowGroup | None
    totals: dict[str, int]
    share: float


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
                made = settings["id_prefix"] is not None
                id_type = pa.string() if made else source.schema.field(self.columns.id).type
                digest = pool.submit(file_sha256, file)
                totals = collections.Counter(dict.fromkeys(_TOTALS, 0))
                with self.output.create(output_name(name)) as sink:
                    writer = parquet.Writer(sink)
                    for part in self._parts(source, settings["id_prefix"], id_type, pool):
                        if part.group:
                            writer.append(part.group)
                        totals.update(part.totals)
                        report(part.share, totals["num_tokens"])
                    fields: dict[str, Any] = settings | totals
                    record = Record(input_size=file.size(), input_sha256=digest.result(), **fields)
                    # One that is gone was read whole all the same, through the open file.
                    if self._stamp(name) not in (before, (None, None)):
                        raise OSError("it changed while it was read")
                    writer.finish(self.columns.output_schema(id_type), record.key_values())
            return Outcome(record, writer.size)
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

    def _parts(
        self, source: Source, id_prefix: str | None, id_type: pa.DataType, pool: Pool
    ) -> Iterator[_Part]:
        names = dict.fromkeys([self.columns.id, self.columns.content])
        batches = source.batches([name for name in names if name in source.schema.names])
        pending: collections.deque[Future[_Part]] = collections.deque()
        rows = 0
        # A read waits its turn in the pool, so a file never has more than one batch queued.
        while batch := pool.submit(next, batches, None).result():
            table = batch.table
            if id_prefix is not None:
                table = table.append_column(self.columns.id, made_ids(id_prefix, rows, len(table)))
            rows += len(table)
            pending.append(pool.submit(self._part, table, batch.share, id_type))
            while pending and (pending[0].done() or len(pending) > 2 * pool.size):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def _part(self, table: pa.Table, share: float, id_type: pa.DataType) -> _Part:
        encoder = self.tokenizer.encode
        tokens, others = tokenize_table(table, self.columns, id_type, encoder, self.chunk_size)
        sums = (int(others[name].to_numpy().sum()) for name in ("token_count", "document_length"))
        totals = dict(zip(_TOTALS, [len(table), len(tokens), *sums], strict=True))
        return _Part(parquet.encode(tokens, others) if len(tokens) else None, totals, share)


# FileJob.check or FileJob.tokenize.
Step = Callable[[FileJob, str, Pool, Report], Outcome | None]
