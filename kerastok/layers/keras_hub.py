"""A tokenizer in the form that keras-hub's preprocessors take."""

import warnings
from typing import Any

import keras
import tensorflow as tf

from kerastok.layers import keras_internals, tensors
from kerastok.layers.tokenizer import Tokenizer
from kerastok.registration import PACKAGE

# Our ids carry a mask, and on each call Keras would warn that keras-hub's models lose it. They
# don't: they read padding_mask.
warnings.filterwarnings(
    "ignore",
    r"Layer '(token_embedding' \(of type ReversibleEmbedding|segment_embedding' \(of type Embedding"
    r"|\w+' \(of type \w+(Backbone|TextClassifier|MaskedLM|CausalLM))\) was passed an input with a",
)


def _token_of(id_name: str) -> Any:
    def token(self: Tokenizer) -> str | None:
        id = getattr(self, id_name)
        return None if id is None else self.id_to_token(id)

    return property(token)


@keras.saving.register_keras_serializable(PACKAGE)
class KerasHubTokenizer(Tokenizer):
    """What `to_keras_hub` gives: bare, ragged ids, since a preprocessor lays out the rows itself.

    It has the attributes that keras-hub reads but is no subclass of its tokenizers, so it saves and
    loads where keras-hub is absent.
    """

    start_token = cls_token = _token_of("start_token_id")
    end_token = sep_token = _token_of("end_token_id")
    pad_token = _token_of("pad_token_id")
    mask_token = _token_of("mask_token_id")
    cls_token_id = Tokenizer.start_token_id
    sep_token_id = Tokenizer.end_token_id

    @property
    def special_tokens(self) -> list[str]:
        return [self.id_to_token(id) for id in self.special_token_ids]

    def call(self, texts: Any, *args: Any, **options: Any) -> Any:
        ids = super().call(texts, *args, **options)
        if keras_internals.attached_mask(ids) is not None:
            keras_internals.attach_mask(ids, None)  # the packer would warn that it drops the mask
        return ids

    def detokenize(self, ids: Any, skip_special_tokens: bool = False, mask: Any = None) -> Any:
        """Eagerly, Python strings, which is what `generate` returns."""
        if not tf.executing_eagerly():
            return super().detokenize(ids, skip_special_tokens, mask)
        ids, mask = tensors.host_numbers(ids), tensors.host_numbers(mask)
        return self.codec.detokenize(ids, skip_special_tokens, mask)
