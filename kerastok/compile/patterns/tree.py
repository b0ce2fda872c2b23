"""A parsed pattern. Both syntaxes reduce to these nodes."""

from dataclasses import dataclass

from kerastok.compile.patterns.sets import Characters


class Refusal(Exception):
    """Names what a pattern has that can't be compiled. Callers add which pattern it is."""


@dataclass(frozen=True)
class One:
    characters: Characters
    folded: bool = False  # a literal that ignores case


@dataclass(frozen=True)
class Sequence:
    parts: tuple["Node", ...]


@dataclass(frozen=True)
class Choice:
    """The first option that leads to a match."""

    options: tuple["Node", ...]


@dataclass(frozen=True)
class Repeat:
    body: "Node"
    least: int
    most: int | None
    lazy: bool = False


@dataclass(frozen=True)
class Atomic:
    """The body's first match, with no second try."""

    body: "Node"


@dataclass(frozen=True)
class Ahead:
    body: "Node"
    negated: bool = False


@dataclass(frozen=True)
class Behind:
    characters: Characters
    negated: bool = False


Node = One | Sequence | Choice | Repeat | Atomic | Ahead | Behind


def can_be_empty(node: Node) -> bool:
    match node:
        case One():
            return False
        case Sequence(parts):
            return all(map(can_be_empty, parts))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(body, least):
            return least == 0 or can_be_empty(body)
        case Atomic(body):
            return can_be_empty(body)
    return True
