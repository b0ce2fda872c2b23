"""The layer from ids to text."""

from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from kerastok.layers import tensors
from kerastok.layers.tokenizer import Tokenizer
from kerastok.registration import PACKAGE


@keras.saving.register_keras_serializable(PACKAGE)
class Detokenizer(keras.layers.Layer):
    """Turns each row of ids into its text, without the padding.

    It takes ids that carry a mask, ids and a `mask`, or a dict of token_ids and padding_mask.

    Args:
        tokenizer: The layer whose ids these are.
        skip_special_tokens: Leaves out special tokens, and ids that have no token, such as -100.

    >>> from kerastok import load
    >>> Detokenizer(load(b"[UNK]\\ntea\\n##pot\\n"))([[1, 2, -100]]).numpy().tolist()
    [b'teapot']
    """

    def __init__(
        self, tokenizer: Tokenizer, skip_special_tokens: bool = True, **kwargs: Any
    ) -> None:
        if not isinstance(tokenizer, Tokenizer):
            raise TypeError(
                f"A Detokenizer takes a tokenizer layer, not a {type(tokenizer).__name__}. "
                "kerastok.load makes one."
            )
        super().__init__(**{"dtype": "int64", **kwargs})  # which Sequential gives its input
        self.tokenizer = tokenizer
        self.skip_special_tokens = bool(skip_special_tokens)
        self.supports_masking = True
        self.supports_jit = False
        self.built = True

    @tf.autograph.experimental.do_not_convert
    def __call__(self, inputs: Any, mask: Any = None, training: bool | None = None) -> Any:
        ids, _ = tensors.ids_and_mask(inputs, None)
        if not isinstance(ids, keras.KerasTensor):
            # Keras's own steps would turn down lists, and strings on other backends.
            return self.call(inputs, mask)
        if not tensors.ON_TENSORFLOW:
            raise ValueError(
                "Only Keras's TensorFlow backend can give strings from a model. "
                "Call the Detokenizer on the model's results."
            )
        if "int" not in ids.dtype:
            raise TypeError(
                f"A Detokenizer takes integer ids, not {ids.dtype}. For scores, put "
                "keras.ops.argmax(scores, axis=-1) before it."
            )
        return super().__call__(inputs, **({} if mask is None else {"mask": mask}))

    def call(self, inputs: Any, mask: Any = None) -> Any:
        ids, mask = tensors.ids_and_mask(inputs, mask)
        return self.tokenizer.detokenize(ids, self.skip_special_tokens, mask)

    def compute_output_spec(self, inputs: Any, mask: Any = None) -> keras.KerasTensor:
        ids, _ = tensors.ids_and_mask(inputs, None)
        return keras.KerasTensor(ids.shape[:-1], "string", ragged=ids.ragged and ids.ndim > 2)

    def compute_output_shape(self, input_shape: Any) -> Any:
        return (input_shape["token_ids"] if isinstance(input_shape, Mapping) else input_shape)[:-1]

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        del config["dtype"]
        tokenizer = keras.saving.serialize_keras_object(self.tokenizer)
        return config | {"tokenizer": tokenizer, "skip_special_tokens": self.skip_special_tokens}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        tokenizer = keras.saving.deserialize_keras_object(config["tokenizer"])
        return cls(**config | {"tokenizer": tokenizer})
