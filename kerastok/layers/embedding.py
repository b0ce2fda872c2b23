"""An embedding that keeps the tokenizer's mask."""

from typing import Any

import keras

from kerastok.registration import PACKAGE


@keras.saving.register_keras_serializable(PACKAGE)
class Embedding(keras.layers.Embedding):
    """`keras.layers.Embedding`, but it passes on the mask of its ids, or the `mask` it is given.

    Keras's own drops that mask, and its `mask_zero` is wrong wherever 0 is a real token.

    >>> embedded = Embedding(4, 2)(keras.ops.array([[0, 3]]), mask=keras.ops.array([[True, False]]))
    >>> tuple(embedded.shape)
    (1, 2, 2)
    """

    def __init__(self, input_dim: int, output_dim: int, *args: Any, **kwargs: Any) -> None:
        super().__init__(input_dim, output_dim, *args, **kwargs)
        self.supports_masking = True

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return super().call(inputs)

    def quantize(self, mode: Any = None, type_check: bool = True, **kwargs: Any) -> Any:
        # Keras turns subclasses down, as they may use the weights in other ways. This one doesn't.
        check = type_check and type(self) is not Embedding
        return super().quantize(mode, type_check=check, **kwargs)

    def quantized_call(self, inputs: Any, mask: Any = None) -> Any:
        return super().quantized_call(inputs)

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> Any:
        return super().compute_output_spec(inputs)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return super().compute_mask(inputs) if mask is None else mask
