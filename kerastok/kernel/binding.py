"""Tokenizes NumPy arrays of bytes. Calls release the GIL, and are safe from many threads."""

import ctypes
import os
import weakref
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kerastok.compile import Compiled
from kerastok.compile.tables import Strings
from kerastok.kernel.layout import Unit
from kerastok.kernel.library import ERROR_SIZE, UNITS, Allocate, library
from kerastok.kernel.program import detokenizer_program, tokenizer_program

_ROW_SPLITS = 1


class Batch(NamedTuple):
    """The tokens of all texts, flat. The last three are None unless offsets were asked for."""

    ids: np.ndarray
    row_splits: np.ndarray
    starts: np.ndarray | None = None
    ends: np.ndarray | None = None
    words: np.ndarray | None = None


class Program:
    """Tables that the kernel holds open. An op given `data` shares them and their caches."""

    def __init__(self, tables: bytes) -> None:
        self.data = np.frombuffer(os.urandom(16) + tables, np.uint8)
        error = ctypes.create_string_buffer(ERROR_SIZE)
        self.handle = library().kerastok_open(self.data.ctypes.data, len(self.data), error)
        if not self.handle:
            raise ValueError(error.value.decode())
        # At exit, other threads may still be using it.
        weakref.finalize(self, library().kerastok_close, self.handle).atexit = False


class Kernel:
    def __init__(self, compiled: Compiled) -> None:
        self._compiled = compiled
        self.tokenizer = Program(tokenizer_program(compiled))

    @cached_property
    def detokenizer(self) -> Program:
        return Program(detokenizer_program(self._compiled))

    def tokenize(
        self,
        data: np.ndarray,
        row_splits: np.ndarray,
        *,
        template: bool,
        unit: Unit | None = None,
        threads: int = 1,
    ) -> Batch:
        """Text `i` is `data[row_splits[i]:row_splits[i + 1]]`. `threads=0` uses all free cores."""
        data = np.ascontiguousarray(data, np.uint8)
        splits = np.asarray(row_splits, np.int64)
        sizes = np.diff(splits)
        if len(splits) == 0 or splits[0] < 0 or splits[-1] > data.size or (sizes < 0).any():
            raise ValueError("The row splits don't fit the data.")
        texts = np.stack([splits[:-1] + data.ctypes.data, sizes], axis=1)
        arguments = (texts.ctypes.data, len(texts), template, UNITS[unit], threads)
        return Batch(*_call(library().kerastok_tokenize, self.tokenizer, arguments, np.int32))

    def tokenize_texts(
        self,
        texts: Iterable[str | bytes],
        *,
        template: bool,
        unit: Unit | None = None,
        threads: int = 1,
    ) -> Batch:
        joined = Strings.of([text.encode() if isinstance(text, str) else text for text in texts])
        return self.tokenize(
            joined.data, joined.bounds, template=template, unit=unit, threads=threads
        )

    def detokenize(
        self, ids: np.ndarray, row_splits: np.ndarray, *, skip_special_tokens: bool
    ) -> list[bytes]:
        ids = np.ascontiguousarray(ids, np.int32)
        splits = np.ascontiguousarray(row_splits, np.int64)
        arguments = (
            ids.ctypes.data,
            ids.size,
            splits.ctypes.data,
            splits.size,
            skip_special_tokens,
        )
        outputs = _call(library().kerastok_detokenize, self.detokenizer, arguments, np.uint8)
        return Strings(*outputs).to_list()


def _call(
    function: Callable[..., int], program: Program, arguments: tuple[int, ...], dtype: type
) -> list[np.ndarray]:
    outputs: dict[int, np.ndarray] = {}

    def allocate(context: None, output: int, count: int) -> int | None:
        try:
            outputs[output] = np.empty(count, np.int64 if output == _ROW_SPLITS else dtype)
        except MemoryError:
            return None
        return outputs[output].ctypes.data

    error = ctypes.create_string_buffer(ERROR_SIZE)
    if not function(program.handle, *arguments, Allocate(allocate), None, error):
        raise ValueError(error.value.decode())
    return [outputs[output] for output in sorted(outputs)]
