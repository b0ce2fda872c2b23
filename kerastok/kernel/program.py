"""Writes tables as the bytes that the kernel reads. A program is never stored.

A program is a record: a list of fields, each a name and a value, and each of those written as its
size (an int32) and its bytes. src/runtime/reader.h asks for fields by the names in tables.py.

    bool, int    an int32            a table     a record, with its class's name as the field "kind"
    float        a float64           a tuple     its items, each as its size and its bytes
    array        its items, flat     None        the field is left out
"""

import dataclasses
import struct
from collections.abc import Iterable

import numpy as np

from kerastok.compile import Compiled
from kerastok.compile import tables as t
from kerastok.compile.neighbours import neighbour_automaton
from kerastok.kernel.seams import has_seams

_Parts = list[bytes | memoryview]


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """`tables.EncodeTables`, arranged as src/runtime/pipeline.h runs them."""

    id_count: int
    steps: tuple[t.StepTables, ...]
    last_split: t.Automaton  # its stretches go straight to the model
    last_split_makes_words: bool
    model: t.ModelTables
    trim: t.Trim | None
    before: t.Ints
    after: t.Ints
    needs_spans: bool
    has_seams: bool
    prefix: str = ""


def tokenizer_program(compiled: Compiled) -> bytes:
    definition = compiled.definition
    plain = pipeline(compiled.encode, definition.vocabulary_size())
    return b"".join(_written(dataclasses.replace(plain, prefix=definition.prefix)))


def detokenizer_program(compiled: Compiled) -> bytes:
    return b"".join(_written(compiled.decode))


def pipeline(tables: t.EncodeTables, id_count: int) -> Pipeline:
    steps, last_split, makes_words = _take_last_split(tables)
    needs_spans = _needs_spans(steps)
    return Pipeline(
        id_count=id_count,
        steps=steps,
        last_split=last_split,
        last_split_makes_words=makes_words,
        model=tables.model,
        trim=tables.trim,
        before=tables.before,
        after=tables.after,
        needs_spans=needs_spans,
        has_seams=not needs_spans and has_seams((*steps, t.SplitPieces(last_split))),
    )


def _take_last_split(tables: t.EncodeTables) -> tuple[tuple[t.StepTables, ...], t.Automaton, bool]:
    match tables.steps, tables.model:
        case [*earlier, t.SplitPieces(automaton)], _:
            return tuple(earlier), automaton, True
        case _, t.BytePairTables(cuts=t.Automaton() as cuts):
            return tables.steps, cuts, False
    return tables.steps, neighbour_automaton([], lambda left, right: False), False


def _needs_spans(steps: tuple[t.StepTables, ...]) -> bool:
    """Whether it takes spans to tell which piece starts the text."""
    later = steps[1:] if steps and isinstance(steps[0], t.MatchTokens) else steps
    return any(isinstance(step, t.PrependText) and step.first_only for step in later[1:])


def _written(value: object) -> _Parts:
    r"""
    >>> b"".join(_written((True, "ab")))
    b'\x04\x00\x00\x00\x01\x00\x00\x00\x02\x00\x00\x00ab'
    """
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        named = {"kind": type(value).__name__, **fields}.items()
        return _with_sizes(item for field in named if field[1] is not None for item in field)
    match value:
        case tuple():
            return _with_sizes(value)
        case np.ndarray():
            return [value.ravel().view(np.uint8).data]
        case str():
            return [value.encode()]
        case float():
            return [struct.pack("=d", value)]
    return [struct.pack("=i", value)]


def _with_sizes(values: Iterable[object]) -> _Parts:
    written = map(_written, values)
    return [part for parts in written for part in (*_written(sum(map(len, parts))), *parts)]
