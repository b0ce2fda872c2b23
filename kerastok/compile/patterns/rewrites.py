"""Refuses the shapes that Rust's regex libraries rewrite into patterns with other matches.

regex-syntax takes a shared start out of a choice, so `a+a|a+b` finds all of "aab" where
backtracking finds "aa". fancy-regex regroups `a+b?a+`, which then matches one "a". Whether a
rewrite happens depends on the rest of the pattern, so the shapes count wherever they are.
"""

from kerastok.compile.patterns import sets
from kerastok.compile.patterns.sets import Characters
from kerastok.compile.patterns.tree import (
    Ahead,
    Atomic,
    Choice,
    Node,
    One,
    Refusal,
    Repeat,
    Sequence,
    can_be_empty,
)

_MAX_SHARED_PARTS = 32  # a longer shared start isn't worth the time that checking it takes


def refuse_rewritten(node: Node) -> None:
    match node:
        case Choice(options):
            _check_shared_start([_parts(option) for option in options])
            for option in options:
                refuse_rewritten(option)
        case Sequence(parts):
            for index in range(len(parts) - 2):
                _check_twin_loops(*parts[index : index + 3])
            for part in parts:
                refuse_rewritten(part)
        case Repeat(Sequence((first, Repeat(Sequence((*_, last))) as middle)), most=None):
            _check_twin_loops(first, middle, last)
    if isinstance(node, Repeat | Atomic | Ahead):
        refuse_rewritten(node.body)


def _check_twin_loops(first: Node, middle: Node, last: Node) -> None:
    optional = isinstance(middle, Repeat) and can_be_empty(middle)
    if optional and (body := _looped(first)) and body == _looped(last):
        raise Refusal("tiktoken rewrites two like loops around an optional part, as in a+b?a+")


def _looped(node: Node) -> Node | None:
    """What the node repeats without limit, through any nested quantifiers."""
    unlimited = False
    while isinstance(node, Repeat):
        unlimited |= node.most is None
        node = node.body
    return node if unlimited else None


def _parts(node: Node) -> list[Node]:
    """The node as a flat sequence, simplified as regex-syntax would."""
    match node:
        case Sequence(parts):
            return [flat for part in parts for flat in _parts(part)]
        case Repeat(most=0):
            return []
        case Repeat(body, 1, 1):
            return _parts(body)
        case One(characters):
            return [One(characters)]
        case Repeat(One(characters), least, most, lazy):
            return [Repeat(One(characters), least, most, lazy)]
    return [node]


def _check_shared_start(options: list[list[Node]]) -> None:
    for index, heads in enumerate(zip(*options, strict=False)):
        head = heads[0]
        if any(map(_is_compound, heads)):
            harmful = len({_first([other]) for other in heads}) == 1
        elif any(other != head for other in heads):
            return
        elif isinstance(head, Repeat) and head.least != head.most:
            # The repeat has only one place to stop if nothing that follows can continue it.
            rests = [Sequence(tuple(option[index + 1 :])) for option in options]
            following = sets.union(_first([rest]) for rest in rests)
            overlap = sets.intersection([_first([head]), following])
            harmful = bool(overlap) or any(map(can_be_empty, rests)) or index > _MAX_SHARED_PARTS
        else:
            continue
        if harmful:
            raise Refusal("tiktoken rewrites alternatives that all start alike, as in a+a|a+b")
        if any(other != head for other in heads):
            return


def _is_compound(node: Node) -> bool:
    return isinstance(node, Choice) or (isinstance(node, Repeat) and not isinstance(node.body, One))


def _first(parts: list[Node]) -> Characters:
    """The characters with which a match of the parts can start."""
    found = []
    for part in parts:
        match part:
            case One(characters):
                found.append(characters)
            case Sequence(inner):
                found.append(_first(list(inner)))
            case Choice(options):
                found += [_first([option]) for option in options]
            case Repeat(body) | Atomic(body):
                found.append(_first([body]))
        if not can_be_empty(part):
            break
    return sets.union(found)
