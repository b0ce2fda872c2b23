"""Parses a regular expression as Oniguruma (in `tokenizers`) or fancy-regex (in tiktoken) does."""

import re

from kerastok.compile.patterns import sets
from kerastok.compile.patterns.refusals import refuse_long_folds, refuse_rewritten
from kerastok.compile.patterns.scanner import Scanner
from kerastok.compile.patterns.sets import EVERYTHING, Characters
from kerastok.compile.patterns.tree import (
    Ahead,
    Atomic,
    Behind,
    Choice,
    Node,
    One,
    Refusal,
    Repeat,
    Sequence,
    can_be_empty,
)

Flags = frozenset[str]

_IGNORE_CASE, _DOT_ALL, _LINES = "ignore case", "dot matches all", "anchors at lines"
_FLAGS = {
    "oniguruma": {"i": _IGNORE_CASE, "m": _DOT_ALL},
    "rust": {"i": _IGNORE_CASE, "s": _DOT_ALL, "m": _LINES},
}
_LEADING_FLAGS = re.compile(r"\(\?([a-zA-Z]+)()\)")
_GROUP_FLAGS = re.compile(r"\?([a-zA-Z]*)(?:-([a-zA-Z]+))?:")
_GROUP_NAME = re.compile(r"\?P?<[A-Za-z_][A-Za-z0-9_]*>")
_QUANTIFIER = re.compile(r"[?*+]|\{(?!,?\})([0-9]{0,5})(,?)([0-9]{0,5})\}")
_COUNTS = {"?": (0, 1), "*": (0, None), "+": (1, None)}

_NEWLINE = sets.single("\n")
_NOT_NEWLINE = sets.complement(_NEWLINE)
_TEXT_START = Behind(EVERYTHING, negated=True)
_TEXT_END = Ahead(One(EVERYTHING), negated=True)
_LINE_START = Behind(_NOT_NEWLINE, negated=True)
_LINE_END = Ahead(One(_NOT_NEWLINE), negated=True)


def parse(source: str, syntax: str) -> Node:
    """
    >>> parse("a+?", "rust")
    Repeat(body=One(characters=(97, 98), folded=False), least=1, most=None, lazy=True)
    """
    parser = _Parser(source, syntax)
    flags: Flags = frozenset([] if parser.is_rust else [_LINES])
    if found := parser.take_match(_LEADING_FLAGS):
        flags = parser.change_flags(flags, found)
    tree = parser.choice(flags, depth=0)
    if not parser.at_end():
        raise Refusal(f"the ')' at position {parser.position} closes no group")
    if parser.is_rust:
        refuse_rewritten(tree)
    elif parser.has_folded_literals:
        refuse_long_folds(tree, sets.folds(syntax, "long_folds"))
    return tree


class _Parser(Scanner):
    has_folded_literals = False

    def change_flags(self, flags: Flags, found: re.Match[str]) -> Flags:
        meanings = _FLAGS[self.syntax]
        added, removed = found[1], found[2] or ""
        if not set(added + removed) <= meanings.keys():
            raise self.unsupported("a flag of", found.start(), len(found[0]))
        return (flags | {meanings[flag] for flag in added}) - {meanings[flag] for flag in removed}

    def choice(self, flags: Flags, depth: int) -> Node:
        self.check_depth(depth)
        options = [self._sequence(flags, depth)]
        while self.take("|"):
            options.append(self._sequence(flags, depth))
        return options[0] if len(options) == 1 else Choice(tuple(options))

    def _sequence(self, flags: Flags, depth: int) -> Node:
        parts = []
        while not (self.at_end() or self.at("|", ")")):
            parts.append(self._quantified(self._atom(flags, depth)))
        return parts[0] if len(parts) == 1 else Sequence(tuple(parts))

    def _quantified(self, body: Node) -> Node:
        found = self.take_match(_QUANTIFIER)
        if not found:
            return body
        least, most = _COUNTS.get(found[0]) or _interval(found)
        if most is not None and least > most:
            raise self.unsupported("the reversed count", found.start(), len(found[0]))
        # To Oniguruma, the second sign of {n}? and {n,m}+ is a quantifier of its own.
        counted = found[0] not in _COUNTS and not self.is_rust
        looped_again = counted and self.at("+")
        if (most != 1 or looped_again) and (can_be_empty(body) or (looped_again and least == 0)):
            # Libraries differ on when an empty round ends the loop.
            raise Refusal(f"it repeats what can be empty, at position {found.start()}")
        if self.take("?"):
            if counted and not found[2]:
                return Repeat(Repeat(body, least, most), 0, 1)
            lazy = Repeat(body, least, most, lazy=True)
            return Atomic(lazy) if self.is_rust and self.take("+") else lazy
        greedy = Repeat(body, least, most)
        if not self.take("+"):
            return greedy
        return Repeat(greedy, 1, None) if counted else Atomic(greedy)

    def _atom(self, flags: Flags, depth: int) -> Node:
        start = self.position
        if self.at("?", "*", "+") or re.match(r"\{[0-9,]", self.source[start : start + 2]):
            raise self.unsupported("the quantifier", start, 1)
        if self.take("("):
            return self._group(flags, depth + 1)
        if self.take("["):
            return One(self.bracket(_IGNORE_CASE in flags, depth + 1))
        if self.take("."):
            return One(EVERYTHING if _DOT_ALL in flags else _NOT_NEWLINE)
        if anchor := self._anchor(flags):
            return anchor
        item = self.escape(_IGNORE_CASE in flags) if self.take("\\") else self.take_character()
        if not isinstance(item, str):
            return One(item)
        if _IGNORE_CASE not in flags:
            return One(sets.single(item))
        self.has_folded_literals = True
        return One(sets.with_other_cases(self.syntax, sets.single(item)), folded=True)

    def _anchor(self, flags: Flags) -> Node | None:
        start = self.position
        if self.take(r"\A") or (_LINES not in flags and self.take("^")):
            return _TEXT_START
        if self.take(r"\z") or (_LINES not in flags and self.take("$")):
            return _TEXT_END
        if self.take("$"):
            return _LINE_END
        if self.take("^"):
            # For Oniguruma, a final newline starts no line.
            return _LINE_START if self.is_rust else Sequence((_LINE_START, Ahead(One(EVERYTHING))))
        if not self.is_rust and self.take(r"\Z"):
            return Ahead(Sequence((Repeat(One(_NEWLINE), 0, 1), _TEXT_END)))
        if self.at(r"\b{", r"\B{"):
            raise self.unsupported("the boundary", start, 3)
        if self.take(r"\b") or self.take(r"\B"):
            return _boundary(self.named("escape.word", start), self.source[start + 1] == "B")
        return None

    def _group(self, flags: Flags, depth: int) -> Node:
        start = self.position - 1
        kind = next((kind for kind in ("?=", "?!", "?<=", "?<!", "?>") if self.take(kind)), None)
        if kind is None:
            if found := self.take_match(_GROUP_FLAGS):
                flags = self.change_flags(flags, found)
            elif not self.take_match(_GROUP_NAME) and self.at("?", "*"):
                raise self.unsupported("the group", start, 4)
        body = self.choice(flags, depth)
        if not self.take(")"):
            raise Refusal(f"the '(' at position {start} is never closed")
        if kind is None:
            return body
        if kind == "?>":
            return Atomic(body)
        if kind in ("?=", "?!"):
            return Ahead(body, negated=kind == "?!")
        if not isinstance(body, One):
            raise Refusal(f"the lookbehind at position {start} is not one character or class")
        return Behind(body.characters, negated=kind == "?<!")


def _interval(found: re.Match[str]) -> tuple[int, int | None]:
    least, comma, most = found.groups()
    if not comma:
        return int(least + most), int(least + most)
    return int(least or 0), int(most) if most else None


def _boundary(word: Characters, negated: bool) -> Node:
    after_word = Sequence((Behind(word), Ahead(One(word), negated=not negated)))
    after_other = Sequence((Behind(word, negated=True), Ahead(One(word), negated=negated)))
    return Choice((after_word, after_other))
