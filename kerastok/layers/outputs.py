"""Results in the form that Keras and its backend expect."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from kerastok import private_api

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
