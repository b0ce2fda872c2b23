"""The functions of src/python.cc, with types. They release the GIL, and are safe from threads."""

import importlib
import os
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kerastok.compile import Compiled
from kerastok.kernel.layout import UNITS, Layout, Unit
from kerastok.kernel.program import detokenizer_program, seam_table, tokenizer_program
from kerastok.limits import MAX_VOCABULARY_SIZE


class PackedTexts(NamedTuple):
    """Text `i` is `data[bounds[i]:bounds[i + 1]]`, as in Arrow."""

    data: np.ndarray  # uint8
    bounds: np.ndarray  # int64


Texts = list[str] | list[bytes] | list[str | bytes] | PackedTexts


class Batch(NamedTuple):
    """The tokens of all texts, flat. The last three are None unless offsets were asked for."""

    ids: np.ndarray
    row_splits: np.ndarray
    starts: np.ndarray | None = None
    ends: np.ndarray | None = None
    words: np.ndarray | None = None


def library_path(name: str) -> Path | None:
    """Where the install put "_kernel" or "_ops"; None if it had no compiler."""
    return next(Path(__file__).parent.glob(f"{name}.*so"), None)


@cache
def available() -> bool:
    return all(map(library_path, ["_kernel", "_ops"]))


@cache
def module() -> Any:
    return importlib.import_module("kerastok.kernel._kernel")


def to_dlpack(array: np.ndarray) -> Any:
    """A DLPack capsule with a copy of a bool, int32, int64 or float32 array of up to 8 axes."""
    return module().to_dlpack(np.ascontiguousarray(array))


def distinct(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and each id's index among them.

    >>> [each.tolist() for each in distinct(np.array([9, 4, 9, 7]))]
    [[4, 7, 9], [2, 0, 2, 1]]
    """
    bound = int(ids.max()) + 1
    if bound <= MAX_VOCABULARY_SIZE and available():  # so that a table can stand in for sorting
        return module().distinct(np.ascontiguousarray(ids, np.int32), bound)
    return np.unique(ids, return_inverse=True)


def look_up(table: np.ndarray, indices: np.ndarray, out: np.ndarray) -> None:
    """`table.take`, for int32 items. NumPy would first copy 16-bit indices into 64-bit ones."""
    if indices.dtype == "<u2" and available():
        module().look_up(table, indices, out)
    else:
        table.take(indices, out=out, mode="clip")


class Program:
    """Tables that the kernel holds open. An op given `data` shares them and their caches."""

    def __init__(self, tables: bytes) -> None:
        self.data = np.frombuffer(os.urandom(16) + tables, np.uint8)
        self.handle = module().open(self.data)


class Kernel:
    """`threads` is the most that a call uses; 0 stands for all cores that no other call has."""

    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        self._knows_seams = False
        self.tokenizer = Program(tokenizer_program(compiled))

    @cached_property
    def detokenizer(self) -> Program:
        return Program(detokenizer_program(self._compiled))

    def tokenize_texts(
        self, texts: Texts, *, template: bool, unit: Unit | None = None, threads: int = 1
    ) -> Batch:
        handle = self.tokenizer.handle
        return Batch(*module().tokenize(handle, texts, template, UNITS[unit], threads))

    def encode(
        self,
        texts: Texts,
        pairs: Texts | None,
        layout: Layout,
        fields: tuple[str, ...],
        unit: Unit,
        word_splits: Sequence[np.ndarray | None] = (None, None),
        threads: int = 1,
    ) -> dict[str, np.ndarray]:
        """Dense rows. With `word_splits` (int32), the texts are words that those group."""
        handle, kernel = self.tokenizer.handle, module()
        packed = _packed(layout, fields, unit)
        found = kernel.encode(handle, packed, threads, texts, pairs, *word_splits)
        if kernel.misses_seams(handle):
            self.learn_seams()
        return found

    def learn_seams(self) -> None:
        """Lets rows stop reading early in any script, and in text that has no spaces."""
        if not self._knows_seams:
            module().learn_seams(self.tokenizer.handle, seam_table(self._compiled))
            self._knows_seams = True

    def detokenize(
        self, ids: np.ndarray, row_splits: np.ndarray, *, skip_special_tokens: bool
    ) -> list[str]:
        ids = np.ascontiguousarray(ids, np.int64)
        row_splits = np.ascontiguousarray(row_splits, np.int64)
        return module().detokenize(self.detokenizer.handle, ids, row_splits, skip_special_tokens)


@lru_cache(256)
def _packed(layout: Layout, fields: tuple[str, ...], unit: Unit) -> bytes:
    return module().pack_layout(layout.settings(fields, unit))
