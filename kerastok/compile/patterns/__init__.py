"""Compiles patterns to automata that match as their library's backtracking engine does.

A pattern is compiled exactly or refused by name. Results are shared: don't change them.
"""

import functools

from kerastok.compile import unicode
from kerastok.compile.patterns import bimachine, clusters, parser, sets
from kerastok.compile.patterns.program import Program
from kerastok.compile.patterns.sets import set_expression
from kerastok.compile.patterns.tree import Node, One, Refusal, Sequence, can_be_empty
from kerastok.compile.tables import Automaton, Mark
from kerastok.definition import Behavior, Pattern
from kerastok.errors import UnsupportedError
from kerastok.limits import MAX_PATTERN_LENGTH

__all__ = ["graphemes", "matcher", "set_expression", "splitter"]

# A stretch is a match or the gap between two. These are the neighbours that a behavior joins, each
# as (the earlier is a match, the later is a match). Split at "-", "a-b" is a gap, a match and a
# gap, so joining (False, True) gives "a-" and "b".
_JOINS: dict[str, set[tuple[bool, bool]]] = {
    "isolated": set(),
    "removed": set(),
    "contiguous": {(True, True), (False, False)},
    "merged_with_previous": {(False, True)},
    "merged_with_next": {(True, False)},
}


def matcher(pattern: Pattern, *, trusted: bool = False) -> Automaton:
    """Stretches are the matches, which are SELECTED, and the gaps between them."""
    return splitter(pattern, "removed", trusted=trusted)


def splitter(
    pattern: Pattern,
    behavior: Behavior = "isolated",
    invert: bool = False,
    *,
    trusted: bool = False,
) -> Automaton:
    """Stretches are the pieces of `tokenizers`' Split, and the removed ones are SELECTED.

    `trusted` lifts the limit on length, for expressions that kerastok writes itself.

    >>> splitter(Pattern(r"\\d+", "rust"), "removed").backward.shape
    (2, 2)
    """
    try:
        if len(pattern.source) > MAX_PATTERN_LENGTH and not trusted:
            raise Refusal(f"it is longer than {MAX_PATTERN_LENGTH} characters")
        return _splitter(pattern, behavior, invert)
    except Refusal as refusal:
        shown = repr(pattern.source[:200]) + "..." * (len(pattern.source) > 200)
        raise UnsupportedError(f"Can't use the pattern {shown}: {refusal}.") from None


@functools.cache
def graphemes() -> Automaton:
    """Stretches are the extended grapheme clusters that `tokenizers`' Precompiled sees."""
    return _build(clusters.cluster(), "isolated", invert=False)


@functools.lru_cache(maxsize=128)
def _splitter(pattern: Pattern, behavior: Behavior, invert: bool) -> Automaton:
    if behavior not in _JOINS:
        raise Refusal(f"the behavior {behavior!r} is not one of {', '.join(_JOINS)}")
    tree = _parse(pattern)
    if can_be_empty(tree):
        raise Refusal("it can match the empty string")
    return _build(tree, behavior, invert)


def _parse(pattern: Pattern) -> Node:
    if pattern.syntax == "literal":
        return Sequence(tuple(One(sets.single(character)) for character in pattern.source))
    if pattern.syntax == "class":
        return One(tuple(unicode.set_bounds(pattern.source).tolist()))
    if pattern.syntax in ("oniguruma", "rust"):
        return parser.parse(pattern.source, pattern.syntax)
    raise Refusal(f"the syntax {pattern.syntax!r} is unknown")


def _build(tree: Node, behavior: Behavior, invert: bool) -> Automaton:
    def marks(begins: bool, is_match: bool, was_match: bool | None) -> int:
        """A character gets BEGINS if a piece starts at it, and SELECTED if its piece is removed."""
        if was_match is not None and (was_match != invert, is_match != invert) in _JOINS[behavior]:
            begins = False
        removed = behavior == "removed" and is_match != invert
        return Mark.BEGINS.value * begins | Mark.SELECTED.value * removed

    return bimachine.build(Program(tree), marks)
