"""Control flow whose total work stays close to the work that there is to do."""

from collections.abc import Callable
from typing import Any, TypeVar

import tensorflow as tf

from kerastok.graph.portable.arrays import (
    count_before,
    indices,
    ints,
    keep,
    positions,
    put,
    tally,
)

State = tuple[tf.Tensor, ...]
T = TypeVar("T")

FEW_LANES = 256  # below this, an op costs more than its elements do
ROUNDS_PER_FLUSH = 64


def loop(condition: Callable[..., tf.Tensor], body: Callable[..., Any], state: State) -> State:
    """A while loop in which any tensor may change its size."""
    state = tuple(tf.convert_to_tensor(part) for part in state)
    shapes = tuple(tf.TensorShape([None] * part.shape.rank) for part in state)
    return tuple(tf.while_loop(condition, lambda *parts: tuple(body(*parts)), state, shapes))


def if_any(mask: tf.Tensor, change: Callable[[], T], unchanged: T) -> T:
    return tf.cond(tf.reduce_any(mask), change, lambda: unchanged)


def collect(
    condition: Callable[..., tf.Tensor],
    body: Callable[..., tuple[State, State]],
    state: State,
    outputs: int,
) -> State:
    """Loops, and joins the int32 vectors that `body` returns beside its next state.

    Appending copies what is there, so outputs gather in a small buffer first.
    """
    empty = (tf.zeros([0], tf.int32),) * outputs

    def joined(old: State, new: State) -> State:
        return tuple(tf.concat(pair, 0) for pair in zip(old, new, strict=True))

    def step(rounds: tf.Tensor, *parts: tf.Tensor) -> State:
        state, found = body(*parts[outputs:])
        return rounds + 1, *joined(parts[:outputs], found), *state

    def steps(*parts: tf.Tensor) -> State:
        _, *after = loop(
            lambda rounds, *parts: (rounds < ROUNDS_PER_FLUSH) & condition(*parts[outputs:]),
            step,
            (0, *empty, *parts[outputs:]),
        )
        return *joined(parts[:outputs], tuple(after[:outputs])), *after[outputs:]

    return loop(lambda *parts: condition(*parts[outputs:]), steps, (*empty, *state))[:outputs]


def settle(step: Callable[..., tuple[tf.Tensor, State]], lanes: State) -> State:
    """Steps independent lanes until none moves. A lane that has stopped must stay as it is.

    `step` returns which lanes moved, and the lanes. Stopped lanes are set aside once they are many.
    """

    def until_sparse(lanes: State) -> State:
        def body(_count: tf.Tensor, _moved: tf.Tensor, *lanes: tf.Tensor) -> State:
            moved, lanes = step(*lanes)
            moved = ints(moved)
            return tf.reduce_sum(moved), moved, *lanes

        size = tf.size(lanes[0])
        sparse = tf.maximum(size // 2 - FEW_LANES, 0)
        return loop(lambda count, *_: count > sparse, body, (size, lanes[0], *lanes))

    def resume(_count: tf.Tensor, moved: tf.Tensor, *lanes: tf.Tensor) -> State:
        moving = indices(moved > 0)
        count, *parts = until_sparse(tuple(tf.gather(lane, moving) for lane in lanes))
        olds = (moved, *lanes)
        return count, *(put(old, moving, new) for old, new in zip(olds, parts, strict=True))

    return loop(lambda count, *_: count > 0, resume, until_sparse(lanes))[2:]


def follow(jumps: tf.Tensor, firsts: tf.Tensor) -> tf.Tensor:
    """Marks the positions on the paths from `firsts`, by doubling. Paths end, and stay, at 0."""

    def double(_more: tf.Tensor, jumps: tf.Tensor, visited: tf.Tensor) -> State:
        reached = tf.gather(jumps, visited)
        (reached,) = keep(reached > 0, reached)
        return tf.size(reached) > 0, tf.gather(jumps, jumps), tf.concat([visited, reached], 0)

    visited = loop(lambda more, *_: more, double, (True, jumps, firsts))[2]
    return tally(visited, tf.size(jumps)) > 0


def leftmost(ends: tf.Tensor) -> tf.Tensor:
    """The starts of the matches that a scan from the left takes.

    The match at `i` ends at `ends[i]`, inside the vector; there is none unless that is after `i`.

    >>> leftmost(tf.constant([2, 3, 4, 0, 0])).numpy().tolist()
    [0, 2]
    """
    matched = ends > positions(ends)
    starts = indices(matched)
    ends = tf.gather(ends, starts)

    def scan() -> tf.Tensor:
        jumps = tf.gather(count_before(matched), ends)
        jumps = tf.concat([[0], tf.where(jumps < tf.size(starts), jumps + 1, 0)], 0)
        return keep(follow(jumps, tf.ones([1], tf.int32))[1:], starts)[0]

    return if_any(ends[:-1] > starts[1:], scan, starts)
