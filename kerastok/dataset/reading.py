"""Gives a job's output back as a `tf.data.Dataset`."""

import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow.parquet as pq
import tensorflow as tf

from kerastok.dataset.folders import Folder
from kerastok.dataset.record import holds_tokens, read_record
from kerastok.dataset.redaction import describe
from kerastok.dataset.source import batches

_SHUFFLE_BUFFER = 10_000

# Documents, as all their ids and the number of ids in each.
_Documents = tuple[np.ndarray, np.ndarray]


def read_tokens(
    folder: str | os.PathLike[str],
    sequence_length: int | None = None,
    *,
    batch_size: int | None = 32,
    targets: bool = False,
    separator_id: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
) -> tf.data.Dataset:
    """Streams the output of `kerastok dataset` as int32 ids, in order of path and row.

    Args:
        folder: A path or a URI.
        sequence_length: None gives ragged documents. A number packs them end to end into blocks
            of that length; the last ids, too few for a block, are dropped.
        batch_size: None gives single documents or blocks.
        targets: Gives `(inputs, targets)`, where each target is the id that follows its input.
        separator_id: An id to put after each document, for a tokenizer that adds none.
        shuffle: Shuffles files, row groups and a buffer of examples, anew in each epoch.
        seed: Makes the shuffling repeatable.
    """
    for name, value in [("sequence_length", sequence_length), ("batch_size", batch_size)]:
        if value is not None and value < 1:
            raise ValueError(f"{name} is {value}; it must be None or at least 1.")
    place = Folder.at(folder)
    row_groups, documents, tokens = _survey(place)
    tokens += documents * (separator_id is not None)
    random = np.random.default_rng(seed) if shuffle else None

    def read() -> Iterator[_Documents]:
        for ids, lengths in _documents(place, row_groups, random):
            if separator_id is not None:
                ids, lengths = np.insert(ids, lengths.cumsum(), separator_id), lengths + 1
            yield ids, lengths

    if sequence_length is None:
        count = documents
        flat = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
        dataset = tf.data.Dataset.from_generator(read, output_signature=flat)
        dataset = dataset.map(tf.RaggedTensor.from_row_lengths)
    else:
        count = (tokens - targets) // sequence_length
        if count < 1:
            raise ValueError(
                f"{place.label} holds {tokens} tokens, too few for a block of {sequence_length}; "
                "lower sequence_length."
            )
        width = sequence_length + targets
        dataset = tf.data.Dataset.from_generator(
            lambda: _blocks((ids for ids, _ in read()), width, sequence_length),
            output_signature=tf.TensorSpec([None, width], tf.int32),
        )
    dataset = dataset.unbatch().apply(tf.data.experimental.assert_cardinality(count))
    if shuffle:
        dataset = dataset.shuffle(_SHUFFLE_BUFFER, seed=seed)
    if batch_size is not None:
        dataset = dataset.batch(batch_size)
    if targets:
        dataset = dataset.map(lambda ids: (ids[..., :-1], ids[..., 1:]))
    return dataset.prefetch(tf.data.AUTOTUNE)


def _survey(folder: Folder) -> tuple[dict[str, int], int, int]:
    """Each file's number of row groups, and the numbers of documents and tokens in all."""
    row_groups, documents, tokens = {}, 0, 0
    tokenizers: dict[str, str] = {}
    for name in folder.parquet_files():
        try:
            with folder.open(name) as file:
                metadata = pq.read_metadata(file)
                if not holds_tokens(metadata):
                    raise ValueError("it has no tokens; run `kerastok dataset` on it first")
                if record := read_record(metadata):
                    tokenizers.setdefault(record.tokenizer_sha256, name)
                    tokens += record.num_tokens
                else:
                    counts = batches(file, ["token_count"])
                    tokens += sum(int(table[0].to_numpy().sum()) for table in counts)
        except (OSError, ValueError) as error:
            cause = describe(error, folder.secrets)
            raise ValueError(f"Can't read {name!r} in {folder.label}: {cause}") from None
        row_groups[name] = metadata.num_row_groups
        documents += metadata.num_rows
    if not row_groups:
        raise FileNotFoundError(f"{folder.label} is not a folder with .parquet files in it.")
    if len(tokenizers) > 1:
        first, second, *_ = tokenizers.values()
        raise ValueError(
            f"In {folder.label}, {first!r} and {second!r} come from different tokenizers; finish "
            "the job that replaces them, or remove the older files."
        )
    return row_groups, documents, tokens


def _documents(
    folder: Folder, row_groups: dict[str, int], random: np.random.Generator | None
) -> Iterator[_Documents]:
    def order(count: int) -> list[int]:
        return list(range(count)) if random is None else random.permutation(count).tolist()

    names = list(row_groups)
    for name in (names[index] for index in order(len(names))):
        with folder.open(name) as file:
            for table in batches(file, ["tokens"], order(row_groups[name])):
                lists = table["tokens"].combine_chunks()
                lengths = lists.value_lengths().to_numpy().astype(np.int64)
                yield lists.flatten().to_numpy().astype(np.int32), lengths


def _blocks(pieces: Iterable[np.ndarray], width: int, step: int) -> Iterator[np.ndarray]:
    """Windows over the joined pieces.

    >>> [block.tolist() for block in _blocks([np.arange(4), np.arange(4, 8)], width=3, step=2)]
    [[[0, 1, 2]], [[2, 3, 4], [4, 5, 6]]]
    """
    rest = np.empty(0, np.int32)
    for piece in pieces:
        rest = np.concatenate([rest, piece])
        if len(rest) >= width:
            blocks = np.lib.stride_tricks.sliding_window_view(rest, width)[::step]
            yield blocks.copy()
            rest = rest[len(blocks) * step :]
