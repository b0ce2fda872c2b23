r"""Builds the two machines of an `Automaton` from a program.

A backtracking matcher tries one way, and backs up if that fails further on. Two passes avoid that.
The first reads from the right, and notes at each character which ways would succeed from there.
The second reads from the left and, knowing that, takes the right way at once.

Take ` ?a+| +` on "  a", two spaces and a letter. The pattern has three readers, which are its
parts that read a character: the optional space, the letter, and the run of spaces.

    character   readers that would succeed     the second pass
    " "         the run of spaces              begins a match with that reader
    " "         the run, and the optional one  goes on with the run, which is greedy
    "a"         the letter                     begins a new match

A backward state is such a set of readers, which are called live. A forward state is the place in
the program that the match has reached, with the marks of the character just read: BEGINS on the
first and third character here. Both kinds of state are found by trying every class of character
on every state found so far.
"""

import functools
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from kerastok.compile.patterns.minimize import Machines, minimize
from kerastok.compile.patterns.program import ACCEPT, FAIL, Program
from kerastok.compile.patterns.sets import Characters
from kerastok.compile.patterns.tree import Refusal
from kerastok.compile.tables import CODE_POINTS, Automaton, CodePointTable, Ints
from kerastok.limits import MAX_AUTOMATON_CLASSES, MAX_AUTOMATON_STATES

# What may be built before minimizing; these bound the time that a refusal takes.
_MAX_DRAFT_STATES = 512
_MAX_DRAFT_CLASSES = 512
_MAX_WORK = 2_000_000

# A character's marks, from whether it starts a match or gap, whether it is in a match, and
# whether the character before it was (None at the start of the text).
Marker = Callable[[bool, bool, bool | None], int]


def build(program: Program, marker: Marker) -> Automaton:
    builder = _Builder(program)
    bounds, classes, readers_of_class = _classify(program)
    lives, backward = builder.backward(readers_of_class)
    forward, marks = builder.forward(lives, backward, marker)
    machines = minimize(Machines(backward, forward, marks))
    if max(len(machines.backward), len(machines.forward)) > MAX_AUTOMATON_STATES:
        raise _too_many_states()
    # Classes whose columns are equal become one.
    columns = list(zip(*machines.backward, strict=True))
    distinct = sorted(set(columns))
    table, merged = np.array(distinct, np.int32).T, np.array(list(map(distinct.index, columns)))
    if table.shape[1] > MAX_AUTOMATON_CLASSES:
        raise _too_many_classes()
    dense = np.repeat(merged[classes].astype(np.uint8), np.diff(bounds))
    steps = [[row.get(state, 0) for state in range(len(table))] for row in machines.forward]
    return Automaton(
        classes=CodePointTable.from_dense(dense),
        backward=np.ascontiguousarray(table),
        forward=np.array(steps, np.int32),
        marks=np.array([mark or 0 for mark in machines.marks], np.int32),
    )


def _too_many_states() -> Refusal:
    return Refusal(f"it needs more than {MAX_AUTOMATON_STATES} states")


def _too_many_classes() -> Refusal:
    return Refusal(f"it tells apart more than {MAX_AUTOMATON_CLASSES} classes of characters")


def _classify(program: Program) -> tuple[Ints, Ints, list[int]]:
    """Cuts the code points into runs; gives each run's class, and each class's readers.

    Characters that the same readers take are one class. For `[a-f]|[d-z]` the runs start at 0, a,
    d, g and after z, and there are four classes: no reader, the first, both and the second.
    """
    readers_of_set: dict[Characters, int] = defaultdict(int)
    for index, reader in program.readers.items():
        readers_of_set[reader.characters] |= 1 << index
    toggles = defaultdict(int, {0: 0, CODE_POINTS: 0})
    for characters, readers in readers_of_set.items():
        for bound in characters:
            toggles[bound] ^= readers
    bounds = sorted(toggles)
    numbers: dict[int, int] = {}
    classes, readers = [], 0
    for bound in bounds[:-1]:
        readers ^= toggles[bound]
        classes.append(numbers.setdefault(readers, len(numbers)))
    if len(numbers) > _MAX_DRAFT_CLASSES:
        raise _too_many_classes()
    return np.array(bounds, np.int32), np.array(classes, np.int32), list(numbers)


class _Builder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._work = 0
        self._resolve = functools.cache(self._resolve_once)

    def _spend(self, work: int, states: int = 0) -> None:
        self._work += work
        if self._work > _MAX_WORK or states > _MAX_DRAFT_STATES:
            raise _too_many_states()

    def _resolve_once(self, live: int, previous: int) -> list[int]:
        self._spend(len(self._program.nodes))
        return self._program.resolve(live, previous)

    def backward(self, readers_of_class: list[int]) -> tuple[list[int], list[list[int]]]:
        """Each state's live readers, and its row of the table.

        A reader is live at a character if it takes that character, and its path can go on from
        the next one. State 0 is the end of the text, where none is live.
        """
        program = self._program
        contexts = {readers & program.remembered for readers in readers_of_class}
        lives, numbers, table = [0], {0: 0}, []
        for live in lives:
            ready = {}
            for previous in contexts:
                stops = self._resolve(live, previous)
                ready[previous] = sum(
                    1 << index for index, reader in program.readers.items() if stops[reader.next]
                )
            row = []
            for readers in readers_of_class:
                earlier = readers & ready[readers & program.remembered]
                if earlier not in numbers:
                    numbers[earlier] = len(lives)
                    lives.append(earlier)
                row.append(numbers[earlier])
            table.append(row)
            self._spend(len(row), len(lives))
        return lives, table

    def forward(
        self, lives: list[int], backward: list[list[int]], marker: Marker
    ) -> tuple[list[dict[int, int]], list[int | None]]:
        """The rows and marks. A row has only the backward states that can come next.

        From a state, the path runs on to the next live reader. If it reaches ACCEPT first, the
        match is over and a new one is tried here; if that fails too, the character is in a gap.
        """
        program = self._program
        can_follow: list[set[int]] = [set() for _ in lives]
        for later, row in enumerate(backward):
            for earlier in row:
                can_follow[earlier].add(later)
        anywhere = {state for row in backward for state in row}
        # A state has four parts: the node to go on from, whether the last character was in a
        # match, that character's marks, and the readers that took it, for lookbehinds.
        states: list[tuple[int, bool | None, int | None, int]] = [(ACCEPT, None, None, 0)]
        numbers: dict[tuple[int, bool, int, int], int] = {}
        rows: list[dict[int, int]] = [{}]
        pending = {0: anywhere}
        while pending:
            number, inputs = pending.popitem()
            node, was_match, _, previous = states[number]
            for summary in sorted(inputs - rows[number].keys()):
                stops = self._resolve(lives[summary], previous)
                between = stops[node] == ACCEPT
                reader = stops[program.start if between else node]
                is_match = reader != FAIL
                begins = between and (is_match or was_match is not False)
                state = (
                    program.readers[reader].next if is_match else ACCEPT,
                    is_match,
                    marker(begins, is_match, was_match),
                    lives[summary] & program.remembered,
                )
                if state not in numbers:
                    numbers[state] = len(states)
                    states.append(state)
                    rows.append({})
                rows[number][summary] = target = numbers[state]
                pending.setdefault(target, set()).update(can_follow[summary] & anywhere)
                self._spend(10 + len(can_follow[summary]) // 8, len(states))
        return rows, [marks for _, _, marks, _ in states]
