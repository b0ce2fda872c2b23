"""Writes tables as the bytes that the kernel reads, in the order of its constructors.

A number is an int32. An array is its size in bytes, then those bytes. This is never stored.
"""

from collections.abc import Iterator
from typing import get_args

import numpy as np

from kerastok.compile import Compiled
from kerastok.compile import tables as t
from kerastok.compile.neighbours import neighbour_automaton
from kerastok.kernel.seams import has_seams

_Field = int | np.ndarray | t.Strings | t.CodePointTable | t.Automaton


def tokenizer_program(compiled: Compiled) -> bytes:
    tables = compiled.encode
    steps, last_split, makes_words = _take_last_split(tables)
    fields: list[_Field] = [False, compiled.definition.vocabulary_size(), len(steps)]
    for step in steps:
        fields += [get_args(t.StepTables).index(type(step)), *_step_fields(step)]
    fields += [last_split, makes_words, get_args(t.ModelTables).index(type(tables.model))]
    fields += _model_fields(tables.model)
    trim = tables.trim
    fields += [True, trim.lefts, trim.rights, trim.keeps_prefix] if trim else [False]
    needs_spans = _needs_spans(steps)
    seams = not needs_spans and has_seams((*steps, t.SplitPieces(last_split)))
    return _join([*fields, tables.before, tables.after, needs_spans, seams])


def detokenizer_program(compiled: Compiled) -> bytes:
    tables = compiled.decode
    edge_texts = tables.edge_texts or tables.texts
    return _join(
        [True, tables.texts, edge_texts, tables.edge_is_last, tables.flags, tables.byte_repair]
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


def _step_fields(step: t.StepTables) -> list[_Field]:
    match step:
        case t.MapCharacters():
            return [step.recipes, step.items, step.bounds]
        case t.Rewrite():
            trie: list[_Field] = [step.labels, step.children, step.values, step.root, step.depth]
            graphemes: list[_Field] = [True, step.graphemes] if step.graphemes else [False]
            return [step.replacements, step.protected, *trie, *graphemes]
    return list(vars(step).values())


def _model_fields(model: t.ModelTables) -> list[_Field]:
    match model:
        case t.BytePairTables():
            return [
                *(model.tokens, model.id_count, model.missing_id, model.byte_level),
                *(model.symbols, model.final_symbols or model.symbols),
                *(model.fallback, model.unknown, model.fuse_unknown, model.whole_words),
                *(model.merges, model.ranks),
            ]
        case t.UnigramTables():
            scores = np.append(model.scores, model.unknown_score)
            return [model.tokens, scores, model.unknown_id, model.fallback, model.single_precision]
    return list(vars(model).values())


def _join(fields: list[_Field]) -> bytes:
    return b"".join(_written(fields))


def _written(fields: list[_Field]) -> Iterator[bytes]:
    for field in fields:
        match field:
            case t.Automaton(classes, backward, forward, marks):
                state_count, class_count = backward.shape
                yield from _written([classes, class_count, state_count, marks, backward, forward])
            case t.Strings() | t.CodePointTable():
                yield from _written(list(vars(field).values()))
            case np.ndarray():
                yield from _written([field.nbytes])
                yield field.tobytes()
            case _:
                yield np.int32(field).tobytes()
