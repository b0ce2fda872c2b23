"""Reads the parts of a regular expression that stand for one character: escapes and brackets."""

import re

from kerastok.compile.patterns import sets
from kerastok.compile.patterns.sets import Characters
from kerastok.compile.patterns.tree import Refusal
from kerastok.compile.tables import CODE_POINTS

MAX_NESTING = 32

_CONTROLS = dict(zip("tnrfvae", "\t\n\r\f\v\a\x1b", strict=True))
_SHORTHANDS = {"w": "word", "s": "space", "d": "digit", "h": "hex"}
_HEX = "[0-9a-fA-F]"
_CODE_POINT = {
    # Oniguruma reads \x80 to \xff as raw bytes.
    "oniguruma": re.compile(rf"x\{{({_HEX}{{1,8}})\}}|x([0-7]{_HEX})|u({_HEX}{{4}})"),
    "rust": re.compile(rf"[xuU]\{{({_HEX}{{1,8}})\}}|x({_HEX}{{2}})|u({_HEX}{{4}})|U({_HEX}{{8}})"),
}
_PROPERTY = {
    "oniguruma": re.compile(r"([pP])\{(\^?)([^{}]{1,64})\}"),
    "rust": re.compile(r"([pP])()(?:\{([^{}]{1,64})\}|([A-Za-z]))"),
}
_POSIX = re.compile(r"\[:(\^?)([a-z]+):\]")


class Scanner:
    def __init__(self, source: str, syntax: str) -> None:
        self.source = source
        self.syntax = syntax
        self.is_rust = syntax == "rust"
        self.position = 0

    def at(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.position)

    def at_end(self) -> bool:
        return self.position == len(self.source)

    def take(self, text: str) -> bool:
        found = self.at(text)
        self.position += len(text) * found
        return found

    def take_match(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        found = expression.match(self.source, self.position)
        if found:
            self.position = found.end()
        return found

    def take_character(self) -> str:
        if self.at_end():
            raise Refusal("it ends inside a bracket or an escape")
        self.position += 1
        return self.source[self.position - 1]

    def unsupported(self, what: str, start: int, length: int) -> Refusal:
        text = self.source[start : start + length]
        return Refusal(f"{what} {text!r} at position {start} is not supported")

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise Refusal(f"it is nested more than {MAX_NESTING} deep")

    def named(self, name: str, start: int) -> Characters:
        characters = sets.named(self.syntax, name)
        if characters is None:
            raise self.unsupported("the class", start, self.position - start)
        return characters

    def escape(self, ignore_case: bool, kind: str = "escape") -> str | Characters:
        """The character or class that follows a backslash."""
        start = self.position - 1
        if found := self.take_match(_CODE_POINT[self.syntax]):
            code_point = int(next(filter(None, found.groups())), 16)
            if code_point >= CODE_POINTS:
                raise self.unsupported("the code point", start, self.position - start)
            return chr(code_point)
        if found := self.take_match(_PROPERTY[self.syntax]):
            name = re.sub("[ _-]", "", found[3] or found[4]).lower()
            characters = self.named(f"property.{name}", start)
            return self._finish(characters, ignore_case, (found[1] == "P") != bool(found[2]))
        letter = self.take_character()
        if letter in _CONTROLS:
            return _CONTROLS[letter]
        if letter in "wsdhWSDH":
            characters = self.named(f"{kind}.{_SHORTHANDS[letter.lower()]}", start)
            return sets.complement(characters) if letter.isupper() else characters
        if (letter.isascii() and letter.isalnum()) or (self.is_rust and letter in "<>"):
            raise self.unsupported("the escape", start, 2)
        return letter

    def bracket(self, ignore_case: bool, depth: int, outermost: bool = True) -> Characters:
        """The class that follows an opening bracket."""
        self.check_depth(depth)
        if self.at(":") and not self.is_rust:
            raise self.unsupported("the class", self.position - 1, 2)
        negated = self.take("^")
        operands = [self._operand(ignore_case, depth, first=True)]
        while self.take("&&"):
            operands.append(self._operand(ignore_case, depth, first=False))
        self.take("]")
        characters = operands[0] if len(operands) == 1 else sets.intersection(operands)
        if ignore_case and outermost and not self.is_rust:
            long_folds = () if negated else sets.folds(self.syntax, "long_folds")
            for code_point in long_folds:
                if sets.contains(characters, code_point):
                    raise Refusal(f"{chr(code_point)!r} has a multi-character case fold")
            characters = sets.with_other_cases(self.syntax, characters)
        characters = sets.complement(characters) if negated else characters
        if negated and not outermost and not self.is_rust and max(characters, default=0) <= 128:
            raise Refusal("Oniguruma misreads a nested negated class that leaves only ASCII")
        return characters

    def _finish(self, characters: Characters, ignore_case: bool, negated: bool) -> Characters:
        # Rust folds case before each negation; Oniguruma only in the outermost bracket.
        if ignore_case and self.is_rust:
            characters = sets.with_other_cases(self.syntax, characters)
        return sets.complement(characters) if negated else characters

    def _operand(self, ignore_case: bool, depth: int, first: bool) -> Characters:
        members = [sets.single("]")] if first and self.take("]") else []
        if members and self.at("-"):
            raise self.unsupported("the range", self.position - 1, 3)
        while not self.at("]", "&&"):
            members.append(self._member(ignore_case, depth))
        if not members:
            raise self.unsupported(
                "the empty side of", self.source.rfind("&&", 0, self.position + 2), 2
            )
        return self._finish(sets.union(members), ignore_case, negated=False)

    def _member(self, ignore_case: bool, depth: int) -> Characters:
        start = self.position
        low = self._item(ignore_case, depth)
        if not self.at("-") or self.at("-]"):
            return sets.single(low) if isinstance(low, str) else low
        if self.at("--", "-&&"):
            raise self.unsupported("the class operator", self.position, 2)
        self.take("-")
        high = self._item(ignore_case, depth)
        if not (isinstance(low, str) and isinstance(high, str) and low <= high):
            raise self.unsupported("the range", start, self.position - start)
        return ord(low), ord(high) + 1

    def _item(self, ignore_case: bool, depth: int) -> str | Characters:
        start = self.position
        if self.at("--") or (self.is_rust and self.at("~~")):
            raise self.unsupported("the class operator", start, 2)
        if found := self.take_match(_POSIX):
            return self._finish(self.named(f"posix.{found[2]}", start), ignore_case, bool(found[1]))
        if self.take("["):
            return self.bracket(ignore_case, depth + 1, outermost=False)
        if self.take("\\"):
            return self.escape(ignore_case, "bracketed")
        return self.take_character()
