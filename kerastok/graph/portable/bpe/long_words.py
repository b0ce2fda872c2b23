"""BPE's merges for words of any length. docs/portable-engine.md shows why they are exact."""

import tensorflow as tf

from kerastok.graph.portable.arrays import (
    count_through,
    following,
    indices,
    interiors,
    ints,
    keep,
    last_where,
    next_where,
    positions,
    previous,
    put,
    run_begins,
    run_ends,
    scatter,
    tally,
)
from kerastok.graph.portable.bpe.merges import NEVER, SHORT_WORD, Merges
from kerastok.graph.portable.loops import State, collect, leftmost, loop, rarely


def merge_words(merges: Merges, units: tf.Tensor, words: tf.Tensor, for_tflite: bool) -> tf.Tensor:
    """Merges chunks apart, then merges again around each seam until its neighbours stand.

    A token stands at its first unit, and its others are `gone`. The first and the last unit
    must be words of their own.
    """
    begins = run_begins(words)
    chunk_begins = tf.equal((positions(units) - last_where(begins)) % SHORT_WORD, 0)

    def mend(seams: tf.Tensor, reach: tf.Tensor, merged: tf.Tensor) -> State:
        there = tf.not_equal(merged, merges.gone)
        starts, tokens = indices(there), count_through(there) - 1
        token_words = tf.gather(words, starts)
        near = _near(tf.gather(seams, starts), token_words, reach)
        joined = near & previous(near, False) & ~run_begins(token_words)

        at = tf.concat([[0], indices(tf.gather(near, tokens))], 0)
        regions = tf.gather(count_through(~joined), tf.gather(tokens, at))
        merged = put(merged, at, _in_sweeps(merges, tf.gather(units, at), regions))

        counts = count_through(tf.not_equal(merged, merges.gone))
        stays = tf.not_equal(tf.gather(merged, starts), merges.gone)
        inside = tf.gather(counts, following(starts, 1) - 1) - tf.gather(counts, starts)
        changed = near & ~(stays & following(stays, True) & tf.equal(inside, 0))
        doubtful = (changed | previous(changed, False)) & ~joined & ~run_begins(token_words)
        return scatter(starts, ints(doubtful), tf.size(units)) > 0, reach * 4, merged

    merged = merges.in_short_words(units, count_through(chunk_begins))
    seams = chunk_begins & ~begins

    def mended() -> tf.Tensor:
        return loop(lambda seams, *_: tf.reduce_any(seams), mend, (seams, 2, merged))[2]

    # TensorFlow visits each op of a loop with no round too.
    return mended() if for_tflite else rarely(tf.reduce_any(seams), mended, merged, False)


def _near(seams: tf.Tensor, words: tf.Tensor, reach: tf.Tensor) -> tf.Tensor:
    """Marks `reach` tokens of the same word on each side of every seam."""
    at, size = indices(seams), tf.size(seams)
    firsts = tf.maximum(at - reach, tf.gather(last_where(run_begins(words)), at))
    limits = tf.minimum(at + reach, tf.gather(next_where(run_ends(words)), at) + 1)
    return tf.cumsum(tally(firsts, size) - tally(limits, size)) > 0


def _in_sweeps(merges: Merges, symbols: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """Merges words of any length. Each sweep takes only those that may merge further."""

    def body(at: tf.Tensor, symbols: tf.Tensor, words: tf.Tensor) -> tuple[State, State]:
        symbols, busy = _merge_lowest_rank(merges, symbols, words)
        there = tf.not_equal(symbols, merges.gone)
        state = keep((there & busy) | tf.equal(at, 0), at, symbols, words)
        return state, keep(there & ~busy & (at > 0), at, symbols)

    state = positions(symbols), symbols, words
    at, tokens = collect(lambda at, *_: tf.size(at) > 1, body, state, 2)
    at, tokens = tf.concat([[0], at], 0), tf.concat([symbols[:1], tokens], 0)
    return scatter(at, tokens - merges.gone, tf.size(symbols)) + merges.gone


def _merge_lowest_rank(merges: Merges, symbols: tf.Tensor, words: tf.Tensor) -> State:
    """Merges, from the left, all of a word's pairs that have its lowest rank.

    A new token that makes a pair of no higher rank with the next symbol takes that in at once.
    If it would do so with the token before it, its word stops there for this sweep.
    """
    symbols = tf.concat([symbols, [merges.inert]], 0)
    begins = tf.concat([run_begins(words), [True]], 0)
    words, size = count_through(begins) - 1, tf.size(symbols)
    as_right = tf.where(begins, merges.inert, symbols)
    ranks, results = merges.look_up(symbols, following(as_right, merges.inert))
    lowest = tf.gather(tf.math.unsorted_segment_min(ranks, words, size), words)
    busy = lowest < NEVER

    def grow(starts: tf.Tensor, lefts: tf.Tensor) -> State:
        limit = tf.gather(lowest, starts)

        def step(_grew: tf.Tensor, tokens: tf.Tensor, ends: tf.Tensor, _stop: tf.Tensor) -> State:
            stop = merges.look_up(lefts, tokens)[0] <= limit
            rank, longer = merges.look_up(tokens, tf.gather(as_right, ends))
            grew = (rank <= limit) & ~stop
            return tf.reduce_any(grew), tf.where(grew, longer, tokens), ends + ints(grew), stop

        state = True, tf.gather(results, starts), starts + 2, starts < 0
        return loop(lambda grew, *_: grew, step, state)[1:]

    starts = indices(busy & tf.equal(ranks, lowest))
    tokens, ends, _ = grow(starts, tf.fill(tf.shape(starts), merges.inert))
    tokens, ends = scatter(starts, tokens, size), scatter(starts, ends, size)
    starts = leftmost(ends)

    ends = tf.gather(ends, starts)
    lefts = put(symbols, ends - 1, tf.gather(tokens, starts))
    lefts = tf.where(begins, merges.inert, previous(lefts, merges.inert))
    tokens, ends, stop = grow(starts, tf.gather(lefts, starts))
    owners = tf.gather(words, starts)
    stops = tf.cumsum(ints(stop), exclusive=True)
    in_time = tf.equal(stops, tf.gather(stops, last_where(run_begins(owners))))
    starts, ends, tokens = keep(in_time, starts, ends, tokens)

    merged = tf.where(interiors(starts, ends, size), merges.gone, put(symbols, starts, tokens))
    return merged[:-1], busy[:-1]
