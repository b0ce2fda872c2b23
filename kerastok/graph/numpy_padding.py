"""Pads unpaired texts in NumPy. The ops of `layout` make an eager call fifty times slower."""

import itertools

import numpy as np
from numpy.typing import NDArray

from kerastok.compile.tables import Ints
from kerastok.graph.interface import Tokens
from kerastok.kernel.layout import Layout


def pad_eagerly(tokens: Tokens, layout: Layout) -> tuple[Ints, NDArray[np.bool_]]:
    """The rows and their mask, from tokens that already have the template's around them."""
    length, room = layout.length, layout.room
    assert length is not None and room is not None
    cut = layout.tokens_before + (room if layout.truncation_side == "right" else 0)
    ids, splits = tokens.ids.numpy(), tokens.row_splits.numpy().tolist()
    rows = np.empty((len(splits) - 1, length), np.int32)
    rows.fill(layout.pad_id)
    mask = np.zeros(rows.shape, np.bool_)
    for row, (begin, end) in enumerate(itertools.pairwise(splits)):
        count = end - begin
        if count > length:
            rows[row, :cut] = ids[begin : begin + cut]
            rows[row, cut:] = ids[end - (length - cut) : end]
            mask[row] = True
        else:
            used = slice(count) if layout.padding_side == "right" else slice(length - count, None)
            rows[row, used] = ids[begin:end]
            mask[row, used] = True
    return rows, mask
