"""From a label for each word to a label for each token."""

from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.core.ragged import Ragged, splits_of
from kerastok.layers import tensors

_WRONG_ROWS = (
    "labels needs one row for each text. With windows, pass the sample_index of encode as well."
)
_TOO_FEW = (
    "A text has more words than labels. Give encode the words that the labels belong to, with "
    "is_split_into_words=True."
)


@tf.autograph.experimental.do_not_convert
def align_labels(
    word_ids: Any, labels: Any, sample_index: Any = None, *, all_tokens: bool = False
) -> tuple[Any, Any]:
    """The label of each token's word, and weights that are 1 on the first token of each word.

    Special tokens and padding have the label 0 and the weight 0. NumPy `word_ids` give NumPy
    arrays, and tensors give tensors, also in `dataset.map`.

    Args:
        word_ids: That field of `encode`.
        labels: For each text, a number or a vector for each word: ragged, padded, or lists.
        sample_index: That field of `encode`, where a `stride` gave a text several rows.
        all_tokens: Gives a word's later tokens the weight 1 too.

    >>> align_labels(np.array([[-1, 0, 0, 1, -1]]), [[7, 8]])
    (array([[0, 7, 7, 8, 0]], dtype=int32), array([[0., 1., 0., 1., 0.]], dtype=float32))
    """
    gives_numpy = isinstance(word_ids, np.ndarray | list)
    if tf.executing_eagerly():
        xp, words = np, np.asarray(tensors.host_numbers(word_ids))
        sample_index = tensors.host_numbers(sample_index)
    else:
        xp, words = tf.experimental.numpy, tf.convert_to_tensor(word_ids)
    if len(words.shape) not in (1, 2):
        raise ValueError(
            f"word_ids must be one row or a batch of rows, not of shape {words.shape}."
        )
    is_one_row = len(words.shape) == 1
    values, splits = _flat_labels(labels, is_one_row)
    aligned = _align(xp, xp.atleast_2d(words), values, splits, sample_index, all_tokens)
    token_labels, weights = (rows[0] if is_one_row else rows for rows in aligned)
    if xp is not np:
        token_labels = tf.ensure_shape(token_labels, [*words.shape, *values.shape[1:]])
        return token_labels, tf.ensure_shape(weights, words.shape)
    if gives_numpy:
        return token_labels, weights
    return tensors.to_backend(token_labels), tensors.to_backend(weights)


def _align(
    xp: Any, words: Any, values: Any, splits: Any, sample_index: Any, all_tokens: bool
) -> tuple[Any, Any]:
    """`xp` is NumPy, or TensorFlow's likeness of it."""
    text_count = xp.size(splits) - 1
    if sample_index is None:
        texts = np.arange(len(words)) if xp is np else tf.range(tf.shape(words)[0])
        fits = xp.equal(xp.size(texts), text_count)
    else:
        texts = xp.asarray(sample_index)
        fits = xp.all(xp.less(texts, text_count))
    texts = _checked(texts, fits, _WRONG_ROWS)
    in_word = words >= 0
    places = xp.add(xp.take(splits, texts)[:, None], words)
    places = _checked(places, xp.all(places < xp.take(splits, texts + 1)[:, None]), _TOO_FEW)

    after_a_zero = xp.pad(values, [(1, 0)] + [(0, 0)] * (len(values.shape) - 1), "constant")
    token_labels = xp.take(after_a_zero, xp.where(in_word, places + 1, 0), 0)
    before = xp.concatenate([words[:, :1] - 1, words[:, :-1]], 1)
    counts = in_word if all_tokens else in_word & xp.not_equal(words, before)
    return token_labels, xp.asarray(counts, np.float32)


def _checked(value: Any, holds: Any, message: str) -> Any:
    if tf.executing_eagerly():
        if not holds:
            raise ValueError(message)
        return value
    with tf.control_dependencies([tf.Assert(holds, [message])]):
        return tf.identity(value)


def _flat_labels(labels: Any, is_one_text: bool) -> tuple[Any, Any]:
    """All labels in a row, and where those of each text start."""
    if tf.is_tensor(labels) and not tf.executing_eagerly():
        rows = labels[None] if is_one_text or labels.shape.rank == 1 else labels
        rows = rows if isinstance(rows, tf.RaggedTensor) else tf.RaggedTensor.from_tensor(rows)
        is_numeric = rows.dtype != tf.string
    else:
        rows = tensors.host_numbers(labels)
        if not isinstance(rows, Ragged):
            rows = _joined([rows] if is_one_text or (len(rows) and np.isscalar(rows[0])) else rows)
        is_numeric = rows.values.dtype.kind in "biuf"
    if not is_numeric:
        raise TypeError("labels must be numbers. Look names up first, as with StringLookup.")
    return rows.values, rows.row_splits


def _joined(rows: Any) -> Ragged:
    values = np.concatenate([row for row in rows if len(row)] or [np.zeros(0, int)])
    if not isinstance(rows, np.ndarray):  # Python's numbers get the types that Keras uses
        values = values.astype({"i": "int32", "f": "float32"}.get(values.dtype.kind, values.dtype))
    return Ragged(values, splits_of([len(row) for row in rows]))
