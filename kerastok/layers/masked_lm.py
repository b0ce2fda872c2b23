"""Batches for training a masked language model."""

import functools
import numbers
import os
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from kerastok.core.ragged import Ragged
from kerastok.definition import TextSlot
from kerastok.errors import check_count
from kerastok.graph import native
from kerastok.kernel.layout import MODEL_FIELDS, checked_fields
from kerastok.kernel.masking import MILLION, Recipe
from kerastok.layers import tensors
from kerastok.layers.tokenizer import Tokenizer

_NO_WORDS = np.zeros((0, 0), np.int32)


class MaskedLM:
    """Turns texts into the inputs, labels and weights of a masked language model, as BERT does.

    Of each row's tokens, `mask_rate` are chosen, and at least one, but never a special token or
    padding. Of those, 80% become the mask token, 10% a random token, and 10% stay. Each call
    chooses anew. It runs eagerly and in `dataset.map`, with any backend.

    Args:
        tokenizer: A layer with a mask token. Its `sequence_length` is that of the rows.
        mask_rate: The share of tokens to choose.
        whole_words: Chooses all of a word's tokens or none.
        seed: Makes the series of calls repeatable. It defaults to one from Python's `random`, which
            `keras.utils.set_random_seed` sets.
        fields: The fields of `encode` that the model takes. By default token_ids, padding_mask
            and, if the tokenizer's template has two segments, segment_ids.

    >>> from kerastok import BertTokenizer
    >>> tokenizer = BertTokenizer(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tea"], True)
    >>> inputs, labels, weights = MaskedLM(tokenizer)(["tea"])
    >>> [rows.numpy().tolist() for rows in (inputs["mask_positions"], labels, weights)]
    [[[1]], [[5]], [[1.0]]]
    """

    def __init__(
        self,
        tokenizer: Tokenizer,
        mask_rate: float = 0.15,
        whole_words: bool = False,
        seed: int | None = None,
        *,
        fields: Sequence[str] | None = None,
    ) -> None:
        if not isinstance(tokenizer, Tokenizer) or tokenizer.token_out_type == "string":
            raise TypeError("MaskedLM needs a layer that gives ids, as kerastok.load makes.")
        if whole_words and tokenizer.codec.with_length(None).encode("a b")["word_ids"].max() < 1:
            raise ValueError("whole_words=True needs a tokenizer that splits texts into words.")
        if seed is not None:
            check_count("seed", seed, 0)
        self._tokenizer = tokenizer
        self._recipe = _recipe_of(tokenizer, mask_rate)
        self._whole_words = bool(whole_words)
        self._fields = checked_fields(fields or _model_fields(tokenizer), "char")
        needed = ["token_ids", "padding_mask", *["word_ids"] * self._whole_words]
        self._encoded = tuple(dict.fromkeys([*self._fields, *needed]))
        self._in_kernel = tokenizer.engine == "native"
        self._seed = (random if seed is None else random.Random(int(seed))).getrandbits(62)
        self._process = os.getpid()

    @tf.autograph.experimental.do_not_convert
    def __call__(self, texts: Any, pairs: Any = None) -> tuple[dict[str, Any], Any, Any]:
        """`texts` may also be a dict with token_ids, such as a batch of packed blocks."""
        is_eager = not tensors.needs_ops(texts, pairs)
        if isinstance(texts, Mapping):
            inputs = rows = self._checked(texts, pairs)
        else:
            if is_eager:
                sides = tensors.host_texts(texts), tensors.host_texts(pairs, "pairs")
                rows = self._tokenizer.codec.encode(*sides, fields=self._encoded)
            else:
                rows = self._tokenizer.encode(texts, pairs, fields=self._encoded)
            inputs = {name: rows[name] for name in self._fields}
        mask = self._mask_eagerly if is_eager else self._mask_with_ops
        ids, positions, labels, weights = mask(
            rows["token_ids"],
            rows.get("padding_mask"),
            rows["word_ids"] if self._whole_words else _NO_WORDS,
        )
        inputs = {**inputs, "token_ids": ids, "mask_positions": positions}
        inputs = {name: _to_backend(value) for name, value in inputs.items()}
        return inputs, _to_backend(labels), _to_backend(weights)

    def _checked(self, rows: Mapping[str, Any], pairs: Any) -> Mapping[str, Any]:
        for name in ["token_ids", *["word_ids"] * self._whole_words]:
            if name not in rows:
                raise ValueError(f"A dict for this MaskedLM needs {name}, but has {list(rows)}.")
        if pairs is not None:
            raise ValueError("MaskedLM takes pairs beside texts, not beside a dict of ids.")
        return rows

    def _mask_eagerly(self, ids: Any, padding_mask: Any, word_ids: Any) -> Sequence[np.ndarray]:
        ids = _as_array(ids, np.int32)
        if ids.ndim not in (1, 2):
            raise _wrong_shape()
        is_token = np.ones(ids.shape, bool) if padding_mask is None else padding_mask
        rows = np.atleast_2d(ids, _as_array(is_token, bool), _as_array(word_ids, np.int32))
        mask = self._recipe.mask_in_kernel if self._in_kernel else self._recipe.mask_in_python
        masked = mask(rows[0], rows[1], rows[2], self._next_seed())
        return masked if ids.ndim == 2 else [column[0] for column in masked]

    def _next_seed(self) -> int:
        if os.getpid() != self._process:
            # A data loader copies us into new workers for each epoch, so a count would start over.
            return random.getrandbits(62)
        self._seed += 1
        return self._seed

    def _mask_with_ops(self, ids: Any, padding_mask: Any, word_ids: Any) -> Sequence[tf.Tensor]:
        if isinstance(ids, tf.RaggedTensor) or ids.shape.rank not in (1, 2):
            raise _wrong_shape()
        is_token = tf.ones_like(ids, bool) if padding_mask is None else padding_mask
        rows = [tf.cast(ids, tf.int32), tf.cast(is_token, bool), tf.cast(word_ids, tf.int32)]
        rows = [tf.expand_dims(each, 0) if each.shape.rank == 1 else each for each in rows]
        seed = self._graph_seed.assign_add(1)
        if self._in_kernel:
            masked = native.mask(self._recipe, rows[0], rows[1], rows[2], seed)
        else:
            types = [tf.int32, tf.int32, tf.int32, tf.float32]
            masked = tf.numpy_function(self._recipe.mask_in_python, [*rows, seed], types)
        count, length = rows[0].shape
        widths = [length, *[length and self._recipe.width(length)] * 3]
        for column, width in zip(masked, widths, strict=True):
            column.set_shape([count, width])
        return masked if ids.shape.rank == 2 else [column[0] for column in masked]

    @functools.cached_property
    def _graph_seed(self) -> tf.Variable:
        # A seeded random op would not do: tf.data starts it over in each epoch.
        def make() -> tf.Variable:
            with tf.device("CPU"):
                return tf.Variable(self._seed, dtype=tf.int64, trainable=False)

        # A function may make variables only in its first trace, even under `tf.init_scope`, and a
        # MaskedLM that is made inside it is new in each. Another thread is outside any trace.
        with ThreadPoolExecutor(1) as outside:
            return outside.submit(make).result()


def _recipe_of(tokenizer: Tokenizer, mask_rate: float) -> Recipe:
    if not isinstance(mask_rate, numbers.Real) or not 0 < mask_rate <= 1:
        raise ValueError(f"mask_rate must be above 0 and at most 1, not {mask_rate!r}.")
    mask_id = tokenizer.mask_token_id
    if mask_id is None:
        raise ValueError(
            'This tokenizer has no mask token. Add one: with_tokens(["<mask>"], special=True).'
        )
    is_plain = np.array([token is not None for token in tokenizer.get_vocabulary()], np.uint8)
    # A bare vocabulary may hold these without calling them special.
    markers = [mask_id, tokenizer.start_token_id, tokenizer.end_token_id]
    markers += [tokenizer.unknown_token_id, tokenizer.pad_token_id or None]
    is_plain[[*tokenizer.special_token_ids, *(id for id in markers if id is not None)]] = False
    return Recipe(is_plain, mask_id, max(round(mask_rate * MILLION), 1))


def _model_fields(tokenizer: Tokenizer) -> tuple[str, ...]:
    """RoBERTa takes no segment_ids, and Keras before 3.16 would mistake them for another input."""
    slots = tokenizer.definition.template.pair
    has_segments = any(isinstance(slot, TextSlot) and slot.segment for slot in slots)
    return tuple(name for name in MODEL_FIELDS if has_segments or name != "segment_ids")


def _as_array(rows: Any, dtype: Any) -> np.ndarray:
    if type(rows) is not np.ndarray:
        rows = tensors.host_numbers(rows)
        if isinstance(rows, Ragged):
            raise _wrong_shape()
    return np.ascontiguousarray(rows, dtype)


def _to_backend(value: Any) -> Any:
    return tensors.to_backend(value) if isinstance(value, np.ndarray | tf.Tensor) else value


def _wrong_shape() -> ValueError:
    return ValueError("MaskedLM takes one text or dense row of ids, or a flat batch of them.")
