"""Counts repeated document ids exactly, in bounded memory."""

import contextlib
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MEMORY_BYTES = 8 << 20
MAX_EXAMPLES = 10
_BITS = 6  # of the hash, for each round of spilling
_SCHEMA = pa.schema([("id", pa.large_binary()), ("rows", pa.int64())])


class Duplicates(NamedTuple):
    rows: int  # those whose id an earlier row has
    examples: list[str]  # the lowest repeated ids


def find_duplicates(columns: Iterable[pa.ChunkedArray]) -> Duplicates:
    """Compares ids as text, so that files may differ in the column's type. Ignores nulls.

    >>> find_duplicates([pa.chunked_array([[7, 8, 7, None, None]]), pa.chunked_array([["7"]])])
    Duplicates(rows=2, examples=['7'])
    """
    ids = (_as_bytes(column).drop_null() for column in columns)
    tables = (pa.table([each, np.ones(len(each), np.int64)], schema=_SCHEMA) for each in ids)
    rows = 0
    examples: list[bytes] = []
    for tally in _tallies(tables, shift=0):
        repeated = tally.filter(pc.greater(tally["rows"], 1)).sort_by("id")
        rows += int(repeated["rows"].to_numpy().sum()) - len(repeated)
        examples = sorted([*examples, *repeated["id"][:MAX_EXAMPLES].to_pylist()])[:MAX_EXAMPLES]
    return Duplicates(rows, [example.decode("utf-8", "backslashreplace") for example in examples])


def _as_bytes(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    with contextlib.suppress(pa.ArrowNotImplementedError):
        return column.cast(pa.large_binary())
    with contextlib.suppress(pa.ArrowNotImplementedError):
        return column.cast(pa.large_string()).cast(pa.large_binary())
    return pa.array(map(str, column.drop_null().to_pylist()), pa.large_binary())


def _tallies(tables: Iterator[pa.Table], shift: int) -> Iterator[pa.Table]:
    """Tables of ids and their numbers of rows, with each id once in all.

    What doesn't fit in memory is dealt into temporary files by hash, and each is counted alone.
    """
    held = _tally([])
    while loaded := _load(tables):
        held = _tally([held, *loaded])
        if held.nbytes > MEMORY_BYTES and len(held) > 1 and shift < 64:
            break
    else:
        yield held
        return
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(tempfile.TemporaryFile()) for _ in range(1 << _BITS)]
        writers = [pa.ipc.new_stream(file, _SCHEMA) for file in files]
        for table in itertools.chain([held], tables):
            for batch in table.combine_chunks().to_batches(1 << 16):
                hashes = np.fromiter(map(hash, batch["id"].to_pylist()), np.int64, len(batch))
                shares = (hashes >> shift & len(files) - 1).astype(np.uint8)
                batch = batch.take(shares.argsort(kind="stable"))
                sizes = np.bincount(shares, minlength=len(files))
                for writer, end, size in zip(writers, sizes.cumsum(), sizes, strict=True):
                    if size:
                        writer.write(batch[end - size : end])
        for file, writer in zip(files, writers, strict=True):
            writer.close()
            file.seek(0)
            yield from _tallies(map(pa.table, pa.ipc.open_stream(file)), shift + _BITS)


def _load(tables: Iterator[pa.Table]) -> list[pa.Table]:
    loaded, size = [], 0
    while size <= MEMORY_BYTES and (table := next(tables, None)) is not None:
        loaded.append(table)
        size += table.nbytes + 512  # a table of no rows takes memory too
    return loaded


def _tally(tables: list[pa.Table]) -> pa.Table:
    groups = pa.concat_tables([_SCHEMA.empty_table(), *tables]).group_by("id", use_threads=False)
    sums = groups.aggregate([("rows", "sum")])
    return pa.table([sums["id"], sums["rows_sum"]], schema=_SCHEMA)
