"""What the layers that can learn their vocabulary have in common."""

import warnings
from collections.abc import Iterable
from typing import Any

from kerastok.definition import Definition
from kerastok.errors import check_count
from kerastok.formats import families
from kerastok.layers import tensors
from kerastok.layers.tokenizer import Tokenizer


class LearnableTokenizer(Tokenizer):
    """`family_options` are the layer's own arguments, which shape the definition that it learns."""

    _family: str  # as `Codec.learn` names it

    def __init__(
        self,
        definition: Definition | None,
        family_options: dict[str, Any],
        vocabulary_size: int | None = None,
        **kwargs: Any,
    ) -> None:
        if vocabulary_size is not None:
            check_count("vocabulary_size", vocabulary_size, 1)
            if definition is not None:
                raise ValueError("vocabulary_size is for adapt. Pass it or a vocabulary, not both.")
        super().__init__(definition, **kwargs)
        self._family_options = family_options
        self._size_to_learn = vocabulary_size and int(vocabulary_size)

    def adapt(self, data: Any, vocabulary_size: int | None = None, verbose: bool = True) -> None:
        """Learns at most `vocabulary_size` tokens, special ones included; by default, the layer's.

        `data` is a dataset of strings (batched or not), a tensor, an array or an iterable.
        """
        from kerastok.core.learn import learn

        if self._codec is not None and vocabulary_size is None and self._size_to_learn is None:
            # A FeatureSpace adapts all its layers, the pretrained ones too.
            warnings.warn(f"The layer {self.name!r} keeps the vocabulary it has.", stacklevel=2)
            return
        if self._codec is not None:
            raise ValueError(
                f"The layer {self.name!r} already has a vocabulary, which models may depend on. "
                f"To learn another, adapt a new {type(self).__name__}()."
            )
        size = self._size_to_learn if vocabulary_size is None else vocabulary_size
        if size is None:
            raise TypeError("adapt needs a vocabulary_size. Pass it here, or to the layer.")
        texts = tensors.text_batches(data)
        self._define(learn(self._family, texts, size, bool(verbose), self._plain_options()))
        self._has_changed = True

    def vocabulary_size(self) -> int:
        """Before `adapt`, the most that it will learn, so that a model can be built already."""
        if self._codec is None and self._size_to_learn:
            return self._size_to_learn
        return self.codec.vocabulary_size()

    def get_config(self) -> dict[str, Any]:
        waiting = {"vocabulary_size": self._size_to_learn} if self._codec is None else {}
        return super().get_config() | self._plain_options() | waiting

    def _plain_options(self) -> dict[str, Any]:
        return {
            name: list(value) if isinstance(value, list) else value  # not Keras's tracked list
            for name, value in self._family_options.items()
        }


def token_list(tokens: Iterable[str] | None, argument: str) -> list[str] | None:
    return None if tokens is None else families.token_list(tokens, argument)
