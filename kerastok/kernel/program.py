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
from kerastok.kernel.seams import find_seams, has_seams

_Parts = list[bytes | memoryview]

# Each piece is one stretch: the first character leads to state 1, and the others to state 2.
_NO_SPLIT = t.Automaton(
    classes=t.CodePointTable(
        np.zeros(t.CODE_POINTS // t.BLOCK, np.int32), np.zeros(t.BLOCK, np.int32)
    ),
    backward=np.array([[0]], np.int32),
    forward=np.array([[1], [2], [2]], np.int32),
    marks=np.array([0, t.Mark.BEGINS, 0], np.int32),
)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """`tables.EncodeTables`, arranged as src/runtime/pipeline.h runs them."""

    id_count: int
    steps: tuple[t.StepTables, ...]
    last_split: t.Automaton  # its stretches go straight to the model
    model: t.ModelTables
    trim: t.Trim | None
    before: t.Ints
    after: t.Ints
    needs_spans: bool
    has_seams: bool
    seams_keep_offsets: bool  # the offsets of a later part only need moving
    seams_begin_words: bool
    prefix: str = ""


@dataclasses.dataclass(frozen=True)
class SeamTable:
    """`seams.Seams`, flat: between `x` and `y` lies `kinds[row_starts[x] + columns[y]]`."""

    kinds: t.Ints
    row_starts: t.Ints
    columns: t.Ints


def seam_table(compiled: Compiled) -> bytes:
    seams = find_seams(compiled.encode)
    flat = seams.kinds, seams.rows * seams.kinds.shape[1], seams.columns
    return b"".join(_written(SeamTable(*(values.astype(np.int32) for values in flat))))


def tokenizer_program(compiled: Compiled) -> bytes:
    definition = compiled.definition
    plain = pipeline(compiled.encode, definition.vocabulary_size())
    return b"".join(_written(dataclasses.replace(plain, prefix=definition.prefix)))


def detokenizer_program(compiled: Compiled) -> bytes:
    return b"".join(_written(compiled.decode))


def pipeline(tables: t.EncodeTables, id_count: int) -> Pipeline:
    match tables.steps:
        case [*earlier, t.SplitPieces(last_split)]:
            steps = tuple(earlier)
        case _:
            steps, last_split = tables.steps, _NO_SPLIT
    needs_spans = _needs_spans(steps)
    seams = at_words = has_seams(tables.steps)
    if not seams and isinstance(tables.model, t.BytePairTables) and tables.model.cuts:
        seams = has_seams((*tables.steps, t.SplitPieces(tables.model.cuts)))
    seams &= not needs_spans
    # These two look at where the whole text starts or ends.
    sees_ends = tables.trim is not None or any(isinstance(step, t.TileSpans) for step in steps)
    # A split that cuts at only some seams leaves open whether a word goes on there.
    knows_words = at_words or not any(isinstance(step, t.SplitPieces) for step in tables.steps)
    return Pipeline(
        id_count=id_count,
        steps=steps,
        last_split=last_split,
        model=tables.model,
        trim=tables.trim,
        before=tables.before,
        after=tables.after,
        needs_spans=needs_spans,
        has_seams=seams,
        seams_keep_offsets=seams and knows_words and not sees_ends,
        seams_begin_words=at_words,
    )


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
