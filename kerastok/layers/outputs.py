"""Results in the form that Keras and its backend expect."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from kerastok import private_api
from kerastok.kernel.layout import FIELDS

Shape = tuple[int | None, ...]

_ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


def for_backend(tensor: Any) -> Any:
    """Eager numbers as a tensor of JAX or torch. They have no ragged or string tensors."""
    if _ON_TENSORFLOW or not isinstance(tensor, tf.Tensor) or tf.is_symbolic_tensor(tensor):
        return tensor
    return tensor if tensor.dtype == tf.string else keras.ops.convert_to_tensor(tensor.numpy())


def with_masks(fields: dict[str, Any], wanted: Sequence[str]) -> dict[str, Any]:
    """The `wanted` fields, of which those that are embedded carry the padding mask."""
    for name in ("token_ids", "segment_ids"):
        if name in wanted:
            private_api.attach_mask(fields[name], fields["padding_mask"])
    return {name: fields[name] for name in wanted}


def sample_shape(texts: keras.KerasTensor, squeeze: bool, options: dict[str, Any]) -> Shape:
    """The axes that come before the tokens' in the result of a call."""
    if options.get("stride") is not None:
        return (None,)
    unit_axis = squeeze and not texts.ragged and texts.shape[1:] == (1,)
    return texts.shape[:-1] if unit_axis or options.get("is_split_into_words") else texts.shape


def field_specs(
    shape: Shape, length: int | None, ragged: bool, id_type: str, offset_type: str
) -> dict[str, keras.KerasTensor]:
    dtypes = {"token_ids": id_type, "padding_mask": "bool"}
    dtypes |= dict.fromkeys(("starts", "ends"), offset_type)
    return {
        name: keras.KerasTensor(
            shape if name == "sample_index" else (*shape, length),
            dtypes.get(name, "int32"),
            ragged=ragged and len(shape) > 1,
        )
        for name in FIELDS
    }
