"""Byte-level BPE layers."""

from collections.abc import Callable, Iterable
from typing import Any

import keras

from kerastok.definition import Definition
from kerastok.formats import families
from kerastok.formats.vocabulary import MergesSource, VocabularySource
from kerastok.layers.learnable import LearnableTokenizer, token_list
from kerastok.registration import PACKAGE


class _BytePairLayer(LearnableTokenizer):
    _read: Callable[..., Definition]

    def __init__(
        self,
        vocabulary: VocabularySource | None,
        merges: MergesSource | None,
        options: dict[str, Any],
        definition: Definition | None = None,
        **kwargs: Any,
    ) -> None:
        if (vocabulary is None) != (merges is None):
            raise ValueError("Pass both vocabulary and merges, or neither and then call adapt.")
        if vocabulary is not None:
            definition = self._read(vocabulary, merges, **options)
        super().__init__(definition, options, **kwargs)


@keras.saving.register_keras_serializable(PACKAGE)
class BytePairTokenizer(_BytePairLayer):
    """Byte-level BPE after GPT-2's split, with no template.

    Args:
        vocabulary: A list, a dict of ids or the path of a file; None to `adapt` later.
        merges: A list of "left right" strings or of pairs, or the path of a file.
        unsplittable_tokens: Special tokens, which are recognised in text and never split.
        add_prefix_space: Whether the first word gets a space before it, like the others.
        **kwargs: The options of `Tokenizer`.
    """

    _family = "byte_pair"
    _read = staticmethod(families.byte_pair_definition)

    def __init__(
        self,
        vocabulary: VocabularySource | None = None,
        merges: MergesSource | None = None,
        unsplittable_tokens: Iterable[str] | None = None,
        add_prefix_space: bool = False,
        **kwargs: Any,
    ) -> None:
        options = {
            "unsplittable_tokens": token_list(unsplittable_tokens, "unsplittable_tokens"),
            "add_prefix_space": add_prefix_space,
        }
        super().__init__(vocabulary, merges, options, **kwargs)


class _ModelLayer(_BytePairLayer):
    """A model's layer knows its own special tokens."""

    def __init__(
        self,
        vocabulary: VocabularySource | None = None,
        merges: MergesSource | None = None,
        add_prefix_space: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(vocabulary, merges, {"add_prefix_space": add_prefix_space}, **kwargs)


@keras.saving.register_keras_serializable(PACKAGE)
class GPT2Tokenizer(_ModelLayer):
    """GPT-2's tokenizer, with the arguments of `BytePairTokenizer` but `unsplittable_tokens`.

    The vocabulary needs `<|endoftext|>`, which is the start and end token. The pad id is 0.

    >>> from kerastok.definition.alphabet import ALPHABET
    >>> GPT2Tokenizer([*ALPHABET, "te", "<|endoftext|>"], ["t e"])(["tea<|endoftext|>"])
    <tf.RaggedTensor [[256, 97, 257]]>
    """

    _family = "gpt2"
    _read = staticmethod(families.gpt2_definition)


@keras.saving.register_keras_serializable(PACKAGE)
class RobertaTokenizer(_ModelLayer):
    """RoBERTa's tokenizer, with its template `<s> … </s>` and the arguments of `GPT2Tokenizer`.

    The vocabulary needs `<s>`, `<pad>` and `</s>`.
    """

    _family = "roberta"
    _read = staticmethod(families.roberta_definition)
