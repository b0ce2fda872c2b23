"""Lowers normalizer and splitter steps to the few that the engines know."""

import math
from collections.abc import Iterator
from functools import cache, lru_cache

import numpy as np

from kerastok import definition as d
from kerastok import limits
from kerastok.compile import patterns, tables, unicode
from kerastok.compile.character_maps import CharacterMap, custom_map, named_map
from kerastok.compile.charsmap import rewrite_tables
from kerastok.compile.checks import check_limit, utf8
from kerastok.compile.neighbours import MAX_SETS, CharacterSplits, mask_of
from kerastok.compile.strings import code_points
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError

GPT2_PATTERN = d.Pattern(
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", "oniguruma"
)

_Draft = tables.StepTables | CharacterMap | CharacterSplits


@lru_cache(maxsize=16)
def lower_steps(steps: tuple[d.Step, ...]) -> tuple[tables.StepTables, ...]:
    joined: list[_Draft] = []
    for draft in (draft for step in steps for draft in _lower(step)):
        match joined[-1:], draft:
            case [CharacterMap() as last], CharacterMap():
                joined[-1] = last.then(draft)
            case [CharacterSplits() as last], CharacterSplits() if len(last.sets) < MAX_SETS:
                joined[-1] = last.then(draft)
            case _:
                joined.append(draft)
    lowered = tuple(map(_finish, joined))
    check_growth(lowered)
    return lowered


def check_growth(steps: tuple[tables.StepTables, ...]) -> None:
    growth = math.prod(map(_growth, steps))
    check_limit("The factor by which the steps could lengthen a text", growth, limits.MAX_GROWTH)


def _finish(draft: _Draft) -> tables.StepTables:
    if isinstance(draft, CharacterMap):
        return draft.tables()
    if isinstance(draft, CharacterSplits):
        return tables.SplitPieces(draft.automaton())
    return draft


def _growth(step: tables.StepTables) -> int:
    """At most how many characters the step makes of one."""
    match step:
        case tables.MapCharacters(bounds=bounds):
            return int(np.diff(bounds).max())
        case tables.Rewrite(replacements=replacements):
            return int(np.diff(replacements.bounds).max(initial=1))
        case tables.ReplaceMatches(content=content):
            return max(len(content.tobytes().decode()), 1)
        case tables.PrependText(text=text):
            return len(text.tobytes().decode()) + 1
        case tables.SpellBytes():
            return 4
    return 1


def _lower(step: d.Step) -> Iterator[_Draft]:
    match step:
        case d.UnicodeForm(form, library):
            suffix = "" if library == "tokenizers" else f"_{library}"
            yield named_map(("nfkd" if "K" in form else "nfd") + suffix)
            yield tables.ReorderMarks(_combining_classes(library))
            if form.endswith("C"):
                yield tables.Compose(_combining_classes(library), unicode.compositions(library))
        case d.BertNormalize():
            yield from _lower_bert(step)
        case d.NamedMap(name):
            yield named_map(name)
        case d.CustomMap(pairs):
            yield custom_map(pairs)
        case d.Precompiled():
            yield rewrite_tables(step)
        case d.Replace(d.Pattern(source, "literal"), content) if len(source) == 1:
            yield custom_map(((source, content),))
        case d.Replace(pattern, content):
            yield tables.ReplaceMatches(patterns.matcher(pattern), _bytes(content))
        case d.Strip(left, right):
            yield from _lower_strip(left, right)
        case d.Prepend(text) if text:
            yield _prepend(text)
        case d.TileOffsets():
            yield tables.TileSpans()
        case d.Split():
            yield _lower_split(step)
        case d.Metaspace():
            yield from _lower_metaspace(step)
        case d.ByteLevel(add_prefix_space, use_regex):
            if add_prefix_space:
                yield _prepend(" ", unless=" ")
            if use_regex:
                yield tables.SplitPieces(patterns.splitter(GPT2_PATTERN))
            yield tables.SpellBytes(code_points(ALPHABET))


def _lower_bert(step: d.BertNormalize) -> Iterator[_Draft]:
    if step.clean_text:
        yield named_map("bert_clean")
    if step.space_cjk:
        yield named_map("bert_space_cjk")
    if step.strip_accents:
        yield from _lower(d.UnicodeForm("NFD"))
        yield named_map("strip_nonspacing_marks")
    if step.lowercase:
        yield named_map("lowercase")


def _lower_strip(left: bool, right: bool) -> Iterator[_Draft]:
    spaces = patterns.set_expression(unicode.character_set("whitespace"))
    sides = [rf"\A{spaces}+"] * left + [rf"{spaces}+\z"] * right
    if sides:
        yield from _lower(d.Replace(d.Pattern("|".join(sides), "oniguruma"), ""))


def _lower_split(step: d.Split) -> _Draft:
    match step:
        case d.Split(d.Pattern(name, "class"), behavior, invert=False):
            return CharacterSplits([unicode.character_set(name)], [behavior])
        case d.Split(d.Pattern(source, "literal"), behavior, invert=False) if len(source) == 1:
            return CharacterSplits([mask_of([ord(source)])], [behavior])
    return tables.SplitPieces(patterns.splitter(step.pattern, step.behavior, step.invert))


def _lower_metaspace(step: d.Metaspace) -> Iterator[_Draft]:
    if len(step.replacement) != 1:
        raise TokenizerError(f"Metaspace has {step.replacement[:80]!r} for one character.")
    if step.prepend != "never":
        yield _prepend(step.replacement, " " + step.replacement, step.prepend == "first")
    yield custom_map(((" ", step.replacement),))
    if step.split:
        yield CharacterSplits([mask_of([ord(step.replacement)])], ["merged_with_next"])


def _prepend(text: str, unless: str = "", first_only: bool = False) -> tables.PrependText:
    return tables.PrependText(_bytes(text), code_points(unless), first_only)


def _bytes(text: str) -> tables.Bytes:
    return np.frombuffer(utf8(text), np.uint8)


@cache
def _combining_classes(library: unicode.Source) -> tables.CodePointTable:
    return tables.CodePointTable.from_dense(unicode.combining_classes(library))
