"""Runs a pattern's automaton over all characters at once.

The pass from the right gives each character a summary of what follows it. The pass from the left
reads those summaries, and marks where matches begin. With GPT-2's pattern in "a  b", the first
tells the second space that a letter follows, and the second pass begins the piece " b" there.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from kerastok.compile.tables import Automaton, Ints, Mark
from kerastok.graph.portable.arrays import following, neighbourhood, previous
from kerastok.graph.portable.constants import CharacterTable, Constant, Table
from kerastok.graph.portable.loops import State, loop
from kerastok.graph.portable.text import Text

GUESSES = 24
CHUNK = 64
SHORT_MEMORY = 6
MOST_RUNS = 30_000


def _memory(table: Ints, may_follow: NDArray[np.bool_]) -> int | None:
    """How many of the last symbols decide the state, if a few always do.

    Runs each state beside the fresh one, on all the symbols that `may_follow` each other, until
    the two have met everywhere.
    """
    states, symbols = np.indices(table.shape).reshape(2, -1)
    runs = np.stack([states, np.zeros_like(states), symbols])
    for length in range(1, SHORT_MEMORY + 1):
        runs[:2] = table[runs[:2], runs[2]]
        runs = np.unique(runs[:, runs[0] != runs[1]], axis=1)
        if not runs.size:
            return length
        if runs.size > MOST_RUNS:
            break
        earlier, symbols = np.nonzero(may_follow[runs[2]])
        runs = np.vstack([runs[:2, earlier], symbols])
    return None


class _Pass:
    """Solves `state[i] = table[state[i - 1], symbol[i]]`, from state 0 at each fresh position.

    It guesses each state by running the table over the last few symbols. In "a  b", two symbols
    tell the second space that it follows one. Where a few symbols don't always decide, it then
    works each state out again from its neighbour's guess, until the guesses stop changing.
    """

    def __init__(self, table: Ints, may_follow: NDArray[np.bool_], backward: bool) -> None:
        self._states, self._symbols = table.shape
        self._backward = backward
        self._memory = _memory(table, may_follow)
        restarts = np.repeat(table[:1], self._states, axis=0)
        self._table = Table(np.hstack([table, restarts]).T)

    def __call__(self, symbols: tf.Tensor, fresh: tf.Tensor) -> tf.Tensor:
        rows = tf.where(fresh, symbols + self._symbols, symbols) * self._states
        neighbours = following if self._backward else previous

        def improve(_wrong: tf.Tensor, rounds: tf.Tensor, states: tf.Tensor) -> State:
            better = self._table(rows + neighbours(states, 0))
            return tf.reduce_any(tf.not_equal(better, states)), rounds + 1, better

        lately = [rows, *neighbourhood(rows, (self._memory or 3) - 1, self._backward)]
        guesses = self._table(lately.pop())
        while lately:
            guesses = self._table(lately.pop() + guesses)
        if self._memory:
            return guesses
        wrong, _, states = loop(
            lambda wrong, rounds, _: wrong & (rounds < GUESSES), improve, (True, 0, guesses)
        )
        return tf.cond(wrong, lambda: self._in_order(rows), lambda: states)

    def _in_order(self, rows: tf.Tensor) -> tf.Tensor:
        if self._backward:
            return tf.reverse(self._in_chunks(tf.reverse(rows, [0])), [0])
        return self._in_chunks(rows)

    def _in_chunks(self, rows: tf.Tensor) -> tf.Tensor:
        """For states with a long memory, such as the count of digits in a number, modulo three.

        It finds what each chunk does to every state, joins those maps by doubling to learn the
        state that each chunk starts in, and then runs all chunks side by side.
        """
        size = tf.size(rows)
        padded = tf.concat([rows, tf.zeros([CHUNK - size % CHUNK], tf.int32)], 0)
        steps = tf.transpose(tf.reshape(padded, [-1, CHUNK]))
        chunks = tf.range(tf.shape(steps)[1])
        _, maps = loop(
            lambda step, _: step < CHUNK,
            lambda step, maps: (step + 1, self._table(tf.gather(steps, step)[:, None] + maps)),
            (0, tf.tile(tf.range(self._states)[None], [tf.size(chunks), 1])),
        )

        def compose(distance: tf.Tensor, maps: tf.Tensor) -> State:
            # The first chunk starts afresh, so a map that reaches it ignores its argument.
            earlier = tf.gather(maps, tf.maximum(chunks - distance, 0))
            flat = tf.reshape(maps, [-1])
            return distance * 2, tf.gather(flat, chunks[:, None] * self._states + earlier)

        _, maps = loop(lambda distance, _: distance < tf.size(chunks), compose, (1, maps))

        def run(step: tf.Tensor, states: tf.Tensor, history: tf.Tensor) -> State:
            states = self._table(tf.gather(steps, step) + states)
            return step + 1, states, tf.concat([history, states], 0)

        entries = previous(maps[:, 0], 0)
        _, _, history = loop(lambda step, *_: step < CHUNK, run, (0, entries, entries[:0]))
        return tf.reshape(tf.transpose(tf.reshape(history, [CHUNK, -1])), [-1])[:size]


class Stretches:
    def __init__(self, automaton: Automaton) -> None:
        self._classes = CharacterTable(automaton.classes, 0)
        summaries, classes = automaton.backward.shape
        follows = np.zeros((summaries, summaries), np.bool_)
        follows[automaton.backward, np.arange(summaries)[:, None]] = True
        self._backward = _Pass(automaton.backward, np.ones((classes, classes), np.bool_), True)
        self._forward = _Pass(automaton.forward, follows, False)
        self._begins = Constant(automaton.marks & Mark.BEGINS > 0)
        self._selected = Constant(automaton.marks & Mark.SELECTED > 0)
        self.can_select = bool(np.any(automaton.marks & Mark.SELECTED))

    def __call__(self, text: Text) -> tuple[tf.Tensor, tf.Tensor]:
        """Where stretches begin, and which characters are selected; finished tokens never are."""
        summaries = self._backward(self._classes(text.codes), text.ends())
        states = self._forward(summaries, text.begins)
        return self._begins(states), self._selected(states) & text.plain()
