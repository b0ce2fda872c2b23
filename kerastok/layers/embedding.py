"""An embedding that keeps the tokenizer's mask."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import keras
import tensorflow as tf
from keras import ops

from kerastok.layers import keras_internals, symbolic, tensors
from kerastok.registration import PACKAGE

_PADDED = "padded"  # an empty asset
_NO_MASK = (
    "The embedding {name!r} got dense ids with no mask, so padding would count as text. A Keras "
    "mask does not pass through tf.data, tf.function, NumPy, predict or an export. Give it the "
    'dict of tokenizer(texts, fields=["token_ids", "padding_mask"]), or pass mask=. If the ids '
    "hold no padding, as packed blocks don't, make it with padded=False."
)


@keras.saving.register_keras_serializable(PACKAGE)
class Embedding(keras.layers.Embedding):
    """`keras.layers.Embedding`, but it passes the padding mask on, and insists on having one.

    It takes ids that carry a mask, ids and a `mask`, or a dict of token_ids and padding_mask. A row
    with no token counts as one vector of zeros, so that pooling gives zeros and not NaN.

    Args:
        padded: False says that ids may come with no mask, because they hold no padding.

    >>> ids = {"token_ids": ops.array([[0, 3]]), "padding_mask": ops.array([[True, False]])}
    >>> tuple(Embedding(4, 2)(ids).shape)
    (1, 2, 2)
    """

    def __init__(
        self, input_dim: int, output_dim: int, *args: Any, padded: bool | None = None, **kwargs: Any
    ) -> None:
        super().__init__(input_dim, output_dim, *args, **kwargs)
        self.supports_masking = True
        # A stored subclassed model may have been trained on bare ids. Its assets will tell.
        self.padded = not keras_internals.is_loading_model() if padded is None else bool(padded)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        vectors = super().__call__(*args, **kwargs)
        if isinstance(vectors, keras.KerasTensor):
            symbolic.defer_mask(vectors)  # it differs from that of the ids, in rows with no token
        return vectors

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return self._embed(super().call, inputs, mask)

    def quantized_call(self, inputs: Any, mask: Any = None) -> Any:
        return self._embed(super().quantized_call, inputs, mask)

    def _embed(self, look_up: Callable[[Any], Any], inputs: Any, mask: Any) -> Any:
        ids, mask = _ids_and_mask(inputs, mask)
        if not self.padded:
            return look_up(ids)
        if isinstance(ids, tf.RaggedTensor):
            return _with_no_empty_row(look_up(ids))
        if mask is None:
            return look_up(ids if self.mask_zero else self._refused(ids))
        vectors = look_up(_at_least_one_wide(ids))
        has_text = ops.cast(_has_text(_at_least_one_wide(mask)), vectors.dtype)
        return vectors * ops.expand_dims(has_text, -1)

    def _refused(self, ids: Any) -> Any:
        """Raises, unless Keras made these ids up."""
        message = _NO_MASK.format(name=self.name)
        if keras_internals.is_finding_shapes():
            return ids
        # Saving traces each nested model by itself too, in a function that may never be called.
        if tf.inside_function() and tf.compat.v1.get_default_graph().name == "serving_default":
            with tf.control_dependencies([tf.Assert(False, [message])]):
                return tf.identity(ids)
        raise ValueError(message)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        ids, mask = _ids_and_mask(inputs, mask)
        if mask is None:
            return super().compute_mask(ids)
        if not self.padded or isinstance(ids, keras.KerasTensor | tf.RaggedTensor):
            return mask
        mask = _at_least_one_wide(mask)
        is_first = ops.equal(ops.arange(ops.shape(mask)[-1]), 0)
        return ops.logical_or(mask, ops.logical_and(is_first, ops.logical_not(_has_text(mask))))

    def compute_output_spec(self, inputs: Any, mask: Any = None, training: Any = None) -> Any:
        return super().compute_output_spec(_ids_and_mask(inputs, None)[0])

    def compute_output_shape(self, input_shape: Any) -> Any:
        is_dict = isinstance(input_shape, Mapping)
        return super().compute_output_shape(input_shape["token_ids"] if is_dict else input_shape)

    def quantize(self, mode: Any = None, type_check: bool = True, **kwargs: Any) -> Any:
        # Keras turns subclasses down, as they may use the weights in other ways. This one doesn't.
        check = type_check and type(self) is not Embedding
        return super().quantize(mode, type_check=check, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"padded": self.padded}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = {"padded": False, **config}  # as stored without that key
        if config.get("quantization_config") is None:
            config.pop("quantization_config", None)  # which Keras 3.12 doesn't know
        return super().from_config(config)

    def save_assets(self, folder: str) -> None:
        if self.padded:
            Path(folder, _PADDED).touch()

    def load_assets(self, folder: str | None) -> None:
        self.padded |= bool(folder and Path(folder, _PADDED).exists())


def _ids_and_mask(inputs: Any, mask: Any) -> tuple[Any, Any]:
    inputs, mask = tensors.ids_and_mask(inputs, mask)
    if mask is not None and keras.backend.standardize_dtype(mask.dtype) != "bool":
        mask = ops.cast(mask, "bool")
    return inputs, mask


def _has_text(mask: Any) -> Any:
    return ops.any(mask, axis=-1, keepdims=True)


def _with_no_empty_row(vectors: tf.RaggedTensor) -> tf.RaggedTensor:
    if vectors.ragged_rank > 1:
        return vectors.with_values(_with_no_empty_row(vectors.values))
    splits = tf.concat([[0], tf.cumsum(tf.maximum(vectors.row_lengths(), 1))], 0)
    moved = tf.gather(splits - vectors.row_splits, vectors.value_rowids())
    places = tf.range(vectors.row_splits[-1]) + moved
    values = tf.scatter_nd(places[:, None], vectors.values, [splits[-1], *vectors.values.shape[1:]])
    return tf.RaggedTensor.from_row_splits(values, splits, validate=False)


def _at_least_one_wide(rows: Any) -> Any:
    """Rows that are padded to the longest have no width at all when every text is empty."""
    if isinstance(rows.shape[-1], int) and rows.shape[-1] > 0:
        return rows
    *outer, width = ops.shape(rows)
    blank = ops.zeros((*outer, 1), rows.dtype)
    return ops.concatenate([rows, blank], -1)[..., : ops.maximum(width, 1)]
