"""Sparse tables that take a few gathers to read, and no hashing or probing."""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from kerastok.graph.portable.constants import Table

Integers = NDArray[np.integer]

PATIENCE = 24  # rounds with next to no progress before the table grows


def place(rows: Integers, columns: Integers, height: int, width: int) -> tuple[Integers, int]:
    """Finds `bases` that give every cell its own slot `bases[row] ^ column`, and the slot count.

    Rows try random bases all at once, the fullest first. Slots 0 and 1 stay free.
    """
    block = 1 << max(width - 1, 1).bit_length()

    def whole_blocks(slots: int) -> int:
        return -(-slots // block) * block

    random = np.random.RandomState(0)
    bases = np.zeros(height, np.int64)
    taken = np.zeros(whole_blocks(len(rows) + 2), bool)
    taken[:2] = True
    claims = np.zeros(len(taken), np.int64)
    fullness = np.ceil(2 * np.log2(np.bincount(rows, minlength=height)[rows]))
    for level in np.unique(fullness[fullness > 0])[::-1]:
        (cells,) = np.nonzero(fullness == level)
        lowest = stalled = 0
        while len(cells):
            waiting, row = np.unique(rows[cells], return_inverse=True)
            # A few rows try many bases each, so that every round is worth its overhead.
            tries = random.randint(lowest, len(taken), (max(8192 // len(cells), 1), len(waiting)))
            attempt, cell = np.nonzero(taken[tries[:, row] ^ columns[cells]])
            free = np.ones(tries.shape, bool)
            free[attempt, row[cell]] = False
            chosen, fits = tries[free.argmax(0), np.arange(len(waiting))], free.max(0)
            slots, fitting = chosen[row] ^ columns[cells], fits[row]
            claims[slots[fitting]] = row[fitting]
            fits[row[claims[slots] != row]] = False
            bases[waiting[fits]] = chosen[fits]
            taken[slots[fits[row]]] = True
            cells = cells[~fits[row]]
            stalled = stalled + 1 if fits.mean() < 0.02 else 0
            if stalled == PATIENCE:
                lowest, stalled = len(taken), 0
                taken = np.pad(taken, (0, whole_blocks(2 * len(cells))))
                claims = np.zeros(len(taken), np.int64)
    alone = fullness == 0
    bases[rows[alone]] = np.flatnonzero(~taken)[: alone.sum()] ^ columns[alone]
    return bases, len(taken)


class PairIndex:
    """Gives each of some distinct pairs of numbers below `count` a slot.

    A pair's row is `left ^ right`, which spreads out the many pairs that share a side.
    """

    def __init__(self, lefts: Integers, rights: Integers, count: int) -> None:
        rows = lefts ^ rights
        bases, self._size = place(rows, lefts, 1 << count.bit_length(), count)
        self._slots = bases[rows] ^ lefts
        self._bases = Table(bases)
        self._owners = self.column(rows, -1)

    def column(self, values: Integers, fill: int = 0) -> Table:
        return Table(self.by_slot(values, fill))

    def by_slot(self, values: np.ndarray, fill: object) -> np.ndarray:
        """The pairs' `values`, each in its slot."""
        column = np.full(self._size, fill, values.dtype)
        column[self._slots] = values
        return column

    def find(self, lefts: tf.Tensor, rights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Whether each pair is there, and a slot that is safe to read either way."""
        rows = tf.bitwise.bitwise_xor(lefts, rights)
        slots = tf.bitwise.bitwise_xor(self._bases(rows), lefts)
        return tf.equal(self._owners(slots), rows), slots
