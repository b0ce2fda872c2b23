"""A pattern as a graph in which every choice is decided by which readers are live.

A reader is a node that reads one character. It is live at a position if it can read the character
there and the rest of its path can then succeed. Knowing that, a backtracking matcher's first
successful path can be followed with no backtracking.
"""

from graphlib import TopologicalSorter
from typing import NamedTuple

from kerastok.compile.patterns.sets import Characters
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
)

MAX_NODES = 4096

FAIL, ACCEPT = 0, 1


class Reader(NamedTuple):
    characters: Characters
    next: int


class Branch(NamedTuple):
    """Goes to `yes` if a path from `test` can succeed."""

    test: int
    yes: int
    no: int


class Previous(NamedTuple):
    """Succeeds if `reader` was live one character earlier."""

    reader: int


class Program:
    """A set of readers is an integer with bit `i` for node `i`."""

    def __init__(self, tree: Node) -> None:
        self.nodes: list[Reader | Branch | Previous | None] = [None, None]
        self._shared: dict[Reader | Branch | Previous, int] = {}
        self._visits = 0
        self.start = self._compile(tree, ACCEPT)
        self.readers = {i: node for i, node in enumerate(self.nodes) if isinstance(node, Reader)}
        self.remembered = sum(1 << node.reader for node in self.nodes if isinstance(node, Previous))
        self._order = self._evaluation_order()

    def resolve(self, live: int, previous: int) -> list[int]:
        """For each node, where its first successful path stops: a reader, ACCEPT or FAIL."""
        stops = [FAIL] * len(self.nodes)
        stops[ACCEPT] = ACCEPT
        while live:
            reader = live.bit_length() - 1
            stops[reader] = reader
            live ^= 1 << reader
        for index, node in self._order:
            if isinstance(node, Previous):
                stops[index] = previous >> node.reader & 1
            else:
                stops[index] = stops[node.yes if stops[node.test] else node.no]
        return stops

    def _evaluation_order(self) -> list[tuple[int, Branch | Previous]]:
        """Each branch after those it depends on. Every loop reads, so there is such an order."""
        dependencies = {
            index: tuple(node) for index, node in enumerate(self.nodes) if isinstance(node, Branch)
        }
        return [
            (index, node)
            for index in TopologicalSorter(dependencies).static_order()
            if isinstance(node := self.nodes[index], Branch | Previous)
        ]

    def _reserve(self) -> int:
        if len(self.nodes) >= MAX_NODES:
            raise Refusal(f"it has more than {MAX_NODES} steps once its counts are written out")
        self.nodes.append(None)
        return len(self.nodes) - 1

    def _add(self, node: Reader | Branch | Previous) -> int:
        if node not in self._shared:
            self._shared[node] = index = self._reserve()
            self.nodes[index] = node
        return self._shared[node]

    def _compile(self, tree: Node, then: int) -> int:
        self._visits += 1
        if self._visits > 8 * MAX_NODES:
            raise Refusal(f"it has more than {MAX_NODES} steps once its counts are written out")
        match tree:
            case One(characters):
                return self._add(Reader(characters, then))
            case Sequence(parts):
                for part in reversed(parts):
                    then = self._compile(part, then)
                return then
            case Choice(options):
                rest = self._compile(options[-1], then)
                for option in reversed(options[:-1]):
                    first = self._compile(option, then)
                    rest = self._add(Branch(first, first, rest))
                return rest
            case Repeat():
                return self._repeat(tree, then)
            case Atomic(body):
                return self._continue(self._compile(body, ACCEPT), then)
            case Ahead(body):
                test = self._compile(body, ACCEPT)
            case Behind(characters):
                test = self._add(Previous(self._add(Reader(characters, ACCEPT))))
        return self._add(Branch(test, FAIL, then) if tree.negated else Branch(test, then, FAIL))

    def _repeat(self, repeat: Repeat, then: int) -> int:
        def optional(body: int) -> Branch:
            return Branch(then, then, body) if repeat.lazy else Branch(body, body, then)

        entry, required = then, repeat.least
        if repeat.most is None:
            loop = self._reserve()
            body = self._compile(repeat.body, loop)
            self.nodes[loop] = optional(body)
            entry, required = (body, required - 1) if required else (loop, 0)
        else:
            for _ in range(repeat.most - repeat.least):
                entry = self._add(optional(self._compile(repeat.body, entry)))
        for _ in range(required):
            entry = self._compile(repeat.body, entry)
        return entry

    def _continue(self, start: int, then: int) -> int:
        """A copy of the paths from `start` that goes on to `then`.

        Its branches still test the original, so what follows can't change their choice.
        """
        if then == ACCEPT:
            return start
        copies, pending = {FAIL: FAIL, ACCEPT: then}, []

        def copy(index: int) -> int:
            if index not in copies:
                copies[index] = self._reserve()
                pending.append(index)
            return copies[index]

        entry = copy(start)
        for index in pending:
            match self.nodes[index]:
                case Reader(characters, following):
                    self.nodes[copies[index]] = Reader(characters, copy(following))
                case Branch(test, yes, no):
                    self.nodes[copies[index]] = Branch(test, copy(yes), copy(no))
        return entry
