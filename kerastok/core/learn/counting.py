"""Counts words, split by the engine that will later tokenize them."""

import dataclasses
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from tqdm import tqdm

from kerastok.core.codec import Codec
from kerastok.definition import BPE, AddedToken, ByteLevel, Definition, Step
from kerastok.definition.alphabet import ALPHABET

_BATCH_BYTES = 1 << 20
_SEPARATOR = b"\xff"  # which UTF-8 never has


def count_words(
    texts: Iterable[str],
    added_tokens: Sequence[AddedToken],
    normalizer: Sequence[Step],
    splitter: Sequence[Step],
    show_progress: bool,
) -> Counter[bytes]:
    """How often each normalized word occurs outside added tokens.

    >>> count_words(["to be<s>to"], [AddedToken("<s>", 0)], (), [ByteLevel()], False)
    Counter({b'to': 2, b' be': 1})
    """
    if isinstance(texts, str | bytes):
        raise TypeError("texts must be a collection of texts, not one string.")
    speller = Codec(_speller(added_tokens, normalizer, splitter))
    counts: Counter[bytes] = Counter()
    with progress_bar("Counting words", "B", None, show_progress) as bar:
        for batch in _batches(texts):
            counts.update(_words(speller.tokenize(batch).ids))
            bar.update(sum(map(len, batch)))
    return counts


def progress_bar(label: str, unit: str, total: int | None, visible: bool) -> tqdm:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=total is None,
        mininterval=0.2 if watched else 30,  # a log needs few lines
        disable=not visible,
    )


def _speller(
    added_tokens: Sequence[AddedToken], normalizer: Sequence[Step], splitter: Sequence[Step]
) -> Definition:
    """A tokenizer whose ids are a word's bytes, with 256 added to the last; then added tokens."""
    if not any(isinstance(step, ByteLevel) for step in splitter[-1:]):
        splitter = (*splitter, ByteLevel(use_regex=False))
    vocabulary = (*ALPHABET, *(byte + "</w>" for byte in ALPHABET))
    return Definition(
        BPE(vocabulary, end_of_word_suffix="</w>"),
        tuple(
            dataclasses.replace(token, id=id)
            for id, token in enumerate(added_tokens, len(vocabulary))
        ),
        tuple(normalizer),
        tuple(splitter),
    )


def _words(ids: np.ndarray) -> list[bytes]:
    ids = ids[ids < 512]
    ends = np.flatnonzero(ids >= 256) + 1
    return np.insert(ids.astype(np.uint8), ends, ord(_SEPARATOR)).tobytes().split(_SEPARATOR)[:-1]


def _batches(texts: Iterable[str]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for text in texts:
        if not isinstance(text, str):
            raise TypeError(f"texts must hold only strings, but has a {type(text).__name__}.")
        batch.append(text.encode())
        size += len(batch[-1]) + 1
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
