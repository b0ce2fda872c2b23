"""What a tokenizer's call gives while a functional model is being put together."""

from collections.abc import Sequence
from typing import Any

import keras

from kerastok.layers.keras_internals import attach_mask, attached_mask
from kerastok.registration import PACKAGE

Shape = tuple[int | None, ...]

MASKED_FIELDS = ("token_ids", "segment_ids")  # those that are embedded


@keras.saving.register_keras_serializable(PACKAGE)
class PaddingMask(keras.Operation):
    """The mask that ids or vectors carry, as a node of the model. Keras before 3.16 needs one."""

    def call(self, ids: Any) -> Any:
        return attached_mask(ids)

    def compute_output_spec(self, ids: keras.KerasTensor) -> keras.KerasTensor:
        shape = ids.shape[:-1] if "float" in ids.dtype else ids.shape
        return keras.KerasTensor(shape, "bool", ragged=ids.ragged)


def defer_mask(vectors: keras.KerasTensor) -> None:
    """Has later layers use the mask that these will carry when the model runs."""
    if attached_mask(vectors) is not None:
        attach_mask(vectors, PaddingMask()(vectors))


def attach_masks(outputs: Any) -> None:
    fields = outputs if isinstance(outputs, dict) else {"token_ids": outputs}
    for name in fields.keys() & MASKED_FIELDS:
        attach_mask(fields[name], PaddingMask()(fields[name]))


def sample_shape(texts: keras.KerasTensor, squeeze: bool, options: dict[str, Any]) -> Shape:
    """The axes that come before the tokens' in the result of a call."""
    if options.get("stride") is not None:
        return (None,)
    unit_axis = squeeze and not texts.ragged and texts.shape[1:] == (1,)
    return texts.shape[:-1] if unit_axis or options.get("is_split_into_words") else texts.shape


def field_specs(
    fields: Sequence[str], shape: Shape, length: int | None, ragged: bool, dtypes: dict[str, str]
) -> dict[str, keras.KerasTensor]:
    return {
        name: keras.KerasTensor(
            shape if name == "sample_index" else (*shape, length),
            {"padding_mask": "bool", **dtypes}.get(name, "int32"),
            ragged=ragged and len(shape) > 1,
        )
        for name in fields
    }
