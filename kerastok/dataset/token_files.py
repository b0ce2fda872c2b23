"""A job's output as numbered row groups, which are decoded when they are asked for."""

import functools
import os
import pickle
import threading
from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kerastok.core import recycling
from kerastok.core.ragged import Ragged, splits_of
from kerastok.dataset import token_pages
from kerastok.dataset.folders import Folder
from kerastok.dataset.messages import describe
from kerastok.dataset.outputs import whole_output_files
from kerastok.dataset.record import holds_tokens, read_record
from kerastok.dataset.sources import parquet_reader

CACHED_IDS = 32 << 20
_IDS_A_READ = 1 << 17  # so that their int64 form stays in the processor's cache


class TokenFiles:
    """`documents` and `ids` hold each row group's count. It pickles, and works after a fork."""

    def __init__(self, folder: Folder, separator_id: int | None) -> None:
        self._pickled_folder, self._separator_id = pickle.dumps(folder), separator_id
        self._sizes = whole_output_files(folder)
        if not self._sizes:
            raise FileNotFoundError(f"{folder.label} is not a folder with .parquet files in it.")
        self._places: list[tuple[str, int]] = []
        counts: list[tuple[int, int]] = []
        tokenizers: dict[str, str] = {}
        for name in self._sizes:
            try:
                with folder.open(name) as file:
                    tokenizer, found = _survey(file)
            except Exception as error:  # a damaged footer makes pyarrow raise all kinds
                raise _unreadable(folder, name, error) from None
            tokenizers |= {tokenizer: name} if tokenizer else {}
            self._places += [(name, group) for group in found]
            counts += found.values()
        if len(tokenizers) > 1:
            first, second, *_ = tokenizers.values()
            raise ValueError(
                f"In {folder.label}, {first!r} and {second!r} come from different tokenizers; "
                "finish the job that replaces them, or remove the older files."
            )
        self.documents, self.ids = np.array(counts, np.int64).reshape(-1, 2).T
        self.ids += self.documents * (separator_id is not None)
        self._local = _ProcessState(self._pickled_folder)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_local": None}

    def groups(self, indices: Sequence[int], pool: Executor | None) -> "list[Future[Ragged]]":
        """Row groups, as rows of `StoredIds`. With a `pool`, this returns before they are read."""
        local, futures, unread = self._state(), [], []
        with local.lock:
            for index in indices:
                future = local.drop(index, self.ids[index])
                if future is None or (future.done() and future.exception()):
                    future = Future()
                    if pool is None:
                        unread.append((future, local, index))
                    else:
                        pool.submit(self._fulfil, future, local, index)
                local.groups[index] = future
                local.ids += self.ids[index]
                futures.append(future)
            while local.ids > CACHED_IDS and len(local.groups) > max(2, len(indices)):
                oldest = next(iter(local.groups))
                local.drop(oldest, self.ids[oldest])
        for arguments in unread:
            self._fulfil(*arguments)
        return futures

    def forget(self, index: int) -> None:
        """Frees a row group's memory for the next."""
        with (local := self._state()).lock:
            local.drop(index, self.ids[index])

    def _state(self) -> "_ProcessState":
        if self._local is None or self._local.process != os.getpid():
            self._local = _ProcessState(self._pickled_folder)
        return self._local

    def _fulfil(self, future: "Future[Ragged]", local: "_ProcessState", index: int) -> None:
        try:
            future.set_result(self._read(local, index))
        except Exception as error:
            future.set_exception(_unreadable(local.folder, self._places[index][0], error))
        except BaseException as error:  # others may be waiting for it
            future.set_exception(error)

    def _read(self, local: "_ProcessState", index: int) -> Ragged:
        name, group = self._places[index]
        with local.folder.open(name) as file:
            if file.size() != self._sizes[name]:
                raise OSError("it has changed since it was first opened")
            documents = _read_group(file, local.footer(name), group)
        if self._separator_id is not None:
            ids, splits = documents.values, documents.row_splits
            ids = ids.insert(splits[1:], self._separator_id)
            documents = Ragged(ids, splits + np.arange(len(splits)))
        if not len(documents.values) == documents.row_splits[-1] == self.ids[index]:
            raise OSError("it holds another number of tokens than it says")
        return documents


class _ProcessState:
    """What a forked child must not share: connections, a lock, and reads under way."""

    def __init__(self, pickled_folder: bytes) -> None:
        self.process, self.lock = os.getpid(), threading.Lock()
        self.folder: Folder = pickle.loads(pickled_folder)
        self.groups: dict[int, Future[Ragged]] = {}  # the last to be asked for is last
        self.ids = 0
        self.footer = functools.lru_cache(64)(functools.partial(_footer, self.folder))

    def drop(self, index: int, ids: int) -> "Future[Ragged] | None":
        self.ids -= ids * (index in self.groups)
        return self.groups.pop(index, None)


def _footer(folder: Folder, name: str) -> pq.FileMetaData:
    with folder.open(name) as file:
        return pq.read_metadata(file)


def _read_group(file: pa.NativeFile, footer: pq.FileMetaData, group: int) -> Ragged:
    reader, info = parquet_reader(file, footer), footer.row_group(group)
    if (stored := token_pages.decode(file, info.column(0))) is not None:
        counts = reader.read_row_group(group, ["token_count"], use_threads=False)[0]
        return Ragged(stored, splits_of(counts.to_numpy()))
    # No fewer than the ids, whichever column holds them.
    size = max(info.column(number).num_values for number in range(info.num_columns))
    ids, lengths, filled = recycling.empty([size], np.int32), [], 0
    rows = 1 + info.num_rows * _IDS_A_READ // size
    for batch in reader.iter_batches(rows, [group], ["tokens"], use_threads=False):
        values = batch[0].flatten().cast(pa.int32()).to_numpy()  # which refuses what doesn't fit
        ids[filled : filled + len(values)] = values
        filled += len(values)
        lengths.append(pc.list_value_length(batch[0]).fill_null(0).to_numpy())
    return Ragged(token_pages.StoredIds(ids[:filled]), splits_of(np.concatenate(lengths)))


def _survey(file: pa.NativeFile) -> tuple[str | None, dict[int, tuple[int, int]]]:
    """A file's tokenizer if it is known, and the documents and ids of each row group with any."""
    reader = pq.ParquetFile(file)
    if not holds_tokens(reader.metadata):
        raise ValueError("it has no tokens; run `kerastok dataset` on it first")
    footer, record, counts = reader.metadata, read_record(reader.metadata), {}
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    if sum(group.num_rows for group in groups) != footer.num_rows:
        raise OSError("its row groups don't add up to its rows, so it is damaged")
    is_as_written = record and record.num_tokenized_rows == footer.num_rows
    for index, group in enumerate(groups):
        if group.num_rows and is_as_written and footer.schema.column(0).path.startswith("tokens."):
            counts[index] = group.num_rows, group.column(0).num_values  # we write no empty list
        elif group.num_rows:
            column = reader.read_row_group(index, ["token_count"], use_threads=False)[0]
            counts[index] = group.num_rows, int(column.to_numpy().sum())
    return record.tokenizer_sha256 if record else None, counts


def _unreadable(folder: Folder, name: str, error: Exception) -> ValueError:
    return ValueError(f"Can't read {name!r} in {folder.label}: {describe(error, folder.secrets)}")
