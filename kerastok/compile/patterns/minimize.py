"""Makes the two machines smaller by merging states that no text tells apart.

Many pairs of a forward and a backward state never meet in any text, so those entries of the table
may hold anything. Two states whose other entries agree can then share a row: {0: 5} and {1: 7}
become {0: 5, 1: 7}. Finding the fewest rows is NP-hard, so states merge greedily, in one machine
and then the other.
"""

from typing import NamedTuple

Row = dict[int, int]

# Merging stops after this many comparisons in a pass; the machines are right all the same.
_MAX_WORK = 400_000


class Machines(NamedTuple):
    backward: list[list[int]]
    forward: list[Row]  # without the entries that are free
    marks: list[int | None]  # None for a start state that is never entered


def minimize(machines: Machines) -> Machines:
    while True:
        smaller = _merge_backward(_merge_forward(machines))
        if len(smaller.backward) == len(machines.backward):
            return smaller
        machines = smaller


def _merge_forward(machines: Machines) -> Machines:
    outputs = [{} if mark is None else {0: mark} for mark in machines.marks]
    outputs, forward = _Merger(outputs, machines.forward).run()
    return Machines(machines.backward, forward, [output.get(0) for output in outputs])


def _merge_backward(machines: Machines) -> Machines:
    columns = _transpose(machines.forward, len(machines.backward))
    columns, rows = _Merger(columns, [dict(enumerate(row)) for row in machines.backward]).run()
    backward = [list(row.values()) for row in rows]
    return Machines(backward, _transpose(columns, len(machines.forward)), machines.marks)


def _transpose(rows: list[Row], width: int) -> list[Row]:
    columns: list[Row] = [{} for _ in range(width)]
    for index, row in enumerate(rows):
        for key, value in row.items():
            columns[key][index] = value
    return columns


class _Merger:
    """Two states can merge if their outputs agree and their successors can merge too."""

    def __init__(self, outputs: list[Row], successors: list[Row]) -> None:
        self._states = dict(enumerate(zip(outputs, successors, strict=True)))
        self._parents = list(range(len(outputs)))
        self._work = 0

    def run(self) -> tuple[list[Row], list[Row]]:
        kept: list[int] = []
        for state in range(len(self._parents)):
            if self._parents[state] == state and not any(
                self._parents[other] == other and self._try_merge(other, state)
                for other in (kept if self._work < _MAX_WORK else ())
            ):
                kept.append(state)
        kept = [state for state in kept if self._parents[state] == state]
        numbers = {state: number for number, state in enumerate(kept)}
        new = [numbers[self._find(state, {})] for state in range(len(self._parents))]
        outputs = [self._states[state][0] for state in kept]
        rows = [{key: new[to] for key, to in self._states[state][1].items()} for state in kept]
        return outputs, rows

    def _find(self, state: int, trial: dict[int, int]) -> int:
        while (parent := trial.get(state, self._parents[state])) != state:
            state = parent
        return state

    def _try_merge(self, first: int, second: int) -> bool:
        parents: dict[int, int] = {}
        merged: dict[int, tuple[Row, Row]] = {}
        pending = [(first, second)]
        for pair in pending:
            low, high = self._find(pair[0], parents), self._find(pair[1], parents)
            if low == high:
                continue
            if low > high:  # state 0 stays the start
                low, high = high, low
            outputs, row = merged.get(low) or self._states[low]
            other_outputs, other_row = merged.get(high) or self._states[high]
            self._work += 1
            for key, value in other_outputs.items():
                if outputs.get(key, value) != value:
                    return False
            self._work += len(other_row) // 8
            pending += {(row[key], to) for key, to in other_row.items() if row.get(key, to) != to}
            parents[high] = low
            merged[low] = outputs | other_outputs, other_row | row
        for state, parent in parents.items():
            self._parents[state] = parent
        self._states.update(merged)
        return True
