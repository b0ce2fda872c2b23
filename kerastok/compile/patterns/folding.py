"""Refuses patterns in which Oniguruma may match one character with several, as "ß" with "ss".

Whether it does depends on how it has joined neighbouring literals, so any that can meet count.
"""

from kerastok.compile.patterns import sets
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


def refuse_long_folds(tree: Node, long_folds: dict[int, str]) -> None:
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
