"""A stand-in for tensorflow-text's FastBertTokenizer."""

from typing import Any

import keras
import tensorflow as tf

from kerastok.core.options import Length
from kerastok.definition import Definition
from kerastok.formats.vocabulary import VocabularySource
from kerastok.graph.interface import Unit
from kerastok.layers.tokenizer import Tokenizer
from kerastok.registration import PACKAGE


@keras.saving.register_keras_serializable(PACKAGE)
class FastBertTokenizer(Tokenizer):
    """`tensorflow_text.FastBertTokenizer` as a layer: its arguments, ids, offsets and types.

    Its normalizer is not BERT's, so use it for models that were trained with it, and
    `BertTokenizer` for the others. It adds no special tokens, and can always detokenize.

    Args:
        vocab: A list, a dict of ids or the path of a file.
        suffix_indicator: What starts the tokens that continue a word.
        max_bytes_per_word: A longer word is unknown.
        token_out_type: `tf.int64`, `tf.int32` or `tf.string`.
        unknown_token: The token of a word that the vocabulary can't spell.
        no_pretokenization: Takes each text as one word.
        support_detokenization: Has no effect.
        fast_wordpiece_model_buffer: tensorflow-text's model, in place of the arguments above.
        lower_case_nfd_strip_accents: Lowercases, decomposes and strips accents.
        fast_bert_normalizer_model_buffer: tensorflow-text's normalizer, in place of the last.
        **kwargs: The options of `Tokenizer`.

    >>> tokenizer = FastBertTokenizer(["they", "##'", "##re", "the", "great", "##est", "[UNK]"])
    >>> tokenizer.tokenize_with_offsets(["greatest"])
    (<tf.RaggedTensor [[4, 5]]>, <tf.RaggedTensor [[0, 5]]>, <tf.RaggedTensor [[5, 8]]>)
    """

    _offset_type = "int64"

    def __init__(
        self,
        vocab: VocabularySource | None = None,
        suffix_indicator: str = "##",
        max_bytes_per_word: int = 100,
        token_out_type: Any = tf.int64,
        unknown_token: str = "[UNK]",
        no_pretokenization: bool = False,
        support_detokenization: bool = False,
        fast_wordpiece_model_buffer: Any = None,
        lower_case_nfd_strip_accents: bool = False,
        fast_bert_normalizer_model_buffer: Any = None,
        *,
        definition: Definition | None = None,
        **kwargs: Any,
    ) -> None:
        if definition is None:
            from kerastok.formats.fast_bert import fast_bert_definition

            definition = fast_bert_definition(
                vocab=vocab,
                suffix_indicator=suffix_indicator,
                max_bytes_per_word=max_bytes_per_word,
                unknown_token=unknown_token,
                no_pretokenization=no_pretokenization,
                fast_wordpiece_model_buffer=_as_bytes(fast_wordpiece_model_buffer),
                lower_case_nfd_strip_accents=lower_case_nfd_strip_accents,
                fast_bert_normalizer_model_buffer=_as_bytes(fast_bert_normalizer_model_buffer),
            )
        super().__init__(definition, token_out_type=token_out_type, **kwargs)

    # tensorflow-text's methods, with its names for the arguments and its types of result

    def tokenize(self, text_input: Any, sequence_length: Length = None) -> Any:
        return super().tokenize(text_input, sequence_length)

    def tokenize_with_offsets(
        self, text_input: Any, unit: Unit = "byte", sequence_length: Length = None
    ) -> tuple[Any, ...]:
        return super().tokenize_with_offsets(text_input, unit, sequence_length)

    def detokenize(
        self, token_ids: Any, skip_special_tokens: bool = False, mask: Any = None
    ) -> Any:
        texts = super().detokenize(token_ids, skip_special_tokens, mask)
        if isinstance(texts, tf.Tensor) and texts.shape.rank > 1:
            return tf.RaggedTensor.from_tensor(texts, ragged_rank=texts.shape.rank - 1)
        return texts

    def split(self, input: Any) -> Any:
        return self.tokenize(input)

    def split_with_offsets(self, input: Any) -> tuple[Any, ...]:
        return self.tokenize_with_offsets(input)


def _as_bytes(buffer: Any) -> bytes | None:
    if buffer is None:
        return None
    return bytes(buffer.numpy() if tf.is_tensor(buffer) else buffer)
