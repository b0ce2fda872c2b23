"""Which tokens of a text, or of a pair, go into each row. The rules are those of `tokenizers`."""

from typing import NamedTuple

import tensorflow as tf

from kerastok.definition import Side
from kerastok.graph.portable.arrays import expand
from kerastok.graph.portable.failures import require
from kerastok.kernel.layout import Truncation


class Windows(NamedTuple):
    """Row `r` takes `lengths[t][r]` tokens of text `t`, from its flat token `begins[t][r]`."""

    begins: list[tf.Tensor]
    lengths: list[tf.Tensor]
    samples: tf.Tensor | None = None  # None if row `r` is sample `r`


def cut(
    row_splits: list[tf.Tensor],
    room: int | None,
    truncation: Truncation,
    side: Side,
    stride: int | None,
) -> Windows:
    """Fits each sample into `room` tokens: in one row, or with `stride` in as many as it takes."""
    begins = [splits[:-1] for splits in row_splits]
    lengths = [splits[1:] - begin for splits, begin in zip(row_splits, begins, strict=True)]
    if room is None:
        return Windows(begins, lengths)
    kept = _kept_lengths(lengths, room, truncation)
    if stride is not None:
        return _slide(begins, lengths, kept, side, stride)
    if side == "left":
        begins = [splits[1:] - keep for splits, keep in zip(row_splits, kept, strict=True)]
    return Windows(begins, kept)


def _kept_lengths(lengths: list[tf.Tensor], room: int, truncation: Truncation) -> list[tf.Tensor]:
    if len(lengths) == 1:
        return [tf.minimum(lengths[0], room)]
    first, second = lengths
    if truncation == "longest_first":
        share = tf.where(first > second, room - room // 2, room // 2)
        first = tf.minimum(first, tf.maximum(share, room - second))
        return [first, tf.minimum(second, room - first)]
    shortened, whole = (first, second) if truncation == "only_first" else (second, first)
    kept = require(
        tf.minimum(shortened, room - whole),
        (whole < room) | (first + second <= room),
        f'With truncation="{truncation}", the other text alone fills the {room} tokens that a '
        'pair has room for. Raise sequence_length, or use truncation="longest_first".',
        sizes=(tf.reduce_max(whole), max(room - 1, 0)),
    )
    return [kept, whole] if truncation == "only_first" else [whole, kept]


def _slide(
    begins: list[tf.Tensor],
    lengths: list[tf.Tensor],
    kept: list[tf.Tensor],
    side: Side,
    stride: int,
) -> Windows:
    steps, counts = [], []
    for length, keep in zip(lengths, kept, strict=True):
        step = require(
            tf.maximum(keep - stride, 1),
            (keep > stride) | (keep >= length),
            f"A text of a pair has room for no more tokens than stride={stride}, so its windows "
            "can't advance. Lower stride, or raise sequence_length.",
            sizes=(stride + 1, tf.reduce_min(tf.where(keep < length, keep, stride))),
        )
        steps.append(step)
        counts.append(1 + (length - keep + step - 1) // step)

    samples, numbers = _enumerate_windows(counts)
    windows = Windows([], [], samples)
    for *per_sample, number in zip(begins, lengths, kept, steps, numbers, strict=True):
        begin, length, keep, step = (tf.gather(values, samples) for values in per_sample)
        remaining = length - number * step
        taken = tf.minimum(keep, remaining)
        windows.begins.append(begin + (number * step if side == "right" else remaining - taken))
        windows.lengths.append(taken)
    return windows


def _enumerate_windows(counts: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Each row's sample, and which window of each text it holds.

    A pair gets every combination. Those of the first text's first window come last, but for (0, 0).
    """
    totals = counts[0] if len(counts) == 1 else counts[0] * counts[1]
    samples, number = expand(totals)
    if len(counts) == 1:
        return samples, [number]
    width, total = tf.gather(counts[1], samples), tf.gather(totals, samples)
    moved = number - 1 + width
    cell = tf.where(number > 0, tf.where(moved < total, moved, moved - total + 1), 0)
    return samples, [cell // width, cell % width]
