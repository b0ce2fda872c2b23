"""Automata for splits that need to see only two neighbouring characters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.tables import CODE_POINTS, Automaton, CodePointTable, Ints, Mark
from kerastok.definition import Behavior

Mask = NDArray[np.bool_]
Membership = list[bool]  # for each of the sets, whether a character is in it

MAX_SETS = 4

_CUTS: dict[Behavior, Callable[[bool, bool], bool]] = {
    "isolated": lambda left, right: left or right,
    "removed": lambda left, right: left != right,
    "contiguous": lambda left, right: left != right,
    "merged_with_previous": lambda left, right: left,
    "merged_with_next": lambda left, right: right,
}


def mask_of(code_points: Sequence[int] | Ints) -> Mask:
    mask = np.zeros(CODE_POINTS, np.bool_)
    mask[code_points] = True
    return mask


def neighbour_automaton(
    sets: list[Mask],
    cuts: Callable[[Membership, Membership], bool],
    selects: Callable[[Membership], bool] = lambda membership: False,
) -> Automaton:
    """Cuts between two characters where `cuts` says so, and selects those that `selects` names.

    A character's class has a bit for each set that it is in. The backward machine only passes the
    class on. The forward state is 0 at the start, and then 1 + 2 * class + (1 after a cut): it
    remembers the class for the next comparison, and its last bit gives the mark BEGINS.

    With the digits as the one set, and cuts where membership changes, "a12" goes through the states
    2 (class 0, cut), 4 (class 1, cut) and 3 (class 1, no cut), which makes "a" and "12".
    """
    classes = np.zeros(CODE_POINTS, np.uint8)
    for bit, mask in enumerate(sets):
        classes |= mask.view(np.uint8) << bit
    count = 1 << len(sets)
    members = [[bool(c >> bit & 1) for bit in range(len(sets))] for c in range(count)]
    forward = [[1 + 2 * c + 1 for c in range(count)]]
    marks = [0]
    for left in members:
        row = [1 + 2 * c + cuts(left, right) for c, right in enumerate(members)]
        forward += [row, row]
        marks += [Mark.SELECTED * selects(left) | begins for begins in (0, Mark.BEGINS)]
    return Automaton(
        CodePointTable.from_dense(classes),
        np.tile(np.arange(count, dtype=np.int32), (count, 1)),
        np.array(forward, np.int32),
        np.array(marks, np.int32),
    )


@dataclass(frozen=True, eq=False)
class CharacterSplits:
    """Splits in a row, each at single characters. Together they take one pass."""

    sets: list[Mask]
    behaviors: list[Behavior]

    def then(self, other: "CharacterSplits") -> "CharacterSplits":
        return CharacterSplits(self.sets + other.sets, self.behaviors + other.behaviors)

    def automaton(self) -> Automaton:
        numbered = list(enumerate(self.behaviors))
        return neighbour_automaton(
            self.sets,
            lambda left, right: any(_CUTS[how](left[i], right[i]) for i, how in numbered),
            lambda member: any(member[i] and how == "removed" for i, how in numbered),
        )
