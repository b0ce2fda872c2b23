"""Refuses the patterns that a library doesn't match as they are written."""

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

Edges = tuple[set[str], set[str]]

_MAX_SHARED_PARTS = 32  # a longer shared start isn't worth the time that checking it takes


def refuse_rewritten(node: Node) -> None:
    """Refuses the shapes that Rust's regex libraries rewrite into patterns with other matches.

    regex-syntax takes a shared start out of a choice, so `a+a|a+b` finds all of "aab" where
    backtracking finds "aa". fancy-regex regroups `a+b?a+`, which then matches one "a". Whether a
    rewrite happens depends on the rest of the pattern, so the shapes count wherever they are.
    """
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


def refuse_long_folds(tree: Node, long_folds: dict[int, str]) -> None:
    """Refuses patterns in which Oniguruma may match one character with several, as "ß" with "ss".

    Whether it does depends on how it has joined neighbouring literals, so any that can meet count.
    """
    openings = {fold[:2] for fold in long_folds.values()}

    def meet(lasts: set[str], firsts: set[str]) -> None:
        for pair in sorted(openings):
            if pair[0] in lasts and pair[1] in firsts:
                raise Refusal(f"{pair!r} starts a multi-character case fold")

    def edges(node: Node) -> Edges:
        """The folded literals with which the node can start, and end."""
        firsts: set[str] = set()
        lasts: set[str] = set()
        match node:
            case One(characters, folded=True):
                cases = [c for start, end in sets.runs(characters) for c in range(start, end)]
                if long := long_folds.keys() & cases:
                    raise Refusal(f"{chr(min(long))!r} has a multi-character case fold")
                firsts = lasts = set(map(chr, cases))
            case Sequence(parts):
                at_start = True
                for part in parts:
                    part_firsts, part_lasts = edges(part)
                    meet(lasts, part_firsts)
                    firsts |= part_firsts if at_start else set()
                    if not can_be_empty(part):
                        at_start, lasts = False, set()
                    lasts |= part_lasts
            case Choice(options):
                for option_firsts, option_lasts in map(edges, options):
                    firsts |= option_firsts
                    lasts |= option_lasts
            case Repeat(body, least):
                firsts, lasts = edges(body)
                if least > 1:
                    meet(lasts, firsts)
            case Atomic(body):
                return edges(body)
            case Ahead(body):
                edges(body)
        return firsts, lasts

    edges(tree)
