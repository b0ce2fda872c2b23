"""Runs an automaton over all characters at once."""

import numpy as np
import tensorflow as tf

from kerastok.compile.tables import Automaton, Ints, Mark
from kerastok.graph.portable.arrays import following, previous, run_begins
from kerastok.graph.portable.constants import CharacterTable, Table, constant
from kerastok.graph.portable.loops import State, loop
from kerastok.graph.portable.text import Text

GUESSES = 24
CHUNK = 64


class _Pass:
    """Solves `state[i] = table[state[i - 1], symbol[i]]`, from state 0 at each fresh position."""

    def __init__(self, table: Ints, backward: bool) -> None:
        self._states, self._symbols = table.shape
        self._backward = backward
        restarts = np.repeat(table[:1], self._states, axis=0)
        self._table = Table(np.hstack([table, restarts]).T)

    def __call__(self, symbols: tf.Tensor, fresh: tf.Tensor) -> tf.Tensor:
        rows = tf.where(fresh, symbols + self._symbols, symbols) * self._states
        neighbours = following if self._backward else previous

        def improve(_wrong: tf.Tensor, rounds: tf.Tensor, states: tf.Tensor) -> State:
            better = self._table(rows + neighbours(states, 0))
            return tf.reduce_any(tf.not_equal(better, states)), rounds + 1, better

        # Most states depend on a few characters only, so guesses soon stop changing.
        wrong, _, states = loop(
            lambda wrong, rounds, _: wrong & (rounds < GUESSES),
            improve,
            (True, 0, self._table(rows + neighbours(self._table(rows), 0))),
        )
        return tf.cond(wrong, lambda: self._in_order(rows), lambda: states)

    def _in_order(self, rows: tf.Tensor) -> tf.Tensor:
        if self._backward:
            return tf.reverse(self._in_chunks(tf.reverse(rows, [0])), [0])
        return self._in_chunks(rows)

    def _in_chunks(self, rows: tf.Tensor) -> tf.Tensor:
        """Finds what each chunk does to every state, composes those maps, and runs the chunks."""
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
        self._backward = _Pass(automaton.backward, backward=True)
        self._forward = _Pass(automaton.forward, backward=False)
        self._begins = constant(automaton.marks & Mark.BEGINS > 0)
        self._selected = constant(automaton.marks & Mark.SELECTED > 0)
        self.can_select = bool(np.any(automaton.marks & Mark.SELECTED))

    def __call__(self, text: Text) -> tuple[tf.Tensor, tf.Tensor]:
        """Where stretches begin, and which characters are selected; finished tokens never are."""
        begins = run_begins(text.pieces)
        summaries = self._backward(self._classes(text.codes), following(begins, True))
        states = self._forward(summaries, begins)
        return tf.gather(self._begins, states), tf.gather(self._selected, states) & text.plain()
